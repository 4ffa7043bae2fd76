"""Operators that no eigenbasis measures at once: they do not commute, or too few wires are read.

The outcomes' effects E_b must then span them, sum_b t_kb E_b = O_k, which is still linear in t. A
ridge on the second moment of a shot chooses among the solutions.
"""

from copy import copy

import numpy as np

from qexpress.circuits.network import Network
from qexpress.circuits.readouts import Table
from qexpress.hilbert.hermitian import adjoint, from_vector, to_vector
from qexpress.support.arrays import Complex, Real
from qexpress.support.tolerances import ROUNDING
from qexpress.training.eigenproblem import Eigenproblem, by_outcome, outcome_amplitudes

MAX_VARIANCE_RATIO = 300.0
"""A circuit whose shots are noisier than the operators' own by more than this does not fit."""


class JointProblem(Eigenproblem):
    """The amplitudes are those of the span's vectors alone, as one block."""

    def __init__(
        self,
        operators: Complex,
        basis: Complex,
        mean_state: Complex | None,
        tolerance: float | Real,
    ) -> None:
        super().__init__(operators, basis, mean_state, tolerance)
        self._size = len(self._root)
        self._targets = to_vector(self._root @ self._centred @ self._root) * np.sqrt(self._size)
        self._ridge = self.residual / (MAX_VARIANCE_RATIO * self.n_outputs)
        self.rank = int(np.linalg.matrix_rank(self._targets, np.sqrt(self.residual)))

    def with_ridge(self, ridge: float) -> "JointProblem":
        other = copy(self)
        other._ridge = max(ridge, self._ridge)
        return other

    def no_noisier_than(self, network: Network, factor: float) -> "JointProblem":
        """Which a circuit fits only if its second moment is within this factor of the network's."""
        amplitudes = by_outcome(outcome_amplitudes(network, self.columns()), network.layout.readout)
        values = (network.outcome_values - self._offsets) / self._units
        moment = float(np.sum((values * self._design(amplitudes)[1]) ** 2))
        other = copy(self)
        other._ridge = self.residual / (factor * moment)
        return other

    def columns(self, count: int | None = None) -> Complex:
        return np.asarray(self.basis @ self._root)[:, None]

    def count_conditions(self, n_wires: int, n_readout: int) -> int:
        return self.rank * max(self._size**2 - 2**n_readout, 0)

    def count_freedom(self, n_wires: int, n_readout: int) -> int:
        """The parameters of the effects, however deep the circuit."""
        rank = min(2 ** (n_wires - n_readout), self._size)
        return int(2**n_readout * rank * (2 * self._size - rank) - self._size**2)

    def count_residuals(self, n_columns: int, width: int, n_readout: int) -> int:
        return self.n_outputs * (self._size**2 + (1 << n_readout))

    def restored(self, values: Real) -> Table:
        return Table(self._units * values + self._offsets)

    def _design(self, amplitudes: Complex) -> tuple[Real, Real]:
        """The effects as columns, above the ridge's rows; and the roots of their chances."""
        kets = amplitudes[0].swapaxes(0, 1)
        effects = kets.conj() @ kets.mT
        roots = np.sqrt(effects.trace(0, 1, 2).real + ROUNDING**2)
        rows = [np.sqrt(self._size) * to_vector(effects).T, np.sqrt(self._ridge) * np.diag(roots)]
        return np.concatenate(rows), roots

    def solve(self, amplitudes: Complex) -> tuple[Real, Real]:
        design = self._design(amplitudes)[0]
        targets = np.pad(self._targets, ((0, 0), (0, design.shape[1])))
        basis, triangle = np.linalg.qr(design)
        values = np.linalg.solve(triangle, (targets @ basis).T).T
        return values, values @ design.T - targets

    def costate(self, amplitudes: Complex, values: Real, residuals: Real) -> Complex:
        errors = from_vector(residuals[:, : self._size**2], self._size) * np.sqrt(self._size)
        pulls = 2 * np.tensordot(values.T, errors, 1).mT @ amplitudes[0].swapaxes(0, 1)
        penalties = self._ridge * np.sum(values**2, axis=0)[:, None] * amplitudes[0]
        return np.asarray(pulls.swapaxes(0, 1) + penalties)[None]

    def derivatives(self, amplitudes: Complex, values: Real, moves: Complex) -> Real:
        (design, roots), kets = self._design(amplitudes), amplitudes[0]
        bras = (values[:, None, :, None] * kets.conj()).reshape(len(values) * self._size, -1)
        halves = moves.reshape(len(moves) * self._size, -1) @ bras.T
        halves = halves.reshape(len(moves), self._size, len(values), -1).transpose(0, 2, 3, 1)
        growths = np.einsum("pcor,cor->po", moves[:, 0], kets.conj()).real / roots
        parts = [
            np.sqrt(self._size) * to_vector(halves + adjoint(halves)),
            np.sqrt(self._ridge) * values * growths[:, None],
        ]
        rows, basis = (
            np.concatenate(parts, axis=2).reshape(-1, len(design)),
            np.linalg.qr(design)[0],
        )
        return np.asarray(rows - rows @ basis @ basis.T).reshape(len(moves), -1)
