import numpy as np
import pytest
import twin
from sklearn.linear_model import Ridge as Textbook

import qexpress as qx
from qexpress.circuits.task import classification_task, regression_task
from qexpress.learning.learn import baseline, learn
from qexpress.learning.neighbours import novelty_weights, states_between
from qexpress.learning.ridge import Ridge, regress
from qexpress.learning.spaces import WholeState


@pytest.mark.parametrize("kind", ["haar", "mixed"])
@pytest.mark.parametrize("n_states", [7, 30], ids=["kernel", "features"])
def test_leave_one_out_is_that_of_refitting(rng, kind, n_states):
    states, labels = getattr(qx.states, kind)(1, n_states, seed=rng), rng.normal(size=n_states)
    task = regression_task(states, labels, rng.random(n_states) + 0.2)
    ridge = Ridge.of(WholeState(task, 2), task)
    features = twin.replicated(states, 2).reshape(n_states, -1).view(float)
    errors = ridge.left_out()[0]
    for index in (25, 35, 42):
        for row in range(n_states):
            rest = np.arange(n_states) != row
            model = Textbook(ridge.ridges[index]).fit(
                features[rest], labels[rest], task.weights[rest]
            )
            expected = labels[row] - model.predict(features[[row]])[0]
            assert errors[index, 0, row] == pytest.approx(expected, rel=1e-6)


def test_repeated_states_leave_together(rng):
    states, labels = qx.states.haar(2, 20, seed=rng), rng.normal(size=20)
    phases = np.exp(1j * rng.random((100, 1)))
    once, often = (
        regression_task(*data)
        for data in ((states, labels), (np.tile(states, (5, 1)) * phases, np.tile(labels, 5)))
    )
    errors = [learn(WholeState(task, 2), task).held_out.loss for task in (once, often)]
    assert errors[1] == pytest.approx(errors[0])
    assert baseline(often).loss == pytest.approx(np.var(labels) * (20 / 19) ** 2)


@pytest.mark.parametrize("n_states", [80, 300], ids=["kernel", "features"])
def test_exact_labels_get_no_ridge(n_states):
    target = qx.targets.RenyiMoment(2, 2, [0])
    states, fresh = (qx.states.real(2, n_states, seed=seed) for seed in (0, 1))
    task = regression_task(states, target(states))
    learned = learn(WholeState(task, 2), task)
    assert learned.held_out.is_exact
    assert not learned.is_shrunk
    outputs = learned.predict(regression_task(fresh, target(fresh)).states)[0]
    np.testing.assert_allclose(outputs, target(fresh), atol=1e-9)


@pytest.mark.parametrize("n_classes", [2, 3, 10])
def test_class_scores_are_judged_and_calibrated(n_classes):
    def draw(seed):
        classes = np.arange(400) % n_classes
        states = qx.states.haar(2, n_classes, seed=9)[classes] + qx.states.haar(2, 400, seed=seed)
        return classification_task(states / np.linalg.norm(states, axis=1, keepdims=True), classes)[
            0
        ]

    task, fresh = draw(0), draw(1)
    learned = learn(WholeState(task, 1), task)
    scores = learned.confidence * learned.predict(fresh.states)
    mistakes = fresh.losses(scores)[0]
    assert learned.held_out.loss == pytest.approx(mistakes, abs=0.07)
    odds = np.exp(np.concatenate([0 * scores, scores]) if n_classes == 2 else scores)
    assert np.mean(odds.max(axis=0) / odds.sum(axis=0)) == pytest.approx(1 - mistakes, abs=0.07)


@pytest.mark.parametrize("kind", ["haar", "family"])
def test_drawn_states_tell_how_far_a_memorising_operator_strays(kind):
    """The mean square, on new states, of random operators that vanish on the samples."""
    rng = np.random.default_rng(0)
    if kind == "haar":
        states = qx.states.haar(2, 540, seed=rng)
    else:
        states = qx.states.ground_states(qx.states.cluster_ising(5), rng.uniform(0, 1.5, (540, 2)))
    task, fresh = (
        regression_task(part, np.zeros(len(part))) for part in (states[:40], states[40:])
    )
    space = WholeState(task, 2)
    drawn = regression_task(states_between(task.factors, 1000, rng)[:, 0], np.zeros(1000))
    weights = novelty_weights(space, task.states, drawn.states, 1e-6)
    unseen = np.linalg.svd(space.features(task.states))[2][40:]
    squares = [
        np.sum((space.features(each.states) @ unseen.T) ** 2, axis=1) for each in (fresh, drawn)
    ]
    ratio = np.mean(weights * squares[1]) / np.mean(squares[0])
    assert ratio > 0.3
    # Along a family a few samples at its edge hold all the novelty, so the estimate errs high.
    assert ratio < 3 if kind == "haar" else np.mean(weights * squares[1]) < 1e-3


def test_a_law_that_only_a_subset_obeys_is_not_exact():
    states = qx.states.haar(1, 9000, seed=0)
    task = regression_task(states, qx.targets.Observable("Z")(states))
    assert regress(WholeState(task, 1), task).held_out.is_exact
    for row in (0, 1, 2):
        spoiled = task.relabelled(task.labels + np.eye(1, 9000, row))
        assert regress(WholeState(task, 1), spoiled).held_out.loss == pytest.approx(
            1 / 9000, rel=0.1
        )
