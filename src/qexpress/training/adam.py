"""Adam on the gates' angles, as in the paper."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import sqrt

import numpy as np

from qexpress.engine.jit import kernel
from qexpress.support.arrays import Real
from qexpress.training.gates import Point, angle_gradient, angles_from_gates, gates_from_angles
from qexpress.training.objectives import Gradient, Objective
from qexpress.training.run import Run

BETA_1, BETA_2 = 0.9, 0.999
EPSILON = 1e-8
COOLING = 0.3


@kernel
def _update(slope: Real, state: Real, count: int, rate: float, epsilon: float) -> None:
    """One step, on the rows of `state`: the values and their first and second moments."""
    rate, bias = rate / (1 - BETA_1**count), 1 / (1 - BETA_2**count)
    for i in range(len(slope)):
        state[1, i] += (1 - BETA_1) * (slope[i] - state[1, i])
        state[2, i] += (1 - BETA_2) * (slope[i] ** 2 - state[2, i])
        state[0, i] -= rate * state[1, i] / (sqrt(bias * state[2, i]) + epsilon)


@dataclass(frozen=True)
class Adam:
    """An iteration is an epoch. Over the last `COOLING` of them, the rate falls linearly to zero.

    Attributes:
        batch_size: None for the full batch.
        seed: Orders the samples in each epoch.
    """

    learning_rate: float
    n_epochs: int
    n_samples: int
    batch_size: int | None
    seed: int
    name = "adam"
    patience = 1000

    def iterate(self, objective: Objective, run: Run) -> Iterator[None]:
        if not run.memory:
            angles = angles_from_gates(run.point.gates).ravel()
            run.memory = {
                "angles": np.array([angles, 0 * angles, 0 * angles]),
                "output": np.zeros((3, 2 * len(run.point.scale))),
                "epsilon": np.array(EPSILON * (np.mean(run.point.scale**2) or 1.0)),
            }
        epsilon, state = float(run.memory["epsilon"]), run.memory["angles"]
        angles = state[0].reshape(objective.free.shape)
        is_constrained = not objective.free.all()

        def step(gradient: Gradient, count: int, rate: float) -> None:
            slope = angle_gradient(angles, gradient.environments)
            _update(
                (slope * objective.free if is_constrained else slope).ravel(),
                state,
                count,
                rate,
                epsilon,
            )
            run.point = Point(gates_from_angles(angles), run.point.scale, run.point.shift)
            if gradient.output is not None:
                output = run.memory["output"]
                output[0] = 0
                _update(gradient.output.ravel(), output, count, rate, epsilon)
                run.point = run.point.rescaled(output[0].reshape(2, -1))

        size = self.batch_size or self.n_samples
        gradient = objective.gradient(run.point) if size >= self.n_samples else None
        for epoch in range(len(run.losses), self.n_epochs):
            rate = self.learning_rate * min(1.0, (1 - epoch / self.n_epochs) / COOLING)
            if gradient is not None:
                step(gradient, epoch + 1, rate)
                gradient = objective.gradient(run.point)
                run.loss = gradient.loss
            else:
                order = np.random.default_rng([self.seed, epoch]).permutation(self.n_samples)
                batches = np.split(order, range(size, self.n_samples, size))
                for count, rows in enumerate(batches, start=epoch * len(batches) + 1):
                    step(objective.gradient(run.point, rows), count, rate)
                run.loss = objective.loss(run.point)
            yield
