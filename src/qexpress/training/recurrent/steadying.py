"""Choose among the cells that fit equally well at the training length.

A cell may turn its memory at each site, if the last gate turns it back; or let it fade, if the
scale makes up for that. Either is wrong at any other length, and fading costs shots too. A cell
does neither if there is a *blank*: a state of one site whose appending changes no output. The blank
of a string points along its axis, and any pure state is a blank for a purity.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import polar

from qexpress.hilbert.factors import tensor_power
from qexpress.hilbert.hermitian import adjoint
from qexpress.support.arrays import Complex, Real
from qexpress.training.circuit import Point
from qexpress.training.recurrent.objective import RecurrentResiduals

_N_PROBES, _N_ZOOMS, _ZOOM = 64, 18, 0.35


class Weights(NamedTuple):
    """What a change as large as the observables costs, in units of the labels' spread.

    Attributes:
        drift: The change that appending a blank makes.
        size: The observables themselves, whose size sets the shots.
    """

    drift: float
    size: float


def steadying_weights(share: float) -> tuple[Weights, Weights]:
    """For a gentle run and a final one, if one sample's noise is this share of the variance.

    Noise would pull the cell off the blank, so it needs a firm hold. The final weight on the size
    biases the fit by a few samples' share of the noise, and so exact labels get none.
    """
    size = float(np.sqrt(2 * np.sqrt(share)))
    return Weights(0.3, max(size, 0.05)), Weights(10.0 if share else 0.3, size)


def extreme_blank(objective: RecurrentResiduals, point: Point, sign: float) -> Complex:
    """The site state whose repetition gives the first output its highest or lowest value."""
    circuit = objective.circuit
    cell, observable = circuit.cell.products(point.parameters)[0], objective.observables(point)[0]
    probes = np.random.default_rng(0).normal(size=(_N_PROBES, 4)).view(complex)
    best = np.zeros(2, complex)
    for zoom in range(_N_ZOOMS):
        states = best + _ZOOM**zoom * probes
        states /= np.linalg.norm(states, axis=1, keepdims=True)
        isometries = _with_site(cell, tensor_power(states[:, None], circuit.cell.replicas)[:, 0])
        pulled = np.broadcast_to(observable, (len(states), *observable.shape))
        for _ in range(circuit.n_qubits):
            pulled = _pulled_back(isometries, pulled, isometries)
        best = states[(sign * pulled[:, 0, 0].real).argmax()]
    return best


def unturned(objective: RecurrentResiduals, point: Point, blank: Complex) -> Point:
    """With the turn that the blank gives the memory moved from each cell to the last gate.

    Descent alone would have to wind the last gate round once for each site.
    """
    cell, size = objective.circuit.cell, 2**objective.circuit.cell.ancillas
    if size > 4:  # No one gate spans the memory.
        return point
    copies = reduce(np.kron, [blank] * cell.replicas)
    kraus = _with_site(cell.products(point.parameters)[0], copies).reshape(size, -1, size)
    leading = np.linalg.svd(kraus.swapaxes(0, 1).reshape(len(copies), -1))[2][0]
    turn = np.kron(polar(leading.reshape(size, size))[0], np.eye(4 // size))
    gates = point.parameters.copy()
    gates[-2] = adjoint(turn) @ gates[-2]
    gates[-1] = gates[-1] @ np.linalg.matrix_power(turn, objective.circuit.n_qubits)
    return Point(gates, point.coefficients)


def _with_site(cell: Complex, copies: Complex) -> Complex:
    """(..., D, A): the cell's action on the memory, when the site's copies are in this state."""
    split = cell.reshape(*cell.shape[:-1], -1, copies.shape[-1])
    return np.asarray(np.sum(split * copies[..., None, None, :], axis=-1))


def _pulled_back(left: Complex, observables: Complex, right: Complex) -> Complex:
    """left^dagger (M (x) 1) right."""
    moved = observables @ right.reshape(*right.shape[:-2], right.shape[-1], -1)
    return np.asarray(adjoint(left) @ moved.reshape(*moved.shape[:-2], *right.shape[-2:]))


class SteadiedResiduals(RecurrentResiduals):
    """The samples' residuals, then what appending a blank changes, then the observables' size.

    Args:
        start: Its observables set the unit of the added residuals.
        blank: None for a window, which has no other length.
    """

    def __init__(
        self, plain: RecurrentResiduals, start: Point, blank: Complex | None, weights: Weights
    ) -> None:
        super().__init__(plain.circuit, plain.task, plain.reading)
        sizes = np.linalg.norm(_traceless(plain.observables(start)), axis=(1, 2), keepdims=True)
        unit = np.sqrt(plain.task.variance / len(sizes)) / np.where(sizes > 0, sizes, 1)
        self._drift = unit * weights.drift * (blank is not None)
        self._size = unit * weights.size
        site = np.array([1, 0j]) if blank is None else blank
        self._copies = reduce(np.kron, [site] * plain.circuit.cell.replicas)

    def residuals(self, point: Point) -> Real:
        added = self._of_observables(point, self.observables(point)[None])[0]
        return np.concatenate([super().residuals(point), added])

    def jacobian(self, point: Point) -> Real:
        tangents = _with_site(self.circuit.tangents(point.parameters)[0], self._copies)
        half = _pulled_back(tangents[:, None], self.observables(point), self._isometry(point))
        of_cell = self._flat(half + adjoint(half), np.zeros_like(half))
        added = np.vstack([of_cell, self._of_observables(point, self.observable_tangents(point))])
        return np.hstack([super().jacobian(point), added])

    def _isometry(self, point: Point) -> Complex:
        return _with_site(self.circuit.cell.products(point.parameters)[0], self._copies)

    def _of_observables(self, point: Point, observables: Complex) -> Real:
        """The added residuals are linear in these (any, K, A, A) matrices."""
        isometry = self._isometry(point)
        changes = _pulled_back(isometry, observables, isometry) - observables
        return self._flat(changes, _traceless(observables))

    def _flat(self, changes: Complex, observables: Complex) -> Real:
        both = np.stack([self._drift * changes, self._size * observables], axis=1)
        return np.ascontiguousarray(both).reshape(len(both), -1).view(float)


def _traceless(matrices: Complex) -> Complex:
    means = np.trace(matrices, axis1=-2, axis2=-1)[..., None, None] / matrices.shape[-1]
    return np.asarray(matrices - means * np.eye(matrices.shape[-1]))
