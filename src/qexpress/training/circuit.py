"""A network without its numbers, in the terms that the engine takes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.layout import Layout
from qexpress.circuits.measurement import Measurement
from qexpress.circuits.network import Network
from qexpress.circuits.readouts import Readout
from qexpress.engine.devices import Engine, engine_for
from qexpress.engine.simulator import TILE_WIRES, make_serial
from qexpress.hilbert.hermitian import adjoint
from qexpress.support.arrays import COMPLEX_BYTES, Complex, Index, Real
from qexpress.support.memory import require_memory
from qexpress.training.ansatz import BaseAnsatz, Unitaries


class Point(NamedTuple):
    """Everything that training changes: the ansatz's parameters and the readout's coefficients."""

    parameters: Real
    coefficients: Real


@dataclass(frozen=True, eq=False)
class Circuit:
    """An ansatz on an architecture, and its readout.

    Attributes:
        depth: As the user counts it, for reports.
    """

    architecture: Architecture
    ansatz: BaseAnsatz
    readout: Readout
    device: str = "cpu"
    depth: int = 0

    @classmethod
    def of(cls, network: Network, device: str = "cpu") -> "Circuit":
        """The circuit whose parameters are the network's gates."""
        ansatz = Unitaries(network.layout.untied())
        return cls(network.architecture, ansatz, network.readout, device)

    @property
    def layout(self) -> Layout:
        return self.ansatz.layout

    def start(self, spread: float, rng: np.random.Generator) -> Point:
        return Point(self.ansatz.start(spread, rng), self.readout.coefficients)

    def network(self, point: Point) -> Network:
        gates = self.ansatz.gates(point.parameters)
        # Many small rotations leave a gate slightly off unitary. One Newton step puts it back.
        gates = gates @ (1.5 * np.eye(4) - 0.5 * adjoint(gates) @ gates)
        readout = self.readout.trained(point.coefficients)
        return Network(self.architecture, self.layout.untied(), gates, readout)

    def measurement(self, point: Point) -> Measurement:
        return Measurement.whole(self.network(point))

    @cached_property
    def masks(self) -> Index:
        """The row bits that each of the readout's X strings flips."""
        masks = np.zeros(1, int)
        for wire in self.layout.readout:
            masks = (masks[:, None] + [0, 1 << self.layout.width - 1 - wire]).ravel()
        return masks[self.readout.strings]

    @property
    def fits_one_tile(self) -> bool:
        """Whether it runs on the CPU in a single stage, as a compiled route must."""
        return self.device == "cpu" and self.layout.width <= TILE_WIRES

    def engine(self, n_columns: int, gradients: bool = True) -> Engine:
        require_room(self.architecture, n_columns, self.device)
        return engine_for(self.device)(self.layout, self.masks, n_columns, gradients)

    def serial_engine(self, n_columns: int) -> Engine:
        require_room(self.architecture, n_columns, self.device)
        return make_serial(self.layout, self.masks, n_columns, gradients=True)

    def embed(self, columns: Complex) -> Complex:
        block = self.architecture.embed(columns)
        return np.kron(block, [[1], [0]]) if self.layout.n_wires == 1 else block

    def count_columns(self, factors: Complex) -> int:
        """How many vectors the replicas of these (N, rank, d) states are."""
        return int(len(factors) * factors.shape[1] ** self.architecture.replicas)


def require_room(architecture: Architecture, n_columns: int, device: str) -> None:
    """For the input, its copy in wire order, and on the CPU the state and co-state."""
    n_blocks = 4 if device == "cpu" else 2
    require_memory(
        n_blocks * COMPLEX_BYTES * n_columns << architecture.n_wires,
        f"A circuit on {architecture.n_wires} wires ({architecture.replicas} replicas of "
        f"{architecture.n_qubits} qubits, and {architecture.ancillas} ancillas)",
        "Use fewer replicas, ancillas or qubits.",
    )
