import copy
import pickle
from contextlib import nullcontext

import numpy as np
import pytest
import twin
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import qexpress as qx
from qexpress import targets

pytestmark = pytest.mark.filterwarnings("error::qexpress.QexpressWarning")

THIRD = targets.RenyiMoment(2, 3, [0])
ADAM = {"replicas": 2, "ancillas": 1, "depth": 12, "output": "bare", "optimizer": "adam", "tol": 0}


def fitted(target, n_states=400, kind="haar", **options):
    """A model, and its loss on fresh states."""
    states, fresh = (
        getattr(qx.states, kind)(target.n_qubits, n_states, seed=seed) for seed in (0, 1)
    )
    model = qx.QNNRegressor(random_state=0, **options).fit(states, target(states))
    return model, np.mean((model.predict(fresh) - target(fresh)) ** 2)


@pytest.mark.parametrize(
    ("target", "options", "architecture", "scale"),
    [
        (targets.Magnetization(3), {}, "S+A", 1),
        (targets.LoschmidtEcho.random(2, seed=1), {}, "D+A", 1),
        (targets.RenyiMoment(2, 2, [0]), {}, "D+A", 1),
        (THIRD, {}, "D+A", 1.5),
        (THIRD, {"output": "bare", "n_states": 600}, "T", 1),
        (targets.Observable("ZX"), {}, "S", 1),
        (targets.Observable("Y"), {}, "S", 1),
        (targets.StabilizerPurity(1), {}, "R4", 1),
        (targets.Purity(1), {"kind": "mixed"}, "D+A", 1),
        (targets.Purity(2), {"kind": "mixed"}, "D+A", 1),
    ],
    ids=str,
)
def test_defaults_fit_to_rounding_error(target, options, architecture, scale):
    model, loss = fitted(target, **options)
    assert (model.architecture_, model.scale_, model.stop_reason_) == (
        architecture,
        pytest.approx(scale),
        "converged",
    )
    assert loss < 1e-20


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (0.2, 0), (300, -40), (1, 1e4)])
def test_labels_in_any_units(scale, shift):
    model, loss = fitted(scale * targets.Magnetization(2) + shift)
    assert (model.scale_, model.shift_) == (
        pytest.approx(scale),
        pytest.approx(shift, abs=1e-9 * scale),
    )
    assert loss < 1e-20 * scale**2


@pytest.mark.parametrize("value", [0.0, 0.3, 7.0])
def test_constant_labels(purity, value):
    model = qx.QNNRegressor(random_state=0).fit(purity[1], np.full(400, value))
    np.testing.assert_allclose(model.predict(purity[1]), value, atol=1e-12)


@pytest.mark.parametrize("n_states", [1, 2, 6])
def test_a_few_samples_are_fitted(purity, n_states):
    model = qx.QNNRegressor(random_state=0, replicas=2, ancillas=1)
    with pytest.warns(match="than a constant") if n_states == 2 else nullcontext():
        model.fit(purity[1][:n_states], purity[2][:n_states])
    assert model.predict(purity[1][:1]) == pytest.approx(purity[2][:1], abs=0.2)
    assert model.predict(purity[1][0]).shape == (1,)


def test_noise_is_averaged_out(rng):
    target, states = targets.RenyiMoment(2, 2, [0]), qx.states.haar(2, 2000, seed=rng)
    model = qx.QNNRegressor(structure="whole", random_state=0).fit(
        states, target(states) + rng.normal(scale=0.01, size=2000)
    )
    fresh = qx.states.haar(2, 500, seed=rng)
    assert model.architecture_ == "D+A"
    assert np.mean((model.predict(fresh) - target(fresh)) ** 2) < 3e-5
    explanation = model.explain()
    assert explanation.noise == pytest.approx(1e-4, rel=0.2)
    assert "noise" in explanation.advice


@pytest.mark.parametrize("output", ["bare", "affine"])
@pytest.mark.parametrize(("replicas", "ancillas"), [(1, 0), (1, 1), (2, 0)])
def test_a_weak_architecture_ends_at_its_floor(purity, replicas, ancillas, output):
    options = {"replicas": replicas, "ancillas": ancillas, "output": output}
    floor, model = (
        qx.floor(*purity[1:], **options),
        qx.QNNRegressor(**options, random_state=0).fit(*purity[1:]),
    )
    assert floor.lower <= model.loss_ <= 1.02 * floor.upper
    assert model.loss_ == pytest.approx(np.mean((model.predict(purity[1]) - purity[2]) ** 2))
    explanation = model.explain()
    assert explanation.architecture == pytest.approx(model.loss_, rel=0.02)
    assert ("more replicas" if replicas == 1 else "an ancilla") in explanation.advice


def test_a_shallow_circuit_says_that_it_stalled(purity):
    with pytest.warns(qx.QexpressWarning, match="stalled .* can reach") as caught:
        model = qx.QNNRegressor(replicas=2, ancillas=1, depth=2, random_state=0).fit(*purity[1:])
    explanation = model.explain()
    assert (model.depth_, model.stop_reason_, caught[0].filename) == (2, "stalled", __file__)
    assert explanation.noise + explanation.architecture + explanation.training == pytest.approx(
        model.loss_
    )
    assert "add depth" in explanation.advice


@pytest.mark.parametrize(("optimizer", "limit"), [("adam", 1e-5), ("lbfgs", 1e-20), ("lm", 1e-20)])
@pytest.mark.parametrize("layout", ["brickwall", "ring", "all-to-all", [(0, 2), (2, 1)]], ids=str)
def test_every_optimizer_on_every_layout(rng, optimizer, limit, layout):
    model, loss = fitted(
        targets.Observable(twin.random_operator(4, rng)),
        optimizer=optimizer,
        layout=layout,
        output="bare",
    )
    assert model.optimizer_ == optimizer
    assert loss < limit


@pytest.mark.parametrize("placement", ["interleaved", [4, 0, 1, 3, 2]], ids=str)
def test_placement_and_readout_are_obeyed(placement):
    model, loss = fitted(targets.LoschmidtEcho.random(2, seed=1), placement=placement, readout=0)
    assert model.placement_ == ((0, 1, 3, 2, 4) if placement == "interleaved" else tuple(placement))
    assert (model.readout_, loss) == ((0,), pytest.approx(0, abs=1e-20))


def test_the_wire_budget_is_obeyed():
    with pytest.warns(qx.QexpressWarning, match="2 replicas .needs 4 wires, and max_wires is 3"):
        model, loss = fitted(THIRD, max_wires=3, structure="whole")
    assert "max_wires is 3" in model.explain().advice
    assert model.replicas_ == 1
    assert loss > 0.01


def test_a_local_observable_is_learned_where_floors_cost_too_much():
    with pytest.warns(qx.QexpressWarning, match="outside the span"):
        model, loss = fitted(targets.Observable({"IIIZXIII": 3.0}), n_states=150, output="affine")
    assert model.architecture_ == "S"
    assert loss < 1e-12


def test_fit_target_needs_no_samples():
    model, states = qx.QNNRegressor(random_state=0).fit_target(THIRD), qx.states.haar(2, 50, seed=0)
    np.testing.assert_allclose(model.predict(states), THIRD(states), atol=1e-10)
    assert (model.architecture_, model.scale_) == ("D+A", pytest.approx(1.5))
    assert "exact on all pure states" in model.explain().advice


def test_several_outputs():
    states = qx.states.haar(1, 100, seed=0)
    labels = np.column_stack([targets.Observable(axis)(states) for axis in "XZ"])
    model = qx.QNNRegressor(random_state=0).fit(states, labels * [1, 50])
    np.testing.assert_allclose(model.predict(states), labels * [1, 50], atol=1e-9)
    bare = qx.QNNRegressor(replicas=1, output="bare", random_state=0).fit(states, labels)
    assert bare.loss_ == pytest.approx(qx.floor(states, labels, ancillas=1).upper, rel=0.02)
    assert bare.explain().obstruction == "incompatible"


def test_sample_weights_act_as_repeats(purity, rng):
    counts, options = (
        rng.integers(0, 3, 400),
        {"replicas": 1, "ancillas": 1, "output": "bare", "tol": 1e-14},
    )
    weighted = qx.QNNRegressor(**options, random_state=0).fit(*purity[1:], sample_weight=counts)
    repeated = qx.QNNRegressor(**options, random_state=1).fit(
        *(np.repeat(x, counts, axis=0) for x in purity[1:])
    )
    np.testing.assert_allclose(weighted.predict(purity[1]), repeated.predict(purity[1]), atol=1e-6)


@pytest.mark.parametrize("batch_size", [None, 37])
def test_adam_records_every_epoch(purity, batch_size):
    target, states, labels = purity
    fresh = qx.states.haar(2, 50, seed=1)
    model = qx.QNNRegressor(**ADAM, max_iter=60, batch_size=batch_size, random_state=0)
    history = model.fit(states, labels, validation=(fresh, target(fresh))).history_
    assert (len(history), model.n_iter_, model.stop_reason_) == (60, 60, "max_iter")
    assert history["train_loss"][-1] == pytest.approx(
        np.mean((model.predict(states) - labels) ** 2)
    )
    assert history["validation_loss"][-1] == pytest.approx(
        np.mean((model.predict(fresh) - target(fresh)) ** 2)
    )
    assert model.loss_ < history["train_loss"][0] / 5


@pytest.mark.parametrize(
    "options", [{}, ADAM | {"max_iter": 5, "batch_size": 50}], ids=["auto", "adam"]
)
def test_the_seed_decides_the_model(purity, options):
    unseeded = qx.QNNRegressor(**options).fit(*purity[1:])
    same, other = (
        qx.QNNRegressor(**options, random_state=unseeded.seed_ + k).fit(*purity[1:]) for k in (0, 1)
    )
    assert np.array_equal(same.network_.gates, unseeded.network_.gates)
    assert not np.array_equal(other.network_.gates, unseeded.network_.gates)


def test_leaving_the_domain_is_reported_and_the_output_is_still_the_circuits():
    target, fresh = targets.Magnetization(2), qx.states.haar(2, 30, seed=1)
    for states, message in (
        (qx.states.real(2, 100, seed=0), "are complex"),
        (np.pad(qx.states.haar(1, 100, seed=0), [(0, 0), (1, 1)]), "outside the span"),
    ):
        model = qx.QNNRegressor(random_state=0).fit(states, target(states))
        np.testing.assert_allclose(model.predict(1j * states), target(states), atol=1e-6)
        with pytest.warns(qx.QexpressWarning, match=f"30 of 30 states.* {message}"):
            outputs = model.predict(fresh)
        np.testing.assert_allclose(outputs, twin.outputs(model.network_, fresh)[:, 0], atol=1e-12)


def test_replicas_trained_on_pure_states_refuse_mixed_ones(purity, purity_model):
    mixed = qx.states.mixed(2, 3, seed=0)
    with pytest.raises(qx.InputError, match="allow_mixed=True"):
        purity_model.predict(mixed)
    expected = twin.outputs(purity_model.network_, mixed)[:, 0]
    np.testing.assert_allclose(purity_model.predict(mixed, allow_mixed=True), expected, atol=1e-12)
    np.testing.assert_allclose(
        purity_model.predict(twin.replicated(purity[1], 1)), purity[2], atol=1e-10
    )


def test_scikit_learn_tools(purity):
    _, states, labels = purity
    model = qx.QNNRegressor(ancillas=1, random_state=0)
    assert clone(model).get_params() == model.get_params()
    assert (
        cross_val_score(
            make_pipeline(FunctionTransformer(np.conj), model), states, labels, cv=2
        ).min()
        > 1 - 1e-9
    )
    search = GridSearchCV(model, {"replicas": [1, 2]}, cv=2, n_jobs=2).fit(states, labels)
    assert search.best_params_ == {"replicas": 2}
    with pytest.raises(NotFittedError):
        model.predict(states)


def test_a_pickle_carries_the_model_and_not_the_data(purity):
    model = qx.QNNRegressor(random_state=0).fit(*purity[1:])
    pickled = pickle.dumps(model)
    assert purity[1][0].tobytes() not in pickled
    for other in (pickle.loads(pickled), copy.deepcopy(model)):
        assert np.array_equal(other.predict(purity[1]), model.predict(purity[1]))
        assert other.explain() == model.explain()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"replicas": 0}, "replicas must be an integer of at least 1"),
        ({"depth": 2.5}, "depth must be an integer"),
        ({"depth": 10**9}, "past the limit"),
        ({"optimizer": "sgd"}, "optimizer must be one of"),
        ({"optimizer": "lm", "batch_size": 5}, "batch_size needs optimizer='adam'"),
        ({"layout": [(0, 1, 2)]}, "list of wire pairs"),
        ({"replicas": 1, "ancillas": 0, "readout": 2}, "need 3 wires"),
        ({"readout": [0, 1]}, "need 1 readout wires"),
        ({"replicas": 20}, "40 wires.* needs about"),
        ({"replicas": 10**9}, "too large"),
        ({"max_wires": 1}, "max_wires=1 is less"),
        ({"random_state": -1}, "random_state must be"),
    ],
    ids=str,
)
def test_bad_options_are_named(purity, options, message):
    with pytest.raises(qx.InputError, match=message):
        qx.QNNRegressor(**options).fit(*purity[1:])
