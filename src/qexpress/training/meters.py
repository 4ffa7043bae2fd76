"""What a circuit measures, by either of two routes that give the same numbers.

`StateMeter` pushes every state through the circuit. `OperatorMeter` pushes only a basis of their
span, and forms the operators that the circuit measures there.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from qexpress.engine.devices import engine_for
from qexpress.hilbert.factors import tensor_power
from qexpress.hilbert.span import Span
from qexpress.support.arrays import COMPLEX_BYTES, Complex, Index, Real
from qexpress.training.circuit import Circuit
from qexpress.training.gates import Point

MAX_KEPT_BYTES = 2**28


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
        self._coefficients, self._offsets = circuit.strings[1], circuit.strings[2][:, None]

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
            outputs = self._coefficients.dot(self._engine.expectations())
            if self._per_sample > 1:
                outputs = outputs.reshape(len(outputs), -1, self._per_sample).sum(axis=2)
            yield chosen, outputs + self._offsets

    def outputs(self, point: Point) -> Real:
        """(K, N), with the scale and shift."""
        bare = np.concatenate([outputs for _, outputs in self.chunks(point.gates)], axis=1)
        return np.asarray(point.scale[:, None] * bare + point.shift[:, None])

    def backward(self, slopes: Real) -> Complex:
        per_column = self._coefficients.T.dot(slopes).repeat(self._per_sample, axis=1)
        return self._engine.backward_from_expectations(per_column)

    def _load(self, rows: Index | slice) -> Any:
        power = tensor_power(self._factors[rows], self._circuit.architecture.replicas)
        return self._engine.load(self._circuit.embed(power.reshape(-1, power.shape[2]).T))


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
