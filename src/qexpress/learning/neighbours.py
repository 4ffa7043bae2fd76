"""New states like a task's own, on which to compare a circuit with a learned operator.

A circuit that agrees with the operator on a few training states may do anything between them. So
each drawn state is a sample, moved about as far as its nearest neighbours are, along a random sum
of the directions towards them. States along a few couplings stay close to their family, and random
states become random again.
"""

import numpy as np
from scipy import linalg

from qexpress.batches.base import Batch
from qexpress.hilbert.hermitian import adjoint
from qexpress.hilbert.samples import overlaps
from qexpress.learning.spaces import Space
from qexpress.support.arrays import Complex, Real
from qexpress.support.threads import matmul
from qexpress.support.tolerances import GRAM_RESOLUTION, ROUNDING

N_NEIGHBOURS = 6
MAX_BOOST = 4.0


def states_between(factors: Complex, count: int, rng: np.random.Generator) -> Complex:
    """(count, rank, d) factors, from those of distinct states."""
    similar = overlaps(factors, factors)
    distances = similar.diagonal() - 2 * similar
    np.fill_diagonal(distances, np.inf)
    n_near = max(1, min(N_NEIGHBOURS, len(factors) - 1))
    nearest = np.argsort(distances, axis=1)[:, :n_near]
    rows = rng.permutation(max(count, len(factors)))[:count] % len(factors)
    steps, angles = np.zeros((count, *factors.shape[1:]), complex), []
    for others in (factors[column] for column in nearest.T):
        # Uhlmann's rotation brings the neighbour's factors closest. For vectors it is a phase.
        left, cosines, right = np.linalg.svd(factors @ adjoint(others))
        cosine = cosines.sum(axis=1)[:, None, None]
        tangents = left @ right @ others - cosine * factors
        angles.append(np.arctan2(sine := _norms(tangents), cosine))
        steps += rng.normal(size=(count, 1, 1)) * (tangents / sine)[rows]
    lengths = _norms(steps)
    turns = np.minimum(np.mean(angles[:2], axis=0)[rows] * lengths / np.sqrt(n_near), np.pi / 2)
    drawn = np.cos(turns) * factors[rows] + np.sin(turns) * steps / lengths
    return np.asarray(drawn / _norms(drawn))


def novelty_weights(space: Space, samples: Batch, drawn: Batch, ridge: float) -> Real:
    """Weights under which the drawn states are as novel, on average, as a sample that is left out.

    A state's novelty is the mean square there of a random operator that vanishes on the samples, as
    a circuit's difference from its teacher does. Drawn states that have strayed from a thin family
    are far more novel than real ones, and among random states they are somewhat less so.

    Args:
        ridge: The square of what counts as vanishing, over that of the operator's norm.
    """
    kernel, cross = space.kernel(samples, samples), space.kernel(samples, drawn)
    ridge = max(ridge, 100 * GRAM_RESOLUTION * len(kernel))
    root = linalg.inv(linalg.cholesky(kernel + ridge * np.eye(len(kernel)), lower=True))
    typical = np.mean(1 / np.sum(root**2, axis=0))
    novelties = space.squared_norms(drawn) + ridge - np.sum(matmul(root, cross) ** 2, axis=0)
    weights = typical / np.maximum(novelties, typical)
    return np.asarray(weights * min(typical / np.mean(weights * novelties.clip(ridge)), MAX_BOOST))


def _norms(factors: Complex) -> Complex:
    return np.asarray(np.linalg.norm(factors, axis=(1, 2), keepdims=True).clip(ROUNDING))


def without_faint_directions(factors: Complex, support: Complex | None, tail: float) -> Complex:
    """The states, less the directions in which they have a mean weight of `tail` in all."""
    rows = factors.reshape(-1, factors.shape[2])
    inside = rows if support is None else rows @ support.conj()
    weights, vectors = np.linalg.eigh(inside.T @ inside.conj() / len(factors))
    n_dropped = np.searchsorted(np.cumsum(weights), min(tail, 0.1 / len(factors)))
    if not n_dropped:
        return factors
    kept = vectors[:, n_dropped:]
    basis = kept if support is None else support @ kept
    projected = (inside @ kept.conj() @ basis.T).reshape(factors.shape)
    return np.asarray(projected / np.linalg.norm(projected, axis=(1, 2), keepdims=True))
