import numpy as np
import pytest

import qexpress as qx


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def purity():
    """Tr rho_A^2 of two qubits: the target, 400 states and their labels."""
    target = qx.targets.RenyiMoment(2, 2, [0])
    states = qx.states.haar(2, 400, seed=0)
    return target, states, target(states)


@pytest.fixture(scope="session")
def purity_model(purity):
    return qx.QNNRegressor(random_state=0).fit(*purity[1:])
