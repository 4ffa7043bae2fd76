"""Hermitian matrices as real vectors, with the same inner product."""

import numpy as np

from qexpress.support.arrays import Complex, Real


def adjoint(matrices: Complex) -> Complex:
    return matrices.conj().swapaxes(-1, -2)


def kron(left: Complex, right: Complex) -> Complex:
    """The Kronecker products of two stacks of square matrices."""
    size = left.shape[-1] * right.shape[-1]
    outer: Complex = left[..., :, None, :, None] * right[..., None, :, None, :]
    return outer.reshape(*outer.shape[:-4], size, size)


def inner(a: Complex, b: Complex) -> float:
    """Tr(a b) for Hermitian matrices, summed over any leading axes."""
    return float(np.vdot(a, b).real)


def to_vector(matrices: Complex) -> Real:
    """(..., d, d) to (..., d * d). The real part is symmetric and the imaginary part is not."""
    return np.asarray((matrices.real + matrices.imag).reshape(*matrices.shape[:-2], -1))


def from_vector(vectors: Real, dimension: int) -> Complex:
    """The inverse of `to_vector`."""
    half = vectors.reshape(*vectors.shape[:-1], dimension, dimension) * (0.5 + 0.5j)
    return half + adjoint(half)


def with_spectrum(vectors: Complex, values: Real) -> Complex:
    """The matrix that has these eigenvectors, as columns, and these eigenvalues."""
    return np.asarray((vectors * values) @ adjoint(vectors))


def random_hermitian(dimension: int, rng: np.random.Generator) -> Complex:
    """A Gaussian matrix whose eigenvalues fill about [-1, 1]."""
    return from_vector(rng.normal(scale=0.5 * dimension**-0.5, size=dimension**2), dimension)
