"""What every target is, and the sums and products that make new targets from old."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from math import isfinite, prod
from numbers import Real as RealNumber
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from qexpress.batches.dense import DenseBatch
from qexpress.batches.mps_batch import MAX_DENSE_QUBITS
from qexpress.batches.shadows import Shadows
from qexpress.hilbert.replicas import identity, require_entries, tensor_product
from qexpress.hilbert.symmetric import symmetric_basis
from qexpress.inputs.batches import ManyBody, are_circuits, as_many_body
from qexpress.inputs.states import as_states
from qexpress.support.arguments import check_integer
from qexpress.support.arrays import COMPLEX_BYTES, Complex, Real
from qexpress.support.errors import InputError
from qexpress.support.memory import require_memory
from qexpress.targets.many_body import NoFormulaError, local_labels, purity_labels
from qexpress.targets.terms import (
    MAX_WIRES,
    LocalTerms,
    PurityTerms,
    local_product,
    on_more_replicas,
    weighted_sum,
)

CHUNK_ENTRIES = 2**14
"""How many complex numbers a formula works on at once, unless one state has more."""

Owner = TypeVar("Owner")


def in_chunks(formula: Callable[[Owner, Complex], Real]) -> Callable[[Owner, Complex], Real]:
    """Run a method on a few states at a time, so that its temporaries stay small."""

    @wraps(formula)
    def chunked(owner: Owner, states: Complex) -> Real:
        size = max(1, CHUNK_ENTRIES // prod(states.shape[1:]))
        labels = np.empty(len(states))
        for start in range(0, len(states), size):
            labels[start : start + size] = formula(owner, states[start : start + size])
        return labels

    return chunked


class Target(ABC):
    """A property of a state: y(rho) = Tr[O rho^(x)m], for an operator O on m replicas.

    Call it on states for their labels. Targets combine with each other and with numbers by
    `+`, `-` and `*`; they also divide by a number and take whole powers.

    Attributes:
        n_qubits: The qubits of one input state.
        degree: m, or None for a function that has no known operator.
        accepts_mixed: Whether it is defined for density matrices too.

    Example:
        >>> from qexpress.targets import Observable
        >>> target = 2 * Observable("Z") ** 2 + 1
        >>> target.degree, target([[1, 0]])
        (2, array([3.]))
        >>> target.operator().shape, target.symmetric_operator().shape
        ((4, 4), (3, 3))
    """

    n_qubits: int
    degree: int | None
    accepts_mixed: bool = True
    _mixed_remedy = "Pass an array of shape (N, 2**n_qubits)."

    # Makes `numpy_number * target` come to `__rmul__`.
    __array_ufunc__ = None

    def __call__(self, states: Any) -> Real:
        """The (N,) labels of some states.

        Args:
            states: (N, d) vectors, (N, d, d) density matrices, matrix product states, or
                `Shadows`, whose labels are unbiased estimates.

        Returns:
            (N,) floats.

        Raises:
            InputError: The states have another number of qubits, or are of a kind that the
                target has no formula for.

        Example:
            >>> from qexpress.targets import Observable
            >>> Observable("Z")([[1, 0], [0, 1]])
            array([ 1., -1.])
        """
        states = list(states) if isinstance(states, Iterator) else states
        if isinstance(states, DenseBatch):
            factors = states.factors
            states = factors[:, 0] if states.is_pure else factors.mT @ factors.conj()
        if (batch := as_many_body(states)) is not None:
            if batch.n_qubits != self.n_qubits:
                raise InputError(
                    f"states must have {self.n_qubits} qubits for {self!r}; received "
                    f"{batch.n_qubits}. Make the target and the states for the same number."
                )
            try:
                return self._many_body_labels(batch)
            except NoFormulaError as error:
                if not are_circuits(states):
                    raise InputError(str(error)) from None
        checked = as_states(states, name="states")
        if checked.shape[1] != 2**self.n_qubits:
            raise InputError(
                f"states must have dimension 2**{self.n_qubits} for {self!r}; received dimension "
                f"{checked.shape[1]}. Make the target and the states for the same number of qubits."
            )
        if checked.ndim == 3 and not self.accepts_mixed:
            raise InputError(
                f"states must be vectors, because {self!r} is defined only for pure states; "
                f"received density matrices, of shape {checked.shape}. {self._mixed_remedy}"
            )
        return self._labels(checked)

    def operator(self) -> Complex:
        """The operator O in y = Tr[O rho^(x)m].

        Returns:
            A dense Hermitian (d**m, d**m) matrix, for d = 2**n_qubits. Replica 0 is most
            significant.

        Raises:
            InputError: The target has no known degree.
            TooLargeError: The result does not fit in memory.

        Example:
            >>> from qexpress.targets import Magnetization
            >>> Magnetization(2).operator().diagonal().real
            array([ 1.,  0.,  0., -1.])
        """
        require_memory(
            COMPLEX_BYTES * 4 ** (self.n_qubits * self._known_degree()),
            f"The dense operator of {self!r}",
            "Use symmetric_operator(), which is sparse, or samples of states and their labels.",
        )
        matrix: Complex = self._operator().astype(complex).toarray()
        return matrix

    def symmetric_operator(self) -> sparse.csr_array:
        """B^T O B, for the symmetric subspace's basis B: all that pure states see of O.

        Returns:
            A sparse (d0, d0) matrix, where d0 is `span_dimension(n_qubits, degree)`.

        Raises:
            InputError: The target has no known degree.
            TooLargeError: The result does not fit in memory.

        Example:
            >>> from qexpress.targets import Purity
            >>> Purity(1).symmetric_operator().diagonal().real.round(6)
            array([1., 1., 1.])
        """
        dimension, degree = 2**self.n_qubits, self._known_degree()
        require_entries(degree * dimension**degree)
        operator = self._operator()
        basis = symmetric_basis(dimension, degree)
        return sparse.csr_array(basis.T @ (operator @ basis), dtype=complex)

    def local_terms(self) -> LocalTerms | None:
        """The target as y = c + sum_j Tr[O_j rho_j^(x)m], over small windows j, at any size.

        Returns:
            (c, {qubits: O_j}). Each O_j is Hermitian and acts on `degree` replicas of its qubits,
            at most 4 wires, with replica 0 most significant. None if there is no such form.

        Example:
            >>> from qexpress.targets import Observable
            >>> constant, operators = Observable({"III": 2, "IZI": 1, "XIX": 1}).local_terms()
            >>> constant, list(operators)
            (2.0, [(1,), (0, 2)])
        """
        if self.degree is None or self.n_qubits * self.degree > MAX_WIRES:
            return None
        return 0.0, {tuple(range(self.n_qubits)): self.operator()}

    def purity_terms(self) -> PurityTerms | None:
        """The target as y = c + sum_A c_A Tr rho_A^2, over subsets A of the qubits, at any size.

        Returns:
            (c, {A: c_A}), or None if there is no such form.

        Example:
            >>> from qexpress.targets import MeyerWallach
            >>> MeyerWallach(2).purity_terms()
            (2.0, {(0,): -1.0, (1,): -1.0})
        """
        return None

    def _many_body_labels(self, batch: ManyBody) -> Real:
        """The labels of matrix product states or shadows, or `NoFormulaError`."""
        if (purities := self.purity_terms()) is not None:
            return purity_labels(batch, purities)
        if (local := self.local_terms()) is not None and (batch.is_pure or self.degree in (1, 2)):
            return local_labels(batch, local)
        if (dense := batch.dense()) is not None:
            return self._labels(dense.factors[:, 0])
        kind = f"an MPS of over {MAX_DENSE_QUBITS} qubits" if batch.is_pure else "Shadows"
        raise NoFormulaError(
            f"{self!r} cannot label {kind}. Use a local target, such as an Observable of Pauli "
            "strings, Magnetization or a RenyiMoment of order 2, or pass the states as arrays."
        )

    @abstractmethod
    def _labels(self, states: Complex) -> Real:
        """The direct formula, on checked states."""

    @abstractmethod
    def _operator(self) -> sparse.csr_array:
        """O, sparse. It is asked for only if the degree is known."""

    def _known_degree(self) -> int:
        if self.degree is None:
            raise InputError(
                f"{self!r} has no known degree, so it has no operator on replicas. "
                "Use samples instead: pass states and their labels, target(states)."
            )
        return self.degree

    def _as_sum(self) -> tuple[tuple[tuple[float, Target], ...], float]:
        """Weighted terms and a constant, so that sums of sums stay flat."""
        return ((1.0, self),), 0.0

    def __add__(self, other: Target | float) -> Target:
        terms, constant = self._as_sum()
        more, shift = other._as_sum() if isinstance(other, Target) else ((), _as_factor(other))
        return Sum(terms + more, constant + shift)

    def __mul__(self, other: Target | float) -> Target:
        if isinstance(other, Target):
            return Product((self, other))
        factor, (terms, constant) = _as_factor(other), self._as_sum()
        return Sum([(factor * weight, term) for weight, term in terms], factor * constant)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Target:
        return self * -1

    def __sub__(self, other: Target | float) -> Target:
        return self + -(other if isinstance(other, Target) else _as_factor(other))

    def __rsub__(self, other: float) -> Target:
        return -self + other

    def __truediv__(self, other: float) -> Target:
        if isinstance(other, Target) or _as_factor(other) == 0:
            raise InputError(
                f"A target divides only by a number other than zero; received {other!r}. "
                "For a ratio of two targets, use Function."
            )
        return self * (1 / other)

    def __pow__(self, exponent: int) -> Target:
        return Product([self] * check_integer("A target's exponent", exponent))


def _as_factor(number: Any) -> float:
    if not isinstance(number, RealNumber) or not isfinite(number):
        raise InputError(
            f"A target combines only with a target or a finite real number; received {number!r}."
        )
    return float(number)


class _Combination(Target):
    """A target made of others, defined wherever they all are."""

    def __init__(self, parts: Sequence[Target], total: Callable[[list[int]], int]) -> None:
        sizes = sorted({part.n_qubits for part in parts})
        if len(sizes) != 1:
            raise InputError(
                f"Targets combine only if they have the same n_qubits; received {sizes}."
            )
        degrees = [part.degree for part in parts if part.degree is not None]
        self.n_qubits = sizes[0]
        self.degree = total(degrees) if len(degrees) == len(parts) else None
        self.accepts_mixed = all(part.accepts_mixed for part in parts)


class Sum(_Combination):
    """constant + sum_k w_k y_k. A term of lower degree leaves the last replicas alone."""

    def __init__(self, terms: Sequence[tuple[float, Target]], constant: float = 0.0) -> None:
        super().__init__([term for _, term in terms], max)
        self.terms, self.constant = tuple(terms), constant

    def _as_sum(self) -> tuple[tuple[tuple[float, Target], ...], float]:
        return self.terms, self.constant

    def _labels(self, states: Complex) -> Real:
        start = np.full(len(states), self.constant)
        return sum((weight * term._labels(states) for weight, term in self.terms), start)

    def _many_body_labels(self, batch: ManyBody) -> Real:
        if self.purity_terms() is not None:
            return super()._many_body_labels(batch)
        start = np.full(len(batch), self.constant)
        return sum((weight * term._many_body_labels(batch) for weight, term in self.terms), start)

    def local_terms(self) -> LocalTerms | None:
        if self.degree is None:
            return None
        parts = ((w, on_more_replicas(term.local_terms(), self.degree)) for w, term in self.terms)
        return weighted_sum(parts, self.constant)

    def purity_terms(self) -> PurityTerms | None:
        return weighted_sum(((w, term.purity_terms()) for w, term in self.terms), self.constant)

    def _operator(self) -> sparse.csr_array:
        size = 2 ** (self.n_qubits * self._known_degree())
        total = self.constant * identity(size)
        for weight, term in self.terms:
            operator = term._operator()
            total = total + tensor_product(weight * operator, identity(size // operator.shape[0]))
        return total

    def __repr__(self) -> str:
        signs = {1.0: "", -1.0: "-"}
        parts = [signs.get(weight, f"{weight:g} * ") + repr(term) for weight, term in self.terms]
        if self.constant:
            parts.append(f"{self.constant:g}")
        return parts[0] + "".join(f" - {p[1:]}" if p[0] == "-" else f" + {p}" for p in parts[1:])


class Product(_Combination):
    """prod_k y_k. Each factor has replicas of its own, so the degrees add."""

    def __init__(self, factors: Sequence[Target]) -> None:
        super().__init__(factors, sum)
        self.factors = tuple(factors)

    def _labels(self, states: Complex) -> Real:
        labels: Real = np.prod([factor._labels(states) for factor in self.factors], axis=0)
        return labels

    def _many_body_labels(self, batch: ManyBody) -> Real:
        # Estimates from the same snapshots are correlated, and their product would be biased.
        count = len(self.factors)
        parts: Sequence[ManyBody] = (
            batch.split(count) if isinstance(batch, Shadows) else [batch] * count
        )
        pairs = zip(self.factors, parts, strict=True)
        labels: Real = np.prod([factor._many_body_labels(part) for factor, part in pairs], axis=0)
        return labels

    def local_terms(self) -> LocalTerms | None:
        terms: LocalTerms | None = (1.0, {})
        degree = 0
        for factor in self.factors:
            if terms is None or (more := factor.local_terms()) is None:
                return None
            terms = local_product(terms, degree, more, factor._known_degree())
            degree += factor._known_degree()
        return terms

    def _operator(self) -> sparse.csr_array:
        return tensor_product(*(factor._operator() for factor in self.factors))

    def __repr__(self) -> str:
        return " * ".join(f"({f!r})" if isinstance(f, Sum) else repr(f) for f in self.factors)
