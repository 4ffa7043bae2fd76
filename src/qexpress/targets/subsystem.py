"""Check the qubits that a target singles out."""

from collections.abc import Iterable
from typing import Any

from qexpress.support.arguments import check_integer
from qexpress.support.errors import InputError


def check_subsystem(subsystem: Any, n_qubits: int) -> tuple[int, ...]:
    """Return the qubits of `subsystem` in order, if there are some, all different and in range."""
    listed = subsystem if isinstance(subsystem, Iterable) else ()
    qubits = sorted(check_integer("Each qubit of subsystem", qubit, minimum=0) for qubit in listed)
    if not qubits or len(set(qubits)) < len(qubits) or qubits[-1] >= n_qubits:
        raise InputError(
            f"subsystem must list one or more different qubits from 0 to {n_qubits - 1}, "
            f"such as [0]; received {subsystem!r}."
        )
    return tuple(qubits)
