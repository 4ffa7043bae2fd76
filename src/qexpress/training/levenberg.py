"""Levenberg-Marquardt with geodesic acceleration."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import sqrt
from typing import Protocol

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from qexpress.support.arrays import Real
from qexpress.support.threads import gram
from qexpress.training.circuit import Point
from qexpress.training.run import Run


class LeastSquares(Protocol):
    """An objective that is a sum of squared residuals."""

    def residuals(self, point: Point) -> Real: ...

    def jacobian(self, point: Point) -> Real:
        """(n_parameters, n_residuals), at the point of the latest `residuals`."""

    def moved(self, point: Point, step: Real) -> Point: ...


@dataclass(frozen=True)
class LevenbergMarquardt:
    """Each step is corrected to second order, by one more solve with the same matrix.

    Attributes:
        first_damping: In units of the residuals' norm times a typical singular value.
    """

    patience: int = 4
    first_damping: float = 0.5
    name = "lm"

    def iterate(self, objective: LeastSquares, run: Run) -> Iterator[None]:
        residuals = objective.residuals(run.point)
        run.loss = float(residuals @ residuals)
        while run.loss > 0:
            jacobian = objective.jacobian(run.point)
            if not jacobian.any():
                return
            normal = gram(jacobian if len(jacobian) >= len(residuals) else jacobian.T)
            size = normal.trace() / len(jacobian)
            factor = float(run.memory.get("damping", self.first_damping))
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


def _moved(objective: LeastSquares, point: Point, step: Real) -> tuple[Point, Real]:
    point = objective.moved(point, step)
    return point, objective.residuals(point)


def _solver(jacobian: Real, normal: Real, damping: float) -> Callable[[Real], Real]:
    """r -> the step that minimises |r + step J|^2 + damping |step|^2, by the smaller system."""
    damped = normal.copy()
    damped.ravel()[:: len(damped) + 1] += damping
    factor, _ = dpotrf(damped.T, lower=True, overwrite_a=True, clean=False)
    if len(jacobian) >= jacobian.shape[1]:
        return lambda residuals: -(jacobian @ dpotrs(factor, residuals, lower=True)[0])
    return lambda residuals: -dpotrs(factor, jacobian @ residuals, lower=True)[0]
