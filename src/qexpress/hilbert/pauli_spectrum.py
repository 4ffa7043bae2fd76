"""The expectations of all 4**n Pauli strings, in n 4**n steps by Walsh-Hadamard transforms."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import linalg

from qexpress.support.arrays import Complex, Index, Real

RADIX = 16
"""The size of the Hadamard matrices that the transform multiplies by."""

BLOCK_ENTRIES = 2**15
"""About how many entries of density matrices are transformed at once."""

_hadamard = cache(linalg.hadamard)


def walsh_hadamard(array: Complex) -> Complex:
    """out[..., z] = sum_b (-1)^(z . b) array[..., b], for a last axis of length 2**n."""
    return _transform_columns(array.reshape(-1, array.shape[-1]).T).reshape(array.shape)


def _transform_columns(columns: Complex) -> Complex:
    """The transforms of (2**n, K) columns, as (K, 2**n) rows."""
    length = remaining = len(columns)
    while remaining > 1:
        # One product transforms the highest bits and moves them to the end, with no copy.
        size = min(RADIX, remaining)
        columns = columns.reshape(size, -1).T @ _hadamard(size, float)
        remaining //= size
    return columns.reshape(-1, length)


def squared_pauli_expectations(states: Complex) -> Iterator[tuple[Index, Real]]:
    """Yield Tr[P rho]^2 for all Pauli strings P, in blocks that fit the cache.

    Each item is (K, M) bit masks of the qubits on which strings act, and (K, 2 N, M) values.
    Rows 2 i and 2 i + 1 belong to state i, and hold two strings with that mask, or one and a zero.
    """
    # With the states last, gathering an entry of every state is one contiguous copy.
    entries = np.ascontiguousarray(np.moveaxis(states, 0, -1), complex)
    doubled = 2 * entries.conj() if states.ndim == 2 else None
    for flips, rows in _flips_and_rows(states.shape[1], len(states)):
        partners = rows[:, None] ^ flips
        if doubled is None:
            coherences = 2 * entries[rows[:, None], partners]
        else:
            coherences = doubled.take(partners, axis=0)
            coherences *= entries.take(rows, axis=0)[:, None]
        if not flips[0]:
            coherences /= 2
        # The real parts give the strings with an even number of Ys, and the imaginary the odd.
        values = _transform_columns(coherences.view(float).reshape(len(rows), -1))
        yield (
            flips[:, None] | rows,
            np.square(values, out=values).reshape(len(flips), -1, len(rows)),
        )


def _flips_and_rows(dimension: int, n_states: int) -> Iterator[tuple[Index, Index]]:
    """Blocks of masks x, and the rows b of the entries rho[b, b ^ x] that X^x Z^z needs.

    Rows b and b ^ x hold conjugate entries, so those without x's highest bit count for both.
    """
    bits = np.arange(dimension)
    yield bits[:1], bits
    size = max(1, 2 * BLOCK_ENTRIES // (n_states * dimension))
    for highest in 1 << np.arange(dimension.bit_length() - 1):
        rows, flips = bits[bits & highest == 0], bits[highest : 2 * highest]
        for start in range(0, highest, size):
            yield flips[start : start + size], rows
