"""What a file holds, before its values are checked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qexpress.batches.mps import MPS
from qexpress.batches.shadows import Shadows

Keys = dict[str, NDArray[Any]]
"""The columns that could identify rows, by name in lower case. An unnamed first one is ""."""


@dataclass(frozen=True)
class Contents:
    """The states of a file in the shape that they were saved in, and the way to its labels."""

    states: NDArray[Any] | list[MPS] | Shadows
    # Called only if the user brings no other labels, so that a bad label column does no harm.
    read_labels: Callable[[], NDArray[Any]] | None = None
    read_keys: Callable[[], Keys] = dict
    kind: str | None = None  # "vectors" or "matrices", where a name says so.
    guessed_labels: str = ""  # Their name, if nothing but their length suggests they are labels.
    states_in: str | None = None  # "rows", where the file leaves no doubt.
    may_be_parts: bool = False  # Plain numbers that could also be real and imaginary parts.
    unused: tuple[str, ...] = ()


def counts_rows(values: Any) -> bool:
    """Whether values run 0, 1, 2, ... or 1, 2, 3, ..."""
    return any(np.array_equal(values, np.arange(len(values)) + start) for start in (0, 1))


def could_be_labels(values: NDArray[Any]) -> bool:
    """Whether a vector holds real numbers or classes, rather than a name for each row."""
    if values.dtype.kind == "U":
        return "" not in values and 1 < len(set(values[1:])) <= len(set(values)) < len(values)
    return bool(np.isfinite(values).all() and not values.imag.any())
