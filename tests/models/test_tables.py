import numpy as np
import pytest
import twin

import qexpress as qx
from qexpress.circuits.task import regression_task
from qexpress.learning.spaces import Space, WholeStateWithShots

PURITY, ECHO = qx.targets.RenyiMoment(2, 2, [0]), qx.targets.LoschmidtEcho.random(2, seed=0)
STATES, FRESH = qx.states.haar(2, 300, seed=0), qx.states.haar(2, 300, seed=1)


def table(**options):
    return qx.QNNRegressor(**{"output": "table", "random_state": 0} | options)


def observed(states, *strings):
    return np.column_stack([qx.targets.Observable(string)(states) for string in strings])


@pytest.mark.parametrize("layout", ["brickwall", "all-to-all"])
@pytest.mark.parametrize(
    ("target", "n_cnots", "n_read"),
    [
        (qx.targets.Magnetization(3), 0, 3),
        (PURITY, 1, 2),
        (qx.targets.RenyiMoment(3, 2, [0]), 1, 2),
        (qx.targets.RenyiMoment(2, 3, [0]), 1, 2),
    ],
)
def test_the_textbook_circuits_are_found(target, n_cnots, n_read, layout):
    model, fresh = (
        table(layout=layout).fit_target(target),
        qx.states.haar(target.n_qubits, 20, seed=1),
    )
    assert (model.n_cnots_, model.ancillas_, model.table_.shape) == (n_cnots, 0, (2**n_read,))
    np.testing.assert_allclose(twin.outputs(model.network_, fresh)[:, 0], target(fresh), atol=1e-11)


def test_the_squared_negativity_has_its_least_variance():
    model = table().fit(
        STATES, 2 * (1 - PURITY(STATES)), validation=(FRESH, 2 * (1 - PURITY(FRESH)))
    )
    squares = 2 * (1 - PURITY(FRESH))
    assert max(model.loss_, model.history_["validation_loss"][-1]) < 1e-20
    np.testing.assert_allclose(model.variance(FRESH), 4 * squares - squares**2, atol=1e-9)
    assert model.explain().advice.startswith("Nothing to change")


def test_what_real_states_hide_lowers_the_variance():
    states = qx.states.real(2, 200, seed=0)
    model, labels = table().fit(states, PURITY(states)), PURITY(states)
    least = 10**7 * qx.floor(states, labels, replicas=2, shots=10**7).lower
    assert model.loss_ < 1e-20
    assert least <= model.variance(states).mean() <= 1.01 * least < np.mean(1 - labels**2)


@pytest.mark.parametrize(("target", "shots"), [(PURITY, 100), (PURITY, 4000), (ECHO, 1000)])
def test_a_fit_for_shots_ends_near_the_floor_and_never_below(target, shots):
    model = table(shots=shots).fit(STATES, target(STATES))
    floor = qx.floor(STATES, target(STATES), replicas=2, shots=shots).lower

    def expected(states):
        return np.mean(
            (model.predict(states) - target(states)) ** 2 + model.variance(states) / shots
        )

    assert model.replicas_ == 2
    assert floor <= model.loss_ <= 1.1 * floor
    assert model.loss_ == pytest.approx(expected(STATES), rel=1e-9)
    assert model.held_out_loss_ == pytest.approx(expected(FRESH), rel=0.25)
    assert "more shots" in model.explain().advice


def test_shots_alone_ask_for_a_table_and_count_in_every_loss():
    automatic = qx.QNNRegressor(shots=1000, random_state=0).fit_target(PURITY)
    assert (automatic.replicas_, automatic.n_cnots_) == (2, 1)
    assert automatic.loss_ == pytest.approx(1 / (175 / 3 + 1000 * 35 / 12))
    terms = qx.QNNRegressor(shots=1000, structure="invariant").fit(STATES, PURITY(STATES))
    errors = (terms.predict(STATES) - PURITY(STATES)) ** 2
    assert terms.loss_ == pytest.approx(np.mean(errors + terms.variance(STATES) / 1000))


def test_few_shots_shrink_a_targets_table():
    model = table(shots=10).fit_target(qx.targets.Magnetization(3))
    assert (model.loss_, model.held_out_loss_) == pytest.approx((8 / 27 / 18,) * 2)
    assert model.table_.max() == pytest.approx(10 / 18)


def test_a_wide_kernel_for_shots_needs_no_features():
    task = regression_task(qx.states.haar(6, 70, seed=0), np.zeros(70))
    space, others = (
        WholeStateWithShots(task, 1),
        regression_task(qx.states.haar(6, 3, seed=1), [0] * 3),
    )
    expected = Space.kernel(space, task.states, others.states)
    np.testing.assert_allclose(space.kernel(task.states, others.states), expected, rtol=1e-9)


@pytest.mark.parametrize(("strings", "ancillas"), [(("XX", "ZZ"), 0), (("ZI", "XI"), 1)])
def test_several_outputs_take_the_fewest_ancillas(strings, ancillas):
    model = table().fit(STATES, observed(STATES, *strings) * [1, 100])
    assert (model.ancillas_, model.n_cnots_) == (ancillas, 1)
    np.testing.assert_allclose(
        model.predict(FRESH) / [1, 100], observed(FRESH, *strings), atol=1e-10
    )
    # Measuring one of the two at random would give each a second moment of 2.
    assert np.mean(model.variance(FRESH) / [1, 100**2]) < 2.2


def test_many_classes_get_a_complete_measurement_and_calibrated_scores(rng):
    def clusters(count):
        classes = rng.permutation(count) % 40
        states = qx.states.haar(4, 40, seed=0)[classes] + 1.3 * qx.states.haar(4, count, seed=rng)
        return states / np.linalg.norm(states, axis=1, keepdims=True), classes

    model = qx.QNNClassifier(structure="whole", replicas=1, random_state=0).fit(*clusters(600))
    states, classes = clusters(500)
    assert (model.output_, model.ancillas_, model.n_cnots_) == ("table", 4, 4)
    assert model.score(states, classes) > 0.6
    confidence = model.predict_proba(states).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(states, classes), abs=0.08)


def test_two_classes_have_opposite_scores():
    classes, fresh = (observed(states, "ZX")[:, 0] > 0.1 for states in (STATES, FRESH))
    model = qx.QNNClassifier(output="table", replicas=1, random_state=0).fit(STATES, classes)
    np.testing.assert_allclose(model.table_[0], -model.table_[1], atol=1e-9)
    assert model.score(FRESH, fresh) > 0.93


def test_noisy_labels_give_a_shallower_circuit(rng):
    states, target = (
        qx.states.haar(3, 400, seed=0),
        qx.targets.Observable(twin.random_operator(8, rng)),
    )
    labels = target(states)
    model = table(replicas=1).fit(states, labels + labels.std() * rng.normal(size=400))
    assert model.n_cnots_ < 13
    assert np.mean((model.predict(states) - labels) ** 2) < 0.25 * labels.var()


@pytest.mark.parametrize(
    ("options", "attribute", "value"),
    [
        ({"readout": [3, 1], "layout": "all-to-all"}, "readout_", (3, 1)),
        ({"placement": [0, 1, 2, 3]}, "placement_", (0, 1, 2, 3)),
        ({"layout": [(0, 2), (1, 3)]}, "n_cnots_", 1),
        ({"ancillas": 1}, "ancillas_", 1),
        ({"depth": 4}, "depth_", 4),
        ({"optimizer": "adam", "depth": 3, "max_iter": 400}, "optimizer_", "adam"),
        ({"optimizer": "lbfgs", "depth": 4}, "optimizer_", "lbfgs"),
    ],
)
def test_options_are_obeyed(options, attribute, value):
    model = table(replicas=2, **options).fit(STATES, PURITY(STATES))
    assert (getattr(model, attribute), model.output_) == (value, "table")
    np.testing.assert_allclose(model.predict(FRESH), PURITY(FRESH), atol=3e-3)


def test_a_circuit_that_is_too_shallow_says_so():
    with pytest.warns(qx.QexpressWarning, match="Raise depth"):
        table(replicas=2, ancillas=0, depth=1).fit(STATES, PURITY(STATES))


def test_an_interrupted_fit_keeps_its_best_and_resumes_to_the_same_model(tmp_path):
    def interrupt(progress):
        raise KeyboardInterrupt

    labels, path = PURITY(STATES), tmp_path / "checkpoint"
    with pytest.warns(qx.QexpressWarning, match="interrupted"):
        cut = table(replicas=2).fit(STATES, labels, progress=interrupt)
    assert cut.loss_ == pytest.approx(np.mean((cut.predict(STATES) - labels) ** 2))
    with pytest.warns(qx.QexpressWarning, match="time limit"):
        table(replicas=2, time_limit=1e-9).fit(STATES, labels, checkpoint=path)
    resumed = table(replicas=2).fit(STATES, labels, checkpoint=path, resume=True)
    assert resumed.to_qasm() == table(replicas=2).fit(STATES, labels).to_qasm()


def test_too_wide_a_table_is_refused():
    with pytest.raises(qx.InputError, match="13 readout wires is past the limit of 12"):
        table(structure="whole").fit(qx.states.haar(13, 3, seed=0), [1, 2, 3])


def test_a_diagnosis_counts_copies(tmp_path):
    diagnosis = qx.diagnose(PURITY, shots=1000)
    floors = diagnosis.shot_floors[2]
    # The best estimate shrinks a Bell measurement, of variance 12/35, towards the mean label.
    for floor, shots in ((floors.at_shots, 1000), (floors.at_copies, 500)):
        assert floor.lower == pytest.approx(1 / (175 / 3 + shots * 35 / 12))
    assert (diagnosis.recommended, diagnosis["D"].floors["table"].expressible) == ("D", True)
    assert qx.QNNRegressor(**diagnosis.settings).fit_target(PURITY).n_cnots_ == 1
    assert "Floor at 1,000 copies" in repr(diagnosis)
    assert diagnosis.to_dict()["shot_floors"][1]["copies"] == 2000
    diagnosis.plot(tmp_path / "floors.svg")
    assert "copies of the state" in (tmp_path / "floors.svg").read_text()
    with pytest.raises(qx.InputError, match="these labels are classes"):
        qx.diagnose(STATES, PURITY(STATES) > 0.8, classify=True, shots=10)


@pytest.mark.parametrize("seed", range(4))
def test_the_singlet_is_read_as_ones_which_devices_misread_most(seed):
    states, purity = qx.states.haar(2, 150, seed=seed), qx.targets.RenyiMoment(2, 2, [0])
    model = qx.QNNRegressor(output="table", random_state=seed).fit(states, purity(states))
    np.testing.assert_allclose(model.table_, [1, 1, 1, -1], atol=1e-9)
    np.testing.assert_allclose(model.predict(states), purity(states), atol=1e-9)


@pytest.mark.parametrize("source", ["samples", "target"])
def test_one_wire_counts_its_own_shot_noise(source):
    """A shot of X on one wire is +1 or -1, so its variance is the scale squared less the mean's."""
    target = qx.targets.Magnetization(2)
    states, model = qx.states.haar(2, 1500, seed=1), qx.QNNRegressor(output="affine", shots=1000)
    model.set_params(random_state=0)
    model.fit(states, target(states)) if source == "samples" else model.fit_target(target)
    outputs = model.predict(states)
    noise = np.mean(model.scale_**2 - (outputs - model.shift_) ** 2) / 1000
    expected = np.mean((outputs - target(states)) ** 2) + noise
    assert (model.loss_, model.held_out_loss_) == pytest.approx((expected, expected), rel=0.1)
    assert model.explain().loss < noise / 3
