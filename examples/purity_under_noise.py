"""From purity labels to a short circuit, and how it does under noise. Needs the `aer` extra."""

import numpy as np
from qiskit_aer.noise import NoiseModel, depolarizing_error

import qexpress as qx

target = qx.targets.RenyiMoment(n_qubits=2, order=2, subsystem=[0])
states, new_states = (qx.states.haar(n_qubits=2, n_states=n, seed=n) for n in (500, 50))

model = qx.QNNRegressor(random_state=0).fit(states, target(states))
small = qx.compress(model, coupling="line", time_limit=5, seed=0)

noise = NoiseModel()
noise.add_all_qubit_quantum_error(depolarizing_error(1e-3, 1), ["u3"])
noise.add_all_qubit_quantum_error(depolarizing_error(1e-2, 2), ["cx"])
for circuit in (model, small):
    errors = circuit.predict_noisy(new_states, noise).values - target(new_states)
    print(f"{circuit.n_cnots_} CNOTs: RMS error {np.sqrt(np.mean(errors**2)):.3f} under noise")

print(f"A precision of 0.01 takes at most {small.shots_needed(0.01):,} shots.\n")
print(small.to_qasm())
