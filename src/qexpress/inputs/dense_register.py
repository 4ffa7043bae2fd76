"""Apply gates to one state vector."""

import numpy as np

from qexpress.support.arrays import Complex

_IDENTITY = np.eye(2, dtype=complex)

MIN_FUSED_WIRES, BLOCK_WIRES = 13, 4
"""On a register this wide, gates are first multiplied into blocks on this many wires."""


class DenseRegister:
    """A state that starts as `phase` |0...0>, with wire 0 as its highest bit.

    A pass over the state is the main cost, so gates on one wire wait to join the next on two,
    and on a wide register those wait to fill a block.
    """

    def __init__(self, n_wires: int, phase: complex) -> None:
        self._n_wires = n_wires
        self._waiting: dict[int, Complex] = {}
        self._block: list[tuple[Complex, list[int]]] = []
        self._block_wires: set[int] = set()
        self.load(phase * np.eye(1, 2**n_wires, dtype=complex))

    def load(self, vector: Complex) -> None:
        """Replace the state."""
        self._state = _Columns(vector, list(range(self._n_wires)))
        for pending in (self._waiting, self._block, self._block_wires):
            pending.clear()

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
        self._add(matrix, wires)

    def vector(self) -> Complex:
        """The (2**n,) amplitudes, which later gates may overwrite."""
        self._catch_up()
        self._apply_block()
        return self._state.in_order().ravel()

    def _catch_up(self) -> None:
        while self._waiting:
            wire, matrix = self._waiting.popitem()
            self._add(matrix, [wire])

    def _add(self, matrix: Complex, wires: list[int]) -> None:
        if self._n_wires < MIN_FUSED_WIRES:
            self._state.multiply(matrix, wires)
            return
        if len(self._block_wires.union(wires)) > BLOCK_WIRES:
            self._apply_block()
        self._block.append((matrix, wires))
        self._block_wires.update(wires)

    def _apply_block(self) -> None:
        if self._block:
            wires = sorted(self._block_wires)
            product = _Columns(np.eye(2 ** len(wires), dtype=complex), wires)
            for gate in self._block:
                product.multiply(*gate)
            self._state.multiply(product.in_order(), wires)
            self._block, self._block_wires = [], set()


class _Columns:
    """A vector or a matrix, whose rows are numbered by the bits of some wires."""

    def __init__(self, entries: Complex, wires: list[int]) -> None:
        self._entries = np.array(entries, complex, order="C").reshape(*[2] * len(wires), -1)
        self._spare = np.empty_like(self._entries)
        self._order = [*wires, -1]

    def multiply(self, matrix: Complex, wires: list[int]) -> None:
        # The wires move to the front and stay there, which saves a second copy.
        order = wires + [wire for wire in self._order if wire not in wires]
        self._spare[...] = self._entries.transpose([*map(self._order.index, order)])
        matrix.dot(self._spare.reshape(len(matrix), -1), self._entries.reshape(len(matrix), -1))
        self._order = order

    def in_order(self) -> Complex:
        """The matrix, with the lowest wire as the highest bit."""
        axes = [*map(self._order.index, sorted(self._order[:-1])), -1]
        return self._entries.transpose(axes).reshape(-1, self._entries.shape[-1])
