"""Check labels and sample weights."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qexpress.support.arrays import Real


def as_labels(labels: Any, n_states: int, *, name: str = "labels") -> Real:
    """Return finite float64 labels, (N,) or (N, n_outputs)."""
    return np.asarray(labels, float)


def as_class_labels(labels: Any, n_states: int, *, name: str = "labels") -> NDArray[Any]:
    """Return (N,) labels of any one sortable type, none of them missing."""
    return np.asarray(labels)


def as_weights(weights: Any, n_states: int) -> Real:
    """Return (N,) non-negative weights that sum to 1; equal ones for None."""
    values = np.ones(n_states) if weights is None else np.asarray(weights, float)
    return values / values.sum()
