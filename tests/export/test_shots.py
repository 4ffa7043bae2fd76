from itertools import product

import numpy as np
import pytest
from export.handmade import model_of, pauli
from scipy.special import gammaln
from scipy.stats import beta, binom
from twin import NETWORKS

from qexpress.circuits.readouts import Bare
from qexpress.export.shots import Estimate, combine, draw_counts, tally_counts
from qexpress.support.errors import InputError

BARE = Bare(1).values
UP = np.array([[1.0, 0.0]])


def estimate_from_counts(counts, values):
    extremes = values.min(axis=1), values.max(axis=1)
    return Estimate(*combine([tally_counts(counts, values)], [extremes]), counts[0].sum())


def sample_estimate(chances, values, shots, seed=0):
    return estimate_from_counts(draw_counts(chances, shots, np.random.default_rng(seed)), values)


def measuring_z(values):
    return model_of(pauli("Z").with_values(values))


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


def test_two_values_get_the_exact_binomial_interval():
    values, highs = np.array([[7.5, 7.1, 7.1, 7.5]]), np.arange(51)
    counts = np.column_stack([highs // 2, 100 - highs, 0 * highs, highs - highs // 2])
    reach = 0.4 * (beta.ppf(0.975, highs + 1, 100 - highs) - highs / 100)
    errors = estimate_from_counts(counts, values).standard_errors[:, 0]
    assert 1.96 * errors == pytest.approx(reach, rel=1e-4)


@pytest.mark.parametrize("shots", [100, 300])
@pytest.mark.parametrize("values", [(0, 1, 100), (-1, 0, 1), (0, 0.9, 1), (-30, 0, 1), (0, 1, 4)])
def test_a_tables_coverage_is_at_least_94_percent_for_every_state(values, shots):
    """By exact sums over the counts of three outcomes."""
    first, last = np.nonzero(np.add.outer(*[np.arange(shots + 1)] * 2) <= shots)
    counts = np.column_stack([first, shots - first - last, last])
    estimate = estimate_from_counts(counts, np.array([values], float))
    ways = gammaln(shots + 1) - gammaln(counts + 1).sum(axis=1)
    rare = np.array([1e-9, 0.3, 1, 2, 2.8, 3.2, 3.8, 5, 8, 15, 0.45 * shots]) / shots
    for a, b, turn in product(rare, rare, range(3)):
        chances = np.roll([a, b, 1 - a - b], turn)
        covered = abs(estimate.values - chances @ values) <= 1.96 * estimate.standard_errors
        assert np.exp(ways + counts @ np.log(chances)) @ covered >= 0.94


@pytest.mark.parametrize("n_settings", [2, 10, 50, 100])
@pytest.mark.parametrize("chance", [0.003, 0.03, 0.1, 0.5])
def test_coverage_when_100_shots_are_shared(n_settings, chance, rng):
    values, chances = np.array([[0.0, 1.0]]), np.tile([1 - chance, chance], (2000, 1))
    counts = [draw_counts(chances, 100 // n_settings, rng) for _ in range(n_settings)]
    means, errors = combine([tally_counts(c, values) for c in counts], [values.T] * n_settings)
    assert np.mean(abs(means - n_settings * chance) <= 1.96 * errors) >= 0.94


def test_a_constant_output_has_no_error():
    model = measuring_z(np.full((1, 2), 0.3))
    assert model.predict([[0.6, 0.8]], shots=9).standard_errors == 0
    assert model.shots_needed(1e-3) == 1


def test_shots_needed():
    assert measuring_z(BARE).shots_needed(0.001) == 10**6
    assert measuring_z(-3 * BARE + 1).shots_needed(0.01) == 90_000
    assert model_of(NETWORKS["classifier"]).shots_needed(0.01) == 2500
    states = np.sqrt([[0.75, 0.25], [0.9, 0.1]])
    assert measuring_z(BARE).shots_needed(0.01, states) in (7500, 7501)
    assert measuring_z(BARE).shots_needed(1e-200) == 10**400


def test_a_certain_outcome_still_takes_enough_shots_to_report_the_precision():
    model = measuring_z(BARE)
    assert 0.009 < model.predict(UP, shots=model.shots_needed(0.01, UP)).standard_errors <= 0.01


@pytest.mark.parametrize("bad", [0, -1, np.nan, "10"])
def test_bad_shots_and_precisions_are_refused(bad):
    with pytest.raises(InputError, match="shots must"):
        measuring_z(BARE).predict(UP, shots=bad)
    with pytest.raises(InputError, match="precision must"):
        measuring_z(BARE).shots_needed(bad)
