from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
import twin
from scipy.stats import unitary_group

import qexpress as qx
from qexpress.hilbert.symmetric import symmetric_basis
from qexpress.theory.problem import Curvature

MAGNETIZATION = qx.targets.Magnetization(3)
SECOND, THIRD = (qx.targets.RenyiMoment(2, order, [0]) for order in (2, 3))
SIZES = {"S": (1, 0), "S+A": (1, 1), "D": (2, 0), "D+A": (2, 1), "T": (3, 0), "T+A": (3, 1)}
HAAR_FLOORS = [
    *((MAGNETIZATION, *cell) for cell in {"S": 1 / 27, "S+A": 0}.items()),
    *((SECOND, *cell) for cell in zip(SIZES, [6 / 7, 3 / 175, 2 / 35, 0], strict=False)),
    *(
        (THIRD, *cell)
        for cell in zip(SIZES, [51 / 70, 27 / 700, 1 / 30, 1 / 190, 0, 0], strict=True)
    ),
]


def floor_of(name, *source, **options):
    replicas, ancillas = SIZES[name]
    return qx.floor(*source, replicas=replicas, ancillas=ancillas, **options)


def random_problem(seed):
    """Noisy labels of degree two and of any size, on pure or mixed states."""
    rng = np.random.default_rng(seed)
    n_qubits, n_states = 1 + seed % 2, int(rng.choice([8, 60, 200]))
    first, second = (
        qx.targets.Observable(twin.random_operator(2**n_qubits, rng)) for _ in range(2)
    )
    target = rng.uniform(0.3, 2) * first * second + rng.uniform(-1, 1) * first
    states = (qx.states.mixed if seed % 4 > 1 else qx.states.haar)(n_qubits, n_states, seed=rng)
    return rng, target, states, target(states) + rng.normal(scale=0.05, size=n_states)


@pytest.mark.parametrize(("target", "name", "expected"), HAAR_FLOORS)
def test_haar_floors_in_closed_form(target, name, expected):
    floor = floor_of(name, target)
    assert floor.lower == pytest.approx(expected, abs=1e-10)
    assert floor.upper == pytest.approx(expected, abs=1e-10)
    assert floor.expressible is (expected == 0)
    assert qx.verify(floor, target)


@pytest.mark.parametrize("name", ["S", "D", "D+A"])
def test_haar_floor_is_the_mean_loss_of_its_operator(rng, name):
    target = THIRD + 2 * qx.targets.Observable(twin.random_operator(4, rng))
    floor, states = floor_of(name, target), qx.states.haar(2, 4000, seed=rng)
    basis = floor.certificate.span.basis()
    operator = basis @ floor.solution.operators[0] @ basis.conj().T
    outputs = np.einsum("ab,nba->n", operator, twin.replicated(states, SIZES[name][0])).real
    errors = (outputs - target(states)) ** 2
    assert abs(errors.mean() - floor.upper) < 4 * errors.std() / np.sqrt(len(errors))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("replicas", [1, 2])
def test_convex_floors_agree_with_cvxpy(seed, replicas):
    rng, _, states, labels = random_problem(seed)
    weights, rhos = rng.random(len(labels)), twin.replicated(states, replicas)
    if states.ndim == 2:
        basis = symmetric_basis(states.shape[1], replicas).toarray()
        rhos = basis.T @ rhos @ basis
    operator, identity = cp.Variable(rhos.shape[1:], hermitian=True), np.eye(rhos.shape[1])
    errors = cp.real(rhos.reshape(len(rhos), -1) @ cp.vec(operator, order="F")) - labels
    loss = cp.sum_squares(cp.multiply(np.sqrt(weights / weights.sum()), errors))
    problem = cp.Problem(cp.Minimize(loss), [operator << identity, operator >> -identity])
    expected = problem.solve(cp.SCS, eps=1e-10)
    floor = qx.floor(states, labels, replicas=replicas, ancillas=1, sample_weight=weights)
    assert floor.lower == pytest.approx(expected, abs=1e-7)
    assert floor.upper == pytest.approx(expected, abs=1e-7)
    assert qx.verify(floor, states, labels, sample_weight=weights)


@pytest.mark.filterwarnings("ignore:Training")
@pytest.mark.parametrize("output", ["bare", "affine"])
@pytest.mark.parametrize("seed", range(6))
def test_no_circuit_gets_below_the_floor_and_an_ancilla_never_raises_it(seed, output):
    rng, _, states, labels = random_problem(seed)
    replicas = 1 + seed // 3
    narrow, wide = (
        qx.floor(states, labels, replicas=replicas, ancillas=a, output=output) for a in (0, 1)
    )
    assert wide.lower <= narrow.lower + 1e-9
    assert wide.upper <= narrow.upper + 1e-9
    for floor in (narrow, wide):
        ancillas, n_wires = floor.architecture.ancillas, floor.architecture.n_wires
        assert floor.lower <= floor.upper
        assert qx.verify(floor, states, labels)
        for unitary in unitary_group.rvs(2**n_wires, size=3, random_state=rng):
            outputs = twin.unitary_outputs(unitary, states, replicas, ancillas)
            assert np.mean((outputs - labels) ** 2) >= floor.lower
        options = {
            "replicas": replicas,
            "ancillas": ancillas,
            "output": output,
            "random_state": seed,
        }
        for optimizer in ("auto", "adam"):
            model = qx.QNNRegressor(**options, optimizer=optimizer, max_iter=300).fit(
                states, labels
            )
            assert np.mean((model.predict(states) - labels) ** 2) >= floor.lower


@pytest.mark.parametrize("seed", range(4))
def test_no_circuit_gets_below_a_haar_floor(seed):
    target = random_problem(seed)[1]
    floors = [floor_of(name, target) for name in ("D", "D+A")]
    assert floors[1].lower <= floors[0].lower + 1e-9
    for ancillas, floor in enumerate(floors):
        model = qx.QNNRegressor(replicas=2, ancillas=ancillas, output="bare", random_state=0)
        assert floor.lower <= model.fit_target(target).loss_ <= 1.02 * floor.upper + 1e-20


@pytest.mark.parametrize("from_data", [False, True])
def test_a_tampered_certificate_is_rejected(rng, purity, from_data):
    source = purity[1:] if from_data else purity[:1]
    floor = floor_of("D", *source)
    certificate, (frobenius, trace) = floor.certificate, floor.certificate.curvature
    assert qx.verify(floor, *source)
    for change in (
        {"point": certificate.point + twin.random_operator(10, rng, 0.1)},
        {"point": None},
        {"curvature": Curvature(1.1 * frobenius, trace)},
        {"curvature": Curvature(frobenius, 2 * trace)},
        {"residuals": rng.normal(size=(1, 400)), "point": None},
        {"span": replace(certificate.span, replicas=3)},
    ):
        assert not qx.verify(replace(floor, certificate=replace(certificate, **change)), *source)
    assert not qx.verify(replace(floor, lower=floor.lower * 1.0001), *source)
    assert not qx.verify(
        replace(floor, architecture=floor_of("D+A", *source).architecture), *source
    )
    assert not qx.verify(
        floor, *((source[0], 0.5 * source[1] - 0.3) if from_data else (0.1 * source[0],))
    )


def test_a_certificate_on_a_span_that_misses_the_states_is_rejected(purity):
    _, states, labels = purity
    floor = floor_of("S", states, labels)
    span = replace(floor.certificate.span, support=np.eye(4)[:, :3])
    certificate = replace(floor.certificate, span=span, point=floor.certificate.point[:, :3, :3])
    assert not qx.verify(replace(floor, certificate=certificate), states, labels)


@pytest.mark.parametrize("from_data", [False, True])
def test_obstructions(purity, from_data):
    def source(target):
        return (purity[1], target(purity[1])) if from_data else (target,)

    assert floor_of("S+A", *source(SECOND)).obstruction == "degree"
    assert floor_of("D", *source(SECOND)).obstruction == "spectrum"
    assert floor_of("D+A", *source(SECOND)).obstruction is None
    too_large = floor_of("D+A", *source(THIRD))
    assert (too_large.obstruction, too_large.scale) == ("norm", pytest.approx(1.5))
    assert floor_of("D+A", *source(THIRD), output="affine").expressible


def test_real_states_hide_an_imaginary_part():
    states = qx.states.real(3, 300, seed=0) * np.exp(1j * np.arange(300))[:, None]
    floor = floor_of("S", states, MAGNETIZATION(states))
    assert floor.expressible
    assert "real amplitudes" in floor.domain


def test_half_the_space_leaves_room_for_any_observable(rng):
    half = unitary_group.rvs(8, random_state=rng)[:4]
    states = qx.states.haar(2, 100, seed=rng) @ half
    floor = floor_of("S", states, qx.targets.Observable(twin.random_operator(8, rng, 0.9))(states))
    assert floor.expressible
    assert "4-dimensional span" in floor.domain


@pytest.mark.parametrize("n_qubits", [1, 2])
def test_mixed_purity_is_out_of_reach_without_an_ancilla(n_qubits):
    states = qx.states.mixed(n_qubits, 300, seed=0)
    labels = qx.targets.Purity(n_qubits)(states)
    floor = floor_of("D", states, labels)
    assert floor.expressible is False
    assert qx.verify(floor, states, labels)
    assert floor_of("D+A", states, labels).expressible


@pytest.mark.parametrize("ancillas", [1, 3])
def test_x_and_z_are_incompatible(ancillas):
    # The six axis states are a 3-design, so this is the floor over all states.
    states = np.array([[2**0.5, 0], [0, 2**0.5], [1, 1], [1, -1], [1, 1j], [1, -1j]] * 3) / 2**0.5
    labels = np.column_stack([qx.targets.Observable(axis)(states) for axis in "XZ"])
    floor = qx.floor(states, labels, ancillas=ancillas)
    assert floor.obstruction == "incompatible"
    assert [floor.lower, floor.upper] == pytest.approx([(1 - 0.5**0.5) ** 2 / 3] * 2, abs=1e-7)
    assert qx.verify(floor, states, labels)
    assert not qx.verify(replace(floor, lower=1.01 * floor.lower), states, labels)
    assert qx.floor(states, labels, ancillas=ancillas, output="affine").expressible


def test_an_open_bracket_is_no_verdict(purity):
    floor = floor_of("D", *purity[1:])
    between = (floor.lower + floor.upper) / 2 / floor.variance
    assert floor_of("D", *purity[1:], tol=between).expressible is None


def test_too_many_unknowns_for_a_factorisation(monkeypatch, purity):
    expected = floor_of("D+A", purity[1], 2 * purity[2])
    monkeypatch.setattr("qexpress.theory.design.MAX_FORM_SIZE", 20)
    floor = floor_of("D+A", purity[1], 2 * purity[2])
    assert expected.upper * (1 - 1e-4) <= floor.lower <= floor.upper <= expected.upper * (1 + 1e-4)
    assert floor.obstruction == "norm"


def test_refusals(purity):
    with pytest.raises(qx.InputError, match="past the limits"):
        qx.floor(qx.targets.Magnetization(8), replicas=2)
    with pytest.raises(qx.InputError, match="states and their labels"):
        qx.floor(purity[1])
    with pytest.raises(qx.InputError, match="replicas must be an integer"):
        qx.floor(SECOND, replicas=0)
