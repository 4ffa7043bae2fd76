"""The same loss in other libraries. Each takes a case, and gives angles -> (loss, gradient).

All but Lightning and Qulacs run under `jax.jit`, with the batch vectorised, the data passed as
arguments rather than baked in, and all gates made by one mapped `expm`.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from cases import Case
from scipy.linalg import expm, hadamard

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
    data = jax.tree.map(jnp.asarray, (inputs, case.labels()))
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


def reduced_jax(case: Case) -> Gradient:
    """Push only a basis of the states' span, as qexpress does, and read the readout's matrix."""
    rows = case.wire_states()
    basis = np.linalg.svd(rows, full_matrices=False)[2][: case.span]
    coordinates = rows @ basis.conj().T
    n_outcomes = 2 ** len(case.readout)
    hadamards = hadamard(n_outcomes) / np.sqrt(n_outcomes)

    def measure(gates, inputs):
        columns, coordinates = inputs
        blocks = evolve(case, gates, columns).reshape(
            2 ** case.readout[0], n_outcomes, -1, case.span
        )
        if case.n_classes:
            blocks = jnp.einsum("op,apbi->aobi", hadamards, blocks)
            matrices = jnp.einsum("aobi,aobj->oij", blocks.conj(), blocks)
            return ((coordinates.conj() @ matrices) * coordinates).real.sum(axis=2).T
        matrix = jnp.einsum("abi,abj->ij", blocks[:, 0].conj(), blocks[:, 1])
        return 2 * ((coordinates.conj() @ matrix) * coordinates).real.sum(axis=1)

    return _compiled(case, measure, (basis.T, coordinates))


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


def qulacs_backprop(case: Case) -> Gradient:
    """Backpropagation in C++, one state at a time, with rotations placed as for Lightning.

    It always starts from |0...0>, so Hadamards and one diagonal matrix load each state.
    """
    import qulacs

    def circuit_for(row):
        circuit = qulacs.ParametricQuantumCircuit(case.n_wires)
        for wire in range(case.n_wires):
            circuit.add_H_gate(wire)
        circuit.add_gate(qulacs.gate.DiagonalMatrix([*range(case.n_wires)], row * len(row) ** 0.5))
        for gate, pair in zip(gates, case.pairs, strict=True):
            bits = [case.n_wires - 1 - wire for wire in reversed(pair)]  # The lowest bit is first.
            local = [circuit.add_parametric_RX_gate, circuit.add_parametric_RY_gate]
            local = [(add, bit) for bit in bits for add in (*local, circuit.add_parametric_RZ_gate)]
            for add, bit in local:
                add(bit, 0.0)
            circuit.add_dense_matrix_gate(bits, gate)
            for add, bit in local:
                add(bit, 0.0)
            for axis in (1, 2, 3):
                circuit.add_parametric_multi_Pauli_rotation_gate(bits, [axis, axis], 0.0)
        return circuit

    # The circuits are built once, at the case's angles, so setting new ones is not timed.
    gates = expm(1j * np.einsum("gk,kab->gab", case.angles(), _GENERATORS))
    circuits, labels = [circuit_for(row) for row in case.wire_states()], case.labels()
    readout, state = qulacs.Observable(case.n_wires), qulacs.QuantumState(case.n_wires)
    readout.add_operator(1.0, f"X {case.n_wires - 1 - case.readout[0]}")

    def output(circuit):
        state.set_zero_state()
        circuit.update_quantum_state(state)
        return readout.get_expectation_value(state)

    def gradient(_):
        errors = np.array([output(circuit) for circuit in circuits]) - labels
        jacobians = np.array([circuit.backprop(readout) for circuit in circuits])
        return np.mean(errors**2), 2 * errors @ jacobians / len(errors)

    return gradient


PEERS = {
    "JAX": plain_jax,
    "PennyLane": pennylane_jax,
    "TensorCircuit": tensorcircuit,
    "Lightning": lightning,
    "Qulacs": qulacs_backprop,
    "Reduced JAX": reduced_jax,
}
