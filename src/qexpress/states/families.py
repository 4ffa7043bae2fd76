"""Hamiltonians that depend linearly on a few couplings."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from qexpress.hilbert.qubits import count_qubits
from qexpress.inputs.arrays import to_array
from qexpress.inputs.labels import as_labels
from qexpress.inputs.operators import as_operator
from qexpress.support.arguments import check_integer
from qexpress.support.arrays import Real
from qexpress.support.errors import InputError
from qexpress.support.memory import require_memory


class Family:
    """H(g) = fixed + sum_k g_k terms[k], for real couplings g.

    Each operator is a Pauli sum such as {"ZZ": 1}, or anything else that `Observable` takes.

    Args:
        fixed: The part of H that no coupling multiplies.
        terms: A list with one operator for each coupling.
        symmetries: Operators that square to 1, and commute with each other and with every H(g).
            They choose among degenerate ground states, in favour of the eigenvalue +1.

    Attributes:
        fixed: A sparse (2**n, 2**n) matrix.
        terms: A list of such matrices.
        symmetries: Another.
        n_qubits: n.

    Raises:
        InputError: There are no terms, the operators differ in size, or a symmetry is not one.

    Example:
        >>> family = Family({"Z": 1}, [{"X": 1}])
        >>> family.hamiltonian([0.5]).toarray().tolist()
        [[1.0, 0.5], [0.5, -1.0]]
    """

    def __init__(self, fixed: Any, terms: Sequence[Any], *, symmetries: Sequence[Any] = ()) -> None:
        self.fixed = _as_sparse(fixed, "fixed", None)
        self.n_qubits = count_qubits(self.fixed.shape[0])
        self.terms = _as_sparse_list(terms, "terms", self.n_qubits)
        self.symmetries = _as_sparse_list(symmetries, "symmetries", self.n_qubits)
        if not self.terms:
            raise InputError("terms must list one operator for each coupling; received none.")
        self._check_symmetries()

    def hamiltonian(self, couplings: ArrayLike) -> sparse.csr_array:
        """The Hamiltonian H(g) at one choice of the couplings.

        Args:
            couplings: (k,) numbers g, one for each term.

        Returns:
            A sparse (2**n, 2**n) matrix.

        Raises:
            InputError: There is not one finite real number for each term.

        Example:
            >>> ising(2).hamiltonian([0.0]).diagonal()
            array([-1.,  1.,  1., -1.])
        """
        (row,) = as_couplings([np.ravel(couplings)], len(self.terms))
        return sum((term * g for g, term in zip(row, self.terms, strict=True)), self.fixed)

    def _check_symmetries(self) -> None:
        # An operator identity that holds on one generic vector holds on all.
        probe = np.random.default_rng(0).standard_normal(2**self.n_qubits)
        for index, symmetry in enumerate(self.symmetries):
            image = symmetry @ probe
            sides = [(probe, symmetry @ image)] + [
                (other @ image, symmetry @ (other @ probe))
                for other in (self.fixed, *self.terms, *self.symmetries)
            ]
            if any(np.linalg.norm(a - b) > 1e-10 * np.linalg.norm(a) for a, b in sides):
                raise InputError(
                    f"symmetries[{index}] must square to 1, and commute with fixed, each term and "
                    "the other symmetries; it does not. Correct it or leave it out."
                )

    def __repr__(self) -> str:
        return f"Family(n_qubits={self.n_qubits}, n_couplings={len(self.terms)})"


def as_couplings(couplings: Any, n_terms: int, name: str = "couplings") -> Real:
    """Return (N, n_terms) finite real numbers. With one term, (N,) will do."""
    array = np.atleast_1d(to_array(couplings, name))
    rows = array[:, None] if array.ndim == 1 else array
    if rows.shape[1:] != (n_terms,) or not len(rows):
        shape = "(N,)" if n_terms == 1 else f"(N, {n_terms})"
        raise InputError(
            f"{name} must have shape {shape}, with one row for each of N >= 1 states; "
            f"received shape {array.shape}."
        )
    return as_labels(rows, len(rows), name=name).reshape(rows.shape)


def ising(n_qubits: int, *, periodic: bool = False) -> Family:
    """H(h) = -sum Z Z - h sum X, a chain that is ordered for |h| < 1.

    Args:
        n_qubits: The length of the chain, at least 2.
        periodic: Whether the chain closes into a ring.

    Returns:
        A `Family` with the one coupling h.

    Raises:
        InputError: The chain is too short, or too long for memory.

    Example:
        >>> ising(3)
        Family(n_qubits=3, n_couplings=1)
    """
    chain = _Chain(n_qubits, periodic, reach=2)
    return Family(chain.sum(ZZ=-1), [chain.sum(X=-1)], symmetries=["X" * n_qubits])


def xxz(n_qubits: int, *, periodic: bool = False) -> Family:
    """H(Delta) = sum (X X + Y Y) + Delta sum Z Z, a chain that is gapless for |Delta| <= 1.

    Args:
        n_qubits: The length of the chain, at least 2.
        periodic: Whether the chain closes into a ring.

    Returns:
        A `Family` with the one coupling Delta.

    Raises:
        InputError: The chain is too short, or too long for memory.

    Example:
        >>> xxz(3, periodic=True)
        Family(n_qubits=3, n_couplings=1)
    """
    chain = _Chain(n_qubits, periodic, reach=2)
    return Family(chain.sum(XX=1, YY=1), [chain.sum(ZZ=1)], symmetries=["X" * n_qubits])


def cluster_ising(n_qubits: int, *, periodic: bool = False) -> Family:
    """H(h1, h2) = -sum Z X Z - h1 sum X - h2 sum X X, the chain of Cong, Choi and Lukin.

    Args:
        n_qubits: The length of the chain, at least 3.
        periodic: Whether the chain closes into a ring.

    Returns:
        A `Family` with the couplings (h1, h2).

    Raises:
        InputError: The chain is too short, or too long for memory.

    Example:
        >>> cluster_ising(3)
        Family(n_qubits=3, n_couplings=2)
    """
    chain = _Chain(n_qubits, periodic, reach=3)
    symmetries = ["X" * n_qubits]
    if not (periodic and n_qubits % 2):  # An odd ring has no sublattices.
        symmetries.append(("XI" * n_qubits)[:n_qubits])
    return Family(chain.sum(ZXZ=-1), [chain.sum(X=-1), chain.sum(XX=-1)], symmetries=symmetries)


class _Chain:
    """A line or a ring of qubits, long enough for terms on `reach` neighbours."""

    def __init__(self, n_qubits: int, periodic: bool, reach: int) -> None:
        self.n_qubits, self.periodic = check_integer("n_qubits", n_qubits, reach), periodic
        # The terms, their sum and its scaled copy have up to 2 n entries a row.
        require_memory(
            100 * self.n_qubits << self.n_qubits,
            f"A chain of {n_qubits} qubits",
            "Use fewer qubits.",
        )

    def sum(self, **patterns: int) -> dict[str, int]:
        """The Pauli sum of each pattern, with its coefficient, at every position."""
        terms: Counter[str] = Counter()
        for pattern, coefficient in patterns.items():
            string = pattern.ljust(self.n_qubits, "I")
            for shift in range(self.n_qubits if self.periodic else len(string) - len(pattern) + 1):
                terms[string[-shift:] + string[:-shift]] += coefficient
        return terms


def _as_sparse(operator: Any, name: str, n_qubits: int | None) -> sparse.csr_array:
    """Real where it can be, which halves the solver's time."""
    matrix = sparse.csr_array(as_operator(operator, name=name, n_qubits=n_qubits))
    return matrix if matrix.data.imag.any() else matrix.real.copy()


def _as_sparse_list(operators: Any, name: str, n_qubits: int) -> list[sparse.csr_array]:
    if not isinstance(operators, list | tuple):
        raise InputError(
            f"{name} must be a list of operators; received a {type(operators).__name__}. "
            "Put a single operator in brackets."
        )
    return [_as_sparse(item, f"{name}[{k}]", n_qubits) for k, item in enumerate(operators)]
