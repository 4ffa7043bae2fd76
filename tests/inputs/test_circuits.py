import cirq
import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit, qasm3, transpile
from qiskit.circuit.random import random_circuit
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Statevector
from qiskit.transpiler import CouplingMap
from qiskit_aer import AerSimulator

from qexpress.inputs.states import as_states
from qexpress.support.errors import InputError

LINE = GenericBackendV2(40, coupling_map=CouplingMap.from_line(40), seed=0)
TARGETS = {
    "swaps elided": {"backend": AerSimulator()},
    "routed": {"coupling_map": CouplingMap.from_line(3), "initial_layout": [2, 0, 1]},
    "wide device": {"backend": LINE, "initial_layout": [21, 19, 20], "scheduling_method": "alap"},
    "through spare qubits": {"backend": LINE, "initial_layout": [7, 3, 5]},
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("seed", range(3))
def test_a_transpiled_circuit_gives_the_state_of_the_original(target, seed):
    circuit = random_circuit(3, 6, max_operands=2, seed=seed)
    circuit.swap(0, 1)
    circuit.swap(1, 2)
    expected = Statevector(circuit).reverse_qargs().data
    for source in (circuit, circuit.measure_all(inplace=False)):
        (state,) = as_states(transpile(source, seed_transpiler=seed, **TARGETS[target]))
        # Before a measurement, the transpiler may drop gates that change only phases.
        assert_allclose(np.abs(state), np.abs(expected), atol=1e-7)
        assert source is not circuit or abs(np.vdot(state, expected)) == pytest.approx(1)


def test_gates_added_outside_the_layout_are_refused():
    circuit = transpile(QuantumCircuit(2), LINE, initial_layout=[0, 1])
    circuit.h(5)
    with pytest.raises(InputError, match="outside its layout"):
        as_states(circuit)


def test_physical_qubits_keep_their_numbers():
    circuit = qasm3.loads('OPENQASM 3; include "stdgates.inc"; x $1; id $2;')
    assert_allclose(as_states(circuit), np.eye(8)[[0b010]])


@pytest.mark.parametrize("step", [lambda c: c.reset(0), lambda c: c.initialize([0, 1], 0)])
def test_a_reset_in_a_sub_circuit_is_refused_unless_its_qubit_is_fresh(step):
    inner, middle = QuantumCircuit(1), QuantumCircuit(2)
    step(inner)
    middle.append(inner, [1])
    fresh, late = QuantumCircuit(3), QuantumCircuit(3)
    for circuit, qubits in ((fresh, [0, 2]), (late, [2, 0])):
        circuit.h(0)
        circuit.cx(0, 1)
        circuit.append(middle, qubits)
    assert_allclose(as_states(fresh)[0], Statevector(fresh).reverse_qargs().data)
    with pytest.raises(InputError, match="in mid-circuit"):
        as_states(late)


@pytest.mark.parametrize("qubits", [cirq.LineQubit.range(3), cirq.GridQubit.rect(1, 3)])
@pytest.mark.parametrize("simulator", [cirq.Simulator, cirq.DensityMatrixSimulator])
def test_a_cirq_result_does_not_depend_on_the_order_of_simulation(simulator, qubits):
    circuit = cirq.Circuit(cirq.rx(k + 0.4)(qubit) for k, qubit in enumerate(qubits))
    vector = circuit.final_state_vector()
    (state,) = as_states(simulator().simulate(circuit, qubit_order=qubits[1:] + qubits[:1]))
    expected = vector if state.ndim == 1 else np.outer(vector, vector.conj())
    assert_allclose(state, expected, atol=1e-6)
    with pytest.raises(InputError, match="collapsed"):
        as_states(simulator().simulate(circuit + cirq.measure(qubits[0])))
