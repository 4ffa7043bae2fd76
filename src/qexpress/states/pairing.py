"""Two states as one input."""

from typing import Any

import numpy as np

from qexpress.inputs.states import as_states
from qexpress.states.ensembles import require_states
from qexpress.support.arrays import Complex
from qexpress.support.errors import InputError


def pairs(a: Any, b: Any) -> Complex:
    """The tensor products a[l] (x) b[l], with a's qubits first.

    They are vectors if both batches are, and otherwise density matrices.

    Args:
        a: N states of dimension d_a, as (N, d_a) vectors or (N, d_a, d_a) density matrices.
        b: N states of dimension d_b, likewise.

    Returns:
        (N, d) vectors or (N, d, d) density matrices, with d = d_a d_b.

    Raises:
        InputError: The two hold different numbers of states.
        TooLargeError: The result does not fit in memory.

    Example:
        >>> pairs([[1, 0]], [[0, 1]]).real
        array([[0., 1., 0., 0.]])
    """
    first, second = as_states(a, name="a"), as_states(b, name="b")
    if len(first) != len(second):
        raise InputError(
            f"a and b must hold the same number of states; received {len(first):,} and "
            f"{len(second):,}. Give each state in a one partner in b."
        )
    dimension, n_axes = first.shape[1] * second.shape[1], max(first.ndim, second.ndim) - 1
    require_states(len(first), dimension**n_axes)
    if n_axes == 1:
        products = first[:, :, None] * second[:, None]
    else:
        products = _as_density(first)[:, :, None, :, None] * _as_density(second)[:, None, :, None]
    return np.reshape(products, (len(first), *[dimension] * n_axes))


def _as_density(states: Complex) -> Complex:
    return states if states.ndim == 3 else states[:, :, None] * states[:, None].conj()
