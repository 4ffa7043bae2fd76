import numpy as np
import pytest

import qexpress as qx
from qexpress.circuits.architecture import Architecture
from qexpress.circuits.patterns import make_layout
from qexpress.circuits.readouts import Affine, Bare
from qexpress.circuits.task import regression_task
from qexpress.training.adam import MAX_STRIDE, Adam
from qexpress.training.ansatz import Angles
from qexpress.training.circuit import Circuit, Point
from qexpress.training.objectives import Loss
from qexpress.training.run import Rules, Run, minimise

N_EPOCHS = MAX_STRIDE + 30


def problem(rng, n_qubits, n_states, learns_scale):
    states = qx.states.haar(n_qubits, n_states, seed=rng)
    task = regression_task(states, rng.normal(size=n_states))
    layout = make_layout("brickwall", n_qubits + 1, 3, (1,)).pruned()
    readout = Affine(np.ones(1), np.zeros(1)) if learns_scale else Bare(1)
    circuit = Circuit(Architecture(n_qubits, 1, 1), Angles(layout), readout)
    return Loss()(circuit, task), Adam(0.01, N_EPOCHS), circuit.start(0.1, rng)


def textbook_losses(objective, point):
    first = second = 0
    for epoch in range(N_EPOCHS):
        slope = objective.with_gradient(point)[1]
        first, second = 0.9 * first + 0.1 * slope, 0.999 * second + 0.001 * slope**2
        size = np.sqrt(second / (1 - 0.999 ** (epoch + 1))) + 1e-8
        rate = 0.01 * min(1, (1 - epoch / N_EPOCHS) / 0.3)
        step = -rate * first / (1 - 0.9 ** (epoch + 1)) / size
        angles, ((shift, scale),) = point
        stretch, slide = step[angles.size :] if len(step) > angles.size else (0, 0)
        point = Point(
            angles + step[: angles.size].reshape(angles.shape),
            np.array([[shift + scale * slide, scale * np.exp(stretch)]]),
        )
        yield objective.loss(point)


@pytest.mark.parametrize("learns_scale", [False, True])
@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(("n_qubits", "n_states"), [(2, 50), (3, 3)], ids=["span", "states"])
def test_epochs_follow_the_textbook(monkeypatch, rng, n_qubits, n_states, compiled, learns_scale):
    objective, adam, start = problem(rng, n_qubits, n_states, learns_scale)
    assert objective.compilable is not None
    if not compiled:
        monkeypatch.setattr(type(objective), "compilable", None)
    run = minimise(adam, objective, Run(start), Rules(N_EPOCHS, -np.inf))
    expected = list(textbook_losses(objective, start))
    np.testing.assert_allclose(run.losses, expected, rtol=1e-6)


def test_a_run_stopped_within_a_stride_goes_on_to_the_same_bits(rng):
    objective, adam, start = problem(rng, 2, 50, learns_scale=True)
    run, saved = Run(start), []

    def save():
        if len(run.losses) == 37:
            memory = {name: array.copy() for name, array in run.memory.items()}
            saved.append(Run(run.point, run.loss, memory, run.losses.copy()))

    minimise(adam, objective, run, Rules(N_EPOCHS), save)
    resumed = minimise(adam, objective, saved[0], Rules(N_EPOCHS))
    assert resumed.losses == run.losses
    np.testing.assert_array_equal(resumed.point.parameters, run.point.parameters)
