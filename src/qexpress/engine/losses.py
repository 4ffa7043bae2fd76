"""What outputs cost. Each loss is a tuple of arrays, so that a kernel can take it."""

from typing import NamedTuple, Protocol

import numpy as np

from qexpress.engine.jit import kernel, shared_methods, summing_kernel
from qexpress.support.arrays import Real


class OutputLoss(Protocol):
    """A sum over samples, made from their (K, N) labels and (N,) weights."""

    def __init__(self, labels: Real, weights: Real) -> None: ...

    def penalty(self, outputs: Real, start: int) -> tuple[float, Real]:
        """The share of the (K, n) outputs of the samples from `start`, and its slope in them."""


class VectorLoss(Protocol):
    def with_slopes(self, vectors: Real) -> tuple[float, Real]:
        """The loss of operators as (K, d0**2) vectors, and its gradient as such."""


@kernel
def _squared_error(outputs: Real, labels: Real, weights: Real, start: int) -> tuple[float, Real]:
    loss, slopes = 0.0, np.empty(outputs.shape)
    for k in range(len(outputs)):
        for sample in range(outputs.shape[1]):
            error = outputs[k, sample] - labels[k, start + sample]
            slopes[k, sample] = 2 / len(outputs) * weights[start + sample] * error
            loss += slopes[k, sample] * error / 2
    return loss, slopes


@kernel
def _squared_hinge(scores: Real, labels: Real, weights: Real, start: int) -> tuple[float, Real]:
    loss, slopes = 0.0, np.zeros(scores.shape)
    for sample in range(scores.shape[1]):
        weight, true = weights[start + sample], 0
        if len(scores) == 1:
            sign = 2 * labels[0, start + sample] - 1
            shortfall = max(0.0, 1 - sign * scores[0, sample])
            loss += weight * shortfall**2
            slopes[0, sample] = -2 * weight * sign * shortfall
            continue
        while labels[true, start + sample] == 0:
            true += 1
        for other in range(len(scores)):
            if other != true:
                shortfall = max(0.0, 1 - scores[true, sample] + scores[other, sample])
                loss += weight * shortfall**2
                slopes[other, sample] += 2 * weight * shortfall
                slopes[true, sample] -= 2 * weight * shortfall
    return loss, slopes


@shared_methods
class SquaredError(NamedTuple):
    """Averaged over the outputs."""

    labels: Real
    weights: Real

    def penalty(self, outputs: Real, start: int) -> tuple[float, Real]:
        return _squared_error(outputs, self.labels, self.weights, start)


@shared_methods
class SquaredHinge(NamedTuple):
    """The square of how far the true class's score is from leading each other one by 1.

    The squared error is ruled by the bulk of each class, and misplaces the boundaries. Two classes
    have one score, the lead of the second.
    """

    labels: Real
    weights: Real

    def penalty(self, outputs: Real, start: int) -> tuple[float, Real]:
        return _squared_hinge(outputs, self.labels, self.weights, start)


@shared_methods
class OnFeatures(NamedTuple):
    """A loss on states that are given as (N, d0**2) vectors."""

    features: Real
    loss: OutputLoss

    def with_slopes(self, vectors: Real) -> tuple[float, Real]:
        loss, slopes = self.loss.penalty(np.dot(vectors, self.features.T), 0)
        return loss, np.dot(slopes, self.features)


@summing_kernel
def _quadratic(vectors: Real, centre: Real, slope: Real, form: Real, gradient: Real) -> float:
    """Fill the gradient, and return the change from the centre. Half of the form is read, once."""
    step, change = np.empty(vectors.shape), 0.0
    for k in range(len(step)):
        for i in range(len(form)):
            step[k, i] = vectors[k, i] - centre[k, i]
    for i in range(len(form)):
        for k in range(len(step)):
            own, total = step[k, i], 0.0
            for j in range(i):
                total += form[i, j] * step[k, j]
                gradient[k, j] += 2 * own * form[i, j]
            gradient[k, i] = slope[k, i] + 2 * (total + own * form[i, i])
            change += own * (slope[k, i] + 2 * total + own * form[i, i])
    return change


@shared_methods
class OnForm(NamedTuple):
    """The fields of a `hilbert.losses.QuadraticLoss`."""

    centre: Real
    value: float
    slope: Real
    form: Real

    def with_slopes(self, vectors: Real) -> tuple[float, Real]:
        gradient = np.empty(vectors.shape)
        change = _quadratic(vectors, self.centre, self.slope, self.form, gradient)
        return max(self.value + change, 0.0), gradient
