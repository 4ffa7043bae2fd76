"""Read the states that OpenQASM files prepare."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from qexpress.inputs.files import limits
from qexpress.inputs.files.names import natural_order
from qexpress.inputs.files.variables import Variables
from qexpress.inputs.qiskit_circuits import run_qiskit
from qexpress.support.arrays import COMPLEX_BYTES, Complex
from qexpress.support.errors import InputError, QexpressError, TooLargeError
from qexpress.support.extras import import_extra

_STANDARD_INCLUDES = ("qelib1.inc", "stdgates.inc")
_MAX_CLASSICAL_BITS = 10**4
_COMMENT_OR_STRING = re.compile(r"""("[^"\n]*"|'[^'\n]*')|//[^\n]*|/\*.*?(?:\*/|\Z)""", re.DOTALL)
_REGISTER = re.compile(r"\b(qreg|qubit|creg|bit)\b\s*\w*\s*\[([^\]]*)\]")


def read_qasm(path: Path) -> Variables:
    """The states of one file, or of all files below a folder, in natural order of their paths.

    Qubit i is q[i]. Files in subfolders are labelled with the name of the one just below `path`.
    """
    files = _qasm_files(path) if path.is_dir() else [path]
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
    folders = [file.relative_to(path).parts[:-1] for file in files]
    if not any(folders):
        return Variables.from_tree(str(path), {"states": states})
    if not all(folders):
        raise InputError(
            f"{files[folders.index(())]} has no label, since it is in no subfolder. "
            "Move it into one, like the other files."
        )
    return Variables.from_tree(str(path), {"states": states, "labels": [f[0] for f in folders]})


def _qasm_files(folder: Path) -> list[Path]:
    found = {
        file: file.relative_to(folder).parts
        for file in folder.rglob("*")
        if file.suffix.lower() == ".qasm"
    }
    # Notebooks and macOS leave hidden copies, which would count twice.
    visible = [file for file, parts in found.items() if not any(p[0] == "." for p in parts)]
    if not visible:
        raise InputError(f"{folder} is a folder with no .qasm files. Name one data file instead.")
    return sorted(visible, key=lambda file: [(natural_order(part), part) for part in found[file]])


def _state(file: Path) -> Complex:
    limits.check_file(file, limits.MAX_QASM_BYTES)
    text = file.read_text("utf-8-sig", "backslashreplace")
    code = _COMMENT_OR_STRING.sub(lambda match: match[1] or " ", text)
    _check_declarations(code, file)
    try:
        circuit = _parse(text, is_version_3=bool(re.search(r"OPENQASM\s+3|\bqubit\b", code)))
    except QexpressError:
        raise
    except Exception as error:  # The two parsers share no base class for their errors.
        raise InputError(f"{file} is not valid OpenQASM: {error or 'syntax error'}") from error
    limits.check_qubits(circuit.num_qubits, file)
    if not circuit.num_qubits:
        raise InputError(f"{file} must declare at least one qubit.")
    # Qiskit would build the whole matrix of a gate that the file defines on many qubits.
    while wide := {
        step.name
        for step in circuit.data
        if len(step.qubits) > 4 and getattr(step.operation, "definition", None) is not None
    }:
        circuit = circuit.decompose(list(wide))
    return run_qiskit(circuit, str(file))


def _check_declarations(code: str, file: Path) -> None:
    """Refuse other files and huge registers before a parser opens or allocates them."""
    for included in re.findall(r"""\binclude\s*["']([^"']*)""", code):
        if included not in _STANDARD_INCLUDES:
            raise InputError(
                f"{file} includes {included!r}, and only {' and '.join(_STANDARD_INCLUDES)} are "
                "allowed. Copy the gate definitions into the file."
            )
    n_qubits = n_bits = 0
    for kind, size in _REGISTER.findall(code):
        if not size.strip().isdecimal():
            raise InputError(
                f"{file} must size its registers with plain numbers; received {size!r}."
            )
        n_qubits += int(size) * (kind[0] == "q")
        n_bits += int(size) * (kind[0] != "q")
    limits.check_qubits(n_qubits, file)
    if n_bits > _MAX_CLASSICAL_BITS:
        raise TooLargeError(
            f"{file} has {n_bits:,} bits, and the limit is {_MAX_CLASSICAL_BITS:,}."
        )


def _parse(text: str, is_version_3: bool) -> Any:
    from qiskit import qasm2

    if is_version_3:
        return import_extra("qiskit_qasm3_import", "qasm3").parse(text)
    # The legacy instructions are the gates, such as sx and rzz, that Qiskit writes undeclared.
    return qasm2.loads(text, include_path=(), custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS)
