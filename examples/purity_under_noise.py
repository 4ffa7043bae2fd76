"""From purity labels to a short circuit, calibrated under noise. Needs the `aer` extra."""

import numpy as np
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error

import qexpress as qx

target = qx.targets.RenyiMoment(n_qubits=2, order=2, subsystem=[0])
states, known, new = (qx.states.haar(n_qubits=2, n_states=n, seed=n) for n in (500, 40, 100))

noise = NoiseModel()
noise.add_all_qubit_quantum_error(depolarizing_error(1e-3, 1), ["u3"])
noise.add_all_qubit_quantum_error(depolarizing_error(1e-2, 2), ["cx"])
noise.add_all_qubit_readout_error(ReadoutError([[0.98, 0.02], [0.03, 0.97]]))

one_wire = qx.QNNRegressor(output="affine", random_state=0).fit(states, target(states))
table = qx.QNNRegressor(output="table", random_state=0).fit(states, target(states))
calibrated = table.calibrate(known, target(known), noise_model=noise, shots=4000)

for name, model in {"One wire": one_wire, "Table": table, "Calibrated": calibrated}.items():
    estimate = model.predict_noisy(new, noise, shots=4000, seed=0)
    errors = estimate.values - target(new)
    covered = np.mean(abs(errors) <= 1.96 * estimate.standard_errors)
    print(
        f"{name}: {model.n_cnots_} CNOT(s), RMS error {np.sqrt(np.mean(errors**2)):.3f}, "
        f"and {covered:.0%} of the 95% intervals hold the label"
    )

print(f"A precision of 0.01 takes at most {calibrated.shots_needed(0.01):,} shots.\n")
print(calibrated.to_qasm())
