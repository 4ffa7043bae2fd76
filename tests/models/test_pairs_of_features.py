"""Trained models of every kind, taken through everything that can follow a fit."""

import numpy as np
import pytest
import twin
from export.frameworks import assert_exports_agree
from qiskit_aer.noise import NoiseModel
from qiskit_aer.primitives import SamplerV2

import qexpress as qx
from qexpress.training import journal

pytestmark = pytest.mark.filterwarnings("ignore:Training")

PURE, MIXED = qx.states.haar(2, 130, seed=0), qx.states.mixed(2, 130, seed=0)
ASYMMETRIC = qx.targets.Observable({"ZI": 3, "XY": 1, "IY": -2}) + 5
TWO_OUTPUTS = np.column_stack([ASYMMETRIC(PURE), qx.targets.Observable("XI")(PURE)])
CLASSES = np.array(["a", "b\n*/ c", "=d"])[abs(PURE[:, :3]).argmax(axis=1)]
KINDS = {
    **{
        str(layout): (qx.QNNRegressor, PURE, ASYMMETRIC(PURE), {"layout": layout})
        for layout in ("brickwall", "ring", "all-to-all", "convolutional", [(2, 0), (1, 2)])
    },
    "interleaved": (qx.QNNRegressor, PURE, ASYMMETRIC(PURE) ** 2, {"placement": "interleaved"}),
    "mixed": (qx.QNNRegressor, MIXED, ASYMMETRIC(MIXED), {}),
    "two outputs": (qx.QNNRegressor, PURE, TWO_OUTPUTS, {}),
    "classes": (qx.QNNClassifier, PURE, CLASSES, {"replicas": 1}),
    "mixed classes": (qx.QNNClassifier, MIXED, ASYMMETRIC(MIXED) > 5, {"replicas": 1}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_save_compress_export_shots_and_noise(tmp_path, kind):
    estimator, states, labels, options = KINDS[kind]
    trained = estimator(**options, random_state=0).fit(states, labels)
    method = "predict_proba" if estimator is qx.QNNClassifier else "predict"
    expected = getattr(trained, method)(states[:3])
    qx.compress(trained, max_flops=5e9, seed=0).save(tmp_path / "small")
    for model in (trained, qx.load(tmp_path / "small")):
        np.testing.assert_allclose(
            twin.outputs(model.network_, states[:3]).squeeze(), expected, atol=1e-7
        )
        assert_exports_agree(model.network_, PURE[0])
        assert model.to_qasm().count("\ncx ") == model.n_cnots_
        np.testing.assert_allclose(
            model.predict_noisy(states[:3], NoiseModel()).values, expected, atol=1e-7
        )
        estimate = getattr(model, method)(states[:3], shots=4000, seed=0)
        assert (abs(estimate.values - expected) < 4 * estimate.standard_errors).all()
    if states is PURE:
        estimate = trained.run(states[:3], SamplerV2(seed=0), shots=4000)
        assert (abs(estimate.values - expected) < 4 * estimate.standard_errors).all()
    else:
        with pytest.raises(qx.InputError, match="prepares a pure state"):
            trained.run(states[:3], SamplerV2(), shots=1)


@pytest.mark.parametrize("kind", ["convolutional", "mixed", "two outputs", "classes"])
def test_resuming(monkeypatch, tmp_path, kind):
    estimator, states, labels, options = KINDS[kind]
    monkeypatch.setattr(journal, "SAVE_INTERVAL", 0)
    model, checkpoint = estimator(**options, random_state=0), tmp_path / "checkpoint"
    unbroken = model.fit(states, labels).network_.gates
    model.set_params(time_limit=1e-9).fit(states, labels, checkpoint=checkpoint)
    assert (model.stop_reason_, model.n_iter_) == ("time_limit", 1)
    model.set_params(time_limit=None).fit(states, labels, checkpoint=checkpoint, resume=True)
    assert np.array_equal(model.network_.gates, unbroken)
