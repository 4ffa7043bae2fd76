"""Export to a Qiskit circuit."""

from typing import Any

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.network import Network
from qexpress.export.description import Facts, describe
from qexpress.export.preparation import all_replica_wires, as_qiskit_input, prepare_state
from qexpress.export.program import Program
from qexpress.export.verification import checked_export
from qexpress.support.arrays import Complex, Real
from qexpress.support.errors import InputError


def to_qiskit(
    network: Network, *, preparation: Any = None, measure: bool = True, facts: Facts = None
) -> Any:
    """A `QuantumCircuit` of u3 and cx gates, in which qubit i is wire i.

    Args:
        preparation: A state vector, or a Qiskit circuit whose qubit i is qubit i of the state.
            It is added on every replica. A circuit is copied as it is, with any free parameters.
        measure: Whether to end by measuring readout wire k into bit k of the register `c`.
            Either way, the bare output is the expectation of Z on that wire.
        facts: More to say, in the circuit's `metadata`.
    """
    from qiskit import QuantumCircuit

    metadata = describe(network, facts)
    native = isinstance(preparation, QuantumCircuit)
    flat = None if native else prepare_state(preparation, network.architecture.n_qubits)
    circuit = checked_export(network, write_qiskit, simulate_qiskit, flat)
    circuit.metadata = metadata
    if not measure:
        circuit.remove_final_measurements()
    return prepend_circuit(circuit, preparation, network.architecture) if native else circuit


def write_qiskit(program: Program) -> Any:
    from qiskit import QuantumCircuit
    from qiskit.circuit.library import CXGate, U3Gate

    circuit = QuantumCircuit(program.n_wires, len(program.readout), name="qexpress")
    for name, wires, angles in program.instructions:
        circuit.append(CXGate() if name == "cx" else U3Gate(*angles), wires, copy=False)
    circuit.measure(program.readout, circuit.clbits)
    return circuit


def simulate_qiskit(circuit: Any, state: Complex) -> Real:
    """The outcome probabilities of the bits that `circuit` measures, with bit 0 leftmost."""
    from qiskit.quantum_info import Statevector

    # Qiskit counts qubits and bits from the right, so the state and the readout are both reversed.
    vector, measured = Statevector(state).reverse_qargs(), {}
    for item in circuit.data:
        wires = [circuit.find_bit(qubit).index for qubit in item.qubits]
        if item.name == "measure":
            measured[circuit.find_bit(item.clbits[0]).index] = wires[0]
        else:
            vector = vector.evolve(item.operation, wires)
    probabilities: Real = vector.probabilities([measured[bit] for bit in sorted(measured)][::-1])
    return probabilities


def prepend_circuit(
    circuit: Any, preparation: Any, architecture: Architecture, name: str = "preparation"
) -> Any:
    """A copy of `circuit` that first runs a user's Qiskit circuit on every replica."""
    preparation = as_qiskit_input(name, preparation, architecture.n_qubits)
    prepared = circuit.copy_empty_like()
    for wires in all_replica_wires(architecture):
        for item in preparation.data:
            if item.clbits:
                raise InputError(
                    f"{name} must not use classical bits; received a circuit with {item.name!r}. "
                    "Remove its measurements, for example with remove_final_measurements."
                )
            on = [wires[preparation.find_bit(qubit).index] for qubit in item.qubits]
            prepared.append(item.operation, on)
    prepared.compose(circuit, inplace=True)
    return prepared
