"""Fitting, saving and looping with a user's own circuit."""

import json
import pickle
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pennylane as qml
import pytest
from qiskit import qasm3
from qiskit.circuit.library import efficient_su2, real_amplitudes
from qiskit.primitives import StatevectorSampler
from sklearn.base import clone
from stalled import outputs_in_qiskit, su2, taught

import qexpress as qx
from qexpress.ansatz.observed import ObservedCircuit
from qexpress.ansatz.residuals import SampleResiduals
from qexpress.circuits.task import regression_task
from qexpress.cli import main
from qexpress.training.circuit import Point

TERMS = {"ZIX": 0.7, "XXI": -0.4, "IIY": 0.2, "III": 0.1}
CIRCUIT = efficient_su2(3, reps=1)


@pytest.fixture(scope="module")
def lesson():
    states = qx.states.haar(3, 60, seed=0)
    return qx.Ansatz.from_qiskit(CIRCUIT, TERMS), states, taught(CIRCUIT, TERMS, states, 0, 0.4)


@pytest.mark.parametrize(
    ("options", "reach"),
    [
        ({}, 1e-20),
        ({"optimizer": "lm"}, 1e-20),
        ({"optimizer": "lbfgs"}, 1e-14),
        ({"optimizer": "adam", "max_iter": 400, "learning_rate": 0.03}, 1e-5),
        ({"batch_size": 20, "max_iter": 150, "learning_rate": 0.03}, 1e-4),
    ],
)
def test_parameters_go_back_into_qiskit(lesson, options, reach):
    ansatz, states, labels = lesson
    model = qx.QNNRegressor(ansatz=ansatz, random_state=0, **options).fit(states, labels)
    new = qx.states.haar(3, 9, seed=1)
    assert model.loss_ < reach
    assert model.held_out_loss_ < 100 * reach < model.candidates_.constant_loss
    assert np.allclose(
        model.predict(new), outputs_in_qiskit(CIRCUIT, model.parameters_, TERMS, new)
    )


@pytest.mark.parametrize("optimizer", ["lm", "lbfgs"])
def test_an_affine_output_finds_a_negative_scale(lesson, optimizer):
    ansatz, states, labels = lesson
    model = qx.QNNRegressor(ansatz=ansatz, output="affine", optimizer=optimizer, random_state=0)
    model.fit(states, 5 - 30 * labels)
    bare = outputs_in_qiskit(CIRCUIT, model.parameters_, TERMS, states)
    assert np.allclose(model.scale_ * bare + model.shift_, 5 - 30 * labels, atol=1e-5)
    assert np.allclose(model.predict(states), 5 - 30 * labels, atol=1e-5)


def test_a_fit_starts_from_the_qnodes_weights():
    @qml.qnode(qml.device("default.qubit"))
    def qnode(weights):
        qml.StronglyEntanglingLayers(weights, range(2))
        return qml.expval(qml.Z(0))

    weights = np.random.default_rng(0).normal(size=(2, 2, 3))
    states = qx.states.haar(2, 30, seed=0)
    model = qx.QNNRegressor(ansatz=qx.Ansatz.from_pennylane(qnode, weights), learning_rate=1e-9)
    model.set_params(max_iter=1).fit(states, np.zeros(30))
    assert np.allclose(model.parameters_, weights)
    assert model.predict(np.eye(4)[:1]) == pytest.approx(qnode(model.parameters_))


@pytest.mark.parametrize(("placement", "order"), [(None, "abcde"), ("interleaved", "abdce")])
def test_an_ancilla_comes_before_the_replicas(placement, order):
    circuit, terms = efficient_su2(5, reps=1), {"ZXIYI": 1, "XIIIZ": 0.5}
    states, point = qx.states.haar(2, 6, seed=0), np.random.default_rng(0).normal(size=20)
    cubes = states.reshape(-1, 2, 2)
    wires = np.einsum(f"a,nbc,nde->n{order}", [1, 0], cubes, cubes).reshape(6, -1)
    labels = outputs_in_qiskit(circuit, point, terms, wires)
    ansatz = qx.Ansatz.from_qiskit(circuit, terms).with_inputs(placement=placement)
    model = qx.QNNRegressor(ansatz=ansatz.starting_at(point)).fit(states, labels)
    assert ansatz.loss_and_gradient(point, states, labels)[0] < 1e-28
    assert model.architecture_ == "D+A"
    assert np.allclose(model.predict(states), labels)


def test_a_wide_sum_of_several_bases_predicts():
    from qiskit.quantum_info import SparsePauliOp, Statevector

    circuit, point = real_amplitudes(13, reps=1), np.linspace(-1, 2, 26)
    terms = [("ZZ", [q, q + 1], 0.3 + q) for q in range(12)] + [("X", [q], 0.7) for q in range(13)]
    observable, states = SparsePauliOp.from_sparse_list(terms, 13), qx.states.haar(13, 3, seed=0)
    final = (
        Statevector(s).reverse_qargs().evolve(circuit.assign_parameters(point)) for s in states
    )
    labels = [state.expectation_value(observable).real for state in final]
    ansatz = qx.Ansatz.from_qiskit(circuit, observable).starting_at(point)
    assert np.allclose(qx.QNNRegressor(ansatz=ansatz).fit(states, labels).predict(states), labels)


@pytest.mark.parametrize("n_states", [4, 300])
def test_mixed_states_by_either_route(n_states):
    states, point = qx.states.mixed(3, n_states, rank=2, seed=0), np.linspace(-1, 2, 12)
    values, vectors = np.linalg.eigh(states)
    pure = outputs_in_qiskit(CIRCUIT, point, TERMS, vectors.mT.reshape(-1, 8)).reshape(-1, 8)
    ansatz, outputs = qx.Ansatz.from_qiskit(CIRCUIT, TERMS), np.vecdot(values, pure)
    loss, gradient = ansatz.loss_and_gradient(point, states, np.zeros(n_states))
    assert loss == pytest.approx(np.mean(outputs**2))
    circuit = ObservedCircuit.running(ansatz, 3)
    samples = SampleResiduals(circuit, regression_task(states, np.zeros(n_states)))
    residuals = samples.residuals(at := Point(point, circuit.readout.coefficients))
    assert np.allclose(2 * samples.jacobian(at) @ residuals, gradient, rtol=0, atol=1e-13)


def test_a_loop_sees_arrays_that_change_in_place(lesson):
    ansatz, states, labels = lesson[0], lesson[1].copy(), lesson[2].copy()
    point = np.linspace(-1, 2, 12)
    for change in (lambda: None, lambda: labels.fill(0.3), lambda: np.conj(states[7], states[7])):
        change()
        expected = np.mean((outputs_in_qiskit(CIRCUIT, point, TERMS, states) - labels) ** 2)
        assert ansatz.loss_and_gradient(point, states, labels)[0] == pytest.approx(expected)


def test_threads_share_an_ansatz(lesson):
    ansatz, states, labels = lesson

    def gradient(point):
        return ansatz.loss_and_gradient(point, states, labels)[1]

    points = np.random.default_rng(0).normal(size=(200, 12))
    with ThreadPoolExecutor(4) as pool:
        assert np.allclose(list(pool.map(gradient, points)), list(map(gradient, points)))


def test_two_classes(lesson):
    ansatz, states, labels = lesson
    classes = np.where(labels > np.quantile(labels, 0.7), "high", "low")
    model = qx.QNNClassifier(ansatz=ansatz, random_state=0).fit(states, classes)
    chances = model.predict_proba(states)
    assert model.score(states, classes) >= 0.9
    assert np.allclose(chances.sum(axis=1), 1)
    bare = outputs_in_qiskit(CIRCUIT, model.parameters_, TERMS, states)
    assert np.allclose(chances[:, 1], 1 / (1 + np.exp(-model.scale_ * bare - model.shift_)))


def test_each_basis_is_a_circuit(lesson):
    ansatz, states, labels = lesson
    model = qx.QNNRegressor(ansatz=ansatz, random_state=0).fit(states, labels)
    preparation = efficient_su2(3, reps=1).assign_parameters(np.arange(12))
    results = StatevectorSampler(seed=0).run(model.circuits(preparation), shots=4000).result()
    estimate = model.estimate([result.join_data().get_counts() for result in results])
    assert len(results) == 2
    assert abs(estimate.values - model.predict([preparation])) < 4 * estimate.standard_errors


def test_a_target_needs_no_samples():
    model = qx.QNNRegressor(ansatz=su2(2, 3, "ZI"), random_state=0)
    assert model.fit_target(qx.targets.Observable("XY")).loss_ < 1e-14


def test_a_model_is_saved_without_its_framework(lesson, tmp_path):
    ansatz, states, labels = lesson
    model = qx.QNNRegressor(ansatz=ansatz, output="affine", random_state=0).fit(states, labels)
    model.save(path := tmp_path / "model.qx")
    for other in (qx.load(path), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(other.parameters_, model.parameters_)
        assert np.array_equal(other.predict(states), model.predict(states))
        assert clone(other).fit(states, labels).loss_ == model.loss_
    code = f"import qexpress, sys; qexpress.load({str(path)!r}).parameters_; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pennylane", "cirq", "qiskit"}.intersection(modules)
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(tmp_path / "bad.qx", "w") as damaged:
        header = json.loads(source.read("header.json"))
        header["tuned"]["ansatz"]["gates"][0]["wires"] = [9]
        for name in source.namelist():
            damaged.writestr(
                name, json.dumps(header) if name == "header.json" else source.read(name)
            )
    with pytest.raises(qx.InputError, match="damaged"):
        qx.load(tmp_path / "bad.qx")


def test_an_interrupted_fit_resumes_to_the_same_model(lesson, tmp_path):
    ansatz, states, labels = lesson
    model, file = qx.QNNRegressor(ansatz=ansatz, random_state=0), tmp_path / "checkpoint"
    whole = clone(model).fit(states, labels)
    with pytest.warns(qx.QexpressWarning, match="time limit"):
        model.set_params(time_limit=1e-9).fit(states, labels, checkpoint=file)
    assert np.allclose(
        model.predict(states), outputs_in_qiskit(CIRCUIT, model.parameters_, TERMS, states)
    )
    model.set_params(time_limit=None).fit(states, labels, checkpoint=file, resume=True)
    assert np.array_equal(model.parameters_, whole.parameters_)
    with pytest.raises(qx.InputError, match="other data or settings"):
        model.set_params(ansatz=su2(3, 1, "ZII")).fit(states, labels, checkpoint=file, resume=True)


@pytest.mark.parametrize(
    ("options", "n_qubits", "labels", "message"),
    [
        ({}, 6, np.zeros(4), "5 wires.*6 qubits"),
        ({}, 3, np.zeros(4), "2 wires over"),
        ({"replicas": 2, "ancillas": 0}, 2, np.zeros(4), "fill 4 wires"),
        ({"depth": 3, "shots": 10}, 5, np.zeros(4), "depth and shots"),
        ({}, 5, np.zeros((4, 2)), "2 outputs"),
        ({"ansatz": CIRCUIT}, 5, np.zeros(4), "from_qiskit"),
    ],
)
def test_refusals(options, n_qubits, labels, message):
    model = qx.QNNRegressor(**{"ansatz": su2(5, 1, "ZIIII")} | options)
    with pytest.raises(qx.InputError, match=message):
        model.fit(qx.states.haar(n_qubits, 4, seed=0), labels)


def test_the_commands_read_openqasm(lesson, tmp_path, monkeypatch, capsys):
    _, states, labels = lesson
    monkeypatch.chdir(tmp_path)
    np.savez("data.npz", states=states, labels=labels)
    (tmp_path / "own.qasm").write_text(qasm3.dumps(CIRCUIT))
    own = "--ansatz own.qasm --observable " + ",".join(f"{s}={c}" for s, c in TERMS.items())

    def run(command):
        monkeypatch.setattr(sys, "argv", ["qexpress", *command.split(), "--json"])
        with pytest.raises(SystemExit, match="0"):
            main()
        return json.loads(capsys.readouterr().out)

    parameters = run(f"fit data.npz --out model.qx {own}")["parameters"]
    assert np.allclose(outputs_in_qiskit(CIRCUIT, parameters, TERMS, states), labels)
    assert run(f"diagnose data.npz {own}")["loss"] < 1e-8
    assert run("diagnose data.npz --model model.qx")["model_loss"] < 1e-20
