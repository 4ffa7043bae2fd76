"""Sparse operators on several replicas of a state, with replica 0 most significant."""

from collections.abc import Sequence
from functools import reduce
from math import prod

import numpy as np
from scipy import sparse

from qexpress.hilbert.qubits import count_qubits, permute_qubits
from qexpress.support.arrays import Complex
from qexpress.support.memory import require_memory

# A complex entry and its indices, in the three or so copies that format conversions hold at once.
SPARSE_ENTRY_BYTES = 96


def require_entries(n_entries: int) -> None:
    """Refuse a sparse operator with too many entries for the memory."""
    require_memory(
        n_entries * SPARSE_ENTRY_BYTES,
        "The target's operator",
        "Use samples of states and their labels instead, or fewer qubits.",
    )


def identity(dimension: int) -> sparse.csr_array:
    """The sparse identity matrix."""
    return sparse.eye_array(dimension, format="csr")


def tensor_product(*factors: Complex | sparse.csr_array) -> sparse.csr_array:
    """The sparse Kronecker product of dense or sparse matrices."""
    matrices = [sparse.csr_array(factor) for factor in factors]
    require_entries(prod(matrix.nnz for matrix in matrices))
    return reduce(lambda left, right: sparse.kron(left, right, format="csr"), matrices)


def cyclic_shift(replicas: int) -> sparse.csr_array:
    """|b_0 b_1 ... b_(m-1)> -> |b_(m-1) b_0 ... b_(m-2)> on m copies of one qubit."""
    sources = permute_qubits(np.arange(2**replicas), [replicas - 1, *range(replicas - 1)], axis=0)
    return identity(2**replicas)[sources]


def qubitwise_product(factors: Sequence[Complex | sparse.csr_array]) -> sparse.csr_array:
    """The operator on m replicas that applies `factors[k]`, (2**m, 2**m), to qubit k's copies."""
    n_qubits, replicas = len(factors), count_qubits(factors[0].shape[0])
    by_qubit = tensor_product(*factors)
    by_replica = np.arange(n_qubits * replicas).reshape(n_qubits, replicas).T.ravel().tolist()
    sources = permute_qubits(np.arange(by_qubit.shape[0]), by_replica, axis=0)
    return by_qubit[sources][:, sources]


def subsystem_shift(n_qubits: int, subsystem: Sequence[int], replicas: int) -> sparse.csr_array:
    """The cyclic shift of a subsystem's replicas, which for two is their swap."""
    shift, rest = cyclic_shift(replicas), identity(2**replicas)
    return qubitwise_product([shift if qubit in subsystem else rest for qubit in range(n_qubits)])


def hermitian_part(operator: sparse.csr_array) -> sparse.csr_array:
    """(O + O^dagger) / 2, whose expectations are the real parts of O's."""
    return (operator + operator.conj().T) / 2
