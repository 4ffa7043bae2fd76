import numpy as np
import pytest
import twin
from scipy.linalg import sqrtm
from scipy.stats import unitary_group

import qexpress as qx


@pytest.mark.parametrize("n", range(1, 7))
def test_the_papers_dimension_counts(n):
    assert qx.span_dimension(n, 2) == 2 ** (2 * n - 1) + 2 ** (n - 1)
    assert 3 * qx.span_dimension(n, 3) == 2 ** (3 * n - 1) + 3 * 2 ** (2 * n - 1) + 2**n
    holds = [qx.rule_holds(qx.span_dimension(n, m), m * n + a) for m in (1, 2, 3) for a in (0, 1)]
    assert holds == [False, True, False, True, True, True]


@pytest.mark.parametrize("replicas", [1, 2, 3])
@pytest.mark.parametrize("n_states", [3, 80])
@pytest.mark.parametrize("kind", ["haar", "real", "product", "mixed"])
def test_measured_span_is_the_rank_of_the_mean_state(kind, n_states, replicas):
    states = getattr(qx.states, kind)(2, n_states, seed=0)
    rank = np.linalg.matrix_rank(twin.replicated(states, replicas).mean(axis=0), tol=1e-13)
    assert qx.measured_span(states, replicas) == rank


def test_one_ancilla_gives_the_papers_operator(rng):
    operator = twin.random_operator(4, rng, 0.9)
    expected = np.kron(twin.Z, operator) + np.kron(twin.X, sqrtm(np.eye(4) - operator @ operator))
    np.testing.assert_allclose(qx.dilate(operator), expected, atol=1e-13)
    unitary = qx.construct(operator)
    measured = twin.on_wires(twin.X, [1], 3)
    np.testing.assert_allclose(unitary.conj().T @ measured @ unitary, expected, atol=1e-12)


@pytest.mark.parametrize("dimension", [8, 10, 16])
def test_any_complement(rng, dimension):
    frame = unitary_group.rvs(5, random_state=rng)
    operator = (frame * [-1, -0.4, 0.1, 0.8, 1]) @ frame.conj().T
    dilated = qx.dilate(operator, dimension)
    np.testing.assert_allclose(dilated[:5, :5], operator, atol=1e-13)
    np.testing.assert_allclose(
        np.linalg.eigvalsh(dilated), np.repeat([-1, 1], dimension // 2), atol=1e-13
    )


def test_what_cannot_be_dilated(rng):
    with pytest.raises(qx.InputError, match=r"norm of at most 1; received 1\.5"):
        qx.dilate(twin.random_operator(3, rng, 1.5))
    with pytest.raises(qx.InputError, match="Add an ancilla"):
        qx.dilate(twin.random_operator(3, rng, 0.5), 4)
    with pytest.raises(qx.InputError, match=r"not expressible \(spectrum\)"):
        qx.construct(qx.targets.Magnetization(3), ancillas=0)


@pytest.mark.parametrize("seed", range(4))
def test_construct_reproduces_the_labels(seed):
    rng = np.random.default_rng(seed)
    first, second = (qx.targets.Observable(twin.random_operator(4, rng)) for _ in range(2))
    pure, mixed = qx.states.haar(2, 150, seed=rng), qx.states.mixed(2, 20, seed=rng)
    echo, third = qx.targets.LoschmidtEcho.random(2, seed=rng), qx.targets.RenyiMoment(2, 3, [1])
    for target, replicas, ancillas in (
        (first, 1, 2),
        (echo, 2, 1),
        (first * second, 3, 0),
        (third, 3, 0),
    ):
        unitary = qx.construct(target, replicas=replicas, ancillas=ancillas, readout=seed)
        np.testing.assert_allclose(unitary @ unitary.conj().T, np.eye(len(unitary)), atol=1e-12)
        outputs = twin.unitary_outputs(unitary, pure, replicas, ancillas, seed)
        np.testing.assert_allclose(outputs, target(pure), rtol=0, atol=1e-12)
    for unitary, states in (
        (qx.construct(first * second, mixed=True), mixed),
        (qx.construct(pure, (first * second)(pure), replicas=2), pure),
        (qx.construct(mixed, (first * second)(mixed), replicas=2), mixed),
    ):
        outputs = twin.unitary_outputs(unitary, states, 2, 1)
        np.testing.assert_allclose(outputs, (first * second)(states), rtol=0, atol=1e-12)


def test_a_pauli_string_needs_no_ancilla():
    result = qx.verdict("XYZ")
    assert (result.expressible, result.rule_holds) == (True, False)
    assert qx.floor(qx.targets.Observable("XYZ")).expressible


def test_verdict_names_the_obstruction():
    third = qx.targets.RenyiMoment(2, 3, [0])
    sizes = [{"replicas": m, "ancillas": a} for m, a in ((1, 1), (2, 1), (3, 0))]
    assert [qx.verdict(third, **size).obstruction for size in sizes] == ["degree", "norm", None]
    assert qx.verdict(qx.targets.Magnetization(3)).obstruction == "spectrum"


@pytest.mark.parametrize("seed", range(5))
def test_interlacing_on_several_readout_qubits(seed):
    rng = np.random.default_rng(seed)
    observable, unitary = twin.random_operator(4, rng), unitary_group.rvs(8, random_state=rng)
    compression = (unitary.conj().T @ np.kron(observable, np.eye(2)) @ unitary)[:4, :4]
    assert qx.verdict(compression, ancillas=1, observable=observable).expressible
    # The top eigenvalue has two eigenvectors, so a compression cannot have it four times.
    top = np.linalg.eigvalsh(observable)[-1] * np.eye(4)
    assert qx.verdict(top, ancillas=1, observable=observable).obstruction == "spectrum"
    assert qx.verdict(top, ancillas=2, observable=observable).expressible
