"""Least squares on a set of Pauli strings, which bounds the loss of any operator in their span."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, optimize

from qexpress.circuits.architecture import Architecture
from qexpress.hilbert.hermitian import from_vector, to_vector
from qexpress.hilbert.pauli_spectrum import walsh_hadamard
from qexpress.hilbert.pauli_sums import pauli_sum_matrix
from qexpress.support.arrays import Complex, Index, Real
from qexpress.support.tolerances import ROUNDING
from qexpress.theory.data_study import DataStudy
from qexpress.theory.haar import HaarLoss
from qexpress.theory.pauli_reach import code_of, letters_on, string_of
from qexpress.theory.study import Study, TargetStudy

MAX_FEATURES = 2**24
MAX_SOLVE_FLOPS = 2e9
MAX_AMPLITUDES = 2e8
"""How many may be read, over all the strings."""
MAX_TARGET_SPAN = 36

_CHUNK_ENTRIES = 2**20


@dataclass(frozen=True, eq=False)
class Regression:
    """The loss of c_0 + sum_P c_P P is |c_0 `ones` + `features` c - `labels`|^2 + `rest`.

    Attributes:
        features: (R, S). On data, row l holds the strings' expectations times sqrt(w_l).
        strings: (S,). Strings that no state tells apart have one column. It is scaled by the root
            of their number, so that c keeps its length.
    """

    features: Real
    ones: Real
    labels: Real
    strings: Index
    rest: float = 0.0

    @classmethod
    def of(
        cls, study: Study, architecture: Architecture, strings: Index | None
    ) -> "Regression | None":
        """None past the size limits."""
        if strings is None:
            return None
        strings, parts = on_replicas(strings, architecture)
        parts, first, counts = np.unique(parts, True, return_counts=True, axis=0)
        rows = (_on_samples if isinstance(study, DataStudy) else _on_all_states)(study, parts)
        if rows is None:
            return None
        features, ones, labels, rest = rows
        return cls(features * np.sqrt(counts), ones, labels, strings[first], rest)

    @cached_property
    def directions(self) -> Real:
        """Orthonormal columns for all that the strings and a constant can fit, however faintly."""
        both = np.column_stack([self.features, self.ones])
        left, values, _ = np.linalg.svd(both, full_matrices=False)
        return np.asarray(left[:, values > ROUNDING / 10 * np.linalg.norm(both)])

    def unexplained(self, columns: Real) -> Real:
        """Their part that is orthogonal to the `directions`."""
        for _ in range(2):
            columns = columns - self.directions @ (self.directions.T @ columns)
        return columns

    def residuals_within(self, constant: float, norm: float) -> Real:
        """Of the best fit with this c_0, and with |c| at most `norm`: a ridge regression."""
        labels = self.labels - constant * self.ones
        left, values, _ = np.linalg.svd(self.features, full_matrices=False)
        along, size = left.T @ labels, float(np.linalg.norm(self.features)) + 1

        def excess(logarithm: float) -> float:
            return float(np.linalg.norm(along * values / (values**2 + np.exp(logarithm)))) - norm

        low, high = 2 * np.log(ROUNDING * size), np.log(size * (1 + np.linalg.norm(along) / norm))
        ridge = np.exp(optimize.brentq(excess, low, high) if excess(low) > 0 else low)
        return np.asarray(labels - left @ (along * values**2 / (values**2 + ridge)))

    def bound(self, residuals: Real, constant: float, norm: float | None) -> float:
        """What any vector u proves, by Cauchy and Schwarz: |y - F c| >= (u.y - |c| |F^T u|) / |u|.

        Args:
            norm: That of c. None for an affine output, with which c and c_0 are free.
        """
        if residuals.shape != self.labels.shape or not (length := np.linalg.norm(residuals)) > 0:
            return self.rest
        unit = residuals / length
        leak, size = np.linalg.norm(unit @ self.features), np.linalg.norm(self.features) + 1
        blur = 10 * ROUNDING * np.linalg.norm(self.labels)
        if norm is not None:
            along = unit @ (self.labels - constant * self.ones) - norm * leak
            blur += 100 * ROUNDING * (abs(constant) + norm * size)
        else:
            # A leak above rounding is a faint direction, which a large enough scale could use.
            is_sealed = np.hypot(leak, unit @ self.ones) <= ROUNDING * size
            along = is_sealed * (unit @ self.labels)
        return float(max(along - blur, 0.0) ** 2 + self.rest)


def on_replicas(strings: Index, architecture: Architecture) -> tuple[Index, Index]:
    """The strings that can have an expectation, and their (S, m) parts on the replicas, sorted."""
    n_wires = architecture.n_wires
    on_ancillas = letters_on(strings, architecture.ancilla_wires, n_wires)
    # X or Y on an ancilla in state 0 has no expectation, and Z there has 1.
    strings = strings[(on_ancillas ^ on_ancillas >> 1) & code_of("X" * n_wires) == 0]
    wires = map(architecture.replica_wires, range(architecture.replicas))
    return strings, np.sort(np.column_stack([letters_on(strings, own, n_wires) for own in wires]))


Rows = tuple[Real, Real, Real, float]


def _is_solvable(n_rows: int, n_columns: int) -> bool:
    size = n_rows * n_columns
    return size <= MAX_FEATURES and size * min(n_rows, n_columns) <= MAX_SOLVE_FLOPS


def _on_samples(study: Study, parts: Index) -> Rows | None:
    """`parts` are (S, m): each string's part on each replica."""
    assert isinstance(study, DataStudy)
    task, (singles, places) = study.task, np.unique(parts, return_inverse=True)
    flips, signs = _masks(singles, task.n_qubits)
    n_amplitudes = len(np.unique(flips)) * task.factors.size
    if not _is_solvable(len(task), len(parts)) or n_amplitudes > MAX_AMPLITUDES:
        return None
    chunks = np.array_split(task.factors, min(len(task), 1 + task.factors.size // _CHUNK_ENTRIES))
    means = np.vstack([_expectations(chunk, flips, signs) for chunk in chunks])
    roots = np.sqrt(task.weights)
    features = np.repeat(roots[:, None], len(parts), axis=1)
    for replica in places.reshape(parts.shape).T:
        features *= means[:, replica]
    return features, roots, roots * task.labels[0], 0.0


def _masks(strings: Index, n_qubits: int) -> tuple[Index, Index]:
    """The bits that each string flips, and those whose value sets its sign."""
    letters, bits = strings[:, None] >> 2 * np.arange(n_qubits) & 3, 1 << np.arange(n_qubits)
    return np.isin(letters, (1, 2)) @ bits, (letters >= 2) @ bits


def _expectations(factors: Complex, flips: Index, signs: Index) -> Real:
    """(N, S). One transform gives those of all strings that flip the same qubits."""
    means, rows = np.empty((len(factors), len(flips))), np.arange(factors.shape[2])
    phases = np.array([1, 1j, -1, -1j])[np.bitwise_count(flips & signs) % 4]
    for flip in np.unique(flips):
        own, coherences = flips == flip, np.sum(factors[:, :, rows ^ flip].conj() * factors, axis=1)
        means[:, own] = (walsh_hadamard(coherences)[:, signs[own]] * phases[own]).real
    return means


def _on_all_states(study: Study, parts: Index) -> Rows | None:
    """Over Haar-random states the loss is a quadratic form, whose Cholesky factor gives rows."""
    assert isinstance(study, TargetStudy)
    span = study.span(parts.shape[1])
    size = span.dimension
    if size > MAX_TARGET_SPAN or span.replicas > 4 or not _is_solvable(size**2, len(parts)):
        return None
    loss, basis = HaarLoss(study.moments, span.replicas), span.basis()
    units = from_vector(np.eye(size**2), size).reshape(size**2, -1)
    root = linalg.cholesky(to_vector(loss.form(units.T).T.reshape(-1, size, size)))
    labels = linalg.solve_triangular(root, to_vector(loss.pull.reshape(size, size)), trans="T")
    names = ("".join(string_of(part, study.n_qubits) for part in row) for row in parts.tolist())
    operators = [basis.conj().T @ (pauli_sum_matrix({name: 1}) @ basis) for name in names]
    columns = root @ to_vector(np.array([np.eye(size), *operators])).T
    rest = (1 - 1000 * ROUNDING) * study.moments.mean_square - labels @ labels
    return columns[:, 1:], columns[:, 0], labels, max(float(rest), 0.0)
