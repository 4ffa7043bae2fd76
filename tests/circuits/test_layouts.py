from itertools import combinations

import numpy as np
import pytest
import twin

from qexpress import InputError
from qexpress.circuits.architecture import Architecture
from qexpress.circuits.chain import Chain, random_rotations
from qexpress.circuits.layout import Layout
from qexpress.circuits.network import Network
from qexpress.circuits.patterns import default_readout, make_layout
from qexpress.circuits.readouts import Bare


def test_brick_wall_and_ring_rows():
    assert make_layout("brickwall", 5, 3, (2,)).pairs == (
        (0, 1),
        (2, 3),
        (1, 2),
        (3, 4),
        (0, 1),
        (2, 3),
    )
    assert make_layout("ring", 4, 2, (2,)).pairs == ((0, 1), (2, 3), (1, 2), (3, 0))


@pytest.mark.parametrize("n_wires", range(2, 8))
def test_all_to_all_joins_every_pair_once_a_tournament(n_wires):
    layout = make_layout("all-to-all", n_wires, n_wires - 1 + n_wires % 2, (0,))
    assert sorted(layout.pairs) == list(combinations(range(n_wires), 2))


@pytest.mark.parametrize("n_readout", [1, 2])
@pytest.mark.parametrize("n_wires", [2, 3, 5, 8, 12, 13])
def test_convolution_shares_weights_and_sees_every_wire(n_wires, n_readout):
    layout = make_layout("convolutional", n_wires, 1, default_readout(n_wires, n_readout)).pruned()
    assert set().union(*layout.pairs) == set(range(n_wires))
    assert layout.n_distinct <= 2 * n_wires.bit_length() + 1


def test_one_readout_is_the_middle_wire():
    assert [default_readout(n) for n in range(1, 9)] == [(n // 2,) for n in range(1, 9)]


def test_light_cone():
    assert Layout(4, ((0, 1), (2, 3), (1, 2), (0, 1), (2, 3)), (3,)).light_cone().tolist() == [
        0,
        1,
        2,
        4,
    ]


def test_interleaving_puts_copies_of_a_qubit_side_by_side():
    architecture = Architecture(3, 2, 1).interleaved()
    assert [architecture.replica_wires(r) for r in range(2)] == [(1, 3, 5), (2, 4, 6)]


@pytest.mark.parametrize(
    ("pairs", "readout"), [(((0, 0),), (0,)), (((0, 3),), (0,)), ((), (3,)), ((), (1, 1))]
)
def test_bad_wires_are_refused(pairs, readout):
    with pytest.raises(InputError, match="wires from 0 to 2"):
        Layout(3, pairs, readout)


def test_chain_edits_keep_the_rest_of_the_circuit(rng):
    def output(chain):
        network = Network(chain.architecture, chain.layout, chain.gates(), Bare(1))
        return twin.outputs(network, [twin.random_vector(3, 0)])

    pairs = ((0, 1), (2, 1), (0, 1))
    chain = Chain(
        Architecture(3, 1, 0),
        pairs,
        random_rotations((3, 2), rng),
        (1,),
        random_rotations((1,), rng),
    )
    np.testing.assert_allclose(output(chain.with_gates(chain.gates())), output(chain), atol=1e-14)
    for position in range(4):
        longer = chain.with_link(position, (1, 2), rng)
        assert abs(output(longer) - output(chain)) > 1e-4
        np.testing.assert_allclose(output(longer.without(position)), output(chain), atol=1e-14)
