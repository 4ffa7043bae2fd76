"""The least loss that any circuit on an architecture can have."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.task import regression_task
from qexpress.support.arguments import check_choice, check_integer, check_number
from qexpress.support.errors import InputError
from qexpress.support.threads import own_threads
from qexpress.targets.base import Target
from qexpress.theory.certificate import Certificate, proved_bound
from qexpress.theory.data_study import DataStudy
from qexpress.theory.landscape import ANY_WIDTH, Solution
from qexpress.theory.problem import THOROUGH, Effort
from qexpress.theory.study import Study, TargetStudy

OUTPUTS = ("bare", "affine")
TOLERANCE = 1e-8


@dataclass(frozen=True, eq=False)
class Floor:
    """The floor lies between `lower` and `upper`, in the labels' units squared.

    Attributes:
        lower: Proved: no circuit of any depth or layout has a smaller loss.
        upper: Attained: a deep enough circuit has this loss.
        expressible: True if `upper` is at most `tolerance` times `variance`, False if `lower` is
            above that, and None where the bracket leaves it open.
        obstruction: Why `upper` is not zero: "degree", "norm", "spectrum" or "incompatible"; or
            "noise", where neither more replicas nor more wires help. None if expressible.
        scale: The scale of an affine output that reaches the best fit, given enough ancillas.
        domain: The states on which the verdict holds.
        variance: The labels' variance.
        solution: The operators that attain `upper`, in the basis `certificate.span.basis()`.
    """

    architecture: Architecture
    output: str
    lower: float
    upper: float
    expressible: bool | None
    obstruction: str | None
    scale: float
    domain: str
    variance: float
    tolerance: float
    solution: Solution = field(repr=False)
    certificate: Certificate = field(repr=False)

    def __str__(self) -> str:
        verdict = {True: "expressible", False: "not expressible", None: "open"}[self.expressible]
        cause = f" ({self.obstruction})" if self.obstruction else ""
        return (
            f"{self.architecture.name}, {self.output} output, over {self.domain}: "
            f"{verdict}{cause}. The floor is at least {self.lower:.6g} (proved) "
            f"and at most {self.upper:.6g} (attained)."
        )


@own_threads()
def floor(
    source: Any,
    labels: Any = None,
    *,
    replicas: int = 1,
    ancillas: int = 0,
    output: str = "bare",
    sample_weight: Any = None,
    tol: float = TOLERANCE,
) -> Floor:
    """Bracket the least mean squared error of an architecture, without training.

    Args:
        source: A target, whose floor is exact over Haar-random pure states; or states.
        labels: With states: (N,) values, or (N, K) for K readout qubits.
        tol: The loss that counts as zero, relative to the labels' variance.

    >>> import qexpress as qx
    >>> result = qx.floor(qx.targets.Magnetization(3), replicas=1, ancillas=0)
    >>> round(27 * result.lower, 8), result.obstruction
    (1.0, 'spectrum')
    """
    replicas, ancillas = check_integer("replicas", replicas), check_integer("ancillas", ancillas, 0)
    output, tol = check_choice("output", output, OUTPUTS), check_number("tol", tol)
    study = make_study(source, labels, sample_weight, THOROUGH)
    return find_floor(study, Architecture(study.n_qubits, replicas, ancillas), output, tol)


def make_study(source: Any, labels: Any, sample_weight: Any, effort: Effort) -> Study:
    """The study of a target, or of states and labels."""
    if isinstance(source, Target) != (labels is None):
        raise InputError(
            "Pass either a target alone, such as qexpress.targets.Observable(operator), "
            "or states and their labels."
        )
    if isinstance(source, Target):
        return TargetStudy(source, effort)
    return DataStudy(regression_task(source, labels, sample_weight), effort)


def find_floor(
    study: Study, architecture: Architecture, output: str, tol: float = TOLERANCE
) -> Floor:
    n_wires, n_outcomes = architecture.n_wires, study.table.shape[1]
    if 2**n_wires < n_outcomes:
        raise InputError(
            f"These labels need {n_outcomes.bit_length() - 1} readout wires, and "
            f"{architecture.name} has only {n_wires}. Add ancillas."
        )
    landscape = study.landscape(architecture.replicas)
    best, (lower, certificate) = landscape.best(n_wires, output), landscape.lower(n_wires, output)
    zero = tol * study.variance
    is_expressible = best.loss <= zero
    # An exact bare fit already shows the operator's range, which saves a second solve.
    fitted = best.operators if is_expressible else landscape.problem.estimate
    return Floor(
        architecture=architecture,
        output=output,
        lower=float(lower),
        upper=best.loss,
        expressible=True if is_expressible else False if lower > zero else None,
        obstruction=None if is_expressible else _obstruction(study, architecture, output, zero),
        scale=float(np.ptp(np.linalg.eigvalsh(fitted), axis=1).max() / 2),
        domain=study.domain(architecture.replicas),
        variance=float(study.variance),
        tolerance=tol,
        solution=best,
        certificate=certificate,
    )


def _obstruction(study: Study, architecture: Architecture, output: str, zero: float) -> str | None:
    """The first of the nested constraints that raises the loss by more than noise could."""
    landscape = study.landscape(architecture.replicas)
    problem = landscape.problem
    free = problem.value(problem.least_squares)
    if free > zero and study.needs_more_replicas(architecture.replicas):
        return "degree"
    stages: dict[str, Callable[[], Any]] = {
        "norm": lambda: np.mean([one.best(ANY_WIDTH, output).loss for one in landscape.singles]),
        "incompatible": lambda: landscape.best(ANY_WIDTH, output).loss,
        "spectrum": lambda: landscape.best(architecture.n_wires, output).loss,
    }
    allowed = max(zero, free + problem.noise_margin + zero * (free > zero))
    cause = next((name for name, loss in stages.items() if loss() > allowed), "noise")
    # A residual that an unfinished least-squares search leaves is no evidence of noise.
    return None if cause == "noise" and problem.start is not problem.least_squares else cause


@own_threads()
def verify(floor: Floor, source: Any, labels: Any = None, *, sample_weight: Any = None) -> bool:
    """Whether a floor's certificate proves its `lower` for this target, or these data."""
    study, span = make_study(source, labels, sample_weight, THOROUGH), floor.certificate.span
    architecture = floor.architecture
    if (span.state_dimension, span.replicas) != (2**study.n_qubits, architecture.replicas):
        return False
    if isinstance(study, DataStudy):
        loss: Any = study.task.loss(span)
        if not span.is_generic:
            basis = span.basis()
            if not np.allclose(basis.conj().T @ basis, np.eye(span.dimension), rtol=0, atol=1e-12):
                return False
        weights_inside = loss.samples.expectations(np.eye(span.dimension)[None])
        if (span.symmetric and study.task.is_mixed) or np.abs(weights_inside - 1).max() > 1e-12:
            return False
    else:
        loss = study.landscape(span.replicas).problem
    bound = proved_bound(floor.certificate, loss, study.table, architecture.n_wires, floor.output)
    return bool(floor.lower <= max(bound, 0.0) * (1 + 1e-9))
