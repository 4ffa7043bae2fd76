"""Measurements under noise, beside the textbook's."""

import numpy as np
from compression import _fitted
from measuring import heading, row
from qiskit import QuantumCircuit, transpile
from qiskit.transpiler import CouplingMap
from solutions import TASKS

import qexpress as qx


def swap_test(coupling: str) -> QuantumCircuit:
    """On the model's five wires, which start where the model's do."""
    circuit = QuantumCircuit(5, 1)
    circuit.h(0)
    circuit.cswap(0, 1, 3)
    circuit.h(0)
    circuit.measure(0, 0)
    line = CouplingMap.from_line(5) if coupling == "line" else None
    options = {"basis_gates": ["u3", "cx"], "coupling_map": line, "initial_layout": list(range(5))}
    tries = (
        transpile(circuit, **options, optimization_level=3, seed_transpiler=seed)
        for seed in range(50)
    )
    return min(tries, key=lambda result: result.count_ops()["cx"])


def under_noise() -> None:
    """Depolarising errors of 1% on each CNOT and 0.1% on each one-qubit gate, computed exactly."""
    from qiskit_aer import AerSimulator
    from qiskit_aer.noise import NoiseModel, depolarizing_error

    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(1e-3, 1), ["u3"])
    noise.add_all_qubit_quantum_error(depolarizing_error(1e-2, 2), ["cx"])
    target, states = TASKS["Tr rho_A^2"][0], qx.states.haar(2, 200, seed=1)

    def errors(circuit: QuantumCircuit, noise_model) -> np.ndarray:
        (wire,) = (
            circuit.find_bit(step.qubits[0]).index for step in circuit if step.name == "measure"
        )
        body, outputs = circuit.remove_final_measurements(inplace=False), []
        for state in states:
            run = QuantumCircuit(5)
            vector = np.kron([1, 0], np.kron(state, state)).reshape([2] * 5).T.ravel()
            run.set_density_matrix(np.outer(vector, vector.conj()))
            run.compose(body, inplace=True)
            run.save_probabilities([wire])
            result = (
                AerSimulator(method="density_matrix", noise_model=noise_model).run(run).result()
            )
            outputs.append(result.data()["probabilities"] @ [1, -1])
        return outputs - target(states)

    model = _fitted(target, 2, 1)
    circuits = {("as trained", "line"): model.to_qiskit()}
    for coupling in ("line", "all-to-all"):
        circuits["swap test", coupling] = swap_test(coupling)
        circuits["compressed", coupling] = qx.compress(model, coupling, seed=0).to_qiskit()
    heading("Circuit", "Coupling", "CNOTs", "RMS error without noise", "RMS error with noise")
    for key, circuit in circuits.items():
        spreads = (float(np.sqrt(np.mean(errors(circuit, model) ** 2))) for model in (None, noise))
        row(*key, circuit.count_ops()["cx"], *spreads)
