"""Estimates from a finite number of shots, and how many shots a precision takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import ceil
from typing import NamedTuple

import numpy as np

from qexpress.support.arguments import check_number
from qexpress.support.arrays import Index, Real
from qexpress.support.tolerances import ROUNDING

TAIL = 0.025
"""The chance of missing on each side, for 95% confidence."""
NORMAL_QUANTILE = 1.959963984540054
"""The standard deviations that leave `TAIL` of a normal distribution on each side."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """Outputs, with the error that comes from a finite number of shots.

    `values +- 1.96 * standard_errors` is a 95% interval for the infinite-shot value, also when
    nearly all shots agree. A device's bias is in it only if the model was calibrated.

    Attributes:
        values: (N,) or (N, n_outputs) means over the shots; for a classifier, probabilities.
        standard_errors: Of the same shape. Zero only for an exact result or a constant output.
        shots: For each state, over all its circuits; or None for an exact result.
        note: What the errors leave out or approximate, if anything.

    Example:
        >>> import qexpress as qx
        >>> model = qx.QNNRegressor(random_state=0).fit_target(qx.targets.Observable("Z"))
        >>> estimate = model.predict([[0.6, 0.8]], shots=100, seed=0)
        >>> estimate.values.shape, estimate.standard_errors.shape, estimate.shots
        ((1,), (1,), 100)
    """

    values: Real
    standard_errors: Real
    shots: int | None
    note: str = ""


class Tally(NamedTuple):
    """The shots of one setting on N states.

    Attributes:
        shots: (N, 1).
        mean, second, third: (N, K), their mean and their central moments.
    """

    shots: Index
    mean: Real
    second: Real
    third: Real


Extremes = tuple[Real, Real]
"""(K,) bounds on what a shot of one setting can give."""


def draw_counts(probabilities: Real, shots: int, rng: np.random.Generator) -> Index:
    """(N, S) counts, from each state's probabilities of S outcomes."""
    # Rounding can leave a probability just below 0, or a sum just above 1.
    weights = np.maximum(probabilities, 0)
    return rng.multinomial(shots, weights / weights.sum(axis=1, keepdims=True))


def tally_counts(counts: Index, values: Real) -> Tally:
    """From (N, S) counts of outcomes whose values are (K, S)."""
    shots = counts.sum(axis=1, keepdims=True)
    frequencies = counts / shots
    mean = frequencies @ values.T
    deviations = values - mean[:, :, None]
    weighted = frequencies[:, None] * deviations**2
    return Tally(shots, mean, weighted.sum(axis=2), np.vecdot(weighted, deviations))


def tally_normal(mean: Real, covariance: Real, shots: int, rng: np.random.Generator) -> Tally:
    """Drawn from the normal distribution that has a shot's (N, K) mean and (N, K, K) covariance."""
    variances, axes = np.linalg.eigh(covariance)
    steps = np.sqrt(np.maximum(variances, 0) / shots) * rng.normal(size=mean.shape)
    second = np.maximum(covariance.diagonal(0, 1, 2), 0)
    drawn = mean + np.vecdot(axes, steps[:, None])
    return Tally(np.full((len(mean), 1), shots), drawn, second, np.zeros(mean.shape))


def stack_tallies(tallies: Sequence[Tally]) -> Tally:
    """Of one setting, for more states."""
    return Tally(*map(np.concatenate, zip(*tallies, strict=True)))


def combine(tallies: Sequence[Tally], extremes: Sequence[Extremes]) -> tuple[Real, Real]:
    """The (N, K) sum of the settings' means, and its standard error.

    The usual error, sqrt(variance / shots), is zero whenever all shots agree, and too small when
    a rare outcome with a large value has not turned up. So this one is the distance to the farther
    end of a 95% interval that allows for such outcomes, over 1.96. It tends to the usual one.
    """
    shots, mean, second, third = map(np.array, zip(*tallies, strict=True))
    low, high = np.swapaxes(extremes, 0, 1)[:, :, None]
    below, above, span = np.maximum(mean - low, 0), np.maximum(high - mean, 0), high - low
    # One shot says nothing about its own variance, so that is taken to be the largest possible.
    second = np.where(shots > 1, second, span**2 / 4) if len(tallies) > 1 else second
    reach = np.maximum(_reach(shots, second, third, above), _reach(shots, second, -third, below))
    if len(tallies) == 1:
        rounding = 100 * ROUNDING * span * np.maximum(abs(low), abs(high))
        is_two_valued = (abs(second - below * above) <= rounding)[0]
        rarer = np.minimum(below, above) / np.where(span, span, 1)
        reach = np.where(is_two_valued, (span * _binomial_reach(shots, rarer))[0], reach)
    return mean.sum(axis=0), reach / NORMAL_QUANTILE


def _binomial_reach(shots: Index, frequency: Real) -> Real:
    """From a frequency of at most a half, to the top of its exact (Clopper-Pearson) interval."""
    from scipy.special import betaincinv

    seen = np.rint(frequency * shots)
    return np.asarray(betaincinv(seen + 1, shots - seen, 1 - TAIL) - seen / shots)


def _reach(shots: Index, second: Real, third: Real, gaps: Real) -> Real:
    """From the sum of G settings' means, up to the top of its interval. Arguments are (G, N, K).

    The Clopper-Pearson bound is a quantile of the mean under random (Dirichlet) weights, after one
    more shot at the highest value is added. So is this, for any values. The shot goes to the
    setting where it matters most, and the quantile comes from three cumulants (Cornish-Fisher).
    """
    is_chosen = np.arange(len(gaps))[:, None, None] == (gaps / (shots + 1)).argmax(axis=0)
    total = shots + is_chosen.astype(float)
    weight = is_chosen / total
    shift = weight * gaps
    third = (1 - weight) * (third - 3 * shift * second - shift**3) + weight * (gaps - shift) ** 3
    second = (1 - weight) * (second + shift * gaps)
    variance = (second / np.maximum(total - 1, 1)).sum(axis=0)
    cumulant = (2 * third / ((total + 1) * (total + 2))).sum(axis=0)
    skew = (NORMAL_QUANTILE**2 - 1) / 6 * cumulant / np.where(variance, variance, 1)
    return np.asarray(shift.sum(axis=0) + NORMAL_QUANTILE * np.sqrt(variance) + skew)


def softmax_errors(scores: Real, errors: Real) -> tuple[Real, Real]:
    """(N, K) probabilities from scores, with errors that hold however the scores are correlated."""
    from scipy.special import softmax

    # Class k is likeliest with its score at the top of its interval, and the rest at the foot.
    steps = NORMAL_QUANTILE * errors[:, None] * (2 * np.eye(scores.shape[1]) - 1)
    high, low = (softmax(scores[:, None] + s, axis=2).diagonal(0, 1, 2) for s in (steps, -steps))
    probabilities = softmax(scores, axis=1)
    return probabilities, np.maximum(high - probabilities, probabilities - low) / NORMAL_QUANTILE


def shots_needed(precision: float, spans: Real, shares: Real, variance: float | None = None) -> int:
    """Shots for each state, so that no output's standard deviation is above `precision`.

    Args:
        precision: In the units of the outputs.
        spans: (G, K), from the lowest to the highest value of a shot of each setting.
        shares: (G,), their fractions of the shots.
        variance: The largest, for the states at hand. None means the worst possible state.
    """
    precision = check_number("precision", precision)
    if variance is None:
        variance = np.max((spans**2 / 4 / shares[:, None]).sum(axis=0))
    # Shots that all agree still report an error, of about this over their number.
    unanimous = -np.log(TAIL) / NORMAL_QUANTILE * np.max(spans / shares[:, None], initial=0)
    # Exact arithmetic, so that 0.001 takes 1,000,000 shots, and a tiny precision cannot overflow.
    step = Fraction(str(precision))
    return max(1, len(shares), ceil(Fraction(variance) / step**2), ceil(Fraction(unanimous) / step))
