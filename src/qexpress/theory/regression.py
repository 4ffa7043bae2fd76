"""Labels as a linear regression on the entries of an operator."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from qexpress.hilbert.hermitian import from_vector, to_vector
from qexpress.hilbert.losses import MAX_FORM_SIZE, OperatorLoss, SampleLoss
from qexpress.hilbert.span import Span
from qexpress.support.arrays import Complex, Real
from qexpress.theory.bounds import descend
from qexpress.theory.problem import Curvature, Effort
from qexpress.theory.reachable import Cone

# Below this fraction of the largest, an eigenvalue of the quadratic form is rounding error.
UNSEEN = 1e-13
ROUNDING = 1e-22


class Design:
    """The eigendecomposition of the quadratic form, or of the samples' overlaps if smaller."""

    def __init__(self, loss: SampleLoss) -> None:
        self._loss = loss
        self.n_samples, self.n_unknowns = len(loss.samples), loss.dimension**2
        self.is_factorable = min(self.n_samples, self.n_unknowns) <= MAX_FORM_SIZE
        self._by_overlaps = self.n_samples < self.n_unknowns
        self._root_weights = np.sqrt(loss.weights)

    @cached_property
    def _eigen(self) -> tuple[Real, Real]:
        if self._by_overlaps:
            matrix = self._loss.samples.overlaps() * np.outer(*[self._root_weights] * 2)
        else:
            matrix = self._loss.form
        values, vectors = np.linalg.eigh(matrix)
        first_seen = np.searchsorted(values, UNSEEN * values[-1])
        return values[first_seen:], vectors[:, first_seen:]

    @property
    def eigenvalues(self) -> Real:
        return self._eigen[0]

    @property
    def rank(self) -> int:
        """How many independent numbers the samples tell about an operator."""
        return len(self.eigenvalues) if self.is_factorable else min(self.n_samples, self.n_unknowns)

    @property
    def has_clear_rank(self) -> bool:
        """Whether no direction is seen so faintly that its neighbours may pass for unseen."""
        return self.is_factorable and bool(
            self.eigenvalues[0] > 1e4 * UNSEEN * self.eigenvalues[-1]
        )

    def components(self, labels: Real) -> Real:
        """(K, rank): the weighted labels along each orthonormal direction that operators fit."""
        values, vectors = self._eigen
        if self._by_overlaps:
            return np.asarray((labels * self._root_weights) @ vectors)
        pull = to_vector(self._loss.samples.combine(labels * self._loss.weights))
        return np.asarray(pull @ vectors / np.sqrt(values))

    def solve(self, labels: Real, ridge: float = 0.0) -> Complex:
        """The operators that minimise the loss plus ridge |O|^2, with no unseen part."""
        values, vectors = self._eigen
        shrunk = self.components(labels) / (values + ridge)
        if self._by_overlaps:
            return self._loss.samples.combine(shrunk @ vectors.T * self._root_weights)
        return from_vector(shrunk * np.sqrt(values) @ vectors.T, self._loss.dimension)

    @cached_property
    def curvature(self) -> Curvature:
        if self._by_overlaps or not self.is_factorable or self.rank < self.n_unknowns:
            return Curvature(0.0, 0.0)
        values, vectors = self._eigen
        # Giving up a sliver of the smallest eigenvalue leaves room for a large trace term.
        frobenius = 0.999 * values[0] - UNSEEN / 2 * values[-1]
        identity = np.eye(self._loss.dimension).ravel() @ vectors
        return Curvature(frobenius, 0.999 / np.sum(identity**2 / (values - frobenius)))


class DataProblem:
    """The loss on given samples.

    Args:
        known: Operators that are known to fit the labels exactly, which saves solving for them.
    """

    def __init__(
        self,
        span: Span,
        samples: SampleLoss,
        variance: float,
        effort: Effort,
        known: Complex | None = None,
        design: Design | None = None,
    ) -> None:
        self.span, self.samples, self.variance = span, samples, variance
        self._effort, self._known = effort, known
        self.design = design or Design(samples)

    @cached_property
    def loss(self) -> OperatorLoss:
        return self.samples.cheapest()

    @cached_property
    def search_loss(self) -> OperatorLoss:
        if self.design.is_factorable:
            return self.loss
        return SampleLoss(self.samples.samples.rough(), self.samples.labels, self.samples.weights)

    @property
    def curvature(self) -> Curvature:
        return self.design.curvature

    def value(self, operators: Complex) -> float:
        return float(np.mean(self._errors(operators) ** 2 @ self.samples.weights))

    def output(self, index: int) -> "DataProblem":
        if len(self.samples.labels) == 1:
            return self
        only = slice(index, index + 1)
        samples = self.samples.relabelled(self.samples.labels[only])
        known = None if self._known is None else self._known[only]
        return DataProblem(self.span, samples, self.variance, self._effort, known, self.design)

    @cached_property
    def constant(self) -> Complex:
        """The multiples of the identity that give the mean labels."""
        means = self.samples.labels @ self.samples.weights
        return np.asarray(means[:, None, None] * np.eye(self.span.dimension, dtype=complex))

    @property
    def start(self) -> Complex:
        is_quick = self._known is not None or self.design.is_factorable
        return self.least_squares if is_quick else self.constant

    @cached_property
    def least_squares(self) -> Complex:
        if self._known is not None:
            return self._known
        if not self.design.is_factorable:
            effort = replace(self._effort, flops=self._effort.flops / 4)
            outputs = map(self.output, range(len(self.constant)))
            return np.concatenate([descend(o, Cone(0), o.constant, effort) for o in outputs])
        operators = self.constant
        for _ in range(2 if self.design.has_clear_rank else 4):
            operators = operators - self.design.solve(self._errors(operators))
        return operators

    @cached_property
    def minimum(self) -> float:
        return self.value(self.least_squares)

    @property
    def is_overdetermined(self) -> bool:
        """Whether the samples outnumber what they tell, so that a close fit is no accident."""
        return self._known is not None or self.design.n_samples > self.design.rank + 2

    @property
    def is_exact(self) -> bool:
        return self.is_overdetermined and self.minimum <= ROUNDING * self.variance

    @property
    def proved_minimum(self) -> float:
        return self.minimum if self._known is None and self.design.has_clear_rank else 0.0

    @property
    def unexplained_variance(self) -> float | None:
        """An unbiased estimate of the mean square that no operator explains, if there is one."""
        if self._known is not None:
            return self.minimum
        spare = self.design.n_samples - self.design.rank
        return self.minimum * self.design.n_samples / spare if self.is_overdetermined else None

    @property
    def noise_margin(self) -> float:
        if self._known is not None:
            return 0.0
        # The mean of a chi-square variable, and four standard deviations.
        degrees = self.design.rank + 4 * np.sqrt(2 * self.design.rank)
        return float((self.unexplained_variance or 0.0) * degrees / self.design.n_samples)

    @cached_property
    def estimate(self) -> Complex:
        """Ridge regression, where generalised cross-validation shows a clear gain from it."""
        if self.is_exact or not self.design.is_factorable:
            return self.least_squares
        values, centred = self.design.eigenvalues, -self._errors(self.constant)
        ridges = np.geomspace(1e-3 * values[0], 10 * values[-1], 60)[:, None]
        dropped = ridges / (values + ridges)
        losses = self.minimum + dropped**2 @ np.mean(self.design.components(centred) ** 2, axis=0)
        scores = losses / (self.design.n_samples - len(values) + dropped.sum(axis=1)) ** 2
        if scores.min() > 0.9 * scores[0]:
            return self.least_squares
        return self.constant + self.design.solve(centred, ridges[scores.argmin(), 0])

    def _errors(self, operators: Complex) -> Real:
        return self.samples.samples.expectations(operators) - self.samples.labels
