"""The sparse matrix of a weighted sum of Pauli strings."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from scipy import sparse

from qexpress.support.arrays import COMPLEX_BYTES, Index, Real
from qexpress.support.memory import require_memory

_FLIP_BITS = str.maketrans("IXYZ", "0110")
_SIGN_BITS = str.maketrans("IXYZ", "0011")


def pauli_sum_matrix(terms: Mapping[str, complex]) -> sparse.csr_array:
    """The (2**n, 2**n) complex128 matrix of sum_P c_P P, for strings of n letters each.

    Row r of P has one entry, (-i)^(number of Ys) (-1)^(r . signs), in column r XOR flips.
    So strings that flip the same qubits add up in the same entries.
    """
    n_qubits = len(next(iter(terms)))
    dimension = 2**n_qubits
    by_flips = defaultdict(list)
    for string in terms:
        by_flips[int(string.translate(_FLIP_BITS), 2)].append(string)
    n_entries = dimension * len(by_flips)
    require_memory(
        n_entries * (COMPLEX_BYTES + 8),
        f"The sparse matrix of {len(terms):,} Pauli strings on {n_qubits} qubits",
        "Use fewer qubits or fewer terms.",
    )

    # A sign is the product of one from the row's high bits and one from its low bits,
    # which turns the sum over strings into a small matrix product.
    n_low = n_qubits // 2
    entries = np.empty((dimension, len(by_flips)), complex)
    for slot, strings in enumerate(by_flips.values()):
        masks = np.array([int(string.translate(_SIGN_BITS), 2) for string in strings])
        weights = np.array([terms[string] * (-1j) ** string.count("Y") for string in strings])
        high, low = _signs(masks >> n_low, n_qubits - n_low), _signs(masks, n_low)
        entries[:, slot] = ((high * weights) @ low.T).ravel()

    index = np.int32 if n_entries < 2**31 else np.int64
    columns = np.arange(dimension, dtype=index)[:, None] ^ np.array(list(by_flips), index)
    starts = np.arange(0, n_entries + 1, len(by_flips), dtype=index)
    matrix = sparse.csr_array((entries.ravel(), columns.ravel(), starts), (dimension, dimension))
    matrix.eliminate_zeros()
    return matrix


def _signs(masks: Index, n_bits: int) -> Real:
    """(2**n_bits, n_masks): -1 where a number shares an odd count of bits with a mask, else 1."""
    return 1.0 - 2.0 * (np.bitwise_count(np.arange(2**n_bits)[:, None] & masks) & 1)
