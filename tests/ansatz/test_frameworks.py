"""Losses and gradients against each framework's own simulator."""

import cirq
import numpy as np
import pennylane as qml
import pytest
import sympy
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector, library
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Operator, SparsePauliOp, random_clifford, random_unitary

import qexpress as qx

TERMS = {"ZIXI": 0.7, "IYYZ": -0.4, "XIII": 0.2, "IIII": 0.3}


def data(n_qubits, n_states=5):
    return qx.states.haar(n_qubits, n_states, seed=1), np.linspace(-0.5, 0.8, n_states)


def assert_matches(ansatz, operator_at, n_qubits=4):
    """`operator_at` gives U^† H U. Differences of eighth order are exact to about 1e-13."""
    rng, (states, labels) = np.random.default_rng(2), data(n_qubits)
    point, direction = rng.normal(size=(2, ansatz.n_parameters))
    direction /= np.linalg.norm(direction)

    def loss(step):
        outputs = np.vecdot(states, states @ operator_at(point + step * direction).T).real
        return np.mean((outputs - labels) ** 2)

    weights = enumerate((4 / 5, -1 / 5, 4 / 105, -1 / 280), start=1)
    slope = sum(w * (loss(k * 0.004) - loss(-k * 0.004)) for k, w in weights) / 0.004
    value, gradient = ansatz.loss_and_gradient(point, states, labels)
    assert value == pytest.approx(loss(0), abs=1e-12)
    assert gradient @ direction == pytest.approx(slope, abs=1e-10)


def randomly_parametrised(seed):
    """Standard gates on up to three qubits, with shared parameters in linear expressions."""
    rng, theta, circuit = np.random.default_rng(seed), ParameterVector("t", 12), QuantumCircuit(4)
    for step in random_circuit(4, 10, max_operands=3, seed=seed).data:
        picks = rng.integers(12, size=(len(step.params), 2))
        angles = [rng.normal() * theta[a] - theta[b] / 2 + rng.normal() for a, b in picks]
        gate = type(step.operation)(*angles) if angles else step.operation
        circuit.append(gate, step.qubits)
    return circuit


def unusual_qiskit_gates():
    a, b = Parameter("b"), Parameter("a")
    circuit = QuantumCircuit(4)
    circuit.unitary(random_unitary(4, seed=0), [2, 0])
    circuit.append(
        library.PauliEvolutionGate(SparsePauliOp(["XYZY", "IIZI"], [1, 0.3]), a), range(4)
    )
    circuit.append(library.RYGate(b).control(2, ctrl_state=1, annotated=True), [3, 0, 1])
    circuit.crx(a + b, 1, 3, ctrl_state=0)
    circuit.barrier()
    circuit.append(random_clifford(3, seed=0), [1, 3, 2])
    circuit.unitary(random_unitary(8, seed=0), [2, 0, 3])
    return circuit


QISKIT = {
    "efficient_su2": lambda: library.efficient_su2(4, reps=2),
    "real_amplitudes": lambda: library.real_amplitudes(4, entanglement="full"),
    "qaoa": lambda: library.qaoa_ansatz(SparsePauliOp(["ZZII", "IZZI", "ZIZZ"], [1, -2, 0.5]), 2),
    "excitation_preserving": lambda: library.excitation_preserving(4, "fsim", reps=1),
    "no entanglers": lambda: library.n_local(4, ["rx", "rz"], [], reps=1),
    "unusual": unusual_qiskit_gates,
} | {f"random {seed}": lambda seed=seed: randomly_parametrised(seed) for seed in range(4)}


@pytest.mark.parametrize("name", QISKIT)
def test_qiskit(name):
    circuit = QISKIT[name]()
    observable = SparsePauliOp([string[::-1] for string in TERMS], list(TERMS.values()))

    def operator_at(point):
        unitary = Operator(circuit.assign_parameters(point))
        return (unitary.adjoint() @ Operator(observable) @ unitary).reverse_qargs().data

    assert_matches(qx.Ansatz.from_qiskit(circuit, observable), operator_at)


def qaoa_layers(weights):
    cost = qml.Hamiltonian([1, -2, 0.5], [qml.Z(0) @ qml.Z(1), qml.Z(1) @ qml.Z(3), qml.Z(2)])
    for gamma, beta in weights:
        qml.qaoa.cost_layer(gamma, cost)
        qml.qaoa.mixer_layer(beta, qml.qaoa.x_mixer(range(4)))


def unusual_pennylane_gates(w):
    qml.U3(w[0], 0.3, w[1] - 2 * w[2], 1)
    qml.CRot(w[1], w[2], 0.1, [2, 0])
    qml.DoubleExcitation(w[3], [3, 1, 0, 2])
    qml.ctrl(qml.RY(w[0] + 1, 2), [0, 3], [0, 1])
    qml.adjoint(qml.IsingXY(w[4], [1, 2]))
    qml.PauliRot(w[2] / 3, "XYZ", [3, 0, 1])
    qml.Toffoli([0, 2, 1])
    qml.QubitUnitary(random_unitary(4, seed=0).data, [3, 1])
    qml.ControlledPhaseShift(w[4], [0, 1])
    qml.SingleExcitationPlus(w[1], [2, 3])
    qml.RX(0.4, 0)


PENNYLANE = {
    "StronglyEntanglingLayers": (lambda w: qml.StronglyEntanglingLayers(w, range(4)), (2, 4, 3)),
    "SimplifiedTwoDesign": (
        lambda w: qml.SimplifiedTwoDesign(w[:4], w[4:].reshape(2, 3, 2), range(4)),
        (16,),
    ),
    "qaoa": (qaoa_layers, (2, 2)),
    "random": (lambda w: qml.RandomLayers(w, range(4), seed=3), (2, 6)),
    "unusual": (unusual_pennylane_gates, (5,)),
}


@pytest.mark.parametrize("name", PENNYLANE)
def test_pennylane(name):
    (layers, shape), (states, labels) = PENNYLANE[name], data(4)
    observable = sum(c * qml.pauli.string_to_pauli_word(string) for string, c in TERMS.items())

    def circuit(weights, states=None):
        if states is not None:
            qml.StatePrep(states, range(4))
        layers(weights)
        return qml.expval(observable)

    qnode = qml.QNode(circuit, qml.device("default.qubit", wires=4))
    weights = qml.numpy.array(np.random.default_rng(0).normal(size=shape))
    slope = qml.grad(lambda w: qml.numpy.mean((qnode(w, states) - labels) ** 2))
    loss, gradient = qx.Ansatz.from_pennylane(qnode, weights).loss_and_gradient(
        weights, states, labels
    )
    assert loss == pytest.approx(np.mean((qnode(weights, states) - labels) ** 2), abs=1e-12)
    assert gradient.shape == shape
    assert np.abs(gradient - slope(weights)).max() < 1e-12


def test_pennylane_with_several_arrays_and_named_wires():
    @qml.qnode(qml.device("default.qubit", wires=["c", "a", "b"]))
    def qnode(first, rest):
        qml.SimplifiedTwoDesign(first, rest, ["a", "b", "c"])
        return qml.expval(qml.Hermitian(np.array([[1, 2j], [-2j, 0]]), "c"))

    rng = np.random.default_rng(0)
    weights = rng.normal(size=3), rng.normal(size=(1, 2, 2))
    loss, gradient = qx.Ansatz.from_pennylane(qnode, weights).loss_and_gradient(
        weights, np.eye(8)[:1], [0.1]
    )
    assert loss == pytest.approx((qnode(*weights) - 0.1) ** 2, abs=1e-12)
    assert [part.shape for part in gradient] == [(3,), (1, 2, 2)]


@pytest.mark.parametrize("qubits", [cirq.LineQubit.range(4), cirq.GridQubit.rect(2, 2)])
def test_cirq(qubits):
    (a, b, c), (p, q, r, s) = sympy.symbols("a b c"), qubits
    circuit = cirq.Circuit(
        [cirq.rx(a)(p), cirq.ry(2 * b - c + 1)(q), cirq.Z(r) ** c, cirq.H(s) ** a],
        [cirq.CNOT(s, p) ** b, cirq.CZ(q, r) ** (a / 2), cirq.ISWAP(p, r) ** c],
        [cirq.SWAP(q, s) ** a, cirq.XX(p, q) ** b, cirq.YY(r, s) ** c, cirq.ZZ(s, p) ** (a + b)],
        [cirq.FSimGate(a, b)(r, q), cirq.PhasedXPowGate(phase_exponent=a, exponent=c)(p)],
        [cirq.rz(b)(s).controlled_by(p), cirq.ry(c)(q).controlled_by(r), cirq.TOFFOLI(r, p, q)],
        [cirq.PauliStringPhasor(cirq.X(p) * cirq.Y(r) * cirq.Z(s), exponent_neg=b), cirq.T(q)],
    )
    observable = sum(w * cirq.DensePauliString(string).on(*qubits) for string, w in TERMS.items())
    ansatz = qx.Ansatz.from_cirq(circuit + cirq.measure(p), observable)

    def operator_at(point):
        values = dict(zip(ansatz.parameter_names, point, strict=True))
        unitary = cirq.resolve_parameters(circuit, values).unitary(qubits)
        return unitary.conj().T @ observable.matrix(qubits) @ unitary

    assert ansatz.parameter_names == ("a", "b", "c")
    assert_matches(ansatz, operator_at)


def test_qasm_inputs_keep_the_order_of_their_declaration(tmp_path):
    (path := tmp_path / "own.qasm").write_text(
        'OPENQASM 3; include "stdgates.inc"; input float[64] w; // input float q;\n'
        "input angle a; qubit[1] q; ry(2 * w) q[0]; rx(a) q[0];"
    )
    ansatz = qx.Ansatz.from_qasm(path, "Z")
    assert ansatz.parameter_names == ("w", "a")
    loss, _ = ansatz.loss_and_gradient([0.3, 0.2], [[1, 0]], [0])
    assert loss == pytest.approx((np.cos(0.6) * np.cos(0.2)) ** 2)


def in_qiskit(step):
    circuit, t = QuantumCircuit(2, 1), Parameter("t")
    step(circuit, t)
    circuit.ry(t, 0)
    return qx.Ansatz.from_qiskit(circuit, "ZI")


def in_pennylane(step):
    def circuit(w):
        step(w)
        qml.RY(w[0], 0)
        return qml.expval(qml.Z(0))

    return qx.Ansatz.from_pennylane(qml.QNode(circuit, qml.device("default.mixed", 2)), [0.1, 0.2])


def in_cirq(step):
    t, q = sympy.Symbol("t"), cirq.LineQubit(0)
    return qx.Ansatz.from_cirq(cirq.Circuit(step(q, t), cirq.ry(t)(q)), cirq.Z(q))


@pytest.mark.parametrize(
    ("read", "step", "message"),
    [
        (in_qiskit, lambda c, t: c.measure(0, 0), "'measure'.*not a unitary"),
        (in_qiskit, lambda c, t: c.reset(1), "'reset'.*not a unitary"),
        (in_qiskit, lambda c, t: c.rx(t * t, 0), "'rx'.*linear"),
        (in_qiskit, lambda c, t: c.r(t.sin(), 1, 0), "'r'.*linear"),
        (in_qiskit, lambda c, t: c.rx(abs(t), 0), "'rx'.*linear"),
        (in_qiskit, lambda c, t: c.rx(np.nan, 0), "finite"),
        (
            in_qiskit,
            lambda c, t: c.append(library.PauliEvolutionGate(SparsePauliOp(["X", "Z"]), t), [0]),
            "PauliEvolution.*no exact decomposition",
        ),
        (in_pennylane, lambda w: qml.measure(0), "Measure.*not a unitary"),
        (in_pennylane, lambda w: qml.BitFlip(0.1, 0), "BitFlip.*not a unitary"),
        (in_pennylane, lambda w: qml.BasisState([1, 0], [0, 1]), "BasisState.*preparation"),
        (in_pennylane, lambda w: qml.RX(w[0] * w[1], 0), "RX.*linear"),
        (in_pennylane, lambda w: qml.RZ(np.clip(w[1], -4, 4), 0), "RZ.*linear"),
        (in_pennylane, lambda w: qml.QubitUnitary(qml.RX(w[1], 0).matrix(), 0), "linear|same"),
        (in_cirq, lambda q, t: cirq.measure(q), "Measure.*not a unitary"),
        (in_cirq, lambda q, t: cirq.depolarize(0.1)(q), "depolarize.*not a unitary"),
        (in_cirq, lambda q, t: cirq.rx(t**2)(q), "Rx.*linear"),
        (in_cirq, lambda q, t: cirq.rx(sympy.sin(t))(q), "Rx.*linear"),
    ],
)
def test_refusals_name_the_gate(read, step, message):
    with pytest.raises(qx.InputError, match=message):
        read(step)
