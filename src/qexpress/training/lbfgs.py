"""L-BFGS in the local frame of the gates.

SciPy's would need one fixed set of angles, and cannot hand over its memory for a checkpoint.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg.blas import dtrsv

from qexpress.support.arrays import Real
from qexpress.training.gates import Point, components
from qexpress.training.objectives import Objective
from qexpress.training.run import Run

MEMORY = 30
SUFFICIENT_DECREASE = 1e-4
MAX_STEP = 1.0


class Lbfgs:
    name = "lbfgs"
    patience = 60

    def iterate(self, objective: Objective, run: Run) -> Iterator[None]:
        run.loss, slope = _evaluate(objective, run.point)
        no_rows = np.empty((0, len(slope)))
        memory = run.memory = run.memory or {"steps": no_rows, "changes": no_rows}
        while slope.any():
            step = -_inverse_hessian(slope, memory["steps"], memory["changes"])
            step *= min(1.0, MAX_STEP / np.abs(step).max())
            for _ in range(20):
                point = _moved(objective, run.point, step)
                loss, new_slope = _evaluate(objective, point)
                if loss < run.loss + SUFFICIENT_DECREASE * min(float(step @ slope), 0.0):
                    break
                step *= 0.3
            else:
                return
            change = new_slope - slope
            if step @ change > 1e-8 * np.linalg.norm(step) * np.linalg.norm(change):
                for name, row in (("steps", step), ("changes", change)):
                    memory[name] = np.vstack([memory[name][1 - MEMORY :], row])
            else:
                # The curvature is negative here, and the old pairs would keep the steps too short.
                memory.update({name: rows[:0] for name, rows in memory.items()})
            run.point, run.loss, slope = point, loss, new_slope
            yield


def _evaluate(objective: Objective, point: Point) -> tuple[float, Real]:
    loss, (environments, output) = objective.evaluate(point, True)
    slope = (components(environments) * objective.free).ravel()
    return loss, np.append(slope, output) if objective.circuit.learns_scale else slope


def _moved(objective: Objective, point: Point, step: Real) -> Point:
    angles, output = step[: objective.free.size], step[objective.free.size :]
    point = point.rotated(angles.reshape(objective.free.shape))
    return point.rescaled(output.reshape(2, -1)) if len(output) else point


def _inverse_hessian(slope: Real, steps: Real, changes: Real) -> Real:
    """The two-loop recursion, with each loop as one triangular solve."""
    if not len(steps):
        return 0.3 * slope / np.linalg.norm(slope)
    products = steps @ changes.T
    alphas = dtrsv(products, steps @ slope)
    guess = (slope - alphas @ changes) * (products[-1, -1] / (changes[-1] @ changes[-1]))
    return np.asarray(
        guess + dtrsv(products, products.diagonal() * alphas - changes @ guess, trans=1) @ steps
    )
