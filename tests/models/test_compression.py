import re

import numpy as np
import pytest
import twin
from export.frameworks import assert_exports_agree

import qexpress as qx


def compressed(model, until, *arguments, **options):
    """Search until this count is reached, as a user would with Ctrl-C; so no test needs a clock."""

    def watch(progress):
        if int(progress.label.split()[0]) <= until:
            raise KeyboardInterrupt

    small = qx.compress(model, *arguments, **options, time_limit=60, seed=0, progress=watch)
    assert small.n_cnots_ <= until
    return small


def cnot_pairs(model):
    found = re.findall(r"cx q\[(\d+)\],\s*q\[(\d+)\]", model.to_qasm())
    return [tuple(sorted(map(int, pair))) for pair in found]


def test_magnetization_takes_five_cnots(tmp_path):
    target, fresh = qx.targets.Magnetization(3), qx.states.haar(3, 50, seed=0)
    model = qx.QNNRegressor(random_state=0).fit_target(target)
    before = model.to_qasm()
    small = compressed(model, 5)
    np.testing.assert_allclose(small.predict(fresh), target(fresh), atol=1e-9)
    assert all(b == a + 1 for a, b in cnot_pairs(small))
    assert (small.placement_, model.to_qasm()) == ((0, 1, 2, 3), before)
    small.save(tmp_path / "small")
    assert qx.load(tmp_path / "small").to_qasm() == small.to_qasm()


def test_a_coupling_graph_is_obeyed(rng):
    target = 3 * qx.targets.Observable(twin.random_operator(4, rng)) + 1
    model = qx.QNNRegressor(layout="all-to-all", random_state=0).fit_target(target)
    small, fresh = (
        compressed(model, 7, [(0, 2), (1, 2)], move_inputs=True),
        qx.states.haar(2, 50, seed=0),
    )
    assert set(cnot_pairs(small)) <= {(0, 2), (1, 2)}
    np.testing.assert_allclose(small.predict(fresh), target(fresh), atol=1e-8)
    assert_exports_agree(small.network_, fresh[0])


def test_the_search_ends_by_itself_when_nothing_is_left():
    for string, count in (("IZI", 0), ("XYI", 1), ("Y", 0)):
        model = qx.QNNRegressor(random_state=0).fit_target(qx.targets.Observable(string))
        assert qx.compress(model, time_limit=600, seed=0).n_cnots_ == count


def test_mixed_states_keep_their_function():
    states, fresh = (qx.states.mixed(1, 60, seed=seed) for seed in (0, 1))
    model = qx.QNNRegressor(random_state=0).fit(states, qx.targets.Purity(1)(states))
    small = compressed(model, 4, "all-to-all")
    np.testing.assert_allclose(small.predict(fresh), qx.targets.Purity(1)(fresh), atol=1e-9)


def test_a_classifier_keeps_its_probabilities_beyond_the_training_states():
    states, fresh = (qx.states.haar(2, 60, seed=seed) for seed in (0, 1))
    model = qx.QNNClassifier(replicas=1, ancillas=1, depth=10, random_state=0)
    model.fit(states, abs(states[:, :3]).argmax(axis=1))
    small = compressed(model, model.n_cnots_ // 2)
    np.testing.assert_allclose(small.predict_proba(fresh), model.predict_proba(fresh), atol=1e-9)
    assert_exports_agree(small.network_, fresh[0])


def test_a_loose_tolerance_buys_cnots_and_is_kept():
    target, fresh = (
        qx.targets.Observable({"ZI": 0.99, "XY": 0.002, "IX": 0.002}),
        qx.states.haar(2, 500, seed=0),
    )
    model = qx.QNNRegressor(output="bare", ancillas=1, random_state=0).fit_target(target)
    small = compressed(model, 1, tol=0.05)
    assert 1e-4 < abs(small.predict(fresh) - model.predict(fresh)).max() <= 0.05


def test_refusals(purity_model):
    with pytest.raises(qx.InputError, match="must connect all"):
        qx.compress(purity_model, [(0, 1), (2, 3), (3, 4)])
    with pytest.raises(qx.InputError, match="not fitted"):
        qx.compress(qx.QNNRegressor())
