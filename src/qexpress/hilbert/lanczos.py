"""The part of a vector in a sparse Hamiltonian's lowest level, by the Lanczos recurrence.

SciPy's `eigsh` returns an arbitrary vector of a degenerate level. The Krylov space of one vector
holds just one direction in each level, that vector's own projection, so this answer is unique.
"""

from collections.abc import Iterator

import numpy as np
from scipy import linalg, sparse

from qexpress.support.arrays import Complex, Real
from qexpress.support.errors import QexpressError

# Energies are in units of H's largest absolute row sum, which bounds its norm.
LEVEL_WIDTH = 1e-8
"""Energies this close to the lowest count as one level."""
TOLERANCE = 1e-13
"""The residual at which to stop. Divided by the gap, it bounds the error of the state."""
MAX_STEPS = 20_000


def lowest_level_part(hamiltonian: sparse.csr_array, start: Complex) -> Complex:
    """P start / ||P start||, where P projects onto the lowest level that `start` overlaps."""
    scaled = hamiltonian / (abs(hamiltonian).sum(axis=1).max() or 1)
    weights = _lowest_level_weights(scaled, start)
    # Running the recurrence again keeps three vectors in memory, where storing it keeps hundreds.
    part = np.zeros(len(start), np.result_type(scaled.dtype, start))
    for weight, (vector, _, _) in zip(weights, _recurrence(scaled, start), strict=False):
        part += weight * vector
    part /= np.linalg.norm(part)
    return part


def _recurrence(matrix: sparse.csr_array, start: Complex) -> Iterator[tuple[Complex, float, float]]:
    """Yield each Krylov vector v_k, with <v_k|H|v_k> and <v_(k+1)|H|v_k>."""
    vector = start / np.linalg.norm(start)
    previous, coupling = vector, 0.0
    for _ in range(MAX_STEPS):
        image = matrix @ vector
        image -= coupling * previous
        energy = np.vdot(vector, image).real
        image -= energy * vector
        coupling = np.vdot(image, image).real ** 0.5
        yield vector, energy, coupling
        previous, vector = vector, image / coupling


def _lowest_level_weights(matrix: sparse.csr_array, start: Complex) -> Real:
    """The coordinates of P start among the Krylov vectors."""
    energies, couplings, next_check = [], [], 40
    for _, energy, coupling in _recurrence(matrix, start):
        energies.append(energy)
        couplings.append(coupling)
        if len(energies) < next_check and coupling > LEVEL_WIDTH:
            continue
        next_check += next_check // 4
        # Rounding makes converged levels appear again as copies, which only share out the weight.
        bands = np.array(energies), np.array(couplings[:-1])
        lowest = linalg.eigvalsh_tridiagonal(*bands, "i", (0, 0))[0]
        _, level = linalg.eigh_tridiagonal(*bands, False, "v", (-2, lowest + LEVEL_WIDTH))
        weights: Real = level @ level[0]
        if coupling * abs(weights[-1]) <= TOLERANCE * np.linalg.norm(weights):
            return weights
    raise QexpressError(
        f"The ground state did not converge in {MAX_STEPS:,} Lanczos steps, because many levels "
        "lie just above it. Change the couplings a little, or add a small field."
    )
