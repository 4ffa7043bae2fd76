"""Where the runs of a recurrent network start."""

import numpy as np

from qexpress.hilbert.paulis import HADAMARD, PAULIS
from qexpress.support.arrays import Complex, Real
from qexpress.support.tolerances import ROUNDING
from qexpress.training.circuit import Point
from qexpress.training.recurrent.objective import RecurrentResiduals

SPREADS = (0.15, 0.3, 1.0)
"""Of the angles, in turn. Purities are found from near the identity, and strings from further."""
N_AXES = 13
_JITTER = 0.01


def random_start(objective: RecurrentResiduals, number: int, rng: np.random.Generator) -> Point:
    gates = objective.circuit.ansatz.start(SPREADS[number % len(SPREADS)], rng)
    return _with_readout(objective, gates)


def parity_start(objective: RecurrentResiduals, rng: np.random.Generator) -> Point:
    """The cell that flips its memory where the site points against an axis, at the best axis.

    A random cell's overlap with a string falls exponentially with the length, so that long chains
    would give it no gradient. The axes go through a cube's faces, edges and corners, and the
    faces are X, Y and Z.
    """
    circuit, paulis = objective.circuit, np.array([PAULIS[letter] for letter in "XYZ"])
    directions = np.array(list(np.ndindex(3, 3, 3)))[:N_AXES] - 1.0
    axes = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    # A little off the exact parity, which is a stationary point for many labels.
    jitter, points = circuit.ansatz.start(_JITTER, rng), []
    for spin in np.tensordot(axes, paulis, 1):
        gates = np.tile(np.eye(4, dtype=complex), (len(jitter), 1, 1))
        flip = np.kron(PAULIS["X"] - PAULIS["I"], PAULIS["I"] - spin) / 2
        gates[circuit.cell.pairs.index((0, circuit.cell.ancillas))] += flip
        gates[len(circuit.cell.pairs)] = np.kron(HADAMARD, PAULIS["I"])
        point = _with_readout(objective, jitter @ gates)
        points.append((float(np.sum(objective.residuals(point) ** 2)), point))
    return min(points, key=lambda pair: pair[0])[1]


def _with_readout(objective: RecurrentResiduals, gates: Complex) -> Point:
    """Outputs with the labels' mean and spread. Least squares would leave the gates no slope."""
    task, readout = objective.task, objective.circuit.readout
    point = Point(gates, readout.coefficients.copy())
    means = objective.string_means(point)[1:]
    centres: Real = means @ task.weights
    centred = means - centres[:, None]
    for row, is_free, labels, variance in zip(
        point.coefficients, readout.freedom.owners >= 0, task.labels, task.variances, strict=True
    ):
        if is_free.any():
            weights = is_free[1:] * np.where(centred @ (task.weights * labels) < 0, -1.0, 1.0)
            weights *= np.sqrt(variance / max((weights @ centred) ** 2 @ task.weights, ROUNDING))
            row[:] = labels @ task.weights - weights @ centres, *weights
    return point
