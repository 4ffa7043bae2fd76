"""A circuit's loss and its gradient, through either meter."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from qexpress.circuits.task import Task
from qexpress.hilbert.losses import OperatorLoss, SampleLoss
from qexpress.hilbert.span import Span
from qexpress.support.arrays import Complex, Index, Real
from qexpress.training.circuit import Circuit
from qexpress.training.gates import Point, free_directions
from qexpress.training.meters import (
    OperatorMeter,
    StateMeter,
    count_columns,
    prefers_span,
    span_flops,
)


class Gradient(NamedTuple):
    """A loss and its slopes.

    Attributes:
        environments: (n_distinct, 4, 4), as the engine defines them.
        output: (2, K) slope of the step that `Point.rescaled` takes, if the scale is learned.
    """

    loss: float
    environments: Complex
    output: Real | None = None


class Objective(ABC):
    """A loss over the gates of a circuit.

    Attributes:
        flops: The cost of one gradient.
        free: (n_distinct, 15) booleans, the directions in which each gate may move.
    """

    flops: float

    def __init__(self, circuit: Circuit) -> None:
        self.circuit, self.free = circuit, free_directions(circuit.layout)

    @abstractmethod
    def loss(self, point: Point) -> float: ...

    @abstractmethod
    def gradient(self, point: Point, rows: Index | None = None) -> Gradient:
        """Of the whole loss, or of its estimate from a batch of the samples."""


class SpanObjective(Objective):
    def __init__(
        self, circuit: Circuit, span: Span, loss: OperatorLoss, samples: SampleLoss | None = None
    ) -> None:
        super().__init__(circuit)
        self._loss, self._samples = loss, samples
        self._meter = OperatorMeter(circuit, span, gradients=True)
        self.flops = span_flops(circuit, span.dimension) + loss.flops * len(circuit.table)

    def loss(self, point: Point) -> float:
        return self._loss(self._meter.measure(point))[0]

    def gradient(self, point: Point, rows: Index | None = None) -> Gradient:
        operators = self._meter.measure(point)
        batch = self._loss if rows is None or self._samples is None else self._samples.take(rows)
        loss, slopes = batch(operators)
        environments = self.circuit.gather(self._meter.backward(slopes))
        if not self.circuit.learns_scale:
            return Gradient(loss, environments)
        traces = slopes.trace(axis1=1, axis2=2).real
        products = (slopes.conj() * operators).real.sum(axis=(1, 2))
        return Gradient(
            loss, environments, np.array([products - point.shift * traces, point.scale * traces])
        )


class StateObjective(Objective):
    def __init__(self, circuit: Circuit, task: Task) -> None:
        super().__init__(circuit)
        self._task, self._meter = task, StateMeter(circuit, task.factors, gradients=True)
        self.flops = circuit.gradient_flops(count_columns(circuit, task.factors))

    def loss(self, point: Point) -> float:
        return self._task.penalty(
            self._meter.outputs(point), self._task.labels, self._task.weights
        )[0]

    def gradient(self, point: Point, rows: Index | None = None) -> Gradient:
        task, scale, shift = self._task, point.scale[:, None], point.shift[:, None]
        share = 1 if rows is None else len(task) / len(rows)
        loss, output = 0.0, np.zeros((2, len(scale))) if self.circuit.learns_scale else None
        environments = np.zeros((len(self.circuit.layout.pairs), 4, 4), complex)
        for chosen, bare in self._meter.chunks(point.gates, rows):
            labels, weights = task.labels[:, chosen], share * task.weights[chosen]
            part, slopes = task.penalty(scale * bare + shift, labels, weights)
            loss, slopes = loss + part, scale * slopes
            if output is not None:
                output += np.vecdot(slopes, bare), slopes.sum(axis=1)
            environments += self._meter.backward(slopes)
        return Gradient(loss, self.circuit.gather(environments), output)


def make_objective(circuit: Circuit, task: Task, batch_size: int | None = None) -> Objective:
    """The loss on a task, by the route that costs less for one batch."""
    span = task.span(circuit.architecture.replicas)
    if not prefers_span(circuit, task.factors[:batch_size], span.dimension):
        return StateObjective(circuit, task)
    samples = task.loss(span)
    return SpanObjective(circuit, span, samples.cheapest(), samples)
