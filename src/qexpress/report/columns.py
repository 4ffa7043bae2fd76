"""A model's outputs as named columns of plain values."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qexpress.support.arrays import Index, Real


def as_columns(values: Real, errors: Real | None, classes: Index | None) -> dict[str, list[Any]]:
    """From (N,) or (N, K) predictions or class probabilities, and their errors if they have any."""
    if classes is None:
        columns = named_columns("prediction", values, None)
    else:
        columns = {"prediction": classes[values.argmax(axis=1)].tolist()}
        columns |= named_columns("probability", values, classes)
    return columns if errors is None else columns | named_columns("standard_error", errors, classes)


def named_columns(name: str, values: Real, classes: Index | None) -> dict[str, list[Any]]:
    """Several columns are told apart by their class, or else by their number."""
    if values.ndim == 1:
        return {name: values.tolist()}
    suffixes = range(values.shape[1]) if classes is None else classes
    return {f"{name}_{s}": v for s, v in zip(suffixes, values.T.tolist(), strict=True)}
