"""The chance that two replicas of a pure state pass a swap test on every qubit.

It is the squared norm of the part of psi (x) psi in which each qubit's two replicas are symmetric.
That part has only 3**n amplitudes, which its overlaps with 3**n product states determine. Each of
those is the square of an overlap with psi.
"""

from collections import defaultdict
from functools import cache, reduce
from itertools import product
from operator import iadd

import numpy as np

from qexpress.hilbert.qubits import count_qubits, transform_axes
from qexpress.support.arrays import Complex, Real

CACHED_QUBITS = 8
"""The last qubits, whose 3**n amplitudes fit the cache. Any before them are taken term by term."""

BLOCK_ENTRIES = 2**14

_ANGLES = np.pi / 3 * np.arange(3)
_PROBES = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])
"""(2, 3): three states of one qubit, spread evenly so that inverting loses no digits."""

_TO_AMPLITUDES = np.linalg.inv([_PROBES[0] ** 2, 2**0.5 * _PROBES.prod(axis=0), _PROBES[1] ** 2])
"""(3, 3): from a symmetric pair's overlaps with doubled probes, to 00, (01 + 10) / sqrt(2), 11."""


def chance_to_pass(vectors: Complex) -> Real:
    """(N,) chances for (N, 2**n) vectors. Each is the mean purity of all subsets of the qubits."""
    n_qubits = count_qubits(vectors.shape[1])
    n_last = min(n_qubits, CACHED_QUBITS)
    probes, to_amplitudes = (_in_pairs(matrix, n_last) for matrix in (_PROBES, _TO_AMPLITUDES))
    step, chances = max(1, BLOCK_ENTRIES // 3**n_last), np.zeros(len(vectors))
    for start in range(0, len(vectors), step):
        chunk = vectors[start : start + step]
        columns = chunk.reshape(len(chunk), -1, 2**n_last).T
        overlaps = transform_axes(columns, probes).reshape(-1, len(chunk), 3**n_last)
        for pairs in _symmetric_terms(n_qubits - n_last):
            doubled = reduce(iadd, (overlaps[left] * overlaps[right] for left, right in pairs))
            parts = np.ascontiguousarray(doubled.T).view(float)
            amplitudes = transform_axes(parts, to_amplitudes).reshape(len(chunk), -1)
            chances[start : start + step] += np.vecdot(amplitudes, amplitudes) / len(pairs)
    return chances


def _in_pairs(matrix: Real, n_qubits: int) -> list[Real]:
    """One qubit's matrix on every qubit. A product on two at a time is the quickest."""
    return [np.kron(matrix, matrix)] * (n_qubits // 2) + [matrix] * (n_qubits % 2)


@cache
def _symmetric_terms(n_qubits: int) -> list[list[tuple[int, int]]]:
    """For each symmetric basis state, the indices in the two replicas of the terms that it sums."""
    terms = defaultdict(list)
    for left, right in product(range(2**n_qubits), repeat=2):
        terms[left & right, left | right].append((left, right))
    return list(terms.values())
