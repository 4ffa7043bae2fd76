"""Find the phase diagram of the cluster-Ising chain from DMRG states. It needs TeNPy.

H = -sum Z X Z - h1 sum X - h2 sum X X. The classifier learns from short chains, whose states are
cheap, and then labels chains that are too long for a state vector.
"""

import argparse

import numpy as np
from matplotlib.figure import Figure

import qexpress as qx

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--qubits", type=int, default=32, help="of each long chain")
parser.add_argument("--states", type=int, default=40, help="DMRG takes a few seconds for each")
options = parser.parse_args()

short = qx.states.cluster_ising_data(n_qubits=10, n_states=200, margin=0.1, seed=0)
model = qx.QNNClassifier(random_state=0).fit(short.states, short.labels)
print(model.explain())

long = qx.states.cluster_ising_mps(options.qubits, options.states, max_bond=8, seed=1)
found = model.predict(long.states)
print(f"{np.mean(found == long.labels):.0%} of the long chains get the infinite chain's phase.")

figure = Figure(figsize=(5, 4), layout="constrained")
axes = figure.subplots()
h1, h2 = np.meshgrid(np.linspace(0, 1.6, 200), np.linspace(-1.6, 1.6, 200))
known = qx.states.cluster_ising_phase(np.column_stack([h1.ravel(), h2.ravel()]))
axes.contour(h1, h2, (known == "cluster").reshape(h1.shape), [0.5], colors="grey")
for phase in model.classes_:
    axes.scatter(*long.couplings[found == phase].T, label=phase)
axes.set(xlabel="$h_1$", ylabel="$h_2$", title="Predicted phases, and the known boundaries")
figure.legend(loc="outside lower center", ncols=3)
figure.savefig("phase_diagram.png", dpi=150)
print("Wrote phase_diagram.png")
