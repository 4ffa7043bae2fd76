"""Decide which axis of a saved array counts the states, and where their imaginary parts are."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qexpress.hilbert.qubits import count_qubits
from qexpress.inputs.arrays import is_qubit_dimension
from qexpress.inputs.files.limits import MAX_QUBITS, check_qubits
from qexpress.inputs.norms import unit_fraction
from qexpress.support.errors import InputError

PARTS_OPTION = "complex_parts='pairs' or 'blocks' (--complex-parts)"
_SAMPLE_ENTRIES = 2**20


@dataclass(frozen=True)
class Reading:
    """One way to read a saved array."""

    states: NDArray[Any]  # (N, d) or (N, d, d), with unchecked values.
    states_in: str
    complex_parts: str | None

    @property
    def n_qubits(self) -> int:
        return count_qubits(self.states.shape[1])

    def has_the_shape_of_states(self) -> bool:
        shape = self.states.shape
        return len(shape) in (2, 3) and is_qubit_dimension(shape[1]) and shape[1] == shape[-1]

    def has_the_values_of_states(self) -> bool:
        """Whether most are states. One bad row should be reported, and not change the reading."""
        sample = self.states[: max(3, _SAMPLE_ENTRIES // self.states[0].size)]
        if sample.ndim == 2:
            return unit_fraction(sample) > 0.5
        skew = np.abs(sample - sample.conj().mT).max(axis=(1, 2))
        return bool(np.mean((skew < 1e-2) & (np.abs(np.einsum("nii->n", sample) - 1) < 0.05)) > 0.5)


def choose_reading(
    array: NDArray[Any],
    source: str,
    *,
    states_in: str | None,
    complex_parts: str | None,
    n_qubits: int | None,
    label_counts: Collection[int],
    normalize: bool,
) -> Reading:
    """The reading that the options, the norms and the number of labels leave, in that order."""
    if array.size == 0 or array.ndim == 0:
        raise InputError(f"{source} must hold at least one state; received shape {array.shape}.")
    if complex_parts and array.imag.any():
        raise InputError(f"{source} already holds complex numbers. Leave out {PARTS_OPTION}.")
    readings = [
        r for r in _readings(array, states_in, complex_parts) if r.has_the_shape_of_states()
    ]
    if readings:
        check_qubits(min(reading.n_qubits for reading in readings), source)
    readings = [reading for reading in readings if reading.n_qubits <= MAX_QUBITS]

    with np.errstate(all="ignore"):
        valid = [reading for reading in readings if reading.has_the_values_of_states()]
        unit = [reading for reading in valid if _all_unit(reading)]
    # Without unit norms, states are in columns only on some other evidence.
    readings = (unit or valid) or [
        reading
        for reading in readings
        if reading.states_in == (states_in or "rows")
        or (len(reading.states) in label_counts and len(array) not in label_counts)
        or reading.n_qubits == n_qubits
        or (normalize and array.shape[0] == array.shape[-1])
    ]
    if not readings:
        raise InputError(
            f"{source} must hold states whose dimension is a power of two (2, 4, 8, ...); "
            f"received an array of shape {array.shape}. If that includes labels or other columns, "
            "name them with labels (--labels) and states (--states). If each state is a column, "
            "pass states_in='columns' (--states-in columns)."
        )
    readings = _prefer(readings, lambda reading: reading.n_qubits == n_qubits)
    readings = _prefer(readings, lambda reading: len(reading.states) in label_counts)
    best = readings[0]
    rivals = [r for r in readings[1:] if r.complex_parts == best.complex_parts]
    if rivals and (valid or normalize) and not np.array_equal(rivals[0].states, best.states):
        raise InputError(
            f"{source} has shape {array.shape}, and could hold its states in rows or in columns. "
            "Say which with states_in='rows' or 'columns' (--states-in)."
        )
    if n_qubits not in (None, best.n_qubits):
        halved = best.n_qubits - 1 == n_qubits and not best.states.imag.any()
        hint = f" If these are real and imaginary parts, pass {PARTS_OPTION}." if halved else ""
        raise InputError(
            f"{source} holds states of {best.n_qubits} qubits, but n_qubits (--qubits) is "
            f"{n_qubits}.{hint}"
        )
    return best


def _all_unit(reading: Reading) -> bool:
    """Whether no sampled vector is off; this settles a square array that is nearly unitary."""
    return reading.states.ndim == 3 or unit_fraction(reading.states[:1024]) == 1


def _prefer(readings: list[Reading], condition: Callable[[Reading], bool]) -> list[Reading]:
    return list(filter(condition, readings)) or readings


def _readings(
    array: NDArray[Any], states_in: str | None, complex_parts: str | None
) -> Iterator[Reading]:
    """Every reading that the options allow, the most usual first."""
    if array.ndim == 1:
        array, states_in = array[None], "rows"
    if array.ndim == 3 and 1 in array.shape[1:]:  # A stack of kets, or of one-row matrices.
        array = array.reshape(len(array), -1)
    for axis in [states_in] if states_in else ["rows", "columns"]:
        batch = array if axis == "rows" else np.moveaxis(array, -1, 0)
        if complex_parts is None:
            yield Reading(batch, axis, None)
        elif batch.ndim == 2 and batch.shape[1] % 2 == 0:
            shape = (len(batch), -1, 2) if complex_parts == "pairs" else (len(batch), 2, -1)
            yield _joined(batch.reshape(shape), axis, complex_parts)
    # An axis of length 2 can hold the parts: [re, im] for each amplitude, or for each state.
    if array.ndim > 2 and not array.imag.any() and states_in != "columns":
        if array.shape[-1] == 2 and complex_parts != "blocks":
            yield _joined(array, "rows", "pairs")
        elif array.shape[1] == 2 and complex_parts != "pairs":
            yield _joined(array, "rows", "blocks")


def _joined(batch: NDArray[Any], states_in: str, complex_parts: str) -> Reading:
    real, imaginary = np.moveaxis(batch.real, -1 if complex_parts == "pairs" else 1, 0)
    states = real.astype(complex)
    states.imag = imaginary
    return Reading(states, states_in, complex_parts)
