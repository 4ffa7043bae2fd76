"""The flat list of u3 and cx instructions that every export is written from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import remainder, tau
from typing import NamedTuple, TypeAlias

import numpy as np

from qexpress.support.arrays import Complex

NEGLIGIBLE = 1e-13
"""An angle below this is rounding error, and gets no gate."""


class Instruction(NamedTuple):
    """cx on (control, target), or u3(theta, phi, lam) = Rz(phi) Ry(theta) Rz(lam) on one wire."""

    name: str
    wires: tuple[int, ...]
    angles: tuple[float, ...] = ()

    def moved(self, wires: Sequence[int]) -> "Instruction":
        """The same instruction with qubit i on `wires[i]`."""
        return self._replace(wires=tuple(wires[qubit] for qubit in self.wires))


class Rotation(NamedTuple):
    """A 2x2 unitary on one wire, still to be merged with its neighbours."""

    wire: int
    matrix: Complex

    def moved(self, wires: Sequence[int]) -> "Rotation":
        return Rotation(wires[self.wire], self.matrix)


Step: TypeAlias = Rotation | Instruction


@dataclass(frozen=True)
class Program:
    """Instructions in time order, then a measurement of Z on wire `readout[k]` into bit k."""

    n_wires: int
    instructions: tuple[Instruction, ...]
    readout: tuple[int, ...]

    @property
    def idle_wires(self) -> list[int]:
        """The wires that no instruction touches."""
        used = {wire for instruction in self.instructions for wire in instruction.wires}
        return [wire for wire in range(self.n_wires) if wire not in used]


def cnot(control: int, target: int) -> Instruction:
    return Instruction("cx", (control, target))


def merge_rotations(steps: Iterable[Step]) -> list[Instruction]:
    """Replace each run of rotations on a wire by one u3, or by nothing if they cancel."""
    from qiskit.synthesis import OneQubitEulerDecomposer

    euler_angles = OneQubitEulerDecomposer("U3").angles
    identity = np.eye(2, dtype=complex)
    pending: dict[int, Complex] = {}
    merged: list[Instruction] = []

    def flush(wires: Iterable[int]) -> None:
        for wire in wires:
            matrix = pending.pop(wire, identity)
            if np.abs(matrix - matrix[0, 0] * identity).max() > NEGLIGIBLE:
                angles = tuple(remainder(angle, tau) for angle in euler_angles(matrix))
                merged.append(Instruction("u3", (wire,), angles))

    for step in steps:
        if isinstance(step, Rotation):
            pending[step.wire] = step.matrix @ pending.get(step.wire, identity)
        else:
            flush(step.wires)
            merged.append(step)
    flush(sorted(pending))
    return merged
