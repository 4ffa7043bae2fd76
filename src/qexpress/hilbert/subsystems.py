"""Partial traces, partial transposes and moments of a batch of states.

A batch is (N, d) vectors or (N, d, d) density matrices. A subsystem is a sequence of qubits.
"""

from collections.abc import Sequence

import numpy as np

from qexpress.hilbert.qubits import count_qubits, permute_qubits
from qexpress.support.arrays import Complex, Real


def complement(subsystem: Sequence[int], n_qubits: int) -> list[int]:
    """The qubits outside a subsystem."""
    return [qubit for qubit in range(n_qubits) if qubit not in subsystem]


def leading(subsystem: Sequence[int], n_qubits: int) -> list[int]:
    """The order of all qubits that puts a subsystem first."""
    return [*subsystem, *complement(subsystem, n_qubits)]


def bipartition(states: Complex, subsystem: Sequence[int]) -> Complex:
    """Split each index into a subsystem A and the rest B: (N, a, b) or (N, a, b, a, b)."""
    order, size = leading(subsystem, count_qubits(states.shape[1])), 2 ** len(subsystem)
    for axis in range(1, states.ndim):
        states = permute_qubits(states, order, axis)
    return states.reshape(len(states), *(size, states.shape[1] // size) * (states.ndim - 1))


def reduced_states(states: Complex, subsystem: Sequence[int]) -> Complex:
    """rho_A = Tr_B rho, as (N, a, a), with A's qubits in the order given."""
    blocks = bipartition(states, subsystem)
    reduced: Complex = blocks @ blocks.conj().mT if states.ndim == 2 else blocks.trace(0, 2, 4)
    return reduced


def trace_power(matrices: Complex, order: int) -> Real:
    """Tr M^order for each of (N, d, d) Hermitian matrices."""
    half = np.linalg.matrix_power(matrices, order // 2)
    rest = half @ matrices if order % 2 else half
    traces: Complex = np.einsum("nij,nji->n", half, rest)
    return traces.real


def subsystem_moment(states: Complex, subsystem: Sequence[int], order: int) -> Real:
    """Tr rho_A^order for each state."""
    if states.ndim == 2:
        # Both sides of a pure state have one spectrum, so reduce to the smaller.
        subsystem = min(subsystem, complement(subsystem, count_qubits(states.shape[1])), key=len)
    return trace_power(reduced_states(states, subsystem), order)


def partial_transpose_moment(states: Complex, subsystem: Sequence[int], order: int) -> Real:
    """Tr (rho^T_A)^order for each state."""
    if states.ndim == 3:
        transposed = bipartition(states, subsystem).swapaxes(1, 3)
        return trace_power(transposed.reshape(states.shape), order)
    # With Schmidt weights p, the eigenvalues are each p_i, and +-sqrt(p_i p_j) for i < j.
    if order % 2:
        return subsystem_moment(states, subsystem, order)
    return subsystem_moment(states, subsystem, order // 2) ** 2
