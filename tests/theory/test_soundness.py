"""No floor claims what is false, however faintly the states tell operators apart."""

from dataclasses import replace

import numpy as np
import pytest
import twin

import qexpress as qx
from qexpress.theory.haar import HaarProblem
from qexpress.theory.problem import Curvature

SPREADS = [1, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6]


def clustered(n_qubits, n_states, spread, rng):
    centre = qx.states.haar(n_qubits, 1, seed=rng) if rng.random() < 0.5 else np.eye(1, 2**n_qubits)
    states = centre + spread * qx.states.haar(n_qubits, n_states, seed=rng)
    return states / np.linalg.norm(states, axis=1, keepdims=True)


def family(n_qubits, n_states, spread, rng):
    """Ground or thermal states along a line of Hamiltonians."""
    first, second = (twin.random_operator(2**n_qubits, rng) for _ in range(2))
    energies, vectors = np.linalg.eigh(first + spread * rng.random((n_states, 1, 1)) * second)
    if rng.random() < 0.6:
        return vectors[:, :, 0]
    weights = np.exp(-2 * energies) / np.exp(-2 * energies).sum(axis=1, keepdims=True)
    return (vectors * weights[:, None]) @ vectors.conj().swapaxes(1, 2)


def assert_nothing_is_denied(floor, states, labels):
    assert (floor.lower, floor.obstruction) == (0, None)
    assert floor.expressible is not False
    assert qx.verify(floor, states, labels)


@pytest.mark.parametrize("draw", [clustered, family])
@pytest.mark.parametrize("spread", SPREADS)
def test_labels_of_a_reachable_operator_are_never_denied(draw, spread):
    rng = np.random.default_rng([SPREADS.index(spread), draw is family])
    for n_qubits, replicas in ((1, 1), (1, 2), (2, 1)):
        states = draw(n_qubits, rng.choice([12, 60, 150]), spread, rng)
        operator = twin.random_operator(2 ** (n_qubits * replicas), rng, rng.choice([0.5, 1]))
        labels = np.einsum("ab,nba->n", operator, twin.replicated(states, replicas)).real
        # The second is in units of the labels' own spread, which only an affine output reaches.
        for output, y in (("bare", labels), ("affine", (labels - labels.mean()) / labels.std())):
            floor = qx.floor(states, y, replicas=replicas, ancillas=1, output=output)
            assert_nothing_is_denied(floor, states, y)


@pytest.mark.parametrize("output", ["bare", "affine"])
def test_z_near_the_pole_is_expressible(rng, output):
    tilts, turns = 3e-4 * rng.random(100), 2 * np.pi * rng.random(100)
    states = np.column_stack([np.cos(tilts), np.exp(1j * turns) * np.sin(tilts)])
    floor = qx.floor(states, np.cos(2 * tilts), ancillas=1, output=output)
    assert_nothing_is_denied(floor, states, np.cos(2 * tilts))
    assert floor.expressible


@pytest.mark.parametrize("fields", [(0.999, 1.001), (3, 5)])
def test_a_local_observable_of_ising_ground_states_is_expressible(fields):
    states = qx.states.ground_states(qx.states.ising(4), np.linspace(*fields, 60)[:, None])
    labels = qx.targets.Observable("XIII")(states)
    floor = qx.floor(states, labels, ancillas=1)
    assert_nothing_is_denied(floor, states, labels)
    assert floor.expressible


def test_noise_on_a_smooth_family_is_not_a_proved_affine_floor(rng):
    """Each further digit of precision would fit one more direction of the noise."""
    states = qx.states.ground_states(qx.states.ising(4), np.linspace(0.5, 1.5, 15)[:, None])
    assert qx.floor(states, rng.normal(size=15), ancillas=1, output="affine").lower == 0


@pytest.mark.parametrize("kind", ["real", "mixed"])
def test_directions_that_are_truly_unseen_leave_the_floor_tight(rng, kind):
    states, labels = getattr(qx.states, kind)(2, 300, seed=0), rng.normal(size=300)
    features = twin.replicated(states, 2).reshape(300, -1).view(float)
    residuals = features @ np.linalg.lstsq(features, labels, rcond=1e-10)[0] - labels
    floor = qx.floor(states, labels, replicas=2, ancillas=1, output="affine")
    assert floor.lower == pytest.approx(np.mean(residuals**2), rel=1e-9)
    assert (floor.obstruction, floor.obstruction_is_proved) == ("noise", False)
    assert "noise, estimated" in str(floor)
    assert qx.verify(floor, states, labels)


def test_an_obstruction_says_whether_it_is_proved(purity):
    assert qx.floor(purity[0], replicas=2).obstruction_is_proved
    assert qx.floor(purity[0], ancillas=1).obstruction_is_proved
    assert qx.floor(*purity[1:], replicas=2).obstruction_is_proved
    assert not qx.floor(*purity[1:], ancillas=1).obstruction_is_proved


def test_a_faulty_solver_cannot_raise_a_haar_floor(monkeypatch, purity):
    honest = qx.floor(purity[0], ancillas=1, output="affine")
    build = HaarProblem.__init__

    def faulty(self, *arguments):
        build(self, *arguments)
        self._minimum *= 2
        self.curvature = Curvature(*(2 * part for part in self.curvature))

    monkeypatch.setattr(HaarProblem, "__init__", faulty)
    assert qx.floor(purity[0], ancillas=1, output="affine").lower <= 3 / 175
    assert qx.verify(honest, purity[0])
    assert not qx.verify(replace(honest, lower=2 * honest.lower), purity[0])


@pytest.mark.parametrize("n_qubits", [14, 20, 40])
def test_a_wide_target_is_refused_before_its_operator_is_made(n_qubits):
    target = qx.targets.RenyiMoment(n_qubits, 2, [0])
    for job in (qx.floor, qx.verdict, qx.QNNRegressor(output="bare").fit_target):
        with pytest.raises(qx.InputError, match=r"past the limits|needs about"):
            job(target)
    assert qx.diagnose(target).settings["structure"] == "window"


def test_a_floor_stays_tight_with_just_as_many_samples_as_unknowns():
    states = qx.states.haar(2, 400, seed=0)
    labels = qx.targets.Variance({"ZZ": 2.0, "XI": 1.0})(states)
    floor = qx.floor(states, labels, replicas=3, ancillas=1)
    assert floor.lower == pytest.approx(floor.upper, rel=1e-6)
    assert qx.verify(floor, states, labels)
