"""A Cirq circuit's gates as plain data."""

from collections.abc import Iterator
from itertools import product
from math import pi
from typing import Any

import cirq
import numpy as np
import sympy

from qexpress.ansatz import gates
from qexpress.circuits.parametrised import Angle, Gate
from qexpress.hilbert.pauli_spectrum import walsh_hadamard
from qexpress.support.errors import InputError

# With no global shift, each of these gates to the power t is exp(-i pi t G / 2).
_GENERATORS: dict[type, gates.Generator] = {
    cirq.XPowGate: {"I": -1.0, "X": 1.0},
    cirq.YPowGate: {"I": -1.0, "Y": 1.0},
    cirq.ZPowGate: {"I": -1.0, "Z": 1.0},
    cirq.XXPowGate: {"II": -1.0, "XX": 1.0},
    cirq.YYPowGate: {"II": -1.0, "YY": 1.0},
    cirq.ZZPowGate: {"II": -1.0, "ZZ": 1.0},
    cirq.CZPowGate: {"II": -0.5, **gates.PHASE_OF_ONES},
    cirq.CXPowGate: {"II": -0.5, "ZI": 0.5, "IX": 0.5, "ZX": -0.5},
    cirq.SwapPowGate: {"II": -0.5, "XX": 0.5, "YY": 0.5, "ZZ": 0.5},
    cirq.ISwapPowGate: {"XX": -0.5, "YY": -0.5},
}


def read_cirq(circuit: Any, observable: Any) -> tuple[list[Gate], dict[str, float], list[str]]:
    """The gates, the observable's terms, and the parameters' names in sorted order."""
    if not isinstance(circuit, cirq.AbstractCircuit):
        raise InputError(f"circuit must be a cirq.Circuit; received {type(circuit).__name__}.")
    is_own = isinstance(observable, cirq.PauliString | cirq.PauliSum)
    qubits = sorted(circuit.all_qubits().union(observable.qubits if is_own else ()))
    if any(qubit.dimension != 2 for qubit in qubits):
        raise InputError("The circuit must act on qubits, and has a qudit.")
    is_line = all(isinstance(qubit, cirq.LineQubit) and qubit.x >= 0 for qubit in qubits)
    wire_of = {qubit: qubit.x if is_line else rank for rank, qubit in enumerate(qubits)}
    if is_own:
        line = {qubit: cirq.LineQubit(wire) for qubit, wire in wire_of.items()}
        strings = cirq.PauliSum.wrap(observable)
        observable = cirq.PauliSum.from_pauli_strings([term.map_qubits(line) for term in strings])
    terms = gates.pauli_observable(observable, max(wire_of.values(), default=0) + 1)
    names = sorted(cirq.parameter_names(circuit))
    numbers = {name: number for number, name in enumerate(names)}
    steps = [
        step
        for moment, step in circuit.findall_operations(lambda _: True)
        if not isinstance(step.gate, cirq.MeasurementGate)
        or circuit.next_moment_operating_on(step.qubits, moment + 1) is not None
    ]
    return [gate for step in steps for gate in _gates(step, wire_of, numbers, step)], terms, names


def _gates(
    step: Any, wire_of: dict[Any, int], numbers: dict[str, int], owner: Any
) -> Iterator[Gate]:
    """`owner` is what the user wrote, of which this operation may be a part."""
    wires, is_fixed = tuple(wire_of[q] for q in step.qubits), not cirq.is_parameterized(step)
    if not wires:
        return
    if (
        cirq.is_measurement(step)
        or cirq.control_keys(step)
        or (is_fixed and not cirq.has_unitary(step))
    ):
        raise gates.not_unitary(str(owner))
    if is_fixed and len(wires) <= 2:
        yield gates.fixed_gate(str(owner), wires, cirq.unitary(step))
    elif not is_fixed and (power := _as_power(step.gate)) is not None:
        yield from gates.rotations(wires, power[0], _angle(power[1], numbers, owner))
    else:
        parts = cirq.decompose_once(step, None)
        if parts is None or not all(set(part.qubits) <= set(wire_of) for part in parts):
            raise gates.no_decomposition(str(owner))
        for part in parts:
            yield from _gates(part, wire_of, numbers, owner)


def _as_power(gate: Any) -> tuple[gates.Generator, Any] | None:
    """G and t, for a gate in the table or a controlled one. A control makes its phase count."""
    if isinstance(gate, cirq.ControlledGate) and (power := _as_power(gate.sub_gate)) is not None:
        is_on = np.zeros((2,) * gate.num_controls())
        is_on[tuple(np.transpose(list(gate.control_values.expand())))] = 1
        strings = map("".join, product("IZ", repeat=is_on.ndim))
        projector = zip(strings, walsh_hadamard(is_on.ravel()) / is_on.size, strict=True)
        return {a + b: x * y for a, x in projector for b, y in power[0].items() if x}, power[1]
    for kind, generator in _GENERATORS.items():
        if isinstance(gate, kind):
            own: Any = gate
            identity = "I" * own.num_qubits()
            phase = generator.get(identity, 0.0) - 2 * own.global_shift
            return {**generator, identity: phase}, own.exponent
    return None


def _angle(exponent: Any, numbers: dict[str, int], owner: Any) -> Angle:
    symbols = exponent.free_symbols
    try:
        offset, linear = sympy.expand(exponent).as_independent(*symbols, as_Add=True)
        parts = (
            term.as_independent(*symbols, as_Add=False) for term in sympy.Add.make_args(linear)
        )
        terms = sorted((numbers[symbol.name], float(weight)) for weight, symbol in parts if weight)
        return Angle(tuple(terms), float(offset)).times(pi)
    except (AttributeError, TypeError) as error:
        raise gates.not_linear(str(owner), f"the exponent {exponent}") from error
