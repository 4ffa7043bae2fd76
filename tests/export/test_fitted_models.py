"""From labels, through a fit and its circuits on Aer, back to the predictions."""

import numpy as np
import pytest
from export.test_settings import assert_covers, counts_on_aer
from qiskit_aer.noise import NoiseModel

import qexpress as qx

STATES = qx.states.haar(4, 120, seed=0)
FITS = {
    "whole": (qx.targets.Observable({"ZX": 1, "YI": 0.5}), {"output": "table"}),
    "window": (qx.targets.Observable({"IXYI": 1, "IZII": 0.5}), {}),
    "shared": (qx.targets.Magnetization(4), {}),
    "sum": (qx.targets.Observable({"XXII": 1, "IZYI": 0.5, "IIZZ": -2}), {}),
    "invariant": (qx.targets.RenyiMoment(4, 2, [0, 2]), {}),
}


@pytest.mark.parametrize("structure", FITS)
def test_counts_give_the_prediction(structure):
    target, options = FITS[structure]
    states = qx.states.haar(target.n_qubits, 120, seed=0)
    model = qx.QNNRegressor(structure=structure, random_state=0, **options)
    model.fit(states[1:], target(states[1:]))
    estimate = model.estimate(counts_on_aer(model.circuits(states[0]), 10_000))
    assert_covers(estimate, target(states[:1]))
    expected = np.sqrt(model.variance(states[:1]) / 10_000)
    assert estimate.standard_errors == pytest.approx(expected, rel=0.1)
    noiseless = model.predict_noisy(states[:1], NoiseModel())
    assert noiseless.values == pytest.approx(model.predict(states[:1]))


def test_counts_give_a_classifiers_probabilities():
    labels = np.digitize(qx.targets.Magnetization(4)(STATES), [-0.05, 0.05])
    model = qx.QNNClassifier(structure="shared", random_state=0).fit(STATES, labels)
    exact = model.predict_proba(STATES[:1])
    assert_covers(model.estimate(counts_on_aer(model.circuits(STATES[0]), 10_000)), exact)
    assert_covers(model.predict_proba(STATES[:1], shots=10**8, seed=0), exact)
