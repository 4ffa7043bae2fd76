"""exp(i H) of many 4x4 matrices and its derivative, by scaling and squaring, a gate in each lane.

No eigenvectors are involved, so zero and repeated eigenvalues are no special case.
"""

from math import ceil, log2, sqrt

import numpy as np

from qexpress.engine.jit import inline, kernel
from qexpress.engine.lanes import WIDTH, fill, load, store
from qexpress.support.arrays import Complex, Real

# The series below are exact to rounding for matrices of at most this norm.
_SMALL_NORM = 0.25
_N_TERMS = 12
# Where each 4x4 matrix starts in the workspace.
_A, _E, _K, _X, _T, _SIZE = range(0, 96, 16)


@inline
def _multiply(work: Real, left: int, right: int) -> None:
    """T = left right."""
    for row in range(0, 16, 4):
        a, b = load(work, left + row), load(work, left + row + 1)
        c, d = load(work, left + row + 2), load(work, left + row + 3)
        for j in range(4):
            first = a * load(work, right + j) + b * load(work, right + j + 4)
            value = first + c * load(work, right + j + 8) + d * load(work, right + j + 12)
            store(work, _T + row + j, value)


@inline
def _transposed(entry: int) -> int:
    return 4 * (entry & 3) + (entry >> 2)


@inline
def _copy_in(matrices: Complex, first: int, factor: complex, work: Real, start: int) -> None:
    for lane in range(WIDTH):
        for entry in range(16):
            value = factor * matrices[min(first + lane, len(matrices) - 1), entry >> 2, entry & 3]
            work[start + entry, 0, lane], work[start + entry, 1, lane] = value.real, value.imag


@inline
def _exponential_series(work: Real) -> None:
    """E = exp(A)."""
    for entry in range(16):
        store(work, _E + entry, fill(1 + 0j if entry % 5 == 0 else 0j))
    for term in range(_N_TERMS, 0, -1):
        _multiply(work, _A, _E)
        for entry in range(16):
            one = 1 + 0j if entry % 5 == 0 else 0j
            store(work, _E + entry, one + complex(1 / term) * load(work, _T + entry))


@inline
def _average_series(work: Real) -> None:
    """X = the mean of exp(-s A) K exp(s A) over s in [0, 1]. Here [A, X] = A X + (A X)^†."""
    for entry in range(16):
        store(work, _X + entry, load(work, _K + entry))
    for term in range(_N_TERMS + 2, 1, -1):
        _multiply(work, _A, _X)
        for entry in range(16):
            commutator = load(work, _T + entry) + load(work, _T + _transposed(entry)).conjugate()
            store(work, _X + entry, load(work, _K + entry) - complex(1 / term) * commutator)


@inline
def _double_average(work: Real) -> None:
    """X = (X + E^† X E) / 2, the mean over twice the interval."""
    _multiply(work, _X, _E)
    for entry in range(16):
        store(work, _K + entry, load(work, _T + _transposed(entry)).conjugate())
    _multiply(work, _K, _E)
    for entry in range(16):
        store(work, _X + entry, (0.5 + 0j) * (load(work, _X + entry) + load(work, _T + entry)))


@kernel
def exponentials(hamiltonians: Complex, environments: Complex) -> Complex:
    """exp(i H) if `environments` is empty; else the gradient in H of a loss that has those."""
    results = np.empty_like(hamiltonians)
    entries = hamiltonians.reshape(-1, 16).view(np.float64)
    work = np.empty((_SIZE, 2, WIDTH))
    wants_gradient = len(environments) > 0
    for first in range(0, len(results), WIDTH):
        last, square_norm = min(first + WIDTH, len(results)), _SMALL_NORM**2
        for gate in range(first, last):
            total = 0.0
            for part in entries[gate]:
                total += part * part
            square_norm = max(square_norm, total)
        n_squarings = ceil(log2(min(sqrt(square_norm), 1e15) / _SMALL_NORM))
        _copy_in(hamiltonians, first, 1j / (1 << n_squarings), work, _A)
        _exponential_series(work)
        if wants_gradient:
            _copy_in(environments, first, 1 + 0j, work, _K)
            _average_series(work)
        for _ in range(n_squarings):
            if wants_gradient:
                _double_average(work)
            _multiply(work, _E, _E)
            for entry in range(16):
                store(work, _E + entry, load(work, _T + entry))
        start = _X if wants_gradient else _E
        for gate in range(first, last):
            for entry in range(16):
                parts = work[start + entry, 0, gate - first], work[start + entry, 1, gate - first]
                results[gate, entry >> 2, entry & 3] = complex(*parts)
    return results
