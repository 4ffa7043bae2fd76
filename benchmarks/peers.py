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

    It cannot differentiate a matrix, so each gate stands between 15 native rotations at angle zero,
    which span its directions. Tapes go straight to the device: a QNode would turn each input state
    into gates first.
    """
    import pennylane as qml

    device = qml.device("lightning.qubit", case.n_wires)
    rows, labels, exponentiate = case.wire_states(), case.labels(), jax.jit(gates_of)

    def with_rotations(gate, pair):
        local = [axis(0.0, wire) for wire in pair for axis in (qml.RX, qml.RY, qml.RZ)]
        joint = [axis(0.0, pair) for axis in (qml.IsingXX, qml.IsingYY, qml.IsingZZ)]
        return [*local, qml.QubitUnitary(gate, pair), *local, *joint]

    def gradient(angles):
        gates = zip(np.array(exponentiate(angles)), case.pairs, strict=True)
        operations = [operation for gate in gates for operation in with_rotations(*gate)]
        # The state is parameter 0, and each operation has one parameter.
        trainable = [1 + i for i, op in enumerate(operations) if op.name != "QubitUnitary"]
        readout = [qml.expval(qml.X(case.readout[0]))]
        preparations = (qml.StatePrep(row, range(case.n_wires)) for row in rows)
        tapes = [
            qml.tape.QuantumScript([start, *operations], readout, None, trainable)
            for start in preparations
        ]
        config = device.setup_execution_config(
            qml.devices.ExecutionConfig(gradient_method="adjoint")
        )
        outputs, jacobians = device.execute_and_compute_derivatives(tapes, config)
        errors = np.array(outputs) - labels
        return np.mean(errors**2), 2 * errors @ np.array(jacobians) / len(errors)

    return gradient


PEERS = {
    "JAX": plain_jax,
    "PennyLane": pennylane_jax,
    "TensorCircuit": tensorcircuit,
    "Lightning": lightning,
}
