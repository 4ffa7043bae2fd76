"""The mean squared error as a function of the operators that a circuit measures.

It is a convex quadratic. `theory` minimises it over what is reachable, and `training` over gates.
"""

import copy
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy import linalg

from qexpress.hilbert.hermitian import from_vector, to_vector
from qexpress.hilbert.penalties import penalise
from qexpress.hilbert.samples import MixedSamples, Samples
from qexpress.support.arrays import Complex, Index, Real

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


class VectorLoss(Protocol):
    def with_slopes(self, vectors: Real) -> tuple[float, Real]:
        """The loss of operators as (K, d0**2) vectors, and its gradient as such."""


class SampleLoss:
    """sum_l w_l (Tr(O_k rho_l) - y_kl)^2, for (K, N) labels and weights that sum to 1."""

    def __init__(
        self, samples: Samples, labels: Real, weights: Real, margin: float | None = None
    ) -> None:
        self.samples, self.labels, self.weights = samples, labels, weights
        self._margin = margin
        self.dimension = samples.dimension
        self.flops = 2 * samples.flops

    def with_gradient(self, operators: Complex) -> tuple[float, Complex]:
        outputs = self.samples.expectations(operators)
        loss, slopes = penalise(outputs, self.labels, self.weights, self._margin)
        return loss, self.samples.combine(slopes)

    def terms_and_gradient(self, operators: Complex) -> tuple[list[float], Complex]:
        """The loss as the terms that are added to compute it, which tell its rounding error."""
        loss, gradient = self.with_gradient(operators)
        return [loss], gradient

    @property
    def label_size(self) -> float:
        return float(np.abs(self.labels).max())

    def take(self, rows: Index) -> "SampleLoss":
        """These samples' share of the loss, scaled so that its mean over batches is the whole."""
        weights = self.weights[rows] * (len(self.weights) / len(rows))
        return SampleLoss(self.samples.take(rows), self.labels[:, rows], weights, self._margin)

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
        """The same function, in the form whose calls cost least."""
        size = self.dimension**2
        if self._margin is None and size <= MAX_FORM_SIZE and 8 * size**2 <= self.flops:
            return ReducedLoss(self.dimension, 8.0 * size**2, self._quadratic())
        has_features = isinstance(self.samples, MixedSamples)
        if not has_features and size * len(self.samples) > MAX_CACHED_FEATURES:
            return self
        features, labels = map(np.ascontiguousarray, (self.samples.features(), self.labels))
        on_vectors = FeatureLoss(features, labels, self.weights, self._margin)
        return ReducedLoss(self.dimension, self.flops, on_vectors)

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
        return QuadraticLoss(
            centre.ravel(), value, to_vector(gradient).ravel(), self.form / len(centre)
        )


class FeatureLoss(NamedTuple):
    """A `SampleLoss` with its states as (N, d0**2) vectors."""

    features: Real
    labels: Real
    weights: Real
    margin: float | None

    def with_slopes(self, vectors: Real) -> tuple[float, Real]:
        outputs = np.dot(vectors, self.features.T)
        loss, slopes = penalise(outputs, self.labels, self.weights, self.margin)
        return loss, np.dot(slopes, self.features)


class QuadraticLoss(NamedTuple):
    """A loss as its exact Taylor series about `centre`; the number of samples no longer counts."""

    centre: Real
    value: float
    slope: Real
    form: Real

    def with_slopes(self, vectors: Real) -> tuple[float, Real]:
        step = vectors.ravel() - self.centre
        bend = np.dot(step.reshape(vectors.shape), self.form).ravel()
        value = self.value + (step * (self.slope + bend)).sum()
        return max(value, 0.0), (self.slope + 2 * bend).reshape(vectors.shape)


class ReducedLoss(NamedTuple):
    """An `OperatorLoss` through one of those two.

    Kernels compile them too, so they keep to the NumPy that Numba knows.
    """

    dimension: int
    flops: float
    on_vectors: VectorLoss

    def with_gradient(self, operators: Complex) -> tuple[float, Complex]:
        value, slopes = self.on_vectors.with_slopes(to_vector(operators))
        return value, from_vector(slopes, self.dimension)
