"""Choose among the readings of a saved array, or say which option would."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qexpress.inputs.files.limits import MAX_QUBITS, check_qubits
from qexpress.inputs.readings import Reading, all_readings
from qexpress.support.errors import InputError

OPTIONS = {
    "kind": "kind='vectors' or 'matrices' (--kind)",
    "states_in": "states_in='rows' or 'columns' (--states-in)",
    "complex_parts": "complex_parts='pairs' or 'blocks' (--complex-parts)",
}
PARTS_OPTION = OPTIONS["complex_parts"]
_OTHER_COLUMNS = "other columns, name them with labels (--labels) and states (--states)"


def choose_reading(
    array: NDArray[Any],
    source: str,
    *,
    kind: str | None,
    states_in: str | None,
    complex_parts: str | None,
    n_qubits: int | None,
    label_counts: Collection[int],
    normalize: bool,
) -> Reading:
    """The reading that the options, the values and the number of labels leave, in that order."""
    if array.size == 0 or array.ndim == 0:
        raise InputError(f"{source} must hold at least one state; received shape {array.shape}.")
    if complex_parts and array.imag.any():
        raise InputError(f"{source} already holds complex numbers. Leave out {PARTS_OPTION}.")
    if array.ndim == 1:
        array, states_in, kind = array[None], "rows", kind or "vectors"
    readings = [
        reading
        for reading in all_readings(array, complex_parts)
        if kind in (None, reading.kind) and states_in in (None, reading.states_in)
    ]
    if readings:
        check_qubits(min(reading.n_qubits for reading in readings), source)
    readings = [reading for reading in readings if reading.n_qubits <= MAX_QUBITS]
    fit = max((reading.fit for reading in readings), default=0)
    readings = [reading for reading in readings if reading.fit == fit]
    is_square = array.shape[0] == array.shape[-1]
    if not fit:  # An unusual reading then needs some other evidence.
        readings = [
            reading
            for reading in readings
            if reading.complex_parts == complex_parts and (kind or not reading.packing)
            if reading.states_in == (states_in or "rows")
            or (reading.shape[0] in label_counts and len(array) not in label_counts)
            or reading.n_qubits == n_qubits
            or (normalize and is_square)
        ]
        readings = _prefer(readings, lambda r: (r.packing == "stacked") == is_square)
    if not readings:
        cause = "an extra axis, as of a grid, reshape it" if array.ndim > 2 else _OTHER_COLUMNS
        raise InputError(
            f"{source} must hold {kind or 'states'} whose dimension is a power of two "
            f"(2, 4, 8, ...); received an array of shape {array.shape}. If it has {cause}. "
            f"Its layout can be given with {'; '.join(OPTIONS.values())}."
        )
    readings = _prefer(readings, lambda reading: reading.n_qubits == n_qubits)
    best, *others = _prefer(readings, lambda reading: reading.shape[0] in label_counts)
    for rival in others if fit or normalize else ():
        is_as_usual = rival.packing or rival.complex_parts == best.complex_parts
        if is_as_usual and not np.array_equal(rival.states(), best.states()):
            option = next((o for o in OPTIONS if getattr(rival, o) != getattr(best, o)), "kind")
            raise InputError(
                f"{source} has shape {array.shape}, and could hold {best}, or {rival}. "
                f"Say which with {OPTIONS[option]}."
            )
    if n_qubits not in (None, best.n_qubits):
        halved = best.n_qubits - 1 == n_qubits and not best.states().imag.any()
        hint = f" If these are real and imaginary parts, pass {PARTS_OPTION}." if halved else ""
        raise InputError(
            f"{source} holds states of {best.n_qubits} qubits, but n_qubits (--qubits) is "
            f"{n_qubits}.{hint}"
        )
    return best


def _prefer(readings: list[Reading], condition: Callable[[Reading], bool]) -> list[Reading]:
    return list(filter(condition, readings)) or readings
