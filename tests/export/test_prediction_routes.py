"""NumPy and the engine give the same outputs, by pushing the states or a basis."""

import numpy as np
import pytest
import twin

import qexpress as qx
from qexpress.hilbert.factors import factorise
from qexpress.training import prediction


@pytest.mark.parametrize("name", twin.NETWORKS)
@pytest.mark.parametrize("draw", [qx.states.haar, qx.states.mixed])
def test_every_route_agrees_with_the_twin(monkeypatch, name, draw):
    network = twin.NETWORKS[name]
    states = draw(network.architecture.n_qubits, 100, seed=0)
    expected = twin.outputs(network, states[:1]).T
    for limit in (np.inf, 0):
        monkeypatch.setattr(prediction, "MAX_NUMPY_WORK", limit)
        for count in (1, len(states)):
            outputs = prediction.predict(network, factorise(states[:count]))
            np.testing.assert_allclose(outputs[:, :1], expected, atol=1e-13)
