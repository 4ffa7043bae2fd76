"""The quick reader of plain programs, against Qiskit's parser and simulator."""

import pytest
from numpy.testing import assert_allclose
from qiskit import qasm2
from qiskit.quantum_info import Statevector

from qexpress.inputs.files.plain_qasm import run_plain_qasm

HEADER = 'OPENQASM 2.0;\ninclude "qelib1.inc";\n'
START = HEADER + "qreg a[1];\ncreg c[2];\nqreg b[2];\n"
GENERIC = START + "u(0.3,1,2) a[0]; u3(1.1,-2,.5) b[0]; u(2,0.7,-1) b[1]; cx b[1],a[0];\n"
GATES = [
    gate
    for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS
    if gate.num_qubits <= 3 and gate.name not in ("delay", "u0")
]


def assert_as_qiskit(code):
    circuit = qasm2.loads(code, custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS)
    expected = Statevector(circuit.remove_final_measurements(False)).reverse_qargs().data
    assert_allclose(run_plain_qasm(code, "file"), expected, atol=1e-14)


@pytest.mark.parametrize("gate", GATES, ids=lambda gate: gate.name)
def test_each_standard_gate_with_its_phase(gate):
    angles = f"({', '.join(['0.4', '-1.3', '2.2', '0.9'][: gate.num_params])})".replace("()", "")
    qubits = ", ".join(["b[1]", "a[0]", "b[0]"][: gate.num_qubits])
    assert_as_qiskit(f"{GENERIC}{gate.name}{angles} {qubits};")


@pytest.mark.parametrize(
    "angle", ["pi", "-pi/2", "3*pi/4", "-3*pi/4", "pi*-0.25", "pi*0.5/3", "1.e-3", "2e+1", " -7 "]
)
def test_angles_as_exporters_write_them(angle):
    assert_as_qiskit(f"{GENERIC}rx({angle}) b[0];")


@pytest.mark.parametrize(
    "end", ["barrier a[0],b;", "measure b -> c;\n", "measure b[0]->c[1]; h a[0]; barrier b;"]
)
def test_barriers_and_final_measurements(end):
    assert_as_qiskit(GENERIC + end)


@pytest.mark.parametrize(
    "rest",
    [
        *("h b;", "rx(pi+1) a[0];", "rx(1/2) a[0];", "rx(2*-pi) a[0];", "reset a[0];"),
        *("gate g x { h x; } g a[0];", "if(c==1) x a[0];", "h b[1]; measure b -> c; h b[1];"),
        *("h a[1];", "h c[0];", "cx a[0],a[0];", "cx a[0];", "rx a[0];", "h(1) a[0];", "h a[0]"),
        *("rx(pi/0) a[0];", "rx(1e999) a[0];", "p(1e999) a[0];", "barrier d;", "measure b;"),
        *("measure a -> c;", "qreg c[1];", "qreg h[1];", "qreg d[22];", "creg d[10000];"),
    ],
)
def test_anything_else_is_left_to_qiskit(rest):
    assert run_plain_qasm(START + rest, "file") is None
