"""Each optimizer alone: on textbook problems, and through `train` on circuits."""

import numpy as np
import pytest
import twin
from scipy.optimize import rosen, rosen_der

import qexpress as qx
from qexpress.circuits.architecture import Architecture
from qexpress.circuits.patterns import make_layout
from qexpress.circuits.readouts import Bare
from qexpress.circuits.task import regression_task
from qexpress.training.adam import Adam
from qexpress.training.ansatz import Angles, Unitaries
from qexpress.training.circuit import Circuit, Point
from qexpress.training.lbfgs import Lbfgs
from qexpress.training.levenberg import LevenbergMarquardt
from qexpress.training.matching import Eigenbasis, Matching
from qexpress.training.objectives import Loss
from qexpress.training.run import Rules, Run, Stop, minimise
from qexpress.training.train import train


class Flat:
    def moved(self, point, step):
        return Point(point.parameters + step, point.coefficients)


class Rosenbrock(Flat):
    def with_gradient(self, point):
        return rosen(point.parameters), rosen_der(point.parameters)

    def residuals(self, point):
        x = point.parameters
        return np.concatenate([10 * (x[1:] - x[:-1] ** 2), 1 - x[:-1]])

    def jacobian(self, point):
        x, n = point.parameters, len(point.parameters)
        first, second = np.eye(n, n - 1), np.eye(n, n - 1, -1)
        return np.hstack([10 * second - 20 * first * x[:-1], -first])


class Linear(Flat):
    """More equations than unknowns, so the minimum is not zero."""

    def __init__(self, rng):
        self.matrix, self.wanted = (
            rng.normal(size=(8, 20)) * np.geomspace(1, 0.01, 8)[:, None],
            rng.normal(size=20),
        )

    def residuals(self, point):
        return point.parameters @ self.matrix - self.wanted

    def jacobian(self, point):
        return self.matrix

    def with_gradient(self, point):
        residuals = self.residuals(point)
        return residuals @ residuals, 2 * self.matrix @ residuals


OPTIMIZERS = {"lbfgs": Lbfgs(), "lm": LevenbergMarquardt()}


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize("size", [2, 3])
def test_rosenbrocks_valley(name, size):
    run = Run(Point(np.resize([-1.2, 1.0], size), None))
    minimise(OPTIMIZERS[name], Rosenbrock(), run, Rules(200, 1e-22))
    assert run.stop == Stop.CONVERGED
    np.testing.assert_allclose(run.point.parameters, 1, atol=1e-10)
    assert (np.diff(run.losses) < 0).all()


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_least_squares_ends_at_the_minimum_and_says_that_it_stalled(rng, name):
    problem = Linear(rng)
    run = minimise(OPTIMIZERS[name], problem, Run(Point(np.zeros(8), None)), Rules(1000))
    assert run.stop == Stop.STALLED
    assert run.loss == pytest.approx(np.linalg.lstsq(problem.matrix.T, problem.wanted)[1][0])


def test_rules_end_a_run():
    assert Rules(3).verdict([3.0, 2.0, 1.0], patience=10) == Stop.MAX_ITER
    assert Rules(9, goal=1.0).verdict([3.0, 1.0], patience=10) == Stop.CONVERGED
    assert Rules(9, min_gain=0.1).verdict([3.0, 2.0, 1.99, 1.98], patience=2) == Stop.STALLED
    assert Rules(9, min_gain=0.1).verdict([3.0, 2.0, 1.9, 1.5], patience=2) is None


@pytest.mark.parametrize("name", ["adam", "lbfgs", "lm"])
def test_train_needs_only_a_circuit_data_a_loss_and_an_optimizer(rng, name):
    operator, states = twin.random_operator(4, rng, 0.9), qx.states.haar(2, 60, seed=rng)
    labels, layout = qx.targets.Observable(operator)(states), make_layout("brickwall", 3, 6, (1,))
    circuit = Circuit(
        Architecture(2, 1, 1), (Angles if name == "adam" else Unitaries)(layout), Bare(1)
    )
    data, loss = regression_task(states, labels), Loss()
    if name == "lm":
        data, loss = Eigenbasis.of(operator[None], np.eye(4)), Matching
    run = train(circuit, data, loss, OPTIMIZERS.get(name, Adam(0.02, 500)), Rules(500, 1e-20))
    errors = twin.outputs(run.network, states)[:, 0] - labels
    assert np.mean(errors**2) < (1e-6 if name == "adam" else 1e-19)
    assert len(run.history) == len(run.losses)
