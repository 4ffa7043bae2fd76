"""Labels as a linear regression on the entries of an operator."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from qexpress.hilbert.hermitian import from_vector, to_vector
from qexpress.hilbert.losses import MAX_FORM_SIZE, OperatorLoss, SampleLoss
from qexpress.hilbert.span import Span
from qexpress.support.arrays import Complex, Real
from qexpress.support.tolerances import GRAM_RESOLUTION, ROUNDING_LOSS
from qexpress.theory.bounds import descend
from qexpress.theory.problem import Curvature, Effort
from qexpress.theory.reachable import Cone

# A Gram matrix squares the singular values. Where it drops some, small jobs look again without it.
MAX_SVD_FLOPS = 1e8
FAINTEST_SINGULAR_VALUE = 1e-10
SPLITTING_STEPS = 300


class Design:
    """The singular values of the weighted samples, as a map from operators to predictions."""

    def __init__(self, loss: SampleLoss) -> None:
        self._loss = loss
        self.n_samples, self.n_unknowns = len(loss.samples), loss.dimension**2
        self.is_factorable = min(self.n_samples, self.n_unknowns) <= MAX_FORM_SIZE
        self._root_weights = np.sqrt(loss.weights)

    @cached_property
    def _eigen(self) -> tuple[Real, Real | None, Real | None]:
        """Ascending squared singular values; their vectors over samples, or operators, or both."""
        samples, by_overlaps = self._loss.samples, self.n_samples < self.n_unknowns
        if by_overlaps:
            matrix = samples.overlaps() * np.outer(self._root_weights, self._root_weights)
        else:
            matrix = self._loss.form
        values, vectors = np.linalg.eigh(matrix)
        first = np.searchsorted(values, GRAM_RESOLUTION * values[-1])
        if first and self.n_samples * self.n_unknowns * len(values) <= MAX_SVD_FLOPS:
            weighted = samples.features() * self._root_weights[:, None]
            left, roots, right = np.linalg.svd(weighted, full_matrices=False)
            seen = np.flatnonzero(roots > FAINTEST_SINGULAR_VALUE * roots[0])[::-1]
            return roots[seen] ** 2, left[:, seen], right[seen].T
        values, vectors = values[first:], vectors[:, first:]
        return (values, vectors, None) if by_overlaps else (values, None, vectors)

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
            self.eigenvalues[0] > 1e4 * GRAM_RESOLUTION * self.eigenvalues[-1]
        )

    def components(self, labels: Real) -> Real:
        """(K, rank): the weighted labels along each orthonormal direction that operators fit."""
        values, left, right = self._eigen
        if left is not None:
            return np.asarray((labels * self._root_weights) @ left)
        assert right is not None
        pull = to_vector(self._loss.samples.combine(labels * self._loss.weights))
        return np.asarray(pull @ right / np.sqrt(values))

    def solve(self, labels: Real, ridge: float = 0.0) -> Complex:
        """The operators that minimise the loss plus ridge |O|^2, with no unseen part."""
        values, left, right = self._eigen
        shrunk = self.components(labels) / (values + ridge)
        if right is not None:
            return from_vector(shrunk * np.sqrt(values) @ right.T, self._loss.dimension)
        assert left is not None
        return self._loss.samples.combine(shrunk @ left.T * self._root_weights)

    @cached_property
    def curvature(self) -> Curvature:
        if not self.is_factorable or self.rank < self.n_unknowns:
            return Curvature(0.0, 0.0)
        values, _, vectors = self._eigen
        assert vectors is not None
        # Giving up a sliver of the smallest eigenvalue leaves room for a large trace term.
        frobenius = 0.999 * values[0] - GRAM_RESOLUTION / 2 * values[-1]
        if frobenius <= 0:
            return Curvature(0.0, 0.0)
        identity = np.eye(self._loss.dimension).ravel() @ vectors
        return Curvature(frobenius, 0.999 / np.sum(identity**2 / (values - frobenius)))


class DataProblem:
    """The loss on given samples.

    Args:
        known: Operators that are known to fit the labels exactly, which saves solving for them.
        n_distinct: How many of the states differ, if not all.
    """

    def __init__(
        self,
        span: Span,
        samples: SampleLoss,
        variance: float,
        effort: Effort,
        known: Complex | None = None,
        n_distinct: int | None = None,
        design: Design | None = None,
    ) -> None:
        self.span, self.samples, self.variance = span, samples, variance
        self._effort, self._known = effort, known
        self._n_distinct = n_distinct or len(samples.samples)
        self.design = design or Design(samples)

    @cached_property
    def loss(self) -> OperatorLoss:
        return self.samples.cheapest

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
        return DataProblem(
            self.span, samples, self.variance, self._effort, known, self._n_distinct, self.design
        )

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
        return self._known is not None or self._n_distinct > self.design.rank + 2

    @property
    def is_exact(self) -> bool:
        return self.is_overdetermined and self.minimum <= 100 * ROUNDING_LOSS * self.variance

    @property
    def definition(self) -> SampleLoss:
        return self.samples

    @cached_property
    def residuals(self) -> Real | None:
        if self._known is not None or not self.design.has_clear_rank:
            return None
        # Each pass removes what rounding left of the directions that operators do explain.
        residuals = self._errors(self.least_squares)
        for _ in range(2):
            residuals = residuals - self.samples.samples.expectations(self.design.solve(residuals))
        return residuals

    def start_within(self, project: Callable[[Complex], Complex]) -> Complex:
        design = self.design
        if self._known is not None or not design.is_factorable or design.has_clear_rank:
            return self.start
        # Gradient steps cannot move along faint directions. Douglas-Rachford steps can: they
        # alternate the projection with a ridge solve, here at ever smaller ridges.
        point, found = self.constant, [(self.value(project(self.start)), self.start)]
        for ridge in np.geomspace(design.eigenvalues[-1], design.eigenvalues[0], SPLITTING_STEPS):
            inside = project(point)
            found.append((self.value(inside), inside))
            point = inside - design.solve(self._errors(2 * inside - point), ridge)
        return min(found, key=lambda pair: pair[0])[1]

    @property
    def noise_margin(self) -> float:
        if self._known is not None or not self.is_overdetermined:
            return 0.0
        # The mean of a chi-square variable, and four standard deviations.
        degrees = self.design.rank + 4 * np.sqrt(2 * self.design.rank)
        return float(self.minimum * degrees / (self._n_distinct - self.design.rank))

    def _errors(self, operators: Complex) -> Real:
        return self.samples.samples.expectations(operators) - self.samples.labels
