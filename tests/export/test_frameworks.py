import json
import subprocess
import sys
from dataclasses import replace
from functools import partial

import cirq
import numpy as np
import pennylane as qml
import pytest
import twin
from cirq.contrib.qasm_import import circuit_from_qasm
from export.frameworks import (
    assert_exports_agree,
    assert_matches,
    assert_qnode_matches,
    run_cirq,
    run_qiskit,
)
from export.handmade import model_of
from qiskit import QuantumCircuit, qasm2
from qiskit.circuit import Parameter
from qiskit.quantum_info import Statevector
from twin import NETWORKS

from qexpress.circuits.architecture import Architecture
from qexpress.export import synthesis, verification
from qexpress.export.cirq_circuit import to_cirq
from qexpress.export.pennylane_circuit import to_pennylane
from qexpress.export.preparation import prepare_vector
from qexpress.export.qasm import to_qasm
from qexpress.export.qiskit_circuit import simulate_qiskit, to_qiskit, write_qiskit
from qexpress.support.errors import InputError, QexpressError, TooLargeError

EXPORTS = [to_qasm, to_qiskit, to_pennylane, to_cirq]
NETWORK = NETWORKS["several readouts"]
# Ry(0.7) on qubit 0, a CNOT onto qubit 1, then Rx(0.4) on qubit 1.
PREPARED = np.kron(twin.I2, cirq.unitary(cirq.rx(0.4))) @ [np.cos(0.35), 0, 0, np.sin(0.35)]


def qiskit_preparation(angle=0.7):
    circuit = QuantumCircuit(2, 2)
    circuit.ry(angle, 0)
    circuit.cx(0, 1)
    circuit.barrier()
    circuit.rx(0.4, 1)
    return circuit


def pennylane_preparation(angle):
    qml.RY(angle, 0)
    qml.CNOT([0, 1])
    qml.adjoint(qml.RX(-0.4, 1))


@pytest.mark.parametrize("name", NETWORKS)
def test_all_exports_agree_with_the_dense_twin(name):
    network = NETWORKS[name]
    assert_exports_agree(network, twin.random_vector(network.architecture.n_qubits, seed=5))


@pytest.mark.parametrize("name", ["one wire", "no gates", "idle wires", "compressed"])
def test_exports_have_every_wire_and_the_stated_cnots(name):
    network = NETWORKS[name]
    n_wires, cnots = network.layout.n_wires, synthesis.count_cnots(network)
    assert to_qasm(network).count("\ncx ") == to_qiskit(network).count_ops().get("cx", 0) == cnots
    assert qasm2.loads(to_qasm(network)).num_qubits == n_wires
    assert to_cirq(network, measure=False).all_qubits() == set(cirq.LineQubit.range(n_wires))
    assert qml.tape.make_qscript(to_pennylane(network, measure=False))().num_wires == n_wires


def test_a_qiskit_preparation_runs_on_every_replica():
    circuit = qiskit_preparation()
    assert_matches(
        run_qiskit(qasm2.loads(to_qasm(NETWORK, preparation=circuit))), NETWORK, PREPARED
    )
    free = to_qiskit(NETWORK, preparation=qiskit_preparation(Parameter("angle")))
    assert_matches(run_qiskit(free.assign_parameters([0.7])), NETWORK, PREPARED)


def test_qasm_flattens_initialize_nested_gates_and_weak_entanglers():
    circuit = QuantumCircuit(3)
    circuit.initialize(twin.random_vector(3, seed=1))
    circuit.unitary(twin.entangler(1e-6, 1e-7, 0), [2, 0])
    circuit.ccx(2, 0, 1)
    network, vector = NETWORKS["untouched readout"], Statevector(circuit).reverse_qargs().data
    assert_matches(run_qiskit(qasm2.loads(to_qasm(network, preparation=circuit))), network, vector)


def test_a_cirq_preparation_runs_on_every_replica():
    a, b = cirq.LineQubit.range(2)
    circuit = cirq.FrozenCircuit(cirq.ry(0.7)(a), cirq.CNOT(a, b), cirq.rx(0.4)(b))
    export = to_cirq(NETWORK, preparation=circuit)
    assert_matches(run_cirq(export), NETWORK, PREPARED)
    assert cirq.Simulator(seed=0).run(export, repetitions=4).measurements["readout"].shape == (4, 3)


def test_a_pennylane_preparation_passes_its_arguments_through():
    circuit = to_pennylane(NETWORK, preparation=pennylane_preparation)
    assert_qnode_matches(circuit(angle=0.7), NETWORK, PREPARED)
    circuit = to_pennylane(NETWORK, preparation=lambda state: qml.StatePrep(state, wires=[0, 1]))
    assert_qnode_matches(circuit(PREPARED), NETWORK, PREPARED)


@pytest.mark.parametrize("device", ["default.qubit", "default.mixed"])
def test_a_pennylane_preparation_sets_every_replicas_state(purity, purity_model, device):
    states = purity[1][:2]
    for kind, argument, expected in [
        (qml.StatePrep, states[0], states[:1]),
        (qml.StatePrep, states, states),
        (qml.BasisState, np.array([1, 0]), np.eye(4)[[2]]),
    ]:
        export = purity_model.to_pennylane(preparation=partial(kind, wires=[0, 1]))
        bare = np.atleast_1d(qml.QNode(export.func, qml.device(device))(argument))
        outputs = purity_model.scale_ * bare + purity_model.shift_
        assert outputs == pytest.approx(purity_model.predict(expected), abs=1e-10)


def test_exports_without_measurement_compose_with_the_users_circuit():
    network = NETWORKS["two wires"]
    expected = pytest.approx(twin.outcome_probabilities(network, PREPARED), abs=1e-12)
    circuit = qiskit_preparation().compose(to_qiskit(network, measure=False))
    assert Statevector(circuit).probabilities([1]) == expected

    @qml.qnode(qml.device("default.qubit"))
    def qnode():
        pennylane_preparation(0.7)
        to_pennylane(network, measure=False)()
        return qml.probs(1)

    assert qnode() == expected


def test_every_export_states_the_same_facts():
    facts = to_qiskit(NETWORK).metadata
    assert facts["ancilla_wires"] == [3]
    assert facts["replica_wires"] == [[4, 0], [2, 1]]
    assert facts["readout_wires"] == [4, 0, 2]
    assert (facts["scale"], facts["shift"]) == (
        list(NETWORK.readout.scale),
        list(NETWORK.readout.shift),
    )
    assert to_pennylane(NETWORK).metadata == facts
    lines = tuple(f"{name}: {json.dumps(value)}" for name, value in facts.items())
    assert to_cirq(NETWORK).tags == lines
    assert set(lines) < {line.removeprefix("// ") for line in to_qasm(NETWORK).splitlines()}


@pytest.mark.parametrize("version", [2, 3])
def test_labels_stay_inside_their_comment(version):
    network = NETWORKS["classifier"]
    labels = ["a\nx q[0];", 'b\r*/ "; \\', "\u03c8\u2028\x0c\x00 x q[1];"]
    text = model_of(network, labels).to_qasm(version=version)
    assert circuit_from_qasm(text) == circuit_from_qasm(to_qasm(network, version=version))
    (line,) = (line for line in text.splitlines() if line.startswith("// classes: "))
    assert json.loads(line.removeprefix("// classes: ")) == labels
    assert text.isascii()


def test_small_angles_are_written_with_a_decimal_point():
    text = to_qasm(NETWORKS["no gates"], preparation=[np.cos(5e-6), 0, np.sin(5e-6), 0])
    assert "u3(0.00001," in text


def wide_network():
    return twin.network(Architecture(2, 20, 0), twin.brick_wall(40, 4), [20, 3])


@pytest.mark.parametrize("export", EXPORTS)
def test_forty_wires_are_checked_in_pieces(export):
    assert export(wide_network(), preparation=PREPARED) is not None


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("network", [NETWORK, wide_network()], ids=["narrow", "wide"])
def test_a_synthesis_error_of_1e_8_is_caught(export, network, monkeypatch):
    exact = synthesis.two_qubit_steps
    slip = twin.entangler(1e-8, 0, 0)
    monkeypatch.setattr(synthesis, "two_qubit_steps", lambda gate, pair: exact(slip @ gate, pair))
    with pytest.raises(QexpressError, match="differs from the model"):
        export(network)


@pytest.mark.parametrize("network", [NETWORK, wide_network()], ids=["narrow", "wide"])
def test_a_wrong_preparation_is_caught(network):
    wrong = replace(prepare_vector(PREPARED), vector=PREPARED.conj())
    with pytest.raises(QexpressError, match="differs from the model"):
        verification.checked_export(network, write_qiskit, simulate_qiskit, wrong)


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preparation": [1, 0]}, "preparation must have the 2 qubit"),
        ({"preparation": [1, 1, 0, 0]}, "norm 1"),
        ({"preparation": np.eye(4)}, "one state vector"),
    ],
)
def test_bad_arguments_are_refused(export, options, message):
    with pytest.raises(InputError, match=message):
        export(NETWORK, **options)


def test_unusable_preparations_are_refused():
    measured = qiskit_preparation()
    measured.measure(0, 0)
    for call, message in [
        (lambda: to_qasm(NETWORK, version=4), "version must be 2 or 3"),
        (lambda: to_qasm(NETWORK, preparation=measured), "unitary gates"),
        (lambda: to_qasm(NETWORK, preparation=qiskit_preparation(Parameter("a"))), "free param"),
        (lambda: to_qiskit(NETWORK, preparation=measured), "classical bits"),
        (lambda: to_qiskit(NETWORK, preparation=QuantumCircuit(4)), "2 qubit"),
        (lambda: to_cirq(NETWORK, preparation=cirq.Circuit(cirq.X(cirq.q(2)))), "LineQubit"),
        (lambda: to_cirq(NETWORK, preparation=cirq.Circuit(cirq.M(cirq.q(0)))), "not measure"),
        (lambda: to_pennylane(NETWORK, preparation=lambda: qml.X(2))(), "wires 0 to 1"),
        (lambda: to_pennylane(NETWORK, preparation=lambda: qml.measure(0))(), "only gates"),
        (lambda: to_pennylane(NETWORK)(PREPARED), "takes no arguments"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    with pytest.raises(TooLargeError, match="at most 12 qubits"):
        to_qasm(twin.network(Architecture(13, 1, 0), [], [0]), preparation=np.eye(1, 2**13))


def test_importing_the_exports_loads_no_framework():
    script = """
import importlib, pkgutil, sys, qexpress.export as package
for module in pkgutil.iter_modules(package.__path__, "qexpress.export."):
    importlib.import_module(module.name)
assert not {"qiskit", "pennylane", "cirq", "matplotlib", "numba"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
