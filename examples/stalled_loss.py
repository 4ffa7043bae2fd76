"""Why a loss stalls, and the cure: learning Tr rho_A^3 of two qubits."""

import qexpress as qx

target = qx.targets.RenyiMoment(n_qubits=2, order=3, subsystem=[0])
states = qx.states.haar(n_qubits=2, n_states=1000, seed=0)
labels = target(states)

print("Two replicas and an ancilla, trained as in the paper:\n")
stalled = qx.QNNRegressor(
    replicas=2, ancillas=1, depth=24, output="bare", optimizer="adam", random_state=0
).fit(states, labels)
print(stalled.explain())

print("\nNo depth would have helped. This is what each architecture can reach:\n")
diagnosis = qx.diagnose(states, labels)
print(diagnosis)

cured = qx.QNNRegressor(**diagnosis.settings, random_state=0).fit(states, labels)
print(f"\nOn the same wires, the loss falls from {stalled.loss_:.1e} to {cured.loss_:.1e}.")
