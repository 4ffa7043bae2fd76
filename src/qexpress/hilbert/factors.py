"""Pure and mixed states in one form: rho = sum_r |a_r><a_r|, stored as (N, rank, d) rows a_r."""

import numpy as np

from qexpress.support.arrays import Complex, Real

NEGLIGIBLE_EIGENVALUE = 2e-15
NEGLIGIBLE_IMAGINARY_WEIGHT = 1e-10


def factorise(states: Complex) -> Complex:
    """The factors of (N, d) vectors or (N, d, d) density matrices, of the largest rank there is."""
    if states.ndim == 2:
        return states[:, None]
    if states.shape[1] >= 16 and (factors := _low_rank_factors(states)) is not None:
        return factors
    values, vectors = np.linalg.eigh(states)
    # The square root would turn rounding errors into amplitudes of 1e-8.
    values[values < NEGLIGIBLE_EIGENVALUE] = 0
    rank = int(np.count_nonzero(values, axis=1).max())
    factors = vectors[:, :, -rank:] * np.sqrt(values[:, None, -rank:])
    return np.ascontiguousarray(factors.transpose(0, 2, 1))


def _low_rank_factors(states: Complex) -> Complex | None:
    """By pivoted Cholesky steps, far cheaper than eigenvectors. None if d / 8 are not enough."""
    each, dimension = np.arange(len(states)), states.shape[1]
    factors = np.empty((len(states), 0, dimension), complex)
    left = np.einsum("nii->ni", states).real.copy()
    while left.max() >= NEGLIGIBLE_EIGENVALUE:
        if factors.shape[1] == dimension // 8:
            return None
        pivots, heights = left.argmax(axis=1), left.max(axis=1, keepdims=True)
        known = factors[each, :, pivots].conj()[:, None] @ factors
        heights[heights < NEGLIGIBLE_EIGENVALUE] = np.inf
        rows = (states[each, :, pivots] - known[:, 0]) / np.sqrt(heights)
        factors = np.concatenate([factors, rows[:, None]], axis=1)
        left -= np.abs(rows) ** 2
    # A slightly negative eigenvalue, which rounding can leave, would spoil the steps.
    is_exact = np.abs(factors.mT @ factors.conj() - states).max() < 2 * NEGLIGIBLE_EIGENVALUE
    return factors if is_exact else None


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
