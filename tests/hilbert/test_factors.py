import numpy as np
import pytest

import qexpress as qx
from qexpress.hilbert.factors import factorise


@pytest.mark.parametrize("n_qubits", [2, 4, 6])
@pytest.mark.parametrize("ranks", [(1, 1), (1, 2), (2, 4)])
@pytest.mark.parametrize("negativity", [0, 1e-13])
def test_factors_give_the_states_back_at_their_rank(n_qubits, ranks, negativity):
    states = np.concatenate([qx.states.mixed(n_qubits, 30, rank=r, seed=r) for r in ranks])
    spoiled = states - negativity * qx.states.mixed(n_qubits, 60, rank=1, seed=9)
    factors = factorise(spoiled)
    assert factors.shape == (60, max(ranks), 2**n_qubits)
    tolerance = 1e-14 + 2 * negativity
    np.testing.assert_allclose(factors.mT @ factors.conj(), states, rtol=0, atol=tolerance)
