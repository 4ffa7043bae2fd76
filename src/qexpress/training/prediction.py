"""A trained network's outputs on any states, and the operators that it measures."""

from collections import defaultdict

import numpy as np

from qexpress.batches.base import Batch
from qexpress.circuits.measurement import Measurement, PurityTerm, Qubits, Term
from qexpress.circuits.network import Network
from qexpress.circuits.task import factors_of
from qexpress.engine.readout import read_outputs
from qexpress.hilbert.samples import make_samples
from qexpress.hilbert.span import Span
from qexpress.support.arrays import Complex, Real
from qexpress.training.blocks import LazyBlocks, batch_engine
from qexpress.training.circuit import Circuit
from qexpress.training.cost import prefers_span

_CHUNK_SAMPLES = 2**16
_CHUNK_ENTRIES = 2**22


def string_operators(network: Network, basis: Complex, device: str = "cpu") -> Complex:
    """(S, d0, d0): what each of the readout's X strings measures, on (d**m, d0) columns."""
    circuit = Circuit.of(network, device)
    if not len(circuit.masks):
        return np.empty((0, basis.shape[1], basis.shape[1]), complex)
    engine = circuit.engine(basis.shape[1], gradients=False)
    engine.forward(network.gates, engine.load(circuit.embed(basis)))
    return engine.operators()


def output_operators(network: Network, basis: Complex, device: str = "cpu") -> Complex:
    """(K, d0, d0): the operators whose expectations are the readout's trained outputs."""
    coefficients = network.readout.coefficients
    strings = np.tensordot(coefficients[:, 1:], string_operators(network, basis, device), 1)
    return np.asarray(strings + coefficients[:, :1, None] * np.eye(basis.shape[1]))


def measure(measurement: Measurement, states: Batch, device: str = "cpu") -> Real:
    """(K, N) outputs of a whole model."""
    lengths = np.unique(states.lengths) if states.lengths.strides != (0,) else states.lengths[:1]
    if len(lengths) > 1:
        outputs = np.empty((len(measurement.offset), len(states)))
        for rows in (np.flatnonzero(states.lengths == length) for length in lengths):
            outputs[:, rows] = measure(measurement, states.take(rows), device)
        return outputs
    measurement = measurement.on(int(lengths[0]))
    if measurement.is_one_network:
        return predict(measurement.network, factors_of(states), device)
    outputs = np.repeat(measurement.offset[:, None], len(states), axis=1)
    by_shape = defaultdict(list)
    for term in measurement.terms:
        if isinstance(term, PurityTerm):
            outputs += term.coefficients @ states.purities(term.subsets).T
        else:
            by_shape[len(term.qubits), term.replicas].append(term)
    for terms in by_shape.values():
        outputs += _window_sums(terms, states)
    return outputs


def _window_sums(terms: list[Term], states: Batch) -> Real:
    """Of terms of one width and number of replicas, from the windows' reduced matrices."""
    replicas, operators = terms[0].replicas, {}
    identity = np.eye(2 ** (replicas * len(terms[0].qubits)), dtype=complex)
    by_window: dict[Qubits, Complex] = {}
    for term in terms:
        if (network := term.network) not in operators:
            operators[network] = output_operators(
                network.with_values(network.outcome_values), identity
            )
        by_window[term.qubits] = by_window.get(term.qubits, 0) + operators[network]
    weights = np.stack(list(by_window.values()), axis=1).reshape(len(operators[network]), -1)
    step = max(1, _CHUNK_ENTRIES // weights.shape[1])
    chunks = (states.take(slice(start, start + step)) for start in range(0, len(states), step))
    matrices = (chunk.reduced(by_window, replicas).reshape(len(chunk), -1) for chunk in chunks)
    return np.hstack([weights.view(float) @ each.view(float).T for each in matrices])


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
