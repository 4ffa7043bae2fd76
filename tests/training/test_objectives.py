import numpy as np
import pennylane as qml
import pytest
import twin
from scipy.linalg import expm
from threadpoolctl import threadpool_limits

import qexpress as qx
from qexpress.circuits.architecture import Architecture
from qexpress.circuits.network import Network
from qexpress.circuits.patterns import default_readout, make_layout
from qexpress.circuits.readouts import Affine, Bare, MagnifiedVote, Table
from qexpress.circuits.task import ClassTask, classification_task, regression_task
from qexpress.engine.gates import gates_from_angles
from qexpress.engine.losses import SquaredHinge
from qexpress.hilbert import losses
from qexpress.hilbert.factors import factorise
from qexpress.hilbert.paulis import GENERATORS
from qexpress.support.threads import own_threads
from qexpress.training.ansatz import Angles, Unitaries
from qexpress.training.circuit import Circuit, Point
from qexpress.training.matching import Eigenbasis, Matching
from qexpress.training.objectives import Loss, SpanObjective, StateObjective
from qexpress.training.prediction import predict


def circuit_for(task, architecture, pattern="brickwall", ansatz=Angles, readout=None):
    wires = default_readout(architecture.n_wires, task.readout.n_wires)
    layout = make_layout(pattern, architecture.n_wires, 3, wires)
    return Circuit(architecture, ansatz(layout), readout or task.readout)


def both_routes(circuit, task, loss=None):
    """By the states; by the span, in its cheapest form; and by the span, with the plain samples."""
    loss = loss or Loss()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(losses, "MAX_FORM_SIZE", 0)
        patch.setattr(losses, "MAX_CACHED_FEATURES", 0)
        plain = SpanObjective(circuit, loss, task.relabelled(task.labels))
    return StateObjective(circuit, loss, task), SpanObjective(circuit, loss, task), plain


def assert_gradient_is_the_slope(objective, point, rng):
    gradient = objective.with_gradient(point)[1]
    direction = rng.normal(size=len(gradient))
    up, down = (objective.loss(objective.moved(point, h * direction)) for h in (1e-6, -1e-6))
    assert gradient @ direction == pytest.approx((up - down) / 2e-6, rel=1e-6, abs=1e-7)


def special_angles(kind, n_gates, rng):
    angles = np.zeros((n_gates, 15))
    if kind == "repeated eigenvalues":
        angles[:, 4] = 0.7
    elif kind != "zero":
        angles = rng.normal(scale={"random": 0.5, "large": 20}[kind], size=angles.shape)
    return angles


@pytest.mark.parametrize("kind", ["zero", "repeated eigenvalues", "random", "large"])
def test_gates_are_exponentials(rng, kind):
    angles = special_angles(kind, 11, rng)
    gates = gates_from_angles(angles)
    np.testing.assert_allclose(gates, expm(1j * np.tensordot(angles, GENERATORS, 1)), atol=1e-12)


TASKS = {
    "pure": lambda rng: regression_task(qx.states.haar(2, 150, seed=rng), rng.normal(size=150)),
    "weighted outputs": lambda rng: regression_task(
        qx.states.haar(2, 9, seed=rng), rng.normal(size=(9, 2)), rng.random(9)
    ),
    "mixed": lambda rng: regression_task(
        qx.states.mixed(2, 7, rank=3, seed=rng), rng.normal(size=7)
    ),
    "classes": lambda rng: classification_task(qx.states.haar(2, 9, seed=rng), np.arange(9) % 3)[0],
    "two classes": lambda rng: classification_task(
        qx.states.haar(2, 9, seed=rng), np.arange(9) % 2
    )[0],
}


@pytest.mark.parametrize("pattern", ["brickwall", "convolutional"])
@pytest.mark.parametrize("kind", ["zero", "repeated eigenvalues", "random"])
@pytest.mark.parametrize("name", TASKS)
def test_both_routes_match_the_twin_and_finite_differences(rng, name, kind, pattern):
    task = TASKS[name](rng)
    circuit = circuit_for(task, Architecture(2, 2, 1).interleaved(), pattern)
    point = Point(special_angles(kind, circuit.layout.n_distinct, rng), task.readout.coefficients)
    states = task.factors.mT @ task.factors.conj()
    outputs = twin.outputs(circuit.network(point), states).T[-len(task.labels) :]
    for objective in both_routes(circuit, task):
        expected = np.mean((outputs - task.labels) ** 2 @ task.weights)
        assert objective.with_gradient(point)[0] == pytest.approx(expected, abs=1e-12)
        assert_gradient_is_the_slope(objective, point, rng)


@pytest.mark.parametrize("name", TASKS)
def test_slopes_in_every_readout_and_loss(rng, name):
    task = TASKS[name](rng)
    count, n_outcomes = len(task.labels), 2**task.readout.n_wires
    balanced = Loss(ridge=0.1, balance=tuple(rng.random(count)))
    if isinstance(task, ClassTask):
        cases = [(MagnifiedVote(task.n_classes, 3.0), Loss(SquaredHinge, ridge=0.01))]
    else:
        cases = [(Affine(*rng.normal(size=(2, count))), balanced)]
    for readout, loss in [*cases, (Table(rng.normal(size=(count, n_outcomes))), balanced)]:
        circuit = circuit_for(task, Architecture(2, 1, 1), ansatz=Unitaries, readout=readout)
        point = circuit.start(1.0, rng)
        for objective in both_routes(circuit, task, loss):
            assert_gradient_is_the_slope(objective, point, rng)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_hinge_is_that_of_the_magnified_probabilities(rng, n_classes):
    states, classes = qx.states.haar(2, 12, seed=rng), np.arange(12) % n_classes
    task = classification_task(states, classes)[0]
    circuit = circuit_for(task, Architecture(2, 1, 1), readout=MagnifiedVote(n_classes, 3.0))
    point = circuit.start(1.0, rng)
    scores = 3 * twin.outputs(circuit.network(point), states)
    shortfalls = (1 - scores[np.arange(12), classes, None] + scores).clip(0) ** 2
    expected = shortfalls.sum(axis=1).mean() - 1
    assert Loss(SquaredHinge)(circuit, task).loss(point) == pytest.approx(expected)


@pytest.mark.parametrize("spread", [1e-3, 1e-7, 1e-11, 1e-15, 0])
@pytest.mark.parametrize("replicas", [1, 2])
def test_routes_agree_on_nearly_dependent_states(rng, spread, replicas):
    states = qx.states.haar(3, 1, seed=rng) + spread * qx.states.haar(3, 60, seed=rng)
    task = regression_task(
        states / np.linalg.norm(states, axis=1, keepdims=True), rng.normal(size=60)
    )
    circuit = circuit_for(task, Architecture(3, replicas, 1), ansatz=Unitaries)
    point = circuit.start(1.0, rng)
    for rows in (None, np.array([5, 3, 40])):
        (loss, gradient), *others = (
            o.with_gradient(point, None if rows is None else o.batch(rows))
            for o in both_routes(circuit, task)
        )
        for other_loss, other in others:
            assert other_loss == pytest.approx(loss, abs=1e-12)
            np.testing.assert_allclose(other, gradient, atol=1e-12)


@pytest.mark.parametrize("rank", [1, 2])
def test_threads_and_chunks_of_the_state_route_change_only_rounding(rng, rank):
    states = qx.states.mixed(6, 411, rank=rank, seed=rng)
    task = regression_task(states, rng.normal(size=411), rng.random(411))
    circuit = circuit_for(task, Architecture(6, 1, 2), readout=Affine(np.ones(1), np.zeros(1)))
    point = circuit.start(1.0, rng)
    with threadpool_limits(3), own_threads():
        objective = StateObjective(circuit, Loss(), task)
        assert objective.compilable is None
        loss, gradient = objective.with_gradient(point)
    expected_loss, expected = both_routes(circuit, task)[-1].with_gradient(point)
    assert loss == pytest.approx(expected_loss, abs=1e-12)
    np.testing.assert_allclose(gradient, expected, atol=1e-12)


def test_route_follows_the_cost(rng):
    for n_qubits, n_states, route in ((2, 500, SpanObjective), (7, 20, StateObjective)):
        task = regression_task(qx.states.haar(n_qubits, n_states, seed=rng), np.zeros(n_states))
        assert type(Loss()(circuit_for(task, Architecture(n_qubits, 1, 1)), task)) is route


@pytest.mark.parametrize("n_states", [2, 200], ids=["by states", "by span"])
@pytest.mark.parametrize("rank", [1, 2])
@pytest.mark.parametrize("name", twin.NETWORKS)
def test_predictions_match_the_dense_twin(name, rank, n_states):
    network = twin.NETWORKS[name]
    n_qubits = network.architecture.n_qubits
    states = qx.states.mixed(n_qubits, n_states, rank=rank, seed=1)
    outputs = predict(network, factorise(states)).T
    np.testing.assert_allclose(outputs[-3:], twin.outputs(network, states[-3:]), atol=1e-12)


def test_predictions_match_pennylane(rng):
    layout = make_layout("brickwall", 5, 6, (2,))
    angles, states = rng.normal(size=(len(layout.pairs), 15)), qx.states.haar(2, 40, seed=rng)

    @qml.qnode(qml.device("default.qubit", 5))
    def circuit(state):
        qml.StatePrep(state, wires=[1, 2])
        qml.StatePrep(state, wires=[3, 4])
        for row, pair in zip(angles, layout.pairs, strict=True):
            qml.SpecialUnitary(row, wires=pair)
        return qml.expval(qml.X(2))

    network = Network(Architecture(2, 2, 1), layout, gates_from_angles(angles), Bare(1))
    for batch in (states, states[:1]):
        outputs = predict(network, batch[:, None])[0]
        np.testing.assert_allclose(outputs, circuit(batch), atol=1e-12)


@pytest.mark.parametrize("pattern", ["ring", "convolutional"])
def test_matching_jacobian_and_gradient(rng, pattern):
    circuit = circuit_for(TASKS["weighted outputs"](rng), Architecture(2, 1, 2), pattern, Unitaries)
    frames = np.array([twin.haar_gate(rng) for _ in range(2)])
    operators = (frames * [[[-1, 0.2, 0.5, 1]], [[-0.3, 0.1, 1, 1]]]) @ frames.conj().swapaxes(1, 2)
    objective = Matching(circuit, Eigenbasis.of(operators, np.eye(4)))
    point, direction = circuit.start(1.0, rng), rng.normal(size=circuit.ansatz.n_parameters)
    up, down = (objective.residuals(objective.moved(point, h * direction)) for h in (1e-6, -1e-6))
    residuals, jacobian = objective.residuals(point), objective.jacobian(point)
    np.testing.assert_allclose(direction @ jacobian, (up - down) / 2e-6, atol=1e-6)
    np.testing.assert_allclose(
        objective.with_gradient(point)[1], 2 * jacobian @ residuals, atol=1e-12
    )
