"""A trained network's outputs on any states."""

import numpy as np

from qexpress.circuits.network import Network
from qexpress.hilbert.samples import make_samples
from qexpress.hilbert.span import Span
from qexpress.support.arrays import Complex, Real
from qexpress.training.blocks import LazyBlocks, batch_meter
from qexpress.training.circuit import Circuit
from qexpress.training.gates import Point
from qexpress.training.meters import measure_states, operators_on, prefers_span

_CHUNK_SAMPLES = 2**16


def measure(circuit: Circuit, point: Point, factors: Complex) -> Real:
    """(K, N) outputs. The span used is that of all states, so none is projected."""
    span = Span(factors.shape[2], circuit.architecture.replicas, symmetric=factors.shape[1] == 1)
    if not prefers_span(circuit, factors[:_CHUNK_SAMPLES], span.dimension):
        meter, step = batch_meter(circuit, factors, gradients=False)
        blocks, ones = LazyBlocks(circuit, factors, meter, step), np.ones(len(factors))
        starts = range(0, len(factors), step)
        return np.hstack(
            [measure_states(meter, point, blocks.block(i), ones[i : i + step]) for i in starts]
        )
    operators = operators_on(circuit, point, span)
    chunks = np.split(factors, range(_CHUNK_SAMPLES, len(factors), _CHUNK_SAMPLES))
    return np.hstack([make_samples(span, chunk).expectations(operators) for chunk in chunks])


def mean_values(network: Network, table: Real, factors: Complex, device: str) -> Real:
    """(N, K): the mean of each row of a (K, 2**n_readout) table over the readout's outcomes."""
    circuit = Circuit(network.architecture, network.layout, table, device)
    point = Point(network.gates, np.ones(len(table)), np.zeros(len(table)))
    return measure(circuit, point, factors).T
