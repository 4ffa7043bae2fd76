"""Check labels and sample weights."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qexpress.inputs.arrays import check_finite, is_instance, name_row, to_array, to_complex
from qexpress.support.arrays import Real
from qexpress.support.errors import InputError

# An expectation value computed in complex64 keeps an imaginary part of about 1e-7.
_NEGLIGIBLE_IMAGINARY = 1e-6


def as_labels(labels: Any, n_states: int, *, name: str = "labels") -> Real:
    """Return finite float64 labels: (N,) for one output, even from (N, 1), or (N, n_outputs)."""
    return _real(_per_state(labels, n_states, name), name, "For class names, use QNNClassifier.")


def as_class_labels(labels: Any, n_states: int, *, name: str = "labels") -> NDArray[Any]:
    """Return (N,) labels of any one sortable type, none missing. One-hot rows give 0, 1, ..."""
    classes = _per_state(labels, n_states, name)
    if classes.ndim == 2 and np.isin(classes, (0, 1)).all() and (classes.sum(axis=1) == 1).all():
        return np.asarray(classes.argmax(axis=1))
    if classes.ndim != 1:
        raise InputError(
            f"{name} must hold one class for each state; received shape {classes.shape}. "
            "Several columns must be one-hot: in each row, a single 1 among zeros."
        )
    if classes.dtype.kind in "fc":
        check_finite(classes, name)
    elif classes.dtype.kind in "OU":
        # NumPy turns a NaN in a list of strings into the class "nan", so look at the list itself.
        items = labels if isinstance(labels, list | tuple) else classes.tolist()
        for row, item in enumerate(items):
            if _is_missing(item):
                raise InputError(
                    f"{name_row(name, row)} must name a class; received {item!r}. "
                    "Correct or remove that row."
                )
        try:
            sorted(set(classes.tolist()))
        except TypeError as error:
            raise InputError(f"{name} must all be of one sortable type: {error}.") from error
    return classes


def are_classes(labels: Any, classify: bool | None) -> bool:
    """As the user says; or else whether the labels are text or truth values."""
    if classify is not None:
        return classify
    array = to_array(labels, "labels")
    return array.dtype.kind in "bSU" or (array.size > 0 and isinstance(array.flat[0], str))


def as_weights(weights: Any, n_states: int) -> Real:
    """Return (N,) non-negative weights that sum to 1; equal ones for None."""
    if weights is None:
        return np.full(n_states, 1 / n_states)
    name = "sample_weight"
    array = to_array(weights, name)
    values = _real(_per_state(array if array.ndim else [array] * n_states, n_states, name), name)
    if values.ndim != 1:
        raise InputError(f"{name} must have shape ({n_states},); received {values.shape}.")
    if values.min() < 0:
        row = int(values.argmin())
        raise InputError(f"{name_row(name, row)} must not be negative; received {values[row]:g}.")
    if values.max() == 0:
        raise InputError(f"{name} must have a positive entry; all weights are zero.")
    values = values / values.max()  # So that the sum cannot overflow.
    return np.asarray(values / values.sum())


def _per_state(values: Any, n_states: int, name: str) -> NDArray[Any]:
    """An (N,) array, or (N, K) with K of at least 2."""
    if values is None:
        raise InputError(f"{name} must hold one value for each state; received None.")
    array = np.atleast_1d(to_array(values, name))
    if array.ndim > 2 or 0 in array.shape[1:]:
        raise InputError(f"{name} must have shape (N,) or (N, n_outputs); received {array.shape}.")
    if len(array) != n_states:
        remedy = "Transpose it." if array.shape[-1] == n_states else "Give each state one row."
        raise InputError(
            f"{name} has {len(array):,} rows, in shape {array.shape}, "
            f"but there are {n_states:,} states. {remedy}"
        )
    return array[:, 0] if array.shape[1:] == (1,) else array


def _real(array: NDArray[Any], name: str, remedy: str = "") -> Real:
    if array.dtype.kind not in "biuf":
        array = to_complex(array, name, remedy)
    check_finite(array, name)
    if array.dtype.kind == "c":
        imaginary = np.abs(array.imag).reshape(len(array), -1).max(axis=1)
        row = int(imaginary.argmax())
        if imaginary[row] > _NEGLIGIBLE_IMAGINARY * np.abs(array).max() + 1e-14:
            raise InputError(
                f"{name_row(name, row)} must be real; received {array[row]}. Pass the real part, "
                "the modulus, or the real and imaginary parts as two columns."
            )
    return np.ascontiguousarray(array.real, float)


def _is_missing(item: Any) -> bool:
    if isinstance(item, str):
        return not item.strip()
    if isinstance(item, float | np.floating):
        return bool(np.isnan(item))
    return item is None or is_instance(item, "pandas.api.typing", "NAType", "NaTType")
