"""The equation diag(t) V = V O, for a circuit V on a span and a table t of its outcomes' values.

It holds exactly when the circuit measures O in its eigenbasis, and so with the least variance. The
residual is linear in t, so each evaluation solves for t, and the optimizer moves only the gates.
With M the operator measured, the squared residuals sum to Tr(mean_state (M - O)^2). That bounds the
mean squared error of expectation on any states with that mean, and the variance that M adds.
"""

from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np
from scipy import linalg

from qexpress.circuits.amplitudes import apply_gates
from qexpress.circuits.network import Network
from qexpress.circuits.readouts import Bare, Table
from qexpress.engine.simulator import evolve
from qexpress.hilbert.hermitian import with_spectrum
from qexpress.hilbert.pauli_spectrum import walsh_hadamard
from qexpress.hilbert.qubits import count_qubits, permute_qubits
from qexpress.hilbert.subsystems import leading
from qexpress.support.arrays import COMPLEX_BYTES, Complex, Real
from qexpress.support.memory import require_memory
from qexpress.support.tolerances import ROUNDING, ROUNDING_LOSS
from qexpress.training.circuit import Circuit, Point, require_room
from qexpress.training.cost import gradient_flops
from qexpress.training.matching import Residuals, amplitude_tangents

MIN_SKETCH = 8
"""A shallow circuit is pinned down by this many random vectors of the span, however large that."""


class Eigenproblem:
    """Commuting operators, centred, and in units in which the error allowed is `residual`.

    Args:
        operators: (K, d0, d0), in the (d**m, d0) `basis`.
        tolerance: The mean squared error allowed, for all or for each. Zero is rounding error.

    Attributes:
        generic: (d0, d0), one operator whose eigenspaces are those that they all share.
    """

    def __init__(
        self,
        operators: Complex,
        basis: Complex,
        mean_state: Complex | None,
        tolerance: float | Real,
    ) -> None:
        size, self.n_outputs = basis.shape[1], len(operators)
        spectra = np.linalg.eigvalsh(operators)
        self._offsets, self._range = spectra.mean(axis=1)[:, None], spectra[:, [[0], [-1]]]
        spreads = np.ptp(spectra, axis=1) / 2
        rounding = ROUNDING_LOSS * spreads**2 + (ROUNDING * np.abs(spectra).max(axis=1)) ** 2
        allowed = np.maximum(rounding, tolerance).clip(1e-200)
        precision = 1 / max(float(np.mean(spreads**2 / allowed)), 1.0)
        self._units = np.sqrt(allowed / precision)[:, None]
        self.residual = len(operators) * precision
        self._centred = (operators - self._offsets[..., None] * np.eye(size)) / self._units[
            ..., None
        ]
        self.generic = np.tensordot(
            1 / np.sqrt(np.arange(len(operators)) + np.pi), self._centred, 1
        )
        self.basis, self._root = basis, np.eye(size) / np.sqrt(size)
        if mean_state is not None:
            weights, vectors = np.linalg.eigh(mean_state)
            self._root = with_spectrum(vectors, np.sqrt(weights.clip(0)))

    def columns(self, count: int | None = None) -> Complex:
        """(d**m, 1 + K, C): vectors of the span, and their images. By default, a whole basis."""
        size, vectors = len(self._root), self._root
        if count is not None and count < size:
            vectors = self._mixed[:, :count] * np.sqrt(size / count)
        return np.asarray(
            self.basis @ np.concatenate([vectors[None], self._centred @ vectors])
        ).swapaxes(0, 1)

    @cached_property
    def _mixed(self) -> Complex:
        gaussian = np.random.default_rng(0).normal(size=(len(self._root), 2 * len(self._root)))
        return np.asarray(self._root @ np.linalg.qr(gaussian.view(complex))[0])

    def count_conditions(self, n_wires: int, n_readout: int) -> int:
        """On a circuit that shares its outcomes evenly among the eigenvectors."""
        values = np.linalg.eigvalsh(self.generic)
        cuts = np.flatnonzero(np.diff(values) > ROUNDING_LOSS**0.5) + 1
        sizes = np.diff([0, *cuts, len(values)])
        return int(
            np.ceil((2 ** (n_wires + 1) / len(values) - 1) * (len(values) ** 2 - sizes @ sizes))
        )

    def table(self, amplitudes: Complex, wires: tuple[int, ...]) -> tuple[Table, float]:
        """The best for reading these wires, and its squared residuals.

        Args:
            amplitudes: (1 + K, C, 2**n_wires), of all the `columns` on each outcome of all wires.
        """
        values, residuals = self.solve(by_outcome(amplitudes, wires))
        return self.restored(values), float(np.vdot(residuals, residuals))

    def restored(self, values: Real) -> Table:
        """In the operators' own units. An outcome that never occurs stays in their range."""
        low, high = self._range[:, 0], self._range[:, 1]
        return Table((self._units * values + self._offsets).clip(low, high))

    def solve(self, amplitudes: Complex) -> tuple[Real, Real]:
        """From (1 + K, C, outcomes, rest) amplitudes: a (K, outcomes) table, and residuals."""
        products = (amplitudes[0].conj() * amplitudes).real.sum(axis=(1, 3))
        values = products[1:] / (products[0] + ROUNDING**2)
        residuals = values[:, None, :, None] * amplitudes[0] - amplitudes[1:]
        return values, np.ascontiguousarray(residuals).view(float)

    def count_residuals(self, n_columns: int, width: int, n_readout: int) -> int:
        return self.n_outputs * n_columns << width + 1

    def costate(self, amplitudes: Complex, values: Real, residuals: Real) -> Complex:
        """The loss's derivative by the conjugate of each amplitude."""
        own = np.sum(values[:, None, :, None] * residuals.view(complex), axis=0, keepdims=True)
        return np.concatenate([own, -residuals.view(complex)])

    def derivatives(self, amplitudes: Complex, values: Real, moves: Complex) -> Real:
        """Of the residuals as the amplitudes move, less what a change of the table absorbs."""
        rows = values[:, None, :, None] * moves[:, :1]
        rows -= moves[:, 1:]
        real, own = rows.view(float), amplitudes[0].view(float)
        norms = np.einsum("cor,cor->o", own, own) + ROUNDING**2
        real -= (np.einsum("pkcor,cor->pko", real, own) / norms)[:, :, None, :, None] * own
        return np.asarray(real)


def commute(operators: Complex, tolerance: float) -> bool:
    """Whether one eigenbasis serves them all, to within this mean squared error."""
    if len(operators) == 1:
        return True
    identity = np.eye(operators.shape[1], dtype=complex)
    vectors = np.linalg.eigh(Eigenproblem(operators, identity, None, 0.0).generic)[1]
    missed = vectors.conj().T @ operators @ vectors * (1 - identity)
    return bool(np.vdot(missed, missed).real <= tolerance * len(operators) * len(vectors))


@lru_cache(maxsize=2)
def _x_basis(n_wires: int) -> Complex:
    """Row b is the outcome b of measuring X on every wire."""
    require_memory(3 * COMPLEX_BYTES * 4**n_wires, f"A table on {n_wires} wires", "Use fewer.")
    return np.asarray(linalg.hadamard(2**n_wires, complex) / 2 ** (n_wires / 2))


def free_table(n_outputs: int, n_wires: int) -> Table:
    """One that has every string, so that a point's coefficients can describe any table."""
    return Table(np.repeat(np.eye(1, 2**n_wires), n_outputs, axis=0))


class Diagonalising(Residuals):
    """The squared residuals of an `Eigenproblem`, at the best table for the gates.

    The circuit's readout is a `free_table`, and each step leaves the best table in the point. A
    circuit with few parameters is fitted on a sketch of a large span.
    """

    def __init__(self, circuit: Circuit, problem: Eigenproblem) -> None:
        super().__init__(circuit)
        layout, self._problem = circuit.layout, problem
        count = max(MIN_SKETCH, 4 * circuit.ansatz.n_parameters >> layout.width)
        columns = problem.columns(count if len(problem.generic) > 2 * MIN_SKETCH else None)
        self._shape = *columns.shape[1:], 2 ** len(layout.readout), -1
        self.n_residuals = problem.count_residuals(
            columns.shape[2], layout.width, len(layout.readout)
        )
        columns = circuit.embed(columns.reshape(len(columns), -1))
        self._engine = replace(circuit, readout=Bare(1)).engine(columns.shape[1])
        self._input = self._engine.load(columns)
        self._order = leading(layout.readout, layout.width)
        self._gates: Real | None = None
        self.flops = 2 * gradient_flops(circuit, columns.shape[1])

    def _forward(self, parameters: Real) -> None:
        if parameters is not self._gates:
            self._engine.forward(self.circuit.ansatz.gates(parameters), self._input)
            self._gates, self._kets = parameters, np.ascontiguousarray(self._engine.state().T)
            outcomes = permute_qubits(_to_x_basis(self._kets), self._order, axis=1)
            self._amplitudes = np.ascontiguousarray(outcomes).reshape(self._shape)
            self._values, self._residuals = self._problem.solve(self._amplitudes)

    def point(self, parameters: Real) -> Point:
        """These gates, with their best table."""
        self._forward(parameters)
        values = self._problem.restored(self._values).values
        return Point(parameters, walsh_hadamard(values) / values.shape[1])

    def moved(self, point: Point, step: Real) -> Point:
        return self.point(self.circuit.ansatz.moved(point.parameters, step))

    def residuals(self, point: Point) -> Real:
        self._forward(point.parameters)
        return self._residuals.ravel()

    def with_gradient(self, point: Point) -> tuple[float, Real]:
        loss, self._gates = self.loss(point), None
        slopes = self._problem.costate(self._amplitudes, self._values, self._residuals)
        slopes = permute_qubits(
            slopes.reshape(self._kets.shape), np.argsort(self._order).tolist(), 1
        )
        environments = self._engine.backward(_to_x_basis(slopes).T)
        return loss, self.circuit.ansatz.gradient(point.parameters, environments)

    def jacobian(self, point: Point) -> Real:
        bras = permute_qubits(_x_basis(len(self._order)), self._order, axis=0)
        moves = amplitude_tangents(self.circuit, point, np.ascontiguousarray(bras), self._kets)
        moves = moves.reshape(len(moves), *self._amplitudes.shape)
        rows = self._problem.derivatives(self._amplitudes, self._values, moves)
        return self.circuit.ansatz.jacobian(point.parameters, rows.reshape(len(rows), -1))


def _to_x_basis(kets: Complex) -> Complex:
    return np.asarray(walsh_hadamard(kets) / np.sqrt(kets.shape[1]))


def outcome_amplitudes(network: Network, columns: Complex) -> Complex:
    """(..., 2**width): of (d**m, ...) input vectors, on each outcome of X on all wires."""
    require_room(network.architecture, columns[0].size, "cpu")
    block = Circuit.of(network).embed(columns.reshape(len(columns), -1))
    # On two wires, setting up an engine would take longer.
    apply = apply_gates if network.layout.width == 2 else evolve
    block = apply(network.layout, network.gates, block)
    return _to_x_basis(block.T).reshape(*columns.shape[1:], -1)


def by_outcome(amplitudes: Complex, wires: tuple[int, ...]) -> Complex:
    """With the last axis split in two: the outcomes of these wires, and those of the others."""
    order = leading(wires, count_qubits(amplitudes.shape[-1]))
    return permute_qubits(amplitudes, order, -1).reshape(
        *amplitudes.shape[:-1], 2 ** len(wires), -1
    )
