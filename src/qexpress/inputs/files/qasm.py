"""Read the states that OpenQASM files prepare."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from qexpress.inputs.files import limits
from qexpress.inputs.files.folders import files_below, in_natural_order
from qexpress.inputs.files.plain_qasm import run_plain_qasm
from qexpress.inputs.files.variables import Variables
from qexpress.inputs.qiskit_circuits import run_qiskit
from qexpress.support.arrays import COMPLEX_BYTES, Complex
from qexpress.support.errors import InputError, QexpressError, TooLargeError
from qexpress.support.extras import import_extra
from qexpress.support.threads import own_threads

_STANDARD_INCLUDES = ("qelib1.inc", "stdgates.inc")
_COMMENT_OR_STRING = re.compile(r"""("[^"\n]*"|'[^'\n]*')|//[^\n]*|/\*.*?(?:\*/|\Z)""", re.DOTALL)
_VERSION_3 = re.compile(r"\bOPENQASM\s+3[^;]*;|\A(?!.*\b(?:OPENQASM|qreg)\b)", re.DOTALL)
# Gates that Braket and Cirq use in version 3 without defining them, by their standard names.
_ALIASES = {"cnot": "cx", "ccnot": "ccx", "i": "id", "si": "sdg", "ti": "tdg", "v": "sx"}
_ALIASES |= {"vi": "inv @ sx", "sxdg": "inv @ sx", "phaseshift": "p", "cphaseshift": "cp"}
_GATE_CALL = re.compile(r"([;{}@]\s*)(\w++)(?!\s*[=[])")
_SUPPLIED = re.compile(r"""include\s*["']stdgates.inc["']\s*;|#pragma braket result.*""")


@own_threads()
def read_qasm(path: Path) -> Variables:
    """The states of one file, or of all files below a folder, in natural order of their paths.

    Qubit i is q[i]. Files in subfolders are labelled with the name of the one just below `path`.
    """
    paths = in_natural_order(files_below(path, (".qasm",))) if path.is_dir() else [(path.name,)]
    if not paths:
        raise InputError(f"{path} is a folder with no .qasm files. Name one data file instead.")
    files = [path.joinpath(*parts) for parts in paths] if path.is_dir() else [path]
    first = _state(files[0])
    limits.Budget(path).spend(len(files) * len(first) * COMPLEX_BYTES)
    states = np.empty((len(files), len(first)), complex)
    for row, file in enumerate(files):
        state = _state(file) if row else first
        if len(state) != len(first):
            raise InputError(
                f"{file} must declare {len(first).bit_length() - 1} qubits like {files[0]}; "
                f"it declares {len(state).bit_length() - 1}."
            )
        states[row] = state
    folders = [parts[:-1] for parts in paths]
    if any(folders) and not all(folders):
        raise InputError(
            f"{files[folders.index(())]} has no label, since it is in no subfolder. "
            "Move it into one, like the other files."
        )
    labels = {"labels": [folder[0] for folder in folders]} if all(folders) else {}
    keys = {"file": ["/".join(parts) for parts in paths]}
    return Variables.from_tree(str(path), {"kets": states} | keys | labels)


def read_circuit(file: Path) -> tuple[Any, list[str]]:
    """A file's Qiskit circuit, and the names of its inputs in the order of their declaration."""
    code = _without_comments(file)
    circuit = _circuit(code, file)
    names = re.findall(r"\binput\s+\w+\s*(?:\[[^\]]*\]|\s)\s*(\w+)", code)
    return circuit, list(dict.fromkeys([*names, *(each.name for each in circuit.parameters)]))


def _circuit(code: str, file: Path) -> Any:
    try:
        circuit = _parse(code, file)
    except QexpressError:
        raise
    except Exception as error:  # The two parsers share no base class for their errors.
        raise InputError(f"{file} is not valid OpenQASM: {error or 'syntax error'}") from error
    limits.check_qubits(circuit.num_qubits, file)
    if not circuit.num_qubits:
        raise InputError(f"{file} must declare at least one qubit.")
    return circuit


def _state(file: Path) -> Complex:
    code = _without_comments(file)
    if (state := run_plain_qasm(code, str(file))) is not None:
        return state
    circuit = _circuit(code, file)
    # Qiskit would build the whole matrix of a gate that the file defines on many qubits.
    while wide := {
        step.name
        for step in circuit.data
        if len(step.qubits) > 4 and getattr(step.operation, "definition", None) is not None
    }:
        circuit = circuit.decompose(list(wide))
    return run_qiskit(circuit, str(file))


def _check_declarations(code: str, registers: str, file: Path) -> None:
    """Refuse other files and huge registers before a parser opens or allocates them."""
    for included in re.findall(r"""\binclude\s*["']([^"']*)""", code):
        if included not in _STANDARD_INCLUDES:
            raise InputError(
                f"{file} includes {included!r}, and only {' and '.join(_STANDARD_INCLUDES)} are "
                "allowed. Copy the gate definitions into the file."
            )
    n_qubits = n_bits = 0
    for kind, size in re.findall(rf"\b({registers})\b\s*\w*\s*\[([^\]]*)\]", code):
        if not size.strip().isdecimal():
            raise InputError(f"{file} must size registers with plain numbers; received {size!r}.")
        n_qubits += int(size) * (kind[0] == "q")
        n_bits += int(size) * (kind[0] != "q")
    limits.check_qubits(n_qubits, file)
    if n_bits > (limit := limits.MAX_CLASSICAL_BITS):
        raise TooLargeError(f"{file} has {n_bits:,} bits; the limit is {limit:,}.")


def _without_comments(file: Path) -> str:
    limits.check_file(file, limits.MAX_QASM_BYTES)
    text = limits.read_text(file)
    if "//" not in text and "/*" not in text:
        return text
    return _COMMENT_OR_STRING.sub(lambda m: m[1] or " " + "\n" * m[0].count("\n"), text)


def _parse(code: str, file: Path) -> Any:
    from qiskit import qasm2

    # Under other names, the file's own gates cannot be taken for Qiskit's, or clash with them.
    own = set(re.findall(r"\bgate\s+(\w+)", code))
    code = re.sub(r"(?<![\w.])\w+", lambda m: m[0] + "_own" * (m[0] in own), code) if own else code
    header = _VERSION_3.search(code)
    _check_declarations(code, "qreg|creg|qubit|bit" if header else "qreg|creg", file)
    if header is None:
        return qasm2.loads(
            re.sub(r"\bgphase\s*\([^;]*;", "", code),  # PennyLane's global phase.
            include_path=(),
            # The gates and functions, such as sx and acos, that Qiskit writes undeclared.
            custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS,
            custom_classical=qasm2.LEGACY_CUSTOM_CLASSICAL,
        )
    body = "; " + _SUPPLIED.sub("", code[header.end() :])
    body = _GATE_CALL.sub(lambda call: call[1] + _ALIASES.get(call[2], call[2]), body)
    code = f'{code[: header.end()]} include "stdgates.inc"{body}'
    return import_extra("qiskit_qasm3_import", "qasm3").parse(code)
