"""The expectations of all 4**n Pauli strings, in n 4**n steps by Walsh-Hadamard transforms."""

from collections.abc import Iterator
from functools import cache
from math import prod

import numpy as np
from scipy import linalg

from qexpress.hilbert.qubits import count_qubits, transform_axes
from qexpress.support.arrays import Complex, Index, Real

MAX_RADIX_BITS = 4
"""The transform multiplies by Hadamard matrices on at most this many bits."""

BLOCK_ENTRIES = 2**15
"""About how many complex numbers are transformed at once, so that they stay in the cache."""


def walsh_hadamard(array: Complex) -> Complex:
    """out[..., z] = sum_b (-1)^(z . b) array[..., b], for a last axis of length 2**n."""
    columns = array.reshape(-1, array.shape[-1]).T
    return transform_axes(columns, _hadamards(len(columns))).reshape(array.shape)


@cache
def _hadamards(length: int) -> list[Real]:
    """The fewest Hadamard matrices, of about one size, whose tensor product has this length."""
    n_bits = count_qubits(length)
    count = -(-n_bits // MAX_RADIX_BITS)
    return [linalg.hadamard(2 ** ((n_bits + k) // count), float) for k in range(count)]


def squared_pauli_expectations(matrices: Complex) -> Iterator[tuple[Index, Real]]:
    """Yield Tr[P rho]^2 for all Pauli strings P and (N, d, d) density matrices, in blocks.

    Each item is (K, M) bit masks of the qubits on which strings act, and (K, 2 N, M) values.
    Rows 2 i and 2 i + 1 belong to state i, and hold two strings with that mask, or one and a zero.
    """
    # With the states last, gathering an entry of every state is one contiguous copy.
    entries = np.ascontiguousarray(np.moveaxis(matrices, 0, -1), complex)
    for flips, rows in _flips_and_rows(len(entries), len(matrices)):
        coherences = entries[rows[:, None], rows[:, None] ^ flips]
        if flips[0]:
            coherences *= 2
        # The real parts give the strings with an even number of Ys, and the imaginary the odd.
        values = transform_axes(coherences.view(float), _hadamards(len(rows)))
        yield (
            flips[:, None] | rows,
            np.square(values, out=values).reshape(len(flips), -1, len(rows)),
        )


def sum_of_fourth_powers(vectors: Complex) -> Real:
    """(N,): the sum of <psi|P|psi>^4 over all Pauli strings P, for (N, d) vectors.

    It is d sum_(x,y) |sum_b psi[b] psi[b^x] psi[b^y] psi[b^x^y]|^2, which is symmetric in x, y
    and x ^ y. One of those three leaves qubit 0 alone, so only half of the x are needed. With
    F and G for psi^T P psi on the two halves of psi, the sum is then over the strings on the
    other qubits, of 2 |F^2 + G^2|^2 + 24 |F G|^2.
    """
    halves = np.ascontiguousarray(vectors.T, complex).reshape(2, -1, len(vectors))
    total = np.zeros(2 * len(vectors))
    # Fresh arrays of this size would cost a page fault for every few hundred entries.
    buffers = np.empty((2, max(BLOCK_ENTRIES, halves.size)), complex)
    for flips, rows in _flips_and_rows(halves.shape[1], halves[:, 0].size):
        shape = (2, len(rows), len(flips), len(vectors))
        forms, spare = (buffer[: prod(shape)].reshape(shape) for buffer in buffers)
        halves.take(rows[:, None] ^ flips, axis=1, out=forms, mode="clip")
        forms *= halves.take(rows, axis=1)[:, :, None]
        # Transforming each axis where it stands keeps real and imaginary parts together.
        n_done = 2
        for hadamard in _hadamards(len(rows)):
            source, out = (a.view(float).reshape(n_done, len(hadamard), -1) for a in (forms, spare))
            np.matmul(hadamard, source, out=out)
            forms, spare, n_done = spare, forms, n_done * len(hadamard)
        first, second = forms
        sums = 24 * _summed_squares(np.multiply(first, second, out=spare[0]))
        forms *= forms
        first += second
        sums += 2 * _summed_squares(first)
        # Each row stands for two equal ones, which doubles F and G.
        total += (16 if flips[0] else 1) * sums.sum(axis=0)
    return total[::2] + total[1::2]


def _summed_squares(array: Complex) -> Real:
    """Over the first of three axes, with real and imaginary parts apart and in turn."""
    return np.asarray(np.einsum("ijk,ijk->jk", array.view(float), array.view(float)))


def _flips_and_rows(dimension: int, n_states: int) -> Iterator[tuple[Index, Index]]:
    """Blocks of masks x, and the rows b of the entries rho[b, b ^ x] that X^x Z^z needs.

    Row b ^ x follows from row b, so those without x's highest bit count for both.
    """
    bits = np.arange(dimension)
    yield bits[:1], bits
    size = max(1, 2 * BLOCK_ENTRIES // (n_states * dimension))
    for highest in 1 << np.arange(dimension.bit_length() - 1):
        rows, flips = bits[bits & highest == 0], bits[highest : 2 * highest]
        for start in range(0, highest, size):
            yield flips[start : start + size], rows
