"""Export to OpenQASM 2 and 3.

The text is flat, with one quantum register and only u3 and cx, because the frameworks' readers
disagree on gate definitions and on most other gate names.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np

from qexpress.circuits.network import Network
from qexpress.export.description import Facts, description_lines
from qexpress.export.preparation import prepare_circuit, prepare_state
from qexpress.export.program import Instruction, Program
from qexpress.export.qiskit_circuit import simulate_qiskit
from qexpress.export.verification import checked_export
from qexpress.support.arrays import Complex, Real
from qexpress.support.errors import InputError


class _Dialect(NamedTuple):
    header: str
    registers: str
    measurement: str


_DIALECTS = {
    2: _Dialect(
        'OPENQASM 2.0;\ninclude "qelib1.inc";',
        "qreg q[{n_wires}];\ncreg c[{n_bits}];",
        "measure q[{wire}] -> c[{bit}];",
    ),
    3: _Dialect(
        'OPENQASM 3.0;\ninclude "stdgates.inc";',
        "qubit[{n_wires}] q;\nbit[{n_bits}] c;",
        "c[{bit}] = measure q[{wire}];",
    ),
}


def to_qasm(
    network: Network, *, version: int = 2, preparation: Any = None, facts: Facts = None
) -> str:
    """OpenQASM text in which q[i] is wire i, and which ends by measuring readout wire k into c[k].

    Args:
        version: 2 or 3.
        preparation: A state vector, or a Qiskit circuit whose qubit i is qubit i of the state.
            It is added on every replica, as u3 and cx gates.
        facts: More to say, in the comments.
    """
    from qiskit import QuantumCircuit

    if version not in list(_DIALECTS):
        raise InputError(f"version must be 2 or 3; received {version!r}.")
    comments = description_lines(network, facts)
    prepare = prepare_circuit if isinstance(preparation, QuantumCircuit) else prepare_state

    def write(program: Program) -> tuple[str, Any]:
        text = _text(program, _DIALECTS[version], comments)
        return text, _read(text, version)

    def simulate(text_and_circuit: tuple[str, Any], state: Complex) -> Real:
        return simulate_qiskit(text_and_circuit[1], state)

    flat = prepare(preparation, network.architecture.n_qubits)
    return checked_export(network, write, simulate, flat)[0]


def _read(text: str, version: int) -> Any:
    from qiskit import qasm2, qasm3
    from qiskit.exceptions import ExperimentalWarning

    if version == 2:
        return qasm2.loads(text, strict=True, include_path=())
    # The stable reader needs another package, and takes 20 s for 300 gates.
    with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
        return qasm3.loads_experimental(text)


def _text(program: Program, dialect: _Dialect, comments: list[str]) -> str:
    lines = [
        dialect.header,
        "// Written by qexpress. q[i] is wire i, and c[k] is the bit of readout wire k.",
        *(f"// {comment}" for comment in comments),
        dialect.registers.format(n_wires=program.n_wires, n_bits=len(program.readout)),
        *map(_statement, program.instructions),
        *(dialect.measurement.format(wire=w, bit=k) for k, w in enumerate(program.readout)),
    ]
    return "\n".join(lines) + "\n"


def _statement(instruction: Instruction) -> str:
    # OpenQASM 2 requires a decimal point, which Python leaves out of 1e-05.
    angles = ",".join(np.format_float_positional(angle, trim="0") for angle in instruction.angles)
    operands = ",".join(f"q[{wire}]" for wire in instruction.wires)
    return (
        f"{instruction.name}({angles}) {operands};" if angles else f"{instruction.name} {operands};"
    )
