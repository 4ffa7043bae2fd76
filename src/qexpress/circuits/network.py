"""A trained network as plain data."""

from dataclasses import dataclass

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.layout import Layout
from qexpress.support.arrays import Complex, Real


@dataclass(frozen=True, eq=False)
class Network:
    """A circuit on an architecture, and how its measurements become outputs.

    A regressor's output k is `scale[k] * <X on readout[k]> + shift[k]`. A classifier reads the
    readout bits (0 for X = +1) as a number, first wire most significant; that number modulo
    `n_classes` is the class.

    Attributes:
        gates: (len(layout.pairs), 4, 4) unitaries, one for each pair.
        scale, shift: (n_outputs,). Ones and zeros for the bare output and for a classifier.
        n_classes: 0 for a regressor.
    """

    architecture: Architecture
    layout: Layout
    gates: Complex
    scale: Real
    shift: Real
    n_classes: int = 0

    @property
    def outcome_values(self) -> Real:
        """(n_outputs, 2**len(readout)): what one shot adds to each output, for each outcome."""
        table = outcome_table(len(self.layout.readout), self.n_classes)
        return np.asarray(self.scale[:, None] * table + self.shift[:, None])


def outcome_table(n_readout: int, n_classes: int = 0) -> Real:
    """(n_outputs, 2**n_readout): the eigenvalues of each bare output, by readout outcome."""
    outcomes = np.arange(2**n_readout)
    if n_classes:
        return np.asarray(np.equal.outer(np.arange(n_classes), outcomes % n_classes).astype(float))
    return 1.0 - 2 * (outcomes >> np.arange(n_readout)[::-1, None] & 1)
