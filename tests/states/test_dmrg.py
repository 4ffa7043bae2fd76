import numpy as np
from chains import vectors

import qexpress as qx


def test_dmrg_finds_the_exact_ground_states_of_each_phase():
    chains = qx.states.cluster_ising_mps(8, 3, seed=0)
    exact = qx.states.cluster_ising_data(8, 3, seed=0)
    assert np.array_equal(chains.couplings, exact.couplings)
    assert chains.labels.tolist() == ["cluster", "antiferromagnet", "paramagnet"]
    assert abs(np.vecdot(vectors(chains.states), exact.states)).min() > 0.999
