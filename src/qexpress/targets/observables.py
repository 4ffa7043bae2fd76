"""Targets made from one observable."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from qexpress.hilbert.qubits import count_qubits
from qexpress.hilbert.replicas import identity, tensor_product
from qexpress.inputs.batches import ManyBody
from qexpress.inputs.operators import as_operator
from qexpress.inputs.pauli_terms import as_pauli_terms
from qexpress.support.arguments import check_integer
from qexpress.support.arrays import Complex, Index, Real
from qexpress.targets.base import Target, in_chunks
from qexpress.targets.many_body import local_labels
from qexpress.targets.terms import MAX_WIRES, LocalTerms, pauli_local_terms, sparse_letters

_Strings = list[tuple[dict[int, str], float]]


def expectations(operator: Complex | sparse.csr_array, states: Complex) -> Complex:
    """Tr[O rho] for each state, for any dense or sparse matrix O."""
    if states.ndim == 2:
        values: Complex = np.vecdot(states, (operator @ states.T).T)
    elif isinstance(operator, np.ndarray):
        values = states.reshape(len(states), -1) @ operator.T.ravel()
    else:
        entries = operator.tocoo()
        values = states[:, entries.col, entries.row] @ entries.data
    return values


class _OfObservable(Target):
    def __init__(self, operator: Any, n_qubits: int | None = None) -> None:
        self._paulis = as_pauli_terms(operator, "operator", n_qubits)
        if self._paulis is None:
            self.matrix = as_operator(operator, name="operator", n_qubits=n_qubits)
            self.n_qubits = count_qubits(self.matrix.shape[0])
        else:
            self.n_qubits = len(next(iter(self._paulis)))
        spelled = repr(operator) if isinstance(operator, str | dict) else None
        self._name = spelled if spelled and len(spelled) <= 40 else f"n_qubits={self.n_qubits}"

    @cached_property
    def matrix(self) -> Complex | sparse.csr_array:
        """O. That of a Pauli sum is built on first use, so a long chain never needs it."""
        return as_operator(self._paulis)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._name})"


class Observable(_OfObservable):
    """Tr[O rho]. Degree 1.

    Args:
        operator: A Hermitian matrix, dense or sparse; a Pauli string such as "ZI"; a Pauli sum
            such as {"ZZ": 0.5, "XI": 1}; or another framework's operator.
        n_qubits: The qubits that it must act on, if it should be checked or cannot be told.

    Raises:
        InputError: The operator is not Hermitian, or acts on another number of qubits.

    Example:
        >>> Observable({"ZI": 1, "IZ": 0.5})([[0, 1, 0, 0]])
        array([0.5])
    """

    degree = 1

    def local_terms(self) -> LocalTerms | None:
        if self._paulis is None:
            return super().local_terms()
        short, long = self._strings_by_weight(self._paulis)
        return None if long else pauli_local_terms(short)

    def _many_body_labels(self, batch: ManyBody) -> Real:
        if self._paulis is None:
            return super()._many_body_labels(batch)
        short, long = self._strings_by_weight(self._paulis)
        labels = local_labels(batch, pauli_local_terms(short))
        if long:
            strings, weights = zip(*long, strict=True)
            labels += batch.string_expectations(strings) @ np.array(weights)
        return labels

    @staticmethod
    def _strings_by_weight(paulis: dict[str, float]) -> tuple[_Strings, _Strings]:
        """The strings that fit a local term, and the others."""
        strings = [(sparse_letters(string), weight) for string, weight in paulis.items()]
        short = [term for term in strings if len(term[0]) <= MAX_WIRES]
        return short, [term for term in strings if len(term[0]) > MAX_WIRES]

    @in_chunks
    def _labels(self, states: Complex) -> Real:
        return expectations(self.matrix, states).real

    def _operator(self) -> sparse.csr_array:
        return sparse.csr_array(self.matrix)


class Variance(_OfObservable):
    """Tr[O^2 rho] - Tr[O rho]^2. Degree 2, with the operator (O (x) 1 - 1 (x) O)^2 / 2.

    Args:
        operator: O, in any form that `Observable` takes.
        n_qubits: The qubits that it must act on, if it should be checked or cannot be told.

    Raises:
        InputError: The operator is not Hermitian, or acts on another number of qubits.

    Example:
        >>> Variance("X")([[1, 0]])
        array([1.])
    """

    degree = 2

    def _labels(self, states: Complex) -> Real:
        if states.ndim == 2:
            return self._pure_labels(states)
        squares = expectations(self.matrix @ self.matrix, states)
        variances: Real = squares.real - expectations(self.matrix, states).real ** 2
        return variances

    @in_chunks
    def _pure_labels(self, vectors: Complex) -> Real:
        # ||(O - <O>) psi||^2 needs no O^2, and keeps its precision near an eigenstate.
        images = (self.matrix @ vectors.T).T
        deviations = images - np.vecdot(vectors, images).real[:, None] * vectors
        variances: Complex = np.vecdot(deviations, deviations)
        return variances.real

    def _operator(self) -> sparse.csr_array:
        cross = tensor_product(self.matrix, self.matrix)
        square, rest = self.matrix @ self.matrix, identity(2**self.n_qubits)
        return (tensor_product(square, rest) + tensor_product(rest, square)) / 2 - cross


class Magnetization(Target):
    """sum_k <Z_k> / n. Degree 1.

    Args:
        n_qubits: n, the qubits of one state.

    Raises:
        InputError: `n_qubits` is not a positive integer.

    Example:
        >>> Magnetization(2)([[1, 0, 0, 0], [0, 0, 0, 1]])
        array([ 1., -1.])
    """

    degree = 1

    def __init__(self, n_qubits: int) -> None:
        self.n_qubits = check_integer("n_qubits", n_qubits)

    def local_terms(self) -> LocalTerms:
        qubits = range(self.n_qubits)
        return pauli_local_terms(({qubit: "Z"}, 1 / self.n_qubits) for qubit in qubits)

    @in_chunks
    def _labels(self, states: Complex) -> Real:
        populations = states * states.conj() if states.ndim == 2 else states.diagonal(0, 1, 2)
        return np.asarray(populations.real @ self._diagonal())

    def _operator(self) -> sparse.csr_array:
        return sparse.diags_array(self._diagonal(), format="csr")

    def _diagonal(self) -> Real:
        n_down: Index = np.bitwise_count(np.arange(2**self.n_qubits))
        return 1 - 2.0 * n_down / self.n_qubits

    def __repr__(self) -> str:
        return f"Magnetization(n_qubits={self.n_qubits})"
