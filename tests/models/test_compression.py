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

    limits = {"time_limit": None, "max_flops": 2e12}
    small = qx.compress(model, *arguments, **options, **limits, seed=0, progress=watch)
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


@pytest.mark.parametrize(("string", "count"), [("IZI", 0), ("XYI", 1), ("XYZ", 2), ("Y", 0)])
def test_the_search_ends_at_a_count_that_cannot_be_lower(string, count):
    model, labels = qx.QNNRegressor(random_state=0).fit_target(qx.targets.Observable(string)), []
    small = qx.compress(model, time_limit=None, seed=0, progress=lambda p: labels.append(p.label))
    assert small.n_cnots_ == count
    # Going on until fresh starts are exhausted would take thousands of steps.
    assert labels.count(f"{count} CNOTs") < 50


def test_a_budget_of_work_repeats_its_circuit(purity_model):
    first, second = (
        qx.compress(purity_model, time_limit=None, max_flops=5e9, seed=1) for _ in range(2)
    )
    assert first.to_qasm() == second.to_qasm()
    assert first.n_cnots_ < purity_model.n_cnots_


@pytest.mark.parametrize(
    ("target", "count"),
    [
        (qx.targets.Magnetization(3), 0),
        (qx.targets.RenyiMoment(2, 3, [0]), 1),
        (qx.targets.LoschmidtEcho.random(2, seed=0), 4),
        (qx.targets.Observable(twin.random_operator(4, np.random.default_rng(0))), 2),
        (qx.targets.Observable(twin.random_operator(8, np.random.default_rng(0))), 14),
    ],
)
def test_a_table_needs_no_ancilla_and_few_cnots(target, count):
    model, fresh = (
        qx.QNNRegressor(random_state=0).fit_target(target),
        qx.states.haar(target.n_qubits, 50, seed=0),
    )
    small = qx.compress(
        model, "all-to-all", output="table", time_limit=None, max_flops=2e10, seed=0
    )
    assert (small.output_, small.ancillas_) == ("table", 0)
    assert small.n_cnots_ <= count
    assert np.mean((small.predict(fresh) - target(fresh)) ** 2) < 1e-16
    assert (small.variance(fresh) <= model.variance(fresh) + 1e-9).all()


def test_a_table_on_a_line_moves_its_inputs_only_if_it_may(purity_model):
    fixed, moved = (
        qx.compress(purity_model, output="table", move_inputs=may, max_flops=1e10, seed=0)
        for may in (False, True)
    )
    assert (fixed.placement_, moved.n_cnots_) == ((0, 1, 2, 3), 1)
    assert all(b == a + 1 for a, b in cnot_pairs(fixed) + cnot_pairs(moved))
    assert qx.compress(fixed, "all-to-all", seed=0).n_cnots_ == 1


def test_outputs_that_do_not_commute_keep_their_ancilla():
    states = qx.states.haar(1, 40, seed=0)
    labels = np.column_stack([qx.targets.Observable(name)(states) for name in "XZ"])
    model = qx.QNNRegressor(output="affine", replicas=1, ancillas=2, random_state=0).fit(
        states, labels
    )
    small = qx.compress(model, output="table", max_flops=1e10, seed=0)
    np.testing.assert_allclose(small.predict(states), labels, atol=1e-8)
    assert small.n_cnots_ < model.n_cnots_


def test_each_network_of_a_sum_is_shortened():
    states, target = (
        qx.states.haar(4, 300, seed=0),
        qx.targets.Observable({"XYZI": 1, "ZZII": 0.5, "IYXI": 0.3}),
    )
    model = qx.QNNRegressor(structure="window", windows=[(0, 1, 2)], replicas=1, random_state=0)
    model.fit(states, target(states))
    small = qx.compress(model, tol=0.7, max_flops=5e9, seed=0)
    assert (small.structure_, small.windows_) == ("window", [(0, 1, 2)])
    assert small.n_cnots_ < model.n_cnots_
    assert abs(small.predict(states) - model.predict(states)).max() <= 0.7
    with pytest.raises(qx.InputError, match="sum of terms"):
        qx.compress(model, [(0, 1), (1, 2)])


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
    with pytest.raises(qx.InputError, match="Fit it again"):
        qx.compress(model, output="table")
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
