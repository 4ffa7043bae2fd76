import numpy as np
import pandas as pd
import pytest
import sklearn

import qexpress as qx

STATES = qx.states.real(1, 30, seed=0).real
FRAME = pd.DataFrame(STATES, columns=["up", "down"])
LABELS = qx.targets.Observable("Z")(STATES)


@pytest.fixture(params=[(qx.QNNRegressor, LABELS), (qx.QNNClassifier, LABELS > 0)], ids=["r", "c"])
def case(request):
    kind, labels = request.param
    return kind(replicas=1, ancillas=1, depth=2, random_state=0), labels


def test_arguments_have_scikit_learns_names(case):
    model, labels = case
    expected = sklearn.clone(model).fit(STATES, labels).predict(STATES)
    assert np.array_equal(model.fit(X=STATES, y=labels).predict(X=STATES), expected)


def test_the_data_are_not_routed_as_metadata(case):
    routing = case[0].get_metadata_routing()
    asked = {"states", "labels", "X", "y", "sample_weight"}
    assert routing.consumes("fit", asked) == set()
    assert asked & set(routing.fit.requests) == {"sample_weight"}
    assert not asked & {*routing.predict.requests, *routing.predict_proba.requests}


def test_columns_in_another_order_are_refused(tmp_path, case):
    model, labels = case
    swapped = FRAME[["down", "up"]]
    model.fit(FRAME, labels).save(tmp_path / "model.qx")
    for each in (model, qx.load(tmp_path / "model.qx")):
        assert each.feature_names_in_.tolist() == ["up", "down"]
        assert each.score(FRAME, labels) > 0.9
        with pytest.raises(qx.InputError, match="same order"):
            each.predict(swapped)
    with pytest.raises(qx.InputError, match="same order"):
        model.fit(swapped, labels, validation=(FRAME, labels))
    assert model.feature_names_in_.tolist() == ["up", "down"]
    assert not hasattr(model.fit(STATES, labels), "feature_names_in_")


def test_one_hot_classes_are_scored_as_they_are_fitted():
    one_hot = np.eye(2, dtype=int)[(LABELS > 0).astype(int)]
    model = qx.QNNClassifier(replicas=1, ancillas=1, depth=2, random_state=0).fit(STATES, one_hot)
    wrong_first = [[0, 1], [0, 1]]  # State 1 has class 0, and state 0 has class 1.
    assert model.score([[0, 1], [1, 0]], wrong_first) == 0.5
    assert model.score([[0, 1], [1, 0]], wrong_first, sample_weight=[1, 3]) == 0.75


def test_classes_of_string_dtype_are_saved(tmp_path):
    labels = np.where(LABELS > 0, "nörth", "south").astype(np.dtypes.StringDType())
    model = qx.QNNClassifier(replicas=1, ancillas=1, depth=2, random_state=0).fit(STATES, labels)
    model.save(tmp_path / "model.qx")
    loaded = qx.load(tmp_path / "model.qx")
    assert loaded.classes_.tolist() == ["nörth", "south"]
    assert loaded.predict(STATES).tolist() == model.predict(STATES).tolist()
