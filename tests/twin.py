"""Test networks, and a slow dense twin that shares no code with the engine or the exports."""

from functools import reduce

import numpy as np
from scipy.linalg import expm
from scipy.stats import unitary_group

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.layout import Layout
from qexpress.circuits.network import Network
from qexpress.circuits.readouts import Affine, Bare, Vote

I2 = np.eye(2)
X = np.array([[0, 1], [1, 0]])
Y = np.array([[0, -1j], [1j, 0]])
Z = np.diag([1, -1])
CNOT = np.eye(4)[[0, 1, 3, 2]]


def random_vector(n_qubits, seed):
    vector = np.random.default_rng(seed).normal(size=(2**n_qubits, 2)) @ [1, 1j]
    return vector / np.linalg.norm(vector)


def local_gate(rng):
    return np.kron(*unitary_group.rvs(2, size=2, random_state=rng))


def dressed(core, rng):
    return local_gate(rng) @ core @ local_gate(rng)


def entangler(a, b, c):
    return expm(1j * (a * np.kron(X, X) + b * np.kron(Y, Y) + c * np.kron(Z, Z)))


def haar_gate(rng):
    return unitary_group.rvs(4, random_state=rng)


def weak_gate(rng):
    noise = rng.normal(size=(4, 4)) + 1j * rng.normal(size=(4, 4))
    return expm(1j * 10.0 ** -rng.integers(3, 13) * (noise + noise.conj().T))


def one_wire_gate(rng):
    return np.kron(unitary_group.rvs(2, random_state=rng), I2)


def network(architecture, pairs, readout, gate=haar_gate, n_classes=0, affine=False):
    rng = np.random.default_rng(len(pairs))
    rule = Vote(n_classes) if n_classes else Bare(len(readout))
    if affine:
        rule = Affine(*rng.normal(size=(2, len(readout))))
    gates = np.array([gate(rng) for _ in pairs], complex).reshape(-1, 4, 4)
    layout = Layout(architecture.n_wires, tuple(pairs), tuple(readout))
    return Network(architecture, layout, gates, rule)


def brick_wall(n_wires, depth):
    return [(w, w + 1) for row in range(depth) for w in range(row % 2, n_wires - 1, 2)]


SCATTERED = Architecture(2, 2, 1, (3, 4, 0, 2, 1))
TANGLE = [(0, 3), (4, 1), (2, 0), (3, 4), (1, 2)]
NETWORKS = {
    "one wire": network(Architecture(1, 1, 0), [(0, 1)] * 2, [0], one_wire_gate),
    "two wires": network(Architecture(2, 1, 0), [(1, 0), (0, 1)], [1], affine=True),
    "no gates": network(Architecture(2, 1, 0), [], [0]),
    "brick wall": network(Architecture(2, 2, 1), brick_wall(5, 3), [2]),
    "three replicas": network(Architecture(1, 3, 1), brick_wall(4, 3), [2], affine=True),
    "several readouts": network(SCATTERED, TANGLE, [4, 0, 2], affine=True),
    "classifier": network(SCATTERED, TANGLE, [3, 1], n_classes=3),
    "weak gates": network(Architecture(3, 1, 0), brick_wall(3, 8), [1], weak_gate),
    "compressed": network(SCATTERED, TANGLE, [1], lambda rng: dressed(CNOT, rng)),
    "untouched readout": network(Architecture(3, 1, 1), [(0, 1), (1, 2)], [3, 1]),
    "idle wires": network(Architecture(2, 2, 0), [(2, 1), (0, 3)], [2]),
}


def on_wires(matrix, wires, n_wires):
    """The full matrix of an operator on some wires, entry by entry."""
    bits = np.arange(2**n_wires)[:, None] >> np.arange(n_wires)[::-1] & 1
    inside = bits[:, list(wires)] @ 2 ** np.arange(len(wires))[::-1]
    outside = np.delete(bits, list(wires), axis=1)
    return matrix[np.ix_(inside, inside)] * (outside[:, None] == outside).all(axis=2)


def outcome_probabilities(network, state):
    """Of each readout outcome, for one input vector or density matrix."""
    architecture, layout = network.architecture, network.layout
    rho = state if state.ndim == 2 else np.outer(state, state.conj())
    zero = np.diag([1, 0])
    factors = [zero] * architecture.ancillas + [rho] * architecture.replicas
    rho = on_wires(reduce(np.kron, factors), architecture.placement, layout.n_wires)
    if layout.n_wires == 1:
        rho = np.kron(rho, zero)
    for gate, pair in zip(network.gates, layout.pairs, strict=True):
        full = on_wires(gate, pair, layout.width)
        rho = full @ rho @ full.conj().T
    projectors = [
        reduce(np.kron, [(I2 + (-1) ** bit * X) / 2 for bit in bits])
        for bits in np.ndindex(*[2] * len(layout.readout))
    ]
    return np.array(
        [np.vdot(on_wires(p, layout.readout, layout.width), rho).real for p in projectors]
    )


def outputs(network, states):
    return np.array([network.outcome_values @ outcome_probabilities(network, s) for s in states])


def random_operator(dimension, rng, norm=1.0):
    """A Hermitian matrix with no symmetry."""
    matrix = rng.normal(size=(dimension, 2 * dimension)).view(complex)
    matrix += matrix.conj().T
    return norm * matrix / np.linalg.norm(matrix, 2)


def replicated(states, replicas, ancillas=0):
    """(N, D, D) density matrices on all wires."""
    rhos = states if states.ndim == 3 else states[:, :, None] * states[:, None].conj()
    zeros = [np.diag([1, 0])] * ancillas
    return np.array([reduce(np.kron, zeros + [rho] * replicas) for rho in rhos])


def unitary_outputs(unitary, states, replicas, ancillas, wire=None):
    """<X> on a wire, by default the middle one, after a dense unitary."""
    n_wires = len(unitary).bit_length() - 1
    measured = on_wires(X, [n_wires // 2 if wire is None else wire], n_wires)
    observable = unitary.conj().T @ measured @ unitary
    return np.einsum("ab,nba->n", observable, replicated(states, replicas, ancillas)).real
