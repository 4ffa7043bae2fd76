"""The expectations of all 4**n Pauli strings, in n 4**n steps by Walsh-Hadamard transforms."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import linalg

from qexpress.support.arrays import Complex, Index, Real

RADIX = 16
"""The size of the Hadamard matrices that the transform multiplies by."""

_hadamard = cache(linalg.hadamard)


def walsh_hadamard(array: Complex) -> Complex:
    """out[..., z] = sum_b (-1)^(z . b) array[..., b], for a last axis of length 2**n."""
    shape, remaining = array.shape, array.shape[-1]
    while remaining > 1:
        # Transform the lowest bits and rotate them to the top; a full turn restores the order.
        size = min(RADIX, remaining)
        transformed = array.reshape(-1, size) @ _hadamard(size, float)
        array = transformed.reshape(-1, shape[-1] // size, size).mT
        remaining //= size
    return array.reshape(shape)


def squared_pauli_expectations(states: Complex, max_entries: int) -> Iterator[tuple[Index, Real]]:
    """Yield |Tr[X^x Z^z rho]|^2 for all bit masks x and z, a block of masks x at a time.

    Each item is K masks x and (N, K, d) values, by state, x and z, with N K d near `max_entries`.
    """
    bits = np.arange(states.shape[1])
    size = max(1, max_entries // (len(states) * len(bits)))
    # A string's expectation is real or imaginary, so one real transform, of the coherences' real
    # plus imaginary parts, carries both kinds.
    both = states.real + states.imag
    if states.ndim == 2:
        real, imaginary, difference = (
            states.real.copy(),
            states.imag.copy(),
            states.imag - states.real,
        )
    for start in range(0, len(bits), size):
        masks = bits[start : start + size]
        flipped = masks[:, None] ^ bits
        if states.ndim == 3:
            coherences = both[:, bits, flipped]
        else:
            coherences = both[:, None] * real.take(flipped, axis=1)
            coherences += difference[:, None] * imaginary.take(flipped, axis=1)
        yield masks, walsh_hadamard(coherences) ** 2
