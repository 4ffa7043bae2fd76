"""A network as blocks that no gate joins. Terms that measure a block alike can share it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.layout import Layout
from qexpress.circuits.measurement import Term
from qexpress.circuits.network import Network
from qexpress.circuits.readouts import Readout
from qexpress.hilbert.paulis import HADAMARD
from qexpress.hilbert.qubits import permute_qubits
from qexpress.hilbert.subsystems import leading
from qexpress.support.arrays import Complex, Index
from qexpress.support.tolerances import ROUNDING

MAX_COMPARED_WIRES = 4
"""Wider blocks count as the same measurement only if their gates are equal."""

SAME_PROJECTOR = 1e-10
"""Sharing a block changes a probability by about this much at most, as an export may."""


Site = tuple[int, int]
"""(replica, qubit). Ancilla k is (-1 - k, 0)."""


@dataclass(frozen=True, eq=False)
class Block:
    """One- and two-qubit gates on wires 0, 1..., then a measurement of X on `readout`."""

    n_wires: int
    gates: tuple[tuple[tuple[int, ...], Complex], ...]
    readout: tuple[int, ...]

    @cached_property
    def recipe(self) -> tuple[object, ...]:
        return self.readout, *((wires, matrix.tobytes()) for wires, matrix in self.gates)

    @cached_property
    def projectors(self) -> Complex:
        """(2**r, D, D), on the block's input, for each outcome."""
        size = 2**self.n_wires
        unitary = np.eye(size, dtype=complex)
        for wires, matrix in (*self.gates, *(((wire,), HADAMARD) for wire in self.readout)):
            order = leading(wires, self.n_wires)
            moved = matrix @ permute_qubits(unitary, order, 0).reshape(len(matrix), -1)
            unitary = permute_qubits(moved.reshape(size, size), np.argsort(order).tolist(), 0)
        rows = permute_qubits(unitary, leading(self.readout, self.n_wires), 0)
        rows = rows.reshape(2 ** len(self.readout), -1, size)
        return np.asarray(rows.conj().mT @ rows)


class Placed(NamedTuple):
    """A block whose wire i is `sites[i]`."""

    block: Block
    sites: tuple[Site, ...]

    @property
    def read_sites(self) -> list[Site]:
        return [self.sites[wire] for wire in self.block.readout]

    def outcomes_as(self, other: "Placed") -> Index | None:
        """For each of these outcomes, the other's, if both are the same measurement."""
        if sorted(self.sites) != sorted(other.sites):
            return None
        return _same_outcomes(self.block, other.block, tuple(map(other.sites.index, self.sites)))


@lru_cache(4096)
def _same_outcomes(ours: Block, theirs: Block, order: tuple[int, ...]) -> Index | None:
    if order == tuple(range(len(order))) and ours.recipe == theirs.recipe:
        return np.arange(2 ** len(ours.readout))
    if len(order) > MAX_COMPARED_WIRES or len(ours.readout) != len(theirs.readout):
        return None
    aligned = permute_qubits(permute_qubits(theirs.projectors, order, 1), order, 2)
    distances = abs(ours.projectors[:, None] - aligned).max(axis=(2, 3))
    return distances.argmin(axis=1) if distances.min(axis=1).max() < SAME_PROJECTOR else None


def blocks_of(term: Term) -> list[tuple[Placed, list[int]]]:
    """The blocks that a term reads, each with the places of its bits in the term's readout."""
    architecture, readout = term.network.architecture, term.network.layout.readout
    inputs = [(-1 - ancilla, 0) for ancilla in range(architecture.ancillas)]
    inputs += [(replica, qubit) for replica in range(term.replicas) for qubit in term.qubits]
    sites = dict(zip(architecture.placement, inputs, strict=True))
    return [
        (
            Placed(block, tuple(sites[wire] for wire in wires)),
            [readout.index(wires[wire]) for wire in block.readout],
        )
        for block, wires in _split(term.network)
    ]


@lru_cache(64)
def _split(network: Network) -> list[tuple[Block, list[int]]]:
    layout = network.layout
    gates = [
        factor
        for index in layout.light_cone()
        for factor in gate_factors(layout.pairs[index], network.gates[index])
    ]
    groups = np.arange(layout.width)
    for wires, _ in gates:
        groups[groups == groups[wires[-1]]] = groups[wires[0]]
    blocks = []
    for group in dict.fromkeys(groups[list(layout.readout)]):
        members = np.flatnonzero(groups == group).tolist()
        own = tuple((tuple(map(members.index, on)), gate) for on, gate in gates if on[0] in members)
        readout = tuple(members.index(wire) for wire in layout.readout if wire in members)
        blocks.append((Block(len(members), own, readout), members))
    return blocks


def gate_factors(pair: tuple[int, ...], gate: Complex) -> list[tuple[tuple[int, ...], Complex]]:
    """The gate itself, or its two one-qubit gates if it does not entangle."""
    left, weights, right = np.linalg.svd(gate.reshape(2, 2, 2, 2).swapaxes(1, 2).reshape(4, 4))
    if weights[1] > 10 * ROUNDING:
        return [(pair, gate)]
    halves = np.sqrt(2) * np.array([left[:, 0], right[0]]).reshape(2, 2, 2)
    return [(pair[:1], halves[0]), (pair[1:], halves[1])]


def read_sites(blocks: Iterable[Placed]) -> list[Site]:
    """In the order of a circuit's bits."""
    return sorted(site for placed in blocks for site in placed.read_sites)


def wire_numbers(blocks: Iterable[Placed], qubits: Sequence[int], replicas: int) -> dict[Site, int]:
    """The blocks' ancillas come first, and then the replicas of these qubits, side by side."""
    ancillas = sorted(site for placed in blocks for site in placed.sites if site[0] < 0)
    inputs = [(replica, qubit) for replica in range(replicas) for qubit in qubits]
    return {site: wire for wire, site in enumerate(ancillas + inputs)}


def join(
    blocks: Sequence[Placed], qubits: Sequence[int], replicas: int, readout: Readout
) -> Network:
    """One network that runs disjoint blocks. Its qubit i is the state's `qubits[i]`."""
    wires = wire_numbers(blocks, qubits, replicas)
    pairs, gates = [], []
    for block, sites in blocks:
        own = [wires[site] for site in sites]
        # A one-qubit gate is written on a pair, whose second wire it spares.
        spare = [*own[1:], own[0]] if len(own) > 1 else [(own[0] + 1) % max(len(wires), 2)]
        for on, matrix in block.gates:
            pairs.append((own[on[0]], own[on[1]] if len(on) == 2 else spare[on[0]]))
            gates.append(matrix if len(on) == 2 else np.kron(matrix, np.eye(2)))
    architecture = Architecture(len(qubits), replicas, len(wires) - replicas * len(qubits))
    layout = Layout(len(wires), tuple(pairs), tuple(wires[site] for site in read_sites(blocks)))
    return Network(architecture, layout, np.array(gates, complex).reshape(-1, 4, 4), readout)
