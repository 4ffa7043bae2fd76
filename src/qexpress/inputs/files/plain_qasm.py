"""Run an OpenQASM 2 program that is a plain list of standard gates, as most exporters write.

Qiskit's parser takes longer to make its gate objects than a small circuit takes to simulate.
Every other program, valid or not, is left to that parser, so no error is reported from here.
"""

import re
from cmath import rect
from collections.abc import Callable
from functools import cache, partial
from math import cos, isfinite, pi, sin
from typing import Any

import numpy as np

from qexpress.inputs.dense_register import DenseRegister
from qexpress.inputs.files.limits import MAX_CLASSICAL_BITS, MAX_QUBITS
from qexpress.inputs.qiskit_circuits import require_simulation_memory
from qexpress.support.arrays import Complex

_HEADER = re.compile(r'\s*OPENQASM\s+2\.0\s*;\s*include\s*"qelib1\.inc"\s*;')
_STATEMENT = re.compile(r"\s*+(\w++)\s*+(?:\(([-+*/0-9.epi, ]++)\))?(.+)", re.DOTALL)
_REGISTER = re.compile(r"([a-z]\w*)\[([1-9][0-9]*)\]\s*", re.ASCII)
_MULTIPLE_OF_PI = re.compile(r" *(-?)(?:([\d.]+)\*)?pi(?:\*(-?[\d.]+))?(?:/([\d.]+))? *")


def run_plain_qasm(code: str, name: str) -> Complex | None:
    """The (2**n,) state of a program with no comments, or None if the program is not plain."""
    if (header := _HEADER.match(code)) is None:
        return None
    try:
        n_qubits, gates = _Program().read(code[header.end() :])
    except (ArithmeticError, KeyError, ValueError):
        return None
    require_simulation_memory(n_qubits, name)
    register = DenseRegister(n_qubits, 1)
    for matrix, wires in gates:
        register.apply(matrix, wires)
    return register.vector()


class _Program:
    """Its methods raise `KeyError` or `ValueError` at whatever is not plain."""

    def __init__(self) -> None:
        self._counts = {"qreg": 0, "creg": 0}
        # The qubits or the bits that a name such as q or q[2] stands for.
        self._named: dict[str, dict[str, range]] = {"qreg": {}, "creg": {}}
        self._unmeasured: dict[str, int] = {}
        self._wires: dict[str, list[int]] = {}

    def read(self, body: str) -> tuple[int, list[tuple[Complex, list[int]]]]:
        """The number of qubits, and each gate's matrix with its wires, highest bit first."""
        *statements, rest = body.split(";")
        gates, standard = [], _standard_gates()
        for statement in statements:
            word, angles, operands = _groups(_STATEMENT, statement)
            if word in standard:
                values = [*map(_angle, angles.split(","))] if angles else []
                wires = self._wires.get(operands) or self._find_wires(operands)
                gates.append((standard[word][len(values), len(wires)](*values), wires))
            elif angles:
                raise ValueError(statement)
            elif word == "measure":
                self._measure(*operands.split("->", 1))
            elif word != "barrier":
                self._declare(word, *_groups(_REGISTER, operands))
            elif not all(each.strip() in self._named["qreg"] for each in operands.split(",")):
                raise ValueError(statement)
        if rest.strip() or not self._counts["qreg"]:
            raise ValueError(rest)
        return self._counts["qreg"], gates

    def _find_wires(self, operands: str) -> list[int]:
        # Qiskit's first qubit is the lowest bit.
        wires = [self._unmeasured[each.strip()] for each in operands.split(",")[::-1]]
        if len(set(wires)) < len(wires):
            raise ValueError(operands)
        return self._wires.setdefault(operands, wires)

    def _declare(self, kind: str, name: str, size: str) -> None:
        members = range(self._counts[kind], self._counts[kind] + int(size))
        is_taken = name in _standard_gates() or any(name in names for names in self._named.values())
        if is_taken or members.stop > (MAX_QUBITS if kind == "qreg" else MAX_CLASSICAL_BITS):
            raise ValueError(name)
        single = {f"{name}[{k}]": members[k : k + 1] for k in range(len(members))}
        self._counts[kind] = members.stop
        self._named[kind] |= {name: members, **single}
        if kind == "qreg":
            self._unmeasured |= zip(single, members, strict=True)

    def _measure(self, source: str, destination: str = "") -> None:
        qubits = self._named["qreg"][source.strip()]
        if len(qubits) != len(self._named["creg"][destination.strip()]):
            raise ValueError(destination)
        self._unmeasured = {name: q for name, q in self._unmeasured.items() if q not in qubits}
        self._wires.clear()


def _groups(pattern: re.Pattern[str], text: str) -> tuple[str, ...]:
    if (match := pattern.fullmatch(text)) is None:
        raise ValueError(text)
    return match.groups("")


def _angle(text: str) -> float:
    if "pi" not in text and isfinite(value := float(text)):
        return value
    sign, before, after, divisor = _groups(_MULTIPLE_OF_PI, text)
    return float(sign + (before or "1")) * pi * float(after or 1) / float(divisor or 1)


@cache
def _standard_gates() -> dict[str, dict[tuple[int, int], Callable[..., Complex]]]:
    """By name, and by the numbers of angles and of qubits: the function that gives the matrix."""
    from qiskit import qasm2

    quick: dict[str, Callable[..., Complex]] = {"rx": _rx, "ry": _ry, "rz": _rz, "u": _u, "u3": _u}
    gates = {}
    for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS:
        if gate.num_qubits <= 3 and gate.name not in ("delay", "u0"):
            matrix = quick.get(gate.name, partial(_qiskit_matrix, gate.constructor))
            shape = gate.num_params, gate.num_qubits
            gates[gate.name] = {shape: matrix if gate.num_params else cache(matrix)}
    return gates


def _qiskit_matrix(constructor: Any, *angles: float) -> Complex:
    return np.asarray(constructor(*angles).to_matrix())


def _rx(angle: float) -> Complex:
    stay, flip = cos(angle / 2), -1j * sin(angle / 2)
    return np.array(((stay, flip), (flip, stay)), complex)


def _ry(angle: float) -> Complex:
    stay, flip = cos(angle / 2), sin(angle / 2)
    return np.array(((stay, -flip), (flip, stay)), complex)


def _rz(angle: float) -> Complex:
    phase = rect(1, angle / 2)
    return np.array(((phase.conjugate(), 0), (0, phase)), complex)


def _u(theta: float, phi: float, lam: float) -> Complex:
    stay, flip = cos(theta / 2), sin(theta / 2)
    return np.array(((stay, -rect(flip, lam)), (rect(flip, phi), rect(stay, phi + lam))), complex)
