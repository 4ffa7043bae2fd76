"""A preparation means the state that its own framework says it prepares."""

from functools import partial

import numpy as np
import pennylane as qml
import pytest
import twin
from export.frameworks import assert_matches, assert_qnode_matches, run_qiskit
from qiskit import qasm2, transpile
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Statevector
from qiskit.transpiler import CouplingMap
from qiskit_aer import AerSimulator

from qexpress.circuits.architecture import Architecture
from qexpress.export.pennylane_circuit import to_pennylane
from qexpress.export.qasm import to_qasm
from qexpress.export.qiskit_circuit import to_qiskit
from qexpress.support.errors import InputError

PAIRS = [(0, 1), (2, 3), (4, 5), (1, 2), (3, 4), (2, 3)]
NETWORK = twin.network(Architecture(3, 2, 0), PAIRS, [3])
CIRCUIT = random_circuit(3, 6, max_operands=2, seed=1)
CIRCUIT.cx(0, 2)
CIRCUIT.swap(0, 1)
CIRCUIT.swap(1, 2)


@pytest.mark.parametrize(
    "target",
    [
        {"backend": AerSimulator()},
        {"coupling_map": CouplingMap.from_line(3), "initial_layout": [2, 0, 1]},
        {"coupling_map": CouplingMap.from_line(9), "initial_layout": [2, 0, 1]},
    ],
)
def test_a_transpiled_circuit_prepares_the_state_of_the_original(target):
    expected = Statevector(CIRCUIT).reverse_qargs().data
    circuit = transpile(CIRCUIT, seed_transpiler=0, **target)
    assert_matches(run_qiskit(to_qiskit(NETWORK, preparation=circuit)), NETWORK, expected)
    text = to_qasm(NETWORK, preparation=circuit)
    assert_matches(run_qiskit(qasm2.loads(text)), NETWORK, expected)


def test_a_circuit_that_borrows_qubits_is_refused():
    circuit = transpile(CIRCUIT, coupling_map=CouplingMap.from_line(9), initial_layout=[0, 4, 8])
    with pytest.raises(InputError, match="before transpiling"):
        to_qiskit(NETWORK, preparation=circuit)


def qnode(wires, names=(0, 1, 2)):
    @qml.qnode(qml.device("default.qubit", wires=wires))
    def prepare(angle):
        for k, wire in enumerate(names):
            qml.Rot(angle, k + angle, 0.3 * k, wire)
        qml.CNOT(names[::2])
        qml.CRY(angle, names[:2])
        return qml.state()

    return prepare


ROUTE = partial(qml.transforms.transpile, coupling_map=[(0, 1), (1, 2)])
QNODES = {
    "plain": qnode(3),
    "no wires": qnode(None),
    "device order": qnode([2, 0, 1]),
    "named wires": qnode(["b", "c", "a"], ["a", "b", "c"]),
    "mapped": qml.map_wires(qnode(3), {0: 1, 1: 2, 2: 0}),
    "inserted": qml.noise.insert(qnode(3), qml.RX, 0.4, position="end"),
    "routed": ROUTE(qnode(3)),
    "routed in device order": ROUTE(qnode([1, 2, 0])),
}


@pytest.mark.parametrize("name", QNODES)
def test_a_qnode_prepares_the_state_that_it_returns(name):
    export = to_pennylane(NETWORK, preparation=QNODES[name])
    assert_qnode_matches(export(0.7), NETWORK, np.asarray(QNODES[name](0.7)))


def test_a_transform_that_makes_several_circuits_is_refused():
    export = to_pennylane(NETWORK, preparation=qml.transforms.broadcast_expand(qnode(3)))
    with pytest.raises(InputError, match="one circuit"):
        export(np.array([0.1, 0.2]))
