"""Adam on the gates' angles, as in the paper."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from qexpress.engine.jit import kernel, shared
from qexpress.support.arrays import Real
from qexpress.training.gates import (
    Point,
    Slopes,
    angle_gradient,
    angles_from_gates,
    gates_from_angles,
)
from qexpress.training.objectives import Objective
from qexpress.training.routes import Route, SpanRoute, StateRoute
from qexpress.training.run import Run

BETA_1, BETA_2 = 0.9, 0.999
EPSILON = 1e-8
COOLING = 0.3
# A compiled stride of epochs lasts a few milliseconds, so Ctrl-C and time limits are still prompt.
STRIDE_FLOPS = 2e8
MAX_STRIDE = 100

_rescaled = shared(Point.rescaled)


@kernel
def _update(slope: Real, state: Real, epsilon: Real, count: int, rate: float) -> None:
    """One step of a matrix of values, which `state` stacks on their first and second moments."""
    rate, bias = rate / (1 - BETA_1**count), 1 / (1 - BETA_2**count)
    for i in range(slope.shape[0]):
        for j in range(slope.shape[1]):
            state[1, i, j] += (1 - BETA_1) * (slope[i, j] - state[1, i, j])
            state[2, i, j] += (1 - BETA_2) * (slope[i, j] ** 2 - state[2, i, j])
            state[0, i, j] -= rate * state[1, i, j] / (sqrt(bias * state[2, i, j]) + epsilon[i, j])


class _Memory(NamedTuple):
    """The states for `_update`, which each step changes in place, and their epsilons.

    The output's values are only its latest step. An infinite epsilon holds a value fixed.
    """

    angles: Real
    output: Real
    angle_epsilons: Real
    output_epsilons: Real


@shared
def _step(memory: _Memory, point: Point, slopes: Slopes, count: int, rate: float) -> Point:
    angles, output = memory.angles[0], memory.output[0]
    output[:] = 0
    slope = angle_gradient(angles, slopes.environments)
    _update(slope, memory.angles, memory.angle_epsilons, count, rate)
    _update(slopes.output, memory.output, memory.output_epsilons, count, rate)
    return _rescaled(Point(gates_from_angles(angles), point.scale, point.shift), output)


def _epoch_loop(route_type: type[Route]) -> Callable[..., Any]:
    """A closure, so that Numba sees which `evaluate` to paste into the loop."""
    evaluate = route_type.evaluate

    def epochs(
        route: Route, memory: _Memory, point: Point, slopes: Slopes, first: int, rates: Real
    ) -> tuple[list[tuple[Point, float, Real, Real]], Slopes]:
        """An epoch at each rate: its point, loss and states. Then the last epoch's slopes."""
        trail = []
        for index in range(len(rates)):
            point = _step(memory, point, slopes, first + index + 1, rates[index])
            loss, slopes = evaluate(route, point, True)
            trail.append((point, loss, memory.angles.copy(), memory.output.copy()))
        return trail, slopes

    return epochs


_COMPILED_LOOPS: dict[type, Callable[..., Any]] = {
    kind: kernel(_epoch_loop(kind)) for kind in (SpanRoute, StateRoute)
}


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
            angles, n_outputs = angles_from_gates(run.point.gates), len(run.point.scale)
            epsilon = EPSILON * (np.mean(run.point.scale**2) or 1.0)
            run.memory = _Memory(
                np.array([angles, 0 * angles, 0 * angles]),
                np.zeros((3, 2, n_outputs)),
                np.where(objective.free, epsilon, np.inf),
                np.full((2, n_outputs), epsilon if objective.circuit.learns_scale else np.inf),
            )._asdict()
        memory = _Memory(**run.memory)
        if self.batch_size is None or self.batch_size >= self.n_samples:
            return self._full_batch(objective, memory, run)
        return self._in_batches(objective, memory, run, self.batch_size)

    def _rates(self, first: int, count: int) -> Real:
        epochs = np.arange(first, min(first + count, self.n_epochs))
        return self.learning_rate * np.minimum(1.0, (1 - epochs / self.n_epochs) / COOLING)

    def _full_batch(self, objective: Objective, memory: _Memory, run: Run) -> Iterator[None]:
        """Kernels run ahead by a stride. Its epochs are then handed over one by one."""
        if (route := objective.compilable) is None:
            route, advance, stride = objective, _epoch_loop(type(objective)), 1
        else:
            advance = _COMPILED_LOOPS[type(route)]
            stride = int(np.clip(STRIDE_FLOPS / objective.flops, 1, MAX_STRIDE))
        slopes = objective.evaluate(run.point, True)[1]
        for first in range(len(run.losses), self.n_epochs, stride):
            rates = self._rates(first, stride)
            epochs, slopes = advance(route, memory, run.point, slopes, first, rates)
            for run.point, run.loss, run.memory["angles"], run.memory["output"] in epochs:
                yield

    def _in_batches(
        self, objective: Objective, memory: _Memory, run: Run, size: int
    ) -> Iterator[None]:
        for epoch in range(len(run.losses), self.n_epochs):
            rate = self._rates(epoch, 1)[0]
            order = np.random.default_rng([self.seed, epoch]).permutation(self.n_samples)
            batches = np.split(order, range(size, self.n_samples, size))
            for count, rows in enumerate(batches, start=epoch * len(batches) + 1):
                slopes = objective.batch(rows).evaluate(run.point, True)[1]
                run.point = _step(memory, run.point, slopes, count, rate)
            run.loss = objective.loss(run.point)
            yield
