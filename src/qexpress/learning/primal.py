"""A margin machine for more samples than unknowns, by Newton's method on the squared hinge.

Only the samples inside the margin count, and on those the loss is a sum of squares. So a step is a
ridge regression, whose matrix changes by the few samples that have crossed the margin. That work is
all matrix products, which scikit-learn's linear machine does not use.
"""

import numpy as np
from scipy import linalg

from qexpress.support.arrays import Real
from qexpress.support.threads import gram

CHUNK_ROWS = 4096
MAX_STEPS = 6
LENGTHS = np.array([1.5, 1, 0.6, 0.3, 0.1, 0.01])[:, None]
SETTLED = 0.1
"""The steps end once less than this share of the samples inside the margin has changed."""


class PrimalMachine:
    """One class against the rest. Each `fit` starts from the last.

    Args:
        features: (N, n_unknowns + 1), of which the last is 1 and has no penalty.
        signs: (N,), +1 for the class and -1 for the rest.

    Attributes:
        scores: (N,), of the latest fit.
    """

    def __init__(self, features: Real, signs: Real) -> None:
        self._features, self._signs = features, signs
        self._counted, self.scores = np.zeros(len(signs)), np.zeros(len(signs))
        self._coefficients = np.zeros(features.shape[1])
        self._moment = np.zeros((features.shape[1],) * 2)

    @property
    def is_hard(self) -> bool:
        """Whether so few samples are inside the margin that a smaller ridge would change little."""
        return bool(np.count_nonzero(self._counted) < 2 * len(self._moment))

    def fit(self, weights: Real, ridge: float) -> Real:
        """The c of least sum_l w_l max(0, 1 - sign_l score_l)^2 + ridge |c|^2."""
        penalties = np.append(np.full(len(self._moment) - 1, ridge), 0.0)
        for step in range(MAX_STEPS):
            inside = weights * (self._signs * self.scores < 1)
            n_inside = np.count_nonzero(inside)
            if step and np.count_nonzero(inside != self._counted) <= SETTLED * n_inside:
                break
            self._count(inside if n_inside else weights)
            factor = linalg.cho_factor((self._moment + np.diag(penalties)).T, True, True, False)
            goal = linalg.cho_solve(
                factor, self._counted * self._signs @ self._features, False, False
            )
            # The whole step may push many samples back inside the margin.
            coefficients = self._coefficients + LENGTHS * (goal - self._coefficients)
            scores = self.scores + LENGTHS * (self._features @ goal - self.scores)
            losses = (1 - self._signs * scores).clip(0) ** 2 @ weights + coefficients**2 @ penalties
            self._coefficients, self.scores = coefficients[losses.argmin()], scores[losses.argmin()]
        return self._coefficients

    def _count(self, weights: Real) -> None:
        """Make the moment that of these weights: by their change, or afresh if that is less."""
        if np.count_nonzero(weights) < np.count_nonzero(weights != self._counted):
            self._moment[:], self._counted[:] = 0, 0
        for sign in (1, -1):
            change = sign * (weights - self._counted)
            changed = np.flatnonzero(change > 0)
            for rows in (changed[i : i + CHUNK_ROWS] for i in range(0, len(changed), CHUNK_ROWS)):
                part = self._features[rows]
                part *= np.sqrt(change[rows, None])
                self._moment += sign * gram(part)
        self._counted = weights.copy()
