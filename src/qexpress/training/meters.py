"""What a circuit measures, by either of two routes that give the same numbers.

One pushes every state through the circuit. The other pushes only a basis of their span, and forms
the operators that the circuit measures there.
"""

from typing import Any, NamedTuple

import numpy as np

from qexpress.engine.devices import Engine
from qexpress.engine.jit import shared
from qexpress.hilbert.hermitian import from_vector
from qexpress.hilbert.losses import MAX_FORM_SIZE
from qexpress.hilbert.span import Span
from qexpress.support.arrays import COMPLEX_BYTES, Complex, Index, Real
from qexpress.training.circuit import Circuit
from qexpress.training.gates import Point, untied
from qexpress.training.readout import read_outputs

MAX_SPAN_BYTES = 2**30


class Meter(NamedTuple):
    """An engine, and how its circuit's gates are tied and its strings are read.

    Attributes:
        n_terms: How many measured numbers add up to each entry of the outputs. Those are a
            sample's columns; or the two parts of an operator's element, as in `to_vector`.
    """

    engine: Engine
    ties: Index
    coefficients: Real
    offsets: Real
    n_terms: int

    @classmethod
    def of(cls, circuit: Circuit, engine: Engine, n_terms: int = 2) -> "Meter":
        return cls(engine, circuit.ties, *circuit.strings[1:], n_terms)


@shared
def measure_states(meter: Meter, point: Point, block: Any, ones: Real) -> Real:
    """The (K, n) outputs on a block of n samples."""
    meter.engine.forward(untied(point.gates, meter.ties), block)
    return _outputs(meter, point, meter.engine.expectations(), ones)


@shared
def measure_basis(meter: Meter, point: Point, basis: Any, identity: Real) -> Real:
    """The (K, d0**2) operators that the circuit measures on a basis, as vectors."""
    meter.engine.forward(untied(point.gates, meter.ties), basis)
    strings = meter.engine.operators()
    return _outputs(meter, point, strings.reshape(len(strings), -1).view(np.float64), identity)


@shared
def _outputs(meter: Meter, point: Point, measured: Real, unit: Real) -> Real:
    return read_outputs(meter.coefficients, meter.offsets, point.scale, point.shift, measured, unit)


def operators_on(circuit: Circuit, point: Point, span: Span) -> Complex:
    """The (K, d0, d0) operators that a circuit measures, with its scale and shift."""
    meter = Meter.of(circuit, circuit.engine(span.dimension, gradients=False))
    basis = meter.engine.load(circuit.embed(span.basis()))
    vectors = measure_basis(meter, point, basis, np.eye(span.dimension).ravel())
    return from_vector(vectors, span.dimension)


def count_columns(circuit: Circuit, factors: Complex) -> int:
    return int(len(factors) * factors.shape[1] ** circuit.architecture.replicas)


def span_flops(circuit: Circuit, dimension: int) -> float:
    products = 24.0 * len(circuit.strings.masks) * 2**circuit.layout.width * dimension**2
    return float(circuit.gradient_flops(dimension) + products)


def prefers_span(
    circuit: Circuit, factors: Complex, dimension: int, has_form: bool = False
) -> bool:
    """Whether pushing a basis of this dimension costs less than pushing the states.

    Args:
        has_form: Whether the loss on these samples can be reduced to its quadratic form.
    """
    # Counted as a gate's operations, which take less than half as long as these.
    evaluation = 40.0 * len(factors) * dimension**2 * len(circuit.table)
    if has_form and dimension**2 <= MAX_FORM_SIZE:
        evaluation = min(evaluation, 16.0 * dimension**4 * len(circuit.table))
    entries = dimension * 2**circuit.layout.width
    if factors.shape[1] > 1:
        entries = max(entries, len(factors) * dimension**2)
    by_states = circuit.gradient_flops(count_columns(circuit, factors))
    is_cheaper = span_flops(circuit, dimension) + evaluation < by_states
    return is_cheaper and COMPLEX_BYTES * entries <= MAX_SPAN_BYTES
