"""The mean squared error as a function of the operators that a circuit measures.

It is a convex quadratic. `theory` minimises it over what is reachable, and `training` over gates.
"""

from functools import cached_property
from math import inf, isqrt
from typing import NamedTuple, Protocol

import numpy as np
from scipy import linalg

from qexpress.hilbert.hermitian import from_vector, to_vector
from qexpress.hilbert.samples import FeatureSamples, Samples
from qexpress.support.arrays import Complex, Real

MAX_FORM_SIZE = 2500
MAX_CACHED_FEATURES = 2**19


class OperatorLoss(Protocol):
    @property
    def dimension(self) -> int: ...

    @property
    def flops(self) -> float:
        """The cost of one call, for one output."""

    def with_gradient(self, operators: Complex) -> tuple[float, Complex]:
        """The loss of (K, d0, d0) operators, averaged over the K outputs, and its gradient."""


class SampleLoss:
    """sum_l w_l (Tr(O_k rho_l) - y_kl)^2, for (K, N) labels and weights that sum to 1."""

    def __init__(self, samples: Samples, labels: Real, weights: Real) -> None:
        self.samples, self.labels, self.weights = samples, labels, weights
        self.dimension = samples.dimension
        self.flops = 2 * samples.flops

    def with_gradient(self, operators: Complex) -> tuple[float, Complex]:
        errors = self.samples.expectations(operators) - self.labels
        slopes = errors * self.weights * (2 / len(errors))
        return float(np.vdot(slopes, errors)) / 2, self.samples.combine(slopes)

    def terms_and_gradient(self, operators: Complex) -> tuple[list[float], Complex]:
        """The loss as the terms that are added to compute it, which tell its rounding error."""
        loss, gradient = self.with_gradient(operators)
        return [loss], gradient

    @property
    def label_size(self) -> float:
        return float(np.abs(self.labels).max())

    def relabelled(self, labels: Real) -> "SampleLoss":
        """The loss of other labels on the same samples; it keeps the form, if that is known."""
        other = SampleLoss(self.samples, labels, self.weights)
        if "form" in vars(self):
            other.form = self.form
        return other

    @cached_property
    def form(self) -> Real:
        """The quadratic form of one output, on operators as vectors."""
        return self.samples.second_moment(self.weights)

    @cached_property
    def quickest_samples(self) -> Samples:
        """Few states are quicker to apply as a matrix of features."""
        if self.dimension**2 * len(self.samples) > MAX_CACHED_FEATURES:
            return self.samples
        return FeatureSamples(np.ascontiguousarray(self.samples.features()), self.dimension)

    @cached_property
    def cheapest(self) -> "QuadraticLoss | SampleLoss":
        """The same function, in the form whose calls cost least."""
        if form_flops(self.dimension) <= self.flops:
            return self._quadratic()
        return SampleLoss(self.quickest_samples, self.labels, self.weights)

    def _quadratic(self) -> "QuadraticLoss":
        size = self.dimension**2
        # Centred near the minimum, small losses are not the difference of large terms.
        damped = self.form + 1e-10 * np.trace(self.form) / size * np.eye(size)
        pull = to_vector(self.samples.combine(self.labels * self.weights))
        centre = linalg.cho_solve(linalg.cho_factor(damped, overwrite_a=True), pull.T).T
        if np.abs(centre).max() > 10 * np.abs(self.labels).max():
            # Nearly dependent states put the minimum far away, where rounding errors are large.
            centre[:] = 0
        value, gradient = self.with_gradient(from_vector(centre, self.dimension))
        return QuadraticLoss(centre, value, to_vector(gradient), self.form / len(centre))


def form_flops(dimension: int) -> float:
    """The cost of a `QuadraticLoss`, which is infinite if its matrix would be too large."""
    return 8.0 * dimension**4 if dimension**2 <= MAX_FORM_SIZE else inf


class QuadraticLoss(NamedTuple):
    """A loss as its exact Taylor series about `centre`; the number of samples no longer counts."""

    centre: Real
    value: float
    slope: Real
    form: Real

    @property
    def dimension(self) -> int:
        return isqrt(len(self.form))

    @property
    def flops(self) -> float:
        return form_flops(self.dimension)

    def with_gradient(self, operators: Complex) -> tuple[float, Complex]:
        step = to_vector(operators) - self.centre
        bend = step @ self.form
        value = self.value + float(np.vdot(step, self.slope + bend))
        return max(value, 0.0), from_vector(self.slope + 2 * bend, self.dimension)
