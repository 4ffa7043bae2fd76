"""A trained network's outputs on any states, and the operators that it measures.

A small job runs in NumPy. Loading the engine takes longer, so only a larger job imports it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from qexpress.batches.base import Batch
from qexpress.circuits.amplitudes import outcome_amplitudes
from qexpress.circuits.measurement import Measurement, PurityTerm, Qubits, Term
from qexpress.circuits.network import Network
from qexpress.circuits.recurrent import RecurrentNetwork, is_recurrent
from qexpress.circuits.task import factors_of
from qexpress.hilbert.factors import tensor_power
from qexpress.hilbert.samples import make_samples
from qexpress.hilbert.span import Span
from qexpress.support.arrays import Complex, Index, Real
from qexpress.training.recurrent.reading import outcome_chances

MAX_STRINGS = 15
"""Each X string takes a pass over the state. With more, the outcomes' probabilities cost less."""

MAX_NUMPY_WORK = 2**21
"""In gates times amplitudes. It is about ten milliseconds."""

CHUNK_ENTRIES = 2**22
_CHUNK_SAMPLES = 2**16
_CACHED_AMPLITUDES = 2**18
# In the time that a gate takes on one amplitude, a matrix product does this many multiplications.
_PRODUCT_SPEED = 32


def string_operators(network: Network, basis: Complex, device: str = "cpu") -> Complex:
    """(S, d0, d0): what each of the readout's X strings measures, on (d**m, d0) columns."""
    from qexpress.training.circuit import Circuit

    circuit = Circuit.of(network, device)
    if not len(circuit.masks):
        return np.empty((0, basis.shape[1], basis.shape[1]), complex)
    engine = circuit.engine(basis.shape[1], gradients=False)
    engine.forward(network.gates, engine.load(circuit.embed(basis)))
    return engine.operators()


def output_operators(network: Network, basis: Complex, device: str = "cpu") -> Complex:
    """(K, d0, d0): the operators whose expectations are the readout's trained outputs."""
    readout, size = network.readout, basis.shape[1]
    constants = readout.coefficients[:, :1]
    is_small = _is_small(_work(network, size), device)
    if is_small or len(readout.strings) > MAX_STRINGS:
        rows = _amplitudes(network, basis, is_small)
        flat, tables = rows.reshape(-1, size), readout.trained_values - constants
        rest = np.array([flat.conj().T @ (flat * t.repeat(rows.shape[1])[:, None]) for t in tables])
    else:
        strings = string_operators(network, basis, device)
        rest = np.tensordot(readout.coefficients[:, 1:], strings, 1)
    return np.asarray(rest + constants[:, :, None] * np.eye(size))


def by_length(lengths: Index) -> list[tuple[int, Index | slice]]:
    """Each number of qubits, with the rows that have it."""
    if lengths.strides == (0,) or (lengths == lengths[0]).all():
        return [(int(lengths[0]), slice(None))]
    return [(int(length), np.flatnonzero(lengths == length)) for length in np.unique(lengths)]


def measure(measurement: Measurement, states: Batch, device: str = "cpu") -> Real:
    """(K, N) outputs of a whole model."""
    if len(groups := by_length(states.lengths)) > 1:
        outputs = np.empty((len(measurement.offset), len(states)))
        for _, rows in groups:
            outputs[:, rows] = measure(measurement, states.take(rows), device)
        return outputs
    measurement = measurement.on(groups[0][0])
    if measurement.is_one_network and not is_recurrent(measurement):
        return predict(measurement.network, factors_of(states), device)
    outputs = np.repeat(measurement.offset[:, None], len(states), axis=1)
    by_replicas = defaultdict(list)
    for term in measurement.terms:
        if isinstance(term, PurityTerm):
            outputs += term.coefficients @ states.purities(term.subsets).T
        elif isinstance(term.network, RecurrentNetwork):
            outputs += term.network.outcome_values @ outcome_chances(term, states).T
        elif measurement.structure == "whole":  # Its operator may be far too large to form.
            outputs += predict(term.network, factors_of(states), device)
        else:
            by_replicas[term.replicas].append(term)
    for replicas, terms in by_replicas.items():
        operators = list(window_operators(terms).items())
        outputs += window_means(operators, states, replicas).sum(axis=0).T
    return outputs


def window_operators(terms: Iterable[Term]) -> dict[Qubits, Complex]:
    """The (K, D, D) operators on each window, of terms on one number of replicas."""
    operators: dict[Network, Complex] = {}
    by_window: dict[Qubits, Complex] = {}
    for term in terms:
        if (network := term.network) not in operators:
            identity = np.eye(2 ** (term.replicas * len(term.qubits)), dtype=complex)
            tabled = network.with_values(network.outcome_values)
            operators[network] = output_operators(tabled, identity)
        by_window[term.qubits] = by_window.get(term.qubits, 0) + operators[network]
    return by_window


def window_means(operators: Sequence[tuple[Qubits, Complex]], states: Batch, replicas: int) -> Real:
    """(W, N, K) expectations of (K, D, D) Hermitian operators on W windows of any widths."""
    means = np.empty((len(operators), len(states), len(operators[0][1])))
    for width in {len(window) for window, _ in operators}:
        places = [place for place, (window, _) in enumerate(operators) if len(window) == width]
        windows, weights = zip(*(operators[place] for place in places), strict=True)
        columns = np.array(weights, complex).reshape(len(places), means.shape[2], -1).view(float).mT
        step = max(1, CHUNK_ENTRIES // (len(places) * 4 ** (width * replicas)))
        for rows in (slice(start, start + step) for start in range(0, len(states), step)):
            matrices = states.take(rows).reduced(windows, replicas)
            flat = matrices.reshape(len(matrices), len(places), -1).view(float)
            means[places, rows] = flat.swapaxes(0, 1) @ columns
    return means


def outcome_probabilities(network: Network, factors: Complex, device: str = "cpu") -> Real:
    """(N, 2**r): the chance of each outcome of the readout wires."""
    if (n_outcomes := 2 ** len(network.layout.readout)) <= MAX_STRINGS + 1:
        return predict(network.with_values(np.eye(n_outcomes)), factors, device).T
    return np.vstack(list(_probabilities_in_chunks(network, factors)))


def predict(network: Network, factors: Complex, device: str = "cpu") -> Real:
    """(n_outputs, N). The span used is that of all states, so none is projected."""
    network = network.with_values(network.outcome_values)
    n_strings, is_pure = len(network.readout.strings), factors.shape[1] == 1
    if not n_strings:
        return np.repeat(network.readout.coefficients, len(factors), axis=1)
    span = Span(factors.shape[2], network.architecture.replicas, symmetric=is_pure)
    by_states = _work(network, len(factors) * factors.shape[1] ** span.replicas)
    products = len(network.outcome_values) * len(factors) * span.dimension**2
    by_basis = _work(network, span.dimension) + products // (_PRODUCT_SPEED if is_pure else 1)
    if n_strings > MAX_STRINGS or (by_states <= by_basis and _is_small(by_states, device)):
        chances = _probabilities_in_chunks(network, factors)
        return np.hstack([network.outcome_values @ chunk.T for chunk in chances])
    if not (_is_small(by_basis, device) or _engine_prefers_basis(network, factors, span)):
        return _pushed_outputs(network, factors, device)
    operators = output_operators(network, span.basis(), device)
    chunks = np.split(factors, range(_CHUNK_SAMPLES, len(factors), _CHUNK_SAMPLES))
    return np.hstack([make_samples(span, chunk).expectations(operators) for chunk in chunks])


def _engine_prefers_basis(network: Network, factors: Complex, span: Span) -> bool:
    from qexpress.training.circuit import Circuit
    from qexpress.training.cost import prefers_span

    return prefers_span(Circuit.of(network), factors[:_CHUNK_SAMPLES], span.dimension)


def _pushed_outputs(network: Network, factors: Complex, device: str) -> Real:
    """From each state's own pass through the engine."""
    from qexpress.engine.readout import read_outputs
    from qexpress.training.blocks import LazyBlocks, batch_engine
    from qexpress.training.circuit import Circuit

    circuit, coefficients = Circuit.of(network, device), network.readout.coefficients
    engine, step = batch_engine(circuit, factors, gradients=False)
    blocks, ones, outputs = LazyBlocks(circuit, factors, engine, step), np.ones(len(factors)), []
    for start in range(0, len(factors), step):
        engine.forward(network.gates, blocks.block(start))
        outputs.append(read_outputs(coefficients, engine.expectations(), ones[start:][:step]))
    return np.hstack(outputs)


def _probabilities_in_chunks(network: Network, factors: Complex) -> Iterator[Real]:
    replicas = network.architecture.replicas
    per_sample = factors.shape[1] ** replicas
    step = max(1, _CACHED_AMPLITUDES // (per_sample << network.layout.width))
    is_small = _is_small(_work(network, len(factors) * per_sample))
    if not is_small:
        from qexpress.training.circuit import require_room

        require_room(network.architecture, step * per_sample, "cpu")
    for start in range(0, len(factors), step):
        power = tensor_power(factors[start : start + step], replicas)
        rows = _amplitudes(network, power.reshape(-1, power.shape[2]).T, is_small)
        weights = (rows.real**2 + rows.imag**2).sum(axis=1)
        yield weights.reshape(len(rows), -1, per_sample).sum(axis=2).T


def _amplitudes(network: Network, columns: Complex, is_small: bool) -> Complex:
    """(2**r, the rest, C): input columns after the gates, by the outcome of the readout wires."""
    block = network.architecture.embed(columns)
    if is_small:
        return outcome_amplitudes(network.layout, network.gates, block)
    from qexpress.engine.simulator import evolve

    return outcome_amplitudes(network.layout, network.gates, block, evolve)


def _work(network: Network, n_columns: int) -> int:
    """Of pushing this many vectors. Preparing and reading them counts as a few gates."""
    return (len(network.layout.pairs) + 4) * n_columns << network.layout.width


def _is_small(work: int, device: str = "cpu") -> bool:
    return device == "cpu" and work <= MAX_NUMPY_WORK
