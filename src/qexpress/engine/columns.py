"""The gradient of each column's expectation on its own, as a Jacobian over samples needs it."""

import numpy as np

from qexpress.circuits.layout import Layout
from qexpress.engine.arithmetic import N_SUMS, UPPER_TRIANGLE
from qexpress.engine.jit import kernel
from qexpress.engine.kernels import apply_gate, read_tile, sweep_gate
from qexpress.engine.lanes import WIDTH, empty_lanes, store
from qexpress.hilbert.hermitian import adjoint
from qexpress.hilbert.paulis import GENERATORS
from qexpress.support.arrays import Complex, Index, Real


def _components_of_sums() -> Real:
    """(15, 2 N_SUMS): Tr(P K), from the real and imaginary parts of a gate's running sums."""
    rows, columns = np.array(UPPER_TRIANGLE).T
    # Each sum s stands for two entries of K, i s and its conjugate, or for their sum.
    weights = 2j * GENERATORS[:, columns, rows]
    return np.asarray(weights.conj().copy().view(float))


_TO_COMPONENTS = _components_of_sums()


@kernel
def _column_sums(
    inverses: Complex, strides: Index, state: Complex, costate: Complex, slots: Real, sums: Real
) -> None:
    """Fill (n_groups, n_gates, N_SUMS) lanes, undoing one group of columns at a time."""
    size, n_columns = state.shape
    rows, starts = np.arange(size), np.empty((1, WIDTH), np.intp)
    for group in range(len(sums)):
        for lane in range(WIDTH):
            starts[0, lane] = min(group * WIDTH + lane, n_columns - 1)
        read_tile(state, starts, rows, slots, 0)
        read_tile(costate, starts, rows, slots, size)
        for gate in range(len(inverses) - 1, -1, -1):
            a, b = strides[gate, 0], strides[gate, 1]
            running = sweep_gate(a, b, slots, 0, size, size)
            for entry in range(N_SUMS):
                store(sums, (group * len(inverses) + gate) * N_SUMS + entry, running[entry])
            apply_gate(inverses, gate, a, b, slots, 0, 0, 2 * size, 0)


def column_components(layout: Layout, gates: Complex, state: Complex, costate: Complex) -> Real:
    """(n_gates, 15, C): the slope of 2 Re <costate_c | V_c> as each gate turns along each product.

    Args:
        state: The (2**width, C) output V of all the layout's gates.
    """
    n_groups = -(-state.shape[1] // WIDTH)
    slots, sums = empty_lanes(2 * len(state)), empty_lanes(n_groups, len(gates), N_SUMS)
    _column_sums(np.ascontiguousarray(adjoint(gates)), layout.strides, state, costate, slots, sums)
    by_gate = np.moveaxis(sums, 0, -2).reshape(len(gates), 2 * N_SUMS, n_groups * WIDTH)
    return np.asarray(_TO_COMPONENTS @ by_gate[:, :, : state.shape[1]])
