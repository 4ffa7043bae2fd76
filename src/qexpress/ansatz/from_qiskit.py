"""A Qiskit circuit's gates as plain data."""

from collections.abc import Iterator
from typing import Any

from qiskit import QuantumCircuit, transpile
from qiskit.circuit import AnnotatedOperation, ControlFlowOp, ParameterExpression
from qiskit.circuit import Gate as QiskitGate
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import Operator
from qiskit.transpiler.exceptions import TranspilerError

from qexpress.ansatz import gates
from qexpress.circuits.parametrised import Angle, Gate, Wires
from qexpress.support.errors import InputError

_GENERATORS: dict[str, gates.Generator] = {
    **{f"r{p.lower()}": {p: 1.0} for p in ("X", "Y", "Z", "XX", "YY", "ZZ", "ZX")},
    **{f"cr{p.lower()}": {f"I{p}": 0.5, f"Z{p}": -0.5} for p in "XYZ"},
    "p": {"Z": 1.0},
    "cp": gates.PHASE_OF_ONES,
}
_IGNORED = ("barrier", "delay", "global_phase")
_NOT_UNITARY = ("measure", "reset", "initialize", "kraus", "quantum_channel", "superop", "store")


def read_gates(circuit: Any, names: list[str] | None = None) -> Iterator[Gate]:
    """Without the final measurements. Parameters count as in `names`, or else in Qiskit's order."""
    if not isinstance(circuit, QuantumCircuit):
        raise InputError(
            f"circuit must be a Qiskit QuantumCircuit; received {type(circuit).__name__}."
        )
    names = names or [parameter.name for parameter in circuit.parameters]
    numbers = {name: number for number, name in enumerate(names)}
    unmeasured = circuit.remove_final_measurements(inplace=False) if circuit.clbits else circuit
    return _gates(unmeasured, tuple(range(circuit.num_qubits)), numbers)


def _gates(
    circuit: Any, places: Wires, numbers: dict[str, int], owner: str | None = None
) -> Iterator[Gate]:
    """`owner` names the standard gate that this circuit defines, which is what the user wrote."""
    wire_of = dict(zip(circuit.qubits, places, strict=True))
    for step in circuit.data:
        operation, wires = step.operation, tuple(wire_of[qubit] for qubit in step.qubits)
        name = owner or f"{step.name!r} on qubits {list(wires)}"
        is_standard = step.is_standard_gate()
        if step.name in _IGNORED and (is_standard or not isinstance(operation, QiskitGate)):
            continue
        if step.name in _NOT_UNITARY or isinstance(operation, ControlFlowOp):
            raise gates.not_unitary(name)
        if is_standard and step.name in _GENERATORS:
            angle = _angle(step.params[0], numbers, name)
            yield from gates.rotations(wires, _GENERATORS[step.name], angle)
        elif is_standard and step.name == "u":
            for axis, position in (("Z", 2), ("Y", 0), ("Z", 1)):
                angle = _angle(step.params[position], numbers, name)
                yield from gates.rotations(wires, {axis: 1.0}, angle)
        elif isinstance(operation, PauliEvolutionGate):
            angle = _angle(operation.time, numbers, name).times(2)
            yield from gates.rotations(wires, _generator(operation, name), angle)
        elif len(wires) <= 2 and (is_standard or step.name == "unitary") and _is_bound(step):
            yield gates.fixed_gate(name, wires[::-1], Operator(operation).data)
        else:
            inner = _definition(operation, name)
            yield from _gates(inner, wires, numbers, name if is_standard else None)


def _is_bound(step: Any) -> bool:
    return not any(isinstance(p, ParameterExpression) and p.parameters for p in step.params)


def _definition(operation: Any, name: str) -> Any:
    if (
        not isinstance(operation, AnnotatedOperation)
        and (definition := getattr(operation, "definition", None)) is not None
    ):
        return definition
    alone = QuantumCircuit(operation.num_qubits, operation.num_clbits)
    alone.append(operation, alone.qubits, alone.clbits)
    try:
        basis = ["u", "cx", *_GENERATORS]
        return transpile(
            alone, basis_gates=basis, optimization_level=0, qubits_initially_zero=False
        )
    except TranspilerError as error:
        raise gates.no_decomposition(name) from error


def _generator(evolution: Any, name: str) -> gates.Generator:
    """Qiskit's definition of an evolution is a product formula, exact only if its terms commute."""
    parts = evolution.operator if isinstance(evolution.operator, list) else [evolution.operator]
    terms = gates.pauli_observable(sum(parts[1:], parts[0]), evolution.num_qubits)
    if not gates.commute(terms):
        raise gates.no_decomposition(name)
    return terms


def _angle(value: Any, numbers: dict[str, int], name: str) -> Angle:
    if not isinstance(value, ParameterExpression):
        return Angle(offset=float(value))
    try:
        # A derivative that still holds a parameter is no number.
        terms = sorted((numbers[p.name], float(value.gradient(p))) for p in value.parameters)
        offset = float(value.bind(dict.fromkeys(value.parameters, 0)))
    except (TypeError, RuntimeError, ZeroDivisionError) as error:
        raise gates.not_linear(name, f"the angle {value}") from error
    return Angle(tuple(terms), offset)
