"""Automatic choices on few and noisy samples, each judged over several draws."""

import numpy as np
import pytest
import twin
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV

import qexpress as qx
from qexpress.learning.heldout import HeldOut
from qexpress.models.selection.candidate import Built, Candidate, best_of_built, choose

pytestmark = pytest.mark.filterwarnings("ignore::qexpress.QexpressWarning")

PURITY = qx.targets.RenyiMoment(2, 2, [0])


def haar(target):
    def draw(count, rng):
        states = qx.states.haar(target.n_qubits, count, seed=rng)
        return states, target(states)

    return draw


def ising_field(count, rng):
    fields = rng.uniform(0.2, 2, (count, 1))
    return qx.states.ground_states(qx.states.ising(4), fields), fields[:, 0]


def draws(draw, n_samples, noise, count=5):
    """Training states and labels; new states, and their clean and noisy labels."""
    for seed in range(count):
        rng = np.random.default_rng(seed)
        states, clean = draw(n_samples + 200, rng)
        noisy = clean + noise * clean.std() * rng.normal(size=len(clean))
        yield (
            states[:n_samples],
            noisy[:n_samples],
            states[n_samples:],
            clean[n_samples:],
            noisy[n_samples:],
        )


def kernel_ridge(states, labels, new):
    fidelities, grid = abs(states.conj() @ states.T) ** 2, {"alpha": np.logspace(-5, 1, 7)}
    searches = [
        GridSearchCV(KernelRidge(kernel="precomputed"), grid, scoring="neg_mean_squared_error").fit(
            fidelities**m, labels - labels.mean()
        )
        for m in (1, 2)
    ]
    best = np.argmax([search.best_score_ for search in searches])
    return searches[best].predict(abs(new.conj() @ states.T) ** (2 + 2 * best)) + labels.mean()


@pytest.mark.parametrize("output", ["auto", "affine"])
@pytest.mark.parametrize(
    ("draw", "n_samples", "noise"),
    [
        (haar(PURITY), 100, 0.4),
        (haar(qx.targets.Magnetization(2)), 25, 0.3),
        (ising_field, 60, 0.1),
    ],
    ids=["purity", "magnetization", "field"],
)
def test_a_fit_is_as_good_as_kernel_ridge_and_knows_its_error(draw, n_samples, noise, output):
    ours, theirs, honesty = [], [], []
    for states, labels, new, clean, noisy in draws(draw, n_samples, noise):
        model = qx.QNNRegressor(output=output, random_state=0).fit(states, labels)
        ours.append(np.mean((model.predict(new) - clean) ** 2))
        theirs.append(np.mean((kernel_ridge(states, labels, new) - clean) ** 2))
        honesty.append(model.held_out_loss_ / np.mean((model.predict(new) - noisy) ** 2))
    assert np.median(ours) <= 1.3 * np.median(theirs)
    assert 0.5 < np.median(honesty) < 2


def test_the_ising_field_gets_a_small_scale_and_a_short_circuit():
    models = [
        qx.QNNRegressor(output="affine", random_state=0).fit(*d[:2])
        for d in draws(ising_field, 60, 0.1, 11)
    ]
    assert np.median([model.scale_ for model in models]) < 30
    assert max(model.scale_ for model in models) < 150
    assert np.median([model.n_cnots_ for model in models]) <= 50


def test_pure_noise_mostly_gives_the_constant_and_says_so():
    errors, n_constant = [], 0
    for states, labels, new, clean, _ in draws(
        lambda n, rng: (qx.states.haar(2, n, seed=rng), rng.normal(size=n)), 40, 0, 9
    ):
        model = qx.QNNRegressor(random_state=0).fit(states, labels)
        errors.append(np.mean((model.predict(new) - clean) ** 2) / clean.var())
        if model.candidates_[0].fate == "chosen":
            n_constant += 1
            with pytest.warns(
                qx.QexpressWarning, match="better on held-out states than a constant"
            ):
                model.fit(states, labels)
            assert "No candidate beats a constant" in model.explain().advice
            assert model.summary()["constant_loss"] == model.held_out_loss_
    assert n_constant >= 4
    assert np.median(errors) <= 1.15


def test_random_classes_give_the_majority_with_its_share(rng):
    states, labels = qx.states.haar(1, 200, seed=rng), np.arange(200) % 5 == 0
    with pytest.warns(qx.QexpressWarning, match="majority class"):
        model = qx.QNNClassifier(random_state=0).fit(states, labels)
    np.testing.assert_allclose(model.predict_proba(states[:2]), [[0.8, 0.2]] * 2)
    assert model.held_out_loss_ == pytest.approx(0.2)


def test_repeated_rows_make_no_law_of_noise(rng):
    states, labels = (
        np.repeat(qx.states.haar(2, 30, seed=rng), 5, axis=0),
        np.repeat(rng.normal(size=30), 5),
    )
    diagnosis = qx.diagnose(states, labels)
    assert diagnosis.degree is None
    assert "too few samples (30," in " ".join(diagnosis.notes)
    assert qx.QNNRegressor(random_state=0).fit(states, labels).held_out_loss_ > labels.var() / 2


@pytest.mark.parametrize("output", ["auto", "affine"])
@pytest.mark.parametrize("noise", [0, 0.05])
def test_outputs_in_very_different_units_are_both_learned(rng, noise, output):
    states, units = qx.states.haar(2, 300, seed=rng), np.array([1e-3, 1])
    clean = (
        np.column_stack(
            [qx.targets.Observable(twin.random_operator(4, rng))(states) for _ in units]
        )
        * units
    )
    noisy = clean + noise * clean.std(axis=0) * rng.normal(size=clean.shape)
    model = qx.QNNRegressor(output=output, random_state=0).fit(states[:200], noisy[:200])
    errors = np.mean((model.predict(states[200:]) - clean[200:]) ** 2, axis=0) / clean.var(axis=0)
    assert errors.max() < max(noise**2, 1e-16)


def test_a_rare_class_is_found():
    scores = []
    for states, labels, new, clean, _ in draws(haar(PURITY), 400, 0, 3):
        threshold = np.quantile(labels, 0.8)
        model = qx.QNNClassifier(random_state=0).fit(states, labels > threshold)
        scores.append(balanced_accuracy_score(clean > threshold, model.predict(new)))
    assert min(scores) > 0.8


def test_few_states_of_many_qubits_get_a_short_circuit():
    data = qx.states.cluster_ising_data(8, 120, seed=0)
    for options in ({}, {"output": "bare"}):
        model = qx.QNNClassifier(random_state=0, **options).fit(data.states[:20], data.labels[:20])
        assert model.n_cnots_ <= 150
        assert model.score(data.states[20:], data.labels[20:]) > 0.8


def test_an_exact_law_of_mixed_states_is_fitted_to_rounding_error():
    states, string = qx.states.mixed(2, 900, seed=0), np.kron(twin.Z, twin.Y)
    labels = np.einsum("nab,nbc,ca->n", states, states, string).real
    model = qx.QNNRegressor(random_state=0).fit(states[:700], labels[:700])
    assert np.mean((model.predict(states[700:]) - labels[700:]) ** 2) < 1e-22


@pytest.mark.parametrize("seed", range(3))
def test_diagnose_recommends_what_fit_takes(seed):
    states, labels, *_ = [*draws(haar(qx.targets.LoschmidtEcho.random(2, seed=1)), 300, 0.2, 3)][
        seed
    ]
    diagnosis, model = (
        qx.diagnose(states, labels),
        qx.QNNRegressor(random_state=0).fit(states, labels),
    )
    assert diagnosis.recommended == model.architecture_ == "D+A"
    assert "polynomial of degree 2 in" not in " ".join(diagnosis.notes)
    assert repr(model.candidates_).count("chosen") == 1


def test_advice_fits_the_settings_and_the_error(purity):
    _, states, labels = purity
    fields = np.linspace(0.2, 2, 40)[:, None]
    smooth = qx.QNNRegressor(max_wires=6, random_state=0).fit(
        qx.states.ground_states(qx.states.ising(3), fields), fields[:, 0] ** 2
    )
    assert smooth.explain().advice.startswith("Nothing to change")
    shallow = qx.QNNRegressor(replicas=2, ancillas=1, depth=2, random_state=0).fit(states, labels)
    assert shallow.explain().advice.endswith("add depth or iterations, or leave depth on 'auto'.")


def test_a_bare_output_says_that_it_cannot_reach_large_labels(purity):
    with pytest.warns(qx.QexpressWarning, match="bare output stays between -1 and 1"):
        qx.QNNRegressor(output="bare", random_state=0).fit(purity[1], 5 * purity[2])


def test_a_cheaper_candidate_wins_only_if_it_is_close_in_size():
    def winner(error, model_error, n_samples):
        best, cheap = (HeldOut(e, e, model_error, 1.0, n_samples) for e in (0.1, error))
        return choose(
            [Candidate("best", (2,), held_out=best), Candidate("cheap", (1,), held_out=cheap)]
        ).name

    assert winner(0.115, model_error=0.1, n_samples=1000) == "cheap"
    assert winner(0.2, model_error=0.1, n_samples=10) == "best"
    # Where the error is nearly all noise, 15% more of it is several times the model's own.
    assert winner(0.115, model_error=0.005, n_samples=1000) == "best"


@pytest.mark.parametrize(
    ("loss", "n_cnots", "wins"), [(0.02, 16, True), (0.04, 16, False), (0.02, 950, False)]
)
def test_a_circuit_that_fell_short_wins_only_if_it_is_better_and_shorter(loss, n_cnots, wins):
    chosen, short = (
        Candidate("", (1,), held_out=HeldOut(e, e, e, 1.0), built=Built(None, n, keeps_error=keeps))
        for e, n, keeps in ((0.03, 900, True), (loss, n_cnots, False))
    )
    assert (best_of_built(chosen, [short, chosen]) is short) == wins


def test_a_given_depth_is_trained_even_if_the_samples_tell_no_operator():
    states, target = qx.states.haar(7, 160, seed=0), qx.targets.Observable("IIIZIII")
    model = qx.QNNRegressor(depth=2, random_state=0).fit(states[:60], target(states[:60]))
    assert model.depth_ == 2
    assert model.score(states[60:], target(states[60:])) > 0.99
