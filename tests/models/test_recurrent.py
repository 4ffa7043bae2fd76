"""layout="recurrent" as a user meets it, against closed forms and Qiskit."""

from functools import reduce

import numpy as np
import pytest
import twin
from chains import close, random_mps, vectors
from qiskit import qasm2
from qiskit.primitives import StatevectorSampler
from qiskit.quantum_info import Statevector

import qexpress as qx

pytestmark = pytest.mark.filterwarnings("error")


def spin(seed):
    axis = np.random.default_rng(seed).normal(size=3)
    return np.tensordot(axis / np.linalg.norm(axis), [twin.X, twin.Y, twin.Z], 1)


def string(operator, states):
    """Of vectors, or of matrix product states by their transfer matrices."""
    if isinstance(states, np.ndarray):
        whole = reduce(np.kron, [operator] * int(np.log2(states.shape[1])))
        return np.vecdot(states, states @ whole.T).real

    def mean(state, on_site):
        edge = np.ones((1, 1))
        for tensor in state.tensors:
            edge = np.einsum("ab,asc,st,btd->cd", edge, tensor.conj(), on_site, tensor)
        return edge.item().real

    return np.array([mean(state, operator) / mean(state, twin.I2) for state in states])


def ordered_chain(operator, n_qubits, seed):
    """Entangled, and near enough to an eigenstate of the string that its mean is far from zero."""
    rng, axes = np.random.default_rng(seed), np.linalg.eigh(operator)[1].T
    tensors = 0.06 * rng.normal(size=(n_qubits, 3, 2, 6)).view(complex)
    tensors[:, 0, :, 0] += axes[rng.integers(2, size=n_qubits)]
    return qx.MPS([tensors[0, :1], *tensors[1:-1], tensors[-1, :, :, :1]])


def recurrent(kind=qx.QNNRegressor, **options):
    return kind(**{"layout": "recurrent", "random_state": 0} | options)


def error(model, states, labels):
    return np.mean((model.predict(states) - labels) ** 2) / np.var(labels)


@pytest.fixture(scope="module")
def haar():
    return qx.states.haar(5, 100, seed=0), qx.states.haar(5, 50, seed=1)


@pytest.fixture(scope="module")
def model(haar):
    return recurrent().fit(haar[0], 3 * string(spin(0), haar[0]) + 1)


@pytest.fixture(scope="module")
def window_model(haar):
    """Unfinished on purpose, so that its gates have no symmetry."""
    labels = np.column_stack([string(spin(0), haar[0]), np.abs(haar[0][:, 0]) ** 2])
    options = {"windows": [(3, 0)], "replicas": 2, "max_iter": 2, "tol": 1e3, "output": "bare"}
    return recurrent(ancillas=2, **options).fit(haar[0], labels)


@pytest.mark.parametrize("seed", [0, 2])
def test_a_string_is_learned_and_carries_to_long_chains(seed):
    states, new = qx.states.haar(7, 200, seed=seed), qx.states.haar(7, 50, seed=9)
    model = recurrent(random_state=seed).fit(states, string(spin(seed), states))
    assert error(model, new, string(spin(seed), new)) < 1e-16
    assert 1 - 1e-9 < model.scale_ < 1.2
    chains = [ordered_chain(spin(seed), n, n) for n in (60, 61, 2, 60)]
    assert np.abs(string(spin(seed), chains)).min() > 0.05
    assert close(model.predict(chains), string(spin(seed), chains), 1e-6)


def test_the_purity_of_a_window_is_learned():
    target, states = qx.targets.RenyiMoment(5, 2, [1, 2, 4]), qx.states.haar(5, 250, seed=0)
    model = recurrent(windows=[(1, 2, 4)], replicas=2, tol=1e-14).fit(
        states[:200], target(states[:200])
    )
    assert (model.structure_, model.windows_) == ("window", [(1, 2, 4)])
    assert error(model, states[200:], target(states[200:])) < 1e-10


def test_the_swap_test_is_found_from_density_matrices_and_grows():
    def mixed(n_qubits, count):
        rows = qx.states.haar(n_qubits + 1, count, seed=0).reshape(count, -1, 2)
        matrices = rows @ rows.conj().mT
        return matrices, np.sum(np.abs(matrices) ** 2, axis=(1, 2))

    model = recurrent(replicas=2).fit(*mixed(2, 150))
    assert close(model.predict(mixed(4, 5)[0]), mixed(4, 5)[1], 1e-4)


def test_it_trains_on_long_chains_of_several_lengths():
    chains = [ordered_chain(spin(1), 13 + seed % 2, seed) for seed in range(40)]
    model = recurrent().fit(chains, string(spin(1), chains))
    new = [ordered_chain(spin(1), n, 100) for n in (5, 30)]
    assert close(model.predict(new), string(spin(1), new), 1e-6)


def test_a_width_finds_its_window(haar):
    whole = reduce(np.kron, [np.eye(4), spin(2), spin(2), twin.I2])
    labels = np.vecdot(haar[0], haar[0] @ whole.T).real
    assert recurrent(windows=2, replicas=1, ancillas=1).fit(haar[0], labels).windows_ == [(2, 3)]


def test_classes(haar, tmp_path):
    haar = haar[0], qx.states.haar(5, 1000, seed=1)
    names = [np.where(string(spin(0), states) > 0, "even", "odd") for states in haar]
    model = recurrent(qx.QNNClassifier, replicas=1, ancillas=1).fit(haar[0], names[0])
    assert model.score(haar[1], names[1]) > 0.8
    model.save(tmp_path / "model.qx")
    assert close(
        qx.load(tmp_path / "model.qx").predict_proba(haar[1]), model.predict_proba(haar[1])
    )


def test_an_automatic_fit_finds_a_string(haar):
    model = qx.QNNRegressor(random_state=0).fit(haar[0], string(spin(3), haar[0]))
    assert [row.name for row in model.candidates_ if row.fate == "chosen"] == ["S+A recurrent"]
    assert error(model, haar[1], string(spin(3), haar[1])) < 1e-16


def test_an_automatic_fit_of_long_chains_looks_for_a_parity_first():
    chains = [ordered_chain(twin.Y, 18, seed) for seed in range(60)]
    model = qx.QNNRegressor(random_state=0).fit(chains, string(twin.Y, chains))
    new = [ordered_chain(twin.Y, 40, 100)]
    assert close(model.predict(new), string(twin.Y, new), 1e-6)
    with pytest.warns(UserWarning, match="a constant"):
        model.fit(chains, np.random.default_rng(0).normal(size=60))
    assert "recurrent" not in repr(model.candidates_)


def test_an_automatic_fit_does_not_try_it_on_labels_that_are_explained(haar):
    labels = qx.targets.Magnetization(5)(haar[0])
    assert "recurrent" not in repr(qx.QNNRegressor(random_state=0).fit(haar[0], labels).candidates_)


@pytest.mark.parametrize("seed", range(5))
def test_noise_gives_the_constant(seed, monkeypatch):
    monkeypatch.setattr("qexpress.models.selection.recurrent_training.MAX_STARTS", 3)
    states, labels = qx.states.haar(4, 60, seed=seed), np.random.default_rng(seed).normal(size=60)
    with pytest.warns(UserWarning, match="a constant"):
        model = recurrent(replicas=1, ancillas=1).fit(states, labels)
    assert close(model.predict(states), np.full(60, labels.mean()))


def exact_counts(circuit):
    """Qiskit's own probabilities of the measured bits, as very many shots."""
    read = [each for each in circuit.data if each.name == "measure"]
    read.sort(key=lambda each: circuit.find_bit(each.clbits[0]).index)
    wires = [circuit.find_bit(each.qubits[0]).index for each in read]
    state = Statevector(circuit.remove_final_measurements(inplace=False))
    return {str(bits): round(1e12 * p) for bits, p in state.probabilities_dict(wires).items()}


@pytest.mark.parametrize("n_qubits", [1, 5, 8])
def test_qiskit_runs_it_at_any_length(model, n_qubits):
    state = twin.random_vector(n_qubits, 3)
    (circuit,) = model.circuits(state)
    expected = 3 * string(spin(0), state[None]) + 1
    assert close(model.estimate([exact_counts(circuit)]).values, expected, 1e-8)
    assert close(model.variance([state]), model.scale_**2 - (expected - model.shift_) ** 2, 1e-8)


def test_qiskit_agrees_on_a_window_of_two_replicas(window_model):
    chain = random_mps(5, seed=1)
    (circuit,) = window_model.circuits(vectors([chain])[0])
    predicted = window_model.predict([chain])
    assert close(window_model.estimate([exact_counts(circuit)]).values, predicted, 1e-9)
    assert close(window_model.variance([chain]), 1 - predicted**2)
    assert close(window_model.predict([chain], shots=10**12, seed=0).values, predicted, 1e-5)


def test_sixty_qubits_are_exported_and_sampled(model):
    chain = ordered_chain(spin(0), 60, 0)
    circuit = qasm2.loads(model.for_length(60).to_qasm())
    assert circuit.num_qubits == 61
    assert 60 <= circuit.count_ops()["cx"] <= 180
    estimate = model.predict([chain], shots=10_000, seed=0)
    assert abs(estimate.values - 3 * string(spin(0), [chain]) - 1) < 4 * estimate.standard_errors


def test_it_is_calibrated_on_a_sampler(model, haar, tmp_path):
    states = haar[1][:8]
    sampler, labels = StatevectorSampler(seed=0), model.predict(states)
    model.calibrate(states, labels, sampler, shots=200).save(tmp_path / "model.qx")
    estimate = qx.load(tmp_path / "model.qx").run(states[:2], sampler, shots=4000)
    assert np.all(np.abs(estimate.values - labels[:2]) < 5 * estimate.standard_errors)


def test_a_file_keeps_the_cell(model, window_model, haar, tmp_path):
    for each, states in (model, [random_mps(20)]), (window_model, haar[1]):
        each.save(tmp_path / "model.qx")
        loaded = qx.load(tmp_path / "model.qx")
        assert np.array_equal(loaded.predict(states), each.predict(states))
        assert loaded.layout == "recurrent"
        assert "recurrent" in loaded.explain().advice


def test_a_fit_cut_short_resumes_to_the_same_model(model, haar, tmp_path):
    labels, saved = 3 * string(spin(0), haar[0]) + 1, tmp_path / "checkpoint"
    with pytest.warns(UserWarning, match="time limit"):
        short = recurrent(time_limit=1e-9).fit(haar[0], labels, checkpoint=saved)
    assert short.predict([random_mps(20)]).shape == (1,)
    resumed = recurrent().fit(haar[0], labels, checkpoint=saved, resume=True)
    assert np.array_equal(resumed.predict(haar[1]), model.predict(haar[1]))


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"ancillas": 0}, "at least 1"),
        ({"windows": [(0, 5)]}, "among the 5"),
        ({"windows": 6}, "among the 5"),
        ({"structure": "sum"}, "structure='sum'"),
        ({"readout": 1, "shots": 10}, "readout and shots"),
        ({"replicas": 5}, "at most 5 wires"),
    ],
)
def test_options_that_do_not_apply_are_refused(haar, options, complaint):
    with pytest.raises(ValueError, match=complaint):
        recurrent(**options).fit(haar[0], np.arange(100.0))


def test_targets_compression_and_diagnosis_are_refused(model, haar):
    with pytest.raises(ValueError, match="not fit_target"):
        recurrent().fit_target(qx.targets.Magnetization(2))
    with pytest.raises(ValueError, match="recurrent"):
        qx.compress(model)
    with pytest.raises(ValueError, match="recurrent network cannot"):
        qx.diagnose(haar[0], np.arange(100.0), ansatz=model)
