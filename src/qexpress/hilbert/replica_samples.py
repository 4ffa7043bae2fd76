"""Replicas of pure states, whose quadratic form has far fewer distinct entries than places.

A coordinate of m replicas is a monomial of degree m in the amplitudes. So each entry of the form is
the mean of one monomial of degree 2m times the conjugate of another. For two replicas of three
qubits, those means take a quarter of the arithmetic that the features' products do.
"""

from itertools import combinations_with_replacement

import numpy as np

from qexpress.hilbert.samples import PureSamples, Samples, make_samples
from qexpress.hilbert.span import Span
from qexpress.hilbert.symmetric import symmetric_power
from qexpress.support.arrays import Complex, Index, Real
from qexpress.support.threads import gram

MIN_SAMPLES = 2000
"""With fewer, spreading the means over the form takes as long as they save."""

_CHUNK_ENTRIES = 2**19


def samples_for_loss(span: Span, factors: Complex) -> Samples:
    """`make_samples`, with the quicker form where that applies."""
    samples = make_samples(span, factors)
    has_monomials = span.symmetric and span.replicas > 1 and span.subspace is None
    if has_monomials and isinstance(samples, PureSamples) and len(samples) >= MIN_SAMPLES:
        return ReplicaSamples(samples.vectors, span)
    return samples


class ReplicaSamples(PureSamples):
    """(N, d0) coordinates v in a span that is the whole symmetric subspace of its support."""

    def __init__(self, vectors: Complex, span: Span) -> None:
        super().__init__(vectors)
        self._span = span

    def second_moment(self, weights: Real) -> Real:
        """Entry (ab, cd) is Im M(ac, bd) + Re M(ad, bc), for M(ac, bd) = mean v_a v_c v_b* v_d*."""
        chosen, numbers, factors = _distinct_products(self._span)
        means = self._product_means(chosen, weights)
        real, imaginary = (
            part[numbers][:, numbers] * np.outer(factors, factors)
            for part in (means.real, means.imag)
        )
        shape, size = (self.dimension,) * 4, self.dimension**2
        form = imaginary.reshape(shape).transpose(0, 2, 1, 3)
        form = form + real.reshape(shape).transpose(0, 2, 3, 1)
        return np.asarray(form.reshape(size, size))

    def _product_means(self, pairs: Index, weights: Real) -> Complex:
        """M for these pairs, each numbered as a d0 + c."""
        first, second = np.divmod(pairs, self.dimension)
        sums, step = np.zeros((2 * len(pairs),) * 2), max(1, _CHUNK_ENTRIES // len(pairs))
        for rows in (slice(start, start + step) for start in range(0, len(self), step)):
            vectors = self.vectors[rows]
            products = (vectors * np.sqrt(weights[rows, None])).take(first, axis=1)
            products *= vectors.take(second, axis=1)
            sums += gram(products.view(float))
        real, imaginary = sums[::2, ::2] + sums[1::2, 1::2], sums[1::2, ::2] - sums[::2, 1::2]
        return np.asarray(real + 1j * imaginary)


def _distinct_products(span: Span) -> tuple[Index, Index, Real]:
    """One pair for each monomial; and each v_a v_c as a monomial's number and a factor on it."""
    levels, replicas = span.support_dimension, span.replicas
    tuples = np.array(list(combinations_with_replacement(range(levels), replicas)))
    joined = np.hstack([tuples.repeat(len(tuples), axis=0), np.tile(tuples, (len(tuples), 1))])
    _, chosen, numbers = np.unique(np.sort(joined), True, True, axis=0)
    norms = symmetric_power(np.ones((1, levels)), replicas)[0]
    factors, numbers = np.outer(norms, norms).ravel(), numbers.ravel()
    return chosen, numbers, factors / factors[chosen][numbers]
