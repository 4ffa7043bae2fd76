"""The ways in which an array can hold states, and how well its values fit each."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qexpress.hilbert.qubits import count_qubits
from qexpress.inputs.arrays import is_qubit_dimension
from qexpress.inputs.norms import rounding_tolerance, row_norms

_SAMPLE_ENTRIES = 2**17
_ROUGH_TRACE, _ROUGH_SKEW = 0.05, 0.01
_Parts = tuple[NDArray[Any], ...]


@dataclass(frozen=True)
class Reading:
    """One way to read an array. It holds views, so nothing is copied until it is chosen."""

    parts: _Parts  # (N, d) or (N, d, d) values, or their real and their imaginary parts.
    states_in: str
    complex_parts: str | None
    packing: str = ""  # "flattened" or "stacked", for matrices in a 2-D array.

    @property
    def shape(self) -> tuple[int, ...]:
        return self.parts[0].shape

    @property
    def n_qubits(self) -> int:
        return count_qubits(self.shape[1])

    @property
    def kind(self) -> str:
        return "vectors" if len(self.shape) == 2 else "matrices"

    def __str__(self) -> str:
        what = "vectors" if self.kind == "vectors" else f"{self.packing} density matrices".strip()
        parts = f", with Re and Im in {self.complex_parts}" if self.complex_parts else ""
        return f"{what} in {self.states_in}{parts}"

    def states(self, count: int | None = None) -> NDArray[Any]:
        """The first `count` states, or all, with unchecked values."""
        if len(self.parts) == 1:
            return self.parts[0][:count]
        states = self.parts[0][:count].astype(complex)
        states.imag = self.parts[1][:count]
        return states

    @cached_property
    @np.errstate(all="ignore")
    def fit(self) -> int:
        """2 if all are states, 1 if most roughly are, else 0. One bad row must not sway it."""
        count = max(3, _SAMPLE_ENTRIES // self.parts[0][0].size)
        tolerance = rounding_tolerance(self.parts[0][0].size)
        if self.kind == "vectors":
            errors = np.abs(row_norms(self.states(count)) - 1)
            close = errors <= tolerance
        else:
            errors = np.abs(np.einsum("nii->n", self.parts[0][:count]) - 1)
            close = errors < _ROUGH_TRACE
            if close.mean() > 0.5:
                sample = self.states(count).astype(complex, copy=False)
                skew = np.abs(sample - sample.conj().mT).max(axis=(1, 2))
                errors, close = np.maximum(errors, skew), close & (skew < _ROUGH_SKEW)
        return int(close.mean() > 0.5) + int(errors.max() <= tolerance)


def all_readings(array: NDArray[Any], complex_parts: str | None = None) -> Iterator[Reading]:
    """Every reading that has the shape of states, the most usual first."""
    if array.ndim == 3 and 1 in array.shape[1:]:  # A stack of kets, or of one-row matrices.
        array = array.reshape(len(array), -1)
    batches = {"rows": array, "columns": np.moveaxis(array, -1, 0)}
    wholes = [Reading((batch,), axis, None) for axis, batch in batches.items()]
    if not (np.iscomplexobj(array) and (array[0].imag.any() or array.imag.any())):
        wholes += [r for axis, batch in batches.items() for r in _with_parts(batch.real, axis)]
    for whole in (w for w in wholes if complex_parts in (None, w.complex_parts)):
        # A row of parts has the norm of its vector, so only the user can say that it is one.
        is_halved = array.ndim == 2 and whole.shape[1] < batches[whole.states_in].shape[1]
        vectors = [] if is_halved and not complex_parts else [whole]
        for reading in (*vectors, *_as_matrices(whole)):
            if is_qubit_dimension(side := reading.shape[1]) and reading.shape[2:] in ((), (side,)):
                yield reading


def other_layout(array: NDArray[Any]) -> str:
    """Advice for an array that holds states in a shape of its own, or nothing."""
    for reading in all_readings(array):
        if reading.fit and (reading.states_in == "columns" or reading.packing):
            return (
                f"It seems to hold {reading}: transpose or reshape it to (N, d) or (N, d, d), as "
                "in rho[None] for one matrix. For a file, see --kind and --states-in."
            )
    return ""


def rescaling_advice(batch: NDArray[Any]) -> str:
    """What to do about wrong norms or traces. Rescaling would hide any other cause."""
    if layout := other_layout(batch):
        return layout
    if len(batch) > 2 and np.allclose(batch[:-1].sum(axis=0), batch[-1], atol=1e-3):
        return "The last row is the total of the others: remove it."
    if (batch.real >= 0).all() and batch.ndim == 2 and np.allclose(batch.sum(1), 1, atol=1e-3):
        return "Each row sums to 1, as probabilities do. Pass amplitudes."
    return "To rescale each state, divide it by that, or read with normalize=True (--normalize)."


def _with_parts(batch: NDArray[Any], axis: str) -> Iterator[Reading]:
    if batch.ndim == 2 and batch.shape[1] % 2 == 0:
        yield Reading((batch[:, ::2], batch[:, 1::2]), axis, "pairs")
        yield Reading(tuple(np.hsplit(batch, 2)), axis, "blocks")
    # An axis of length 2 can hold the parts: [re, im] for each amplitude, or for each state.
    if batch.ndim == 2 and len(batch) == 2 and axis == "columns":
        yield Reading((batch[:1], batch[1:]), axis, "pairs")
    if batch.ndim > 2 and axis == "rows":
        if batch.shape[-1] == 2:
            yield Reading((batch[..., 0], batch[..., 1]), axis, "pairs")
        if batch.shape[1] == 2:
            yield Reading((batch[:, 0], batch[:, 1]), axis, "blocks")


def _as_matrices(whole: Reading) -> Iterator[Reading]:
    """One matrix in each row, or each matrix in d rows."""
    count, width = whole.shape[:2]
    for packing, side in (("flattened", isqrt(width)), ("stacked", width)):
        fits = side**2 == width if packing == "flattened" else count % width == 0
        if fits and len(whole.shape) == 2:
            parts = tuple(part.reshape(-1, side, side) for part in whole.parts)
            if packing == "stacked" and whole.states_in == "columns":
                parts = tuple(part.mT for part in parts)
            yield Reading(parts, whole.states_in, whole.complex_parts, packing)
