"""Circuits, variances and estimates of sums of terms."""

import json

import chains
import numpy as np
import pytest
import twin
from export.frameworks import run_cirq, run_qiskit
from export.handmade import (
    MEASUREMENTS,
    chain,
    model_of,
    moments_from_circuits,
    pauli,
    purities,
    summed,
    table,
    vectors,
)
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit, qasm2
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2

import qexpress as qx
from qexpress.circuits.measurement import PurityTerm
from qexpress.support.errors import TooLargeError
from qexpress.training import distributions
from qexpress.training.prediction import output_operators

WITH_TERMS = [name for name in MEASUREMENTS if name != "constant"]


def counts_on_aer(circuits, shots, **options):
    simulator = AerSimulator(**options)
    return [
        simulator.run(each, shots=round(shots * each.metadata["share"]), seed_simulator=10**6 * k)
        .result()
        .get_counts()
        for k, each in enumerate(circuits)
    ]


def has_ancillas(setting, _):
    """In place of `can_list`, so that every setting which can go by its moments does."""
    return setting.network.architecture.ancillas > 0


def assert_covers(estimate, expected):
    assert estimate.values.shape == expected.shape
    assert (abs(estimate.values - expected) <= 4 * estimate.standard_errors).all()


@pytest.mark.parametrize("name", WITH_TERMS)
def test_circuits_give_the_prediction_and_the_variance(name, monkeypatch):
    measurement, n_settings = MEASUREMENTS[name]
    model, states = model_of(measurement), vectors(measurement.n_qubits, 1)
    circuits = model.circuits(states[0])
    assert len(circuits) == n_settings
    assert sum(each.count_ops().get("cx", 0) for each in model.circuits()) == model.n_cnots_
    mean, variance = moments_from_circuits(circuits)
    assert_allclose(model.predict(states)[0], mean, atol=1e-9)
    assert_allclose(model.variance(states)[0], variance, atol=1e-9)
    monkeypatch.setattr(distributions, "can_list", has_ancillas)
    assert_allclose(model.variance(states)[0], variance, atol=1e-9)

    estimate = model.estimate(counts_on_aer(circuits, 20_000))
    assert_covers(estimate, model.predict(states))
    assert_allclose(estimate.standard_errors[0], np.sqrt(variance / 20_000), rtol=0.1)
    assert "bias" in estimate.note


@pytest.mark.parametrize("listed", [True, False], ids=["exact", "normal"])
@pytest.mark.parametrize("name", WITH_TERMS)
def test_shots_have_the_stated_variance(name, listed, monkeypatch):
    measurement = MEASUREMENTS[name][0]
    model, states = model_of(measurement), vectors(measurement.n_qubits, 1)
    if not listed:
        monkeypatch.setattr(distributions, "can_list", has_ancillas)
    estimate = model.predict(states.repeat(400, axis=0), shots=300, seed=0)
    misses = estimate.values - model.predict(states)
    assert_allclose(300 * np.mean(misses**2, axis=0), model.variance(states)[0], rtol=0.25)
    assert np.mean(abs(misses) <= 1.96 * estimate.standard_errors) >= 0.93
    assert ("normal" in estimate.note) != listed


@pytest.mark.parametrize("name", ["window", "shared axes", "invariant", "constant"])
def test_run(name):
    model = model_of(measurement := MEASUREMENTS[name][0])
    states = vectors(measurement.n_qubits, 2)
    assert_covers(model.run(states, SamplerV2(seed=0), shots=4000), model.predict(states))


@pytest.mark.parametrize("name", ["shared", "shared, two replicas", "invariant"])
def test_mixed_states(name):
    model = model_of(measurement := MEASUREMENTS[name][0])
    pure = vectors(measurement.n_qubits)
    mixed = np.einsum("k,ki,kj->ij", [0.5, 0.3, 0.2], pure, pure.conj())[None]
    estimate = model.predict(mixed, shots=10**8, seed=0)
    assert_covers(estimate, model.predict(mixed))
    assert_allclose(10**8 * estimate.standard_errors**2, model.variance(mixed), rtol=0.01)


LONG = {
    "shared": chain(13, table(3, outputs=2)),
    "shared axes": chain(13, pauli("ZZZ")),
    "two replicas": summed(
        13,
        *((w, table(len(w), 2, outputs=2, seed=w[0])) for w in [(0, 1), (5, 3), (4,), (12, 9)]),
        outputs=2,
    ),
    "interleaved": summed(13, *((w, table(2, seed=w[0])) for w in [(6, 0), (1, 7), (9, 11)])),
    "purities": summed(
        13, purities((0,), (2, 3), (3, 5), (12,), (0, 1, 2, 3, 4), (7, 8, 9), outputs=2), outputs=2
    ),
}


@pytest.mark.parametrize("name", LONG)
def test_transfer_matrices_agree_with_vectors(name, monkeypatch):
    model, states = model_of(LONG[name]), [chains.random_mps(13, seed=seed) for seed in range(2)]
    expected = model.variance(chains.vectors(states))
    monkeypatch.setattr(distributions, "can_list", has_ancillas)
    assert_allclose(model.variance(states), expected, rtol=1e-9)


def cat(n_qubits):
    copy = np.einsum("ab,bc->abc", np.eye(2), np.eye(2))
    return qx.MPS([np.eye(2), *[copy] * (n_qubits - 2), np.eye(2)])


def test_a_cat_is_correlated_from_end_to_end():
    model = model_of(chain(4, pauli("Z")))
    assert_allclose(model.variance([cat(300), cat(4)]), 16)
    estimate = model.predict([cat(300), cat(4)], shots=10**4, seed=0)
    assert_covers(estimate, np.full(2, 0.3))
    assert model.shots_needed(0.1, [cat(300)]) in (1600, 1601)
    # Half the shots give 40 and the rest give 0 on average, with a variance of 40.
    each = PurityTerm(tuple((qubit,) for qubit in range(40)), np.ones((1, 40)))
    assert_allclose(model_of(summed(40, each)).variance([cat(40)]), 20**2 + 20)


def test_a_purity_of_a_thousand_qubits_is_one_circuit():
    model = model_of(summed(1000, PurityTerm((tuple(range(999)),), np.ones((1, 1)))))
    (circuit,) = model.circuits()
    assert circuit.count_ops()["cx"] == model.n_cnots_ == 999
    one_singlet = ("0" * 998 + "1") * 2
    assert model.estimate([{"0" * 1998: 3, one_singlet: 1}]).values == pytest.approx([0.5 - 0.7])
    assert model.variance([cat(1000)]) == pytest.approx([0.75])


def test_a_shared_model_takes_its_length_from_the_preparation_or_the_counts():
    model, preparation = model_of(chain(4, table(2, pairs=[(1, 0)]))), QuantumCircuit(20)
    for qubit in range(20):
        preparation.ry(0.1 * qubit, qubit)
    preparation.cx(range(19), range(1, 20))
    counts = counts_on_aer(model.circuits(preparation), 1000, method="matrix_product_state")
    assert_covers(model.estimate(counts), model.predict([preparation]))
    assert model.for_length(20).circuits()[1].num_qubits == 20
    short = counts_on_aer(model.circuits(vectors(3)[0]), 1000)
    both = np.concatenate([model.predict([preparation]), model.predict(vectors(3, 1))])
    assert_covers(model.estimate([counts, short]), both)


def test_shots_follow_the_standard_deviations():
    strong = pauli("XX").with_values(3 * pauli("XX").outcome_values)
    model = model_of(summed(2, ((0, 1), strong), ((0, 1), pauli("ZZ"))))
    assert_allclose(model.shot_shares_, [0.75, 0.25])
    assert_allclose(model.variance(np.eye(4)[None] / 4), (3 + 1) ** 2)
    assert model.shots_needed(0.1) in (1600, 1601)
    uneven = model.estimate([{"00": 1}, {"01": 600, "11": 400}])
    assert (uneven.values, uneven.shots) == (pytest.approx([3 - 0.2 - 0.7]), 1001)
    assert uneven.standard_errors > 3
    with pytest.raises(qx.InputError, match="at least 2, since they are shared"):
        model.predict(vectors(2), shots=1)


def test_a_constant_needs_no_circuit():
    model = model_of(MEASUREMENTS["constant"][0])
    assert (model.circuits(), model.n_cnots_, model.shots_needed(1e-3)) == ([], 0, 1)
    assert model.estimate([]).values == model.predict(vectors(2, 1), shots=5).values == -0.7
    assert not model.variance(vectors(2)).any()


def test_scores_become_probabilities():
    model, states = model_of(chain(3, table(2, outputs=3)), ["a", "b", "c"]), vectors(3, 1)
    exact, circuits = model.predict_proba(states), model.circuits(states[0])
    assert "softmax" in circuits[0].metadata["probability"]
    assert_covers(model.estimate(counts_on_aer(circuits, 4000)), exact)
    many = model.predict_proba(states.repeat(500, axis=0), shots=200, seed=0)
    assert_allclose(many.values.sum(axis=1), 1)
    assert (abs(many.values - exact) <= 1.96 * many.standard_errors).mean(axis=0).min() >= 0.95
    assert model.prediction_columns(states)["probability_b"] == pytest.approx(exact[:, 1])
    assert model.predict(states, shots=10**6, seed=0) == model.predict(states)


@pytest.mark.parametrize("name", ["whole", "window", "invariant", "shared"])
def test_every_export_of_a_setting_agrees(name):
    measurement, n_settings = MEASUREMENTS[name]
    model, state = model_of(measurement), vectors(measurement.n_qubits)[0]
    options = {"preparation": state, "setting": None if n_settings == 1 else n_settings - 1}
    circuit, text = model.circuits(state)[-1], model.to_qasm(**options)
    for chances in (
        run_qiskit(qasm2.loads(text)),
        run_cirq(model.to_cirq(**options)),
        model.to_pennylane(**options)(),
    ):
        assert_allclose(chances, run_qiskit(circuit), atol=1e-10)
    for key, value in circuit.metadata.items():
        assert f"// {key}: {json.dumps(value)}\n" in text
    assert "r0_q0" in model.draw(setting=options["setting"])


@pytest.mark.parametrize("export", ["to_qasm", "to_qiskit", "to_pennylane", "to_cirq", "draw"])
def test_one_circuit_cannot_hold_several_settings(export):
    method = getattr(model_of(MEASUREMENTS["shared"][0]), export)
    with pytest.raises(qx.InputError, match=r"3 circuits.*model.circuits.*model.estimate"):
        method()
    with pytest.raises(qx.InputError, match="setting must be below"):
        method(setting=3)


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ([], "each of the model's 1 circuit"),
        ([{"000": 1}] * 2, "each of the model's 1 circuit"),
        ([{"00": 1}], "width of 3 bit"),
        ([{"000": 1, "00": 1}], "one width"),
        ([{"0x3": 1}], "strings of 0 and 1"),
        ([{5: 1}], "strings of 0 and 1"),
        ([{"000": 0.5}], "whole numbers"),
        ([{"000": -1}], "whole numbers"),
        ([{"000": float("nan")}], "whole numbers"),
        ([{}], "no shots"),
        ([3], "must be a dictionary"),
        ("000", "must be a list"),
    ],
)
def test_bad_counts_are_refused(counts, message):
    with pytest.raises(qx.InputError, match=message):
        model_of(MEASUREMENTS["whole"][0]).estimate(counts)


def test_counts_that_fit_no_chain_and_shadows_are_refused():
    model = model_of(MEASUREMENTS["shared"][0])
    with pytest.raises(qx.InputError, match="width of 2 bit"):
        model.estimate([{"00": 1}, {"000": 1}, {"00": 1}])
    shadows = qx.Shadows(np.zeros((1, 9, 5), int), np.ones((1, 9, 5), int))
    for call in (model.variance, lambda states: model.predict(states, shots=10)):
        with pytest.raises(qx.InputError, match="received Shadows"):
            call(shadows)
    with pytest.raises(TooLargeError, match="at most 16 wires"):
        model_of(table(17, pairs=[])).circuits()


def test_a_wide_table_goes_through_its_probabilities():
    network = table(3, 2, readout=[4, 0, 5, 2, 1], outputs=2)
    states = np.einsum("k,ki,kj->ij", [0.5, 0.3, 0.2], vectors(3), vectors(3).conj())[None]
    expected = twin.outputs(network, states)
    assert_allclose(model_of(network).predict(states), expected, atol=1e-12)
    operators = output_operators(network, np.eye(64, dtype=complex))
    assert_allclose(np.einsum("kij,nji->nk", operators, twin.replicated(states, 2)), expected)
    wide = table(14, pairs=[])
    uniform = model_of(wide).predict(np.eye(1, 2**14))
    assert uniform == pytest.approx([wide.outcome_values.mean()])
