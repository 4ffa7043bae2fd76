"""Counting, reordering and transforming the qubits of an array's axis."""

from collections.abc import Iterable, Sequence

import numpy as np

from qexpress.support.arrays import Complex


def count_qubits(dimension: int) -> int:
    """n, for a dimension of 2**n."""
    return int(dimension).bit_length() - 1


def permute_qubits(array: Complex, order: Sequence[int], axis: int) -> Complex:
    """Reorder the qubits that index `axis`: new qubit i is old qubit `order[i]`."""
    if list(order) == sorted(order):
        return array
    axis %= array.ndim
    before, after = int(np.prod(array.shape[:axis])), int(np.prod(array.shape[axis + 1 :]))
    tensor = array.reshape(before, *[2] * len(order), after)
    return tensor.transpose(0, *(1 + qubit for qubit in order), -1).reshape(array.shape)


def transform_axes(array: Complex, matrices: Iterable[Complex]) -> Complex:
    """Multiply the leading axes by one matrix each: (a, b, ..., K) becomes (K, a', b', ...).

    Only the order of the entries counts, so the caller reshapes the result.
    """
    for matrix in matrices:
        # One product transforms the first axis and moves it to the end, with no copy.
        array = array.reshape(len(matrix), -1).T @ matrix
    return array
