"""Levenberg-Marquardt with geodesic acceleration, for fitting a circuit to operators."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import sqrt

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from qexpress.support.arrays import Real
from qexpress.support.threads import gram
from qexpress.training.gates import Point
from qexpress.training.matching import Matching
from qexpress.training.run import Run

FIRST_DAMPING = 0.5
STEP_OVERHEAD = 2e7
"""The interpreter's share of a step, as flops."""


@dataclass(frozen=True)
class LevenbergMarquardt:
    patience: int = 4
    name = "lm"

    def iterate(self, objective: Matching, run: Run) -> Iterator[None]:
        residuals = objective.residuals(run.point)
        run.loss = float(residuals @ residuals)
        while run.loss > 0 and objective.free.any():
            jacobian = objective.jacobian(run.point)
            normal = gram(jacobian if len(jacobian) >= len(residuals) else jacobian.T)
            size = normal.trace() / len(jacobian)
            factor = float(run.memory.get("damping", FIRST_DAMPING))
            for _ in range(12):
                # The damping falls with the residual, which makes convergence quadratic.
                solve = _solver(jacobian, normal, max(factor * sqrt(size * run.loss), 1e-12 * size))
                step = solve(residuals)
                predicted = residuals + step @ jacobian
                point, trial = _moved(objective, run.point, step)
                # What the linear model missed is the second-order term. A second solve removes it.
                correction = solve(trial - predicted)
                if correction @ correction < step @ step:
                    point, trial = _moved(objective, run.point, step + correction)
                if trial @ trial < run.loss:
                    break
                factor *= 4
            else:
                return
            gain, promised = run.loss - trial @ trial, run.loss - predicted @ predicted
            change = 1 / 3 if gain > 0.6 * promised else 1 if gain > 0.25 * promised else 2
            run.memory["damping"] = np.array(factor * change)
            run.point, run.loss, residuals = point, float(trial @ trial), trial
            yield


def step_flops(n_parameters: int, n_residuals: int, width: int) -> float:
    """The cost of one step: the Jacobian, its Gram matrix, and a Cholesky factorisation."""
    smaller = min(n_parameters, n_residuals)
    return float(n_parameters * n_residuals * (8.0 * 2**width + smaller) + smaller**3)


def _moved(objective: Matching, point: Point, step: Real) -> tuple[Point, Real]:
    angles = np.zeros(objective.free.shape)
    angles[objective.free] = step
    point = point.rotated(angles)
    return point, objective.residuals(point)


def _solver(jacobian: Real, normal: Real, damping: float) -> Callable[[Real], Real]:
    """r -> the step that minimises |r + step J|^2 + damping |step|^2, by the smaller system."""
    damped = normal.copy()
    damped.ravel()[:: len(damped) + 1] += damping
    factor, _ = dpotrf(damped.T, lower=True, overwrite_a=True, clean=False)
    if len(jacobian) >= jacobian.shape[1]:
        return lambda residuals: -(jacobian @ dpotrs(factor, residuals, lower=True)[0])
    return lambda residuals: -dpotrs(factor, jacobian @ residuals, lower=True)[0]
