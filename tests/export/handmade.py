"""Measurements built by hand, and what their circuits give by a separate simulation."""

from functools import reduce

import numpy as np
import twin
from qiskit.quantum_info import Statevector

import qexpress as qx
from qexpress.circuits.architecture import Architecture
from qexpress.circuits.measurement import (
    ChainMeasurement,
    Measurement,
    PurityTerm,
    Term,
    chain_windows,
)
from qexpress.models.advice import unexamined
from qexpress.models.candidates import Candidates
from qexpress.models.domain import Domain
from qexpress.models.fitted import Fitted
from qexpress.training.run import Stop


def model_of(measurement, classes=None):
    """An estimator that holds a measurement, or one network, as a loaded one does."""
    if not isinstance(measurement, Measurement):
        measurement = Measurement.whole(measurement)
    if classes is None and measurement.is_vote:
        classes = range(len(measurement.offset))
    fitted = Fitted(
        measurement=measurement,
        domain=Domain(None, False, False),
        depth=1,
        loss=0.0,
        history=np.zeros((1, 1)),
        held_out=None,
        optimizer="lm",
        stop=next(iter(Stop)),
        seed=0,
        candidates=Candidates([]),
        classes=None if classes is None else np.array(classes),
    )
    model = qx.QNNRegressor() if classes is None else qx.QNNClassifier()
    model._keep(fitted, unexamined(fitted))
    return model


def table(width, replicas=1, pairs=None, readout=None, outputs=1, seed=0, ancillas=0):
    """Random gates, and a random table."""
    architecture, rng = Architecture(width, replicas, ancillas), np.random.default_rng(seed)
    pairs = twin.brick_wall(architecture.n_wires, 2) if pairs is None else pairs
    readout = range(architecture.n_wires)[::-1] if readout is None else readout
    network = twin.network(architecture, pairs, readout, lambda _: twin.haar_gate(rng))
    return network.with_values(rng.normal(size=(outputs, 2 ** len(readout))))


def pauli(letters, flipped=False):
    """A Pauli string, measured qubit by qubit. `flipped` turns its first axis round."""
    turns = {"X": twin.I2, "Z": (twin.X + twin.Z) / 2**0.5, "Y": np.diag([1, -1j])}
    turns = [turns[letter] for letter in letters]
    turns[0] = twin.Z @ turns[0] if flipped else turns[0]
    width, gates = len(letters), iter(np.kron(turn, twin.I2) for turn in turns)
    pairs = [(wire, (wire + 1) % max(width, 2)) for wire in range(width)]
    network = twin.network(Architecture(width, 1, 0), pairs, range(width), lambda _: next(gates))
    return network.with_values(reduce(np.kron, [[1, -1]] * width, np.array([[(-1.0) ** flipped]])))


def chain(n_qubits, *networks):
    windows = chain_windows(n_qubits, networks[0].architecture.n_qubits)
    terms = tuple(Term(window, network) for network in networks for window in windows)
    return ChainMeasurement(
        "shared", n_qubits, terms, np.full(len(networks[0].outcome_values), 0.3)
    )


def summed(n_qubits, *terms, outputs=1, structure="sum"):
    terms = tuple(term if isinstance(term, PurityTerm) else Term(*term) for term in terms)
    return Measurement(structure, n_qubits, terms, np.arange(outputs) - 0.7)


def purities(*subsets, outputs=1):
    return PurityTerm(subsets, np.random.default_rng(1).normal(size=(outputs, len(subsets))))


# Each has the number of settings that it should take.
MEASUREMENTS = {
    "whole": (Measurement.whole(table(3, outputs=2, readout=[2, 0, 1])), 1),
    "window": (summed(4, ((3, 1), table(2, 2, readout=[3, 0, 1])), structure="window"), 1),
    "shared": (chain(5, table(3, readout=[2, 0])), 3),
    "shared, two replicas": (chain(4, table(2, 2, outputs=2)), 2),
    "shared axes": (chain(5, pauli("ZZ", flipped=True), pauli("YY")), 2),
    "no gates": (chain(4, table(2, pairs=[], outputs=2)), 1),
    "scattered": (
        summed(
            5,
            ((4, 0), table(2, seed=1, outputs=2)),
            ((4, 0), table(2, seed=1, outputs=2)),
            ((4, 0), table(2, seed=2, outputs=2)),
            ((1, 3, 2), table(3, readout=[1], outputs=2)),
            outputs=2,
        ),
        2,
    ),
    "invariant": (
        summed(4, purities((0,), (1, 3), (0, 1, 3), outputs=2), outputs=2, structure="invariant"),
        1,
    ),
    "small purities": (summed(3, purities((0,), (2,), (0, 2)), structure="invariant"), 1),
    "every kind": (
        summed(
            3,
            purities((2,)),
            ((1,), table(1, 2)),
            ((0,), table(1, ancillas=1)),
            ((2, 1), pauli("XZ")),
        ),
        4,
    ),
    "constant": (summed(2), 0),
}


def vectors(n_qubits, n_states=3):
    return np.array([twin.random_vector(n_qubits, seed) for seed in range(n_states)])


def shot_values(metadata, bits):
    """(K,): what a circuit's metadata says that one shot gives."""
    total = 0
    for term in metadata.get("terms", [{"bits": range(len(bits)), **metadata}]):
        if "pairs" in term:
            singlets = sum(bits[a] & bits[b] for a, b in term["pairs"])
            total += np.array(term["coefficient"]) * (-1) ** singlets
        else:
            total += np.array(term["table"])[:, int("".join(str(bits[b]) for b in term["bits"]), 2)]
    return total


def moments_from_circuits(circuits):
    """The mean and the variance for a shot, from Qiskit's simulation and the metadata alone."""
    mean, variance = np.array(circuits[0].metadata.get("offset", 0.0)), 0
    for circuit in circuits:
        facts, wires = circuit.metadata, circuit.metadata["readout_wires"]
        chances = Statevector(circuit.remove_final_measurements(False)).probabilities(wires[::-1])
        values = np.array([shot_values(facts, bits) for bits in np.ndindex(*[2] * len(wires))])
        mean = mean + chances @ values
        variance += (chances @ values**2 - (chances @ values) ** 2) / facts["share"]
    return mean.squeeze(), variance.squeeze()
