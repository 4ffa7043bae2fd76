"""A cell reads a batch of states: by the cheapest contraction, a few states at a time."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qexpress.batches.base import Batch, Qubits
from qexpress.batches.canonical import CanonicalForm
from qexpress.batches.dense import DenseBatch
from qexpress.batches.mps_batch import MAX_DENSE_QUBITS, MPSBatch
from qexpress.circuits.measurement import Term
from qexpress.circuits.recurrent import Cell, RecurrentNetwork
from qexpress.circuits.task import factors_of
from qexpress.hilbert.pauli_spectrum import walsh_hadamard
from qexpress.hilbert.qubits import permute_qubits
from qexpress.hilbert.subsystems import complement
from qexpress.support.arrays import COMPLEX_BYTES, Complex, Index, Real
from qexpress.support.errors import InputError
from qexpress.support.memory import require_memory
from qexpress.training.recurrent.contractions import Contraction, OnChains, OnMatrices, OnVectors

MAX_MATRIX_WIRES = 8
"""Of a window over its replicas, for which reduced density matrices are formed."""
CACHED_ENTRIES = 2**16
MAX_KEPT_ENTRIES = 2**24
MOVE_FLOPS = 40
"""Moving an entry through memory takes as long as this many operations of a matrix product."""


class _Route(NamedTuple):
    """A contraction, with what one pass takes of one state.

    Attributes:
        entries: Of its largest array.
        held: The entries that it holds between passes.
    """

    flops: int
    entries: int
    held: int
    n_steps: int
    contract: Callable[[Batch], Contraction]


class Reading:
    """Of the qubits of a window, in its order, or else of each state's whole chain."""

    def __init__(self, states: Batch, cell: Cell, window: Qubits | None) -> None:
        self._states, self._cell, self._groups = states, cell, []
        for length in np.unique(states.lengths).tolist():
            rows = np.flatnonzero(states.lengths == length)
            own = states if len(rows) == len(states) else states.take(rows)
            routes = _routes(own, cell, window or tuple(range(length)))
            self._groups.append((rows, min(routes, key=lambda route: route.flops)))

    @property
    def flops(self) -> int:
        """Of `memory`. For each observable, `environments` takes about three times as many."""
        return sum(len(rows) * route.flops for rows, route in self._groups)

    def memory(self, cell: Complex) -> Complex:
        """As a `Contraction` gives it."""
        size = 2**self._cell.ancillas
        memory = np.empty((len(self._states), size, size), complex)
        for rows, contraction in self._kept or self._chunks():
            memory[rows] = contraction.memory(cell)
        return memory

    def slopes(self, cell: Complex, observables: Complex, tangents: Complex) -> Real:
        """(P, K, N) derivatives of K observables of the memory, along (P, D, D) changes of cell."""
        for _, route in self._groups:
            self._require(route.entries * (route.n_steps + 3 * len(observables)))
        slopes = np.empty((len(observables), len(self._states), len(tangents)))
        columns = 2 * tangents.conj().reshape(len(tangents), -1).view(float).T
        for rows, contraction in self._kept or self._chunks():
            environments = np.ascontiguousarray(contraction.environments(cell, observables))
            slopes[:, rows] = environments.reshape(len(slopes), len(rows), -1).view(float) @ columns
        return slopes.transpose(2, 0, 1)

    @cached_property
    def _kept(self) -> list[tuple[Index, Contraction]]:
        held = sum(len(rows) * route.held for rows, route in self._groups)
        return list(self._chunks()) if held <= MAX_KEPT_ENTRIES else []

    def _chunks(self) -> Iterator[tuple[Index, Contraction]]:
        for rows, route in self._groups:
            self._require(4 * route.entries)
            step = max(1, CACHED_ENTRIES // max(route.entries, 4**self._cell.n_wires))
            for chunk in np.split(rows, range(step, len(rows), step)):
                yield chunk, route.contract(self._states.take(chunk))

    def _require(self, n_entries: int) -> None:
        require_memory(
            COMPLEX_BYTES * n_entries,
            f"A recurrent cell on {self._cell.replicas} replica(s) of one of these states",
            "Use fewer replicas, a narrower window, or states of a smaller bond dimension.",
        )


def _routes(states: Batch, cell: Cell, qubits: Qubits) -> list[_Route]:
    """Those that suit these states, which have one length."""
    replicas, width, n_qubits = cell.replicas, len(qubits), states.n_qubits
    size, memory, routes = 2**cell.n_wires, 4**cell.ancillas, []

    def on_matrices(few: Batch) -> Contraction:
        return OnMatrices(few.reduced([qubits], replicas)[:, 0], replicas)

    def on_vectors(few: Batch) -> Contraction:
        factors = permute_qubits(factors_of(few), [*complement(qubits, n_qubits), *qubits], 2)
        return OnVectors(factors.reshape(len(few), -1, 2**width), replicas)

    def on_chains(few: Batch) -> Contraction:
        assert isinstance(few, MPSBatch)
        return OnChains([CanonicalForm(state).tensors for state in few.states], qubits, replicas)

    if width * replicas <= MAX_MATRIX_WIRES:
        entries = 4 ** (width * replicas)
        flops = entries * (8 * memory + MOVE_FLOPS) * (4**replicas + memory) // 4**replicas
        routes.append(_Route(flops, entries, entries, width, on_matrices))
    is_chain = isinstance(states, MPSBatch)
    if isinstance(states, DenseBatch) or (is_chain and n_qubits <= MAX_DENSE_QUBITS):
        held = (
            states.factors[0].size if isinstance(states, DenseBatch) else 2**n_qubits
        ) ** replicas
        entries = held << cell.ancillas
        routes.append(
            _Route(width * entries * (8 * size + MOVE_FLOPS), entries, held, width, on_vectors)
        )
    if isinstance(states, MPSBatch) and list(qubits) == sorted(qubits):
        bond, n_sites = max(state.max_bond for state in states.states), qubits[-1] + 1
        entries = size**2 * bond ** (2 * replicas)
        flops = n_sites * entries * (16 * bond + 8 * memory + 4 * MOVE_FLOPS)
        routes.append(_Route(flops, entries, 2 * n_sites * bond**2, n_sites, on_chains))
    if not routes:
        remedy = "List its qubits in rising order." if is_chain else "Name a narrower window."
        raise InputError(
            f"A recurrent cell reads these states only through windows of up to "
            f"{MAX_MATRIX_WIRES // replicas} qubits on {replicas} replica(s); received {width}. "
            f"{remedy}"
        )
    return routes


def outcome_chances(term: Term, states: Batch) -> Real:
    """(N, 2**r): the chance of each outcome of a term whose network is recurrent."""
    network = term.network
    assert isinstance(network, RecurrentNetwork)
    cell, last = network.cell.products(network.rolled.gates)
    memory = Reading(states, network.cell, term.qubits).memory(cell)
    to_outcomes = walsh_hadamard(np.eye(len(last))) @ last / np.sqrt(len(last))
    chances = np.vecdot(to_outcomes, to_outcomes @ memory).real
    return np.asarray(
        chances.reshape(len(states), 2 ** len(network.layout.readout), -1).sum(axis=2)
    )
