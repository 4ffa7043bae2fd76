"""The state that a Qiskit circuit prepares, on the qubits that its author numbered."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qexpress.inputs.dense_register import DenseRegister
from qexpress.support.arrays import COMPLEX_BYTES, Complex
from qexpress.support.errors import InputError
from qexpress.support.memory import require_memory

_SIMULATOR_COPIES = 4
_IDLING = ("barrier", "delay")


def run_qiskit(circuit: Any, name: str) -> Complex:
    """The (2**n,) state that a Qiskit circuit prepares before its final measurements."""
    from qiskit.exceptions import QiskitError

    circuit, n_qubits = undo_layout(circuit)
    require_simulation_memory(circuit.num_qubits, name)
    circuit = before_measurements(circuit, name)
    try:
        state = _simulate(circuit).reshape(2**n_qubits, -1)
    except QiskitError as error:
        raise InputError(f"{name} cannot be simulated: {error.message}") from error
    if np.linalg.norm(state[:, 1:]) > 1e-5:
        raise outside_layout(name)
    return np.asarray(state[:, 0])


def before_measurements(circuit: Any, name: str) -> Any:
    """The circuit without its final measurements, if the rest prepares one known state."""
    if circuit.parameters:
        raise InputError(f"{name} has unbound parameters. Call assign_parameters first.")
    if not all(step.is_standard_gate() for step in circuit.data):
        circuit = circuit.remove_final_measurements(inplace=False)
        _check_one_outcome(circuit, circuit.qubits, set(), name)
    return circuit


def outside_layout(name: str) -> InputError:
    return InputError(f"{name} acts on qubits outside its layout. Pass it untranspiled.")


def _simulate(circuit: Any) -> Complex:
    """The state, with qubit 0 first. Qiskit is slow by the gate, so it gets only unusual steps."""
    from qiskit.quantum_info import Statevector

    wire_of = {qubit: wire for wire, qubit in enumerate(circuit.qubits)}
    register = DenseRegister(circuit.num_qubits, np.exp(1j * float(circuit.global_phase)))
    for step in circuit.data:
        wires = [wire_of[qubit] for qubit in step.qubits]
        if step.is_standard_gate():
            register.apply(step.matrix, wires[::-1])  # Qiskit's first qubit is the lowest bit.
        elif step.name != "barrier":
            bits = [circuit.num_qubits - 1 - wire for wire in wires]
            register.load(Statevector(register.vector()).evolve(step.operation, bits).data)
    return register.vector()


def undo_layout(circuit: Any) -> tuple[Any, int]:
    """The circuit renumbered so that qubit i ends where it did before transpiling, and their count.

    Renumbering is enough, since all qubits start in state 0. Any other qubits of the device that
    the circuit borrows come last.
    """
    from qiskit import QuantumCircuit

    # The OpenQASM 3 importer gives physical qubits no register, and a layout that cannot be read.
    if circuit.layout is None or not (circuit.qregs or circuit.layout.final_layout):
        return circuit, circuit.num_qubits
    own = [circuit.qubits[index] for index in circuit.layout.final_index_layout()]
    busy = [qubit for step in circuit.data if step.name not in _IDLING for qubit in step.qubits]
    qubits = dict.fromkeys(own + busy)
    plain = QuantumCircuit(list(qubits), circuit.clbits, global_phase=circuit.global_phase)
    for step in circuit.data:
        if qubits.keys() >= set(step.qubits):
            plain.append(step)
    return plain, len(own)


def require_simulation_memory(n_qubits: int, name: str) -> None:
    require_memory(
        _SIMULATOR_COPIES * COMPLEX_BYTES * 2**n_qubits,
        f"Simulating {name} on {n_qubits} qubits",
        "Remove the qubits that the circuit does not use.",
    )


def _check_one_outcome(circuit: Any, qubits: Sequence[Any], used: set[Any], name: str) -> None:
    """Qiskit would draw one outcome of a late reset at random, even inside a sub-circuit."""
    from qiskit.circuit import Gate

    outer = dict(zip(circuit.qubits, qubits, strict=True))
    for step in circuit.data:
        on = [outer[qubit] for qubit in step.qubits]
        resets = step.name in ("reset", "initialize")
        if step.clbits or step.is_control_flow() or (resets and used.intersection(on)):
            raise InputError(
                f"{name} must prepare one pure state, but has {step.name!r} in mid-circuit. "
                "Remove it, or simulate the circuit and pass its density matrix."
            )
        is_whole = resets or step.is_standard_gate() or isinstance(step.operation, Gate)
        if not is_whole and getattr(step.operation, "definition", None) is not None:
            _check_one_outcome(step.operation.definition, on, used, name)
        elif step.name not in ("reset", *_IDLING):
            used.update(on)
