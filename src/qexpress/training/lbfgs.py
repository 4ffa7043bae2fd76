"""L-BFGS, in whatever coordinates the ansatz has at each point.

SciPy's would need one fixed set of them, and cannot hand over its memory for a checkpoint.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import dtrsv

from qexpress.support.arrays import Real
from qexpress.training.objectives import Objective
from qexpress.training.run import Run


@dataclass(frozen=True)
class Lbfgs:
    """With a backtracking line search (Nocedal and Wright, algorithms 3.1 and 7.4).

    Attributes:
        n_pairs: How many past steps it remembers.
        sufficient_decrease: The share of the linear model's gain that a step must keep.
        max_step: In any one parameter. Parameters are angles, so a longer step means nothing.
    """

    patience: int = 60
    n_pairs: int = 30
    sufficient_decrease: float = 1e-4
    max_step: float = 1.0
    name = "lbfgs"

    def iterate(self, objective: Objective, run: Run) -> Iterator[None]:
        run.loss, slope = objective.with_gradient(run.point)
        no_rows = np.empty((0, len(slope)))
        memory = run.memory = run.memory or {"steps": no_rows, "changes": no_rows}
        while slope.any():
            step = -_inverse_hessian(slope, memory["steps"], memory["changes"])
            step *= min(1.0, self.max_step / np.abs(step).max())
            for _ in range(20):
                point = objective.moved(run.point, step)
                loss, new_slope = objective.with_gradient(point)
                if loss < run.loss + self.sufficient_decrease * min(float(step @ slope), 0.0):
                    break
                step *= 0.3
            else:
                return
            change = new_slope - slope
            if step @ change > 1e-8 * np.linalg.norm(step) * np.linalg.norm(change):
                for name, row in (("steps", step), ("changes", change)):
                    memory[name] = np.vstack([memory[name][1 - self.n_pairs :], row])
            else:
                # The curvature is negative here, and the old pairs would keep the steps too short.
                memory.update({name: rows[:0] for name, rows in memory.items()})
            run.point, run.loss, slope = point, loss, new_slope
            yield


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
