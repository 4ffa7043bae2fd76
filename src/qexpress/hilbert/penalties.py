"""What a model's outputs cost, sample by sample.

A penalty takes (K, N) outputs, (K, N) labels and (N,) weights. It returns the loss, averaged over
the K outputs, and its (K, N) slope in the outputs.
"""

from collections.abc import Callable

import numpy as np

from qexpress.support.arrays import Real

Penalty = Callable[[Real, Real, Real], tuple[float, Real]]

MARGIN = 0.1


def squared_error(outputs: Real, labels: Real, weights: Real) -> tuple[float, Real]:
    errors = outputs - labels
    weighted = errors * (weights / len(errors))
    return float(np.vdot(weighted, errors)), 2 * weighted


def with_margin(outputs: Real, labels: Real, weights: Real) -> tuple[float, Real]:
    """For class probabilities: also the square of how far the true class is from leading clearly.

    The squared error alone is ruled by the bulk of each class, and misplaces the boundaries.
    """
    loss, slopes = squared_error(outputs, labels, weights)
    is_binary = len(outputs) == 1
    if is_binary:
        outputs, labels = np.vstack([1 - outputs, outputs]), np.vstack([1 - labels, labels])
    lead = (outputs * labels).sum(axis=0) - outputs
    shortfall = (1 - labels) * np.maximum(0, 1 - lead / MARGIN)
    pull = 2 / MARGIN * weights * shortfall
    pull -= labels * pull.sum(axis=0)
    loss += float(np.sum(shortfall**2 @ weights))
    return loss, slopes + (pull[1:] - pull[:1] if is_binary else pull)
