"""Refit a measurement's outcome values on what a device recorded for labelled states.

An output is linear in the values, so their change is a ridge regression of its error on the
outcomes' frequencies. Its penalty pulls towards the ideal values.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from qexpress.circuits.measurement import Measurement, PurityTerm, Qubits, Term
from qexpress.circuits.schedule import Schedule, schedule_of
from qexpress.circuits.settings import BellSetting, TableSetting, bell_network
from qexpress.export.counts import Record, tally_records
from qexpress.support.arrays import Real
from qexpress.support.errors import InputError
from qexpress.support.tolerances import ROUNDING

MIN_STATES = 8
"""Fewer cannot show whether a change helps, or what error it leaves."""

MAX_TABLED_PURITY = 2
"""Purities of up to this many qubits become tables, since noise tells the triplets apart."""

MAX_LOWERED_PURITY = 8
"""Noise on a qubit mixes in the purity without it, which is refitted for up to this many."""

PENALTIES = np.logspace(2, -14, 33)
LIKELY_CHANGE = 0.1
"""Of the values' spread. It sets the least penalty, so that a few shots cannot move them far."""

ENTRY_WEIGHTS = (0.0, 0.1, 1.0)
"""How freely single values move, beside the scale and the shift that most noise changes."""

EVIDENCE = 6.0
"""The ideal values stay, unless a refit gains this much log-likelihood on held-out states."""

ERROR_RISK = 0.1
"""The chance that the error which is left exceeds the stated one."""


def check_enough(n_states: int) -> None:
    if n_states < MIN_STATES:
        raise InputError(
            f"Calibration needs at least {MIN_STATES} labelled states; received {n_states}, which "
            "is too few. Use about 40, whose labels span the range that you will measure."
        )


def with_free_values(measurement: Measurement) -> Measurement:
    """The same circuits and outputs, with the values that noise calls for set free."""
    subsets: dict[Qubits, Real] = {}
    terms: list[Term | PurityTerm] = [t for t in measurement.terms if isinstance(t, Term)]
    schedule = schedule_of(measurement, measurement.n_qubits)
    for setting in schedule.settings:
        if isinstance(setting, BellSetting):
            subsets = dict(zip(setting.term.subsets, setting.term.coefficients.T, strict=True))
    if not terms and all(len(subset) <= MAX_TABLED_PURITY for subset in subsets):
        terms = [Term(subset, bell_network(c, len(subset))) for subset, c in subsets.items()]
    elif subsets:
        for subset in [each for each in subsets if 1 < len(each) <= MAX_LOWERED_PURITY]:
            for lower in combinations(subset, len(subset) - 1):
                subsets.setdefault(lower, np.zeros(len(schedule.offset)))
        terms.append(PurityTerm(tuple(subsets), np.column_stack(list(subsets.values()))))
    return Measurement(measurement.structure, measurement.n_qubits, tuple(terms), schedule.offset)


def from_records(
    measurement: Measurement, records: Sequence[Sequence[Record]], targets: Real
) -> tuple[Measurement, Real]:
    """The refitted measurement and the (K,) errors left, from records and (N, K) true outputs."""
    if any(record.counts.sum() < 2 for row in records for record in row):
        raise InputError("Calibration needs at least 2 shots of every circuit; received 1.")
    schedule, rng = schedule_of(measurement, measurement.n_qubits), np.random.default_rng(0)
    halves = np.array([_half_frequencies(schedule, row, rng) for row in records])
    shots = np.mean([record.counts.sum() for row in records for record in row] or [np.inf])
    refitted, misses = _refit(measurement, halves, targets, 2 / (shots * LIKELY_CHANGE**2))
    tallies = tally_records(schedule_of(refitted, refitted.n_qubits), records)
    noise = np.sum([np.mean(t.second / (t.shots - 1), axis=0) for t in tallies], axis=0)
    return refitted, _errors_left(misses, noise)


def from_probabilities(
    measurement: Measurement, frequencies: Sequence[Real], targets: Real
) -> tuple[Measurement, Real]:
    """The same, from the exact (N, any) frequencies of each part of each setting."""
    exact = np.hstack([np.empty((len(targets), 0)), *frequencies])
    refitted, misses = _refit(measurement, np.stack([exact, exact], axis=1), targets, 0.0)
    return refitted, _errors_left(misses, np.zeros(targets.shape[1]))


def _half_frequencies(schedule: Schedule, row: Sequence[Record], rng: np.random.Generator) -> Real:
    """(2, P): the frequency of each value of each part, in two random halves of the shots."""
    frequencies = [np.empty((2, 0))]
    for setting, (outcomes, counts) in zip(schedule.settings, row, strict=True):
        while not 0 < (first := rng.binomial(counts, 0.5)).sum() < counts.sum():
            continue
        halves = [half / half.sum() for half in (first, counts - first)]
        for part in setting.readout.parts:
            columns, size = part.columns_of(outcomes), part.values.shape[1]
            frequencies.append(np.array([np.bincount(columns, half, size) for half in halves]))
    return np.hstack(frequencies)


def _refit(
    measurement: Measurement, halves: Real, targets: Real, least: float
) -> tuple[Measurement, Real]:
    """Also the (N, K) errors on each state when it is left out.

    Args:
        halves: (N, 2, P) frequencies.
        least: The least penalty.
    """
    schedule = schedule_of(measurement, measurement.n_qubits)
    tables = [part.values for setting in schedule.settings for part in setting.readout.parts]
    values = np.hstack([np.empty((targets.shape[1], 0)), *tables])
    offset, misses = schedule.offset.copy(), np.empty(targets.shape)
    for k, table in enumerate(values):
        outputs = halves @ table
        # The error of one half is regressed on the other half. On the same shots, the fit would
        # take their noise for the device's, and flatten the values.
        errors = (targets[:, k, None] - offset[k] - outputs)[:, ::-1]
        size = np.sqrt(sum(each[k].var() for each in tables)) or 1.0
        centre, centres = outputs.mean(), halves.mean(axis=(0, 1))
        common = np.stack([np.ones(outputs.shape), (outputs - centre) / size], axis=2)
        weights, misses[:, k] = _best_ridge(common, halves - centres, errors, least)
        (shift, gain), changes = weights[:2], weights[2:]
        offset[k] += shift - gain * centre / size - changes @ centres
        table += gain / size * table + changes
    ends = np.cumsum([table.shape[1] for table in tables], dtype=int)
    return _with_tables(measurement, np.split(values, ends, axis=1), offset), misses


def _best_ridge(common: Real, single: Real, errors: Real, least: float) -> tuple[Real, Real]:
    """Weights on the (N, 2, any) features, and each state's error when it is left out."""
    n_states, flat = len(errors), errors.ravel()
    best = unchanged = np.zeros(common.shape[2] + single.shape[2]), errors
    for entry_weight in ENTRY_WEIGHTS:
        scales = np.repeat([1.0, entry_weight], [common.shape[2], single.shape[2]])
        features = np.concatenate([common, single], axis=2).reshape(2 * n_states, -1) * scales
        left, singular, right = np.linalg.svd(features, full_matrices=False)
        by_state, projected = left.reshape(n_states, 2, -1), flat @ left
        for penalty in PENALTIES + least:
            gains = singular / (singular**2 + penalty)
            slack = np.eye(2) - by_state * (gains * singular) @ by_state.mT
            if np.linalg.eigvalsh(slack).min() < np.sqrt(ROUNDING):
                break  # Some state is fitted to rounding error, and says nothing when left out.
            fitted = by_state @ (gains * singular * projected)
            held_out = np.linalg.solve(slack, (errors - fitted)[..., None])[..., 0]
            if np.sum(held_out**2) < np.sum(best[1] ** 2):
                best = scales * ((gains * projected) @ right), held_out
    is_clear = np.sum(best[1] ** 2) < np.exp(-EVIDENCE / n_states) * np.sum(errors**2)
    weights, held_out = best if is_clear else unchanged
    return weights, held_out.mean(axis=1)


def _errors_left(misses: Real, shot_variance: Real) -> Real:
    """(K,): a high estimate of the held-out error, less what the shots account for."""
    from scipy.special import chdtri

    total = (misses**2).sum(axis=0) / chdtri(len(misses), 1 - ERROR_RISK)
    # However small it looks, a bias below the error of the mean over all states stays unseen.
    return np.asarray(np.sqrt(np.maximum(total - shot_variance, shot_variance / len(misses))))


def _with_tables(measurement: Measurement, tables: list[Real], offset: Real) -> Measurement:
    """With new values for the parts of its settings, in their order. The terms keep theirs."""
    remaining, changed, purities = iter(tables), dict[Term, list[Real]](), []
    for setting in schedule_of(measurement, measurement.n_qubits).settings:
        own = [next(remaining) for _ in setting.readout.parts]
        if isinstance(setting, TableSetting):
            for term, table in zip(setting.terms, own, strict=True):
                changed.setdefault(term, []).append(table)
        elif isinstance(setting, BellSetting):
            even, odd = np.transpose(own)
            offset = offset + (even + odd).sum(axis=1) / 2
            purities.append(PurityTerm(setting.term.subsets, (even - odd) / 2))
    # A network on the whole state must stay one, so its table takes the offset.
    into_table = offset * measurement.is_one_network
    terms = [
        replace(term, network=term.network.with_values(changed[term].pop() + into_table[:, None]))
        for term in measurement.terms
        if isinstance(term, Term)
    ]
    return replace(measurement, terms=(*terms, *purities), offset=offset - into_table)
