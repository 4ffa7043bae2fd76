"""Adam, as in the paper."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from qexpress.engine.epochs import adam_epochs, adam_step
from qexpress.support.arrays import Real
from qexpress.training.ansatz import Angles
from qexpress.training.circuit import Point
from qexpress.training.objectives import RoutedObjective
from qexpress.training.run import Run

# A compiled stride of epochs lasts a few milliseconds, so Ctrl-C and time limits are still prompt.
STRIDE_FLOPS = 2e8
MAX_STRIDE = 100


@dataclass(frozen=True)
class Adam:
    """An iteration is an epoch.

    Attributes:
        batch_size: None for the full batch.
        seed: Orders the samples in each epoch.
        cooling: Over this last share of the epochs, the rate falls linearly to zero.
        epsilon: Kingma and Ba's, in units of the readout's scale squared.
    """

    learning_rate: float
    n_epochs: int
    n_samples: int = 1
    batch_size: int | None = None
    seed: int = 0
    cooling: float = 0.3
    epsilon: float = 1e-8
    name = "adam"
    patience = 1000

    def iterate(self, objective: RoutedObjective, run: Run) -> Iterator[None]:
        circuit = objective.circuit
        size = circuit.ansatz.n_parameters + len(circuit.readout.freedom.factors)
        run.memory = run.memory or {"moments": np.zeros((2, size))}
        weights = circuit.readout.coefficients[:, 1:]
        epsilon = self.epsilon * (float(np.vdot(weights, weights)) / len(weights) or 1.0)
        if self.batch_size is not None and self.batch_size < self.n_samples:
            return self._in_batches(objective, run, epsilon, self.batch_size)
        is_papers = isinstance(circuit.ansatz, Angles) and circuit.ansatz.free.all()
        if is_papers and objective.is_plain and objective.compilable is not None:
            return self._compiled(objective, run, epsilon)
        return self._full_batch(objective, run, epsilon)

    def _rates(self, first: int, count: int) -> Real:
        epochs = np.arange(first, min(first + count, self.n_epochs))
        return self.learning_rate * np.minimum(1.0, (1 - epochs / self.n_epochs) / self.cooling)

    def _full_batch(self, objective: RoutedObjective, run: Run, epsilon: float) -> Iterator[None]:
        gradient = objective.with_gradient(run.point)[1]
        for epoch in range(len(run.losses), self.n_epochs):
            rate = self._rates(epoch, 1)[0]
            step = adam_step(gradient, run.memory["moments"], epsilon, epoch + 1, rate)
            run.point = objective.moved(run.point, step)
            run.loss, gradient = objective.with_gradient(run.point)
            yield

    def _compiled(self, objective: RoutedObjective, run: Run, epsilon: float) -> Iterator[None]:
        """A kernel runs ahead by a stride. Its epochs are then handed over one by one."""
        route, circuit = objective.compilable, objective.circuit
        assert route is not None
        ties, freedom = np.array(circuit.layout.ties, int), (*circuit.readout.freedom,)
        stride = int(np.clip(STRIDE_FLOPS / objective.flops, 1, MAX_STRIDE))
        gradient = objective.with_gradient(run.point)[1]
        for first in range(len(run.losses), self.n_epochs, stride):
            rates, start = self._rates(first, stride), (*run.point, run.memory["moments"], 0.0)
            rows = [np.empty((1 + len(rates), *np.shape(part))) for part in start]
            for row, part in zip(rows, start, strict=True):
                row[0] = np.asarray(part)
            angles, coefficients, moments, losses = trail = rows[0], rows[1], rows[2], rows[3]
            adam_epochs(route, ties, freedom, trail, gradient, epsilon, first, rates)
            for epoch, run.loss in enumerate(losses[1:].tolist(), start=1):
                run.point = Point(angles[epoch], coefficients[epoch])
                run.memory["moments"] = moments[epoch]
                yield

    def _in_batches(
        self, objective: RoutedObjective, run: Run, epsilon: float, size: int
    ) -> Iterator[None]:
        for epoch in range(len(run.losses), self.n_epochs):
            rate = self._rates(epoch, 1)[0]
            order = np.random.default_rng([self.seed, epoch]).permutation(self.n_samples)
            batches = np.split(order, range(size, self.n_samples, size))
            for count, rows in enumerate(batches, start=epoch * len(batches) + 1):
                gradient = objective.with_gradient(run.point, objective.batch(rows))[1]
                step = adam_step(gradient, run.memory["moments"], epsilon, count, rate)
                run.point = objective.moved(run.point, step)
            run.loss = objective.loss(run.point)
            yield
