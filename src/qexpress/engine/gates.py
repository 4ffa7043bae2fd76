"""Gates exp(i sum_k alpha_k P_k) and their 15 angles alpha (Eq. 1)."""

import numpy as np

from qexpress.engine.exponential import exponentials
from qexpress.engine.jit import kernel, shared
from qexpress.hilbert.paulis import GENERATORS
from qexpress.support.arrays import Complex, Index, Real

N_ANGLES = len(GENERATORS)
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


@kernel
def tied_sums(environments: Complex, ties: Index, n_distinct: int) -> Complex:
    """Each distinct gate's environment: the sum over the pairs that use it."""
    total = np.zeros((n_distinct, 4, 4), np.complex128)
    for pair, gate in enumerate(ties):
        for row in range(4):
            for column in range(4):
                total[gate, row, column] += environments[pair, row, column]
    return total
