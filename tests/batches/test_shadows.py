from functools import reduce
from itertools import permutations

import numpy as np
import pennylane as qml
import pytest
from chains import close, random_mps, vectors
from sklearn.model_selection import train_test_split

import qexpress as qx
from qexpress.hilbert.paulis import PAULIS
from qexpress.inputs.batches import as_batch
from qexpress.support.errors import TooLargeError

RNG = np.random.default_rng(0)
BITS, RECIPES = RNG.integers(2, size=(3, 7, 4)), RNG.integers(3, size=(3, 7, 4))
RECORDS = qx.Shadows(BITS, RECIPES)


def snapshots(row, window):
    def one(bit, recipe):
        return 3 * (np.eye(2) + (-1) ** bit * PAULIS["XYZ"[recipe]]) / 2 - np.eye(2)

    return [
        reduce(np.kron, [one(bits[q], recipes[q]) for q in window])
        for bits, recipes in zip(BITS[row], RECIPES[row], strict=True)
    ]


@pytest.mark.parametrize("window", [(2,), (3, 0), (1, 3, 2)])
def test_estimates_follow_their_definitions(window):
    each, windows = snapshots(2, window), [tuple(range(len(window))), window]
    pairs = list(permutations(each, 2))
    assert close(RECORDS.reduced(windows)[2, 1], np.mean(each, axis=0))
    assert close(RECORDS.reduced(windows, 2)[2, 1], np.mean([np.kron(*p) for p in pairs], axis=0))
    purity = np.mean([np.trace(a @ b).real for a, b in pairs])
    assert close(RECORDS.purities([(), window])[2], [1, purity])


def test_the_conventions_are_pennylanes():
    theirs = qml.ClassicalShadow(BITS[0], RECIPES[0])
    assert close(RECORDS.reduced([range(4)])[0, 0], theirs.global_snapshots().mean(axis=0))


@pytest.mark.parametrize("kind", ["mps", "vector", "mixed"])
def test_drawn_records_estimate_the_state(kind):
    states = {
        "mps": [random_mps(4)],
        "vector": vectors([random_mps(4)]),
        "mixed": qx.states.mixed(4, 1, rank=2, seed=0),
    }[kind]
    records, windows = qx.states.shadows(states, 30_000, seed=0), [(0, 1), (3, 1), (2, 3)]
    assert close(records.reduced(windows), as_batch(states).reduced(windows), 0.02)


def test_two_replicas_are_unbiased_with_two_snapshots():
    state = vectors([random_mps(2)])
    many = qx.states.shadows(state, 80_000, seed=0)
    records = qx.Shadows(many.bits.reshape(-1, 2, 2), many.recipes.reshape(-1, 2, 2))
    for target in [qx.targets.RenyiMoment(2, 2, [1]), qx.targets.Magnetization(2) ** 2]:
        estimates = target(records)
        assert abs(estimates.mean() - target(state)[0]) < 4 * estimates.std() / 200 < 0.06


def test_records_split_and_join():
    train, _, rows, _ = train_test_split(RECORDS, np.arange(3), random_state=0)
    assert np.array_equal(train.bits, BITS[rows])
    joined = as_batch([RECORDS[2], RECORDS[:2], RECORDS[-1]])
    assert np.array_equal(joined.recipes, RECIPES[[2, 0, 1, 2]])
    labels = joined.labels_of_repeats()
    assert (labels[0], len(set(labels))) == (labels[3], 3)


@pytest.mark.parametrize(
    ("bits", "recipes", "message"),
    [
        (1 - 2 * BITS, RECIPES, r"is -1, .* \(1 - outcomes\) / 2"),
        (BITS, RECIPES + 1, "is 3, and recipes must be 0, 1 or 2"),
        (BITS * np.nan, RECIPES, r"bits\[0, 0, 0\] is nan"),
        (BITS, np.full(BITS.shape, "X"), "is 'X'"),
        (BITS[:2], RECIPES, "one shape"),
        ([BITS[0], BITS[1, :3]], RECIPES, "the same for every state"),
    ],
)
def test_bad_records_are_refused(bits, recipes, message):
    with pytest.raises(qx.InputError, match=message):
        qx.Shadows(bits, recipes)


def test_what_records_cannot_tell_is_refused():
    with pytest.raises(qx.InputError, match="1 or 2 replicas"):
        RECORDS.reduced([(0,)], 3)
    with pytest.raises(qx.InputError, match="needs 2 snapshots"):
        qx.Shadows(BITS[:, :1], RECIPES[:, :1]).purities([(0,)])
    with pytest.raises(TooLargeError, match="purity of 40"):
        qx.Shadows(np.zeros((5, 40)), np.zeros((5, 40))).purities([range(40)])
    with pytest.raises(qx.InputError, match="amplitudes"):
        qx.states.pairs(RECORDS, RECORDS)


@pytest.mark.parametrize("string", [{-1: "Z"}, {4: "Z"}, {0: "W"}, "ZZII"])
def test_bad_strings_are_refused(string):
    with pytest.raises(qx.InputError, match=r"Each (string|letter)"):
        RECORDS.string_expectations([string])


def test_records_split_into_at_least_one_part():
    with pytest.raises(qx.InputError, match="n_parts"):
        RECORDS.split(0)
