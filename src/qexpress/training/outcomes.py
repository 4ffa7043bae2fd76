"""What the outcomes of a network with a table measure on a span, without its X strings."""

from functools import cached_property

import numpy as np

from qexpress.circuits.network import Network
from qexpress.hilbert.samples import PureSamples, Samples
from qexpress.support.arrays import Complex, Real
from qexpress.training.eigenproblem import by_outcome, outcome_amplitudes


class Outcomes:
    """The effect E_b of each outcome b of the readout wires.

    Args:
        basis: (d**m, d0) columns.
    """

    def __init__(self, network: Network, basis: Complex) -> None:
        self._amplitudes = by_outcome(outcome_amplitudes(network, basis), network.layout.readout)

    @cached_property
    def _rows(self) -> Complex:
        return self._amplitudes.reshape(len(self._amplitudes), -1)

    def operators(self, values: Real) -> Complex:
        """The (K, d0, d0) operators that (K, B) values of the outcomes measure."""
        values = np.repeat(values, self._amplitudes.shape[2], axis=1)
        return np.asarray(values[:, None] * self._rows.conj() @ self._rows.T)

    def traces(self, matrices: Complex) -> Real:
        """(K, B): the real part of Tr(E_b M_k), for each outcome's effect E_b."""
        products = self._rows.conj() * (matrices.mT @ self._rows)
        return np.asarray(products.real.reshape(-1, *self._amplitudes.shape).sum(axis=(1, 3)))

    def probabilities(self, samples: Samples) -> Real:
        """(N, B), for states in the same basis."""
        if isinstance(samples, PureSamples):
            amplitudes = (samples.vectors @ self._rows).view(float)
            amplitudes = amplitudes.reshape(len(samples), self._amplitudes.shape[1], -1)
            return np.asarray(np.vecdot(amplitudes, amplitudes))
        kets = self._amplitudes.swapaxes(0, 1)
        return samples.expectations(kets.conj() @ kets.mT).T.clip(0)
