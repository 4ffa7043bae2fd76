"""Linear spaces of operators, and the operator that is learned in one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qexpress.batches.base import Batch
from qexpress.circuits.task import Task, factors_of
from qexpress.hilbert.hermitian import adjoint, from_vector, to_vector
from qexpress.hilbert.samples import make_samples, overlaps
from qexpress.hilbert.span import Span
from qexpress.learning.heldout import HeldOut
from qexpress.support.arrays import Complex, Real
from qexpress.support.tolerances import GRAM_RESOLUTION, ROUNDING

_CHUNK_ENTRIES = 2**22


class Space(ABC):
    """An operator's expectation is its `n_unknowns` coefficients times a state's features.

    Attributes:
        n_settings: Among how many circuits the shots are shared.
    """

    n_unknowns: int
    replicas: int
    n_settings = 1

    @abstractmethod
    def features(self, states: Batch) -> Real:
        """(N, n_unknowns)."""

    def kernel(self, states: Batch, others: Batch) -> Real:
        """The inner products of their features."""
        features = self.features(states)
        return np.asarray(features @ (features if others is states else self.features(others)).T)

    def squared_norms(self, states: Batch) -> Real:
        """The diagonal of `kernel`."""
        parts = (states.take(slice(start, start + 64)) for start in range(0, len(states), 64))
        return np.concatenate([self.kernel(part, part).diagonal() for part in parts])

    def chunks(self, n_states: int) -> list[slice]:
        """Rows whose features take little memory."""
        step = max(_CHUNK_ENTRIES // self.n_unknowns, 1)
        return [slice(start, start + step) for start in range(0, n_states, step)]


@dataclass(frozen=True, eq=False)
class LearnedOperator:
    """K operators of one space. For classes, their expectations are scores.

    Attributes:
        weights: (K, n_unknowns) coefficients; or (K, N), one for each of the `anchors`.
        anchors: If given, the operators are sums of these states' features.
        norm: The root mean square of the coefficients' norms, which bounds the operators' scale.
        leverage: The share of the samples' freedom that the fit used up.
        is_shrunk: False for plain least squares.
        is_partial: Whether it was learned from only some of the samples.
        confidence: For classes, the factor after which the scores' softmax is a calibrated
            probability. For two, the one score is then the log-odds of the second.
    """

    space: Space
    weights: Real
    anchors: Batch | None
    intercepts: Real
    norm: float
    held_out: HeldOut
    leverage: float
    is_shrunk: bool = True
    is_partial: bool = False
    confidence: float = 1.0

    @property
    def coefficients(self) -> Real:
        """(K, n_unknowns)."""
        if self.anchors is None:
            return self.weights
        chunks = self.space.chunks(len(self.anchors))
        parts = (self.weights[:, r] @ self.space.features(self.anchors.take(r)) for r in chunks)
        return np.asarray(sum(parts))

    def predict(self, states: Batch) -> Real:
        """(K, N)."""
        if self.anchors is not None:
            sums = self.weights @ self.space.kernel(self.anchors, states)
        else:
            parts = (self.space.features(states.take(r)) for r in self.space.chunks(len(states)))
            sums = np.hstack([self.weights @ features.T for features in parts])
        return np.asarray(sums + self.intercepts[:, None])


class WholeState(Space):
    """All operators on m replicas of the states' support. Its kernel is Tr(rho sigma)^m."""

    def __init__(self, task: Task, replicas: int) -> None:
        self._task, self.replicas = task, replicas
        # Past this, only kernels are used, and the support is not worth measuring for that.
        is_wide = replicas == 1 and task.n_qubits > 8 and len(task) > 100
        self.n_unknowns = 4**task.n_qubits if is_wide else self.span.dimension**2

    @cached_property
    def span(self) -> Span:
        single = self._task.span(1)
        return Span(single.state_dimension, self.replicas, single.symmetric, single.support)

    def features(self, states: Batch) -> Real:
        return make_samples(self.span, factors_of(states)).features()

    def kernel(self, states: Batch, others: Batch) -> Real:
        power = single = overlaps(factors_of(states), factors_of(others))
        for _ in range(self.replicas - 1):
            power = power * single
        return power

    def operators(self, learned: LearnedOperator, span: Span) -> Complex:
        """The (K, d0, d0) matrices, compressed to another span of as many replicas."""
        if learned.anchors is not None:
            matrices = make_samples(span, factors_of(learned.anchors)).combine(learned.weights)
        else:
            change = adjoint(self.span.basis()) @ span.basis()
            matrices = adjoint(change) @ from_vector(learned.weights, len(change)) @ change
        return np.asarray(matrices + learned.intercepts[:, None, None] * np.eye(span.dimension))


class Whitening:
    """Coordinates of Hermitian matrices in which an operator's squared norm is Tr(mean O^2).

    In the eigenbasis of the mean state, that is sum_ij (p_i + p_j) |O_ij|^2 / 2.

    Args:
        mean: (..., D, D) mean states, one for each window.
    """

    def __init__(self, mean: Complex) -> None:
        weights, self._vectors = np.linalg.eigh(mean)
        self._weights = weights = weights.clip(GRAM_RESOLUTION)
        self._factors = np.sqrt(2 / (weights[..., None] + weights[..., None, :]))

    def features(self, states: Complex) -> Real:
        return to_vector(adjoint(self._vectors) @ states @ self._vectors * self._factors)

    def pure_kernel(self, vectors: Complex, others: Complex) -> Real:
        """The inner products of pure states' features, for one mean state, without forming them.

        The matrix of 2 sqrt(p_i p_j) / (p_i + p_j) has low rank; each term gives a squared overlap.
        """
        roots = np.sqrt(self._weights)
        values, terms = np.linalg.eigh(self._factors**2 * np.outer(roots, roots))
        left, right = vectors @ self._vectors.conj(), adjoint(others @ self._vectors.conj())
        kernel, is_kept = np.zeros((len(vectors), len(others))), values > ROUNDING * values[-1]
        for value, term in zip(values[is_kept], terms.T[is_kept] / roots, strict=True):
            kernel += value * np.abs(left * term @ right) ** 2
        return kernel

    def operators(self, coefficients: Real) -> Complex:
        matrices = from_vector(coefficients, self._factors.shape[-1]) * self._factors
        return np.asarray(self._vectors @ matrices @ adjoint(self._vectors))


class WholeStateWithShots(WholeState):
    """The same operators, whose norm is now the second moment of a shot."""

    def __init__(self, task: Task, replicas: int) -> None:
        super().__init__(task, replicas)
        self.n_unknowns = self.span.dimension**2
        few = task.at_most(25_000)
        self._whitening = Whitening(few.loss(self.span).samples.combine(few.weights[None])[0])

    def features(self, states: Batch) -> Real:
        matrices = from_vector(super().features(states), self.span.dimension)
        return self._whitening.features(matrices)

    def kernel(self, states: Batch, others: Batch) -> Real:
        factors = factors_of(states), factors_of(others)
        if self.span.dimension < 64 or max(each.shape[1] for each in factors) > 1:
            return Space.kernel(self, states, others)
        left, right = (self.span.coordinates(each)[:, 0] for each in factors)
        return self._whitening.pure_kernel(left, right)

    def operators(self, learned: LearnedOperator, span: Span) -> Complex:
        coefficients = learned.weights
        if learned.anchors is not None:
            sums = make_samples(self.span, factors_of(learned.anchors)).combine(learned.weights)
            coefficients = self._whitening.features(sums)
        plain = to_vector(self._whitening.operators(coefficients))
        return super().operators(replace(learned, weights=plain, anchors=None), span)
