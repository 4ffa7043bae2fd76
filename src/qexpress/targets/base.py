"""What every target is, and the sums and products that make new targets from old."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import wraps
from math import isfinite, prod
from numbers import Real as RealNumber
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from qexpress.hilbert.replicas import identity, require_entries, tensor_product
from qexpress.hilbert.symmetric import symmetric_basis
from qexpress.inputs.states import as_states
from qexpress.support.arguments import check_integer
from qexpress.support.arrays import COMPLEX_BYTES, Complex, Real
from qexpress.support.errors import InputError
from qexpress.support.memory import require_memory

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
    """

    n_qubits: int
    degree: int | None
    accepts_mixed: bool = True
    _mixed_remedy = "Pass an array of shape (N, 2**n_qubits)."

    # Makes `numpy_number * target` come to `__rmul__`.
    __array_ufunc__ = None

    def __call__(self, states: Any) -> Real:
        """The (N,) labels of (N, d) vectors or (N, d, d) density matrices."""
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
        """O, as a dense Hermitian (d**m, d**m) matrix. Replica 0 is most significant."""
        require_memory(
            COMPLEX_BYTES * 4 ** (self.n_qubits * self._known_degree()),
            f"The dense operator of {self!r}",
            "Use symmetric_operator(), which is sparse, or samples of states and their labels.",
        )
        matrix: Complex = self._operator().astype(complex).toarray()
        return matrix

    def symmetric_operator(self) -> sparse.csr_array:
        """B^T O B, sparse, for the symmetric subspace's basis B: all that pure states see of O."""
        dimension, degree = 2**self.n_qubits, self._known_degree()
        require_entries(degree * dimension**degree)
        operator = self._operator()
        basis = symmetric_basis(dimension, degree)
        return sparse.csr_array(basis.T @ (operator @ basis), dtype=complex)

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

    def _operator(self) -> sparse.csr_array:
        return tensor_product(*(factor._operator() for factor in self.factors))

    def __repr__(self) -> str:
        return " * ".join(f"({f!r})" if isinstance(f, Sum) else repr(f) for f in self.factors)
