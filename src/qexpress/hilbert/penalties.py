"""What a model's outputs cost, sample by sample."""

import numpy as np

from qexpress.support.arrays import Real


def penalise(
    outputs: Real, labels: Real, weights: Real, margin: float | None
) -> tuple[float, Real]:
    """The squared error of (K, N) outputs, averaged over K, and its slope in them.

    With a `margin`, the outputs are class probabilities. The loss then also has the square of how
    far the true class is from leading by that much: the squared error alone is ruled by the bulk
    of each class, and misplaces the boundaries.

    Kernels compile this too, so it keeps to the NumPy that Numba knows.
    """
    errors = outputs - labels
    slopes = errors * weights * (2 / len(errors))
    loss = np.vdot(slopes.ravel(), errors.ravel()) / 2
    if margin is None:
        return loss, slopes
    if len(outputs) == 1:
        signs = 2 * labels - 1
        shortfall = np.maximum(0, 1 - signs * (2 * outputs - 1) / margin)
        pull = -4 / margin * weights * signs * shortfall
    else:
        lead = (outputs * labels).sum(axis=0) - outputs
        shortfall = (1 - labels) * np.maximum(0, 1 - lead / margin)
        pull = 2 / margin * weights * shortfall
        pull = pull - labels * pull.sum(axis=0)
    return loss + np.sum(shortfall**2 * weights), slopes + pull
