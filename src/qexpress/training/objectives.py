"""A circuit's loss and its gradient, by the route that suits its size."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from math import gcd
from typing import NamedTuple, Protocol

import numpy as np

from qexpress.circuits.task import Task
from qexpress.engine.lanes import WIDTH
from qexpress.engine.losses import OnFeatures, OnForm, OutputLoss, SquaredError, VectorLoss
from qexpress.engine.readout import moved_coefficients, readout_gradient
from qexpress.engine.routes import CompiledRoute, Route, Slopes, SpanRoute, StateRoute
from qexpress.engine.simulator import core_columns
from qexpress.hilbert.hermitian import from_vector, to_vector
from qexpress.hilbert.losses import OperatorLoss, QuadraticLoss
from qexpress.hilbert.samples import FeatureSamples, Samples
from qexpress.hilbert.span import Span
from qexpress.support.arrays import COMPLEX_BYTES, Complex, Index, Real
from qexpress.support.threads import count_parts, run_parts, share
from qexpress.training.blocks import LazyBlocks, batch_engine, packed_blocks
from qexpress.training.circuit import Circuit, Point
from qexpress.training.cost import gradient_flops, prefers_span, span_flops

MAX_KEPT_BYTES = 2**28


class Objective(ABC):
    """A function of a circuit's point, as optimizers see it.

    Attributes:
        flops: The cost of one gradient.
    """

    flops: float

    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit

    @abstractmethod
    def loss(self, point: Point) -> float: ...

    @abstractmethod
    def with_gradient(self, point: Point) -> tuple[float, Real]:
        """The loss, and its slope along each entry of a step."""

    def moved(self, point: Point, step: Real) -> Point:
        return Point(self.circuit.ansatz.moved(point.parameters, step), point.coefficients)


class Average(Protocol):
    """A loss that is known as a function of operators, such as a target's over all states."""

    @property
    def span(self) -> Span: ...

    @property
    def loss(self) -> OperatorLoss: ...


@dataclass(frozen=True)
class Loss:
    """A loss on outputs. Called with a circuit and data, it gives their objective.

    Attributes:
        kind: What each sample's outputs cost.
        ridge: What the squares of the readout's weights cost. They are the variance of a shot.
        balance: A factor for each output, by which the task's labels have been multiplied too.
        batch_size: How many samples a gradient will take, if not all.
    """

    kind: type[OutputLoss] = SquaredError
    ridge: float = 0.0
    balance: tuple[float, ...] = (1.0,)
    batch_size: int | None = None

    def __call__(self, circuit: Circuit, data: Task | Average) -> "RoutedObjective":
        if not isinstance(data, Task):
            return SpanObjective(circuit, self, data)
        span = data.span(circuit.architecture.replicas)
        is_quadratic = self.batch_size is None and self.kind is SquaredError
        if prefers_span(circuit, data.factors[: self.batch_size], span.dimension, is_quadratic):
            return SpanObjective(circuit, self, data)
        return StateObjective(circuit, self, data)

    def on(self, task: Task, rows: Index | slice, factor: float = 1.0) -> OutputLoss:
        return self.kind(np.ascontiguousarray(task.labels[:, rows]), factor * task.weights[rows])


class RoutedObjective(Objective):
    """A step moves the ansatz's parameters, and then those of the readout."""

    def __init__(self, circuit: Circuit, loss: Loss) -> None:
        super().__init__(circuit)
        self._loss, self._balance = loss, np.array(loss.balance)[:, None]
        self._freedom = circuit.readout.freedom
        self._is_fixed = not len(self._freedom.factors)

    @abstractmethod
    def evaluate(self, gates: Complex, coefficients: Real, backward: bool) -> Slopes:
        """As a `Route` does."""

    @abstractmethod
    def batch(self, rows: Index) -> Route:
        """The estimate of the loss from some of the samples."""

    @property
    @abstractmethod
    def compilable(self) -> Route | None:
        """The route as a kernel can take it, unless threads or a GPU would be faster."""

    @property
    def is_plain(self) -> bool:
        """Whether the route alone gives the loss."""
        return self._loss == Loss(self._loss.kind, batch_size=self._loss.batch_size)

    def loss(self, point: Point) -> float:
        return self._slopes(point, self, backward=False)[0]

    def with_gradient(self, point: Point, route: Route | None = None) -> tuple[float, Real]:
        """By its own route, or by another, such as a `batch`."""
        loss, environments, slopes = self._slopes(point, route or self, backward=True)
        gradient = self.circuit.ansatz.gradient(point.parameters, environments)
        if self._is_fixed:
            return loss, gradient
        slopes = readout_gradient(point.coefficients, *self._freedom, slopes * self._balance)
        return loss, np.concatenate([gradient, slopes])

    def moved(self, point: Point, step: Real) -> Point:
        count = self.circuit.ansatz.n_parameters
        parameters = self.circuit.ansatz.moved(point.parameters, step[:count])
        if self._is_fixed:
            return Point(parameters, point.coefficients)
        return Point(
            parameters, moved_coefficients(point.coefficients, *self._freedom, step[count:])
        )

    def _slopes(self, point: Point, route: Route, backward: bool) -> Slopes:
        coefficients = self.circuit.readout.coefficients if self._is_fixed else point.coefficients
        coefficients = coefficients * self._balance
        gates = self.circuit.ansatz.gates(point.parameters)
        loss, environments, slopes = route.evaluate(gates, coefficients, backward)
        if ridge := self._loss.ridge:
            loss += ridge * float(np.vdot(weights := coefficients[:, 1:], weights))
            slopes[:, 1:] += 2 * ridge * weights
        return loss, environments, slopes


class _OnOperators(NamedTuple):
    loss: OperatorLoss

    def with_slopes(self, vectors: Real) -> tuple[float, Real]:
        value, gradient = self.loss.with_gradient(from_vector(vectors, self.loss.dimension))
        return value, to_vector(gradient)


class _OnSamples(NamedTuple):
    samples: Samples
    loss: OutputLoss

    def penalty(self, vectors: Real) -> tuple[float, Real]:
        outputs = self.samples.expectations(from_vector(vectors, self.samples.dimension))
        return self.loss.penalty(outputs, 0)

    def with_slopes(self, vectors: Real) -> tuple[float, Real]:
        (value, slopes), samples = self.penalty(vectors), self.samples
        # A hinge leaves out the samples beyond its margin.
        if 0 < len(rows := np.flatnonzero(slopes.any(axis=0))) < 0.7 * len(samples):
            samples, slopes = samples.take(rows), slopes[:, rows]
        return value, to_vector(samples.combine(slopes))


class _ValueOnSamples(_OnSamples):
    """For a forward pass, which has no use for the slopes."""

    def with_slopes(self, vectors: Real) -> tuple[float, Real]:
        return self.penalty(vectors)[0], vectors


class SpanObjective(RoutedObjective):
    """Pushes a basis of the span, and takes the loss of the operators that the circuit measures."""

    def __init__(self, circuit: Circuit, loss: Loss, data: Task | Average) -> None:
        super().__init__(circuit, loss)
        self._data = data
        span = data.span(circuit.architecture.replicas) if isinstance(data, Task) else data.span
        self._span, size = span, span.dimension
        on_vectors, flops = self._vector_loss()
        self.flops = span_flops(circuit, size) + flops * len(circuit.readout.coefficients)
        # Threads would be woken once for the forward pass, and again for the backward one.
        is_serial = circuit.fits_one_tile and count_parts(size, span_flops(circuit, size) / 2) == 1
        self._is_compilable = is_serial and isinstance(on_vectors, OnForm | OnFeatures)
        engine = circuit.serial_engine(size) if is_serial else circuit.engine(size)
        basis = engine.load(circuit.embed(span.basis()))
        self._route = self._forward = SpanRoute(engine, basis, np.eye(size).ravel(), on_vectors)
        if isinstance(data, Task) and not isinstance(on_vectors, OnFeatures):
            samples = data.loss(span).samples
            if samples.flops <= flops:
                on_samples = _ValueOnSamples(samples, loss.on(data, slice(None)))
                self._forward = self._route._replace(loss=on_samples)

    def _vector_loss(self) -> tuple[VectorLoss, float]:
        """The loss in the form whose calls cost least, and that cost."""
        if not isinstance(self._data, Task):
            return _OnOperators(self._data.loss), self._data.loss.flops
        squared, on_outputs = self._data.loss(self._span), self._loss.on(self._data, slice(None))
        if self._loss.kind is SquaredError and isinstance(squared.cheapest, QuadraticLoss):
            return OnForm(*squared.cheapest), squared.cheapest.flops
        if isinstance(samples := squared.quickest_samples, FeatureSamples):
            return OnFeatures(samples.features(), on_outputs), squared.flops
        # A margin is never wanted to more than a few digits.
        samples = samples if self._loss.kind is SquaredError else samples.rough()
        return _OnSamples(samples, on_outputs), squared.flops

    def evaluate(self, gates: Complex, coefficients: Real, backward: bool) -> Slopes:
        return (self._route if backward else self._forward).evaluate(gates, coefficients, backward)

    def batch(self, rows: Index) -> Route:
        task = self._data
        assert isinstance(task, Task)
        samples = task.loss(self._span).samples.take(rows)
        return self._route._replace(
            loss=_OnSamples(samples, self._loss.on(task, rows, len(task) / len(rows)))
        )

    @property
    def compilable(self) -> Route | None:
        return self._route if self._is_compilable else None


class StateObjective(RoutedObjective):
    """Pushes the states themselves."""

    def __init__(self, circuit: Circuit, loss: Loss, task: Task) -> None:
        super().__init__(circuit, loss)
        n_columns = circuit.count_columns(task.factors)
        self._task, self.flops = task, gradient_flops(circuit, n_columns)
        self._can_keep = COMPLEX_BYTES * n_columns << circuit.layout.width <= MAX_KEPT_BYTES

    def evaluate(self, gates: Complex, coefficients: Real, backward: bool) -> Slopes:
        if not self._parts:
            return self._whole.evaluate(gates, coefficients, backward)
        results = run_parts(
            lambda part: CompiledRoute(part).evaluate(gates, coefficients, backward), self._parts
        )
        loss, environments, slopes = (
            sum(terms[1:], terms[0]) for terms in zip(*results, strict=True)
        )
        return loss, environments, slopes

    def batch(self, rows: Index) -> Route:
        task, (engine, blocks, ones, _) = self._task, self._whole
        chosen = LazyBlocks(self.circuit, task.factors[rows], engine, blocks.step)
        loss = self._loss.on(task, rows, len(task) / len(rows))
        return StateRoute(engine, chosen, ones[: len(rows)], loss)

    @property
    def compilable(self) -> Route | None:
        return self._parts[0] if len(self._parts) == 1 else None

    @cached_property
    def _whole(self) -> StateRoute:
        task = self._task
        engine, step = batch_engine(self.circuit, task.factors, gradients=True)
        keeps = self._can_keep or step == len(task)
        blocks = LazyBlocks(self.circuit, task.factors, engine, step, keeps)
        return StateRoute(engine, blocks, np.ones(len(task)), self._loss.on(task, slice(None)))

    @cached_property
    def _parts(self) -> list[StateRoute]:
        """A compilable route for each thread's share of the samples, where that is possible.

        A thread then takes a few samples forward and backward while they are in its cache.
        """
        circuit, task = self.circuit, self._task
        if not (circuit.fits_one_tile and self._can_keep):
            return []
        per_sample = circuit.count_columns(task.factors[:1])
        # Groups of this many samples fill whole vector registers.
        group = WIDTH // gcd(WIDTH, per_sample)
        step = min(group * max(1, core_columns(circuit.layout) // (group * per_sample)), len(task))
        parts = []
        for groups in share(-(-len(task) // group), self.flops):
            rows = slice(group * groups.start, group * groups.stop)
            engine, factors = circuit.serial_engine(step * per_sample), task.factors[rows]
            blocks, ones = packed_blocks(circuit, factors, step), np.ones(len(factors))
            parts.append(StateRoute(engine, blocks, ones, self._loss.on(task, rows)))
        return parts
