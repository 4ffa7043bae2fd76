import subprocess
import sys
import types

import cirq
import cvxpy
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import qutip
from inputs.samples import density_matrices, unit_vectors
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.quantum_info import DensityMatrix, Statevector
from scipy import sparse

from qexpress.inputs.states import as_states
from qexpress.support.errors import InputError, QexpressWarning, TooLargeError

STATES = unit_vectors(5, 8)


def test_a_clean_batch_is_not_copied():
    assert as_states(STATES) is STATES
    mixed = density_matrices(5, 4)
    assert as_states(mixed) is mixed


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        list,
        iter,
        np.asfortranarray,
        np.ma.array,
        jnp.asarray,
        pd.DataFrame,
        sparse.csr_array,
        sparse.coo_matrix,
        lambda states: states.astype(np.complex64),
        lambda states: states.astype(">c16"),
        lambda states: states[:, :, None],
        lambda states: pd.DataFrame(states).astype(str),
        lambda states: pd.Series(list(states)),
        lambda states: [sparse.csr_array(state[None]) for state in states],
        lambda states: [qutip.Qobj(state) for state in states],
        lambda states: [qutip.Qobj(state).dag() for state in states],
        lambda states: [cirq.quantum_state(state, qid_shape=(2, 2, 2)) for state in states],
    ],
)
def test_containers_give_the_same_batch(convert):
    batch = as_states(convert(STATES))
    assert batch.dtype == np.complex128
    assert batch.flags.c_contiguous
    assert_allclose(batch, STATES, atol=1e-6)
    assert_allclose(np.linalg.norm(batch, axis=1), 1, atol=1e-14)


def test_a_tensor_that_numpy_cannot_convert(monkeypatch):
    class Tensor:
        def __init__(self, values):
            self.values = values

        def __array__(self, *args, **kwargs):
            raise RuntimeError("Can't call numpy() on Tensor that requires grad.")

        def to_dense(self):
            return self

        def numpy(self, *, force=False):
            return self.values if force else self.__array__()

    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(Tensor=Tensor))
    assert_allclose(as_states(Tensor(STATES)), STATES)
    assert_allclose(as_states([Tensor(state) for state in STATES]), STATES)


def test_one_state_is_a_batch_of_one():
    assert as_states([0, 1]).shape == (1, 2)
    assert as_states(STATES[:1]).shape == (1, 8)
    assert as_states(qutip.basis(4, 1)).shape == (1, 4)
    assert as_states(qutip.fock_dm(4, 1)).shape == (1, 4, 4)


@pytest.mark.parametrize("n_qubits", [1, 3, 11, 17])
@pytest.mark.parametrize("style", ["{:.4f}", "{:.4g}"])
def test_four_printed_digits_are_renormalised(n_qubits, style):
    # Every amplitude of a uniform superposition is rounded the same way: the worst case.
    part = float(style.format(2 ** (-(n_qubits + 1) / 2)))
    printed = np.full((1, 2**n_qubits), part * (1 + 1j))
    assert_allclose(np.linalg.norm(as_states(printed)), 1)
    assert printed[0, 0] == part * (1 + 1j)


@pytest.mark.parametrize("scale", [3, 1e-200, 1e200])
def test_normalize_rescales_on_request(scale):
    assert_allclose(as_states(scale * STATES, normalize=True), STATES)


@pytest.mark.parametrize(
    ("states", "message"),
    [
        ([[1, 0], [0, 2]], r"states\[1\] \(row 2.*norm 2.*normalize=True \(--normalize\)"),
        ([[1, 0], [0, 1.002]], "norm 1.002"),
        ([[1, 0], [0, np.nan]], r"states\[1\].*NaN"),
        ([[1, 0], [np.inf, 0]], r"states\[1\].*infinity"),
        ([[1, 0], [0, 1], [0, 0]], r"states\[2\].*all zeros"),
        ([[1, 0, 0]], "power of two.*received 3"),
        ([[1]], "power of two"),
        ([[1, 0], [1, 0, 0, 0]], r"states\[1\] has shape \(4,\)"),
        ([[1, 0], [0, "up"]], r"states\[1\] must be numeric; received 'up'"),
        ([], "at least one state"),
        ({"states": STATES}, "must be numeric"),
        (STATES.T, "transpose"),
        (np.eye(2) / 2, r"rho\[None\]"),
        (np.ones((2, 2, 4)), r"\(N, d, d\)"),
        (np.ma.masked_equal([[1, 0], [0, 9]], 9), r"states\[1\] is masked"),
        ([np.eye(2)], "trace is 2.*normalize=True"),
        ([[[0.5, 0.5], [0, 0.5]]], "Hermitian"),
        ([np.eye(2) / 2, np.diag([1.4, -0.4])], r"states\[1\].*far from.*-0.4"),
        (qutip.to_super(qutip.sigmax()), "'super'"),
    ],
)
def test_bad_states_are_refused_with_the_cause(states, message):
    with pytest.raises(InputError, match=message):
        as_states(states)


def test_tomography_noise_is_projected_to_the_nearest_state():
    basis, _ = np.linalg.qr(unit_vectors(4, 4))
    measured = (basis * [0.9, 0.125, 0.005, -0.03]) @ basis.conj().T
    with pytest.warns(QexpressWarning, match="-0.03"):
        (repaired,) = as_states([measured])
    nearest = cvxpy.Variable((4, 4), hermitian=True)
    distance = cvxpy.Minimize(cvxpy.norm(nearest - measured, "fro"))
    cvxpy.Problem(distance, [nearest >> 0, cvxpy.trace(nearest) == 1]).solve()
    assert_allclose(repaired, nearest.value, atol=1e-4)


@pytest.mark.filterwarnings("error")
def test_rounded_pure_density_matrices_are_repaired_silently():
    exact = STATES[:, :, None] * STATES[:, None].conj()
    repaired = as_states(exact.round(4))
    assert_allclose(repaired, exact, atol=5e-4)
    assert np.linalg.eigvalsh(repaired).min() > -1e-14
    assert_allclose(np.trace(repaired, axis1=1, axis2=2), 1)
    assert_allclose(as_states(7 * exact, normalize=True), exact)


def test_qiskit_qubit_zero_becomes_the_most_significant_bit():
    circuit = QuantumCircuit(3)
    circuit.reset(0)
    circuit.x(0)
    expected = np.eye(8)[[0b100]]
    vector, matrix = Statevector(circuit), DensityMatrix(circuit)
    circuit.measure_all()
    assert_allclose(as_states(circuit), expected)
    assert_allclose(as_states([vector, circuit]), expected[[0, 0]])
    assert_allclose(as_states(matrix)[0], expected.T @ expected)
    assert circuit.count_ops()["measure"] == 3


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda circuit: circuit.measure(0, 0), "'measure' in mid-circuit"),
        (lambda circuit: circuit.reset(0), "'reset' in mid-circuit"),
        (lambda circuit: circuit.rx(Parameter("t"), 0), "unbound"),
    ],
)
def test_circuits_without_one_final_state_are_refused(step, message):
    circuit = QuantumCircuit(1, 1)
    circuit.h(0)
    step(circuit)
    circuit.h(0)
    with pytest.raises(InputError, match=message):
        as_states(circuit)


def test_a_wide_circuit_is_refused_before_it_is_run():
    with pytest.raises(TooLargeError, match="127 qubits"):
        as_states(QuantumCircuit(127))


def test_cirq_idle_qubits_are_put_back_or_reported():
    first, _, last = cirq.LineQubit.range(3)
    circuits = [cirq.Circuit(cirq.X(first)), cirq.Circuit(cirq.X(last), cirq.measure(last))]
    assert_allclose(as_states(circuits), np.eye(8)[[0b100, 0b001]])
    with pytest.raises(InputError, match="idle qubits"):
        as_states(cirq.Simulator().simulate(circuits[1][:1]))
    result = cirq.DensityMatrixSimulator().simulate(circuits[0])
    assert_allclose(as_states(result), [np.diag([0, 1])])


def test_checking_states_imports_no_framework():
    script = (
        "import sys, qexpress.inputs.labels, qexpress.inputs.states as s; s.as_states([(0, 1)]);"
        "print({'scipy', 'pandas', 'h5py', 'qiskit', 'cirq', 'qutip', 'jax'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
