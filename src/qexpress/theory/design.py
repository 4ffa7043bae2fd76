"""What samples tell of an operator: their rank, their curvature, and least squares on them."""

from functools import cached_property

import numpy as np
from scipy import linalg

from qexpress.hilbert.hermitian import from_vector, to_vector
from qexpress.hilbert.losses import MAX_FORM_SIZE, SampleLoss
from qexpress.support.arrays import Complex, Real
from qexpress.support.tolerances import GRAM_RESOLUTION
from qexpress.theory.problem import Curvature

# A Gram matrix squares the singular values. Where it drops some, small jobs look again without it.
MAX_SVD_FLOPS = 1e8
FAINTEST_SINGULAR_VALUE = 1e-10
MAX_CHOLESKY_CONDITION = 1e8
"""A form that is conditioned this well needs no eigenvectors, which take most of the time."""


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

    @cached_property
    def _cholesky(self) -> Real | None:
        """The form's upper factor, if the samples see every direction clearly."""
        if self.n_samples < self.n_unknowns:
            return None
        factor, failure = linalg.lapack.dpotrf(self._loss.form.T)
        if failure:
            return None
        inverse_condition = linalg.lapack.dpocon(factor, np.linalg.norm(self._loss.form, 1))[0]
        return factor if inverse_condition * MAX_CHOLESKY_CONDITION > 1 else None

    @cached_property
    def eigenvalues(self) -> Real:
        """The squared singular values above rounding error, ascending."""
        return self._eigen[0] if self._cholesky is None else np.linalg.eigvalsh(self._loss.form)

    @property
    def rank(self) -> int:
        """How many independent numbers the samples tell about an operator."""
        is_full = not self.is_factorable or self._cholesky is not None
        return min(self.n_samples, self.n_unknowns) if is_full else len(self.eigenvalues)

    @property
    def has_clear_rank(self) -> bool:
        """Whether no direction is seen so faintly that its neighbours may pass for unseen."""
        return self.is_factorable and (
            self._cholesky is not None
            or bool(self.eigenvalues[0] > 1e4 * GRAM_RESOLUTION * self.eigenvalues[-1])
        )

    def solve(self, labels: Real, ridge: float = 0.0) -> Complex:
        """The operators that minimise the loss plus ridge |O|^2, with no unseen part."""
        size = self._loss.dimension
        if not ridge and self._cholesky is not None:
            solution = linalg.cho_solve((self._cholesky, False), self._pull(labels).T)
            return from_vector(solution.T, size)
        values, left, right = self._eigen
        if left is None:
            assert right is not None
            return from_vector(self._pull(labels) @ right / (values + ridge) @ right.T, size)
        shrunk = (labels * self._root_weights) @ left / (values + ridge)
        if right is None:
            return self._loss.samples.combine(shrunk @ left.T * self._root_weights)
        return from_vector(shrunk * np.sqrt(values) @ right.T, size)

    def _pull(self, labels: Real) -> Real:
        """(K, n_unknowns): the right side of the normal equations."""
        return to_vector(self._loss.samples.combine(labels * self._loss.weights))

    @cached_property
    def curvature(self) -> Curvature:
        if not self.is_factorable or self.rank < self.n_unknowns:
            return Curvature(0.0, 0.0)
        values = self.eigenvalues
        # Giving up a sliver of the smallest eigenvalue leaves room for a large trace term.
        frobenius = 0.999 * values[0] - GRAM_RESOLUTION / 2 * values[-1]
        if frobenius <= 0:
            return Curvature(0.0, 0.0)
        identity = to_vector(np.eye(self._loss.dimension))
        if self._cholesky is None:
            vectors = self._eigen[2]
            assert vectors is not None
            compliance = np.sum((identity @ vectors) ** 2 / (values - frobenius))
        else:
            rest = self._loss.form - frobenius * np.eye(len(values))
            factor = linalg.cho_factor(rest.T, overwrite_a=True)
            compliance = identity @ linalg.cho_solve(factor, identity)
        return Curvature(frobenius, 0.999 / compliance)
