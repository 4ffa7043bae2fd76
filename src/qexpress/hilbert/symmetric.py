"""The symmetric subspace of m replicas, in the basis of sorted index tuples."""

from functools import lru_cache
from itertools import combinations_with_replacement
from math import comb

import numpy as np
from scipy import sparse

from qexpress.support.arrays import Complex, Index, Real


def symmetric_dimension(dimension: int, replicas: int) -> int:
    """C(d + m - 1, m): Eq. 11 for two replicas, and Eq. 12 for three."""
    return comb(dimension + replicas - 1, replicas)


@lru_cache(maxsize=16)
def _occupations(dimension: int, replicas: int) -> tuple[Index, Real]:
    """The (d0, m) sorted index tuples in lexical order, and how many orderings each has."""
    tuples = np.array(list(combinations_with_replacement(range(dimension), replicas)), int)
    orderings = np.ones(len(tuples))
    for slot in range(replicas):
        orderings *= (slot + 1) / (tuples[:, : slot + 1] == tuples[:, [slot]]).sum(axis=1)
    return tuples, orderings


def _position(tuples: Index, dimension: int) -> Index:
    """Which basis vector each index tuple, in any order, belongs to."""
    replicas = tuples.shape[-1]
    place = dimension ** np.arange(replicas)[::-1]
    return np.asarray(
        np.searchsorted(_occupations(dimension, replicas)[0] @ place, np.sort(tuples) @ place)
    )


@lru_cache(maxsize=16)
def symmetric_basis(dimension: int, replicas: int) -> sparse.csr_array:
    """The (d**m, d0) real orthonormal basis of the symmetric subspace."""
    tuples = np.indices((dimension,) * replicas).reshape(replicas, -1).T
    columns = _position(tuples, dimension)
    entries = _occupations(dimension, replicas)[1][columns] ** -0.5
    return sparse.csr_array((entries, columns, np.arange(len(tuples) + 1)))


def symmetric_power(vectors: Complex, replicas: int) -> Complex:
    """The (N, d0) coordinates of each row's m-fold tensor power in `symmetric_basis`."""
    tuples, orderings = _occupations(vectors.shape[1], replicas)
    power = np.sqrt(orderings) * vectors.take(tuples[:, 0], axis=1)
    for slot in range(1, replicas):
        power *= vectors.take(tuples[:, slot], axis=1)
    return power


@lru_cache(maxsize=16)
def trace_out_replica(dimension: int, replicas: int) -> sparse.csr_array:
    """The partial trace from m symmetric replicas to m - 1, as a matrix on flattened operators.

    It is A -> sum_i a_i A a_i^T / m, where a_i removes one excitation from level i.
    """
    fewer, _ = _occupations(dimension, replicas - 1)
    levels = np.arange(dimension)[None, :, None]
    rest = np.broadcast_to(fewer[:, None], (len(fewer), dimension, replicas - 1))
    grown = np.concatenate([rest, np.broadcast_to(levels, (*rest.shape[:2], 1))], axis=2)
    position = _position(grown, dimension)
    amplitude = np.sqrt((grown == levels).sum(axis=2) / replicas)
    size = symmetric_dimension(dimension, replicas)
    entries = (amplitude[:, None] * amplitude).ravel()
    columns = (position[:, None] * size + position).ravel()
    starts = np.arange(0, len(entries) + 1, dimension)
    return sparse.csr_array((entries, columns, starts), shape=(len(fewer) ** 2, size**2))
