"""Noise on sums of terms, and its calibration."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import twin
from export.handmade import MEASUREMENTS, chain, model_of, pauli, table, vectors
from numpy.testing import assert_allclose
from qiskit.primitives import BackendSamplerV2
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer.noise import NoiseModel, ReadoutError, amplitude_damping_error, depolarizing_error
from qiskit_aer.primitives import SamplerV2

import qexpress as qx
from qexpress.circuits.measurement import Measurement, PurityTerm
from qexpress.export import noisy_setting

NOISE = NoiseModel()
NOISE.add_all_qubit_quantum_error(depolarizing_error(0.02, 2), "cx")
NOISE.add_all_qubit_quantum_error(amplitude_damping_error(0.01), "u3")
NOISE.add_all_qubit_readout_error(ReadoutError([[0.99, 0.01], [0.03, 0.97]]))
NOISE.add_quantum_error(amplitude_damping_error(0.05), "u3", [2], warnings=False)
NOISE.add_readout_error(ReadoutError([[0.98, 0.02], [0.06, 0.94]]), [0], warnings=False)

BELL = model_of(Measurement("invariant", 2, (PurityTerm(((0,),), np.ones((1, 1))),), np.zeros(1)))
KNOWN, NEW = qx.states.haar(2, 40, seed=0), qx.states.haar(2, 300, seed=1)
PURITY = qx.targets.RenyiMoment(2, 2, [0])


def rms(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_blocks_on_their_own_agree_with_the_whole_density_matrix(name, monkeypatch):
    model = model_of(measurement := MEASUREMENTS[name][0])
    states = vectors(measurement.n_qubits, 1)
    assert_allclose(model.predict_noisy(states, NoiseModel()).values, model.predict(states))
    exact = model.predict_noisy(states, NOISE).values
    sampled = model.predict_noisy(states, NOISE, shots=10**7, seed=0)
    assert (abs(sampled.values - exact) <= 4 * sampled.standard_errors).all()
    monkeypatch.setattr(noisy_setting, "MAX_BLOCK_WIRES", 0)
    assert_allclose(model.predict_noisy(states, NOISE).values, exact, atol=1e-10)


def test_noise_on_a_long_chain():
    noise = NoiseModel()
    noise.add_readout_error(ReadoutError([[0.75, 0.25], [0.25, 0.75]]), [69])
    up = [qx.MPS([[[[1], [0]]]] * 70)]
    estimate = model_of(chain(70, pauli("Z"))).predict_noisy(up, noise)
    assert estimate.values == pytest.approx([69.5 + 0.3])


def test_exact_probabilities_remove_the_bias_of_a_bell_measurement(tmp_path):
    assert BELL.n_cnots_ == 1
    assert rms(BELL.predict_noisy(NEW, NOISE).values - PURITY(NEW)) > 0.015
    calibrated = BELL.calibrate(KNOWN, PURITY(KNOWN), noise_model=NOISE)
    calibrated.save(tmp_path / "model")
    for model in (calibrated, qx.load(tmp_path / "model"), pickle.loads(pickle.dumps(calibrated))):
        assert rms(model.predict_noisy(NEW, NOISE).values - PURITY(NEW)) < 1e-8
        assert model.calibration_error_ < 1e-8
        assert_allclose(model.predict(NEW), PURITY(NEW))
        assert model.circuits() == BELL.circuits()
    assert BELL.calibration_error_ is None
    other = replace(calibrated._result, measurement=MEASUREMENTS["constant"][0])
    assert other.calibration is None


def test_calibrated_intervals_cover_the_truth():
    errors, coverage = [], []
    for seed in range(8):
        model = BELL.calibrate(KNOWN, PURITY(KNOWN), noise_model=NOISE, shots=4000, seed=seed)
        estimate = model.predict_noisy(NEW, NOISE, shots=[4000, 10**8][seed % 2], seed=seed)
        errors.append(rms(model.predict_noisy(NEW, NOISE).values - PURITY(NEW)))
        coverage.append(
            np.mean(abs(estimate.values - PURITY(NEW)) <= 1.96 * estimate.standard_errors)
        )
    assert np.mean(errors) < 0.005
    assert min(coverage[::2]) >= 0.93
    assert np.mean(coverage[1::2]) >= 0.9


@pytest.mark.parametrize("noise", [NOISE, NoiseModel()], ids=["noisy", "perfect"])
@pytest.mark.parametrize(("n_states", "shots"), [(8, 20), (40, 4), (8, 1000)])
def test_few_states_or_shots_do_no_harm(noise, n_states, shots):
    states, worse = KNOWN[:n_states], 0
    before = rms(BELL.predict_noisy(NEW[:50], noise).values - PURITY(NEW[:50]))
    for seed in range(10):
        model = BELL.calibrate(states, PURITY(states), noise_model=noise, shots=shots, seed=seed)
        after = rms(model.predict_noisy(NEW[:50], noise).values - PURITY(NEW[:50]))
        worse += after > before + 1e-9
    assert worse <= 1


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_any_measurement_improves_and_keeps_its_circuits(name):
    model = model_of(measurement := MEASUREMENTS[name][0])
    known, new = np.split(qx.states.haar(measurement.n_qubits, 40, seed=0), [30])
    calibrated = model.calibrate(known, model.predict(known), noise_model=NOISE)
    before, after = (each.predict_noisy(new, NOISE).values for each in (model, calibrated))
    assert rms(after - model.predict(new)) <= 0.6 * rms(before - model.predict(new))
    assert rms(after - model.predict(new)) <= 2 * np.max(calibrated.calibration_error_) + 1e-9
    assert calibrated.circuits() == model.circuits()


@pytest.mark.parametrize(
    "measurement",
    [twin.NETWORKS["classifier"], chain(3, table(2, outputs=3))],
    ids=["vote", "score"],
)
def test_a_classifier_keeps_its_probabilities(measurement):
    model = model_of(measurement, ["a", "b", "c"])
    known, new = np.split(qx.states.haar(model._result.measurement.n_qubits, 40, seed=0), [30])
    calibrated = model.calibrate(known, model.predict(known), noise_model=NOISE)
    before, after = (each.predict_noisy(new, NOISE).values for each in (model, calibrated))
    assert rms(after - model.predict_proba(new)) < 0.6 * rms(before - model.predict_proba(new))
    assert_allclose(after.sum(axis=1), 1)
    with pytest.raises(qx.InputError, match="'d' is not among"):
        model.calibrate(known, ["d"] * 30, noise_model=NOISE)


def test_saved_counts_calibrate_as_the_sampler_does():
    sampler = SamplerV2(seed=0, options={"backend_options": {"noise_model": NOISE}})
    states = KNOWN[:12]
    results = sampler.run([BELL.circuits(state)[0] for state in states], shots=2000).result()
    counts = [[result.data.c.get_counts()] for result in results]
    direct = BELL.calibrate(states, PURITY(states), sampler=sampler, shots=2000)
    saved = BELL.calibrate(states, PURITY(states), counts=counts)
    assert_allclose(saved.estimate(counts).values, direct.estimate(counts).values)
    misses = [rms(model.estimate(counts).values - PURITY(states)) for model in (BELL, saved)]
    assert misses[1] < 0.6 * misses[0]


def test_a_device_warns_of_its_bias_until_it_is_calibrated_and_keeps_its_qubits(recwarn):
    backend, read = GenericBackendV2(6, coupling_map=[[q, q + 1] for q in range(5)], seed=0), set()

    class Watching(BackendSamplerV2):
        def run(self, pubs, *, shots):
            read.update(tuple(pub.layout.final_index_layout()) for pub in pubs)
            return super().run(pubs, shots=shots)

    device = {"sampler": Watching(backend=backend), "backend": backend, "shots": 50}
    states = np.vstack([KNOWN[:6], np.eye(4)[:2]])
    calibrated = BELL.calibrate(states, PURITY(states), **device)
    assert not calibrated.run(NEW[:1], **device).note
    assert len(read) == 1
    assert not [each for each in recwarn if each.category is qx.QexpressWarning]
    with pytest.warns(qx.QexpressWarning, match="leave out a device's bias"):
        BELL.run(NEW[:1], **device)


def test_bad_calibrations_are_refused():
    labels, noisy = PURITY(KNOWN), {"noise_model": NOISE}
    for states, given, options, message in [
        (KNOWN[:7], labels[:7], noisy, "at least 8 labelled states"),
        (KNOWN, labels[:9], noisy, "labels"),
        (KNOWN, np.ones((40, 2)), noisy, "a column for each"),
        (KNOWN, labels, {}, "exactly one of"),
        (KNOWN, labels, noisy | {"sampler": SamplerV2()}, "exactly one of"),
        (KNOWN, labels, noisy | {"backend": object()}, "need a sampler"),
        (KNOWN, labels, noisy | {"shots": 1}, "shots must be at least 2"),
        (KNOWN, labels, {"sampler": SamplerV2()}, "shots must be"),
        (KNOWN, labels, {"counts": [{"00": 5}]}, "each of the 40 states"),
        (KNOWN, labels, {"counts": [[{"0": 5}]] * 40}, "width of 2"),
        (KNOWN, labels, {"counts": [[{"00": 1}]] * 40}, "at least 2 shots"),
    ]:
        with pytest.raises(qx.InputError, match=message):
            BELL.calibrate(states, given, **options)
    shared = model_of(chain(2, pauli("Z"))).calibrate(KNOWN, labels, **noisy)
    assert shared.predict(vectors(3)).shape == (3,)
    with pytest.raises(qx.InputError, match="calibrated on states of 2 qubit"):
        shared.circuits(vectors(3)[0])
