"""Tell the three phases of the cluster-Ising chain from its ground states."""

from sklearn.metrics import classification_report
from sklearn.model_selection import train_test_split

import qexpress as qx

data = qx.states.cluster_ising_data(n_qubits=8, n_states=500, seed=0)
states, new_states, phases, new_phases = train_test_split(data.states, data.labels, random_state=0)

model = qx.QNNClassifier(layout="convolutional", ancillas=0, random_state=0).fit(states, phases)
print(f"{model.architecture_}, read on wires {model.readout_}, with {model.n_cnots_} CNOTs")
print(classification_report(new_phases, model.predict(new_states)))

for shots in (1, 100, 10_000):
    correct = model.predict(new_states, shots=shots, seed=0) == new_phases
    print(f"From {shots:,} shots a state: {correct.mean():.1%} correct")
