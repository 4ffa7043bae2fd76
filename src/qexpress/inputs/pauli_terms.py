"""A Pauli sum as its terms, with no matrix."""

import cmath
import re
import reprlib
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from qexpress.inputs.operator_objects import plain_operator
from qexpress.support.arguments import check_integer
from qexpress.support.errors import InputError

# Relative to the largest entry. It lets through a product of complex64 matrices.
HERMITIAN_TOLERANCE = 1e-5
ACCEPTED = (
    "Pass a matrix, a Pauli string such as 'ZI', a sum such as {'ZZ': 0.5, 'XI': 1}, "
    "or a Qiskit, QuTiP, Cirq or PennyLane operator."
)


def as_pauli_terms(operator: Any, name: str, n_qubits: int | None) -> dict[str, float] | None:
    """The real coefficient of each string, or None if `as_operator` would read a matrix."""
    if n_qubits is not None:
        n_qubits = check_integer("n_qubits", n_qubits)
    operator = plain_operator(operator, name, n_qubits)
    if not _is_pauli_sum(operator):
        return None
    terms = _checked_terms(operator, name)
    check_width(len(next(iter(terms))), name, n_qubits)
    return terms


def written_terms(text: str) -> list[tuple[str, str]]:
    """The strings and coefficients, not yet checked, of a sum such as "ZZ=0.5,XI"."""
    terms = (term.strip().partition("=") for term in text.split(","))
    return [(string, weight or "1") for string, _, weight in terms]


def check_width(width: int, name: str, n_qubits: int | None) -> None:
    if n_qubits not in (None, width):
        raise InputError(f"{name} must act on {n_qubits} qubits; it acts on {width}.")


def _is_pauli_sum(operator: Any) -> bool:
    if isinstance(operator, list | tuple) and operator:
        first = operator[0]
        parts = first if isinstance(first, list | tuple) else [first]
        return any(isinstance(part, str) for part in parts)
    return isinstance(operator, str | Mapping)


def _checked_terms(terms: Any, name: str) -> dict[str, float]:
    """One real coefficient for each distinct string."""
    if isinstance(terms, str):
        terms = {terms: 1}
    merged: dict[str, complex] = defaultdict(complex)
    for term in terms.items() if isinstance(terms, Mapping) else terms:
        string, coefficient = _checked_term(term, name)
        merged[string] += coefficient
    if not merged:
        raise InputError(f"{name} must have at least one term. {ACCEPTED}")
    first, largest = next(iter(merged)), max(map(abs, merged.values()))
    for string, coefficient in merged.items():
        if len(string) != len(first):
            raise InputError(
                f"{name} must have Pauli strings of one length; received {first!r} and "
                f"{string!r}. Write I for each idle qubit."
            )
        if abs(coefficient.imag) > HERMITIAN_TOLERANCE * largest:
            raise InputError(
                f"{name} must be Hermitian, which needs real coefficients; "
                f"that of {string!r} is {coefficient:g}. Take the real parts."
            )
    return {string: coefficient.real for string, coefficient in merged.items()}


def _checked_term(term: Any, name: str) -> tuple[str, complex]:
    try:
        string, weight = term
        coefficient = complex(weight)
        if re.fullmatch("[IXYZixyz]+", string) and cmath.isfinite(coefficient):
            return string.upper(), coefficient
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"Each term of {name} must be a string of I, X, Y and Z with a finite number, "
        f"such as ('ZI', 0.5); received {reprlib.repr(term)}."
    )
