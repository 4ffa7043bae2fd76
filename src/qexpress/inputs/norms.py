"""How far rounding can move the norm of a state."""

from math import sqrt

import numpy as np

from qexpress.support.arrays import Complex, Real

EXACT = 1e-14
"""A norm or a trace this close to 1 is left as it is."""

PRINTED_ERROR = 5e-5
"""The largest error in a number printed with four decimals."""


def rounding_tolerance(dimension: int) -> float:
    """The most that printing four digits can change the norm of a state of this dimension.

    Four significant digits change it by at most 5e-4. Four decimals move each of its 2d real
    parts by at most 5e-5, which a uniform superposition nearly attains.
    """
    return min(10 * PRINTED_ERROR + PRINTED_ERROR * sqrt(2 * dimension), 0.1)


def row_norms(vectors: Complex) -> Real:
    """The (N,) norms of (N, d) vectors, in one pass over a C-contiguous complex128 array."""
    parts = np.ascontiguousarray(vectors, complex).view(float)
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", parts, parts)))
