"""Measurements under noise beside the textbook's, calibration, and the coverage of error bars."""

import numpy as np
from measuring import heading, row
from qiskit import QuantumCircuit, transpile
from qiskit.primitives import BackendSamplerV2
from qiskit.quantum_info import DensityMatrix
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error

import qexpress as qx

SHOTS = 4000
PURITY = qx.targets.RenyiMoment(2, 2, [0])
READOUT = np.array([[0.99, 0.01], [0.03, 0.97]])


def rms(errors) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def fitted(target, **options):
    states = qx.states.haar(target.n_qubits, 1000, seed=0)
    return qx.QNNRegressor(random_state=0, **options).fit(states, target(states))


def bell_measurement():
    """A textbook protocol is a circuit, its replicas, its measured wires and their values."""
    circuit = QuantumCircuit(4)
    circuit.cx(0, 2)
    circuit.h(0)
    return circuit, 2, [0, 2], np.array([1, 1, 1, -1])


def swap_test():
    circuit = QuantumCircuit(5)
    circuit.h(4)
    circuit.cswap(4, 0, 2)
    circuit.h(4)
    return circuit, 2, [4], np.array([1, -1])


def measuring_z():
    return QuantumCircuit(3), 1, [0, 1, 2], 1 - 2 * np.bitwise_count(np.arange(8)) / 3


def textbook_row(protocol, target, states, noise):
    """CNOTs, the variance of a shot, and RMS errors under noise: exact, and with `SHOTS`."""
    circuit, replicas, wires, values = protocol
    body = transpile(circuit, basis_gates=["u3", "cx"], optimization_level=3, seed_transpiler=0)
    runs = []
    for state in states:
        vector = np.kron(state, state) if replicas == 2 else state
        vector = np.kron(vector, np.eye(2**body.num_qubits // len(vector))[0])
        runs.append(run := QuantumCircuit(body.num_qubits))
        run.set_density_matrix(DensityMatrix(vector).reverse_qargs())
        run.compose(body, inplace=True)
        run.save_probabilities(wires[::-1])

    def chances(noise_model):
        result = AerSimulator(method="density_matrix", noise_model=noise_model).run(runs).result()
        return np.array([result.data(k)["probabilities"] for k in range(len(runs))])

    ideal, noisy = chances(None), chances(noise)
    for _ in wires:
        noisy = (noisy.reshape(len(noisy), 2, -1).mT @ READOUT).reshape(noisy.shape)
    assert np.allclose(ideal @ values, target(states))
    counts = np.random.default_rng(0).multinomial(SHOTS, noisy / noisy.sum(axis=1, keepdims=True))
    variance = float(np.mean(ideal @ values**2 - (ideal @ values) ** 2))
    errors = (rms(each @ values - target(states)) for each in (noisy, counts / SHOTS))
    return body.count_ops().get("cx", 0), variance, *errors


def under_noise(n_states: int = 200) -> None:
    """Depolarising errors of 1% a CNOT and 0.1% a one-qubit gate, and 1% and 3% at the readout."""
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(1e-3, 1), ["u3"])
    noise.add_all_qubit_quantum_error(depolarizing_error(1e-2, 2), ["cx"])
    noise.add_all_qubit_readout_error(ReadoutError(READOUT))
    tasks = {
        "Tr rho_A^2": (PURITY, {"Bell measurement": bell_measurement(), "swap test": swap_test()}),
        "magnetization": (qx.targets.Magnetization(3), {"measuring Z": measuring_z()}),
    }
    heading("Target", "Protocol", "CNOTs", "Variance", "RMS bias", f"RMS error, {SHOTS:,} shots")
    for name, (target, protocols) in tasks.items():
        known, new = (qx.states.haar(target.n_qubits, n, seed=n) for n in (40, n_states))
        for label, protocol in protocols.items():
            row(name, label, *textbook_row(protocol, target, new, noise))
        models = {
            "one wire": fitted(target, output="affine"),
            "table": fitted(target, output="table"),
        }
        models["table, calibrated"] = models["table"].calibrate(
            known, target(known), noise_model=noise, shots=SHOTS
        )
        for label, model in models.items():
            results = (model.predict_noisy(new, noise, shots=s, seed=0) for s in (None, SHOTS))
            errors = [rms(result.values - target(new)) for result in results]
            row(
                name,
                f"qexpress, {label}",
                model.n_cnots_,
                float(model.variance(new).mean()),
                *errors,
            )


def on_torino(n_states: int = 200) -> None:
    """Tr rho_A^2 on IBM's snapshot of a device, which also prepares the states."""
    from qiskit_ibm_runtime.fake_provider import FakeTorino

    backend = FakeTorino()
    simulator = AerSimulator.from_backend(backend)
    known, new = (qx.states.haar(2, n, seed=seed) for seed, n in ((1, 40), (2, n_states)))

    def device(seed):
        sampler = BackendSamplerV2(backend=simulator, options={"seed_simulator": seed})
        return {"sampler": sampler, "backend": backend, "shots": SHOTS}

    heading("Model", "CNOTs", "Calibrated", "RMS error", "Mean standard error", "Coverage")
    for name, options in (("table", {"output": "table"}), ("Bell", {"structure": "invariant"})):
        model = fitted(PURITY, **options)
        for each in (model, model.calibrate(known, PURITY(known), **device(0))):
            estimate = each.run(new, **device(10**7))
            misses, errors = estimate.values - PURITY(new), estimate.standard_errors
            covered = f"{np.mean(abs(misses) <= 1.96 * errors):.1%}"
            calibrated = "no" if each is model else "yes"
            row(name, model.n_cnots_, calibrated, rms(misses), float(errors.mean()), covered)


def coverage(repeats: int = 4000) -> None:
    """Of 95% intervals with no noise, on random states and near each eigenstate of the table."""
    targets = {
        "magnetization, 3 qubits": qx.targets.Magnetization(3),
        "eigenvalues 0, 1, 2 and 100": qx.targets.Observable(np.diag([0.0, 1, 2, 100])),
    }
    heading("Table", "Shots", "Lowest coverage", "Mean coverage", "Error over the true one, Haar")
    for name, target in targets.items():
        model, generic = fitted(target, output="table"), qx.states.haar(target.n_qubits, 8, seed=1)
        basis = np.eye(2**target.n_qubits)
        near = [e + size * generic[0] for e in basis for size in (0.03, 0.1, 0.2, 0.3, 0.5)]
        states = np.vstack([generic, near / np.linalg.norm(near, axis=1, keepdims=True)])
        for shots in (100, 1000, 10_000):
            estimate = model.predict(states.repeat(repeats, axis=0), shots=shots, seed=0)
            values, errors = (
                a.reshape(-1, repeats) for a in (estimate.values, estimate.standard_errors)
            )
            covered = (abs(values - target(states)[:, None]) <= 1.96 * errors).mean(axis=1)
            ratio = errors[: len(generic)].mean(axis=1) / np.sqrt(model.variance(generic) / shots)
            row(name, shots, f"{covered.min():.1%}", f"{covered.mean():.1%}", float(ratio.mean()))
