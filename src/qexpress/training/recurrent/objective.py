"""A recurrent network's parameters, and its squared error as optimizers see it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from qexpress.batches.base import Qubits
from qexpress.circuits.architecture import Architecture
from qexpress.circuits.measurement import Measurement
from qexpress.circuits.readouts import Affine, Readout, Table, signs
from qexpress.circuits.recurrent import (
    Cell,
    RecurrentNetwork,
    recurrent_measurement,
    running_products,
)
from qexpress.circuits.task import Task
from qexpress.hilbert.hermitian import adjoint
from qexpress.hilbert.paulis import GENERATORS
from qexpress.support.arrays import Complex, Real
from qexpress.training.ansatz import Unitaries, directions
from qexpress.training.circuit import Circuit, Point
from qexpress.training.objectives import Objective
from qexpress.training.recurrent.reading import Reading


@dataclass(frozen=True, eq=False, kw_only=True)
class RecurrentCircuit(Circuit):
    """Its ansatz has the gates of one cell, and those that turn the memory to the readout.

    Attributes:
        n_qubits: Of the longest state.
        window: The qubits that it reads, if not all.
        scores: For classes, the (n_classes, K) weights of the trained outputs in their scores, and
            a last column of constants.
    """

    ansatz: Unitaries = field(kw_only=False)
    cell: Cell
    n_qubits: int
    window: Qubits | None
    scores: Real | None = None

    @classmethod
    def reading(cls, cell: Cell, readout: Readout, n_qubits: int, window: Qubits | None) -> Self:
        layout = cell.layout(readout.n_wires)
        free = np.ones((len(layout.pairs), len(GENERATORS)), bool)
        if cell.ancillas == 1:
            free[-1] = directions("XI", "YI", "ZI")
        architecture = Architecture(
            len(window) if window else n_qubits, cell.replicas, cell.ancillas
        )
        return cls(
            architecture, Unitaries(layout, free), readout,
            depth=cell.depth, cell=cell, n_qubits=n_qubits, window=window,
        )  # fmt: skip

    def network(self, point: Point) -> RecurrentNetwork:
        one_cell = Circuit.network(self, point)
        readout, gates = one_cell.readout, one_cell.gates
        if self.scores is None and type(readout) is Affine:
            # A last Z on a wire flips its X, and so makes its scale positive.
            for wire in np.flatnonzero(readout.scale < 0).tolist():
                index, pair = [(i, p) for i, p in enumerate(self.layout.pairs) if wire in p][-1]
                gates[index] *= signs(2)[pair.index(wire), :, None]
            readout = Affine(abs(readout.scale), readout.shift)
        if self.scores is not None:
            readout = Table(self.scores[:, :-1] @ readout.values + self.scores[:, -1:])
        rolled = replace(one_cell, readout=readout)
        return RecurrentNetwork.unrolled(rolled, self.cell, self.architecture.n_qubits)

    def measurement(self, point: Point) -> Measurement:
        return recurrent_measurement(self.network(point), self.n_qubits, self.window)

    @cached_property
    def strings(self) -> Complex:
        """(1 + S, A, A): the identity, and the readout's strings of X on the memory."""
        states = np.arange(2**self.cell.ancillas)
        masks = np.append(0, self.readout.strings) << self.cell.ancillas - self.readout.n_wires
        return np.asarray(states[:, None] ^ states == masks[:, None, None], complex)

    def tangents(self, gates: Complex) -> tuple[Complex, Complex]:
        """The derivatives of both `Cell.products`, each along its own entries of a step."""
        count, step, tangents = len(self.cell.pairs), 2**self.cell.replicas, []
        embedded = self.cell.on_all_wires(gates)
        for part in slice(count), slice(count, None):
            so_far = running_products(embedded[part])[:, None]
            turned = so_far[-1] @ adjoint(so_far) @ self._generators[part] @ so_far
            tangents.append(turned[self.ansatz.free[part]])
        return tangents[0], tangents[1][:, ::step, ::step]

    @cached_property
    def _generators(self) -> Complex:
        return self.cell.on_all_wires(np.tile(1j * GENERATORS, (len(self.layout.pairs), 1, 1, 1)))


class RecurrentResiduals(Objective):
    """Each output's errors over its own spread, so that none drowns the others.

    Args:
        reading: Of the task's states, by this circuit.
    """

    circuit: RecurrentCircuit

    def __init__(self, circuit: RecurrentCircuit, task: Task, reading: Reading) -> None:
        super().__init__(circuit)
        self.task, self.reading = task, reading
        self._spreads = np.sqrt(task.variances)[:, None]
        self._factors = np.sqrt(task.weights * task.variance / len(task.labels)) / self._spreads
        self._free = circuit.readout.freedom.owners >= 0
        self.flops = float(reading.flops * (3 + 3 * len(task.labels)))
        self._latest: tuple[Point | None, Complex] = None, np.empty(0, complex)

    def _memory(self, point: Point) -> Complex:
        if self._latest[0] is not point:
            cell, _ = self.circuit.cell.products(point.parameters)
            self._latest = point, self.reading.memory(cell)
        return self._latest[1]

    def string_means(self, point: Point) -> Real:
        """(1 + S, N): each of the circuit's `strings`."""
        _, last = self.circuit.cell.products(point.parameters)
        return _traces(adjoint(last) @ self.circuit.strings @ last, self._memory(point))

    def outputs(self, point: Point) -> Real:
        return np.asarray(point.coefficients @ self.string_means(point))

    def residuals(self, point: Point) -> Real:
        return np.ravel((self.outputs(point) - self.task.labels) * self._factors)

    def jacobian(self, point: Point) -> Real:
        cell, _ = self.circuit.cell.products(point.parameters)
        of_cell, _ = self.circuit.tangents(point.parameters)
        rows = (
            self.reading.slopes(cell, self.observables(point), of_cell),
            _traces(self.observable_tangents(point), self._memory(point)),
        )
        return np.asarray(np.concatenate(rows) * self._factors).reshape(-1, self.task.labels.size)

    def observables(self, point: Point) -> Complex:
        """(K, A, A): what each output measures on the memory, as the last cell leaves it."""
        _, last = self.circuit.cell.products(point.parameters)
        return np.asarray(adjoint(last) @ self._read(point) @ last)

    def observable_tangents(self, point: Point) -> Complex:
        """Their derivatives, along the entries of a step that come after the cell's."""
        _, last = self.circuit.cell.products(point.parameters)
        half = (
            adjoint(last) @ self._read(point) @ self.circuit.tangents(point.parameters)[1][:, None]
        )
        outputs, strings = np.nonzero(self._free)
        of_readout = np.zeros((len(outputs), *half.shape[1:]), complex)
        turned = adjoint(last) @ self.circuit.strings[strings] @ last
        of_readout[np.arange(len(outputs)), outputs] = self._units(point)[:, None, None] * turned
        return np.concatenate([half + adjoint(half), of_readout])

    def _read(self, point: Point) -> Complex:
        return np.tensordot(point.coefficients, self.circuit.strings, 1)

    def _units(self, point: Point) -> Real:
        """Of the steps of the free coefficients, so that they weigh about as much as angles."""
        sizes = np.linalg.norm(point.coefficients[:, 1:], axis=1, keepdims=True)
        units = np.repeat(np.maximum(sizes, self._spreads), self._free.shape[1], axis=1)
        units[:, :1] = self._spreads
        return np.asarray(units[self._free])

    def moved(self, point: Point, step: Real) -> Point:
        count, coefficients = self.circuit.ansatz.n_parameters, point.coefficients.copy()
        coefficients[self._free] += self._units(point) * step[count:]
        return Point(self.circuit.ansatz.moved(point.parameters, step[:count]), coefficients)

    def loss(self, point: Point) -> float:
        """For the history: the plain mean squared error of the outputs or the probabilities."""
        outputs = self.outputs(point)
        if (scores := self.circuit.scores) is not None:
            outputs = softmax(scores[:, :-1] @ outputs + scores[:, -1:], axis=0)[-len(outputs) :]
        return float(Task.losses(self.task, outputs).mean())

    def with_gradient(self, point: Point) -> tuple[float, Real]:
        residuals = self.residuals(point)
        return float(residuals @ residuals), 2 * self.jacobian(point) @ residuals


def _traces(operators: Complex, memory: Complex) -> Real:
    """(..., N): Re Tr(M rho), for (..., A, A) operators M."""
    return np.asarray(np.tensordot(operators, memory, ((-2, -1), (2, 1))).real)
