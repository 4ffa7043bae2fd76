"""Fit a circuit to given operators, with residuals that stay regular at eigenvalues of +1 and -1.

An expectation is stationary at its extremes, so there the plain difference of operators has a
degenerate Jacobian and converges slowly. For an eigenvector v with eigenvalue s = +1 or -1, the
residual here is instead the amplitude of the wrong outcome, (M - s) V v. Only the block of the
other eigenvectors compares operators; the blocks between them then vanish by themselves.
"""

from dataclasses import dataclass

import numpy as np

from qexpress.engine.tangents import tangents
from qexpress.hilbert.hermitian import adjoint, to_vector
from qexpress.hilbert.paulis import GENERATORS
from qexpress.support.arrays import Complex, Index, Real
from qexpress.support.threads import matmul
from qexpress.training.gates import N_ANGLES, Point
from qexpress.training.objectives import Circuit, Gradient, Objective

EDGE_TOLERANCE = 1e-12
SOFT = 0.05


@dataclass(frozen=True, eq=False)
class Eigenspace:
    """Some eigenvectors of one output's operator.

    Attributes:
        output: Which readout wire measures it.
        columns: Where they stand among the columns that go through the circuit.
        values: Their eigenvalues: all +1, all -1, or all strictly between.
    """

    output: int
    columns: slice
    values: Real

    @property
    def is_edge(self) -> bool:
        return bool(abs(self.values[0]) == 1)


@dataclass(frozen=True, eq=False)
class Pattern:
    """Operators with eigenvalues in [-1, 1], as (d**m, K d0) eigenvectors and their eigenspaces."""

    vectors: Complex
    eigenspaces: tuple[Eigenspace, ...]

    @classmethod
    def of(cls, operators: Complex, basis: Complex, tolerance: float = EDGE_TOLERANCE) -> "Pattern":
        """From (K, d0, d0) operators in a (d**m, d0) basis. Eigenvalues near an edge move onto it."""
        values, vectors = np.linalg.eigh(operators)
        values = np.where(np.abs(values) >= 1 - tolerance, np.sign(values), values)
        eigenspaces, size = [], basis.shape[1]
        for output, row in enumerate(values):
            cuts = [0, np.count_nonzero(row == -1), np.count_nonzero(row < 1), size]
            for start, stop in zip(cuts, cuts[1:], strict=False):
                if stop > start:
                    columns = slice(output * size + start, output * size + stop)
                    eigenspaces.append(Eigenspace(output, columns, row[start:stop]))
        return cls(np.hstack(basis @ vectors), tuple(eigenspaces))

    def count_residuals(self, width: int) -> int:
        sizes = ((space, len(space.values)) for space in self.eigenspaces)
        return sum(size * (2**width if space.is_edge else size) for space, size in sizes)


class Matching(Objective):
    """The sum of squared residuals, which is zero exactly when the circuit measures the pattern."""

    def __init__(self, circuit: Circuit, pattern: Pattern, free: Index | None = None) -> None:
        super().__init__(circuit)
        layout, n_columns = circuit.layout, pattern.vectors.shape[1]
        self.free = self.free if free is None else free
        self._spaces = pattern.eigenspaces
        self._engine = circuit.engine(n_columns)
        self._block = self._engine.load(circuit.embed(pattern.vectors))
        self._strides = 1 << layout.width - 1 - np.array(layout.pairs, int).reshape(-1, 2)
        self._weights = [_interior_weights(space.values) for space in self._spaces]
        self.n_residuals = pattern.count_residuals(layout.width)
        self.flops = circuit.gradient_flops(n_columns)

    def _halves(self, block: Complex, space: Eigenspace) -> tuple[Complex, Complex]:
        """Views of the rows that have 0, and 1, on the readout wire. X exchanges them."""
        wire = self.circuit.layout.readout[space.output]
        rows = block.reshape(2**wire, 2, -1, block.shape[1])
        return rows[:, 0, :, space.columns], rows[:, 1, :, space.columns]

    def _blocks(self, point: Point) -> list[Complex]:
        """Each eigenspace's residuals: (C, D / 2) amplitudes, or a (C, C) Hermitian matrix."""
        self._engine.forward(point.gates[self.circuit.ties], self._block)
        self._state, blocks = self._engine.state(), []
        for space, weights in zip(self._spaces, self._weights, strict=True):
            zero, one = (h.reshape(-1, h.shape[2]) for h in self._halves(self._state, space))
            if space.is_edge:
                blocks.append((zero - space.values[0] * one).T)
            else:
                half = matmul(zero.T, one.conj())
                blocks.append(weights * (half + adjoint(half) - np.diag(space.values)))
        return blocks

    def residuals(self, point: Point) -> Real:
        parts = zip(self._spaces, self._blocks(point), strict=True)
        return np.concatenate(
            [b.ravel().view(float) if s.is_edge else to_vector(b) for s, b in parts]
        )

    def loss(self, point: Point) -> float:
        return float(sum(np.vdot(block, block).real for block in self._blocks(point)))

    def gradient(self, point: Point, rows: Index | None = None) -> Gradient:
        blocks = self._blocks(point)
        costate = np.empty_like(self._state)
        for space, weights, block in zip(self._spaces, self._weights, blocks, strict=True):
            (zero, one), (to_zero, to_one) = (
                self._halves(b, space) for b in (self._state, costate)
            )
            if space.is_edge:
                to_zero[:] = block.T.reshape(zero.shape)
                to_one[:] = -space.values[0] * to_zero
            else:
                slope = 2 * (weights * block).T
                to_zero[:], to_one[:] = np.tensordot([one, zero], slope, 1)
        loss = float(sum(np.vdot(block, block).real for block in blocks))
        return Gradient(loss, self.circuit.gather(self._engine.backward(costate)))

    def jacobian(self, point: Point) -> Real:
        """(n_free, n_residuals), at the point of the latest `residuals`."""
        gates, free = point.gates[self.circuit.ties], self.free[self.circuit.ties]
        n_rows, size = np.count_nonzero(free), len(self._state)
        parts = []
        for space, weights in zip(self._spaces, self._weights, strict=True):
            kets = np.ascontiguousarray(self._state[:, space.columns].T)
            mask = 1 << self.circuit.layout.width - 1 - self.circuit.layout.readout[space.output]
            if space.is_edge:
                zeros, identity = (
                    np.flatnonzero(np.arange(size) & mask == 0),
                    np.eye(size, dtype=complex),
                )
                bras = identity[zeros] - space.values[0] * identity[zeros ^ mask]
            else:
                bras = kets.take(np.arange(size) ^ mask, axis=1).conj()
            moves = np.empty((n_rows, len(kets), len(bras)), complex)
            tangents(gates, self._strides, GENERATORS, free, bras, kets, moves)
            if space.is_edge:
                parts.append(moves.reshape(n_rows, -1).view(float))
            else:
                # This is to_vector(moves + adjoint(moves)), with no complex temporaries.
                real, imaginary = moves.real, moves.imag
                folded = real + imaginary
                folded += (real - imaginary).swapaxes(1, 2)
                folded *= weights
                parts.append(folded.reshape(n_rows, -1))
        jacobian = np.hstack(parts)
        if isinstance(self.circuit.ties, slice):
            return jacobian
        return self.circuit.gather(jacobian.reshape(len(gates), N_ANGLES, -1)).reshape(
            -1, self.n_residuals
        )


def _interior_weights(values: Real) -> Real:
    """Entries between eigenvalues near an edge respond weakly to the gates; this evens them out."""
    room = 1 - values**2
    return 1 / np.sqrt(np.add.outer(room, room) + SOFT)
