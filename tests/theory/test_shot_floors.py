from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from scipy.stats import unitary_group

import qexpress as qx
from qexpress.theory import shots as shot_theory

PURITY = qx.targets.RenyiMoment(2, 2, [0])


def inputs(states, replicas):
    matrices = states if states.ndim == 3 else states[:, :, None] * states[:, None].conj()
    return np.array([rho if replicas == 1 else np.kron(rho, rho) for rho in matrices])


def by_cvxpy(matrices, labels, weights, shots):
    size, mean = matrices.shape[1], np.tensordot(weights, matrices, 1)
    operator = cp.Variable((size, size), hermitian=True)
    means = cp.real(matrices.conj().reshape(len(labels), -1) @ cp.vec(operator, order="C"))
    values, vectors = np.linalg.eigh(mean)
    second = cp.sum_squares(operator @ (vectors * np.sqrt(values.clip(0))))
    loss = weights @ labels**2 - 2 * (weights * labels) @ means + second / shots
    loss += (1 - 1 / shots) * cp.sum_squares(cp.multiply(np.sqrt(weights), means))
    options = {"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-12, "tol_feas": 1e-12}
    return cp.Problem(cp.Minimize(loss)).solve("CLARABEL", **options)


@pytest.mark.parametrize("shots", [1, 7, 1000])
@pytest.mark.parametrize(
    ("ensemble", "n_qubits", "replicas", "count"),
    [("haar", 2, 1, 40), ("haar", 3, 1, 5), ("real", 1, 2, 30), ("mixed", 1, 2, 8)],
)
def test_it_agrees_with_cvxpy(ensemble, n_qubits, replicas, count, shots, rng):
    states = getattr(qx.states, ensemble)(n_qubits, count, seed=1)
    matrices, weights = inputs(states, replicas), rng.dirichlet(np.ones(count))
    labels = 2 + matrices[:, 0, 1].real + 0.2 * rng.normal(size=count)
    floor = qx.floor(states, labels, replicas=replicas, shots=shots, sample_weight=weights)
    expected = by_cvxpy(matrices, labels, weights, shots)
    assert (floor.lower, floor.upper) == pytest.approx((expected, expected), rel=1e-7)
    assert qx.verify(floor, states, labels, sample_weight=weights)
    greedy = replace(floor, lower=1.0001 * floor.lower)
    assert not qx.verify(greedy, states, labels, sample_weight=weights)


@pytest.mark.parametrize("shots", [1, 10, 10**4])
def test_the_magnetization_has_a_closed_form(shots):
    # Its labels have variance 1/27 and a shot 8/27, and the best estimate shrinks by their ratio.
    target = qx.targets.Magnetization(3)
    floor = qx.floor(target, shots=shots)
    assert (floor.lower, floor.upper) == pytest.approx((8 / 27 / (8 + shots),) * 2, rel=1e-8)
    assert qx.verify(floor, target)
    assert not qx.verify(replace(floor, shots=2 * shots), target)


@pytest.mark.parametrize(
    ("target", "replicas", "least"),
    [
        (qx.targets.Magnetization(5), 1, 1 / 5 - 1 / 165),
        (PURITY, 2, 12 / 35),
        # (1 + p3) / 2 - p3^2, where p3 = (1 + 3 r^2) / 4 and r is uniform in the Bloch ball.
        (qx.targets.RenyiMoment(2, 3, [0]), 3, 0.85 - (1 + 18 / 5 + 27 / 7) / 16),
    ],
)
def test_many_shots_leave_the_least_variance(target, replicas, least):
    floor = qx.floor(target, replicas=replicas, shots=10**6)
    assert 10**6 * floor.lower == pytest.approx(least, rel=1e-4)
    assert (floor.obstruction, floor.obstruction_is_proved) == ("shots", True)


@pytest.mark.parametrize("shots", [1, 30, 10**5])
def test_no_random_circuit_with_its_best_table_gets_below_it(shots, rng):
    states = qx.states.haar(2, 30, seed=2)
    labels = np.column_stack([PURITY(states), rng.normal(size=30)])
    floor = qx.floor(states, labels, ancillas=1, shots=shots)
    assert 0 < floor.lower < floor.upper
    assert qx.verify(floor, states, labels)
    for n_outcomes in [4, 8, 32] * 5:
        chances = abs(states @ unitary_group.rvs(n_outcomes, random_state=rng)[:4]) ** 2
        form = (1 - 1 / shots) * chances.T @ chances + np.diag(chances.sum(axis=0)) / shots
        table = np.linalg.solve(form, chances.T @ labels)
        means = chances @ table
        error = np.mean((means - labels) ** 2 + (chances @ table**2 - means**2) / shots)
        assert error >= floor.lower


def test_faint_directions_count_in_the_circuits_favour(rng):
    states = np.eye(4, dtype=complex)[[0] * 6] + 1e-8 * rng.normal(size=(6, 4))
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    labels = rng.normal(size=6)
    floor = qx.floor(states, labels, shots=10**12)
    assert qx.verify(floor, states, labels)
    assert floor.lower <= floor.upper <= labels.var() * (1 - 1e-5)


def test_conjugate_gradients_find_the_same_floor(monkeypatch):
    states = qx.states.haar(2, 200, seed=3)
    direct = qx.floor(states, PURITY(states), replicas=2, shots=500)
    monkeypatch.setattr(shot_theory, "MAX_KEPT_FEATURES", 0)
    iterated = qx.floor(states, PURITY(states), replicas=2, shots=500)
    assert iterated.lower == pytest.approx(direct.lower, rel=1e-9)


def test_a_table_needs_no_ancilla_and_no_scale():
    assert qx.floor(qx.targets.RenyiMoment(2, 3, [0]), replicas=2, output="table").expressible
    floor = qx.floor(PURITY, output="table")
    assert (floor.lower, floor.obstruction) == (pytest.approx(3 / 175), "degree")
    assert qx.verify(floor, PURITY)


def test_outputs_that_do_not_commute_need_an_ancilla():
    states = qx.states.haar(1, 30, seed=4)
    z, x = (qx.targets.Observable(name)(states) for name in "ZX")
    both = np.column_stack([z, x])
    assert qx.floor(states, np.column_stack([z, 3 - z]), output="table").expressible
    assert qx.floor(states, both, output="table").expressible is None
    assert qx.floor(states, both, output="table", ancillas=1).expressible


def test_refusals():
    with pytest.raises(qx.InputError, match="a table attains it"):
        qx.floor(PURITY, shots=10, output="bare")
    with pytest.raises(qx.InputError, match="shots"):
        qx.floor(PURITY, shots=0)
