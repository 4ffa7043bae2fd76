"""Levenberg-Marquardt with geodesic acceleration, for fitting a circuit to operators."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from qexpress.support.arrays import Real
from qexpress.support.threads import gram
from qexpress.training.gates import Point
from qexpress.training.matching import Matching
from qexpress.training.run import Run

FIRST_DAMPING = 1.0
ACCEL = True
UP, DOWN = 4.0, 3.0
POWER = 0.5


class LevenbergMarquardt:
    name = "lm"
    patience = 4

    def iterate(self, objective: Matching, run: Run) -> Iterator[None]:
        def moved(step: Real) -> Point:
            angles = np.zeros(objective.free.shape)
            angles[objective.free] = step
            return run.point.rotated(angles)

        residuals = objective.residuals(run.point)
        run.loss = float(residuals @ residuals)
        while run.loss > 0 and objective.free.any():
            jacobian = objective.jacobian(run.point)
            normal = gram(jacobian if len(jacobian) >= len(residuals) else jacobian.T)
            size = float(np.vdot(jacobian, jacobian)) / len(jacobian)
            # The damping falls with the residual, which makes convergence quadratic.
            factor = float(run.memory.get("damping", FIRST_DAMPING))
            for _ in range(12):
                damping = max(factor * (size * run.loss) ** POWER, 1e-12 * size)
                solve = _solver(jacobian, normal, damping)
                step = solve(residuals)
                point = moved(step)
                trial = objective.residuals(point)
                if ACCEL:
                    # What the linear model missed is the second-order term; a second solve removes it.
                    correction = solve(trial - residuals - step @ jacobian)
                    if correction @ correction < step @ step:
                        point = moved(step + correction)
                        trial = objective.residuals(point)
                predicted = np.sum((residuals + step @ jacobian) ** 2)
                if trial @ trial < run.loss:
                    break
                factor *= UP
            else:
                return
            gain = (run.loss - trial @ trial) / max(run.loss - predicted, 1e-300)
            run.memory["damping"] = np.array(
                factor / DOWN if gain > 0.6 else factor if gain > 0.25 else 2 * factor
            )
            run.point, run.loss, residuals = point, float(trial @ trial), trial
            yield


def _solver(jacobian: Real, normal: Real, damping: float) -> Callable[[Real], Real]:
    """r -> the step that minimises |r + step J|^2 + damping |step|^2, by the smaller system."""
    damped = normal.copy()
    damped.ravel()[:: len(damped) + 1] += damping
    factor, _ = dpotrf(damped.T, lower=True, overwrite_a=True, clean=False)
    if len(jacobian) >= jacobian.shape[1]:
        return lambda residuals: -(jacobian @ dpotrs(factor, residuals, lower=True)[0])
    return lambda residuals: -dpotrs(factor, jacobian @ residuals, lower=True)[0]
