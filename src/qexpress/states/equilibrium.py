"""Ground states and thermal states."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from qexpress.hilbert.lanczos import lowest_level_part
from qexpress.inputs.arrays import name_row, to_array
from qexpress.inputs.operators import as_operator
from qexpress.states.ensembles import require_states
from qexpress.states.families import Family, as_couplings
from qexpress.support.arrays import Complex
from qexpress.support.errors import InputError

SOLVER_ERROR = 1e-4
"""A part of a ground state that is smaller than this may be only the solver's error."""


def ground_states(family: Family, couplings: ArrayLike) -> Complex:
    """The (N, d) ground states of `family`, one for each row of couplings.

    Energies within 1e-8 ||H|| of the lowest count as degenerate, where ||H|| is the largest
    absolute row sum. The state is the projection of one fixed generic vector onto all of those
    levels, and then onto the +1 sector of each of the family's symmetries that has one there.
    That also fixes its phase, so each state depends on its own row alone.

    Args:
        family: The Hamiltonians H(g), such as `ising(n_qubits)`.
        couplings: (N, k) values of g, for a family of k terms; (N,) will do for one term.

    Returns:
        (N, 2**n) complex vectors.

    Raises:
        InputError: `family` is no `Family`, or the couplings have another shape.
        TooLargeError: The result does not fit in memory.

    Example:
        >>> from qexpress.states import ising
        >>> ground_states(ising(2), [0.5, 1.0, 2.0]).shape
        (3, 4)
    """
    if not isinstance(family, Family):
        raise InputError(
            f"family must be a Family, such as states.ising(n_qubits); received {family!r}."
        )
    rows, dimension = as_couplings(couplings, len(family.terms)), 2**family.n_qubits
    require_states(len(rows), dimension)
    # Positive entries give the usual sign to ground states whose amplitudes can all be positive.
    reference = np.random.default_rng(0).random(dimension)
    states = np.empty((len(rows), dimension), complex)
    for index, row in enumerate(rows):
        state = lowest_level_part(family.hamiltonian(row), reference)
        for symmetry in family.symmetries:
            even = (state + symmetry @ state) / 2
            state = even if np.linalg.norm(even) > SOLVER_ERROR else state - even
            state /= np.linalg.norm(state)
        states[index] = state
    return states


def thermal(hamiltonian: Any, betas: ArrayLike) -> Complex:
    """The Gibbs states exp(-beta H) / Z of one Hamiltonian, at several temperatures.

    Args:
        hamiltonian: H on n qubits, in any form that `Observable` takes.
        betas: (N,) inverse temperatures, zero or positive.

    Returns:
        (N, 2**n, 2**n) density matrices.

    Raises:
        InputError: A beta is negative, or H is not Hermitian.
        TooLargeError: The result does not fit in memory.

    Example:
        >>> thermal("Z", [0.0])[0].diagonal().real
        array([0.5, 0.5])
    """
    values = as_couplings(betas, 1, name="betas")[:, 0]
    if values.min() < 0:
        raise InputError(
            f"{name_row('betas', int(values.argmin()))} must be zero or positive; received "
            f"{values.min():g}. For a negative temperature, negate the Hamiltonian."
        )
    matrix = as_operator(hamiltonian, name="hamiltonian")
    dimension = matrix.shape[0]
    require_states(len(values), dimension**2, n_scratch=4)
    energies, vectors = linalg.eigh(to_array(matrix, "hamiltonian"))
    # Measuring energies from the lowest keeps every weight at most 1, however cold.
    weights = np.exp(-np.outer(values, energies - energies[0]))
    weights /= weights.sum(axis=1, keepdims=True)
    states, adjoint = np.empty((len(values), dimension, dimension), complex), vectors.conj().T
    for state, populations in zip(states, weights, strict=True):
        np.matmul(vectors * populations, adjoint, out=state)
    return states
