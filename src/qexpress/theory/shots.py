"""The least expected error of any measurement whose shots are averaged.

A measurement with mean operator O has a second moment of at least O^2, and exactly that in O's
eigenbasis. So with s shots its expected squared error is at least the convex quadratic

    L_s(O) = mean (y - <O>)^2 + mean (<O^2> - <O>^2) / s.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from qexpress.hilbert.hermitian import from_vector, inner, to_vector
from qexpress.hilbert.losses import MAX_FORM_SIZE, SampleLoss
from qexpress.hilbert.samples import FeatureSamples
from qexpress.learning.ridge import MAX_KEPT_FEATURES
from qexpress.learning.spaces import Whitening
from qexpress.support.arrays import Complex, Real
from qexpress.theory.certificate import Certificate, shot_bound
from qexpress.theory.design import Design
from qexpress.theory.haar import HaarProblem
from qexpress.theory.problem import Effort
from qexpress.theory.regression import DataProblem


class ShotLoss(ABC):
    """L_s for any number of shots, with each output measured on its own.

    Attributes:
        mean_state: (d0, d0), the mean of the inputs.
    """

    mean_state: Complex

    def __init__(self, problem: HaarProblem | DataProblem) -> None:
        self.problem = problem

    @abstractmethod
    def best(self, shots: float) -> Complex:
        """The (K, d0, d0) operators that minimise it."""

    @abstractmethod
    def _mean_square(self, operators: Complex) -> float:
        """mean <O>^2, over the states and the outputs."""

    @abstractmethod
    def _certificate(self, operators: Complex, shots: int) -> Certificate: ...

    def variance(self, operators: Complex, squares: Complex | None = None) -> float:
        """The mean variance of a shot, whose second moments are `squares`: by default the least."""
        squares = operators @ operators if squares is None else squares
        second_moment = inner(squares.mean(axis=0), self.mean_state)
        return max(second_moment - self._mean_square(operators), 0.0)

    def value(self, operators: Complex, shots: float, squares: Complex | None = None) -> float:
        return self.problem.value(operators) + self.variance(operators, squares) / shots

    def lower(self, operators: Complex, shots: int) -> tuple[float, Certificate]:
        """What the `best` operators prove, and the proof."""
        certificate = self._certificate(operators, shots)
        # Twice as cautious as `verify`, whose sums may round differently.
        return shot_bound(self.problem.definition, certificate, shots, caution=2), certificate


class HaarShotLoss(ShotLoss):
    def __init__(self, problem: HaarProblem) -> None:
        super().__init__(problem)
        self._haar = problem
        self.mean_state = np.eye(problem.dimension, dtype=complex) / problem.dimension

    def best(self, shots: float) -> Complex:
        size = self._haar.dimension
        solution = self._haar.solve(1 - 1 / shots, 1 / (shots * size))
        return solution.reshape(1, size, size)

    def _mean_square(self, operators: Complex) -> float:
        return inner(operators.ravel(), self._haar.definition.form(operators.ravel()))

    def _certificate(self, operators: Complex, shots: int) -> Certificate:
        return Certificate(self.problem.span, operators)


class SampleShotLoss(ShotLoss):
    """In coordinates whose norm is the mean <O^2>, this is ridge regression."""

    def __init__(self, problem: DataProblem, effort: Effort) -> None:
        super().__init__(problem)
        self._loss, self._effort, self._constant = problem.samples, effort, problem.constant
        self._samples, self._weights = problem.samples.samples, problem.samples.weights
        self._centred = self._loss.labels - (self._loss.labels @ self._weights)[:, None]
        self.mean_state = self._samples.combine(self._weights[None])[0]
        self._whitening = Whitening(self.mean_state)

    @cached_property
    def _design(self) -> Design | None:
        """One decomposition serves every number of shots, where it is affordable."""
        n_samples, size = len(self._samples), self._loss.dimension
        if n_samples * size**2 > MAX_KEPT_FEATURES or min(n_samples, size**2) > MAX_FORM_SIZE:
            return None
        features = self._whitening.features(from_vector(self._samples.features(), size))
        return Design(SampleLoss(FeatureSamples(features, size), self._centred, self._weights))

    def best(self, shots: float) -> Complex:
        if shots == 1 or self._design is None:
            coefficients = np.array([self._iterated(row, 1 / shots) for row in self._centred])
        else:
            solution = self._design.solve(self._centred, 1 / (shots - 1))
            coefficients = to_vector(solution) / (1 - 1 / shots)
        return self._whitening.operators(coefficients) + self._constant

    def _iterated(self, labels: Real, share: float) -> Real:
        """By conjugate gradients, whose condition number is at most the number of shots."""

        def pull(values: Real) -> Real:
            return self._whitening.features(self._samples.combine(values * self._weights)[0])

        def form(coefficients: Real) -> Real:
            values = self._samples.expectations(self._whitening.operators(coefficients)[None])
            return np.asarray((1 - share) * pull(values) + share * coefficients)

        operator = LinearOperator((self._loss.dimension**2,) * 2, form, dtype=float)
        most = self._effort.iterations(self._loss)
        return np.asarray(cg(operator, pull(labels[None]), rtol=1e-12, maxiter=most)[0])

    def _mean_square(self, operators: Complex) -> float:
        return float(np.mean(self._samples.expectations(operators) ** 2 @ self._weights))

    def _certificate(self, operators: Complex, shots: int) -> Certificate:
        errors = self._samples.expectations(operators) - self._loss.labels
        return Certificate(self.problem.span, residuals=errors)
