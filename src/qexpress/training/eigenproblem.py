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

from qexpress.circuits.readouts import Bare, Table
from qexpress.hilbert.hermitian import with_spectrum
from qexpress.hilbert.pauli_spectrum import walsh_hadamard
from qexpress.hilbert.qubits import permute_qubits
from qexpress.support.arrays import COMPLEX_BYTES, Complex, Real
from qexpress.support.memory import require_memory
from qexpress.support.tolerances import ROUNDING, ROUNDING_LOSS
from qexpress.training.circuit import Circuit, Point
from qexpress.training.cost import gradient_flops
from qexpress.training.matching import Residuals, amplitude_tangents

MIN_SKETCH = 8
"""A shallow circuit is pinned down by this many random vectors of the span, however large that."""


class Eigenproblem:
    """Commuting operators, centred, and in units in which the error allowed is `residual`.

    Args:
        operators: (K, d0, d0), in the (d**m, d0) `basis`.
        tolerance: The mean squared error that is allowed, if it is above rounding error.

    Attributes:
        generic: (d0, d0), one operator whose eigenspaces are those that they all share.
    """

    def __init__(
        self, operators: Complex, basis: Complex, mean_state: Complex | None, tolerance: float
    ) -> None:
        size = basis.shape[1]
        spectra = np.linalg.eigvalsh(operators)
        self._offsets, self._range = spectra.mean(axis=1)[:, None], spectra[:, [[0], [-1]]]
        spreads = np.ptp(spectra, axis=1) / 2
        rounding = ROUNDING_LOSS * spreads**2 + (ROUNDING * np.abs(spectra).max(axis=1)) ** 2
        allowed = np.maximum(rounding, max(tolerance, 1e-200))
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

    def count_conditions(self, n_wires: int) -> int:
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
        n_wires = amplitudes.shape[-1].bit_length() - 1
        ordered = permute_qubits(amplitudes, _read_first(wires, n_wires), axis=2)
        values, residuals = _solve(ordered.reshape(*ordered.shape[:2], 2 ** len(wires), -1))
        return self.restored(values), float(np.vdot(residuals, residuals).real)

    def restored(self, values: Real) -> Table:
        """In the operators' own units. An outcome that never occurs stays in their range."""
        low, high = self._range[:, 0], self._range[:, 1]
        return Table((self._units * values + self._offsets).clip(low, high))


def _solve(amplitudes: Complex) -> tuple[Real, Complex]:
    """From (1 + K, C, outcomes, rest) amplitudes: the (K, outcomes) table, and the residuals."""
    products = (amplitudes[0].conj() * amplitudes).real.sum(axis=(1, 3))
    values = products[1:] / (products[0] + ROUNDING**2)
    return values, values[:, None, :, None] * amplitudes[0] - amplitudes[1:]


def _read_first(wires: tuple[int, ...], n_wires: int) -> list[int]:
    return [*wires, *(wire for wire in range(n_wires) if wire not in wires)]


@lru_cache(maxsize=2)
def x_basis(n_wires: int) -> Complex:
    """Row b is the outcome b of measuring X on every wire."""
    require_memory(3 * COMPLEX_BYTES * 4**n_wires, f"A table on {n_wires} wires", "Use fewer.")
    return np.asarray(linalg.hadamard(2**n_wires, complex) / 2 ** (n_wires / 2))


def free_table(n_outputs: int, n_wires: int) -> Table:
    """One that has every string, so that a point's coefficients can describe any table."""
    return Table(np.repeat(np.eye(1, 2**n_wires), n_outputs, axis=0))


class Diagonalising(Residuals):
    """The squared residuals of an `Eigenproblem`, at the best table for the gates.

    The circuit's readout is a `free_table`, and each step leaves that table in the point.

    Args:
        is_sketched: Whether a circuit with few parameters may be fitted on part of the span.
    """

    def __init__(self, circuit: Circuit, problem: Eigenproblem, is_sketched: bool = False) -> None:
        super().__init__(circuit)
        layout, self._problem = circuit.layout, problem
        count = max(MIN_SKETCH, 4 * circuit.ansatz.n_parameters >> layout.width)
        columns = problem.columns(count if is_sketched and len(problem.generic) > 16 else None)
        self._shape = *columns.shape[1:], 2 ** len(layout.readout), -1
        columns = circuit.embed(columns.reshape(len(columns), -1))
        self._engine = replace(circuit, readout=Bare(1)).engine(columns.shape[1])
        self._input = self._engine.load(columns)
        self._gates: Real | None = None
        order = _read_first(layout.readout, layout.width)
        self._bras = np.ascontiguousarray(permute_qubits(x_basis(layout.width), order, axis=0))
        self.n_residuals = 2 * columns.size // self._shape[0] * (self._shape[0] - 1)
        self.flops = gradient_flops(circuit, columns.shape[1]) + 16.0 * columns.size * len(columns)

    def _forward(self, parameters: Real) -> None:
        if parameters is not self._gates:
            self._engine.forward(self.circuit.ansatz.gates(parameters), self._input)
            self._gates, self._kets = parameters, np.ascontiguousarray(self._engine.state().T)
            self._amplitudes = (self._kets @ self._bras.T).reshape(self._shape)
            self._values, self._residuals = _solve(self._amplitudes)

    def point(self, parameters: Real) -> Point:
        """These gates, with their best table."""
        self._forward(parameters)
        values = self._problem.restored(self._values).values
        return Point(parameters, walsh_hadamard(values) / values.shape[1])

    def moved(self, point: Point, step: Real) -> Point:
        return self.point(self.circuit.ansatz.moved(point.parameters, step))

    def residuals(self, point: Point) -> Real:
        self._forward(point.parameters)
        return self._residuals.ravel().view(float)

    def with_gradient(self, point: Point) -> tuple[float, Real]:
        loss, self._gates = self.loss(point), None
        own = np.sum(self._values[:, None, :, None] * self._residuals, axis=0, keepdims=True)
        costate = np.concatenate([own, -self._residuals]).reshape(self._kets.shape) @ self._bras
        return loss, self.circuit.ansatz.gradient(
            point.parameters, self._engine.backward(costate.T)
        )

    def jacobian(self, point: Point) -> Real:
        """Less the part of each derivative that a change of the table absorbs."""
        moves = amplitude_tangents(self.circuit, point, self._bras, self._kets)
        moves = moves.reshape(len(moves), *self._amplitudes.shape)
        rows = self._values[:, None, :, None] * moves[:, :1]
        rows -= moves[:, 1:]
        real, own = rows.view(float), self._amplitudes[0].view(float)
        norms = np.einsum("cor,cor->o", own, own) + ROUNDING**2
        real -= (np.einsum("pkcor,cor->pko", real, own) / norms)[:, :, None, :, None] * own
        return self.circuit.ansatz.jacobian(point.parameters, real.reshape(len(real), -1))


def outcome_amplitudes(circuit: Circuit, gates: Complex, problem: Eigenproblem) -> Complex:
    """(1 + K, C, 2**n_wires), as `Eigenproblem.table` takes them."""
    columns = problem.columns()
    block = circuit.embed(columns.reshape(len(columns), -1))
    if circuit.layout.width == 2:
        for pair, gate in zip(circuit.layout.pairs, gates, strict=True):
            block = permute_qubits(gate @ permute_qubits(block, pair, 0), pair, 0)
    else:
        engine = replace(circuit, readout=Bare(1)).engine(block.shape[1], gradients=False)
        engine.forward(gates, engine.load(block))
        block = engine.state()
    return np.asarray(block.T @ x_basis(circuit.layout.width)).reshape(*columns.shape[1:], -1)
