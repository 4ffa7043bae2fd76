"""One ansatz's loss and gradient in PennyLane under `jax.jit`, in Lightning and in Qulacs.

Each takes (layers, observable, weights, states, labels), and gives weights -> (loss, gradient).
Whatever does not depend on the weights is made beforehand, and is not timed.
"""

import numpy as np
import pennylane as qml


def native_gates(layers, weights) -> list:
    """The circuit in one-qubit rotations and CNOTs. Each weight is one angle, in order."""
    tape = qml.tape.make_qscript(layers)(weights)
    return qml.transforms.decompose(tape, gate_set={"RX", "RY", "RZ", "CNOT"})[0][0].operations


def _order(layers, weights) -> np.ndarray:
    """Which weight each rotation takes."""
    numbered = np.arange(weights.size, dtype=float).reshape(weights.shape)
    return np.array([int(g.data[0]) for g in native_gates(layers, numbered) if g.data])


def _result(outputs, jacobian, labels, order, shape):
    errors, gradient = np.array(outputs) - labels, np.zeros(len(order))
    gradient[order] = 2 * errors @ np.array(jacobian) / len(errors)
    return np.mean(errors**2), gradient.reshape(shape)


def pennylane_jax(layers, observable, weights, states, labels):
    """Backpropagation on `default.qubit`, with all states broadcast in one compiled call."""
    import jax

    jax.config.update("jax_enable_x64", True)
    wires = range(states.shape[1].bit_length() - 1)

    @qml.qnode(qml.device("default.qubit", wires), interface="jax", diff_method="backprop")
    def outputs(weights, states):
        qml.StatePrep(states, wires, validate_norm=False)
        layers(weights)
        return qml.expval(observable)

    step = jax.jit(jax.value_and_grad(lambda w, x, y: ((outputs(w, x) - y) ** 2).mean()))
    data = jax.numpy.asarray(states), jax.numpy.asarray(labels)
    return lambda weights: jax.block_until_ready(step(weights, *data))


def lightning(layers, observable, weights, states, labels):
    """Adjoint differentiation in C++, with tapes sent straight to the device."""
    wires = range(states.shape[1].bit_length() - 1)
    device, order = qml.device("lightning.qubit", wires), _order(layers, weights)
    config = device.setup_execution_config(qml.devices.ExecutionConfig(gradient_method="adjoint"))
    starts, readout = [qml.StatePrep(state, wires) for state in states], [qml.expval(observable)]
    trainable = list(range(1, 1 + len(order)))

    def gradient(weights):
        gates = native_gates(layers, weights)
        tapes = [qml.tape.QuantumScript([s, *gates], readout, None, trainable) for s in starts]
        return _result(
            *device.execute_and_compute_derivatives(tapes, config), labels, order, weights.shape
        )

    return gradient


def qulacs(layers, observable, weights, states, labels):
    """Its adjoint method starts from |0...0>, so Hadamards and a diagonal gate load each state."""
    import qulacs as qs

    n_wires, order = states.shape[1].bit_length() - 1, _order(layers, weights)
    circuit, operator = qs.ParametricQuantumCircuit(n_wires), qs.Observable(n_wires)
    for wire in range(n_wires):
        circuit.add_H_gate(wire)
    # Its qubit 0 is the least significant, and its angles have the other sign.
    for gate in native_gates(layers, weights):
        qubits = [n_wires - 1 - wire for wire in gate.wires]
        if gate.data:
            getattr(circuit, f"add_parametric_{gate.name}_gate")(*qubits, 0.0)
        else:
            circuit.add_CNOT_gate(*qubits)
    for word, weight in observable.pauli_rep.items():
        operator.add_operator(weight, " ".join(f"{p} {n_wires - 1 - w}" for w, p in word.items()))
    every, root = list(range(n_wires)), 2 ** (n_wires / 2)
    loaders = [qs.gate.DiagonalMatrix(every, root * state) for state in states]
    state, image, room = (qs.QuantumState(n_wires) for _ in range(3))

    def gradient(weights):
        for number, angle in enumerate(weights.ravel()[order].tolist()):
            circuit.set_parameter(number, -angle)
        outputs, jacobian = [], []
        for loader in loaders:
            circuit.add_gate(loader, n_wires)
            state.set_zero_state()
            circuit.update_quantum_state(state)
            operator.apply_to_state(room, state, image)
            outputs.append(qs.state.inner_product(state, image).real)
            jacobian.append(circuit.backprop_inner_product(image))
            circuit.remove_gate(n_wires)
        return _result(outputs, -2 * np.array(jacobian), labels, order, weights.shape)

    return gradient


PEERS = {"PennyLane, jax.jit": pennylane_jax, "Lightning": lightning, "Qulacs": qulacs}
