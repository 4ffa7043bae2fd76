"""Labels as a linear regression on the entries of an operator."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from qexpress.hilbert.losses import OperatorLoss, SampleLoss
from qexpress.hilbert.span import Span
from qexpress.support.arrays import Complex, Real
from qexpress.support.tolerances import ROUNDING_LOSS
from qexpress.theory.bounds import descend
from qexpress.theory.design import Design
from qexpress.theory.problem import Curvature, Effort
from qexpress.theory.reachable import Cone

SPLITTING_STEPS = 300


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
        self._latest: tuple[Complex, Real] | None = None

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
        """The solvers often ask again for those of the same operators."""
        if self._latest is None or not np.array_equal(operators, self._latest[0]):
            errors = self.samples.samples.expectations(operators) - self.samples.labels
            self._latest = operators.copy(), errors
        return self._latest[1]
