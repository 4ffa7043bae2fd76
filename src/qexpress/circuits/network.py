"""A trained network as plain data."""

from dataclasses import dataclass, replace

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
