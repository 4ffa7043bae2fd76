"""Apply gates to one state vector."""

import numpy as np

from qexpress.support.arrays import Complex

_IDENTITY = np.eye(2, dtype=complex)


class DenseRegister:
    """A state that starts as `phase` |0...0>, with wire 0 as its highest bit.

    A pass over the state is the main cost, so gates on one wire wait to join the next on two.
    """

    def __init__(self, n_wires: int, phase: complex) -> None:
        self._shape = (2,) * n_wires
        self._waiting: dict[int, Complex] = {}
        self.load(phase * np.eye(1, 2**n_wires, dtype=complex))

    def load(self, vector: Complex) -> None:
        """Replace the state."""
        self._amplitudes, self._order = vector, list(range(len(self._shape)))
        self._waiting.clear()

    def apply(self, matrix: Complex, wires: list[int]) -> None:
        """Apply a gate whose highest bit is the first of `wires`."""
        if len(wires) == 1:
            before = self._waiting.get(wires[0])
            self._waiting[wires[0]] = matrix if before is None else matrix.dot(before)
            return
        if len(wires) != 2:
            self._catch_up()
        elif not self._waiting.keys().isdisjoint(wires):
            high, low = (self._waiting.pop(wire, _IDENTITY) for wire in wires)
            matrix = matrix.dot((high[:, None, :, None] * low[:, None]).reshape(4, 4))
        self._multiply(matrix, wires)

    def vector(self) -> Complex:
        self._catch_up()
        return self._amplitudes.reshape(self._shape).transpose(np.argsort(self._order)).ravel()

    def _catch_up(self) -> None:
        while self._waiting:
            wire, matrix = self._waiting.popitem()
            self._multiply(matrix, [wire])

    def _multiply(self, matrix: Complex, wires: list[int]) -> None:
        # The wires move to the front and stay there, which saves a second copy.
        order = wires + [wire for wire in self._order if wire not in wires]
        moved = self._amplitudes.reshape(self._shape).transpose([*map(self._order.index, order)])
        self._amplitudes, self._order = matrix.dot(moved.reshape(len(matrix), -1)), order
