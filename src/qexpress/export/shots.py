"""Estimates from a finite number of shots, and how many shots a precision takes.

One shot gives each output one of two values, so the number of high values is binomial.
"""

from dataclasses import dataclass
from fractions import Fraction
from math import ceil

import numpy as np

from qexpress.support.arguments import check_integer, check_number
from qexpress.support.arrays import Index, Real, Seed
from qexpress.support.errors import TooLargeError

TAIL = 0.025
"""The chance of missing on each side, for 95% confidence."""
NORMAL_QUANTILE = 1.959963984540054
"""The standard deviations that leave `TAIL` of a normal distribution on each side."""
MAX_SHOTS = 10**12


@dataclass(frozen=True, eq=False)
class Estimate:
    """Outputs, with the error that comes from a finite number of shots.

    `values +- 1.96 * standard_errors` covers the infinite-shot value at least 95% of the time,
    for any value and any number of shots. The bias of a noisy device is not included.

    Attributes:
        values: (N, n_outputs) means over the shots.
        standard_errors: Of the same shape. Zero only for an exact result or a constant output.
        shots: For each state, or None for an exact result.
    """

    values: Real
    standard_errors: Real
    shots: int | None


def check_shots(shots: int) -> int:
    if check_integer("shots", shots) > MAX_SHOTS:
        raise TooLargeError(
            f"shots must be at most {MAX_SHOTS:.0e}; received {shots}. For exact values, omit it."
        )
    return int(shots)


def sample_estimate(
    probabilities: Real, outcome_values: Real, *, shots: int, seed: Seed = None
) -> Estimate:
    """Draw `shots` outcomes for each state, and estimate the outputs from them.

    Args:
        probabilities: (N, 2**r), of each readout outcome.
        outcome_values: (n_outputs, 2**r), from `Network.outcome_values`.
    """
    # Rounding can leave a probability just below 0, or a sum just above 1.
    weights = np.maximum(probabilities, 0)
    weights /= weights.sum(axis=1, keepdims=True)
    counts = np.random.default_rng(seed).multinomial(check_shots(shots), weights)
    return estimate_from_counts(counts, outcome_values)


def estimate_from_counts(counts: Index, outcome_values: Real) -> Estimate:
    """The outputs, from (N, 2**r) counts of each outcome.

    The usual error, sqrt(variance / shots), is zero whenever all shots agree, which is common for
    few shots or an output near the end of its range. So this one is the distance to the farther end
    of the exact (Clopper-Pearson) 95% interval, over 1.96. It tends to the usual one.
    """
    from scipy.special import betaincinv

    totals = counts.sum(axis=1, keepdims=True)
    highs = counts @ _is_high(outcome_values).T
    # The interval reaches farther towards one half, which is upwards for the rarer value.
    rare = np.minimum(highs, totals - highs)
    reach = betaincinv(rare + 1, totals - rare, 1 - TAIL) - rare / totals
    errors = np.ptp(outcome_values, axis=1) * reach / NORMAL_QUANTILE
    return Estimate(counts / totals @ outcome_values.T, errors, int(totals.min()))


def shots_needed(outcome_values: Real, precision: float, probabilities: Real | None = None) -> int:
    """Shots for each state, so that no output's standard deviation is above `precision`.

    Args:
        outcome_values: (n_outputs, 2**r), from `Network.outcome_values`.
        precision: In the units of the outputs.
        probabilities: (N, 2**r), for the states at hand. None means the worst possible state.
    """
    precision = check_number("precision", precision)
    high = 0.5 if probabilities is None else probabilities @ _is_high(outcome_values).T
    gaps = np.ptp(outcome_values, axis=1)
    variance = np.max(gaps**2 * high * (1 - high))
    # Shots that all agree still report an error, of at most this over their number.
    unanimous = -np.log(TAIL) / NORMAL_QUANTILE * gaps.max()
    # Exact arithmetic, so that 0.001 takes 1,000,000 shots, and a tiny precision cannot overflow.
    step = Fraction(str(precision))
    return max(1, ceil(Fraction(variance) / step**2), ceil(Fraction(unanimous) / step))


def _is_high(outcome_values: Real) -> Index:
    """(n_outputs, 2**r): 1 where an outcome gives an output the higher of its two values."""
    is_high: Index = outcome_values > outcome_values.min(axis=1, keepdims=True)
    return is_high.astype(int)
