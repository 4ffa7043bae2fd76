"""Gates exp(i sum_k alpha_k P_k) and their 15 angles alpha (Eq. 1)."""

from typing import NamedTuple

import numpy as np

from qexpress.circuits.layout import Layout
from qexpress.engine.jit import kernel, shared
from qexpress.hilbert.paulis import GENERATOR_NAMES, GENERATORS
from qexpress.support.arrays import Complex, Index, Real
from qexpress.training.exponential import exponentials

N_ANGLES = len(GENERATORS)
NEW_PARAMETERS_PER_GATE = 9
"""The other six angles only repeat the one-qubit rotations of the gates before it."""
_AS_REAL = GENERATORS.reshape(N_ANGLES, 16).view(float)
_TO_COMPONENTS = _AS_REAL.T.copy()


@shared
def _hamiltonians(angles: Real) -> Complex:
    elements: Real = np.dot(angles, _AS_REAL)
    return elements.view(np.complex128).reshape(-1, 4, 4)


@shared
def components(matrices: Complex) -> Real:
    """(n, 15): Tr(P_k K). For environments, the gradient of a small rotation after each gate."""
    traces: Real = np.dot(matrices.reshape(-1, 16).view(np.float64), _TO_COMPONENTS)
    return traces


@shared
def gates_from_angles(angles: Real) -> Complex:
    return exponentials(_hamiltonians(angles), np.empty((0, 4, 4), np.complex128))


@shared
def angle_gradient(angles: Real, environments: Complex) -> Real:
    return components(exponentials(_hamiltonians(angles), environments))


def angles_from_gates(gates: Complex) -> Real:
    """The inverse of `gates_from_angles`, up to each gate's phase."""
    values, vectors = np.linalg.eig(gates)
    return components((vectors * np.angle(values)[:, None]) @ np.linalg.inv(vectors)) / 4


def directions(*names: str) -> Index:
    """(15,) booleans that pick generators by name."""
    return np.isin(GENERATOR_NAMES, names)


def free_directions(layout: Layout) -> Index:
    """(n_distinct, 15) booleans: all, but for one wire only those that spare its placeholder."""
    row = directions("XI", "YI", "ZI") if layout.n_wires == 1 else np.ones(N_ANGLES, bool)
    return np.tile(row, (layout.n_distinct, 1))


def random_gates(layout: Layout, spread: float, rng: np.random.Generator) -> Complex:
    free = free_directions(layout)
    return gates_from_angles(rng.normal(scale=spread, size=free.shape) * free)


class Point(NamedTuple):
    """Everything that training changes: (n_distinct, 4, 4) gates, and (K,) scale and shift."""

    gates: Complex
    scale: Real
    shift: Real

    def rotated(self, angles: Real) -> "Point":
        """With a small rotation after each gate. Unlike the gate's own angles, never singular."""
        return Point(gates_from_angles(angles) @ self.gates, self.scale, self.shift)

    def rescaled(self, step: Real) -> "Point":
        """With the (2, K) step in the logarithm of the scale, and in the shift over the scale."""
        return Point(self.gates, self.scale * np.exp(step[0]), self.shift + self.scale * step[1])


class Slopes(NamedTuple):
    """A loss's gradient at a point.

    Attributes:
        environments: (n_distinct, 4, 4), as the engine defines them.
        output: (2, K), along the step that `Point.rescaled` takes.
    """

    environments: Complex
    output: Real


@shared
def no_slopes(point: Point) -> Slopes:
    return Slopes(np.zeros(point.gates.shape, np.complex128), np.zeros((2, len(point.scale))))


@kernel
def untied(gates: Complex, ties: Index) -> Complex:
    """gates[ties]: one for each pair of a layout. Numba is slow to compile that expression."""
    result = np.empty((len(ties), 4, 4), np.complex128)
    for pair, gate in enumerate(ties):
        for row in range(4):
            for column in range(4):
                result[pair, row, column] = gates[gate, row, column]
    return result


@kernel
def add_tied(per_pair: Complex | Real, ties: Index, total: Complex | Real) -> None:
    """Add each pair's matrix to that of the distinct gate which it uses."""
    for pair, gate in enumerate(ties):
        for row in range(total.shape[1]):
            for column in range(total.shape[2]):
                total[gate, row, column] += per_pair[pair, row, column]
