"""What a sum of terms has found: its leading Pauli strings or purities, and where they lie."""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from itertools import product

import numpy as np

from qexpress.batches.base import Qubits
from qexpress.circuits.measurement import Measurement, PurityTerm
from qexpress.circuits.network import Network
from qexpress.hilbert.paulis import PAULIS
from qexpress.support.arrays import Real
from qexpress.support.tolerances import VERDICT_LOSS
from qexpress.support.words import counted
from qexpress.training.prediction import output_operators

N_LEADING = 8


def findings(measurement: Measurement) -> tuple[list[tuple[str, float]], list[float]]:
    """The leading terms with their coefficients, and each qubit's share of all squared ones.

    With several outputs, a term's coefficient is the largest in size among them.
    """
    totals: dict[tuple[str, Qubits], Real] = defaultdict(float)  # type: ignore[arg-type]
    for name, qubits, coefficients in _parts(measurement):
        totals[name, qubits] += coefficients
    shares = np.zeros(measurement.n_qubits)
    for (_, qubits), coefficients in totals.items():
        shares[list(qubits)] += np.sum(coefficients**2) / len(qubits)
    largest = {name: float(each[np.abs(each).argmax()]) for (name, _), each in totals.items()}
    if measurement.structure == "shared":
        largest = _along_chain(measurement)
    ranked = sorted(largest.items(), key=lambda pair: -round(abs(pair[1]), 12))[:N_LEADING]
    leading = [pair for pair in ranked if abs(pair[1]) > np.sqrt(VERDICT_LOSS) * abs(ranked[0][1])]
    return leading, (shares / (shares.sum() or 1.0)).tolist()


def _parts(measurement: Measurement) -> Iterator[tuple[str, Qubits, Real]]:
    expansions = {network: _expansion(network) for network in measurement.networks}
    for term in measurement.terms:
        if isinstance(term, PurityTerm):
            for subset, coefficients in zip(term.subsets, term.coefficients.T, strict=True):
                yield f"purity of {describe_qubits(subset)}", subset, coefficients
            continue
        for letters, coefficients in expansions[term.network].items():
            used = {
                q for copy in letters for q, p in zip(term.qubits, copy, strict=True) if p != "I"
            }
            yield _name(letters, [*map(str, term.qubits)]), tuple(sorted(used)), coefficients


def _along_chain(measurement: Measurement) -> dict[str, float]:
    """A shared operator's own terms, of which the model takes the mean over the windows."""
    totals: dict[str, Real] = defaultdict(float)  # type: ignore[arg-type]
    for network in measurement.networks:
        sites = ["j", *(f"j+{step}" for step in range(1, network.architecture.n_qubits))]
        for letters, coefficients in _expansion(network).items():
            name = _name(letters, [f"[{site}]" for site in sites])
            totals[f"mean of {name}"] += len(measurement.windows) * coefficients
    return {name: float(each[np.abs(each).argmax()]) for name, each in totals.items()}


def _expansion(network: Network) -> dict[tuple[str, ...], Real]:
    """The (K,) coefficient of each product of Pauli strings, one for each replica, in any order."""
    width, replicas = network.architecture.n_qubits, network.architecture.replicas
    identity = np.eye(2 ** (width * replicas), dtype=complex)
    operators = output_operators(network.with_values(network.outcome_values), identity)
    strings = reduce(np.kron, [np.array([*PAULIS.values()])] * (width * replicas))
    coefficients = np.tensordot(strings.conj(), operators, ((1, 2), (1, 2))).real / len(identity)
    expansion: dict[tuple[str, ...], Real] = defaultdict(float)  # type: ignore[arg-type]
    for letters, row in zip(product(PAULIS, repeat=width * replicas), coefficients, strict=True):
        copies = ("".join(letters[m * width : (m + 1) * width]) for m in range(replicas))
        if kept := tuple(sorted(copy for copy in copies if copy.strip("I"))):
            expansion[kept] += row
    return expansion


def _name(letters: tuple[str, ...], sites: list[str]) -> str:
    strings = (
        " ".join(p + s for p, s in zip(copy, sites, strict=True) if p != "I") for copy in letters
    )
    return "".join(f"<{string}>" for string in strings)


def describe_qubits(qubits: Qubits) -> str:
    if len(qubits) > 2 and list(qubits) == list(range(qubits[0], qubits[-1] + 1)):
        return f"qubits {qubits[0]} to {qubits[-1]}"
    return f"qubit{'s' * (len(qubits) > 1)} {', '.join(map(str, qubits))}"


def describe_structure(measurement: Measurement) -> str:
    """One sentence."""
    windows, copies = measurement.windows, counted(measurement.replicas, "replica")
    if not windows:
        return "The model is a constant."
    return {
        "window": f"The labels depend on {describe_qubits(windows[0])} alone, through {copies}.",
        "shared": f"The labels are the mean of one operator over {len(windows)} windows of width "
        f"{len(windows[0])}, on {copies}.",
        "sum": f"The labels are a sum of operators on {len(windows)} windows, on {copies}.",
        "invariant": f"The labels are a sum over {len(windows)} of the subsystems' purities, so "
        "they do not depend on the qubits' own bases.",
    }.get(measurement.structure, f"The model is a sum of {len(measurement.terms)} terms.")
