"""Vectors and density matrices, held whole."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Self

import numpy as np

from qexpress.batches.base import Batch, Qubits
from qexpress.batches.repeats import SAME_STATE, label_ties
from qexpress.hilbert.qubits import count_qubits, permute_qubits
from qexpress.hilbert.subsystems import leading
from qexpress.support.arrays import Complex, Index, Real
from qexpress.support.threads import run_parts, share

CACHED_AMPLITUDES = 2**15
"""How many amplitudes are worked on at once, so that they stay in the processor's cache."""

N_PROBES = 4
"""One probe confuses states 1e-7 apart about once in 1e4 pairs, and each further one as rarely."""


class DenseBatch(Batch):
    """States given by their (N, rank, d) factors: rho = sum_r |a_r><a_r|.

    Args:
        factors: As `hilbert.factors.factorise` makes them.
        is_pure: By default, whether the rank is 1.
    """

    def __init__(self, factors: Complex, is_pure: bool | None = None) -> None:
        self.factors = factors
        self.lengths = np.broadcast_to(count_qubits(factors.shape[2]), len(factors))
        self.is_pure = factors.shape[1] == 1 if is_pure is None else is_pure

    def take(self, rows: Index | slice) -> Self:
        return type(self)(self.factors[rows], self.is_pure)

    def dense(self) -> Self:
        return self

    def contents(self) -> tuple[Complex]:
        return (self.factors,)

    def labels_of_repeats(self) -> Index:
        shape = (N_PROBES, 2 * self.factors.shape[2])
        probes = np.random.default_rng(0).normal(size=shape).view(complex)
        return label_ties(len(self), [partial(self._weights, v) for v in probes], SAME_STATE)

    def _weights(self, probe: Complex, rows: Index) -> Real:
        """<probe| rho |probe>, which no phase or mixing of the factors changes."""
        factors = self.factors if len(rows) > len(self) // 2 else self.factors[rows]
        overlaps = (factors.reshape(-1, len(probe)) @ probe).view(float).reshape(len(factors), -1)
        weights: Real = np.einsum("nr,nr->n", overlaps, overlaps)
        return weights[rows] if factors is self.factors else weights

    def _reduced(self, windows: list[Qubits]) -> Complex:
        size = 2 ** len(windows[0])
        reduced = np.empty((len(self), len(windows), size, size), complex)

        def fill(column: int) -> None:
            for rows, blocks in self._bipartitions(windows[column]):
                np.matmul(blocks, blocks.conj().mT, out=reduced[rows, column])

        self._in_threads(fill, len(windows))
        return reduced

    def _purities(self, subsets: list[Qubits]) -> Real:
        purities = np.ones((len(self), len(subsets)))

        def fill(column: int) -> None:
            for rows, blocks in self._bipartitions(subsets[column]) if subsets[column] else ():
                purities[rows, column] = schmidt_purities(blocks)

        self._in_threads(fill, len(subsets))
        return purities

    def _bipartitions(self, qubits: Qubits) -> Iterator[tuple[slice, Complex]]:
        """A few states at a time, as matrices M from the rest to `qubits`: rho_A = M M^dagger."""
        _, rank, dimension = self.factors.shape
        order = leading(qubits, count_qubits(dimension))
        # One gather is several times faster than transposing many axes of length 2.
        within = permute_qubits(np.arange(dimension), order, 0).reshape(2 ** len(qubits), 1, -1)
        sources = (within + dimension * np.arange(rank)[:, None]).reshape(len(within), -1)
        step = max(1, CACHED_AMPLITUDES // sources.size)
        for start in range(0, len(self), step):
            rows = slice(start, start + step)
            yield rows, self.factors[rows].reshape(-1, sources.size).take(sources, axis=1)

    def _in_threads(self, fill: Callable[[int], None], n_columns: int) -> None:
        n_threads = len(share(n_columns, 32.0 * self.factors.size * n_columns))
        # Interleaved, because subsets usually come in order of size.
        parts = [range(first, n_columns, n_threads) for first in range(n_threads)]
        run_parts(lambda columns: list(map(fill, columns)), parts or [range(0)])


def schmidt_purities(blocks: Complex) -> Real:
    """Tr (M M^dagger)^2 for a stack of matrices M, from the smaller of their two Gram matrices."""
    if blocks.shape[-2] > blocks.shape[-1]:
        blocks = blocks.mT
    grams = (blocks @ blocks.conj().mT).reshape(*blocks.shape[:-2], -1)
    purities: Complex = np.vecdot(grams, grams)
    return purities.real
