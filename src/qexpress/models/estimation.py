"""A schedule's outputs from a finite number of shots, on a perfect or a noisy simulated device."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qexpress.batches.base import Batch
from qexpress.batches.shadows import Shadows
from qexpress.circuits.schedule import Schedule
from qexpress.circuits.sums import all_bits
from qexpress.export.counts import Record, tally_records
from qexpress.export.noisy_setting import NoisySetting
from qexpress.export.shots import (
    Estimate,
    Tally,
    combine,
    draw_counts,
    stack_tallies,
    tally_counts,
    tally_normal,
)
from qexpress.support.arrays import Index, Real
from qexpress.support.errors import InputError
from qexpress.training import distributions

NORMAL_NOTE = (
    "A circuit had too many outcomes to list, so its mean was drawn from the normal distribution "
    "with the exact mean and covariance."
)


def variance(schedule: Schedule, states: Batch, device: str) -> Real:
    """(N, K): sum_g Var_g / share_g, over the settings g."""
    _refuse_shadows(states)
    total = np.zeros((len(states), len(schedule.offset)))
    for setting, share in zip(schedule.settings, schedule.shares, strict=True):
        total += distributions.variances(setting, states, device) / share
    return total


def simulate(
    schedule: Schedule, states: Batch, shots: int, rng: np.random.Generator, device: str
) -> Estimate:
    """On a perfect device."""
    _refuse_shadows(states)
    tallies, note = [], ""
    for setting, own in zip(schedule.settings, schedule.divide(shots), strict=True):
        if (table := setting.table) is not None and distributions.can_list(setting, states):
            chunks = distributions.chances(setting, states, device)
            counts = (draw_counts(chunk, own, rng) for chunk in chunks)
            tallies.append(stack_tallies([tally_counts(each, table) for each in counts]))
        else:
            tallies.append(tally_normal(*distributions.moments(setting, states), own, rng))
            note = NORMAL_NOTE
    return Estimate(*_summed(schedule, tallies, len(states)), shots, note)


def from_records(schedule: Schedule, records: Sequence[Sequence[Record]]) -> Estimate:
    """From each state's record of each setting."""
    shots = min(sum(int(record.counts.sum()) for record in row) for row in records)
    return Estimate(*_summed(schedule, tally_records(schedule, records), len(records)), shots)


def noisy_frequencies(schedule: Schedule, states: Batch, noise_model: Any) -> list[Real]:
    """The exact (N, any) chances of the values of each part, setting by setting."""
    noisy = (NoisySetting(setting, noise_model, states) for setting in schedule.settings)
    return [chances for each in noisy for chances in each.frequencies()]


def noisy_means(schedule: Schedule, states: Batch, noise_model: Any) -> Estimate:
    values = np.tile(schedule.offset, (len(states), 1))
    parts = (part for setting in schedule.settings for part in setting.readout.parts)
    for part, chances in zip(parts, noisy_frequencies(schedule, states, noise_model), strict=True):
        values += chances @ part.values.T
    return Estimate(values, np.zeros_like(values), None)


def noisy_records(
    schedule: Schedule, states: Batch, noise_model: Any, shots: list[int], rng: np.random.Generator
) -> list[list[Record]]:
    """For each state, these numbers of shots of the settings."""
    _refuse_shadows(states)
    records: list[list[Record]] = [[] for _ in range(len(states))]
    for setting, own in zip(schedule.settings, shots, strict=True):
        n_bits = setting.readout.n_bits
        chances = NoisySetting(setting, noise_model, states).marginal(range(n_bits))
        outcomes = all_bits(n_bits)
        for row, counts in zip(records, draw_counts(chances, own, rng), strict=True):
            row.append(Record(outcomes[counts > 0], counts[counts > 0]))
    return records


def in_order(groups: Sequence[tuple[Index | slice, Estimate]]) -> Estimate:
    """One estimate, from those of the rows of each length."""
    if len(groups) == 1:
        return groups[0][1]
    rows, estimates = zip(*groups, strict=True)
    order = np.argsort(np.concatenate(rows))
    values = np.concatenate([each.values for each in estimates])[order]
    errors = np.concatenate([each.standard_errors for each in estimates])[order]
    shots = min((each.shots for each in estimates if each.shots is not None), default=None)
    return Estimate(values, errors, shots, max(each.note for each in estimates))


def _summed(schedule: Schedule, tallies: list[Tally], n_states: int) -> tuple[Real, Real]:
    values = np.tile(schedule.offset, (n_states, 1))
    if not tallies:
        return values, np.zeros_like(values)
    means, errors = combine(tallies, [setting.extremes for setting in schedule.settings])
    return values + means, errors


def _refuse_shadows(states: Batch) -> None:
    if isinstance(states, Shadows):
        raise InputError(
            "Shots and their variance need the states themselves; received Shadows, which are "
            "already a finite number of measurements. Pass vectors, density matrices or matrix "
            "product states, or call predict without shots."
        )
