import numpy as np
import pytest
from states.twisted_ring import extrapolated_boundaries

from qexpress import states, targets
from qexpress.support.errors import InputError

ACROSS_BOTH = ["antiferromagnet", "cluster", "cluster", "paramagnet"]


def phases_around(h1, boundaries, distance):
    points = [(h1, h2 + step) for h2 in boundaries for step in (-distance, distance)]
    return states.cluster_ising_phase(points).tolist()


def test_exact_points():
    # With h1 = 0 the chain is self-dual at |h2| = 1. With h2 = 0 it is two Ising chains.
    assert phases_around(0, [-1, 1], 1e-9) == ACROSS_BOTH
    across = states.cluster_ising_phase([[1 - 1e-9, 0], [1 + 1e-9, 0], [-1.1, 0]])
    assert across.tolist() == ["cluster", "paramagnet", "paramagnet"]


@pytest.mark.parametrize("h1", [0.025, 0.15, 0.3, 0.5, 0.7, 0.9, 1.3, 1.5])
def test_boundaries_between_the_tabulated_points_match_shorter_rings(h1):
    assert phases_around(h1, extrapolated_boundaries(h1, 8, 12), 0.01) == ACROSS_BOTH


def test_labels_agree_with_the_order_parameters():
    batch, labels, couplings = states.cluster_ising_data(8, 100, margin=0.25, periodic=True, seed=0)
    string, bond = targets.Observable("ZXIXZIII")(batch), targets.Observable("XXIIIIII")(batch)
    assert string[labels == "cluster"].min() > string[labels != "cluster"].max()
    assert bond[labels == "antiferromagnet"].max() < bond[labels != "antiferromagnet"].min()
    for shift in (-0.249, 0.249):
        np.testing.assert_array_equal(
            states.cluster_ising_phase(couplings + np.array([0, shift])), labels
        )


def test_seeded():
    first, second = (states.cluster_ising_data(4, 5, seed=1) for _ in range(2))
    np.testing.assert_array_equal(first.states, second.states)


def test_outside_the_table():
    with pytest.raises(InputError, match=r"couplings\[1\]"):
        states.cluster_ising_phase([[0, 0], [2, 0]])
    with pytest.raises(InputError, match="margin"):
        states.cluster_ising_data(4, 5, margin=2)
