"""Train a user's circuit from several starting points."""

from collections.abc import Callable, Iterator
from itertools import cycle

import numpy as np

from qexpress.ansatz.observed import ObservedCircuit
from qexpress.ansatz.residuals import SampleResiduals, step_flops
from qexpress.circuits.readouts import Bare
from qexpress.circuits.task import Task
from qexpress.support.arrays import Real
from qexpress.training.circuit import Point
from qexpress.training.cost import CALL_OVERHEAD
from qexpress.training.objectives import Average, Loss
from qexpress.training.train import NEAR_IDENTITY, Start

ANYWHERE = np.pi
"""A spread at which angles are as good as uniform."""

MAX_LM_COST = 30
"""In gradients. A step of Levenberg-Marquardt does about as much as this many of L-BFGS."""

TELLING_CORRELATION = 0.5


def prefers_levenberg(circuit: ObservedCircuit, task: Task) -> bool:
    gradient = Loss()(circuit, task).flops + CALL_OVERHEAD
    return circuit.device == "cpu" and step_flops(circuit, task) < MAX_LM_COST * gradient


def starts(
    circuit: ObservedCircuit, data: Task | Average, own: Real | None = None
) -> Iterator[Start]:
    """The user's own values; then, in turn, small angles, which avoid a plateau, and any angles."""
    if own is not None:
        yield start_at(circuit, data, lambda _: own)
    for spread in cycle((NEAR_IDENTITY, ANYWHERE)):
        yield random_start(circuit, data, spread)


def random_start(circuit: ObservedCircuit, data: Task | Average, spread: float) -> Start:
    return start_at(circuit, data, lambda rng: circuit.ansatz.start(spread, rng))


def start_at(
    circuit: ObservedCircuit, data: Task | Average, draw: Callable[[np.random.Generator], Real]
) -> Start:
    def start(rng: np.random.Generator) -> Point:
        parameters = draw(rng)
        if isinstance(circuit.readout, Bare):
            return Point(parameters, circuit.readout.coefficients)
        if not isinstance(data, Task):
            # Training keeps the scale's sign, so the starts try both.
            return Point(parameters, np.array([[0.0, rng.choice([-1, 1]) / circuit.source.norm]]))
        return Point(parameters, _first_coefficients(circuit, data, parameters))

    return start


def _first_coefficients(circuit: ObservedCircuit, task: Task, parameters: Real) -> Real:
    """The shift and scale of least squares, if the outputs already follow the labels.

    Otherwise that scale is near zero, and so would be every slope. The labels' range sets it then.
    """
    outputs = SampleResiduals(circuit, task).expectations(parameters)
    labels, weights = task.labels[0], task.weights
    centred = outputs - outputs @ weights
    variance, covariance = centred**2 @ weights, (centred * labels) @ weights
    size = max(np.ptp(labels) / 2, np.sqrt(task.variance)) / circuit.source.norm
    is_telling = covariance**2 > TELLING_CORRELATION**2 * variance * task.variance
    is_resolved = variance > 1e-12 * circuit.source.norm**2
    scale = covariance / variance if is_telling and is_resolved else np.copysign(size, covariance)
    return np.array([[(labels - scale * outputs) @ weights, scale]])
