"""Turn anything array-like into a NumPy array, without importing the library it came from."""

import reprlib
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qexpress.support.arrays import COMPLEX_BYTES, Complex
from qexpress.support.errors import InputError
from qexpress.support.memory import require_memory


def is_instance(value: Any, module: str, *classes: str) -> bool:
    """Whether `value` is one of a module's classes. It cannot be, if nobody has imported them."""
    loaded = sys.modules.get(module)
    return loaded is not None and any(
        isinstance(value, getattr(loaded, name, ())) for name in classes
    )


def to_array(value: Any, name: str) -> NDArray[Any]:
    """Return `value` as a dense array of whatever type it holds; an array is not copied."""
    if type(value) is np.ndarray:
        return value
    if is_instance(value, "scipy.sparse", "sparray", "spmatrix"):
        require_memory(
            COMPLEX_BYTES * int(np.prod(value.shape, dtype=float)),
            f"A dense copy of {name}, of shape {value.shape},",
            "Pass fewer or smaller states.",
        )
        return np.asarray(value.toarray())
    if is_instance(value, "numpy.ma", "MaskedArray") and np.ma.is_masked(value):
        row = np.argwhere(np.atleast_1d(value.mask))[0, 0]
        raise InputError(f"{name}[{row}] is masked. Remove the masked rows, or fill them.")
    try:
        if is_instance(value, "torch", "Tensor"):
            # `force` detaches the tensor, brings it to the CPU and applies a lazy conjugation.
            value = value.to_dense().numpy(force=True)
        return np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} must be a rectangular array of numbers: {error}") from error


def to_complex(value: Any, name: str, remedy: str = "") -> Complex:
    """Return `value` as a C-contiguous complex128 array with at least one axis."""
    array = to_array(value, name)
    try:
        if array.dtype.kind not in "mM":
            return np.ascontiguousarray(array, complex)
    except (TypeError, ValueError, OverflowError):
        for position, item in np.ndenumerate(array.astype(object)):
            try:
                complex(item)
            except (TypeError, ValueError, OverflowError):
                where = f"{name}[{position[0]}]" if position else name
                raise InputError(
                    f"{where} must be numeric; received {reprlib.repr(item)}. {remedy}".rstrip()
                ) from None
    raise InputError(f"{name} must be numeric; received {array.dtype}. {remedy}".rstrip())


def check_finite(array: NDArray[Any], name: str) -> None:
    """Name the first row of `array` that holds NaN or an infinity, if any does."""
    finite = np.isfinite(array)
    if not finite.all():
        position = np.unravel_index(finite.argmin(), array.shape)
        kind = "NaN or a missing value" if np.isnan(array[position]) else "an infinity"
        raise InputError(
            f"{name_row(name, int(position[0]))} must be finite; it holds {kind}. "
            "Correct or remove that row."
        )


def name_row(name: str, row: int) -> str:
    """A row as both Python and a spreadsheet count it."""
    return f"{name}[{row}] (row {row + 1}, counting from 1)"


def is_qubit_dimension(dimension: int) -> bool:
    """Whether `dimension` is 2**n for some n of at least 1."""
    return dimension >= 2 and dimension & (dimension - 1) == 0
