import json

import numpy as np
import pytest
import twin

import qexpress as qx

TASKS = {
    "magnetization": (qx.targets.Magnetization(3), "S+A", "bare"),
    "echo": (qx.targets.LoschmidtEcho.random(2, seed=1), "D+A", "bare"),
    "second": (qx.targets.RenyiMoment(2, 2, [0]), "D+A", "bare"),
    "third": (qx.targets.RenyiMoment(2, 3, [0]), "D+A", "affine"),
    "magic": (qx.targets.StabilizerPurity(1), "R4", "affine"),
}


@pytest.mark.parametrize("name", TASKS)
def test_recommendation_from_a_target_and_from_its_samples(name):
    target, architecture, output = TASKS[name]
    states = qx.states.haar(target.n_qubits, 300, seed=0)
    for diagnosis in (qx.diagnose(target), qx.diagnose(states, target(states))):
        assert (diagnosis.recommended, diagnosis.settings["output"]) == (architecture, output)
        assert diagnosis[architecture].floors[output].expressible
        assert diagnosis.recommendation in " ".join(repr(diagnosis).split())
        assert diagnosis._repr_html_().count("<tr>") == 1 + len(diagnosis.rows)
        assert (
            json.loads(json.dumps(diagnosis.to_dict(), allow_nan=False))["recommended"]
            == architecture
        )


def test_the_scale_that_cures_a_norm_is_named():
    assert qx.diagnose(TASKS["third"][0])["D+A"].remedy == "an affine output (scale 1.5)"


@pytest.mark.parametrize("seed", range(4))
def test_noise_is_not_a_need_for_replicas(seed):
    rng = np.random.default_rng(seed)
    states = qx.states.haar(2, 1000, seed=rng)
    diagnosis = qx.diagnose(states, TASKS["second"][0](states) + rng.normal(scale=0.01, size=1000))
    assert diagnosis.recommended == "D+A"
    assert diagnosis.noise == pytest.approx(0.01, rel=0.2)
    assert {diagnosis[name].floors["bare"].obstruction for name in ("D+A", "T", "T+A")} == {"noise"}


def test_notes_name_few_samples_and_the_domain():
    states = qx.states.real(2, 30, seed=0)
    notes = " ".join(qx.diagnose(states, qx.targets.Observable("ZX")(states)).notes)
    assert "holds only on pure states with real amplitudes" in notes
    states = qx.states.haar(2, 30, seed=0)
    assert "too few samples" in " ".join(qx.diagnose(states, TASKS["second"][0](states)).notes)


def test_the_degree_of_a_function_is_found_or_denied():
    def entropy(rho):
        values = np.linalg.eigvalsh(rho)
        return -values @ np.log2(values)

    states = qx.states.mixed(1, 700, seed=0)
    for function, note in (
        (entropy, "not a polynomial of degree 4"),
        (lambda rho: rho[0, 0].real ** 3, "of degree 3 in"),
    ):
        labels = qx.targets.Function(function, 1, accepts_mixed=True)(states)
        assert note in qx.diagnose(states, labels).notes[0]


def test_a_function_is_sampled():
    assert qx.diagnose(qx.targets.Function(lambda psi: abs(psi[0]) ** 6, 1)).degree == 3
    assert qx.diagnose(qx.targets.Function(lambda psi: abs(psi[0]), 1)).degree is None


def test_architectures_past_the_limit_are_not_examined(tmp_path):
    diagnosis = qx.diagnose(qx.targets.Magnetization(6))
    assert [bool(row.floors) for row in diagnosis.rows] == [True] * 2 + [False] * 4
    assert "not examined" in repr(diagnosis)
    diagnosis.plot(tmp_path / "floors.png")
    assert (tmp_path / "floors.png").read_bytes().startswith(b"\x89PNG")


def test_helstrom_bound_of_two_states():
    pair = np.array([twin.random_vector(1, 0), twin.random_vector(1, 1)])
    diagnosis = qx.diagnose(np.tile(pair, (50, 1)), ["a", "b"] * 50)
    for replicas, name in enumerate("SDT", start=1):
        expected = (1 + np.sqrt(1 - abs(np.vdot(*pair)) ** (2 * replicas))) / 2
        assert diagnosis[name].helstrom[0] == pytest.approx(expected)
        assert diagnosis[name].helstrom[1] == pytest.approx(expected, abs=0.08)


def test_random_labels_fool_the_helstrom_bound_only_in_sample(rng):
    diagnosis = qx.diagnose(qx.states.haar(4, 100, seed=rng), rng.random(100) < 0.5)
    in_sample, held_out = diagnosis["T"].helstrom
    assert in_sample > 0.98
    assert held_out == pytest.approx(0.5, abs=0.1)
