"""Pure and mixed states in one form: rho = sum_r |a_r><a_r|, stored as (N, rank, d) rows a_r."""

import numpy as np

from qexpress.support.arrays import Complex, Real

NEGLIGIBLE_EIGENVALUE = 2e-15
NEGLIGIBLE_IMAGINARY_WEIGHT = 1e-10


def factorise(states: Complex) -> Complex:
    """The factors of (N, d) vectors or (N, d, d) density matrices, of the largest rank there is."""
    if states.ndim == 2:
        return states[:, None]
    values, vectors = np.linalg.eigh(states)
    # The square root would turn rounding errors into amplitudes of 1e-8.
    values[values < NEGLIGIBLE_EIGENVALUE] = 0
    rank = int(np.count_nonzero(values, axis=1).max())
    factors = vectors[:, :, -rank:] * np.sqrt(values[:, None, -rank:])
    return np.ascontiguousarray(factors.transpose(0, 2, 1))


def tensor_power(factors: Complex, replicas: int) -> Complex:
    """The (N, rank**m, d**m) factors of m replicas."""
    power = factors
    for _ in range(replicas - 1):
        outer = power[:, :, None, :, None] * factors[:, None, :, None, :]
        power = outer.reshape(len(factors), power.shape[1] * factors.shape[1], -1)
    return power


def are_real(factors: Complex) -> bool:
    """Whether every density matrix is real; a vector may still have any global phase."""
    return all(
        imaginary_weight(part).max() < NEGLIGIBLE_IMAGINARY_WEIGHT
        for part in (factors[:8], factors)
    )


def imaginary_weight(factors: Complex) -> Real:
    """Tr(rho^2) - Tr(rho rho^T) for each state: twice the squared norm of Im rho."""
    overlaps = np.vecdot(factors[:, :, None], factors[:, None])
    bilinear = factors @ factors.transpose(0, 2, 1)
    return np.asarray((np.abs(overlaps) ** 2 - np.abs(bilinear) ** 2).sum(axis=(1, 2)))
