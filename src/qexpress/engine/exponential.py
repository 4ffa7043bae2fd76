"""exp(i H) of many 4x4 matrices and its derivative, by scaling and squaring, a gate in each lane.

No eigenvectors are involved, so zero and repeated eigenvalues are no special case.
"""

from math import ceil, factorial, log2, sqrt

import numpy as np

from qexpress.engine.jit import inline, kernel
from qexpress.engine.lanes import WIDTH, gather, load, scatter, store
from qexpress.support.arrays import Complex, Real

# The series below are exact to rounding for matrices of at most this norm.
_SMALL_NORM = 0.25
_N_TERMS = 12
_RECIPROCALS = np.array([1 / factorial(k) for k in range(_N_TERMS + 1)], complex)
# Where each 4x4 matrix starts in the workspace.
# As NumPy's integers they are no literals, for each of which Numba would compile a helper anew.
_A, _E, _K, _X, _T, _SIZE = np.arange(0, 96, 16)


@inline
def _multiply(work: Real, left: np.intp, right: np.intp, target: np.intp) -> None:
    """A column at a time, so the target may be the right factor."""
    for j in range(4):
        a, b = load(work, right + j), load(work, right + j + 4)
        c, d = load(work, right + j + 8), load(work, right + j + 12)
        for row in range(0, 16, 4):
            first = load(work, left + row) * a + load(work, left + row + 1) * b
            value = first + load(work, left + row + 2) * c + load(work, left + row + 3) * d
            store(work, target + row + j, value)


@inline
def _transposed(entry: int) -> int:
    return 4 * (entry & 3) + (entry >> 2)


@inline
def _exponential_series(work: Real) -> None:
    """E = exp(A), by Horner's rule."""
    for entry in range(16):
        store(work, _E + entry, _RECIPROCALS[_N_TERMS] * load(work, _A + entry))
    for term in range(_N_TERMS - 1, -1, -1):
        for entry in range(0, 16, 5):
            store(work, _E + entry, _RECIPROCALS[term] + load(work, _E + entry))
        if term:
            _multiply(work, _A, _E, _E)


@inline
def _average_series(work: Real) -> None:
    """X = the mean of exp(-s A) K exp(s A) over s in [0, 1]. Here [A, X] = A X + (A X)^†."""
    for entry in range(16):
        store(work, _X + entry, _RECIPROCALS[_N_TERMS] * load(work, _K + entry))
    for term in range(_N_TERMS - 1, 0, -1):
        _multiply(work, _A, _X, _X)
        for row in range(4):
            for column in range(row + 1):
                entry, mirror = 4 * row + column, 4 * column + row
                commutator = load(work, _X + entry) + load(work, _X + mirror).conjugate()
                value = _RECIPROCALS[term] * load(work, _K + entry) - commutator
                store(work, _X + mirror, value.conjugate())
                store(work, _X + entry, value)


@inline
def _double_average(work: Real) -> None:
    """X = X + E^† X E: twice the mean over twice the interval."""
    _multiply(work, _X, _E, _T)
    for entry in range(16):
        store(work, _K + entry, load(work, _T + _transposed(entry)).conjugate())
    _multiply(work, _K, _E, _T)
    for entry in range(16):
        store(work, _X + entry, load(work, _X + entry) + load(work, _T + entry))


@kernel
def exponentials(hamiltonians: Complex, environments: Complex) -> Complex:
    """exp(i H) if `environments` is empty; else the gradient in H of a loss that has those."""
    results = np.empty_like(hamiltonians)
    # Aligned to a cache line, which no vector then straddles.
    storage = np.empty(_SIZE * 2 * WIDTH + 8)
    work = storage[-np.intp(storage.ctypes.data) % 64 // 8 :]
    starts = np.empty(WIDTH, np.intp)
    wants_gradient = len(environments) > 0
    for first in range(0, len(results), WIDTH):
        square_norm = _SMALL_NORM**2
        for lane in range(WIDTH):
            gate, total = min(first + lane, len(results) - 1), 0.0
            for entry in range(16):
                value = hamiltonians[gate, entry >> 2, entry & 3]
                total += value.real**2 + value.imag**2
            starts[lane], square_norm = 16 * gate, max(square_norm, total)
        n_squarings = ceil(log2(min(sqrt(square_norm), 1e15) / _SMALL_NORM))
        shrink = complex(1 / (1 << n_squarings))
        for entry in range(16):
            store(work, _A + entry, 1j * shrink * gather(hamiltonians, starts, entry))
        _exponential_series(work)
        if wants_gradient:
            for entry in range(16):
                store(work, _K + entry, shrink * gather(environments, starts, entry))
            _average_series(work)
        for remaining in range(n_squarings - 1, -1, -1):
            if wants_gradient:
                _double_average(work)
            if remaining or not wants_gradient:
                for entry in range(16):
                    store(work, _T + entry, load(work, _E + entry))
                _multiply(work, _T, _E, _E)
        for entry in range(16):
            scatter(results, starts, entry, load(work, (_X if wants_gradient else _E) + entry))
    return results
