"""Qiskit's count dictionaries, checked and read."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from qexpress.circuits.measurement import Measurement
from qexpress.circuits.schedule import Schedule, length_from_widths, schedule_of
from qexpress.circuits.settings import Setting
from qexpress.export.shots import Tally, stack_tallies, tally_counts
from qexpress.support.arguments import MAX_SHOTS
from qexpress.support.arrays import Index
from qexpress.support.errors import InputError


class Record(NamedTuple):
    """One circuit's shots: the (S, n_bits) outcomes seen, bit 0 first, and their counts."""

    outcomes: Index
    counts: Index


def read_counts(counts: Any) -> list[list[Record]]:
    """For each state, a record of each circuit. One state's list need not be inside another."""
    listed = [counts] if isinstance(counts, Mapping) else counts
    if not isinstance(listed, list | tuple):
        raise InputError(
            "counts must be a list of count dictionaries, one for each circuit, such as "
            f"[{{'01': 480, '11': 520}}]; received {type(counts).__name__}."
        )
    if not listed or not all(isinstance(row, list | tuple) for row in listed):
        return [[_record(each, f"counts[{k}]") for k, each in enumerate(listed)]]
    return [
        [_record(each, f"counts[{n}][{k}]") for k, each in enumerate(row)]
        for n, row in enumerate(listed)
    ]


def _record(counts: Any, name: str) -> Record:
    if not isinstance(counts, Mapping):
        raise InputError(
            f"{name} must be a dictionary from bit strings to counts; received "
            f"{type(counts).__name__}. From a sampler's result, take result.data.c.get_counts()."
        )
    for key, count in counts.items():
        if not isinstance(key, str) or not key or key.strip("01"):
            raise InputError(
                f"{name} must have strings of 0 and 1 as keys, from the circuit's one register; "
                f"received {key!r:.60}."
            )
        if (
            not isinstance(count, int | float | np.integer | np.floating)
            or not 0 <= count <= MAX_SHOTS
            or count % 1
        ):
            raise InputError(
                f"{name} must hold whole numbers of shots, from 0 to {MAX_SHOTS:.0e}; received "
                f"{count!r:.60}. Probabilities do not say how large the error is."
            )
    if not any(counts.values()):
        raise InputError(f"{name} has no shots. Every circuit must be run at least once.")
    if len(widths := sorted(set(map(len, counts)))) > 1:
        raise InputError(f"{name} must have bit strings of one width; received widths {widths}.")
    digits = np.frombuffer("".join(counts).encode(), np.uint8).reshape(len(counts), -1)
    # Qiskit writes bit 0 last.
    return Record(digits[:, ::-1] & 1, np.array(list(counts.values()), np.int64))


def length_of(measurement: Measurement, records: Sequence[Record]) -> int:
    """The qubits of the state whose circuits gave these records, once they are known to fit."""
    widths = [record.outcomes.shape[1] for record in records]
    length = length_from_widths(measurement, widths)
    expected = schedule_of(measurement, length).widths
    if len(widths) != len(expected):
        raise InputError(
            f"counts must have one dictionary for each of the model's {len(expected)} circuit(s), "
            f"in the order of model.circuits(); received {len(widths)}. For several states, pass "
            "a list of such lists."
        )
    for number, (width, wanted) in enumerate(zip(widths, expected, strict=True)):
        if width != wanted:
            raise InputError(
                f"The counts of circuit {number} must have a width of {wanted} bit(s), which is "
                f"what it measures; received {width}. Run model.circuits() as they are, with no "
                "more measurements, and keep their order."
            )
    return length


def tally_records(schedule: Schedule, records: Sequence[Sequence[Record]]) -> list[Tally]:
    """For each setting, from each state's records."""
    return [
        stack_tallies([_tally(setting, row[number]) for row in records])
        for number, setting in enumerate(schedule.settings)
    ]


def _tally(setting: Setting, record: Record) -> Tally:
    return tally_counts(record.counts[None], setting.readout.values_of(record.outcomes))
