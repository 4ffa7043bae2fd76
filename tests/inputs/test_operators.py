from itertools import product

import cirq
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
import qutip
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator, Pauli, SparseObservable, SparsePauliOp
from scipy import sparse

from qexpress.inputs.operators import as_operator
from qexpress.inputs.states import as_states
from qexpress.support.errors import InputError, TooLargeError

X, Y, Z = np.array([[0, 1], [1, 0]]), np.array([[0, -1j], [1j, 0]]), np.diag([1, -1])
LINE = cirq.LineQubit.range(4)

# 0.5 Z_0 Y_2 + 2 X_2 on four qubits, of which 1 and 3 are idle.
MATRIX = np.kron(np.kron(0.5 * np.kron(Z, np.eye(2)), Y) + np.kron(np.eye(4), 2 * X), np.eye(2))
QISKIT = SparsePauliOp.from_sparse_list([("ZY", [0, 2], 0.5), ("X", [2], 2)], 4)
CIRQ = 0.5 * cirq.Y(LINE[2]) * cirq.Z(LINE[0]) + 2 * cirq.X(LINE[2])
PENNYLANE = 2 * qml.X(2) + 0.5 * qml.Y(2) @ qml.Z(0)
ONE = qutip.qeye(2)
QUTIP = 0.5 * qutip.tensor(qutip.sigmaz(), ONE, qutip.sigmay(), ONE) + 2 * qutip.tensor(
    ONE, ONE, qutip.sigmax(), ONE
)


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


@pytest.mark.parametrize(
    ("operator", "is_sparse"),
    [
        (MATRIX.tolist(), False),
        (jnp.asarray(MATRIX), False),
        (sparse.coo_matrix(MATRIX), True),
        ({"ZIYI": 0.5, "IIXI": 2}, True),
        ([("ZIYI", 0.5), ("IIXI", 1 + 1j), ("iixi", 1 - 1j)], True),
        (QISKIT, True),
        (SparseObservable(QISKIT), True),
        (Operator(QISKIT), False),
        (QUTIP, True),
        (QUTIP.to("dense"), False),
        (CIRQ, True),
        (PENNYLANE, True),
        (PENNYLANE.pauli_rep, True),
        (qml.Hamiltonian([2, 0.5], [qml.X(2), qml.Y(2) @ qml.Z(0)]), True),
        (qml.Hermitian(qml.matrix(PENNYLANE), wires=[2, 0]), True),
        (qml.SparseHamiltonian(sparse.csr_matrix(qml.matrix(PENNYLANE)), wires=[2, 0]), True),
    ],
    ids=lambda value: type(value).__name__,
)
def test_every_spelling_gives_the_same_matrix(operator, is_sparse):
    matrix = as_operator(operator, n_qubits=4)
    assert type(matrix) is (sparse.csr_array if is_sparse else np.ndarray)
    assert matrix.dtype == np.complex128
    assert_allclose(dense(matrix), MATRIX)


def test_single_strings_keep_their_sign_and_place():
    for operator in (Pauli("-ZI"), -cirq.Z(LINE[1]), -cirq.DensePauliString("IZ"), -qml.Z(1)):
        assert_allclose(dense(as_operator(operator)), -np.kron(np.eye(2), Z))


def test_each_framework_s_own_state_and_operator_give_the_same_label():
    circuit = QuantumCircuit(4)
    circuit.ry(0.3, 0)
    circuit.rx(0.9, 2)
    circuit.ry(1.4, 3)

    @qml.qnode(qml.device("default.qubit", wires=4))
    def pennylane_state():
        qml.RY(1.4, 3), qml.RX(0.9, 2), qml.RY(0.3, 0)
        return qml.state()

    def rotated(pauli, angle):
        return (-0.5j * angle * pauli).expm() * qutip.basis(2, 0)

    x, y = qutip.sigmax(), qutip.sigmay()
    gates = cirq.Circuit(cirq.ry(0.3)(LINE[0]), cirq.rx(0.9)(LINE[2]), cirq.ry(1.4)(LINE[3]))
    for state, operator in [
        (circuit, QISKIT),
        (gates, CIRQ),
        (cirq.Simulator().simulate(gates, qubit_order=LINE), CIRQ),
        (pennylane_state(), PENNYLANE),
        (qutip.tensor(rotated(y, 0.3), rotated(y, 0), rotated(x, 0.9), rotated(y, 1.4)), QUTIP),
    ]:
        (vector,) = as_states(state)
        for spelling in (operator, MATRIX):
            label = np.vdot(vector, as_operator(spelling, n_qubits=4) @ vector)
            assert_allclose(label, -0.5 * np.cos(0.3) * np.sin(0.9), atol=1e-6)


@pytest.mark.parametrize("n_qubits", [1, 2, 3])
def test_a_sum_of_all_strings_matches_qiskit(n_qubits):
    strings = ["".join(letters) for letters in product("IXYZ", repeat=n_qubits)]
    terms = list(zip(strings, np.random.default_rng(0).normal(size=len(strings)), strict=True))
    assert_allclose(
        dense(as_operator(terms)), SparsePauliOp.from_list(terms).to_matrix(), atol=1e-14
    )


def test_twenty_qubits_store_one_entry_a_row_for_each_flip_pattern():
    ising = {"I" * site + "ZZ" + "I" * (18 - site): 1 for site in range(19)}
    matrix = as_operator(ising | {"Y" + "I" * 19: 1})
    assert matrix.nnz == 2 * 2**20
    assert (matrix[1, 1], matrix[2**19, 0]) == (17, 1j)


def test_rounding_is_removed_from_a_nearly_hermitian_matrix():
    matrix = as_operator([[1, 1e-8], [0, -1]])
    assert (matrix == matrix.conj().T).all()


@pytest.mark.parametrize(
    ("operator", "message"),
    [
        (np.eye(4, k=1), r"Hermitian.*entry \(0, 1\)"),
        (sparse.eye_array(4, k=1), r"Hermitian.*entry \(0, 1\)"),
        (sparse.csr_array([[0, 0], [0, np.nan]]), r"operator\[1\].*NaN"),
        (np.eye(3), "power of two"),
        ({"ZZ": 1j}, "Hermitian.*'ZZ'"),
        ({"ZZ": 1, "X": 1}, "one length"),
        ({"ZZ": np.nan}, "finite"),
        ([(0.5, "ZZ")], r"such as \('ZI', 0.5\)"),
        ("Z0 Z1", "I, X, Y and Z"),
        ({}, "at least one term"),
        ("ZZZ", "2 qubits; it acts on 3"),
        (qml.Z(2), "2 qubits; it acts on 3"),
        (qml.Z("a"), "map_wires"),
        (cirq.Z(cirq.GridQubit(0, 1)), "LineQubit"),
        (qutip.basis(4, 0), "'ket'"),
        (object(), "Pauli string"),
    ],
)
def test_bad_operators_are_refused_with_the_cause(operator, message):
    with pytest.raises(InputError, match=message):
        as_operator(operator, n_qubits=2)


def test_a_pauli_sum_past_memory_is_refused():
    with pytest.raises(TooLargeError, match="60 qubits"):
        as_operator("Z" * 60)
