"""The paper's dimension rule (section II B, and Eqs. 11 to 13)."""

from typing import Any

from qexpress.hilbert.factors import factorise
from qexpress.hilbert.span import measure_span
from qexpress.hilbert.symmetric import symmetric_dimension
from qexpress.inputs.states import as_states
from qexpress.support.arguments import check_integer
from qexpress.support.errors import TooLargeError
from qexpress.theory.reachable import count_pinned


def span_dimension(n_qubits: int, replicas: int = 1) -> int:
    """d0 = C(2**n + m - 1, m), the span of m replicas of generic pure states.

    >>> span_dimension(n_qubits=2, replicas=2), span_dimension(n_qubits=2, replicas=3)
    (10, 20)
    """
    return symmetric_dimension(
        2 ** check_integer("n_qubits", n_qubits), check_integer("replicas", replicas)
    )


def measured_span(states: Any, replicas: int = 1) -> int:
    """d0 for the replicas of these states, pure or mixed."""
    span = measure_span(factorise(as_states(states)), check_integer("replicas", replicas))
    if not span.is_measured:
        raise TooLargeError(
            f"This span is too large to measure; it has at most {span.dimension:,} dimensions. "
            "Use fewer states or replicas."
        )
    return span.dimension


def rule_holds(span: int, n_wires: int) -> bool:
    """d0 <= D / 2. Then every operator of norm at most 1 is reachable; some are even without it."""
    return count_pinned(check_integer("n_wires", n_wires), check_integer("span", span)) == 0
