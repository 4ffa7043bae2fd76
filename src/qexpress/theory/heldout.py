"""Compare models by their errors on the same held-out states."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from qexpress.support.arrays import Real

# Relative to the labels' variance, errors below this are all equally exact.
EXACT = 1e-12
CONFIDENCE = 0.993
MIN_SCALE_FOR_BARE = 0.5


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Each held-out state's weighted squared error, scaled so that their mean is the loss.

    An exact expected loss is one value that is not sampled.
    """

    errors: Real
    variance: float
    is_sampled: bool = True

    @classmethod
    def of(cls, outputs: Real, labels: Real, weights: Real, variance: float) -> "HeldOut":
        """From (K, N) outputs and labels."""
        return cls(np.mean((outputs - labels) ** 2, axis=0) * weights / weights.mean(), variance)

    @property
    def loss(self) -> float:
        return float(self.errors.mean())

    @property
    def standard_error(self) -> float:
        if not self.is_sampled:
            return 0.0
        # One squared error is about as uncertain as it is large.
        return _standard_error(self.errors) if len(self.errors) > 1 else self.loss

    @property
    def is_exact(self) -> bool:
        return self.loss <= EXACT * self.variance

    def beats(self, other: "HeldOut") -> bool:
        """Whether this error is lower than the other by more than chance, and by 2% at least."""
        gain, count = other.loss - self.loss, len(self.errors)
        if gain <= max(EXACT * self.variance, 0.02 * other.loss):
            return False
        # Squared errors are so skewed that on few states even a huge gain can fail the paired test.
        if self.is_exact or not self.is_sampled or (self.loss < other.loss / 20 and count >= 5):
            return True
        if count < 2:
            return False
        return bool(
            gain > stdtrit(count - 1, CONFIDENCE) * _standard_error(other.errors - self.errors)
        )


def _standard_error(values: Real) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values)))


def choose_output(bare: HeldOut, affine: HeldOut, scale: Real) -> str:
    """Bare, where it is within a standard error of affine and the labels use half its range."""
    allowed = affine.loss + affine.standard_error + EXACT * affine.variance
    uses_range = scale.min() >= MIN_SCALE_FOR_BARE * (1 - 1e-9)
    return "bare" if bare.loss <= allowed and uses_range else "affine"
