"""The mean squared error as a function of the operators that a circuit measures.

It is a convex quadratic. `theory` minimises it over what is reachable, and `training` over gates.
"""

import copy
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import linalg

from qexpress.hilbert.hermitian import from_vector, to_vector
from qexpress.hilbert.penalties import Penalty, squared_error
from qexpress.hilbert.samples import Samples
from qexpress.support.arrays import Complex, Index, Real

MAX_FORM_SIZE = 2500


class OperatorLoss(Protocol):
    @property
    def dimension(self) -> int: ...

    @property
    def flops(self) -> float:
        """The cost of one call, for one output."""

    def __call__(self, operators: Complex) -> tuple[float, Complex]:
        """The loss of (K, d0, d0) operators, averaged over the K outputs, and its gradient."""


class SampleLoss:
    """sum_l w_l (Tr(O_k rho_l) - y_kl)^2, for (K, N) labels and weights that sum to 1."""

    def __init__(
        self, samples: Samples, labels: Real, weights: Real, penalty: Penalty = squared_error
    ) -> None:
        self.samples, self.labels, self.weights = samples, labels, weights
        self._penalty = penalty
        self.dimension = samples.dimension
        self.flops = 2 * samples.flops

    def __call__(self, operators: Complex) -> tuple[float, Complex]:
        loss, slopes = self._penalty(
            self.samples.expectations(operators), self.labels, self.weights
        )
        return loss, self.samples.combine(slopes)

    def take(self, rows: Index) -> "SampleLoss":
        """These samples' share of the loss, scaled so that its mean over batches is the whole."""
        weights = self.weights[rows] * (len(self.weights) / len(rows))
        return SampleLoss(self.samples.take(rows), self.labels[:, rows], weights, self._penalty)

    def relabelled(self, labels: Real) -> "SampleLoss":
        """The loss of other labels on the same samples; it keeps the form, if that is known."""
        other = copy.copy(self)
        other.labels = labels
        return other

    @cached_property
    def form(self) -> Real:
        """The quadratic form of one output, on operators as vectors."""
        return self.samples.second_moment(self.weights)

    def cheapest(self) -> OperatorLoss:
        """The same function, reduced once to its quadratic form where calls then cost less."""
        size = self.dimension**2
        if self._penalty is not squared_error or size > MAX_FORM_SIZE or 8 * size**2 > self.flops:
            return self
        # Centred near the minimum, small losses are not the difference of large terms.
        damped = self.form + 1e-10 * np.trace(self.form) / size * np.eye(size)
        pull = to_vector(self.samples.combine(self.labels * self.weights))
        centre = linalg.cho_solve(linalg.cho_factor(damped, overwrite_a=True), pull.T).T
        if np.abs(centre).max() > 10 * np.abs(self.labels).max():
            # Nearly dependent states put the minimum far away, where rounding errors are large.
            centre[:] = 0
        return QuadraticLoss(self, self.form, from_vector(centre, self.dimension))


class QuadraticLoss:
    """A loss as its exact Taylor series about `centre`; the number of samples no longer counts."""

    def __init__(self, loss: OperatorLoss, form: Real, centre: Complex) -> None:
        self.dimension = loss.dimension
        self.flops = 8.0 * form.size
        self._form = form / len(centre)
        self._centre = to_vector(centre)
        self._value, gradient = loss(centre)
        self._slope = to_vector(gradient)

    def __call__(self, operators: Complex) -> tuple[float, Complex]:
        step = to_vector(operators) - self._centre
        bend = step.dot(self._form)
        mean_slope = self._slope + bend
        value = self._value + float(np.vdot(step, mean_slope))
        return max(value, 0.0), from_vector(mean_slope + bend, self.dimension)
