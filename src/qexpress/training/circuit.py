"""A layout on an architecture, in the terms that the engine takes."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import hadamard

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.layout import Layout
from qexpress.engine.devices import Engine, engine_for
from qexpress.engine.simulator import TILE_WIRES, make_serial
from qexpress.support.arrays import COMPLEX_BYTES, Complex, Index, Real
from qexpress.support.memory import require_memory

GRADIENT_FLOPS = 128
"""For each gate and amplitude."""

_hadamard = cache(hadamard)


class Strings(NamedTuple):
    """K bare outputs as sums of S strings of X.

    Attributes:
        masks: (S,) the row bits that each string flips.
        coefficients, offsets: (K, S) and (K,).
    """

    masks: Index
    coefficients: Real
    offsets: Real


@dataclass(frozen=True, eq=False)
class Circuit:
    """A network without its numbers.

    Attributes:
        table: (K, 2**n_readout) value of each bare output on each readout outcome.
        learns_scale: Whether the scale and shift are trained with the gates.
    """

    architecture: Architecture
    layout: Layout
    table: Real
    device: str = "cpu"
    learns_scale: bool = False

    @cached_property
    def strings(self) -> Strings:
        masks = np.zeros(1, int)
        for wire in self.layout.readout:
            masks = (masks[:, None] + [0, 1 << self.layout.width - 1 - wire]).ravel()
        used = self.used_strings
        return Strings(masks[used], self._spectrum.take(used, axis=1), self._spectrum[:, 0].copy())

    @cached_property
    def _spectrum(self) -> Real:
        return np.asarray(self.table @ _hadamard(self.table.shape[1]) / self.table.shape[1])

    @property
    def used_strings(self) -> Index:
        """The subsets of the readout wires, numbered as outcomes are, that some output needs."""
        return 1 + np.flatnonzero(self._spectrum[:, 1:].any(axis=0))

    @cached_property
    def ties(self) -> Index:
        return np.array(self.layout.ties, int)

    @property
    def fits_one_tile(self) -> bool:
        """Whether it runs on the CPU in a single stage, as a compiled route must."""
        return self.device == "cpu" and self.layout.width <= TILE_WIRES

    def engine(self, n_columns: int, gradients: bool = True) -> Engine:
        require_room(self.architecture, n_columns, self.device)
        return engine_for(self.device)(self.layout, self.strings.masks, n_columns, gradients)

    def serial_engine(self, n_columns: int) -> Engine:
        require_room(self.architecture, n_columns, self.device)
        return make_serial(self.layout, self.strings.masks, n_columns, gradients=True)

    def embed(self, columns: Complex) -> Complex:
        block = self.architecture.embed(columns)
        return np.kron(block, [[1], [0]]) if self.layout.n_wires == 1 else block

    def gradient_flops(self, n_columns: int) -> float:
        return GRADIENT_FLOPS * (len(self.layout.pairs) + 1) * 2.0**self.layout.width * n_columns


def require_room(architecture: Architecture, n_columns: int, device: str) -> None:
    """For the input, its copy in wire order, and on the CPU the state and co-state."""
    n_blocks = 4 if device == "cpu" else 2
    require_memory(
        n_blocks * COMPLEX_BYTES * n_columns << architecture.n_wires,
        f"A circuit on {architecture.n_wires} wires ({architecture.replicas} replicas of "
        f"{architecture.n_qubits} qubits, and {architecture.ancillas} ancillas)",
        "Use fewer replicas, ancillas or qubits.",
    )
