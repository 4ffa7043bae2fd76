"""The least loss of any operator of one structure. It holds for that structure alone.

A structure is a linear space of operators, and tables reach all of it. So its floor is that of
least squares, and the proof is a vector of residuals to which every feature is orthogonal.
"""

from dataclasses import dataclass, field

import numpy as np

from qexpress.circuits.task import Task
from qexpress.hilbert.losses import MAX_FORM_SIZE
from qexpress.learning.spaces import Space
from qexpress.learning.structures import Structure, Windows, list_structures
from qexpress.learning.windows import Remembering, Sum
from qexpress.support.arrays import Real
from qexpress.support.errors import TooLargeError
from qexpress.support.tolerances import ROUNDING
from qexpress.theory.expressibility import VERDICT_WORDS, is_expressible

CLEAR_GAP = 1e-5
"""Singular values between this and rounding error are faint directions, and forbid a proof."""


@dataclass(frozen=True, eq=False)
class StructureFloor:
    """The floor within a structure lies between `lower` and `upper`, in the labels' units squared.

    Attributes:
        structure, windows, replicas: What it holds for.
        lower: Proved: no model of this structure has a smaller loss on these samples.
        upper: Attained: one has this loss.
        expressible: As for a `Floor`.
        certificate: (K, N) residuals for each space of the structure: each window, or else one.
        variance: The labels' variance.
        tolerance: The loss that counts as zero, relative to `variance`.

    Example:
        >>> import qexpress as qx
        >>> states = qx.states.haar(2, 30, seed=0)
        >>> labels = qx.targets.Observable("ZZ")(states)
        >>> qx.floor(states, labels, structure="sum", windows=1).obstruction
        'structure'
    """

    structure: str
    windows: Windows
    replicas: int
    lower: float
    upper: float
    expressible: bool | None
    variance: float
    tolerance: float
    certificate: tuple[Real, ...] = field(repr=False)
    output = "table"

    @property
    def obstruction(self) -> str | None:
        """It is "structure" if `expressible` is False, and else None."""
        return "structure" if self.expressible is False else None

    def __str__(self) -> str:
        verdict = VERDICT_WORDS[self.expressible]
        windows = "" if self.windows is None else f", windows={self.windows}"
        return (
            f"Within structure={self.structure!r}{windows}, replicas={self.replicas} alone, on "
            f"these states: {verdict}. The floor is at least {self.lower:.6g} (proved) and at most "
            f"{self.upper:.6g} (attained). Another structure may do better."
        )


def verify_structure_floor(floor: StructureFloor, task: Task) -> bool:
    """Whether the certificate proves `lower`, with features computed anew from these data."""
    spaces = _spaces(_widest(task, floor.structure, floor.windows, floor.replicas))
    if len(spaces) != len(floor.certificate):
        return False
    pairs = zip(spaces, floor.certificate, strict=True)
    bound = min(_proved(_weighted(space, task), task, residuals) for space, residuals in pairs)
    return floor.lower <= bound * (1 + 1e-9)


def structure_floor(
    task: Task, kind: str | None, windows: Windows, replicas: int, tol: float
) -> StructureFloor:
    """Of the widest windows that the arguments allow, which hold all narrower ones of a sum."""
    task = task.with_states(Remembering.if_useful(task.states))
    return floor_of(_widest(task, kind or "sum", windows, replicas), task, tol)


def floor_of(structure: Structure, task: Task, tol: float) -> StructureFloor:
    lowers, uppers, certificate = [], [], []
    for space in _spaces(structure):
        features = _weighted(space, task)
        residuals, is_clear = _least_squares(features, task)
        uppers.append(float(np.mean(np.sum(residuals**2, axis=1))))
        certificate.append(residuals * is_clear)
        lowers.append(_proved(features, task, certificate[-1], caution=2))
    lower, upper = min(*lowers, *uppers), min(uppers)
    verdict = is_expressible(lower, upper, tol * task.variance)
    names = structure.kind, structure.windows, structure.space.replicas
    return StructureFloor(*names, lower, upper, verdict, task.variance, tol, tuple(certificate))


def _widest(task: Task, kind: str, windows: Windows, replicas: int) -> Structure:
    replicas = 2 if kind == "invariant" else replicas
    listed = list_structures(task, kind, windows, replicas, None)
    return max((s for s in listed if not s.is_sparse), key=lambda each: each.space.n_unknowns)


def _spaces(structure: Structure) -> list[Space]:
    space = structure.space
    if structure.kind == "window" and isinstance(space, Sum):
        return [Sum([window], space.replicas) for window in space.windows]
    return [space]


def _weighted(space: Space, task: Task) -> Real:
    """(N, 1 + n_unknowns), with the constant first."""
    if min(len(task), space.n_unknowns) > MAX_FORM_SIZE or len(task) * space.n_unknowns > 2**26:
        raise TooLargeError(
            f"A floor with {space.n_unknowns:,} unknowns and {len(task):,} samples is past the "
            "limit. Use narrower windows or fewer samples."
        )
    features = np.column_stack([np.ones(len(task)), space.features(task.states)])
    return np.asarray(features * np.sqrt(task.weights)[:, None])


def _least_squares(features: Real, task: Task) -> tuple[Real, bool]:
    """The weighted residuals, and whether every direction is either clear or not there at all."""
    left, values, _ = np.linalg.svd(features, full_matrices=False)
    seen = values > 10 * ROUNDING * values[0]
    residuals, left = task.labels * np.sqrt(task.weights), left[:, values > 1e-10 * values[0]]
    for _ in range(2):
        residuals = residuals - residuals @ left @ left.T
    return residuals, bool(values[seen][-1] > CLEAR_GAP * values[0])


def _proved(features: Real, task: Task, residuals: Real, caution: float = 1.0) -> float:
    if residuals.shape != task.labels.shape:
        return 0.0
    norms, leaks = (np.linalg.norm(each, axis=1) for each in (residuals, residuals @ features))
    is_sealed = (norms > 0) & (leaks <= ROUNDING * np.linalg.norm(features) * norms)
    along = np.sum(residuals * task.labels * np.sqrt(task.weights), axis=1)[is_sealed]
    blur = 5 * caution * ROUNDING * np.abs(task.labels).max()
    return float(np.sum((np.abs(along) / norms[is_sealed] - blur).clip(0) ** 2)) / len(residuals)
