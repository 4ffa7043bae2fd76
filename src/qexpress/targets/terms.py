"""Targets as sums of small pieces, which have a meaning on chains of any length."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from qexpress.batches.base import Qubits
from qexpress.hilbert.paulis import pauli_matrix
from qexpress.hilbert.qubits import count_qubits, permute_qubits
from qexpress.support.arrays import Complex

LocalTerms: TypeAlias = tuple[float, dict[Qubits, Complex]]
"""A constant, and for each window an operator on the replicas of its qubits."""

PurityTerms: TypeAlias = tuple[float, dict[Qubits, float]]
"""A constant, and the coefficient of each subset's purity."""

MAX_WIRES = 4
"""Of one local term, over all its replicas."""

MAX_PRODUCT_TERMS = 10**5


def sparse_letters(string: str) -> dict[int, str]:
    """{qubit: letter}, for the qubits on which a Pauli string acts."""
    return {match.start(): match[0] for match in re.finditer("[XYZ]", string)}


def pauli_local_terms(strings: Iterable[tuple[Mapping[int, str], float]]) -> LocalTerms:
    """Weighted Pauli strings, each on the window of the qubits on which it acts."""
    operators: dict[Qubits, Any] = defaultdict(float)
    for letters, weight in strings:
        operators[tuple(letters)] += weight * (
            pauli_matrix("".join(letters.values())) if letters else 1
        )
    return operators.pop((), 0.0), dict(operators)


def weighted_sum(
    parts: Iterable[tuple[float, tuple[float, dict[Qubits, Any]] | None]], constant: float
) -> tuple[float, dict[Qubits, Any]] | None:
    """The terms of a sum, of either kind. None if a part has none."""
    total: dict[Qubits, Any] = {}
    for weight, part in parts:
        if part is None:
            return None
        constant += weight * part[0]
        for qubits, value in part[1].items():
            total[qubits] = total.get(qubits, 0) + weight * value
    return constant, total


def on_more_replicas(terms: LocalTerms | None, replicas: int) -> LocalTerms | None:
    """The same terms, leaving the added replicas alone. None if one becomes too wide."""
    if terms is None or any(len(window) * replicas > MAX_WIRES for window in terms[1]):
        return None
    return terms[0], {
        window: np.kron(operator, np.eye(2 ** (len(window) * replicas) // len(operator)))
        for window, operator in terms[1].items()
    }


def local_product(
    left: LocalTerms, left_degree: int, right: LocalTerms, right_degree: int
) -> LocalTerms | None:
    """The terms of a product, with the left factor on the first replicas. None if too wide."""
    sides = [
        {**operators, (): np.full((1, 1), constant)} if constant else operators
        for constant, operators in (left, right)
    ]
    if len(sides[0]) * len(sides[1]) > MAX_PRODUCT_TERMS:
        return None
    total: dict[Qubits, Any] = {}
    for (first, a), (second, b) in product(*(side.items() for side in sides)):
        window = tuple(sorted({*first, *second}))
        if len(window) * (left_degree + right_degree) > MAX_WIRES:
            return None
        factors = _widened(a, first, window, left_degree), _widened(b, second, window, right_degree)
        total[window] = total.get(window, 0) + np.kron(*factors)
    return float(np.sum(total.pop((), 0.0))), total


def _widened(operator: Complex, qubits: Qubits, window: Qubits, replicas: int) -> Complex:
    """An operator on the replicas of some of a window's qubits, as one on the whole window's."""
    wires = list(product(range(replicas), window))
    acted_on = list(product(range(replicas), qubits))
    present = acted_on + [wire for wire in wires if wire not in acted_on]
    widened = np.kron(operator, np.eye(2 ** (len(wires) - count_qubits(len(operator)))))
    order = [present.index(wire) for wire in wires]
    return permute_qubits(permute_qubits(widened, order, 0), order, 1)
