"""The subspace that the replicas of a set of states lie in."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from qexpress.hilbert.factors import tensor_power
from qexpress.hilbert.hermitian import adjoint, kron
from qexpress.hilbert.symmetric import symmetric_basis, symmetric_dimension, symmetric_power
from qexpress.support.arrays import Complex
from qexpress.support.tolerances import ROUNDING

MAX_MEASURED_ENTRIES = 2**22
MAX_MEASURED_RANK = 1024
_CHUNK_ENTRIES = 2**20


@dataclass(frozen=True, eq=False)
class Span:
    """A subspace of m replicas of a d-dimensional space, in three steps that each may narrow it.

    Attributes:
        support: (d, s) orthonormal basis of one replica's states, or None for all of them.
        symmetric: Whether the replicas lie in the symmetric subspace, as pure states do.
        subspace: An orthonormal basis inside what those two leave, or None for all of it.
        is_measured: False if a step was too large to measure, and so narrows nothing.
    """

    state_dimension: int
    replicas: int
    symmetric: bool
    support: Complex | None = None
    subspace: Complex | None = None
    is_measured: bool = True

    @property
    def support_dimension(self) -> int:
        return self.state_dimension if self.support is None else self.support.shape[1]

    @property
    def dimension(self) -> int:
        if self.subspace is not None:
            return int(self.subspace.shape[1])
        if self.symmetric:
            return symmetric_dimension(self.support_dimension, self.replicas)
        return int(self.support_dimension**self.replicas)

    @property
    def is_generic(self) -> bool:
        """Whether it holds the replicas of every state of its kind, pure or mixed."""
        return self.support is None and self.subspace is None

    def coordinates(self, factors: Complex) -> Complex:
        """The (N, rank**m, dimension) factors of the states' replicas, projected on `basis`."""
        if self.support is not None:
            factors = _project(factors, self.support)
        if self.symmetric and self.replicas > 1:
            power = symmetric_power(factors[:, 0], self.replicas)[:, None]
        else:
            power = tensor_power(factors, self.replicas)
        return power if self.subspace is None else _project(power, self.subspace)

    def matrices(self, factors: Complex) -> Complex:
        """The (N, dimension, dimension) density matrices of mixed states' replicas, in `basis`."""
        if self.support is not None:
            factors = _project(factors, self.support)
        power = single = factors.mT @ factors.conj()
        for _ in range(self.replicas - 1):
            power = kron(power, single)
        return power if self.subspace is None else adjoint(self.subspace) @ power @ self.subspace

    def basis(self) -> Complex:
        """(d**m, dimension) orthonormal columns."""
        basis = np.eye(self.dimension, dtype=complex) if self.subspace is None else self.subspace
        size = self.support_dimension
        if self.symmetric:
            basis = symmetric_basis(size, self.replicas) @ basis
        if self.support is not None:
            for replica in range(self.replicas):
                basis = self.support @ basis.reshape(self.state_dimension**replica, size, -1)
        return basis.reshape(-1, self.dimension)


def measure_span(factors: Complex, replicas: int) -> Span:
    """The span of the states' replicas."""
    n_states, rank, dimension = factors.shape
    span = Span(dimension, replicas, symmetric=rank == 1)
    if not _is_measurable(n_states * rank, dimension):
        return replace(span, is_measured=False)
    span = replace(span, support=_row_space(_chunks(factors, rank * dimension), dimension))
    if replicas == 1:
        return span
    if not _is_measurable(n_states * rank**replicas, span.dimension):
        return replace(span, is_measured=False)
    chunks = _chunks(factors, rank**replicas * span.dimension)
    return replace(span, subspace=_row_space(map(span.coordinates, chunks), span.dimension))


def _project(factors: Complex, basis: Complex) -> Complex:
    return (factors.reshape(-1, len(basis)) @ basis.conj()).reshape(*factors.shape[:2], -1)


def _is_measurable(n_rows: int, dimension: int) -> bool:
    rank = min(n_rows, dimension)
    return rank * dimension <= MAX_MEASURED_ENTRIES and rank <= MAX_MEASURED_RANK


def _chunks(factors: Complex, entries_per_state: int) -> Iterator[Complex]:
    step = max(1, _CHUNK_ENTRIES // entries_per_state)
    return (factors[start : start + step] for start in range(0, len(factors), step))


def _row_space(chunks: Iterable[Complex], dimension: int) -> Complex | None:
    """An orthonormal basis of the rows, as columns, or None if they fill the space."""
    kept = np.empty((0, dimension), complex)
    for chunk in chunks:
        kept = np.concatenate([kept, chunk.reshape(-1, dimension)])
        if len(kept) >= dimension:
            sample = kept[: 4 * dimension]
            weights = np.linalg.eigvalsh(adjoint(sample) @ sample)
            if weights[0] > 1e-8 * weights[-1]:
                return None
            kept = np.asarray(np.linalg.qr(kept, mode="r"))
    vectors, values, _ = np.linalg.svd(kept.T, full_matrices=False)
    # Dropping a direction changes a prediction by about its singular value, so only rounding goes.
    rank = np.count_nonzero(values > ROUNDING * values[0])
    return None if rank == dimension else np.ascontiguousarray(vectors[:, :rank])
