"""A trained network's outputs on any states, and the operators that it measures."""

import numpy as np

from qexpress.circuits.network import Network
from qexpress.engine.readout import read_outputs
from qexpress.hilbert.samples import make_samples
from qexpress.hilbert.span import Span
from qexpress.support.arrays import Complex, Real
from qexpress.training.blocks import LazyBlocks, batch_engine
from qexpress.training.circuit import Circuit
from qexpress.training.cost import prefers_span

_CHUNK_SAMPLES = 2**16


def string_operators(network: Network, basis: Complex, device: str = "cpu") -> Complex:
    """(S, d0, d0): what each of the readout's X strings measures, on (d**m, d0) columns."""
    circuit = Circuit.of(network, device)
    engine = circuit.engine(basis.shape[1], gradients=False)
    engine.forward(network.gates, engine.load(circuit.embed(basis)))
    return engine.operators()


def output_operators(network: Network, basis: Complex, device: str = "cpu") -> Complex:
    """(K, d0, d0): the operators whose expectations are the readout's trained outputs."""
    coefficients = network.readout.coefficients
    strings = np.tensordot(coefficients[:, 1:], string_operators(network, basis, device), 1)
    return np.asarray(strings + coefficients[:, :1, None] * np.eye(basis.shape[1]))


def predict(network: Network, factors: Complex, device: str = "cpu") -> Real:
    """(n_outputs, N). The span used is that of all states, so none is projected."""
    network = network.with_values(network.outcome_values)
    circuit, coefficients = Circuit.of(network, device), network.readout.coefficients
    if not len(circuit.masks):
        return np.repeat(coefficients, len(factors), axis=1)
    span = Span(factors.shape[2], network.architecture.replicas, symmetric=factors.shape[1] == 1)
    if prefers_span(circuit, factors[:_CHUNK_SAMPLES], span.dimension):
        operators = output_operators(network, span.basis(), device)
        chunks = np.split(factors, range(_CHUNK_SAMPLES, len(factors), _CHUNK_SAMPLES))
        return np.hstack([make_samples(span, chunk).expectations(operators) for chunk in chunks])
    engine, step = batch_engine(circuit, factors, gradients=False)
    blocks, ones, outputs = LazyBlocks(circuit, factors, engine, step), np.ones(len(factors)), []
    for start in range(0, len(factors), step):
        engine.forward(network.gates, blocks.block(start))
        outputs.append(read_outputs(coefficients, engine.expectations(), ones[start:][:step]))
    return np.hstack(outputs)
