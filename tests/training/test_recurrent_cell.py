"""The contractions and their derivatives, against the unrolled circuit on a dense twin."""

import numpy as np
import pytest
import twin
from chains import close, random_mps, vectors

from qexpress.batches.canonical import CanonicalForm
from qexpress.circuits.readouts import Affine, Bare, Table
from qexpress.circuits.recurrent import Cell
from qexpress.circuits.task import regression_task
from qexpress.inputs.batches import as_batch
from qexpress.support.errors import InputError, TooLargeError
from qexpress.training.circuit import Point
from qexpress.training.journal import Journal
from qexpress.training.recurrent import reading
from qexpress.training.recurrent.contractions import OnChains, OnMatrices, OnVectors
from qexpress.training.recurrent.objective import RecurrentCircuit, RecurrentResiduals
from qexpress.training.recurrent.reading import Reading, outcome_chances
from qexpress.training.recurrent.steadying import SteadiedResiduals, Weights

CELLS = [Cell(1, 1, 1), Cell(2, 1, 2), Cell(1, 2, 1), Cell(1, 3, 1), Cell(3, 1, 1)]


def random_circuit(cell, n_qubits, window=None, readout=None):
    rng = np.random.default_rng(0)
    readout = readout or Table(rng.normal(size=(2, 2**cell.ancillas)))
    circuit = RecurrentCircuit.reading(cell, readout, n_qubits, window)
    return circuit, Point(circuit.ansatz.start(1.0, rng), readout.coefficients)


def reduced(states, window):
    """By the definition, with the window's qubits in its order."""
    tensors = vectors(states).reshape(len(states), *[2] * states[0].n_qubits)
    rows = np.moveaxis(tensors, np.add(window, 1), range(1, 1 + len(window)))
    rows = rows.reshape(len(states), 2 ** len(window), -1)
    return rows @ rows.conj().mT


@pytest.mark.parametrize("cell", CELLS, ids=str)
def test_every_contraction_gives_the_twins_outputs_and_one_gradient(cell, rng):
    window = (1, 3) if cell.replicas > 2 else (0, 2, 3)
    states = [random_mps(5, 3, seed) for seed in range(3)]
    matrices, (circuit, point) = reduced(states, window), random_circuit(cell, 5, window)
    unitary, last = cell.products(point.parameters)
    observables = last.conj().T @ np.tensordot(point.coefficients, circuit.strings, 1) @ last
    expected = twin.outputs(circuit.network(point), matrices)
    contractions = [
        OnVectors(as_batch(matrices).factors, cell.replicas),
        OnMatrices(as_batch(states).reduced([window], cell.replicas)[:, 0], cell.replicas),
        OnChains([CanonicalForm(state).tensors for state in states], window, cell.replicas),
    ]
    # Off the unitaries the contractions may differ, since one that skips a site keeps its trace.
    tangent = 1j * twin.random_operator(len(unitary), rng) @ unitary
    for contraction in contractions:

        def outputs(step, contraction=contraction):
            memory = contraction.memory(unitary + step * tangent)
            return np.einsum("kab,nba->nk", observables, memory).real

        assert close(outputs(0), expected)
        slopes = 2 * np.sum(contraction.environments(unitary, observables) * tangent, (2, 3)).real
        assert close(slopes.T, (outputs(1e-5) - outputs(-1e-5)) / 2e-5, 1e-7)


@pytest.mark.parametrize("cell", CELLS[:3], ids=str)
def test_the_jacobian_is_that_of_the_unrolled_twin(cell, rng):
    states = vectors([random_mps(3 - cell.replicas // 2, 3, seed) for seed in range(4)])
    task = regression_task(states, rng.normal(size=(4, 2)) * [1, 30], rng.random(4))
    circuit, point = random_circuit(cell, task.n_qubits)
    objective = RecurrentResiduals(circuit, task, Reading(task.states, cell, None))
    jacobian = objective.jacobian(point)

    def residuals(step):
        outputs = twin.outputs(circuit.network(objective.moved(point, step)), states).T
        factors = np.sqrt(task.weights * task.variance / 2 / task.variances[:, None])
        return ((outputs - task.labels) * factors).ravel()

    for step in 1e-6 * rng.normal(size=(3, len(jacobian))):
        assert close((residuals(step) - residuals(-step)) / 2, step @ jacobian, 1e-11)
    assert close(objective.residuals(point), residuals(np.zeros(len(jacobian))))


@pytest.mark.parametrize("cell", CELLS[:3], ids=str)
def test_the_steadying_residuals_have_their_jacobian(cell, rng):
    task = regression_task(
        vectors([random_mps(3, 3, seed) for seed in range(4)]), rng.random((4, 2))
    )
    circuit, point = random_circuit(cell, 3)
    plain = RecurrentResiduals(circuit, task, Reading(task.states, cell, None))
    objective = SteadiedResiduals(plain, point, twin.random_vector(1, 0), Weights(0.3, 0.2))
    jacobian = objective.jacobian(point)
    step = 1e-6 * rng.normal(size=len(jacobian))
    ahead, behind = (objective.residuals(objective.moved(point, s)) for s in (step, -step))
    assert close((ahead - behind) / 2, step @ jacobian, 1e-12)


def test_a_negative_scale_becomes_a_gate():
    states = vectors([random_mps(3, 3, seed) for seed in range(3)])
    readout = Affine(np.array([-2.0, 3, -1]), np.ones(3))
    circuit, point = random_circuit(Cell(1, 3, 1), 3, readout=readout)
    task = regression_task(states, np.eye(3))
    objective = RecurrentResiduals(circuit, task, Reading(task.states, circuit.cell, None))
    network = circuit.network(point)
    assert close(network.readout.scale, [2, 3, 1])
    assert close(twin.outputs(network, states).T, objective.outputs(point))


def test_chunks_and_lengths_keep_their_rows(monkeypatch):
    states = [random_mps(n, 3, seed) for seed, n in enumerate([4, 14, 2, 4, 14, 4])]
    circuit, point = random_circuit(Cell(1, 1, 1), 4)
    unitary, _ = circuit.cell.products(point.parameters)
    alone = [Reading(as_batch([state]), circuit.cell, None).memory(unitary)[0] for state in states]
    monkeypatch.setattr(reading, "CACHED_ENTRIES", 70)
    monkeypatch.setattr(reading, "MAX_KEPT_ENTRIES", 0)
    assert close(Reading(as_batch(states), circuit.cell, None).memory(unitary), alone)


def test_a_long_chain_gives_what_its_vector_gives():
    states = [random_mps(14, 5, seed) for seed in range(2)]
    circuit, point = random_circuit(Cell(1, 2, 1), 3, readout=Bare(1))
    term = circuit.measurement(point).on(14).terms[0]
    chances = outcome_chances(term, as_batch(states))
    assert close(chances, outcome_chances(term, as_batch(vectors(states))))
    assert close(chances.sum(axis=1), [1, 1])


def test_what_is_too_large_or_out_of_order_is_refused():
    with pytest.raises(TooLargeError, match="at most 5 wires"):
        Cell(4, 2, 1)
    with pytest.raises(TooLargeError, match="depth=1000"):
        Cell(1, 1, 1000)
    with pytest.raises(InputError, match="rising order"):
        Reading(as_batch([random_mps(20)]), Cell(1, 1, 1), tuple(range(10))[::-1])
    with pytest.raises(TooLargeError, match="bond dimension"):
        Reading(as_batch([random_mps(20, 64)]), Cell(4, 1, 1), None).memory(np.eye(32))


def test_runs_set_aside_leave_the_later_ones_their_random_streams():
    def start(rng):
        return Point(rng.random(3), np.zeros(1))

    plain, other = Journal(seed=4), Journal(seed=4)
    with other.aside():
        other.begin(start), other.begin(start)
    assert np.array_equal(plain.begin(start).point.parameters, other.begin(start).point.parameters)
