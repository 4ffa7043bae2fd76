"""Pauli matrices, their products, and the other standard gates."""

from functools import reduce
from itertools import product

import numpy as np

from qexpress.support.arrays import Complex

PAULIS = {
    "I": np.array([[1, 0], [0, 1]], complex),
    "X": np.array([[0, 1], [1, 0]], complex),
    "Y": np.array([[0, -1j], [1j, 0]], complex),
    "Z": np.array([[1, 0], [0, -1]], complex),
}
HADAMARD = (PAULIS["X"] + PAULIS["Z"]) / np.sqrt(2)
CNOT = np.eye(4, dtype=complex)[[0, 1, 3, 2]]
SWAP = np.eye(4, dtype=complex)[[0, 2, 1, 3]]


def pauli_matrix(string: str) -> Complex:
    """The dense matrix of a Pauli string, whose leftmost letter acts on qubit 0."""
    return reduce(np.kron, (PAULIS[letter] for letter in string))


GENERATOR_NAMES = tuple(a + b for a, b in product("IXYZ", repeat=2))[1:]
GENERATORS = np.array([pauli_matrix(name) for name in GENERATOR_NAMES])
"""(15, 4, 4): the two-qubit Pauli products, from IX to ZZ."""
