"""A Pauli sum as its terms, with no matrix."""

from typing import Any

from qexpress.inputs.operator_objects import plain_operator
from qexpress.inputs.operators import check_width, checked_terms, is_pauli_sum
from qexpress.support.arguments import check_integer


def as_pauli_terms(operator: Any, name: str, n_qubits: int | None) -> dict[str, float] | None:
    """The real coefficient of each string, or None if `as_operator` would read a matrix."""
    if n_qubits is not None:
        n_qubits = check_integer("n_qubits", n_qubits)
    operator = plain_operator(operator, name, n_qubits)
    if not is_pauli_sum(operator):
        return None
    terms = checked_terms(operator, name)
    check_width(len(next(iter(terms))), name, n_qubits)
    return terms


def written_terms(text: str) -> list[tuple[str, str]]:
    """The strings and coefficients, not yet checked, of a sum such as "ZZ=0.5,XI"."""
    terms = (term.strip().partition("=") for term in text.split(","))
    return [(string, weight or "1") for string, _, weight in terms]
