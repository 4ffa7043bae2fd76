from dataclasses import replace

import numpy as np
import pennylane as qml
import pytest
import twin
from scipy.linalg import expm
from threadpoolctl import threadpool_limits

import qexpress as qx
from qexpress.circuits.architecture import Architecture
from qexpress.circuits.network import Network, outcome_table
from qexpress.circuits.patterns import default_readout, make_layout
from qexpress.circuits.task import classification_task, regression_task
from qexpress.hilbert.factors import factorise
from qexpress.hilbert.paulis import GENERATORS
from qexpress.support.threads import own_threads
from qexpress.training.circuit import Circuit
from qexpress.training.gates import (
    Point,
    angle_gradient,
    angles_from_gates,
    components,
    gates_from_angles,
)
from qexpress.training.matching import Matching, Pattern
from qexpress.training.objectives import SpanObjective, StateObjective, make_objective
from qexpress.training.prediction import mean_values


def circuit_for(task, architecture, pattern="brickwall"):
    readout = default_readout(architecture.n_wires, task.n_readout)
    return Circuit(architecture, make_layout(pattern, architecture.n_wires, 3, readout), task.table)


def both_routes(circuit, task):
    span = task.span(circuit.architecture.replicas)
    samples = task.loss(span)
    by_span = [
        SpanObjective(circuit, span, loss, samples) for loss in (samples.cheapest(), samples)
    ]
    return StateObjective(circuit, task), *by_span


def point_at(angles, n_outputs=1):
    return Point(gates_from_angles(angles), np.ones(n_outputs), np.zeros(n_outputs))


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
    overlaps = np.einsum("gab,gab->g", gates.conj(), gates_from_angles(angles_from_gates(gates)))
    np.testing.assert_allclose(abs(overlaps), 4)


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
    angles, n_outputs = special_angles(kind, circuit.layout.n_distinct, rng), len(task.labels)
    point, size = point_at(angles, n_outputs), task.n_classes or n_outputs
    network = Network(
        circuit.architecture,
        circuit.layout,
        point.gates[circuit.ties],
        np.ones(size),
        np.zeros(size),
        task.n_classes,
    )
    outputs = twin.outputs(network, task.factors.transpose(0, 2, 1) @ task.factors.conj()).T[
        -n_outputs:
    ]
    direction = rng.normal(size=angles.shape)
    for objective in both_routes(circuit, task):
        loss, (environments, _) = objective.evaluate(point, True)
        assert loss == pytest.approx(
            np.mean((outputs - task.labels) ** 2 @ task.weights), abs=1e-12
        )
        up, down = (
            objective.loss(point_at(angles + h * direction, n_outputs)) for h in (1e-6, -1e-6)
        )
        slope = np.vdot(angle_gradient(angles, environments), direction)
        assert slope == pytest.approx((up - down) / 2e-6, abs=1e-7)


@pytest.mark.parametrize("name", TASKS)
def test_slopes_in_the_scale_and_with_a_margin(rng, name):
    task = TASKS[name](rng)
    task = task.with_margin(0.1) if task.n_classes else task
    circuit = replace(circuit_for(task, Architecture(2, 1, 1)), learns_scale=True)
    angles, step = (
        rng.normal(size=(circuit.layout.n_distinct, 15)),
        rng.normal(size=(2, len(task.labels))),
    )
    point = point_at(angles, len(task.labels)).rescaled(step / 5)
    for objective in both_routes(circuit, task):
        environments, output = objective.evaluate(point, True)[1]
        up, down = (
            objective.loss(point.rotated(h * angles).rescaled(h * step)) for h in (1e-6, -1e-6)
        )
        slope = np.vdot(components(environments), angles) + np.vdot(output, step)
        assert slope == pytest.approx((up - down) / 2e-6, rel=1e-6)


@pytest.mark.parametrize("spread", [1e-3, 1e-7, 1e-11, 1e-15, 0])
@pytest.mark.parametrize("replicas", [1, 2])
def test_routes_agree_on_nearly_dependent_states(rng, spread, replicas):
    states = qx.states.haar(3, 1, seed=rng) + spread * qx.states.haar(3, 60, seed=rng)
    task = regression_task(
        states / np.linalg.norm(states, axis=1, keepdims=True), rng.normal(size=60)
    )
    circuit = circuit_for(task, Architecture(3, replicas, 1))
    point = point_at(rng.normal(size=(circuit.layout.n_distinct, 15)))
    wholes = both_routes(circuit, task)
    for routes in (wholes, [objective.batch(np.array([5, 3, 40])) for objective in wholes]):
        (loss, slopes), *others = (route.evaluate(point, True) for route in routes)
        for other_loss, other in others:
            assert other_loss == pytest.approx(loss, abs=1e-12)
            np.testing.assert_allclose(other.environments, slopes.environments, atol=1e-12)


@pytest.mark.parametrize("rank", [1, 2])
def test_threads_and_chunks_of_the_state_route_change_only_rounding(rng, rank):
    states = qx.states.mixed(6, 411, rank=rank, seed=rng)
    task = regression_task(states, rng.normal(size=411), rng.random(411))
    circuit = circuit_for(task, Architecture(6, 1, 2))
    point = point_at(rng.normal(size=(circuit.layout.n_distinct, 15)))
    with threadpool_limits(3), own_threads():
        objective = StateObjective(circuit, task)
        assert objective.compilable is None
        loss, slopes = objective.evaluate(point, True)
    expected_loss, expected = both_routes(circuit, task)[-1].evaluate(point, True)
    assert loss == pytest.approx(expected_loss, abs=1e-12)
    for part, expected_part in zip(slopes, expected, strict=True):
        np.testing.assert_allclose(part, expected_part, atol=1e-12)


def test_route_follows_the_cost(rng):
    for n_qubits, n_states, route in ((2, 500, SpanObjective), (7, 20, StateObjective)):
        task = regression_task(qx.states.haar(n_qubits, n_states, seed=rng), np.zeros(n_states))
        assert type(make_objective(circuit_for(task, Architecture(n_qubits, 1, 1)), task)) is route


@pytest.mark.parametrize("n_states", [2, 200], ids=["by states", "by span"])
@pytest.mark.parametrize("rank", [1, 2])
@pytest.mark.parametrize("name", twin.NETWORKS)
def test_predictions_match_the_dense_twin(name, rank, n_states):
    network = twin.NETWORKS[name]
    n_qubits = network.architecture.n_qubits
    states = qx.states.mixed(n_qubits, n_states, rank=rank, seed=1)
    outputs = mean_values(network, network.outcome_values, factorise(states), "cpu")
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

    network = Network(
        Architecture(2, 2, 1), layout, gates_from_angles(angles), np.ones(1), np.zeros(1)
    )
    for batch in (states, states[:1]):
        outputs = mean_values(network, outcome_table(1), batch[:, None], "cpu")[:, 0]
        np.testing.assert_allclose(outputs, circuit(batch), atol=1e-12)


@pytest.mark.parametrize("pattern", ["ring", "convolutional"])
def test_matching_jacobian_and_gradient(rng, pattern):
    circuit = circuit_for(TASKS["weighted outputs"](rng), Architecture(2, 1, 2), pattern)
    frames = np.array([twin.haar_gate(rng) for _ in range(2)])
    operators = (frames * [[[-1, 0.2, 0.5, 1]], [[-0.3, 0.1, 1, 1]]]) @ frames.conj().swapaxes(1, 2)
    objective = Matching(circuit, Pattern.of(operators, np.eye(4)))
    angles, direction = rng.normal(size=(2, circuit.layout.n_distinct, 15))
    point = point_at(angles, 2)
    up, down = (objective.residuals(point.rotated(h * direction)) for h in (1e-6, -1e-6))
    residuals, jacobian = objective.residuals(point), objective.jacobian(point)
    np.testing.assert_allclose(direction.ravel() @ jacobian, (up - down) / 2e-6, atol=1e-6)
    slope = components(objective.evaluate(point, True)[1].environments).ravel()
    np.testing.assert_allclose(slope, 2 * jacobian @ residuals, atol=1e-12)
