import numpy as np
import pytest
from scipy.stats import binom
from twin import NETWORKS

from qexpress.circuits.readouts import Bare, Vote
from qexpress.export.shots import estimate_from_counts, sample_estimate, shots_needed
from qexpress.support.errors import InputError

BARE = Bare(1).values


@pytest.mark.parametrize("shots", [1, 2, 3, 5, 10, 30, 100, 1000])
def test_coverage_is_at_least_95_percent_for_every_value(shots):
    zeros = np.arange(shots + 1)
    estimate = estimate_from_counts(np.column_stack([zeros, shots - zeros]), BARE)
    edge = np.geomspace(1e-7, 0.1, 200)
    chances = np.concatenate([np.linspace(0, 1, 401), edge, 1 - edge])
    covered = np.abs(estimate.values - (2 * chances - 1)) <= 1.96 * estimate.standard_errors
    coverage = (binom.pmf(zeros[:, None], shots, chances) * covered).sum(axis=0)
    assert coverage.min() >= 0.95
    assert estimate.standard_errors.min() > 0


@pytest.mark.parametrize("name", ["several readouts", "classifier"])
def test_errors_match_the_spread_of_many_shots(name):
    values = NETWORKS[name].outcome_values
    chances = np.random.default_rng(0).dirichlet(np.full(values.shape[1], 5))
    estimate = sample_estimate(np.tile(chances, (5000, 1)), values, shots=10_000, seed=1)
    misses = (estimate.values - values @ chances) / estimate.standard_errors
    assert misses.mean(axis=0) == pytest.approx(0, abs=0.05)
    assert misses.std(axis=0) == pytest.approx(1, abs=0.05)
    assert (np.abs(misses) <= 1.96).mean(axis=0) == pytest.approx(0.955, abs=0.012)
    assert estimate.shots == 10_000


def test_a_seed_repeats_and_rounding_error_is_tolerated():
    chances = np.array([[1 + 1e-9, -1e-17], [0.3, 0.7]])
    first, second = (sample_estimate(chances, BARE, shots=500, seed=3) for _ in range(2))
    assert np.array_equal(first.values, second.values)
    assert first.values[0] == 1


def test_a_constant_output_has_no_error():
    constant = np.full((1, 2), 0.3)
    assert sample_estimate(np.array([[0.5, 0.5]]), constant, shots=9).standard_errors == 0
    assert shots_needed(constant, 1e-3) == 1


def test_shots_needed():
    assert shots_needed(BARE, 0.001) == 10**6
    assert shots_needed(-3 * BARE + 1, 0.01) == 90_000
    assert shots_needed(Vote(3).values, 0.01) == 2500
    assert shots_needed(BARE, 0.01, np.array([[0.75, 0.25], [0.9, 0.1]])) == 7500
    assert shots_needed(BARE, 1e-200) == 10**400


def test_a_certain_outcome_still_takes_enough_shots_to_report_the_precision():
    certain = np.array([[1.0, 0.0]])
    shots = shots_needed(BARE, 0.01, certain)
    assert 0.009 < sample_estimate(certain, BARE, shots=shots).standard_errors.item() <= 0.01


@pytest.mark.parametrize("bad", [0, -1, np.nan, "10"])
def test_bad_shots_and_precisions_are_refused(bad):
    with pytest.raises(InputError, match="shots must"):
        sample_estimate(np.array([[0.5, 0.5]]), BARE, shots=bad)
    with pytest.raises(InputError, match="precision must"):
        shots_needed(BARE, bad)
