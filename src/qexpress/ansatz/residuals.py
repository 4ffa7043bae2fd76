"""The squared error as one residual for each sample, which Levenberg-Marquardt takes."""

from typing import cast

import numpy as np

from qexpress.ansatz.observed import ObservedCircuit
from qexpress.circuits.task import Task
from qexpress.engine.columns import column_components
from qexpress.engine.gates import N_ANGLES
from qexpress.engine.observable import ObservableEngine
from qexpress.engine.readout import readout_gradient
from qexpress.support.arrays import Real
from qexpress.support.memory import require_memory
from qexpress.training.blocks import LazyBlocks, batch_engine
from qexpress.training.circuit import Point
from qexpress.training.cost import gradient_flops, levenberg_bytes
from qexpress.training.objectives import Loss, Objective, StateObjective

# A step has a Jacobian, which is about three gradients, and two or three trials.
GRADIENTS_PER_STEP = 5


def step_flops(circuit: ObservedCircuit, task: Task) -> float:
    sizes = circuit.ansatz.n_parameters, len(task)
    pushing = GRADIENTS_PER_STEP * gradient_flops(circuit, circuit.count_columns(task.factors))
    # A sample's share of the sparse products, which run far below the processor's peak.
    mapping = 2000.0 * len(circuit.layout.pairs) * len(task)
    return pushing + mapping + min(sizes) ** 2 * max(sizes)


class SampleResiduals(Objective):
    """sqrt(w_l) (output_l - y_l), for one output."""

    def __init__(self, circuit: ObservedCircuit, task: Task) -> None:
        super().__init__(circuit)
        self._task, self._roots, self.flops = task, np.sqrt(task.weights), step_flops(circuit, task)
        self._squared = StateObjective(circuit, Loss(), task)
        engine, step = batch_engine(circuit, task.factors, gradients=False)
        self._engine, self._starts = cast(ObservableEngine, engine), range(0, len(task), step)
        self._blocks = LazyBlocks(circuit, task.factors, engine, step, keeps=step == len(task))
        self._per_sample = circuit.count_columns(task.factors[:1])

    def loss(self, point: Point) -> float:
        return self._squared.loss(point)

    def with_gradient(self, point: Point) -> tuple[float, Real]:
        return self._squared.with_gradient(point)

    def moved(self, point: Point, step: Real) -> Point:
        return self._squared.moved(point, step)

    def expectations(self, parameters: Real) -> Real:
        """(N,), of the observable."""
        gates, parts = self.circuit.ansatz.gates(parameters), []
        for start in self._starts:
            self._engine.forward(gates, self._blocks.block(start))
            parts.append(self._by_sample(self._engine.expectations())[0])
        return np.concatenate(parts)

    def derivatives(self, parameters: Real) -> Real:
        """(n_parameters, N), of the `expectations`."""
        ansatz, engine, parts = self.circuit.ansatz, self._engine, []
        n_bytes = levenberg_bytes(ansatz.n_parameters, len(self._task), 0)
        require_memory(n_bytes, "A Jacobian over these samples", "Use optimizer='lbfgs'.")
        gates = ansatz.gates(parameters)
        for start in self._starts:
            engine.forward(gates, self._blocks.block(start))
            rows = column_components(ansatz.layout, gates, engine.state(), engine.image())
            rows = rows.reshape(N_ANGLES * len(gates), rows.shape[2])
            parts.append(ansatz.jacobian(parameters, self._by_sample(rows)))
        return np.hstack(parts)

    def residuals(self, point: Point) -> Real:
        (shift, scale), self._latest = point.coefficients[0], self.expectations(point.parameters)
        return np.asarray(self._roots * (scale * self._latest + shift - self._task.labels[0]))

    def jacobian(self, point: Point) -> Real:
        """(n_parameters, N) and then the readout's, at the point of the latest `residuals`."""
        freedom, coefficients = self.circuit.readout.freedom, point.coefficients
        rates = np.array([readout_gradient(coefficients, *freedom, e[None]) for e in np.eye(2)])
        of_readout = rates[0, :, None] + rates[1, :, None] * self._latest
        of_gates = coefficients[0, 1] * self.derivatives(point.parameters)
        return np.asarray(np.vstack([of_gates, of_readout]) * self._roots)

    def _by_sample(self, columns: Real) -> Real:
        """A mixed state is several columns."""
        if self._per_sample == 1:
            return columns
        return np.asarray(np.add.reduceat(columns, range(0, columns.shape[1], self._per_sample), 1))
