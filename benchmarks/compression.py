"""CNOT counts after `compress`."""

import numpy as np
from measuring import heading, row
from qiskit import QuantumCircuit, transpile
from qiskit.transpiler import CouplingMap
from solutions import TASKS, fresh_loss

import qexpress as qx


def random_observable(n_qubits: int):
    matrix = np.random.default_rng(0).normal(size=(2**n_qubits, 2 ** (n_qubits + 1))).view(complex)
    matrix += matrix.conj().T
    return qx.targets.Observable(matrix / np.linalg.norm(matrix, 2))


def _on(coupling: str, circuit: QuantumCircuit) -> QuantumCircuit:
    """Qiskit's best over ten seeds."""
    line = CouplingMap.from_line(circuit.num_qubits) if coupling == "line" else None
    options = {"basis_gates": ["u3", "cx"], "coupling_map": line, "optimization_level": 3}
    tries = (transpile(circuit, **options, seed_transpiler=seed) for seed in range(10))
    return min(tries, key=lambda result: result.count_ops()["cx"])


def _fitted(target, replicas: int, ancillas: int):
    states = qx.states.haar(target.n_qubits, 1000, seed=0)
    model = qx.QNNRegressor(replicas=replicas, ancillas=ancillas, random_state=0)
    return model.fit(states, target(states))


def main() -> None:
    tasks = TASKS | {f"random observable, {n} qubits": (random_observable(n), 1, 1) for n in (2, 3)}
    jobs = [(name, "line", 300 if name == "Tr rho_A^3" else 60) for name in tasks]
    jobs.insert(3, ("Tr rho_A^2", "all-to-all", 60))
    heading(
        "Target",
        "Coupling",
        "Seconds",
        "As trained",
        "Compressed",
        "Loss on fresh states",
        "Qiskit on `construct`",
    )
    for name, coupling, seconds in jobs:
        target, replicas, ancillas, *_ = tasks[name]
        model = _fitted(target, replicas, ancillas)
        small = qx.compress(model, coupling, time_limit=seconds, seed=0)
        generic = QuantumCircuit(len(model.placement_))
        generic.unitary(
            qx.construct(target, replicas=replicas, ancillas=ancillas), generic.qubits[::-1]
        )
        row(
            name,
            coupling,
            seconds,
            model.n_cnots_,
            small.n_cnots_,
            fresh_loss(small, target),
            _on(coupling, generic).count_ops()["cx"],
        )
