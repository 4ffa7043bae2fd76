"""For each cause of a stalled loss, a case that has it, and the change that its advice asks for."""

from typing import NamedTuple

import numpy as np
from qiskit.circuit.library import efficient_su2, real_amplitudes
from qiskit.quantum_info import Operator, SparsePauliOp

import qexpress as qx


class Case(NamedTuple):
    """`before` and `after` are an estimator's parameters."""

    states: np.ndarray
    labels: np.ndarray
    before: dict
    after: dict

    def loss(self, parameters, seed):
        return qx.QNNRegressor(**parameters, random_state=seed).fit(self.states, self.labels).loss_


def outputs_in_qiskit(circuit, parameters, terms, states):
    """The expectations of {string: weight}, whose leftmost letter is qubit 0, on wire states."""
    unitary = Operator(circuit.assign_parameters(parameters)).reverse_qargs().data
    final, observable = states @ unitary.T, SparsePauliOp.from_list(terms.items()).to_matrix()
    return np.vecdot(final, final @ observable.T).real


def su2(n_wires, reps, observable):
    return qx.Ansatz.from_qiskit(efficient_su2(n_wires, reps=reps), observable)


def taught(circuit, terms, states, seed, spread=np.pi):
    parameters = np.random.default_rng(seed).normal(scale=spread, size=circuit.num_parameters)
    return outputs_in_qiskit(circuit, parameters, terms, states)


def replicas(seed):
    """The square of a Bloch vector's component needs two copies."""
    states = qx.states.haar(1, 100, seed=seed)
    labels = taught(efficient_su2(1, reps=0), {"Z": 1}, states, seed) ** 2
    return Case(states, labels, {"ansatz": su2(1, 1, "Z")}, {"ansatz": su2(2, 4, "ZI")})


def spectrum(seed):
    """A rotated magnetization has the eigenvalue 0, and Z has none."""
    states = qx.states.haar(2, 100, seed=seed)
    labels = taught(efficient_su2(2, reps=1), {"ZI": 0.5, "IZ": 0.5}, states, seed)
    cure = {"ansatz": su2(3, 8, "ZII"), "output": "affine"}
    return Case(states, labels, {"ansatz": su2(2, 6, "ZI")}, cure)


def gates(seed):
    """RY and CNOT gates keep the number of Ys even."""
    states, circuit = qx.states.haar(3, 150, seed=seed), real_amplitudes(3, reps=6)
    labels = taught(real_amplitudes(3, reps=1), {"YII": 1}, states, seed)
    real = qx.Ansatz.from_qiskit(circuit, "ZII")
    return Case(states, labels, {"ansatz": real}, {"ansatz": su2(3, 12, "ZII")})


def layers(seed):
    states = qx.states.haar(3, 150, seed=seed)
    labels = taught(efficient_su2(3, reps=12), {"ZII": 1}, states, seed)
    return Case(states, labels, {"ansatz": su2(3, 3, "ZII")}, {"ansatz": su2(3, 12, "ZII")})


def plateau(seed, n_wires=10, n_states=40):
    """A deep circuit that reads all its wires. The labels are its outputs at small angles."""
    rng, circuit, terms = np.random.default_rng(seed), efficient_su2(n_wires), {"Z" * n_wires: 1}
    states = np.eye(2**n_wires)[rng.choice(2**n_wires, n_states, replace=False)]
    labels = taught(circuit, terms, states, seed, spread=0.05)
    ansatz = qx.Ansatz.from_qiskit(circuit, terms)
    anywhere, small = (rng.normal(scale=s, size=ansatz.n_parameters) for s in (np.pi, 0.1))
    before, after = (
        {"ansatz": ansatz.starting_at(start), "optimizer": "adam", "max_iter": 200}
        for start in (anywhere, small)
    )
    return Case(states, labels, before, after)


def optimizer(seed):
    """Adam at a rate that is too small."""
    states, ansatz = qx.states.haar(3, 150, seed=seed), su2(3, 12, "ZII")
    labels = taught(efficient_su2(3, reps=12), {"ZII": 1}, states, seed)
    slow = {"ansatz": ansatz, "learning_rate": 1e-4, "max_iter": 200}
    return Case(states, labels, slow, {"ansatz": ansatz})


CASES = {case.__name__: case for case in (replicas, spectrum, gates, layers, plateau, optimizer)}
