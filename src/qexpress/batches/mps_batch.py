"""A batch of matrix product states."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from math import sqrt
from typing import Self

import numpy as np

from qexpress.batches import contractions
from qexpress.batches.base import Batch, Qubits
from qexpress.batches.canonical import CanonicalForm, log_overlaps
from qexpress.batches.dense import DenseBatch, schmidt_purities
from qexpress.batches.mps import MPS
from qexpress.batches.repeats import SAME_STATE, label_ties
from qexpress.hilbert.qubits import permute_qubits
from qexpress.hilbert.subsystems import reduced_states, trace_power
from qexpress.support.arrays import COMPLEX_BYTES, Complex, Index, Real
from qexpress.support.errors import TooLargeError
from qexpress.support.memory import require_memory
from qexpress.support.threads import own_threads

MAX_DENSE_QUBITS = 12
KEPT_WIDTH = 4
"""The windows of this many neighbours are kept, and narrower ones are their partial traces."""

MAX_PURITY_FLOPS = 1e12
"""For one subset of one state: about a minute."""

SAME_LOG_OVERLAP = 1e-6
"""Loose, since the states that it leaves tied are then compared exactly."""


class _Sweep:
    """What one pass over a state in canonical form gives.

    The form itself is not kept, since it would double the memory that the states take.
    """

    def __init__(self, state: MPS) -> None:
        form = CanonicalForm(state)
        self.windows = contractions.packed_windows(form, min(KEPT_WIDTH, state.n_qubits))
        self.cut_purities = contractions.cut_purities(form)
        self.log_norm = form.log_norm


class _Chain:
    """One state with its answers, which every batch that holds it shares."""

    def __init__(self, state: MPS) -> None:
        self.state = state

    @cached_property
    def sweep(self) -> _Sweep:
        return _Sweep(self.state)

    @cached_property
    def log_overlaps(self) -> Real:
        return log_overlaps(self.state, _probes(self.state.n_qubits)) - self.sweep.log_norm

    @cached_property
    def vector(self) -> Complex:
        return CanonicalForm(self.state).vector()


class MPSBatch(Batch):
    """Matrix product states, of any lengths and bond dimensions."""

    is_pure = True

    def __init__(self, states: Sequence[MPS]) -> None:
        chains = {id(state): _Chain(state) for state in states}
        self._chains = np.array([chains[id(state)] for state in states], object)
        self.lengths = np.array([state.n_qubits for state in states])

    @property
    def states(self) -> list[MPS]:
        return [chain.state for chain in self._chains]

    def take(self, rows: Index | slice) -> Self:
        taken = copy(self)
        taken._chains, taken.lengths = self._chains[rows], self.lengths[rows]
        return taken

    def dense(self) -> DenseBatch | None:
        if not self.lengths.min() == self.lengths.max() <= MAX_DENSE_QUBITS:
            return None
        return DenseBatch(np.array([chain.vector for chain in self._chains])[:, None])

    def contents(self) -> Iterator[Complex]:
        for state in self.states:
            yield np.array([len(tensor) for tensor in state.tensors])
            yield np.concatenate([tensor.ravel() for tensor in state.tensors])

    @own_threads()
    def labels_of_repeats(self) -> Index:
        marks = np.array([chain.log_overlaps for chain in self._chains])
        keys = [self.lengths.take, *(column.take for column in marks.T)]
        candidates = label_ties(len(self), keys, SAME_LOG_OVERLAP)
        labels, states = np.empty(len(self), np.intp), self.states
        distinct: dict[int, list[int]] = defaultdict(list)
        for row, candidate in enumerate(candidates):
            equals = (seen for seen in distinct[candidate] if _are_same(states[seen], states[row]))
            labels[row] = next(equals, row)
            if labels[row] == row:
                distinct[candidate].append(row)
        return np.unique(labels, return_inverse=True)[1]

    @own_threads()
    def moments(self, subset: Qubits, order: int) -> Real:
        """(N,): Tr rho_A^order, for qubits in rising order and states of one length."""
        subset = _easier_side(subset, self.n_qubits)
        if order == 1 or not subset:
            return np.ones(len(self))
        if order == 2:
            return self.purities([subset])[:, 0]
        if (cut := _cut(subset, self.n_qubits)) is None:
            matrices = (self.take(slice(n, n + 1)).reduced([subset])[0] for n in range(len(self)))
            return np.concatenate([trace_power(matrix, order) for matrix in matrices])
        roots = (CanonicalForm(state).roots[cut] for state in self.states)
        return np.array([np.sum(np.linalg.svdvals(root) ** (2 * order)) for root in roots])

    @own_threads()
    def string_expectations(self, strings: Sequence[Mapping[int, str]]) -> Real:
        """(N, S): <P> for each Pauli string of any weight, given as {qubit: letter}."""
        forms = map(CanonicalForm, self.states)
        return np.array([[contractions.string_expectation(f, s) for s in strings] for f in forms])

    def _reduced(self, windows: list[Qubits]) -> Complex:
        size = 2 ** len(windows[0])
        reduced = np.empty((len(self), len(windows), size, size), complex)
        near = _NearWindows(windows, int(self.lengths.min()))
        far = [column for column, window in enumerate(windows) if not _is_near(window)]
        subsets = [tuple(sorted(windows[column])) for column in far]
        for subset in subsets:
            _require_factor(subset, self._max_bond)
        for matrices, chain in zip(reduced, self._chains, strict=True):
            if len(far) < len(windows):
                contractions.unpack(near.read(chain.sweep.windows), out=matrices)
            if not far:
                continue
            for k, factor in contractions.subset_factors(CanonicalForm(chain.state), subsets):
                order = [subsets[k].index(qubit) for qubit in windows[far[k]]]
                factor = permute_qubits(factor, order, axis=0)
                matrices[far[k]] = factor @ factor.conj().T
        return reduced

    def _purities(self, subsets: list[Qubits]) -> Real:
        purities = np.ones((len(self), len(subsets)))
        for length in np.unique(self.lengths):
            rows = np.flatnonzero(self.lengths == length)
            purities[rows] = self.take(rows)._purities_of_one_length(subsets)
        return purities

    def _purities_of_one_length(self, subsets: list[Qubits]) -> Real:
        if (dense := self.dense()) is not None:
            return dense.purities(subsets)
        n_qubits = self.n_qubits
        cuts, near, far = {}, defaultdict[int, dict[int, Qubits]](dict), {}
        for column, subset in enumerate(_easier_side(subset, n_qubits) for subset in subsets):
            if (cut := _cut(subset, n_qubits)) is not None:
                cuts[column] = cut
            elif _is_near(subset):
                near[len(subset)][column] = subset
            else:
                far[column] = subset
        purities = np.empty((len(self), len(subsets)))
        if far:
            purities[:, list(far)] = self._far_purities(list(far.values()))
        readers = [(list(by), _NearWindows(list(by.values()), n_qubits)) for by in near.values()]
        for row, chain in zip(purities, self._chains, strict=True):
            if cuts:
                row[list(cuts)] = chain.sweep.cut_purities[list(cuts.values())]
            for columns, reader in readers:
                row[columns] = np.square(reader.read(chain.sweep.windows)).sum(axis=(1, 2))
        return purities

    def _far_purities(self, subsets: list[Qubits]) -> Real:
        bond = self._max_bond
        small = [k for k, subset in enumerate(subsets) if _has_small_factor(subset, bond)]
        large = sorted(set(range(len(subsets))) - set(small))
        for k in small:
            _require_factor(subsets[k], bond)
        for k in large:
            _require_two_replicas(subsets[k], bond)
        purities = np.empty((len(self), len(subsets)))
        for row, form in zip(purities, map(CanonicalForm, self.states), strict=True):
            for k, factor in contractions.subset_factors(form, [subsets[k] for k in small]):
                row[small[k]] = schmidt_purities(factor)
            row[large] = [contractions.swap_expectation(form, subsets[k]) for k in large]
        return purities

    @property
    def _max_bond(self) -> int:
        return max(state.max_bond for state in self.states)


class _NearWindows:
    """Takes the windows that lie among a few neighbours out of a sweep's, all at once."""

    def __init__(self, windows: list[Qubits], shortest: int) -> None:
        self._shape = (len(windows), *[2 ** len(windows[0])] * 2)
        last_start = max(0, shortest - KEPT_WIDTH)
        by_offsets = defaultdict(list)
        for column, window in enumerate(windows):
            if _is_near(window):
                start = min(*window, last_start)
                by_offsets[tuple(qubit - start for qubit in window)].append((column, start))
        self._groups = [(offsets, *np.transpose(pairs)) for offsets, pairs in by_offsets.items()]

    def read(self, packed: Real) -> Real:
        """(W, D, D) packed matrices, with zeros for the windows that are not near."""
        matrices = np.zeros(self._shape)
        for offsets, columns, starts in self._groups:
            matrices[columns] = reduced_states(packed[starts], offsets)
        return matrices


def _is_near(qubits: Qubits) -> bool:
    return max(qubits) - min(qubits) < KEPT_WIDTH


def _cut(subset: Qubits, n_qubits: int) -> int | None:
    """The site left of which one cut parts the subset from the rest, if one does."""
    if not subset or subset[-1] == len(subset) - 1:
        return len(subset) % n_qubits
    return subset[0] if subset[0] == n_qubits - len(subset) else None


def _easier_side(subset: Qubits, n_qubits: int) -> Qubits:
    """Both sides of a pure state have one spectrum."""
    if 2 * len(subset) <= n_qubits:
        return subset
    return tuple(sorted(set(range(n_qubits)) - set(subset)))


def _has_gaps(subset: Qubits) -> bool:
    return subset[-1] - subset[0] >= len(subset)


def _has_small_factor(subset: Qubits, bond: int) -> bool:
    """Whether rho_A's factor costs less than two replicas of the chain."""
    return bool((8 if _has_gaps(subset) else 2) ** len(subset) <= 16 * bond**2)


def _require_factor(subset: Qubits, bond: int) -> None:
    require_memory(
        3 * COMPLEX_BYTES * bond**2 * (4 if _has_gaps(subset) else 2) ** len(subset),
        f"The reduced state of {len(subset)} qubits, at bond dimension {bond},",
        "Use fewer qubits, or neighbouring ones.",
    )


def _require_two_replicas(subset: Qubits, bond: int) -> None:
    job = f"The purity of {len(subset)} qubits from {subset[0]} on, at bond dimension {bond},"
    remedy = "Use a few qubits, or a run of neighbours that reaches an end of the chain."
    if 64 * bond**5 * (subset[-1] - subset[0] + 1) > MAX_PURITY_FLOPS:
        raise TooLargeError(f"{job} takes over {MAX_PURITY_FLOPS:.0e} operations. {remedy}")
    require_memory(6 * COMPLEX_BYTES * bond**4, job, remedy)


def _probes(n_qubits: int) -> Complex:
    """(2, n, 2): fixed product states. The first weighs all basis states alike, as a cat needs."""
    probes = np.random.default_rng(0).normal(size=(2, n_qubits, 4)).view(complex)
    probes[0] /= abs(probes[0])
    return probes


def _are_same(first: MPS, second: MPS) -> bool:
    if all(map(np.array_equal, first.tensors, second.tensors)):
        return True
    return CanonicalForm(first).distance(CanonicalForm(second)) < SAME_STATE * sqrt(first.n_qubits)
