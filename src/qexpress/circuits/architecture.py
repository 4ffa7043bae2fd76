"""How an input state is laid on the wires."""

from dataclasses import dataclass

import numpy as np

from qexpress.hilbert.qubits import permute_qubits
from qexpress.support.arrays import Complex
from qexpress.support.errors import InputError

PLACEMENTS = ("side-by-side", "interleaved")
MAX_WIRES = 62
"""The rows of a wider state could not be counted in 64 bits."""


@dataclass(frozen=True)
class Architecture:
    """|0>^ancillas (x) |psi>^replicas, for states psi of `n_qubits` qubits.

    Attributes:
        placement: The wire of each of those qubits, in that order. Empty means side by side:
            ancillas first, then replica 0, replica 1, and so on.
    """

    n_qubits: int
    replicas: int
    ancillas: int
    placement: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        placement = tuple(map(int, self.placement or range(self.n_wires)))
        if sorted(placement) != list(range(self.n_wires)):
            raise InputError(
                f"placement must list each of the {self.n_wires} wires once; received {placement}."
            )
        object.__setattr__(self, "placement", placement)

    @property
    def n_wires(self) -> int:
        return self.ancillas + self.replicas * self.n_qubits

    @property
    def name(self) -> str:
        """S, D or T for one to three replicas, else R4, R5...; +A, +2A... for ancillas."""
        stem = "SDT"[self.replicas - 1] if self.replicas <= 3 else f"R{self.replicas}"
        return stem + {0: "", 1: "+A"}.get(self.ancillas, f"+{self.ancillas}A")

    @property
    def ancilla_wires(self) -> tuple[int, ...]:
        return self.placement[: self.ancillas]

    def replica_wires(self, replica: int) -> tuple[int, ...]:
        """The wires of qubits 0, 1... of one replica."""
        start = self.ancillas + replica * self.n_qubits
        return self.placement[start : start + self.n_qubits]

    def interleaved(self) -> "Architecture":
        """The same inputs, with the copies of each qubit on neighbouring wires."""
        wires = np.arange(self.ancillas, self.n_wires).reshape(self.n_qubits, self.replicas)
        placement = (*range(self.ancillas), *wires.T.ravel())
        return Architecture(self.n_qubits, self.replicas, self.ancillas, placement)

    def without_ancillas(self) -> "Architecture":
        """The same inputs, in the same order."""
        places = np.argsort(np.argsort(self.placement[self.ancillas :]))
        return Architecture(self.n_qubits, self.replicas, 0, tuple(places))

    def placed(self, placement: str | tuple[int, ...]) -> "Architecture":
        """The same inputs "side-by-side", "interleaved", or on these wires."""
        if placement == "interleaved":
            return self.interleaved()
        wires = () if isinstance(placement, str) else placement
        return Architecture(self.n_qubits, self.replicas, self.ancillas, wires)

    def embed(self, columns: Complex) -> Complex:
        """Add the ancillas to (2**(replicas n_qubits), C) columns, and put them in wire order."""
        block = np.zeros((2**self.n_wires, columns.shape[1]), complex)
        block[: len(columns)] = columns
        return permute_qubits(block, np.argsort(self.placement).tolist(), axis=0)
