import cirq
import numpy as np
import pennylane as qml
import pytest
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit, qasm2, qasm3

from qexpress.inputs.dataset import read_dataset
from qexpress.support.errors import InputError

HEADER = 'OPENQASM 2.0;\ninclude "qelib1.inc";\n'


def write(folder, programs):
    for name, program in programs.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(program)


def test_subfolders_are_labels_and_files_are_in_natural_order(tmp_path):
    flip = HEADER + "qreg q[3]; x q[{}];"
    names = ["b/1.qasm", "a/10.qasm", "a/2.QASM"]
    write(tmp_path, {name: flip.format(qubit) for qubit, name in enumerate(names)})
    write(tmp_path, {".checkpoints/1.qasm": "", "a/notes.txt": ""})
    data = read_dataset(tmp_path)
    assert_allclose(data.states, np.eye(8)[[0b001, 0b010, 0b100]])
    assert data.labels.tolist() == ["a", "a", "b"]


def test_numeric_folders_give_numbers(tmp_path):
    write(tmp_path, {"-0.5/a.qasm": HEADER + "qreg q[1];", "2/a.qasm": HEADER + "qreg q[1];"})
    assert read_dataset(tmp_path).labels.tolist() == [-0.5, 2]


@pytest.mark.parametrize("dialect", [qasm2, qasm3])
def test_what_qiskit_writes(tmp_path, dialect):
    inner = QuantumCircuit(14, name="prepare")
    inner.sx(0)
    inner.sx(0)
    inner.ry(1.0, 13)
    circuit = QuantumCircuit(14)
    circuit.append(inner.to_gate(), range(14))
    circuit.measure_all()
    write(tmp_path, {"state.qasm": dialect.dumps(circuit)})
    (state,) = read_dataset(tmp_path / "state.qasm").states
    assert_allclose(state[2**13 :][:2], [np.cos(0.5), np.sin(0.5)])


HEADER_3 = 'OPENQASM 3.0;\ninclude "stdgates.inc";\n'
OWN_RZZ = "gate rzz(t) a,b { cx a,b; rz(2*t) b; cx a,b; }"
PROGRAMS = {
    HEADER + OWN_RZZ + "qreg q[2]; h q[0]; rzz(pi/4) q[0],q[1];": [0.5 - 0.5j, 0, 0.5 + 0.5j, 0],
    HEADER + "gate p(t) a { ry(t) a; } qreg q[1]; p(pi) q;": [0, 1],
    HEADER + "gate sx a { x a; } qreg q[2]; sx q[0]; swap q[0],q[1];": [0, 1, 0, 0],
    HEADER + "gate cu a,b { cu1(pi/2) a,b; } qreg q[2]; x q; cu q[0],q[1];": [0, 0, 0, 1j],
    HEADER + "// gate sx a { x a; }\nqreg q[1]; sx q;": [0.5 + 0.5j, 0.5 - 0.5j],
    HEADER + "qreg q[1]; ry(2*acos(0.6)) q;": [0.6, 0.8],
    HEADER + "qreg qubit[2];" + "x qubit[1];" * 31: [0, 1, 0, 0],
    HEADER + "qreg q[1]; x q; gphase(0.3);": [0, 1],
    HEADER_3 + "gate p(t) a { ry(t) a; } qubit q; p(pi) q;": [0, 1],
    HEADER_3 + "gate cnot a,b { cx b,a; } qubit[2] q; x q[0]; cnot q[0],q[1];": [0, 0, 1, 0],
    HEADER_3 + "bit v; x $0; id $1; v = measure $0;": [0, 0, 1, 0],
    "OPENQASM 3.0;\nqubit[2] q;\nx q[0];\ncnot q[0], q[1];\nsi q[1];\ni q[0];\n"
    "#pragma braket result state_vector\n": [0, 0, 0, -1j],
    "qubit q; v q;": [0.5 + 0.5j, 0.5 - 0.5j],
}


@pytest.mark.parametrize("program", PROGRAMS)
def test_gates_mean_what_the_file_or_its_dialect_says(tmp_path, program):
    write(tmp_path, {"state.qasm": program})
    assert_allclose(read_dataset(tmp_path / "state.qasm").states, [PROGRAMS[program]], atol=1e-12)


@pytest.mark.parametrize("version", ["2.0", "3.0"])
def test_what_cirq_writes(tmp_path, version):
    a, b = cirq.LineQubit.range(2)
    circuit = cirq.Circuit(cirq.ry(0.4)(a), cirq.X(b) ** -0.5, cirq.ISWAP(a, b), cirq.T(a))
    write(tmp_path, {"state.qasm": circuit.to_qasm(version=version)})
    (state,) = read_dataset(tmp_path / "state.qasm").states
    assert abs(np.vdot(state, circuit.final_state_vector())) == pytest.approx(1)


def test_what_pennylane_writes(tmp_path):
    @qml.qnode(qml.device("default.qubit", wires=2))
    def circuit():
        qml.RY(0.4, 1)
        qml.CRX(0.9, [1, 0])
        qml.GlobalPhase(0.3)
        return qml.state()

    write(tmp_path, {"state.qasm": qml.to_openqasm(circuit, wires=[0, 1])()})
    (state,) = read_dataset(tmp_path / "state.qasm").states
    assert abs(np.vdot(state, circuit())) == pytest.approx(1)


def test_a_file_that_is_not_utf8_is_named(tmp_path):
    (tmp_path / "a.qasm").write_text(HEADER + "qreg q[1]; // été", "cp1252")
    with pytest.raises(InputError, match=r"a\.qasm.*Save it as UTF-8"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (HEADER + 'include // gates\n"mine.inc"; qreg q[1];', "includes 'mine.inc'"),
        (HEADER + "qreg q[2];", "must declare 1 qubits"),
        (HEADER + "qreg q[1000000000];", "limit is 24"),
        ("OPENQASM 3; qubit[2**30] q;", "plain numbers"),
        (HEADER + "qreg q[1]; creg c[1]; measure q -> c; h q;", "mid-circuit"),
        (HEADER + "qreg q[1]; hadamard q;", "not valid OpenQASM.*hadamard"),
        ("OPENQASM 3;\nqubit q;\n#pragma braket noise bit_flip(0.1) q\n", "not valid OpenQASM"),
        (HEADER, "at least one qubit"),
    ],
)
def test_bad_programs_are_named(tmp_path, program, message):
    write(tmp_path, {"a.qasm": HEADER + "qreg q[1];", "b.qasm": program, "mine.inc": ""})
    with pytest.raises(InputError, match=f"b.qasm.*{message}"):
        read_dataset(tmp_path)


def test_folders_that_cannot_be_read_one_way(tmp_path):
    with pytest.raises(InputError, match=r"no \.qasm files"):
        read_dataset(tmp_path)
    write(tmp_path, dict.fromkeys(["up/a.qasm", "b.qasm"], HEADER + "qreg q[1];"))
    with pytest.raises(InputError, match=r"b\.qasm has no label"):
        read_dataset(tmp_path)
    with pytest.raises(InputError, match="Leave out qubit_order"):
        read_dataset(tmp_path, qubit_order="little")
