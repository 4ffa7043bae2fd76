import pytest
from numpy.testing import assert_allclose
from qiskit.circuit.library import GlobalPhaseGate
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Statevector, random_unitary

from qexpress.inputs.dense_register import MIN_FUSED_WIRES
from qexpress.inputs.qiskit_circuits import run_qiskit


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("n_qubits", [5, MIN_FUSED_WIRES])
def test_any_gates_give_qiskits_state_with_its_phase(n_qubits, seed):
    circuit = random_circuit(n_qubits, 6, max_operands=1 + seed % 4, seed=seed)
    circuit.global_phase = 0.4
    circuit.append(GlobalPhaseGate(0.3), [])
    circuit.unitary(random_unitary(4, seed=seed), [3, 1])
    circuit.barrier()
    inner = random_circuit(3, 3, seed=seed)
    inner.global_phase = 1.1
    circuit.append(inner.to_instruction(), [4, 0, 2])
    circuit.compose(random_circuit(5, 3, max_operands=2, seed=seed), inplace=True)
    expected = Statevector(circuit).reverse_qargs().data
    assert_allclose(run_qiskit(circuit, "circuit"), expected, atol=1e-13)
