"""A trained network as plain data."""

from dataclasses import dataclass, replace

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.layout import Layout
from qexpress.circuits.readouts import Readout, Table
from qexpress.support.arrays import Complex, Real


@dataclass(frozen=True, eq=False)
class Network:
    """Gates on an architecture, and how the outcomes of their readout wires become outputs.

    Attributes:
        gates: (len(layout.pairs), 4, 4) unitaries, one for each pair.
    """

    architecture: Architecture
    layout: Layout
    gates: Complex
    readout: Readout

    @property
    def outcome_values(self) -> Real:
        """(n_outputs, 2**r): what one shot adds to each output, for each outcome."""
        return self.readout.values

    def with_values(self, values: Real) -> "Network":
        """The same circuit, with these (K, 2**r) values for its outcomes."""
        return replace(self, readout=Table(values))

    def favouring_zeros(self, chances: Real) -> "Network":
        """The same function, with each bit more often 0 than 1, for these (2**r,) chances.

        Qubits decay while they are read, so devices misread a 1 more often than a 0.
        """
        layout, shape = self.layout, (2,) * len(self.layout.readout)
        if layout.n_distinct < len(layout.pairs):
            return self
        gates, values = self.gates.copy(), self.outcome_values.reshape(-1, *shape)
        for axis, wire in enumerate(layout.readout):
            places = [place for place, pair in enumerate(layout.pairs) if wire in pair]
            if places and chances.reshape(shape).take(1, axis).sum() > 0.501:
                is_first = layout.pairs[places[-1]][0] == wire
                gates[places[-1], [2 if is_first else 1, 3]] *= -1  # Z flips the outcome of X.
                values = np.flip(values, 1 + axis)
        return replace(self, gates=gates, readout=Table(values.reshape(len(values), -1).copy()))
