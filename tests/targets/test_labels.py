"""Each direct formula against QuTiP, Qiskit or a closed form."""

import tracemalloc
from functools import reduce
from itertools import combinations

import numpy as np
import pytest
import qutip
from qiskit import quantum_info as qi

from qexpress import states, targets

TERMS = {"XZI": 0.7, "IYZ": -1.3, "ZII": 0.4}
MATRIX = qi.SparsePauliOp.from_list(TERMS.items()).to_matrix()
PURE, MIXED = states.haar(3, 4, seed=1), states.mixed(3, 4, rank=3, seed=2)

both_kinds = pytest.mark.parametrize("batch", [PURE, MIXED], ids=["pure", "mixed"])


def density(state):
    qubits = [2] * int(np.log2(len(state)))
    matrix = state if state.ndim == 2 else np.outer(state, state.conj())
    return qutip.Qobj(matrix, dims=[qubits, qubits])


def assert_labels(target, batch, truth, atol=1e-12):
    labels = target(batch)
    assert labels.dtype == np.float64
    np.testing.assert_allclose(labels, [truth(density(state)) for state in batch], 0, atol)


@both_kinds
@pytest.mark.parametrize("operator", [TERMS, MATRIX], ids=["sparse", "dense"])
def test_observable_and_variance(batch, operator):
    truth = qutip.Qobj(MATRIX, dims=[[2] * 3] * 2)
    assert_labels(targets.Observable(operator), batch, lambda rho: qutip.expect(truth, rho))
    assert_labels(targets.Variance(operator), batch, lambda rho: qutip.variance(truth, rho))


@both_kinds
def test_magnetization(batch):
    def truth(rho):
        return np.mean([qutip.expect(qutip.sigmaz(), rho.ptrace(k)) for k in range(3)])

    assert_labels(targets.Magnetization(3), batch, truth)


@both_kinds
@pytest.mark.parametrize("subsystem", [[0], [2], [2, 0], [1, 2], [0, 1, 2]])
@pytest.mark.parametrize("order", [2, 3, 4, 5])
def test_moments(batch, subsystem, order):
    mask = [qubit in subsystem for qubit in range(3)]
    assert_labels(
        targets.RenyiMoment(3, order, subsystem),
        batch,
        lambda rho: (rho.ptrace(subsystem) ** order).tr(),
    )
    assert_labels(
        targets.PartialTransposeMoment(3, order, subsystem),
        batch,
        lambda rho: (qutip.partial_transpose(rho, mask) ** order).tr(),
    )


@pytest.mark.parametrize("order", [2, 3])
def test_half_of_a_bell_pair_has_entropy_log_two(order):
    target = targets.RenyiMoment(2, order, [1])
    np.testing.assert_allclose(target.entropy(target([[0.5**0.5, 0, 0, 0.5**0.5]])), np.log(2))


@both_kinds
def test_purity(batch):
    assert_labels(targets.Purity(3), batch, lambda rho: rho.purity())


@pytest.mark.parametrize(("given", "batch"), [(PURE[0], PURE), (PURE[0], MIXED), (MIXED[0], PURE)])
def test_fidelity(given, batch):
    truth = [qi.state_fidelity(given, state) for state in batch]
    np.testing.assert_allclose(targets.Fidelity(given)(batch), truth, 0, 1e-12)


@both_kinds
def test_overlap(batch):
    others = states.haar(3, 4, seed=3)
    truth = [qi.state_fidelity(a, b) for a, b in zip(batch, others, strict=True)]
    np.testing.assert_allclose(targets.Overlap(3)(states.pairs(batch, others)), truth, 0, 1e-12)


def test_meyer_wallach():
    def truth(rho):
        return 2 * np.mean([qutip.entropy_linear(rho.ptrace(k)) for k in range(3)])

    assert_labels(targets.MeyerWallach(3), PURE, truth)


@pytest.mark.parametrize("subsystem", [[1], [0, 2], [1, 2], [0, 1, 2]])
def test_concentratable_entanglement(subsystem):
    subsets = [part for size in (1, 2, 3) for part in combinations(subsystem, size)]

    def truth(rho):
        return 1 - (1 + sum(rho.ptrace(part).purity() for part in subsets)) / 2 ** len(subsystem)

    assert_labels(targets.ConcentratableEntanglement(3, subsystem), PURE, truth)


def test_concentratable_entanglement_of_a_w_state():
    w_state = np.zeros(2**10)
    w_state[2 ** np.arange(10)] = 10**-0.5
    np.testing.assert_allclose(targets.ConcentratableEntanglement(10)([w_state]), 9 / 20)


@pytest.mark.parametrize(("n_qubits", "n_states"), [(1, 3), (2, 3), (5, 70), (8, 3), (10, 2)])
def test_concentratable_entanglement_is_one_less_the_mean_purity(n_qubits, n_states):
    batch = states.haar(n_qubits, n_states, seed=6)
    tensors, purities = batch.reshape(n_states, *[2] * n_qubits), []
    for size in range(n_qubits + 1):
        for part in combinations(range(1, n_qubits + 1), size):
            blocks = np.moveaxis(tensors, part, range(1, size + 1)).reshape(n_states, 2**size, -1)
            purities.append((np.linalg.svdvals(blocks) ** 4).sum(axis=1))
    labels = targets.ConcentratableEntanglement(n_qubits)(batch)
    np.testing.assert_allclose(labels, 1 - np.mean(purities, axis=0), 0, 1e-14)


def test_squared_concurrence():
    pairs = states.haar(2, 4, seed=4)
    truth = [qi.concurrence(state) ** 2 for state in pairs]
    np.testing.assert_allclose(targets.SquaredConcurrence()(pairs), truth)
    truth = [qi.concurrence(qi.Statevector(state, dims=(4, 2))) ** 2 for state in PURE]
    np.testing.assert_allclose(targets.SquaredConcurrence(3, [0])(PURE), truth)


@both_kinds
def test_stabilizer_purity(batch):
    def truth(rho):
        state = qi.DensityMatrix(rho.full())
        return sum(state.expectation_value(pauli).real ** 4 for pauli in qi.pauli_basis(3)) / 8

    assert_labels(targets.StabilizerPurity(3), batch, truth)


@pytest.mark.parametrize(("n_qubits", "n_states"), [(1, 3), (2, 5000), (4, 3), (7, 3)])
def test_stabilizer_purity_of_vectors_is_that_of_their_matrices(n_qubits, n_states):
    batch, target = states.haar(n_qubits, n_states, seed=7), targets.StabilizerPurity(n_qubits)
    np.testing.assert_allclose(target(batch), target(batch[:, :, None] * batch[:, None].conj()))


def test_stabilizer_purity_of_t_states_survives_a_clifford_circuit():
    t_states = reduce(np.kron, [np.array([1, 1j**0.5]) / 2**0.5] * 9)
    scrambled = qi.Statevector(t_states).evolve(qi.random_clifford(9, seed=0).to_circuit())
    np.testing.assert_allclose(targets.StabilizerPurity(9)([scrambled.data]), 0.75**9)


def test_twenty_qubits():
    # cos|0...0> + sin|1...1> has the Schmidt weights 0.36 and 0.64 across every cut.
    cat = np.zeros((1, 2**20), complex)
    cat[0, [0, -1]] = 0.6, 0.8
    for target, truth in [
        (targets.Magnetization(20), 0.36 - 0.64),
        (targets.Observable("X" * 20), 0.96),
        (targets.Variance("X" * 20), 1 - 0.96**2),
        (targets.RenyiMoment(20, 3, range(3, 20)), 0.36**3 + 0.64**3),
        (targets.PartialTransposeMoment(20, 4, [4, 9]), (0.36**2 + 0.64**2) ** 2),
        (targets.MeyerWallach(20), 0.96**2),
        (targets.ConcentratableEntanglement(20, [2, 7]), 0.75 * 2 * 0.36 * 0.64),
        (targets.Purity(20), 1),
    ]:
        np.testing.assert_allclose(target(cat), truth, err_msg=repr(target))


def test_a_large_batch_is_labelled_in_little_memory():
    batch = states.haar(2, 500_001, seed=5)
    tracemalloc.start()
    labels = targets.RenyiMoment(2, 2, [0])(batch)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < batch.nbytes
    determinants = batch[:, 0] * batch[:, 3] - batch[:, 1] * batch[:, 2]
    np.testing.assert_allclose(labels, 1 - 2 * abs(determinants) ** 2)
