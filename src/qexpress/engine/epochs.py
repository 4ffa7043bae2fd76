"""Adam's update, and many full-batch epochs of it on the gates' angles in one compiled loop."""

from math import sqrt

import numpy as np

from qexpress.engine.gates import angle_gradient, gates_from_angles, tied_sums
from qexpress.engine.jit import kernel
from qexpress.engine.readout import moved_coefficients, readout_gradient
from qexpress.engine.routes import Route
from qexpress.support.arrays import Complex, Index, Real

# Kingma and Ba's values.
BETA_1, BETA_2 = 0.9, 0.999


@kernel
def adam_step(gradient: Real, moments: Real, epsilon: float, count: int, rate: float) -> Real:
    """The step. The (2, n) first and second moments are updated in place."""
    rate, bias = rate / (1 - BETA_1**count), 1 / (1 - BETA_2**count)
    step = np.empty(len(gradient))
    for i in range(len(gradient)):
        moments[0, i] += (1 - BETA_1) * (gradient[i] - moments[0, i])
        moments[1, i] += (1 - BETA_2) * (gradient[i] ** 2 - moments[1, i])
        step[i] = -rate * moments[0, i] / (sqrt(bias * moments[1, i]) + epsilon)
    return step


@kernel
def _copy(source: Real, target: Real) -> None:
    """Between flat arrays. Numba is slow to compile an assignment to a slice."""
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def _untied(gates: Complex, ties: Index) -> Complex:
    """gates[ties], which Numba is slow to compile too."""
    result = np.empty((len(ties), 4, 4), np.complex128)
    for pair, gate in enumerate(ties):
        for entry in range(16):
            result[pair, entry >> 2, entry & 3] = gates[gate, entry >> 2, entry & 3]
    return result


@kernel
def adam_epochs(
    route: Route,
    ties: Index,
    freedom: tuple[Index, Index],
    trail: tuple[Real, Real, Real, Real],
    gradient: Real,
    epsilon: float,
    first: int,
    rates: Real,
) -> None:
    """An epoch at each rate. It returns nothing: Ctrl-C would crash the making of a result.

    Args:
        trail: Angles, coefficients, moments and losses. Row 0 is the start, and each epoch fills
            the next.
        gradient: At the start. It is left as that at the end.
    """
    (angles, coefficients, moments, losses), (owners, factors) = trail, freedom
    n_angles = angles[0].size
    for epoch in range(1, len(rates) + 1):
        _copy(moments[epoch - 1].reshape(-1), moments[epoch].reshape(-1))
        step = adam_step(gradient, moments[epoch], epsilon, first + epoch, rates[epoch - 1])
        before, now = angles[epoch - 1].reshape(-1), angles[epoch].reshape(-1)
        for i in range(n_angles):
            now[i] = before[i] + step[i]
        moved = moved_coefficients(coefficients[epoch - 1], owners, factors, step[n_angles:])
        _copy(moved.reshape(-1), coefficients[epoch].reshape(-1))
        gates = _untied(gates_from_angles(angles[epoch]), ties)
        losses[epoch], environments, slopes = route.evaluate(gates, moved, True)
        distinct = tied_sums(environments, ties, angles.shape[1])
        _copy(angle_gradient(angles[epoch], distinct).reshape(-1), gradient)
        _copy(readout_gradient(moved, owners, factors, slopes), gradient[n_angles:])
