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

    Args:
        n_qubits: n, the qubits of one state.
        replicas: m, the copies of the state.

    Returns:
        d0, the dimension of the symmetric subspace.

    Raises:
        InputError: A count is not a positive integer.

    Example:
        >>> span_dimension(n_qubits=2, replicas=2), span_dimension(n_qubits=2, replicas=3)
        (10, 20)
    """
    return symmetric_dimension(
        2 ** check_integer("n_qubits", n_qubits), check_integer("replicas", replicas)
    )


def measured_span(states: Any, replicas: int = 1) -> int:
    """d0 for these states: the dimension of the space that their replicas span.

    Args:
        states: (N, 2**n) vectors or (N, 2**n, 2**n) density matrices.
        replicas: The copies of each state.

    Returns:
        d0. It is below `span_dimension` for pure states that are few or special.

    Raises:
        TooLargeError: The span is too large to measure.

    Example:
        >>> measured_span([[1, 0, 0, 0], [0, 0, 0, 1]], replicas=2)
        2
    """
    span = measure_span(factorise(as_states(states)), check_integer("replicas", replicas))
    if not span.is_measured:
        raise TooLargeError(
            f"This span is too large to measure; it has at most {span.dimension:,} dimensions. "
            "Use fewer states or replicas."
        )
    return span.dimension


def rule_holds(span: int, n_wires: int) -> bool:
    """Whether the paper's rule d0 <= D / 2 holds, where D = 2**n_wires.

    Then every operator of norm at most 1 is reachable. Some are reachable even without it.

    Args:
        span: d0, as `span_dimension` or `measured_span` gives it.
        n_wires: All wires, those of the replicas and the ancillas.

    Returns:
        True if the rule holds.

    Raises:
        InputError: A count is not a positive integer.

    Example:
        >>> rule_holds(10, n_wires=4), rule_holds(10, n_wires=5)
        (False, True)
    """
    return count_pinned(check_integer("n_wires", n_wires), check_integer("span", span)) == 0
