"""Run exports as their users would, and check that they all agree."""

import cirq
import numpy as np
import pennylane as qml
from cirq.contrib.qasm_import import circuit_from_qasm
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit, qasm2, qasm3
from qiskit.quantum_info import Statevector
from twin import outcome_probabilities

from qexpress.circuits.readouts import Affine, signs
from qexpress.export.cirq_circuit import to_cirq
from qexpress.export.pennylane_circuit import to_pennylane
from qexpress.export.qasm import to_qasm
from qexpress.export.qiskit_circuit import to_qiskit


def run_qiskit(circuit):
    measurements = [item for item in circuit.data if item.name == "measure"]
    assert [item.clbits[0] for item in measurements] == circuit.clbits
    wires = [circuit.find_bit(item.qubits[0]).index for item in measurements]
    return Statevector(circuit.remove_final_measurements(inplace=False)).probabilities(wires[::-1])


def run_cirq(circuit):
    measurements = filter(cirq.is_measurement, circuit.all_operations())
    by_key = sorted(measurements, key=cirq.measurement_key_name)
    read = [qubit for measurement in by_key for qubit in measurement.qubits]
    order = read + sorted(circuit.all_qubits() - set(read))
    final = circuit.final_state_vector(
        qubit_order=order, ignore_terminal_measurements=True, dtype=complex
    )
    return (np.abs(final.reshape(2 ** len(read), -1)) ** 2).sum(axis=1)


def run_qasm3_in_pennylane(text, network):
    """PennyLane's own reader takes neither an include nor a measurement into a register."""
    lines = text.splitlines()
    gates = "\n".join(line for line in lines if not line.startswith(("include", "c[")))
    load = qml.from_qasm3(gates)

    @qml.qnode(qml.device("default.qubit"))
    def circuit():
        load()
        return qml.probs(wires=[f"q[{wire}]" for wire in network.layout.readout])

    return circuit()


def assert_matches(received, network, vector, name=""):
    expected = outcome_probabilities(network, vector)
    assert_allclose(received, expected, rtol=0, atol=1e-11, err_msg=name)


def assert_qnode_matches(result, network, vector):
    expected = outcome_probabilities(network, vector)
    if isinstance(network.readout, Affine):
        expected = np.squeeze(signs(len(network.layout.readout)) @ expected)
    assert_allclose(result, expected, rtol=0, atol=1e-11, strict=True)


def assert_exports_agree(network, vector):
    """Every export, and every reader of the QASM, gives what the dense twin gives for `vector`."""
    text2, text3 = (to_qasm(network, version=v, preparation=vector) for v in (2, 3))
    results = {
        "Qiskit": run_qiskit(to_qiskit(network, preparation=vector)),
        "Cirq": run_cirq(to_cirq(network, preparation=vector)),
        "QASM 2 in strict Qiskit": run_qiskit(qasm2.loads(text2, strict=True)),
        "QASM 2 in legacy Qiskit": run_qiskit(QuantumCircuit.from_qasm_str(text2)),
        "QASM 2 in Cirq": run_cirq(circuit_from_qasm(text2)),
        "QASM 3 in Qiskit": run_qiskit(qasm3.loads(text3)),
        "QASM 3 in Cirq": run_cirq(circuit_from_qasm(text3)),
        "QASM 3 in PennyLane": run_qasm3_in_pennylane(text3, network),
    }
    for name, result in results.items():
        assert_matches(result, network, vector, name)
    assert_qnode_matches(to_pennylane(network, preparation=vector)(), network, vector)
