"""An ansatz's floors against dense operators and closed forms, and the causes of a stalled loss."""

from dataclasses import replace

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import efficient_su2, real_amplitudes
from qiskit.quantum_info import Operator, SparsePauliOp
from stalled import CASES, outputs_in_qiskit, su2, taught

import qexpress as qx
from qexpress.theory.pauli_reach import reachable, reachable_at_any_depth, string_of


def sparse_circuit(n_wires, rng):
    """Few gates, so that many strings are out of reach."""
    circuit = QuantumCircuit(n_wires)
    for number in range(8):
        name, wires = (
            rng.choice(["ry", "rz", "rzx", "crx", "cx", "h", "t", "iswap"]),
            rng.permutation(n_wires),
        )
        angle = [Parameter(f"t{number}")] * ("r" in name)
        getattr(circuit, name)(
            *angle, *wires[: 1 + (name in ("rzx", "crx", "cx", "iswap"))].tolist()
        )
    circuit.rx(Parameter("last"), 0)
    return circuit


@pytest.mark.parametrize("seed", range(10))
def test_the_walk_finds_every_string(seed):
    rng = np.random.default_rng(seed)
    circuit, observable = sparse_circuit(3, rng), SparsePauliOp(["IXZ", "YII"], [1, 0.5])
    ansatz = qx.Ansatz.from_qiskit(circuit, observable)
    for walk, repeats in ((reachable, 1), (reachable_at_any_depth, 3)):
        operator = Operator(observable)
        for point in rng.normal(size=(repeats, ansatz.n_parameters)):
            unitary = Operator(circuit.assign_parameters(point))
            operator = unitary.adjoint() @ operator @ unitary
        present = SparsePauliOp.from_operator(operator.reverse_qargs(), atol=1e-12).paulis
        assert set(present.to_labels()) <= {string_of(code, 3) for code in walk(ansatz).tolist()}


@pytest.mark.parametrize("seed", range(12))
def test_no_parameters_get_below_the_floor(seed):
    """On 3 wires: three qubits, two and an ancilla, or three replicas of one."""
    rng, n_qubits, output = np.random.default_rng(seed), 1 + seed % 3, ("bare", "affine")[seed % 2]
    observable = {"ZXI": 1.5, "IIY": -0.5, "III": 0.2} if seed % 4 < 2 else "ZIX"
    ansatz = qx.Ansatz.from_qiskit(sparse_circuit(3, rng), observable)
    states = (qx.states.haar if seed < 9 else qx.states.mixed)(n_qubits, 80, seed=seed)
    labels, weights = rng.normal(scale=0.4, size=80), rng.uniform(0.5, 2, 80)
    floor = qx.floor(states, labels, ansatz=ansatz, output=output, sample_weight=weights)
    model = qx.QNNRegressor(ansatz=ansatz, output=output, random_state=0).fit(
        states, labels, weights
    )
    assert 0 < floor.any_depth.lower <= floor.lower * (1 + 1e-9)
    assert floor.lower <= model.loss_
    plain = qx.floor(states, labels, ansatz=ansatz, output=output).lower
    points = rng.normal(size=(50, ansatz.n_parameters)) * rng.choice([0.1, 3], (50, 1))
    assert min(ansatz.loss_and_gradient(point, states, labels)[0] for point in points) >= plain
    assert qx.verify(floor, states, labels, sample_weight=weights)
    assert not qx.verify(
        replace(floor, lower=1.001 * floor.lower), states, labels, sample_weight=weights
    )
    assert not qx.verify(floor, states, model.predict(states), sample_weight=weights)


@pytest.mark.parametrize("output", ["bare", "affine"])
def test_a_teachers_labels_have_no_floor(output):
    """Ground states along one coupling show some directions only faintly."""
    circuit, terms = real_amplitudes(3, reps=1), {"ZII": 100, "IXX": 30}
    angles = np.linspace(0, 0.05, 70)[:, None] * np.arange(8)
    states = np.cos(angles) / np.linalg.norm(np.cos(angles), axis=1, keepdims=True)
    labels, ansatz = taught(circuit, terms, states, 0), qx.Ansatz.from_qiskit(circuit, terms)
    assert qx.floor(states, labels, ansatz=ansatz, output=output).lower == 0


def test_closed_forms_over_haar_states():
    """Each Pauli string has mean square 1 / (d + 1), and different ones are orthogonal."""
    real, target = qx.Ansatz.from_qiskit(real_amplitudes(2), "ZI"), qx.targets.Observable("YI")
    floor = qx.floor(target, ansatz=real)
    assert floor.any_depth.lower == pytest.approx(1 / 5)
    assert qx.verify(floor, target)
    magnetization = qx.targets.Magnetization(3)
    assert qx.floor(magnetization, ansatz=su2(3, 4, "ZII")).lower == pytest.approx(1 / 27)
    assert qx.floor(magnetization, ansatz=su2(3, 4, {"ZII": 1, "IZI": 1, "IIZ": 1})).lower == (
        pytest.approx((1 - 1 / 3) ** 2 * 3 / 9)
    )
    purity = qx.targets.RenyiMoment(2, 2, [0])
    assert qx.floor(purity, ansatz=su2(4, 6, "ZIII")).lower == pytest.approx(2 / 35)


def test_a_light_cone_bounds_a_wide_circuit_but_not_its_layers():
    ansatz = qx.Ansatz.from_qiskit(
        efficient_su2(10, reps=1, entanglement="pairwise"), "Z" + "I" * 9
    )
    states = qx.states.product(10, 200, seed=0)
    labels = qx.targets.Observable("I" * 9 + "Z")(states)
    report = qx.floor(states, labels, ansatz=ansatz)
    assert report.lower > 0.5 * labels.var()
    assert report.any_depth.lower == 0
    assert report.is_limited
    assert qx.verify(report, states, labels)


@pytest.mark.parametrize("name", CASES)
def test_each_cause_is_named_and_its_cure_works(name):
    case = CASES[name](1)
    assert qx.diagnose(case.states, case.labels, ansatz=case.before["ansatz"]).cause == name
    assert case.loss(case.after, 1) < case.loss(case.before, 1) / 10


def test_the_report_names_the_missing_terms(tmp_path):
    states, circuit = qx.states.haar(3, 150, seed=0), real_amplitudes(3)
    labels = qx.targets.Observable({"IYZ": 0.8, "YII": 0.5, "ZXI": 0.3})(states)
    ansatz = qx.Ansatz.from_qiskit(circuit, "ZII")
    report = qx.diagnose(states, labels, ansatz=qx.QNNRegressor(ansatz=ansatz, output="affine"))
    assert report.missing == ("IYZ", "YII")
    assert report.cause == "gates"
    assert report.cause_is_proved
    bare = qx.diagnose(states, labels, ansatz=ansatz)
    errors = outputs_in_qiskit(circuit, bare.parameters, {"ZII": 1}, states) - labels
    assert np.mean(errors**2) == pytest.approx(bare.loss)
    report.plot(tmp_path / "report.png")
    assert (tmp_path / "report.png").stat().st_size


def test_a_missing_term_shows_in_fewer_samples_than_strings():
    states = qx.states.haar(5, 150, seed=0)
    labels, real = qx.targets.Observable("IYIIZ")(states), real_amplitudes(5, reps=2)
    report = qx.diagnose(states, labels, ansatz=qx.Ansatz.from_qiskit(real, "ZIIII"))
    assert (report.cause, report.missing) == ("gates", ("IYIIZ",))


def test_noise_is_not_blamed_on_the_circuit():
    states, noise = qx.states.haar(2, 400, seed=0), np.random.default_rng(0).normal(size=400)
    labels = taught(efficient_su2(2), {"ZI": 1}, states, 0) + 0.1 * noise
    assert qx.diagnose(states, labels, ansatz=su2(2, 4, "ZI")).cause == "noise"


def test_built_in_layouts_get_the_same_report():
    states = qx.states.haar(3, 150, seed=0)
    labels = qx.targets.Magnetization(3)(states)
    narrow, shallow = qx.QNNRegressor(depth=6), qx.QNNRegressor(ancillas=1, depth=2)
    assert qx.diagnose(states, labels, ansatz=narrow).cause == "spectrum"
    assert qx.diagnose(states, labels, ansatz=shallow).cause == "layers"
    slow = qx.QNNRegressor(replicas=1, ancillas=1, depth=9, learning_rate=1e-4, max_iter=5)
    with pytest.warns(qx.QexpressWarning):
        slow.fit(states, labels)
    assert qx.diagnose(states, labels, ansatz=slow).cause == "optimizer"
