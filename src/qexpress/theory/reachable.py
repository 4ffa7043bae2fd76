"""The operators that a deep enough circuit can measure, as sets of spectra.

On a d0-dimensional span, a circuit measures a compression O of its readout observable M. By the
interlacing theorem of Fan and Pall, O is reachable exactly when its ascending eigenvalues obey
M_i <= O_i <= M_(i + D - d0). Eigenvectors are free, so every question here is about spectra.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from qexpress.support.arrays import Real


class Spectra(Protocol):
    def nearest(self, values: Real, stiffness: float = 0.0, trace: float = 0.0) -> Real:
        """The member x that minimises |x - values|^2 + stiffness (sum x - trace)^2; ascending."""


@dataclass(frozen=True, eq=False)
class Box:
    """Ascending spectra between `low` and `high`, whose sum lies in `traces`."""

    low: Real
    high: Real
    traces: tuple[float, float] = (-np.inf, np.inf)

    @classmethod
    def interlacing(cls, eigenvalues: Real, n_wires: int, dimension: int) -> "Box":
        """For an observable with these eigenvalues on the readout wires."""
        levels = np.sort(eigenvalues)
        multiplicity = min(2**n_wires // len(levels), dimension)
        steps = np.arange(dimension) // multiplicity
        return cls(levels[steps], levels[::-1][steps][::-1])

    @property
    def is_convex(self) -> bool:
        return bool(self.low[0] == self.low[-1])

    def hull(self) -> "Box":
        """The convex hull, for an observable with two distinct eigenvalues."""
        traces = float(self.low.sum()), float(self.high.sum())
        return Box(
            np.full_like(self.low, self.low[0]), np.full_like(self.low, self.high[-1]), traces
        )

    def nearest(self, values: Real, stiffness: float = 0.0, trace: float = 0.0) -> Real:
        # The answer is clip(values - shift), whose sum is linear in the shift between these knots.
        knots = np.sort(np.concatenate([values - self.low, values - self.high]))
        sums = (values - knots[:, None]).clip(self.low, self.high).sum(axis=1)
        total = np.interp(0.0, knots - stiffness * (sums - trace), sums)
        allowed = min(max(total, self.traces[0]), self.traces[1])
        if allowed == total:
            shift = stiffness * (total - trace)
        else:
            shift = np.interp(allowed, sums[::-1], knots[::-1])
        return np.asarray((values - shift).clip(self.low, self.high))


@dataclass(frozen=True)
class Cone:
    """Ascending spectra whose `pinned` smallest are equal, and whose `pinned` largest are too.

    These are the scaled and shifted members of one readout qubit's `Box`.
    """

    pinned: int

    def nearest(self, values: Real, stiffness: float = 0.0, trace: float = 0.0) -> Real:
        tied = values - stiffness * (values.sum() - trace) / (1 + stiffness * len(values))
        if self.pinned > 1:
            for end in (tied[: self.pinned], tied[-self.pinned :]):
                end[:] = end.mean()
        return np.asarray(tied)


def count_pinned(n_wires: int, dimension: int) -> int:
    """k = max(0, d0 - D/2): how many eigenvalues one readout qubit holds at +1, and at -1."""
    return max(0, dimension - (1 << n_wires - 1))
