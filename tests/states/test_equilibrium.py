import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp
from scipy import linalg

from qexpress import states
from qexpress.support.errors import InputError, TooLargeError


def chain(n_qubits, periodic, **patterns):
    terms = [
        (pattern, [n_qubits - 1 - (k + j) % n_qubits for j in range(len(pattern))], weight)
        for pattern, weight in patterns.items()
        for k in range(n_qubits if periodic else n_qubits - len(pattern) + 1)
    ]
    return SparsePauliOp.from_sparse_list(terms, n_qubits).to_matrix()


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("n_qubits", [3, 6])
@pytest.mark.parametrize(
    ("make", "n_couplings", "patterns"),
    [
        (states.ising, 1, lambda h: {"ZZ": -1, "X": -h}),
        (states.xxz, 1, lambda delta: {"XX": 1, "YY": 1, "ZZ": delta}),
        (states.cluster_ising, 2, lambda h1, h2: {"ZXZ": -1, "X": -h1, "XX": -h2}),
    ],
)
def test_ground_states_have_the_lowest_energy(make, n_couplings, patterns, n_qubits, periodic):
    family = make(n_qubits, periodic=periodic)
    special = np.outer([0, 1, -1], np.ones(n_couplings))
    couplings = np.vstack([special, np.random.default_rng(0).uniform(-2, 2, (4, n_couplings))])
    for row, state in zip(couplings, states.ground_states(family, couplings), strict=True):
        truth = chain(n_qubits, periodic, **patterns(*row))
        np.testing.assert_allclose(family.hamiltonian(row).toarray(), truth, 0, 1e-14)
        assert np.linalg.norm(state) == pytest.approx(1)
        np.testing.assert_allclose(truth @ state, linalg.eigvalsh(truth)[0] * state, 0, 1e-10)


def test_ising_chain_stays_a_cat_state_as_its_gap_closes():
    # The gap is about h**12, so these fields run from a clear gap to one far below rounding.
    family, fields = states.ising(12), [1.5, 1, 0.5, 0.3, 0.25, 0.2, 0.1, 1e-3, 0]
    batch = states.ground_states(family, fields)
    for field, state in zip(fields, batch, strict=True):
        free_fermion_energy = -linalg.svdvals(field * np.eye(12) + np.eye(12, k=1)).sum()
        energy = np.vdot(state, family.hamiltonian(field) @ state)
        assert energy == pytest.approx(free_fermion_energy, abs=1e-10)
        np.testing.assert_allclose(state, state[::-1], 0, 1e-12)
    np.testing.assert_allclose(batch[-1, [0, -1]], 0.5**0.5)


def test_a_degenerate_level_gives_one_state_however_the_rest_is_arranged():
    family = states.Family({"YII": 1}, [{"YXZ": 0.3, "IXZ": 0.3, "YZY": 0.1, "IZY": 0.1}])
    couplings = [0, 0.5, 1, -1.7]  # They move only the levels with Y = +1 on qubit 0.
    batch = states.ground_states(family, couplings)
    np.testing.assert_allclose(batch, batch[[0] * 4], 0, 1e-12)
    np.testing.assert_array_equal(batch[2:], states.ground_states(family, couplings[2:]))


def test_a_zero_hamiltonian_has_a_ground_state():
    (state,) = states.ground_states(states.Family({"X": 0}, ["Z"]), [0])
    assert np.linalg.norm(state) == pytest.approx(1)


def test_thermal_states():
    terms = {"XY": 0.5, "ZI": -1.0, "IX": 0.3}
    hamiltonian = SparsePauliOp.from_list(terms.items()).to_matrix()
    hot, warm, cold = states.thermal(terms, [0, 1.3, 1e6])
    weight, ground = linalg.expm(-1.3 * hamiltonian), linalg.eigh(hamiltonian)[1][:, 0]
    np.testing.assert_allclose(hot, np.eye(4) / 4, 0, 1e-14)
    np.testing.assert_allclose(warm, weight / weight.trace(), 0, 1e-14)
    np.testing.assert_allclose(cold, np.outer(ground, ground.conj()), 0, 1e-14)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: states.ground_states("ising", [1]), "must be a Family"),
        (lambda: states.ground_states(states.ising(3), []), r"shape \(N,\)"),
        (lambda: states.ground_states(states.ising(3), [1, np.nan]), r"couplings\[1\]"),
        (lambda: states.ground_states(states.ising(3), [1j]), "must be real"),
        (lambda: states.ground_states(states.cluster_ising(3), [1, 2]), r"shape \(N, 2\)"),
        (lambda: states.cluster_ising(2), "at least 3"),
        (lambda: states.Family("ZZ", ["X"]), r"terms\[0\]"),
        (lambda: states.Family("ZZ", "XI"), "list of operators"),
        (lambda: states.Family("ZZ", []), "received none"),
        (lambda: states.Family("ZZ", ["XI"], symmetries=["XX", "ZI"]), r"symmetries\[0\]"),
        (lambda: states.Family("ZZ", ["XI"], symmetries=[{"XX": 2}]), "square to 1"),
        (lambda: states.thermal("Z", [1, -1]), r"betas\[1\]"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_too_large():
    with pytest.raises(TooLargeError):
        states.ising(50)
    with pytest.raises(TooLargeError):
        states.thermal("Z" * 18, [1])
