"""The mean squared error of a circuit, by either of two routes that give the same numbers.

`StateObjective` pushes every state through the circuit. `SpanObjective` pushes only a basis of
their span, forms the operators that the circuit measures there, and evaluates those.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import hadamard

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.layout import Layout
from qexpress.circuits.task import Task
from qexpress.engine.devices import Engine, engine_for
from qexpress.hilbert.factors import tensor_power
from qexpress.hilbert.losses import OperatorLoss, SampleLoss
from qexpress.hilbert.span import Span
from qexpress.support.arrays import COMPLEX_BYTES, Complex, Index, Real
from qexpress.support.memory import require_memory
from qexpress.training.gates import Point, free_directions

GRADIENT_FLOPS = 128
"""For each gate and amplitude."""
MAX_KEPT_BYTES = 2**28

_hadamard = cache(hadamard)


@dataclass(frozen=True, eq=False)
class Circuit:
    """A network without its numbers.

    Attributes:
        table: (K, 2**n_readout) value of each bare output on each readout outcome.
        learns_scale: Whether the scale and shift are trained with the gates.
    """

    architecture: Architecture
    layout: Layout
    table: Real
    device: str = "cpu"
    learns_scale: bool = False

    @cached_property
    def strings(self) -> tuple[Index, Real, Real]:
        """The masks of S strings of X, and the outputs' (K, S) coefficients and (K,) offsets."""
        masks = np.zeros(1, int)
        for wire in self.layout.readout:
            masks = (masks[:, None] + [0, 1 << self.layout.width - 1 - wire]).ravel()
        used = self.used_strings
        return masks[used], self._spectrum[:, used], self._spectrum[:, 0]

    @cached_property
    def _spectrum(self) -> Real:
        return np.asarray(self.table @ _hadamard(self.table.shape[1]) / self.table.shape[1])

    @property
    def used_strings(self) -> Index:
        """The subsets of the readout wires, numbered as outcomes are, that some output needs."""
        return 1 + np.flatnonzero(self._spectrum[:, 1:].any(axis=0))

    @cached_property
    def ties(self) -> Index | slice:
        is_shared = self.layout.n_distinct < len(self.layout.pairs)
        return np.array(self.layout.ties) if is_shared else slice(None)

    def gather(self, per_pair: Any) -> Any:
        """Add up what belongs to gates that share their weights."""
        if isinstance(self.ties, slice):
            return per_pair
        total = np.zeros((self.layout.n_distinct, *per_pair.shape[1:]), per_pair.dtype)
        np.add.at(total, self.ties, per_pair)
        return total

    def engine(self, n_columns: int, gradients: bool = True) -> Engine:
        require_room(self.architecture, n_columns, self.device)
        return engine_for(self.device)(self.layout, self.strings[0], n_columns, gradients)

    def embed(self, columns: Complex) -> Complex:
        block = self.architecture.embed(columns)
        return np.kron(block, [[1], [0]]) if self.layout.n_wires == 1 else block

    def gradient_flops(self, n_columns: int) -> float:
        return GRADIENT_FLOPS * (len(self.layout.pairs) + 1) * 2.0**self.layout.width * n_columns


def require_room(architecture: Architecture, n_columns: int, device: str) -> None:
    """For the input, its copy in wire order, and on the CPU the state and co-state."""
    n_blocks = 4 if device == "cpu" else 2
    require_memory(
        n_blocks * COMPLEX_BYTES * n_columns << architecture.n_wires,
        f"A circuit on {architecture.n_wires} wires ({architecture.replicas} replicas of "
        f"{architecture.n_qubits} qubits, and {architecture.ancillas} ancillas)",
        "Use fewer replicas, ancillas or qubits.",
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


class OperatorMeter:
    """The (K, d0, d0) operators that a circuit measures on a span, with its scale and shift."""

    def __init__(self, circuit: Circuit, span: Span, gradients: bool) -> None:
        self._circuit, self._size = circuit, span.dimension
        self._engine = circuit.engine(span.dimension, gradients)
        self._basis = self._engine.load(circuit.embed(span.basis()))
        self._scale: Real | None = None

    def measure(self, point: Point) -> Complex:
        self._engine.forward(point.gates[self._circuit.ties], self._basis)
        strings = self._engine.operators()
        if point.scale is not self._scale:
            self._rescale(point)
        if self._is_plain:
            return strings
        return np.asarray(_mix(self._mixing, strings) + self._diagonals)

    def backward(self, slopes: Complex) -> Complex:
        """From the loss's gradient in the operators that were measured last."""
        slopes = slopes if self._is_plain else _mix(self._mixing.T, slopes)
        return self._engine.backward_from_operators(slopes)

    def _rescale(self, point: Point) -> None:
        """Most fits hold the scale and shift fixed, and most of those measure one plain X."""
        _, coefficients, offsets = self._circuit.strings
        constants = point.scale * offsets + point.shift
        self._scale, self._mixing = point.scale, point.scale[:, None] * coefficients
        self._diagonals = constants[:, None, None] * np.eye(self._size)
        self._is_plain = self._mixing.tolist() == [[1]] and not constants.any()


def _mix(weights: Real, matrices: Complex) -> Complex:
    flat = weights.dot(matrices.reshape(len(matrices), -1).view(float))
    return np.asarray(flat.view(complex).reshape(-1, *matrices.shape[1:]))


class StateMeter:
    """The bare outputs on (N, rank, d) factors, a chunk of whole samples at a time."""

    def __init__(self, circuit: Circuit, factors: Complex, gradients: bool) -> None:
        self._circuit, self._factors = circuit, factors
        self._per_sample = factors.shape[1] ** circuit.architecture.replicas
        most = max(1, engine_for(circuit.device).batch_columns(circuit.layout) // self._per_sample)
        self._step = min(most, len(factors))
        self._engine = circuit.engine(self._step * self._per_sample, gradients)
        n_bytes = COMPLEX_BYTES * len(factors) * self._per_sample << circuit.layout.width
        keeps = gradients and (n_bytes <= MAX_KEPT_BYTES or self._step == len(factors))
        self._kept: dict[int, Any] | None = {} if keeps else None
        _, self._coefficients, self._offsets = circuit.strings

    def chunks(self, gates: Complex, rows: Index | None = None) -> Iterator[tuple[Any, Real]]:
        """Each chunk's sample indices and (K, n) outputs. `backward` applies to the latest."""
        gates = gates[self._circuit.ties]
        for start in range(0, len(self._factors if rows is None else rows), self._step):
            chunk = slice(start, start + self._step)
            chosen = chunk if rows is None else rows[chunk]
            if rows is not None or self._kept is None:
                self._engine.forward(gates, self._load(chosen))
            else:
                if start not in self._kept:
                    self._kept[start] = self._load(chunk)
                self._engine.forward(gates, self._kept[start])
            columns = self._coefficients @ self._engine.expectations()
            outputs = columns.reshape(len(columns), -1, self._per_sample).sum(axis=2)
            yield chosen, outputs + self._offsets[:, None]

    def outputs(self, point: Point) -> Real:
        """(K, N), with the scale and shift."""
        bare = np.concatenate([outputs for _, outputs in self.chunks(point.gates)], axis=1)
        return np.asarray(point.scale[:, None] * bare + point.shift[:, None])

    def backward(self, slopes: Real) -> Complex:
        per_column = np.repeat(self._coefficients.T @ slopes, self._per_sample, axis=1)
        return self._engine.backward_from_expectations(per_column)

    def _load(self, rows: Index | slice) -> Any:
        power = tensor_power(self._factors[rows], self._circuit.architecture.replicas)
        return self._engine.load(self._circuit.embed(power.reshape(-1, power.shape[2]).T))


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
        loss, output = 0.0, np.zeros((2, len(scale)))
        environments = np.zeros((len(self.circuit.layout.pairs), 4, 4), complex)
        for chosen, bare in self._meter.chunks(point.gates, rows):
            labels, weights = task.labels[:, chosen], share * task.weights[chosen]
            part, slopes = task.penalty(scale * bare + shift, labels, weights)
            loss, slopes = loss + part, scale * slopes
            output += np.vecdot(slopes, bare), slopes.sum(axis=1)
            environments += self._meter.backward(slopes)
        learned = output if self.circuit.learns_scale else None
        return Gradient(loss, self.circuit.gather(environments), learned)


def count_columns(circuit: Circuit, factors: Complex) -> int:
    return int(len(factors) * factors.shape[1] ** circuit.architecture.replicas)


def span_flops(circuit: Circuit, dimension: int) -> float:
    products = 16.0 * len(circuit.strings[0]) * 2**circuit.layout.width * dimension**2
    return float(circuit.gradient_flops(dimension) + products)


def prefers_span(circuit: Circuit, factors: Complex, dimension: int) -> bool:
    """Whether pushing a basis of this dimension costs less than pushing the states."""
    evaluation = 16.0 * len(factors) * dimension**2 * len(circuit.table)
    entries = dimension * 2**circuit.layout.width
    if factors.shape[1] > 1:
        entries = max(entries, len(factors) * dimension**2)
    is_cheaper = span_flops(circuit, dimension) + evaluation < circuit.gradient_flops(
        count_columns(circuit, factors)
    )
    return is_cheaper and COMPLEX_BYTES * entries <= 4 * MAX_KEPT_BYTES


def make_objective(circuit: Circuit, task: Task, batch_size: int | None = None) -> Objective:
    """The loss on a task, by the route that costs less for one batch."""
    span = task.span(circuit.architecture.replicas)
    if not prefers_span(circuit, task.factors[:batch_size], span.dimension):
        return StateObjective(circuit, task)
    samples = task.loss(span)
    return SpanObjective(circuit, span, samples.cheapest(), samples)
