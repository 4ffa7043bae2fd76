"""Labels with a structure, on arrays, matrix product states and shadows."""

import warnings

import numpy as np
import pytest
import twin
from scipy.stats import unitary_group

import qexpress as qx
from qexpress import targets

pytestmark = pytest.mark.filterwarnings("error::qexpress.QexpressWarning")


def shallow(n_qubits, count, seed, depth=2):
    rng, batch = np.random.default_rng(seed), np.eye(1, 2**n_qubits, dtype=complex).repeat(count, 0)
    for first, _ in twin.brick_wall(n_qubits, depth):
        gates = unitary_group.rvs(4, size=count, random_state=rng)
        batch = (gates[:, None] @ batch.reshape(count, 2**first, 4, -1)).reshape(count, -1)
    return batch


def random_chains(lengths, seed, bond=2):
    rng = np.random.default_rng(seed)

    def chain(length):
        bonds = [1, *[bond] * (length - 1), 1]
        return qx.MPS(
            [rng.normal(size=(bonds[k], 2, 2 * bonds[k + 1])).view(complex) for k in range(length)]
        )

    return [chain(length) for length in lengths]


def pauli(n_qubits, first, letters):
    return targets.Observable("I" * first + letters + "I" * (n_qubits - first - len(letters)))


CHAIN = sum(np.sin(1 + k) * pauli(6, k, "XY") + np.cos(k) * pauli(6, k, "ZI") for k in range(5))
EXACT = {
    "magnetization": (targets.Magnetization(6), "shared", 1, 0),
    "a shared string": (sum(pauli(6, k, "XZY") for k in range(4)), "shared", 1, 8),
    "one string": (3 * pauli(6, 2, "XY") + pauli(6, 3, "Z") - 1, "window", 1, 2),
    "one qubit's purity": (targets.RenyiMoment(6, 2, [3]), "window", 2, 1),
    "a chain's energy": (CHAIN, "sum", 1, 10),
    "a cut": (targets.RenyiMoment(6, 2, [0, 1, 2]), "invariant", 2, 3),
    "a scattered subsystem": (targets.RenyiMoment(6, 2, [0, 1, 3, 4]), "invariant", 2, 2),
    "concentratable": (targets.ConcentratableEntanglement(6), "invariant", 2, 6),
}


@pytest.mark.parametrize("name", EXACT)
def test_the_structure_is_found_with_no_options(tmp_path, name):
    target, structure, replicas, n_cnots = EXACT[name]
    states, fresh = shallow(6, 150, 0, depth=4), qx.states.haar(6, 20, seed=1)
    learned = qx.QNNRegressor(random_state=0).fit(states, target(states))
    assert (learned.structure_, learned.replicas_) == (structure, replicas)
    assert learned.held_out_loss_ < 1e-20
    learned.save(tmp_path / "model")
    for model in (
        learned,
        qx.load(tmp_path / "model"),
        qx.QNNRegressor(random_state=0).fit_target(target),
    ):
        np.testing.assert_allclose(model.predict(fresh), target(fresh), atol=1e-10)
        assert model.n_cnots_ <= n_cnots


def test_mixed_states_keep_both_sides_apart():
    target, states = targets.RenyiMoment(4, 2, [0, 1, 3]), qx.states.mixed(4, 60, rank=2, seed=0)
    model = qx.QNNRegressor(random_state=0).fit(states[:50], target(states[:50]))
    assert model.windows_ == [(0, 1, 3)]
    np.testing.assert_allclose(model.predict(states[50:]), target(states[50:]), atol=1e-12)


def test_purities_of_pure_states_refuse_mixed_ones():
    model = qx.QNNRegressor().fit_target(targets.RenyiMoment(5, 2, [0, 1, 2]))
    with pytest.raises(qx.InputError, match="allow_mixed"):
        model.predict(qx.states.mixed(5, 1, seed=0))


def test_a_shared_model_learns_from_and_predicts_on_any_length():
    def labels(chains):
        return np.concatenate(
            [targets.Magnetization(len(chain.tensors))([chain]) for chain in chains]
        )

    chains, longer = random_chains([14, 17, 20] * 4, 0), random_chains([3, 40, 90], 1)
    model = qx.QNNRegressor(random_state=0).fit(chains, labels(chains))
    np.testing.assert_allclose(model.predict(longer), labels(longer), atol=1e-10)
    with pytest.raises(qx.InputError, match="one number of qubits"):
        qx.QNNRegressor(structure="sum").fit(chains, labels(chains))


@pytest.mark.parametrize(
    "target",
    [targets.Magnetization(200), targets.RenyiMoment(200, 2, range(80)), targets.MeyerWallach(200)],
    ids=str,
)
def test_targets_of_any_size(target):
    chains = random_chains([200] * 2, 0)
    model = qx.QNNRegressor().fit_target(target)
    np.testing.assert_allclose(model.predict(chains), target(chains), atol=1e-10)


def test_shadows_on_two_replicas():
    target, states = targets.RenyiMoment(5, 2, [2]), shallow(5, 160, 0)
    records = qx.states.shadows(states, 600, seed=0)
    model = qx.QNNRegressor(random_state=0).fit(records[:120], target(states[:120]))
    assert np.argmax(model.explain().shares) == 2
    for new in (records[120:], states[120:]):
        assert model.score(new, target(states[120:])) > 0.9


def test_a_lattices_own_windows():
    bonds, states = [(0, 3), (4, 1), (5, 2)], shallow(6, 60, 0, depth=6)
    target = sum(
        targets.Observable("".join({a: "X", b: "Z"}.get(q, "I") for q in range(6)))
        for a, b in bonds
    )
    model = qx.QNNRegressor(windows=bonds, random_state=0).fit(states[:50], target(states[:50]))
    assert (model.structure_, model.windows_, model.n_cnots_) == ("shared", bonds, 0)
    np.testing.assert_allclose(model.predict(states[50:]), target(states[50:]), atol=1e-10)


def test_several_outputs_and_classes():
    states = shallow(6, 260, 0)
    labels = np.column_stack(
        [pauli(6, 2, "X")(states), 50 * pauli(6, 2, "Z")(states), pauli(6, 2, "Y")(states)]
    )
    model = qx.QNNRegressor(random_state=0).fit(states[:200], labels[:200])
    np.testing.assert_allclose(model.predict(states[200:]), labels[200:], atol=1e-9)
    classes = np.array(["x", "z", "y"])[(labels / [1, 50, 1]).argmax(axis=1)]
    classifier = qx.QNNClassifier(random_state=0).fit(states[:200], classes[:200])
    assert classifier.score(states[200:], classes[200:]) > 0.9
    assert classifier.predict_proba(states[200:]).max(axis=1).mean() > 0.85


def test_noise_leaves_few_purities():
    target, counts = targets.RenyiMoment(6, 2, [0, 1, 2]), []
    for seed in range(5):
        states, rng = shallow(6, 80, seed, depth=4), np.random.default_rng(seed)
        labels = target(states) + 0.2 * target(states).std() * rng.normal(size=80)
        counts.append(qx.QNNRegressor(random_state=0).fit(states, labels).n_cnots_)
    assert np.median(counts) == 3


def test_explain_names_and_draws_what_was_found(tmp_path):
    states = shallow(6, 100, 0, depth=4)
    explanation = (
        qx.QNNRegressor(random_state=0).fit(states, EXACT["one string"][0](states)).explain()
    )
    assert dict(explanation.terms) == pytest.approx({"<X2 Y3>": 3, "<Z3>": 1})
    assert explanation.shares == pytest.approx([0, 0, 0.45, 0.55, 0, 0])
    assert "qubits 2, 3 alone" in explanation.advice
    explanation.plot(tmp_path / "chain.png")
    assert (tmp_path / "chain.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("structure", ["window", "shared", "sum", "invariant"])
def test_floors_within_a_structure_are_those_of_least_squares(rng, structure):
    states, labels = qx.states.haar(4, 120, seed=rng), rng.normal(size=120)
    pairs = [a + b for a in "IXYZ" for b in "IXYZ"]
    windows = np.array([[pauli(4, first, pair)(states) for pair in pairs] for first in range(3)])
    sides = [0], [1], [2], [3], [0, 1], [0, 2], [0, 3]
    purities = [np.ones(120), *(targets.RenyiMoment(4, 2, side)(states) for side in sides)]
    spaces = {
        "window": windows,
        "shared": [windows.mean(axis=0)],
        "sum": [np.concatenate(windows)],
        "invariant": [np.array(purities)],
    }
    expected = min(
        np.mean((np.linalg.lstsq(f.T, labels, rcond=1e-10)[0] @ f - labels) ** 2)
        for f in spaces[structure]
    )
    options = {} if structure == "invariant" else {"windows": 2}
    floor = qx.floor(states, labels, structure=structure, **options)
    assert [floor.lower, floor.upper] == pytest.approx([expected] * 2, rel=1e-9)
    assert "alone" in str(floor)
    assert qx.verify(floor, states, labels)
    assert not qx.verify(floor, states, labels / 2)
    with warnings.catch_warnings(action="ignore"):
        assert (
            qx.QNNRegressor(structure=structure, **options, replicas=floor.replicas)
            .fit(states, labels)
            .loss_
            >= floor.lower
        )


def test_diagnose_shows_the_structures():
    states = shallow(6, 150, 0, depth=4)
    diagnosis = qx.diagnose(states, CHAIN(states))
    assert diagnosis.settings["structure"] == "sum"
    assert "for that structure alone" in " ".join(repr(diagnosis).split())
    assert qx.QNNRegressor(**diagnosis.settings).fit(states, CHAIN(states)).loss_ < 1e-20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"structure": "tree"}, "structure must be one of"),
        ({"windows": 5}, "at most 4 wires"),
        ({"windows": 9}, "wider than a state"),
        ({"windows": [(0, 1), (2,)]}, "one width"),
        ({"windows": [(0, 1), (2, 7)]}, "from 0 to 5"),
        ({"windows": [(0, 0)]}, "different qubits"),
        ({"structure": "sum", "output": "affine"}, "do not go with"),
        ({"structure": "invariant", "replicas": 1}, "exactly 2"),
    ],
    ids=str,
)
def test_bad_options_are_named(options, message):
    with pytest.raises(qx.InputError, match=message):
        qx.QNNRegressor(**options).fit(shallow(6, 10, 0), np.arange(10))


def test_what_has_no_meaning_names_the_way_out():
    model = qx.QNNRegressor().fit_target(CHAIN)
    for ask in (lambda: model.scale_, lambda: model.network_, model.to_qasm):
        with pytest.raises(qx.InputError, match=r"circuits.*estimate"):
            ask()


def test_shots_buy_no_replicas_that_the_labels_do_not_need(rng):
    states = qx.states.haar(4, 200, seed=rng)
    labels = qx.targets.RenyiMoment(4, 2, [1])(states) + 0.003 * rng.normal(size=200)
    model = qx.QNNRegressor(shots=100, random_state=0).fit(states, labels)
    assert model.replicas_ == 2
    assert model.n_cnots_ <= 4


def test_a_wide_target_counts_its_shot_noise():
    model = qx.QNNRegressor(shots=50).fit_target(qx.targets.Magnetization(40))
    assert model.loss_ == pytest.approx(1 / 40 / 50)


@pytest.mark.parametrize("n_qubits", [12, 14, 17])
def test_chains_are_fitted_on_either_side_of_the_size_of_a_vector(rng, n_qubits):
    chains = [qx.MPS(list(rng.normal(size=(n_qubits, 1, 2, 1)))) for _ in range(12)]
    model = qx.QNNRegressor(random_state=0).fit(chains, qx.targets.Magnetization(n_qubits)(chains))
    assert model.structure_ == "shared"
    assert model.held_out_loss_ < 1e-20


def test_many_samples_screen_the_structures_and_all_count_for_the_winner(rng):
    states, target = qx.states.haar(4, 8000, seed=rng), qx.targets.Magnetization(4)
    labels = target(states) + 0.1 * rng.normal(size=8000)
    model = qx.QNNRegressor(random_state=0).fit(states, labels)
    assert model.structure_ == "shared"
    # Three unknowns from 8,000 samples leave 3 * 0.1**2 / 8000, and from 2,000 four times that.
    assert np.mean((model.predict(states) - target(states)) ** 2) < 1e-5
    alone = qx.QNNRegressor(structure="shared", windows=1, replicas=1).fit(states, labels)
    assert model.held_out_loss_ == pytest.approx(alone.held_out_loss_)
