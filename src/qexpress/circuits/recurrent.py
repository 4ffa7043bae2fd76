"""The recurrent network: one cell reads the sites in turn, with the ancillas as its memory."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.layout import Layout, Pair
from qexpress.circuits.measurement import Measurement, Qubits, Term
from qexpress.circuits.network import Network
from qexpress.circuits.patterns import MAX_GATES
from qexpress.hilbert.qubits import permute_qubits
from qexpress.hilbert.subsystems import leading
from qexpress.support.arrays import Complex
from qexpress.support.errors import TooLargeError

RECURRENT = "recurrent"
MAX_CELL_WIRES = 5
MAX_CELL_GATES = 100


@dataclass(frozen=True)
class Cell:
    """Where the gates are. The first wires are the memory, and the rest one site's replicas.

    Attributes:
        depth: How many gates each pair of its wires gets.
    """

    replicas: int
    ancillas: int
    depth: int

    def __post_init__(self) -> None:
        if self.n_wires > MAX_CELL_WIRES:
            raise TooLargeError(
                f"A recurrent cell has at most {MAX_CELL_WIRES} wires; {self.replicas} replica(s) "
                f"and {self.ancillas} ancilla(s) make {self.n_wires}. Use fewer of either."
            )
        if self.depth * self.n_wires * (self.n_wires - 1) > 2 * MAX_CELL_GATES:
            raise TooLargeError(
                f"depth={self.depth} is past a recurrent cell's limit of {MAX_CELL_GATES} gates."
            )

    @property
    def n_wires(self) -> int:
        return self.ancillas + self.replicas

    @cached_property
    def pairs(self) -> tuple[Pair, ...]:
        """The replicas meet first: once the memory has read them, they are not used again."""
        return tuple(combinations(range(self.n_wires), 2))[::-1] * self.depth

    @cached_property
    def last_pairs(self) -> tuple[Pair, ...]:
        """They turn the memory to the readout. A memory of one wire has a gate u (x) 1."""
        return tuple(combinations(range(max(self.ancillas, 2)), 2))

    def layout(self, n_read: int) -> Layout:
        """On a chain of one site, with this many of the memory's wires read."""
        return Layout(self.n_wires, self.pairs + self.last_pairs, tuple(range(n_read)))

    def on_all_wires(self, gates: Complex) -> Complex:
        """(G, ..., 4, 4) matrices, for `pairs` and then `last_pairs`, as (G, ..., D, D)."""
        size = 2**self.n_wires
        embedded = gates.reshape(len(gates), -1, 16) @ self._units
        return np.asarray(embedded.reshape(*gates.shape[:-2], size, size))

    def products(self, gates: Complex) -> tuple[Complex, Complex]:
        """The (D, D) unitary of the cell, and the (A, A) one that turns the memory after it."""
        embedded, count, step = self.on_all_wires(gates), len(self.pairs), 2**self.replicas
        cell, last = (running_products(part)[-1] for part in np.split(embedded, [count]))
        return cell, last[::step, ::step]

    @cached_property
    def _units(self) -> Complex:
        """(G, 16, D * D): each entry of each gate, on all the wires."""
        padded = np.kron(np.eye(16, dtype=complex).reshape(16, 4, 4), np.eye(2**self.n_wires // 4))
        units = []
        for pair in self.pairs + self.last_pairs:
            order = np.argsort(leading(pair, self.n_wires)).tolist()
            units.append(permute_qubits(permute_qubits(padded, order, 1), order, 2).reshape(16, -1))
        return np.array(units)


def running_products(matrices: Complex) -> Complex:
    """Entry g is M_g ... M_1 M_0."""
    products = matrices.copy()
    for index in range(1, len(products)):
        products[index] = matrices[index] @ products[index - 1]
    return products


@dataclass(frozen=True, eq=False)
class RecurrentNetwork(Network):
    """An ordinary network to whatever exports it, and a transfer matrix to whatever predicts."""

    cell: Cell

    @classmethod
    def unrolled(cls, rolled: Network, cell: Cell, n_sites: int) -> Self:
        """From the network that reads one site."""
        gates, readout = rolled.gates, rolled.readout
        if rolled.layout != cell.layout(readout.n_wires) or readout.n_wires > cell.ancillas:
            raise ValueError("its gates or its readout are not those of a recurrent cell")
        if n_sites * len(cell.pairs) > MAX_GATES:
            raise TooLargeError(f"{n_sites:,} sites are past the limit of {MAX_GATES:,} gates.")
        memory = range(cell.ancillas)
        architecture = Architecture(n_sites, cell.replicas, cell.ancillas)
        pairs: list[Pair] = []
        for site in range(n_sites):
            wires = [*memory, *range(cell.ancillas + site, architecture.n_wires, n_sites)]
            pairs += [(wires[a], wires[b]) for a, b in cell.pairs]
        pairs += [(wires[a], wires[b]) for a, b in cell.last_pairs]
        layout = Layout(architecture.n_wires, tuple(pairs), rolled.layout.readout)
        repeated, last = np.split(gates, [len(cell.pairs)])
        return cls(architecture, layout, np.vstack([*[repeated] * n_sites, last]), readout, cell)

    @property
    def rolled(self) -> Network:
        layout = self.cell.layout(self.readout.n_wires)
        architecture = Architecture(1, self.cell.replicas, self.cell.ancillas)
        return Network(architecture, layout, self.gates[-len(layout.pairs) :], self.readout)


class RecurrentMeasurement(Measurement):
    """A recurrent network on all the sites of a chain of any length."""

    def on(self, n_qubits: int) -> Measurement:
        if n_qubits == self.n_qubits:
            return self
        old = self.network
        assert isinstance(old, RecurrentNetwork)
        network = RecurrentNetwork.unrolled(old.rolled, old.cell, n_qubits)
        return replace(self, n_qubits=n_qubits, terms=(Term(tuple(range(n_qubits)), network),))


def recurrent_measurement(
    network: RecurrentNetwork, n_qubits: int, window: Qubits | None
) -> Measurement:
    """On one window of these qubits, or else on all of them."""
    if window is None:
        return RecurrentMeasurement.whole(network)
    offset = np.zeros(len(network.outcome_values))
    return Measurement("window", n_qubits, (Term(window, network),), offset)


def is_recurrent(measurement: Measurement) -> bool:
    return any(isinstance(network, RecurrentNetwork) for network in measurement.networks)
