"""Where a circuit's gates are, and where it is measured."""

from dataclasses import dataclass

import numpy as np

from qexpress.support.arrays import Index
from qexpress.support.errors import InputError

Pair = tuple[int, int]


@dataclass(frozen=True)
class Layout:
    """Two-qubit gates in time order, then a measurement of X on each readout wire.

    Attributes:
        pairs: The wires of each gate. The first is the more significant bit of its 4x4 matrix.
            A one-wire circuit has gates u (x) 1 on (0, 1), where wire 1 is only a placeholder.
        ties: Which of the circuit's distinct matrices each gate uses, so that gates can share
            weights. Empty means that each has its own.
    """

    n_wires: int
    pairs: tuple[Pair, ...]
    readout: tuple[int, ...]
    ties: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        for a, b in self.pairs:
            if a == b or not (0 <= a < self.width and 0 <= b < self.width):
                raise InputError(
                    f"A gate needs two different wires from 0 to {self.n_wires - 1}; "
                    f"received {(a, b)}."
                )
        valid = set(self.readout).intersection(range(self.n_wires))
        if not valid or len(valid) < len(self.readout):
            raise InputError(
                f"readout must name different wires from 0 to {self.n_wires - 1}; "
                f"received {list(self.readout)}."
            )
        object.__setattr__(self, "ties", self.ties or tuple(range(len(self.pairs))))

    @property
    def width(self) -> int:
        """The wires that are simulated, with the placeholder of a one-wire circuit."""
        return max(self.n_wires, 2)

    @property
    def n_distinct(self) -> int:
        """How many distinct gate matrices there are."""
        return max(self.ties, default=-1) + 1

    @property
    def strides(self) -> Index:
        """(n_pairs, 2): how many rows of a state vector apart each gate's wires are 0 and 1."""
        return np.asarray(1 << self.width - 1 - np.array(self.pairs, int).reshape(-1, 2))

    @property
    def depth(self) -> int:
        """Its rows of gates, where gates on different wires share a row."""
        rows = [0] * self.width
        for a, b in self.pairs:
            rows[a] = rows[b] = 1 + max(rows[a], rows[b])
        return max(rows)

    def light_cone(self) -> Index:
        """The indices of the gates that can affect the readout, in time order."""
        reached, kept = set(self.readout), []
        for index, pair in reversed(list(enumerate(self.pairs))):
            if reached.intersection(pair):
                reached.update(pair)
                kept.append(index)
        return np.array(kept[::-1], int)

    def pruned(self) -> "Layout":
        """The same function, without the gates outside the light cone."""
        kept = self.light_cone()
        _, ties = np.unique(np.array(self.ties, int)[kept], return_inverse=True)
        pairs = tuple(self.pairs[index] for index in kept)
        return Layout(self.n_wires, pairs, self.readout, tuple(ties.tolist()))

    def untied(self) -> "Layout":
        """With a matrix of its own for each gate."""
        return Layout(self.n_wires, self.pairs, self.readout)
