"""How chosen amplitudes of a circuit's output move with each direction of each gate."""

import numpy as np

from qexpress.engine import arithmetic
from qexpress.engine.jit import inline, kernel
from qexpress.support.arrays import Complex, Index

_first_amplitude = inline(arithmetic.first_amplitude)
_row_times = inline(arithmetic.row_times)


def tangents(
    gates: Complex, strides: Index, generators: Complex, free: Index, bras: Complex, kets: Complex
) -> Complex:
    """(P, C, A): d <bra_a | ket_c> when a gate U becomes exp(i t P) U, for each free (U, P).

    Args:
        strides: (n_gates, 2) row strides of each gate's wires.
        generators: (n_generators, 4, 4), each with one entry in a row, as Pauli products have.
        free: (n_gates, n_generators) booleans, of which P are true.
        bras, kets: (A, D) and (C, D) rows at the circuit's output. The bras are already conjugated.
    """
    inverses = np.ascontiguousarray(np.concatenate([gates, gates.conj()]).mT)
    moved = np.empty((len(generators) * len(kets), kets.shape[1]), complex)
    out = np.empty((np.count_nonzero(free), len(kets), len(bras)), complex)
    _tangents(inverses, strides, generators, free, np.concatenate([bras, kets]), moved, out)
    return out


@kernel
def _tangents(
    gates: Complex,
    strides: Index,
    generators: Complex,
    free: Index,
    vectors: Complex,
    moved: Complex,
    out: Complex,
) -> None:
    """`vectors` are the bras and then the kets, and `gates` what undoes each gate on either."""
    n_kets, n_bras = out.shape[1:]
    flat, end, size = out.reshape(-1, n_bras), len(out) * n_kets, vectors.shape[1]
    for gate in range(len(strides) - 1, -1, -1):
        a, b = strides[gate, 0], strides[gate, 1]
        offsets = (0, b, a, a + b)
        n_moved = 0
        for direction in range(len(generators)):
            if not free[gate, direction]:
                continue
            for row in range(4):
                column = 0
                while generators[direction, row, column] == 0:
                    column += 1
                factor = 1j * generators[direction, row, column]
                for quad in range(size // 4):
                    i = _first_amplitude(quad, a, b)
                    source, target = np.uintp(i + offsets[column]), np.uintp(i + offsets[row])
                    for ket in range(n_kets):
                        value = factor * vectors[np.uintp(n_bras + ket), source]
                        moved[np.uintp(n_moved + ket), target] = value
            n_moved += n_kets
        np.dot(moved[:n_moved], vectors[:n_bras].T, flat[end - n_moved : end])
        end -= n_moved
        for index in range(len(vectors)):
            vector, inverse = vectors[index], gate + len(strides) * (index >= n_bras)
            for quad in range(size // 4):
                i = _first_amplitude(quad, a, b)
                rows = np.uintp(i), np.uintp(i + b), np.uintp(i + a), np.uintp(i + a + b)
                v = vector[rows[0]], vector[rows[1]], vector[rows[2]], vector[rows[3]]
                for row in range(4):
                    vector[rows[row]] = _row_times(gates, inverse, row, v)
