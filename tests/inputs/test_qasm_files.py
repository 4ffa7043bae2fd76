import numpy as np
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


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (HEADER + 'include // gates\n"mine.inc"; qreg q[1];', "includes 'mine.inc'"),
        (HEADER + "qreg q[2];", "must declare 1 qubits"),
        (HEADER + "qreg q[1000000000];", "limit is 24"),
        ("OPENQASM 3; qubit[2**30] q;", "plain numbers"),
        (HEADER + "qreg q[1]; creg c[1]; measure q -> c; h q;", "mid-circuit"),
        (HEADER + "qreg q[1]; hadamard q;", "not valid OpenQASM.*hadamard"),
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
