from itertools import combinations

import numpy as np
import pytest

import qexpress as qx
from qexpress.batches.dense import DenseBatch
from qexpress.batches.repeats import label_ties
from qexpress.hilbert.factors import factorise
from qexpress.hilbert.subsystems import reduced_states, subsystem_moment
from qexpress.support.errors import TooLargeError

KINDS = [qx.states.haar(4, 5, seed=0), qx.states.mixed(4, 5, seed=0)]


@pytest.mark.parametrize("states", KINDS, ids=["pure", "mixed"])
def test_windows_keep_the_order_given(states):
    batch, windows = DenseBatch(factorise(states)), [(0, 1), (3, 1), (0, 2)]
    expected = np.stack([reduced_states(states, window) for window in windows], axis=1)
    assert np.allclose(batch.reduced(windows), expected, atol=1e-14, rtol=0)
    assert np.allclose(batch.reduced(windows, 2)[3, 1], np.kron(expected[3, 1], expected[3, 1]))
    assert np.allclose(batch.take(np.array([4, 2])).reduced(windows), expected[[4, 2]])
    assert (len(batch), batch.n_qubits, batch.is_pure) == (5, 4, states.ndim == 2)


@pytest.mark.parametrize("states", KINDS, ids=["pure", "mixed"])
def test_purities_of_every_subset(states):
    subsets = [subset for size in range(5) for subset in combinations(range(4), size)]
    expected = np.transpose([subsystem_moment(states, subset, 2) for subset in subsets])
    assert np.allclose(DenseBatch(factorise(states)).purities(subsets), expected, atol=1e-14)


def test_repeats_ignore_phases_and_keep_near_states_apart(rng):
    states = qx.states.haar(2, 2000, seed=0)
    near = states + 1e-7 * qx.states.haar(2, 2000, seed=1)
    near /= np.linalg.norm(near, axis=1, keepdims=True)
    turned = states * np.exp(1j * rng.normal(size=(2000, 1)))
    labels = DenseBatch(factorise(np.vstack([states, near, turned]))).labels_of_repeats()
    assert np.array_equal(labels[:2000], labels[4000:])
    assert np.array_equal(np.sort(labels[:4000]), np.arange(4000))


def test_a_stranger_between_two_repeats_does_not_part_them():
    first, second = np.array([0, 1e-13, 2e-13, 5, 5]), np.array([1.0, 2, 1, 2, 1])
    labels = label_ties(5, [first.take, second.take], 1e-11)
    assert labels[0] == labels[2]
    assert len(set(labels)) == 4


@pytest.mark.parametrize("windows", [[(0, 0)], [(4,)], [(-1,)], [(0,), (1, 2)], [], [0], [(0.5,)]])
def test_bad_windows_are_refused(windows):
    with pytest.raises(qx.InputError, match="window"):
        DenseBatch(factorise(KINDS[0])).reduced(windows)


def test_too_many_replicas_are_refused():
    with pytest.raises(TooLargeError, match="narrower"):
        DenseBatch(factorise(KINDS[0])).reduced([(0, 1, 2, 3)], replicas=6)
