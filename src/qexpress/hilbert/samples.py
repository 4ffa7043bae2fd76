"""States as a linear map from operators O to their expectations Tr(O rho_l)."""

from abc import ABC, abstractmethod

import numpy as np

from qexpress.hilbert.hermitian import adjoint, from_vector, to_vector
from qexpress.hilbert.span import Span
from qexpress.support.arrays import Complex, Index, Real
from qexpress.support.threads import gram, matmul, run_parts, share

_CHUNK_ENTRIES = 2**18


class Samples(ABC):
    """N states in the basis of a span. Operators are (K, dimension, dimension), values (K, N)."""

    dimension: int

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def flops(self) -> float:
        """The cost of `expectations` for one operator, and of `combine` too."""

    @abstractmethod
    def take(self, rows: Index | slice) -> "Samples": ...

    @abstractmethod
    def expectations(self, operators: Complex) -> Real:
        """Tr(O_k rho_l)."""

    @abstractmethod
    def combine(self, coefficients: Real) -> Complex:
        """sum_l c_kl rho_l, the adjoint of `expectations`."""

    @abstractmethod
    def features(self) -> Real:
        """(N, dimension**2): each state as a vector."""

    @abstractmethod
    def overlaps(self) -> Real:
        """(N, N): Tr(rho_l rho_j)."""

    def rough(self) -> "Samples":
        """A form that may trade half the digits for twice the speed."""
        return self

    def second_moment(self, weights: Real) -> Real:
        """sum_l w_l f_l f_l^T over the features f."""
        size = self.dimension**2
        step = max(_CHUNK_ENTRIES // size, 2 * size)
        moment = np.zeros((size, size))
        for start in range(0, len(self), step):
            rows = slice(start, start + step)
            moment += gram(self.take(rows).features() * np.sqrt(weights[rows, None]))
        return moment


def make_samples(span: Span, factors: Complex) -> Samples:
    if factors.shape[1] == 1:
        return PureSamples(span.coordinates(factors)[:, 0])
    features = np.empty((len(factors), span.dimension**2))
    step = max(1, _CHUNK_ENTRIES // span.dimension**2)
    for start in range(0, len(factors), step):
        features[start : start + step] = to_vector(span.matrices(factors[start : start + step]))
    return FeatureSamples(features, span.dimension)


def overlaps(factors: Complex, others: Complex) -> Real:
    """(N, M): Tr(rho_l sigma_j), for two batches of factors."""
    if factors.shape[1] * others.shape[1] > factors.shape[2]:
        left, right = (to_vector(each.mT @ each.conj()) for each in (factors, others))
        return matmul(left, right.T)
    rows, columns = (each.reshape(-1, each.shape[2]) for each in (factors, others))
    amplitudes = matmul(rows, adjoint(columns))
    squares = amplitudes.real**2 + amplitudes.imag**2
    if factors.shape[1] * others.shape[1] == 1:
        return np.asarray(squares)
    return np.asarray(squares.reshape(*factors.shape[:2], *others.shape[:2]).sum(axis=(1, 3)))


class PureSamples(Samples):
    def __init__(self, vectors: Complex) -> None:
        self.vectors = np.ascontiguousarray(vectors)
        self._real = vectors.real.dtype
        self.dimension = vectors.shape[1]

    def __len__(self) -> int:
        return len(self.vectors)

    @property
    def flops(self) -> float:
        return self.vectors.itemsize / 2 * len(self) * self.dimension**2

    def take(self, rows: Index | slice) -> Samples:
        return PureSamples(self.vectors[rows])

    def rough(self) -> Samples:
        return PureSamples(self.vectors.astype(np.complex64))

    def _chunks(self, part: slice) -> list[slice]:
        step = max(256, _CHUNK_ENTRIES // 8 // self.dimension)
        return [slice(i, min(i + step, part.stop)) for i in range(part.start, part.stop, step)]

    def expectations(self, operators: Complex) -> Real:
        values = np.empty((len(operators), len(self)))
        transposes = operators.swapaxes(1, 2).astype(self.vectors.dtype, copy=False)

        def work(part: slice) -> None:
            for rows in self._chunks(part):
                vectors = self.vectors[rows]
                images = vectors @ transposes
                values[:, rows] = np.vecdot(vectors.view(self._real), images.view(self._real))

        run_parts(work, share(len(self), self.flops * len(operators)))
        return values

    def combine(self, coefficients: Real) -> Complex:
        def work(part: slice) -> Complex:
            total = np.zeros((len(coefficients), self.dimension, self.dimension), complex)
            for rows in self._chunks(part):
                vectors = self.vectors[rows]
                total += vectors.T @ (
                    coefficients[:, rows, None].astype(self._real) * vectors.conj()
                )
            return total

        total, *others = run_parts(work, share(len(self), self.flops * len(coefficients)))
        return sum(others, total)

    def features(self) -> Real:
        # Re + Im of a b^*, as one real product of rank two.
        real, imaginary = self.vectors.real, self.vectors.imag
        left = np.stack([real + imaginary, imaginary - real], axis=2)
        return np.asarray((left @ np.stack([real, imaginary], axis=1)).reshape(len(self), -1))

    def overlaps(self) -> Real:
        return overlaps(self.vectors[:, None], self.vectors[:, None])


class FeatureSamples(Samples):
    """States of any rank, each as a vector."""

    def __init__(self, features: Real, dimension: int) -> None:
        self._features = features
        self.dimension = dimension

    def __len__(self) -> int:
        return len(self._features)

    @property
    def flops(self) -> float:
        # Memory, not arithmetic, bounds a product with one vector.
        return 16.0 * self._features.size

    def take(self, rows: Index | slice) -> Samples:
        return FeatureSamples(self._features[rows], self.dimension)

    def expectations(self, operators: Complex) -> Real:
        return to_vector(operators) @ self._features.T

    def combine(self, coefficients: Real) -> Complex:
        return from_vector(coefficients @ self._features, self.dimension)

    def features(self) -> Real:
        return self._features

    def overlaps(self) -> Real:
        return gram(self._features.T)
