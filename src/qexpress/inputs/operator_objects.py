"""Qiskit, QuTiP, Cirq and PennyLane operators, as Pauli terms or a matrix in our qubit order."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from qexpress.inputs.arrays import is_instance
from qexpress.support.arrays import COMPLEX_BYTES
from qexpress.support.errors import InputError
from qexpress.support.memory import require_memory


def plain_operator(operator: Any, name: str, n_qubits: int | None) -> Any:
    """Return a framework's operator as (string, coefficient) pairs or as a matrix.

    Anything else is returned as it is.
    """
    if is_instance(operator, "qiskit.quantum_info", "SparsePauliOp", "Pauli", "SparseObservable"):
        return _qiskit_terms(operator)
    if is_instance(operator, "qiskit.quantum_info", "Operator", "DensityMatrix"):
        return operator.reverse_qargs().data
    if is_instance(operator, "qutip", "Qobj"):
        if not operator.isoper:
            raise InputError(
                f"{name} must be an operator; received a Qobj of type {operator.type!r}."
            )
        dense = is_instance(operator.data, "qutip.core.data", "Dense")
        return operator.full() if dense else operator.to("csr").data_as("csr_matrix")
    if is_instance(operator, "cirq", "PauliString", "PauliSum"):
        return _cirq_terms(operator, name, n_qubits)
    if is_instance(operator, "cirq", "BaseDensePauliString"):
        return [("".join("IXYZ"[code] for code in operator.pauli_mask), operator.coefficient)]
    if is_instance(operator, "pennylane.operation", "Operator") or is_instance(
        operator, "pennylane.pauli", "PauliWord", "PauliSentence"
    ):
        return _from_pennylane(operator, name, n_qubits)
    return operator


def _qiskit_terms(operator: Any) -> list[tuple[str, Any]]:
    from qiskit.quantum_info import SparseObservable, SparsePauliOp

    if isinstance(operator, SparseObservable):
        operator = SparsePauliOp.from_sparse_observable(operator)
    return [(label[::-1], weight) for label, weight in SparsePauliOp(operator).to_list()]


def _cirq_terms(operator: Any, name: str, n_qubits: int | None) -> list[tuple[str, Any]]:
    import cirq

    strings = list(operator) if isinstance(operator, cirq.PauliSum) else [operator]
    qubits = sorted(operator.qubits)
    if all(isinstance(qubit, cirq.LineQubit) for qubit in qubits):
        position = {qubit: qubit.x for qubit in qubits}
    elif n_qubits in (None, len(qubits)):
        position = {qubit: rank for rank, qubit in enumerate(qubits)}  # Cirq's own default.
    else:
        raise InputError(
            f"{name} acts on {qubits}, whose places among {n_qubits} qubits are unknown. "
            "Build it on cirq.LineQubit.range(n_qubits)."
        )
    width = _width(position.values(), name, n_qubits)
    return _spell(
        [({position[q]: str(p) for q, p in term.items()}, term.coefficient) for term in strings],
        width,
    )


def _from_pennylane(operator: Any, name: str, n_qubits: int | None) -> Any:
    width = _width(operator.wires, name, n_qubits)
    if operator.pauli_rep is not None:
        return _spell(operator.pauli_rep.items(), width)
    # Without `wire_order`, PennyLane orders the wires as they first appear in the operator.
    if operator.has_sparse_matrix:
        return operator.sparse_matrix(wire_order=range(width))
    if not operator.has_matrix:
        raise InputError(f"{name} must have a matrix; PennyLane defines none for {operator.name}.")
    require_memory(
        COMPLEX_BYTES * 4**width,
        f"The dense matrix of {name} on {width} qubits",
        "Write it as a sum of Pauli operators.",
    )
    return operator.matrix(wire_order=range(width))


def _width(wires: Iterable[Any], name: str, n_qubits: int | None) -> int:
    """How many qubits an operator on these numbered wires spans, idle ones included."""
    wires = list(wires)
    if not all(isinstance(wire, Integral) and int(wire) >= 0 for wire in wires):
        raise InputError(
            f"{name} must act on wires numbered from 0, which fixes their order; received {wires}. "
            "Renumber them, for example with qml.map_wires."
        )
    return max(int(max(wires, default=0)) + 1, n_qubits or 1)


def _spell(terms: Iterable[tuple[Mapping[int, str], Any]], width: int) -> list[tuple[str, Any]]:
    """Write each {qubit: letter} as a Pauli string. An empty sum is zero."""
    return [
        ("".join(letters.get(qubit, "I") for qubit in range(width)), coefficient)
        for letters, coefficient in terms
    ] or [("I" * width, 0)]
