"""Each replica operator against the labels, and the algebra of targets."""

from functools import reduce

import numpy as np
import pytest

from qexpress import states, targets
from qexpress.hilbert.symmetric import symmetric_basis, symmetric_power

A, B = targets.Observable({"XZ": 0.7, "YI": -0.2}), targets.RenyiMoment(2, 2, [1])
TARGETS = [
    A,
    B,
    targets.Observable(states.mixed(2, 1, seed=0)[0]),
    targets.Variance({"XZ": 0.7, "IY": -0.2}),
    targets.Variance(states.mixed(2, 1, seed=0)[0]),
    targets.Magnetization(3),
    targets.LoschmidtEcho.random(2, seed=0),
    targets.RenyiMoment(3, 3, [0, 1]),
    targets.RenyiMoment(2, 4, [0]),
    targets.Purity(2),
    targets.PartialTransposeMoment(3, 3, [2]),
    targets.PartialTransposeMoment(2, 4, [0]),
    targets.Fidelity(states.haar(2, 1, seed=1)[0]),
    targets.Fidelity(states.mixed(2, 1, seed=1)[0]),
    targets.Overlap(2),
    targets.MeyerWallach(3),
    targets.SquaredConcurrence(),
    targets.ConcentratableEntanglement(3),
    targets.ConcentratableEntanglement(3, [1, 2]),
    targets.StabilizerPurity(2),
    2 - A / 3 + 0.5 * B,
    (A - 1) * B + A**2,
]


def assert_symmetric_operator_gives_labels(target):
    batch = states.haar(target.n_qubits, 3, seed=2)
    powers = symmetric_power(batch, target.degree)
    values = np.vecdot(powers, (target.symmetric_operator() @ powers.T).T)
    np.testing.assert_allclose(values, target(batch), 0, 1e-12)


@pytest.mark.parametrize("target", TARGETS, ids=repr)
def test_operator_gives_the_labels(target):
    operator = target.operator()
    np.testing.assert_allclose(operator, operator.conj().T, 0, 1e-14)
    pure, mixed = states.haar(target.n_qubits, 3, seed=3), states.mixed(target.n_qubits, 3, seed=4)
    for batch in [pure, mixed] if target.accepts_mixed else [pure]:
        for state, label in zip(batch, target(batch), strict=True):
            rho = state if state.ndim == 2 else np.outer(state, state.conj())
            copies = reduce(np.kron, [rho] * target.degree)
            assert np.sum(operator.T * copies) == pytest.approx(label, abs=1e-12)


@pytest.mark.parametrize("target", TARGETS, ids=repr)
def test_symmetric_operator_is_the_restriction(target):
    basis = symmetric_basis(2**target.n_qubits, target.degree).toarray()
    restriction = basis.T @ target.operator() @ basis
    np.testing.assert_allclose(target.symmetric_operator().toarray(), restriction, 0, 1e-12)
    assert_symmetric_operator_gives_labels(target)


def test_symmetric_operator_where_the_dense_one_would_take_17_gigabytes():
    moment = targets.RenyiMoment(5, 3, [0, 3])
    assert_symmetric_operator_gives_labels(moment - targets.Magnetization(5) ** 2)


def test_stabilizer_purity_has_norm_d():
    assert np.linalg.norm(targets.StabilizerPurity(2).operator(), 2) == pytest.approx(4)


@pytest.mark.parametrize(
    ("formula", "degree"),
    [
        (lambda a, b: a + b, 2),
        (lambda a, b: a - b - 2, 2),
        (lambda a, b: 1 - a * b, 3),
        (lambda a, b: -(a + 1) / 4, 1),
        (lambda a, b: np.float64(3) * (b - 0.5) * np.int64(2), 2),
        (lambda a, b: sum([a, b, a]) ** 2, 4),
    ],
)
def test_algebra_follows_that_of_the_labels(formula, degree):
    batch = states.mixed(2, 5, seed=5)
    target = formula(A, B)
    assert target.degree == degree
    np.testing.assert_allclose(target(batch), formula(A(batch), B(batch)))


def test_a_combination_is_defined_where_all_its_parts_are():
    assert not (A * targets.MeyerWallach(2)).accepts_mixed
    assert (A + targets.Function(np.linalg.norm, 2)).degree is None


def test_a_combination_reads_as_written():
    x, z = targets.Observable("X"), targets.Observable("Z")
    assert repr(x * (z - 1) - 2 * z) == (
        "Observable('X') * (Observable('Z') - 1) - 2 * Observable('Z')"
    )
