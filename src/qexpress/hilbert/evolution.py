"""Time evolution exp(-i H t): as a dense matrix, or applied to vectors by a sparse series."""

from math import ceil

import numpy as np
from scipy import linalg, sparse, special

from qexpress.support.arrays import Complex


def propagator(hamiltonian: sparse.csr_array, time: float) -> Complex:
    """The dense matrix exp(-i H t), by diagonalisation."""
    energies, vectors = linalg.eigh(hamiltonian.toarray(), overwrite_a=True)
    unitary: Complex = (vectors * np.exp(-1j * time * energies)) @ vectors.conj().T
    return unitary


def series_length(hamiltonian: sparse.csr_array, time: float) -> int:
    """How many products with H `evolve` takes."""
    # J_k(x) falls below rounding error once k is about 11 x^(1/3) past x.
    phase = _spectral_interval(hamiltonian)[1] * abs(time)
    return ceil(phase + 11 * float(np.cbrt(phase))) + 8


def evolve(hamiltonian: sparse.csr_array, columns: Complex, time: float) -> Complex:
    """exp(-i H t) on (d, C) columns, by exp(-i x t) = J_0(t) + 2 sum_k (-i)^k J_k(t) T_k(x).

    For a Hermitian H this takes several times fewer products than SciPy's `expm_multiply`,
    whose norm estimates also draw from NumPy's global random state.
    """
    centre, radius = _spectral_interval(hamiltonian)
    shifted = hamiltonian - centre * sparse.eye_array(hamiltonian.shape[0], dtype=complex)
    doubled = shifted * (2 / (radius or 1))
    previous, current = columns, doubled @ columns / 2
    total = special.j0(radius * time) * previous
    for order in range(1, series_length(hamiltonian, time)):
        total += 2 * (-1j) ** (order % 4) * special.jv(order, radius * time) * current
        previous, current = current, doubled @ current - previous
    evolved: Complex = np.exp(-1j * centre * time) * total
    return evolved


def _spectral_interval(hamiltonian: sparse.csr_array) -> tuple[float, float]:
    """The centre and radius of an interval that holds the spectrum, by Gershgorin's theorem."""
    diagonal = hamiltonian.diagonal().real
    reach = abs(hamiltonian).sum(axis=1) - abs(diagonal)
    low, high = float((diagonal - reach).min()), float((diagonal + reach).max())
    return (high + low) / 2, (high - low) / 2
