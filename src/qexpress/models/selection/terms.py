"""From operators on windows, or purities, to a measurement with a real circuit for each term."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qexpress.batches.base import Qubits
from qexpress.circuits.architecture import Architecture
from qexpress.circuits.chain import max_cnots
from qexpress.circuits.measurement import Measurement, PurityTerm, Term
from qexpress.circuits.network import Network
from qexpress.hilbert.qubits import count_qubits
from qexpress.models.selection.candidate import Built
from qexpress.support.arrays import Complex, Real
from qexpress.support.tolerances import ROUNDING
from qexpress.training.diagonalise import diagonalising_network
from qexpress.training.prediction import output_operators

FINEST_SHORTCUT = 1e-7


@dataclass(frozen=True, eq=False)
class WindowOperator:
    """One operator, which is measured on each of some windows.

    Attributes:
        matrix: (D, D), on the replicas of a window.
        outputs: (K,), what its mean over the windows adds to each output.
        states: (N, D, D), what it sees of some samples, on which its circuit is judged.
        tolerance: The mean squared error that its circuit may have on those.
    """

    matrix: Complex
    windows: Sequence[Qubits]
    outputs: Real
    states: Complex | None = None
    tolerance: float = 0.0


def window_terms(operator: WindowOperator, rng: np.random.Generator) -> list[Term]:
    """In the operator's eigenbasis, where a shot has the least variance."""
    matrix, windows, states = operator.matrix, operator.windows, operator.states
    width = len(windows[0])
    architecture = Architecture(width, count_qubits(len(matrix)) // width, 0)
    # So close a fit takes every gate anyway, and converges sooner if all states weigh the same.
    if states is None or operator.tolerance <= FINEST_SHORTCUT * np.linalg.norm(matrix, 2) ** 2:
        network = diagonalising_network(matrix[None], architecture, rng)
    else:
        identity, flat = np.eye(len(matrix), dtype=complex), states.reshape(len(states), -1)

        def judge(network: Network) -> float:
            error = output_operators(network, identity)[0] - matrix
            return float(np.mean((flat @ error.conj().ravel()).real ** 2))

        mean, allowed = states.mean(axis=0), operator.tolerance
        network = diagonalising_network(
            matrix[None], architecture, rng, mean_state=mean, tolerance=allowed, judge=judge
        )
    values = np.outer(operator.outputs, network.outcome_values[0]) / len(windows)
    network = network.with_values(values)
    return [Term(window, network) for window in windows]


def window_measurement(
    empty: Measurement, operators: list[WindowOperator], rng: np.random.Generator
) -> Built:
    """`empty` with the terms of these operators. Their constant parts need no circuit."""
    terms: list[Term] = []
    offset, sizes = empty.offset.copy(), [np.abs(each.matrix).max() for each in operators]
    for operator in operators:
        mean = operator.matrix.trace().real / len(operator.matrix)
        varying = np.abs(np.linalg.eigvalsh(operator.matrix) - mean).max()
        if varying**2 <= max(operator.tolerance, (100 * ROUNDING * max(sizes)) ** 2):
            offset += mean * operator.outputs
        else:
            terms += window_terms(operator, rng)
    measurement = type(empty)(empty.structure, empty.n_qubits, tuple(terms), offset)
    counts = {network: max_cnots(network) for network in measurement.networks}
    return Built(measurement, sum(counts[term.network] for term in terms))


def purity_measurement(
    n_qubits: int, subsets: Sequence[Qubits], coefficients: Real, offset: Real
) -> Built:
    """One Bell measurement on each qubit of the subsets whose (K, S) coefficients are not zero."""
    sizes = np.abs(coefficients).max(axis=0)
    kept = np.flatnonzero(sizes > 1e3 * ROUNDING * sizes.max())
    term = PurityTerm(tuple(subsets[index] for index in kept.tolist()), coefficients[:, kept])
    terms = (term,) if len(kept) else ()
    return Built(Measurement("invariant", n_qubits, terms, offset), len(term.qubits))
