"""The same loss in other libraries. Each takes a case, and gives angles -> (loss, gradient).

All but Lightning run under `jax.jit`, with the batch vectorised, the data passed as arguments
rather than baked in, and all gates made by one mapped `expm`.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from cases import Case

jax.config.update("jax_enable_x64", True)

_PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
_GENERATORS = np.array([np.kron(a, b) for a in _PAULIS for b in _PAULIS][1:])

Gradient = Callable[[np.ndarray], tuple]


def gates_of(angles):
    return jax.vmap(jax.scipy.linalg.expm)(1j * jnp.einsum("gk,kab->gab", angles, _GENERATORS))


def _compiled(case: Case, measure, inputs) -> Gradient:
    """`measure(gates, inputs)` gives each row's <X>, or for classes its outcome probabilities."""

    def loss(angles, inputs, labels):
        measured = measure(gates_of(angles), inputs)
        outputs = measured.reshape(case.n_states, -1, *measured.shape[1:]).sum(axis=1)
        if case.n_classes:
            outcomes = np.arange(outputs.shape[1]) % case.n_classes
            outputs = outputs @ np.eye(case.n_classes)[outcomes]
            labels = jax.nn.one_hot(labels, case.n_classes)
        return jnp.mean((outputs - labels) ** 2)

    step = jax.jit(jax.value_and_grad(loss))
    data = jnp.asarray(inputs), jnp.asarray(case.labels())
    return lambda angles: jax.block_until_ready(step(angles, *data))


def evolve(case: Case, gates, columns):
    """(2**n_wires, N) columns. With the batch last, each gate is one batched matrix product."""
    for gate, (wire, _) in zip(gates, case.pairs, strict=True):
        columns = jnp.matmul(gate, columns.reshape(2**wire, 4, -1)).reshape(columns.shape)
    return columns


def expect_x(case: Case, columns):
    halves = columns.reshape(2 ** case.readout[0], 2, -1, columns.shape[1])
    return 2 * (halves[:, 0].conj() * halves[:, 1]).real.sum(axis=(0, 1))


def plain_jax(case: Case) -> Gradient:
    def measure(gates, columns):
        return expect_x(case, evolve(case, gates, columns))

    return _compiled(case, measure, case.wire_states().T)


def pennylane_circuit(case: Case):
    """(gates, rows) -> outputs on `default.qubit`, with the rows broadcast."""
    import pennylane as qml

    @qml.qnode(qml.device("default.qubit", case.n_wires), interface="jax", diff_method="backprop")
    def circuit(gates, rows):
        qml.StatePrep(rows, wires=range(case.n_wires), validate_norm=False)
        for gate, pair in zip(gates, case.pairs, strict=True):
            qml.QubitUnitary(gate, wires=pair)
        if not case.n_classes:
            return qml.expval(qml.X(case.readout[0]))
        for wire in case.readout:
            qml.Hadamard(wire)
        return qml.probs(wires=case.readout)

    return circuit


def pennylane_jax(case: Case) -> Gradient:
    """Mixed states go in as their factors, which is never more work than `default.mixed`."""
    return _compiled(case, pennylane_circuit(case), case.wire_states())


def tensorcircuit(case: Case) -> Gradient:
    import tensorcircuit as tc

    tc.set_backend("jax")
    tc.set_dtype("complex128")

    def one(gates, row):
        circuit = tc.Circuit(case.n_wires, inputs=row)
        for gate, pair in zip(gates, case.pairs, strict=True):
            circuit.any(*pair, unitary=gate.reshape(2, 2, 2, 2))
        return jnp.real(circuit.expectation_ps(x=case.readout))

    return _compiled(case, jax.vmap(one, in_axes=(None, 0)), case.wire_states())


def lightning(case: Case) -> Gradient:
    """Adjoint differentiation in C++, which takes one state at a time.

    It cannot differentiate a matrix, so each gate is followed by its 15 Pauli rotations at angle
    zero. That gives the gradient in the gate's local frame, and skips the exponential's derivative.
    """
    import pennylane as qml

    words = [a + b for a in "IXYZ" for b in "IXYZ"][1:]
    rows, labels, exponentiate = case.wire_states(), case.labels(), jax.jit(gates_of)

    @qml.qnode(qml.device("lightning.qubit", case.n_wires), diff_method="adjoint")
    def circuit(rotations, gates):
        qml.StatePrep(rows, wires=range(case.n_wires))
        for gate, pair, angles in zip(gates, case.pairs, rotations, strict=True):
            qml.QubitUnitary(gate, wires=pair)
            for angle, word in zip(angles, words, strict=True):
                qml.PauliRot(angle, word, wires=pair)
        return qml.expval(qml.X(case.readout[0]))

    def gradient(angles):
        gates = np.asarray(exponentiate(angles))
        derivative = qml.grad(lambda local: qml.numpy.mean((circuit(local, gates) - labels) ** 2))
        slope = derivative(qml.numpy.zeros(angles.shape, requires_grad=True))
        return derivative.forward, slope

    return gradient


PEERS = {
    "JAX": plain_jax,
    "PennyLane": pennylane_jax,
    "TensorCircuit": tensorcircuit,
    "Lightning": lightning,
}
