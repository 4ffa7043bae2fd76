"""The networks that are timed, in NumPy alone, so that every side builds the same one."""

from dataclasses import dataclass
from functools import reduce
from math import comb

import numpy as np


@dataclass(frozen=True)
class Case:
    """A brick wall with its readout in the middle, on random states of this rank."""

    n_qubits: int
    replicas: int
    ancillas: int
    depth: int
    n_states: int
    rank: int = 1
    n_classes: int = 0

    @property
    def n_wires(self) -> int:
        return self.ancillas + self.replicas * self.n_qubits

    @property
    def pairs(self) -> list[tuple[int, int]]:
        rows = (range(row % 2, self.n_wires - 1, 2) for row in range(self.depth))
        return [(wire, wire + 1) for row in rows for wire in row]

    @property
    def readout(self) -> list[int]:
        count = (self.n_classes - 1).bit_length() if self.n_classes else 1
        first = (self.n_wires - count + 1) // 2
        return list(range(first, first + count))

    @property
    def span(self) -> int:
        """The dimension of the space that the wire states can fill."""
        dimension = 2**self.n_qubits
        if self.rank > 1:
            return dimension**self.replicas
        return comb(dimension + self.replicas - 1, self.replicas)

    def factors(self) -> np.ndarray:
        """(N, rank, d) rows a, for the states sum |a><a|."""
        shape = (self.n_states, self.rank, 2 ** (self.n_qubits + 1))
        factors = np.random.default_rng(0).normal(size=shape).view(complex)
        factors /= np.linalg.norm(factors, axis=(1, 2), keepdims=True)
        return factors

    def states(self) -> np.ndarray:
        factors = self.factors()
        return factors[:, 0] if self.rank == 1 else factors.transpose(0, 2, 1) @ factors.conj()

    def labels(self) -> np.ndarray:
        if self.n_classes:
            return np.arange(self.n_states) % self.n_classes
        return np.random.default_rng(1).uniform(-1, 1, self.n_states)

    def angles(self) -> np.ndarray:
        return np.random.default_rng(2).normal(scale=0.3, size=(len(self.pairs), 15))

    def wire_states(self) -> np.ndarray:
        """(N * rank**replicas, 2**n_wires) vectors on all wires; a sample's outputs add up."""
        ancillas = np.eye(1, 2**self.ancillas)
        samples = [reduce(np.kron, [ancillas] + [rows] * self.replicas) for rows in self.factors()]
        return np.concatenate(samples)


CASES = {
    "W1": Case(3, 1, 1, 16, 500),
    "W2": Case(2, 2, 1, 24, 500),
    "W3": Case(2, 3, 0, 40, 500),
    "W4": Case(3, 3, 0, 40, 500),
    "W5": Case(10, 1, 1, 20, 128),
    "W6": Case(17, 1, 1, 8, 4),
}

BETWEEN = {
    "tiny": Case(1, 2, 1, 5, 37),
    "few": Case(4, 1, 1, 13, 7),
    "5q": Case(5, 1, 1, 21, 333),
    "7q": Case(7, 1, 0, 15, 101),
    "4q D": Case(4, 2, 1, 11, 131),
    "12q": Case(12, 1, 1, 14, 13),
    "14q": Case(14, 1, 0, 17, 3),
    "19q": Case(19, 1, 0, 11, 1),
    "2q D": Case(2, 2, 1, 8, 37),
    "3q D": Case(3, 2, 0, 9, 203),
    "shallow": Case(5, 1, 0, 3, 1001),
}

RICHER = {
    "mixed": Case(2, 2, 1, 24, 500, rank=4),
    "rank 2": Case(6, 1, 1, 12, 200, rank=2),
    "2 classes": Case(8, 1, 0, 12, 400, n_classes=2),
    "3 classes": Case(6, 1, 1, 12, 500, n_classes=3),
}
