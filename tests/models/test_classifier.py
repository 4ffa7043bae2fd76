import numpy as np
import pytest
import twin
from sklearn.model_selection import cross_val_score

import qexpress as qx


def sectors(n_states, n_classes, seed):
    """Two-qubit states, each near one basis state, and which one that is."""
    index = np.arange(n_states) % n_classes
    states = np.eye(4)[index] + 0.5 * qx.states.haar(2, n_states, seed=seed)
    return states / np.linalg.norm(states, axis=1, keepdims=True), index


@pytest.mark.parametrize(
    "names",
    [
        np.array(["up", "down"]),
        np.array([True, False]),
        np.array([7, -1, 3]),
        np.array(["a", "b", "c", "d"], object),
    ],
    ids=str,
)
@pytest.mark.parametrize("output", ["auto", "bare"])
def test_labels_of_any_type(tmp_path, names, output):
    (states, index), (fresh, truth) = (sectors(120, len(names), seed) for seed in (0, 1))
    model = qx.QNNClassifier(replicas=1, output=output, random_state=0).fit(states, names[index])
    assert model.score(fresh, names[truth]) == 1
    probabilities = model.predict_proba(fresh)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    if output == "bare":
        np.testing.assert_allclose(probabilities, twin.outputs(model.network_, fresh), atol=1e-12)
    assert np.mean(model.predict(fresh, shots=1000, seed=0) == names[truth]) == 1
    one_hot = model.classes_ == names[index, None]
    assert model.loss_ == pytest.approx(np.mean((model.predict_proba(states) - one_hot) ** 2))
    model.save(tmp_path / "model")
    loaded = qx.load(tmp_path / "model")
    assert loaded.predict(fresh).tolist() == names[truth].tolist()
    assert loaded.classes_.dtype == model.classes_.dtype


def test_a_curved_boundary_gets_more_replicas():
    states = qx.states.haar(1, 400, seed=0)
    labels = qx.targets.Observable("Z")(states) ** 2 > 0.25
    assert qx.QNNClassifier(random_state=0).fit(states, labels).replicas_ >= 2
    assert (
        cross_val_score(qx.QNNClassifier(replicas=2, random_state=0), states, labels, cv=2).min()
        > 0.95
    )


@pytest.mark.parametrize("layout", ["brickwall", "convolutional"])
def test_phases_of_matter(layout):
    data = qx.states.cluster_ising_data(6, 300, margin=0.1, seed=0)
    model = qx.QNNClassifier(layout=layout, ancillas=0, random_state=0).fit(
        data.states[:200], data.labels[:200]
    )
    assert model.score(data.states[200:], data.labels[200:]) >= 0.95


def test_refusals():
    states, index = sectors(10, 2, 0)
    with pytest.raises(qx.InputError, match="different classes; received 1"):
        qx.QNNClassifier().fit(states, ["same"] * 10)
    with pytest.raises(qx.InputError, match="output must be one of 'auto', 'bare'"):
        qx.QNNClassifier(output="affine").fit(states, index)


def test_many_samples_place_the_boundary_closely():
    target = qx.targets.Observable("XX") * qx.targets.Observable("ZI")
    states, fresh = (qx.states.haar(2, 8000, seed=seed) for seed in (0, 1))
    model = qx.QNNClassifier(replicas=2, ancillas=1, depth=8, random_state=0)
    assert model.fit(states, target(states) > 0).score(fresh, target(fresh) > 0) > 0.99


def test_a_default_fit_uses_many_samples_too():
    target = qx.targets.Observable("XX") * qx.targets.Observable("ZI")
    states, fresh = (qx.states.haar(2, 6000, seed=seed) for seed in (0, 1))
    model = qx.QNNClassifier(random_state=0).fit(states, target(states) > 0)
    mistakes = 1 - model.score(fresh, target(fresh) > 0)
    assert mistakes < 0.02
    assert model.held_out_loss_ == pytest.approx(mistakes, abs=0.01)


def test_no_mistake_on_few_samples_is_not_reported_as_none():
    model = qx.QNNClassifier(random_state=0).fit(*sectors(18, 2, seed=0))
    assert model.held_out_loss_ == pytest.approx(1 / 20)
