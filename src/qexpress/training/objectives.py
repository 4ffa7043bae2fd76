"""A circuit's loss and its gradient, by the route that suits its size."""

from abc import ABC, abstractmethod
from functools import cached_property
from math import gcd
from typing import NamedTuple

import numpy as np

from qexpress.circuits.task import Task
from qexpress.engine.lanes import WIDTH
from qexpress.engine.simulator import core_columns
from qexpress.hilbert.hermitian import from_vector, to_vector
from qexpress.hilbert.losses import OperatorLoss, ReducedLoss, SampleLoss
from qexpress.hilbert.span import Span
from qexpress.support.arrays import COMPLEX_BYTES, Index, Real
from qexpress.support.threads import count_parts, run_parts, share
from qexpress.training.blocks import LazyBlocks, PackedBlocks, batch_meter
from qexpress.training.circuit import Circuit
from qexpress.training.gates import Point, Slopes, free_directions
from qexpress.training.meters import Meter, count_columns, prefers_span, span_flops
from qexpress.training.routes import Route, SpanRoute, StateRoute, evaluate_compiled

MAX_KEPT_BYTES = 2**28


class _OnVectors(NamedTuple):
    loss: OperatorLoss

    def with_slopes(self, vectors: Real) -> tuple[float, Real]:
        value, gradient = self.loss.with_gradient(from_vector(vectors, self.loss.dimension))
        return value, to_vector(gradient)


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
    def evaluate(self, point: Point, backward: bool) -> tuple[float, Slopes]:
        """As a `Route` does."""

    def loss(self, point: Point) -> float:
        return self.evaluate(point, False)[0]

    def batch(self, rows: Index) -> Route:
        """The estimate of the loss from some of the samples, if it has any."""
        return self

    @property
    def compilable(self) -> Route | None:
        """The same loss as a kernel can take it, unless threads or a GPU would be faster."""
        return None


class SpanObjective(Objective):
    def __init__(
        self, circuit: Circuit, span: Span, loss: OperatorLoss, samples: SampleLoss | None = None
    ) -> None:
        super().__init__(circuit)
        size, self._samples = span.dimension, samples
        self.flops = span_flops(circuit, size) + loss.flops * len(circuit.table)
        # Threads would be woken once for the forward pass, and again for the backward one.
        is_serial = circuit.fits_one_tile and count_parts(size, span_flops(circuit, size) / 2) == 1
        self._is_compilable = is_serial and isinstance(loss, ReducedLoss)
        engine = circuit.serial_engine(size) if is_serial else circuit.engine(size)
        on_vectors = loss.on_vectors if isinstance(loss, ReducedLoss) else _OnVectors(loss)
        basis = engine.load(circuit.embed(span.basis()))
        self._route = SpanRoute(Meter.of(circuit, engine), basis, np.eye(size).ravel(), on_vectors)

    def evaluate(self, point: Point, backward: bool) -> tuple[float, Slopes]:
        return self._route.evaluate(point, backward)

    def batch(self, rows: Index) -> Route:
        if self._samples is None:
            return self
        return self._route._replace(loss=_OnVectors(self._samples.take(rows)))

    @property
    def compilable(self) -> Route | None:
        return self._route if self._is_compilable else None


class StateObjective(Objective):
    def __init__(self, circuit: Circuit, task: Task) -> None:
        super().__init__(circuit)
        n_columns = count_columns(circuit, task.factors)
        self._task, self.flops = task, circuit.gradient_flops(n_columns)
        self._can_keep = COMPLEX_BYTES * n_columns << circuit.layout.width <= MAX_KEPT_BYTES

    def evaluate(self, point: Point, backward: bool) -> tuple[float, Slopes]:
        if not self._parts:
            return self._whole.evaluate(point, backward)
        results = run_parts(lambda part: evaluate_compiled(part, point, backward), self._parts)
        (loss, total), *others = results
        for part, slopes in others:
            loss += part
            total = Slopes(total.environments + slopes.environments, total.output + slopes.output)
        return loss, total

    def batch(self, rows: Index) -> Route:
        task, (meter, blocks, *_) = self._task, self._whole
        chosen = LazyBlocks(self.circuit, task.factors[rows], meter, blocks.step)
        weights = task.weights[rows] * (len(task) / len(rows))
        return StateRoute(meter, chosen, task.labels[:, rows], weights, task.margin)

    @property
    def compilable(self) -> Route | None:
        return self._parts[0] if len(self._parts) == 1 else None

    @cached_property
    def _whole(self) -> StateRoute:
        task = self._task
        meter, step = batch_meter(self.circuit, task.factors, gradients=True)
        keeps = self._can_keep or step == len(task)
        blocks = LazyBlocks(self.circuit, task.factors, meter, step, keeps)
        return StateRoute(meter, blocks, task.labels, task.weights, task.margin)

    @cached_property
    def _parts(self) -> list[StateRoute]:
        """A compilable route for each thread's share of the samples, where that is possible.

        A thread then takes a few samples forward and backward while they are in its cache.
        """
        circuit, task = self.circuit, self._task
        if not (circuit.fits_one_tile and self._can_keep):
            return []
        per_sample = count_columns(circuit, task.factors[:1])
        # Groups of this many samples fill whole vector registers.
        group = WIDTH // gcd(WIDTH, per_sample)
        step = min(group * max(1, core_columns(circuit.layout) // (group * per_sample)), len(task))
        parts = []
        for groups in share(-(-len(task) // group), self.flops):
            rows = slice(group * groups.start, group * groups.stop)
            engine = circuit.serial_engine(step * per_sample)
            meter = Meter.of(circuit, engine, per_sample)
            blocks = PackedBlocks.of(circuit, task.factors[rows], step)
            labels, weights = task.labels[:, rows].copy(), task.weights[rows].copy()
            parts.append(StateRoute(meter, blocks, labels, weights, task.margin))
        return parts


def make_objective(circuit: Circuit, task: Task, batch_size: int | None = None) -> Objective:
    """The loss on a task, by the route that costs less for one batch."""
    span = task.span(circuit.architecture.replicas)
    has_form = batch_size is None and task.margin is None
    if not prefers_span(circuit, task.factors[:batch_size], span.dimension, has_form):
        return StateObjective(circuit, task)
    samples = task.loss(span)
    return SpanObjective(circuit, span, samples.cheapest(), samples)
