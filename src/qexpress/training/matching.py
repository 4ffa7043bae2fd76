"""Fit a circuit to given operators, with residuals that stay regular at eigenvalues of +1 and -1.

An expectation is stationary at its extremes, so there the plain difference of operators has a
degenerate Jacobian and converges slowly. For an eigenvector v with eigenvalue s = +1 or -1, the
residual here is instead the amplitude of the wrong outcome, (M - s) V v. Only the block of the
other eigenvectors compares operators; the blocks between them then vanish by themselves.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from qexpress.engine.tangents import tangents
from qexpress.hilbert.hermitian import from_vector, to_vector
from qexpress.hilbert.paulis import GENERATORS
from qexpress.hilbert.qubits import count_qubits
from qexpress.support.arrays import Complex, Index, Real
from qexpress.support.memory import require_memory
from qexpress.support.threads import matmul
from qexpress.support.tolerances import ROUNDING
from qexpress.training.circuit import Circuit, Point
from qexpress.training.cost import gradient_flops, levenberg_bytes
from qexpress.training.objectives import Objective

_TOO_LARGE = "A Levenberg-Marquardt step", "Use optimizer='lbfgs'."
_BELOW_ONE = np.nextafter(1, 0)


@dataclass(frozen=True, eq=False)
class Eigenspace:
    """Some eigenvectors of one operator.

    Attributes:
        string: Which of the readout's X strings measures it.
        columns: Where they stand among the columns that go through the circuit.
        values: Their eigenvalues: all +1, all -1, or all strictly between.
    """

    string: int
    columns: slice
    values: Real

    @property
    def is_edge(self) -> bool:
        return bool(abs(self.values[0]) == 1)


@dataclass(frozen=True, eq=False)
class Eigenbasis:
    """Operators with eigenvalues in [-1, 1], as (d**m, K d0) eigenvectors and their eigenspaces."""

    vectors: Complex
    eigenspaces: tuple[Eigenspace, ...]

    @classmethod
    def of(
        cls, operators: Complex, basis: Complex, tolerance: float = 100 * ROUNDING
    ) -> "Eigenbasis":
        """From (K, d0, d0) operators in a (d**m, d0) basis. Values near an edge move onto it."""
        values, vectors = np.linalg.eigh(operators)
        is_edge = np.abs(values) >= 1 - min(tolerance, 0.5)
        values = np.where(is_edge, np.sign(values), values.clip(-_BELOW_ONE, _BELOW_ONE))
        eigenspaces, size = [], basis.shape[1]
        for string, row in enumerate(values):
            cuts: list[int] = [0, int(np.sum(row == -1)), int(np.sum(row < 1)), size]
            for start, stop in pairwise(cuts):
                if stop > start:
                    columns = slice(string * size + start, string * size + stop)
                    eigenspaces.append(Eigenspace(string, columns, row[start:stop]))
        return cls(np.hstack(basis @ vectors), tuple(eigenspaces))

    def count_conditions(self, width: int) -> int:
        """The residuals, less those that orthogonality of the +1 and -1 eigenvectors implies."""
        neighbours = pairwise(space for space in self.eigenspaces if space.is_edge)
        implied = (2 * len(a.values) * len(b.values) for a, b in neighbours if a.string == b.string)
        return self.count_residuals(width) - sum(implied)

    def count_residuals(self, width: int) -> int:
        sizes = ((space, len(space.values)) for space in self.eigenspaces)
        return sum(size * (2**width if space.is_edge else size) for space, size in sizes)


class Residuals(Objective):
    """A sum of squares, as Levenberg-Marquardt takes it."""

    n_residuals: int

    @abstractmethod
    def residuals(self, point: Point) -> Real: ...

    @abstractmethod
    def jacobian(self, point: Point) -> Real:
        """(n_parameters, n_residuals), at the point of the latest `residuals`."""

    def loss(self, point: Point) -> float:
        return float(np.sum(self.residuals(point) ** 2))


class Matching(Residuals):
    """The sum of squared residuals: zero exactly when the circuit measures the operators."""

    def __init__(self, circuit: Circuit, eigenbasis: Eigenbasis) -> None:
        super().__init__(circuit)
        layout, n_columns = circuit.layout, eigenbasis.vectors.shape[1]
        self._engine = circuit.engine(n_columns)
        self._input = self._engine.load(circuit.embed(eigenbasis.vectors))
        masks = circuit.masks
        self._blocks = [
            (_Edge if space.is_edge else _Interior)(space, masks[space.string], layout.width)
            for space in eigenbasis.eigenspaces
        ]
        self.n_residuals = eigenbasis.count_residuals(layout.width)
        self.flops = gradient_flops(circuit, n_columns)

    def residuals(self, point: Point) -> Real:
        self._engine.forward(self.circuit.ansatz.gates(point.parameters), self._input)
        state = self._engine.state()
        self._kets = [np.ascontiguousarray(state[:, block.columns].T) for block in self._blocks]
        self._parts = [
            block.residuals(k) for block, k in zip(self._blocks, self._kets, strict=True)
        ]
        return np.concatenate(self._parts)

    def with_gradient(self, point: Point) -> tuple[float, Real]:
        loss, pieces = self.loss(point), zip(self._blocks, self._kets, self._parts, strict=True)
        costate = np.concatenate([block.costate(kets, part) for block, kets, part in pieces]).T
        return loss, self.circuit.ansatz.gradient(point.parameters, self._engine.backward(costate))

    def jacobian(self, point: Point) -> Real:
        columns = [
            block.derivatives(amplitude_tangents(self.circuit, point, block.bras(kets), kets))
            for block, kets in zip(self._blocks, self._kets, strict=True)
        ]
        return self.circuit.ansatz.jacobian(point.parameters, np.hstack(columns))


def amplitude_tangents(circuit: Circuit, point: Point, bras: Complex, kets: Complex) -> Complex:
    """`engine.tangents` along each of the ansatz's `directions`: (n_directions, n_kets, n_bras)."""
    layout, directions = circuit.layout, circuit.ansatz.directions
    n_bytes = levenberg_bytes(int(np.count_nonzero(directions)), 2 * len(kets) * len(bras), 0)
    require_memory(n_bytes, *_TOO_LARGE)
    gates = circuit.ansatz.gates(point.parameters)
    return tangents(gates, layout.strides, GENERATORS, directions, bras, kets)


class _Block:
    """One eigenspace's residuals. `kets` are its (C, D) vectors at the circuit's output."""

    def __init__(self, space: Eigenspace, mask: int, width: int) -> None:
        self.columns, self._values = space.columns, space.values
        self._flipped = np.arange(2**width) ^ mask


class _Edge(_Block):
    """(M - s) V v. M exchanges the rows in pairs, so one row of each pair says it all."""

    @cached_property
    def _rows(self) -> tuple[Index, Index]:
        first = np.flatnonzero(np.arange(len(self._flipped)) < self._flipped)
        return first, self._flipped[first]

    def _amplitudes(self, kets: Complex) -> Complex:
        return np.asarray(
            kets.take(self._rows[0], axis=1) - self._values[0] * kets.take(self._rows[1], axis=1)
        )

    def residuals(self, kets: Complex) -> Real:
        return self._amplitudes(kets).view(float).ravel()

    def costate(self, kets: Complex, residuals: Real) -> Complex:
        return np.asarray(kets - self._values[0] * kets.take(self._flipped, axis=1))

    @cached_property
    def _bras(self) -> Complex:
        require_memory(levenberg_bytes(0, 0, count_qubits(len(self._flipped))), *_TOO_LARGE)
        return np.ascontiguousarray(self._amplitudes(np.eye(len(self._flipped), dtype=complex)).T)

    def bras(self, kets: Complex) -> Complex:
        return self._bras

    def derivatives(self, moves: Complex) -> Real:
        return moves.reshape(len(moves), -1).view(float)


class _Interior(_Block):
    """V^† M V less its eigenvalues, on the eigenvectors that are not at an edge."""

    def residuals(self, kets: Complex) -> Real:
        residuals = to_vector(matmul(kets, self.bras(kets).T))
        residuals[:: len(kets) + 1] -= self._values
        return residuals

    def costate(self, kets: Complex, residuals: Real) -> Complex:
        return np.asarray(
            2 * matmul(from_vector(residuals, len(kets)), kets.take(self._flipped, axis=1))
        )

    def bras(self, kets: Complex) -> Complex:
        return kets.take(self._flipped, axis=1).conj()

    def derivatives(self, moves: Complex) -> Real:
        """to_vector(moves + adjoint(moves)), with no complex temporaries."""
        folded = moves.real + moves.imag
        folded += (moves.real - moves.imag).swapaxes(1, 2)
        return np.asarray(folded.reshape(len(moves), -1))
