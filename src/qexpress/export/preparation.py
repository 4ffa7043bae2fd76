"""A user's state preparation, as flat instructions for every replica."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.export.program import NEGLIGIBLE, Instruction, Rotation, Step, cnot, merge_rotations
from qexpress.export.synthesis import turn, two_qubit_steps
from qexpress.hilbert.qubits import count_qubits
from qexpress.inputs.arrays import is_instance
from qexpress.inputs.qiskit_circuits import undo_layout
from qexpress.inputs.states import as_states
from qexpress.support.arrays import Complex, Real
from qexpress.support.errors import InputError, TooLargeError
from qexpress.support.extras import import_extra

MAX_VECTOR_QUBITS = 12


@dataclass(frozen=True, eq=False)
class Preparation:
    """Instructions on qubits 0 to n - 1 that take |0...0> to `vector`, up to a phase.

    Attributes:
        vector: (2**n,), or None for a circuit that is too wide to simulate.
    """

    instructions: list[Instruction]
    vector: Complex | None

    def on_replicas(self, architecture: Architecture) -> tuple[Instruction, ...]:
        return tuple(
            instruction.moved(wires)
            for wires in all_replica_wires(architecture)
            for instruction in self.instructions
        )


def all_replica_wires(architecture: Architecture) -> list[tuple[int, ...]]:
    return [architecture.replica_wires(replica) for replica in range(architecture.replicas)]


def check_width(name: str, received: int, n_qubits: int) -> None:
    if received != n_qubits:
        raise InputError(
            f"{name} must have the {n_qubits} qubit(s) of one input state; received {received}. "
            "Leave out the replicas and ancillas, which are added for you."
        )


def width_of(preparation: Any) -> int | None:
    """The qubits of a vector or a Qiskit circuit. Other preparations may leave qubits unnamed."""
    if is_instance(preparation, "qiskit", "QuantumCircuit"):
        return undo_layout(preparation)[1]
    if preparation is None or callable(preparation):
        return None
    if is_instance(preparation, "cirq", "AbstractCircuit"):
        return None
    return count_qubits(as_states(preparation, name="preparation").shape[-1])


def prepare_state(state: Any, n_qubits: int) -> Preparation | None:
    """The preparation of the one state vector that a user passed, or None for None."""
    if state is None:
        return None
    batch = as_states(state, name="preparation")
    check_width("preparation", count_qubits(batch.shape[-1]), n_qubits)
    if batch.shape != (1, 2**n_qubits):
        raise InputError(
            f"preparation must be one state vector of length {2**n_qubits}; received shape "
            f"{batch.shape}. A circuit prepares one pure state, so export once for each."
        )
    return prepare_vector(batch[0])


def prepare_vector(vector: Complex) -> Preparation:
    """Set each qubit in turn, by Y and Z rotations whose angles depend on the qubits before it.

    Qiskit's StatePreparation takes half the CNOTs, but near a vector with equal or zero amplitudes
    its error reaches 1e-6, and now and then it prepares another state altogether.
    """
    n_qubits = count_qubits(len(vector))
    if n_qubits > MAX_VECTOR_QUBITS:
        raise TooLargeError(
            f"A state vector can be prepared on at most {MAX_VECTOR_QUBITS} qubits; received "
            f"{n_qubits}, which takes about 2**{n_qubits + 1} CNOTs. Pass a circuit that makes it."
        )
    steps: list[Step] = []
    moduli, phases = np.abs(vector), np.angle(vector)
    for qubit in reversed(range(n_qubits)):
        tilts, twists = -np.arctan2(moduli[1::2], moduli[::2]), (phases[::2] - phases[1::2]) / 2
        steps[:0] = _multiplexed_rotations(qubit, tilts, twists)
        moduli, phases = np.hypot(moduli[::2], moduli[1::2]), (phases[::2] + phases[1::2]) / 2
    return Preparation(merge_rotations(steps), vector / np.linalg.norm(vector))


def _multiplexed_rotations(qubit: int, tilts: Real, twists: Real) -> Iterator[Step]:
    """exp(i twists[j] Z) exp(i tilts[j] Y) on `qubit`, where the qubits before it spell j.

    CNOTs from a set of controls flip the sign of a rotation by their parity, so the angles are a
    Walsh transform. Gray-code order changes one control at a time.
    """
    from scipy.linalg import hadamard

    size = len(tilts)
    walsh, gray = hadamard(size) / size, [index ^ index >> 1 for index in range(size)]
    rotations = [
        (controls, turn(axis, angles[controls]))
        for axis, angles, order in (("Y", walsh @ tilts, gray), ("Z", walsh @ twists, gray[::-1]))
        for controls in order
        if abs(angles[controls]) > NEGLIGIBLE / size
    ]
    active = 0
    for controls, matrix in [*rotations, (0, np.eye(2))]:
        changed, active = controls ^ active, controls
        yield from (cnot(qubit - 1 - bit, qubit) for bit in range(qubit) if changed >> bit & 1)
        yield Rotation(qubit, matrix)


def prepare_circuit(circuit: Any, n_qubits: int) -> Preparation:
    """Flatten a Qiskit circuit. Its transpiler would round weak entanglers away."""
    circuit = as_qiskit_input("preparation", circuit, n_qubits)
    check_bound("preparation", circuit)
    instructions = merge_rotations(_flatten(circuit, range(n_qubits), touched=set()))
    if n_qubits > MAX_VECTOR_QUBITS:
        return Preparation(instructions, None)
    return Preparation(instructions, as_states(circuit, name="preparation")[0])


def as_qiskit_input(name: str, circuit: Any, n_qubits: int) -> Any:
    """A user's circuit in which qubit i ends as qubit i of the state, even if it was transpiled."""
    circuit, width = undo_layout(circuit)
    check_width(name, width, n_qubits)
    if circuit.num_qubits > width:
        raise InputError(
            f"{name} was routed through {circuit.num_qubits - width} more qubit(s) of a device, "
            "for which the model has no wires. Pass the circuit as it was before transpiling."
        )
    return circuit


def pennylane_operations(
    preparation: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> list[Any]:
    """The gates of a quantum function or a QNode, in which wire i is qubit i of the state.

    For a QNode, that is the state which `qml.state()` would return: after the QNode's transforms,
    and in the order of its device's wires.
    """
    qml = import_extra("pennylane", "pennylane")
    if not isinstance(preparation, qml.QNode):
        return list(qml.tape.make_qscript(preparation)(*args, **kwargs).operations)
    written = qml.tape.make_qscript(preparation.func)(*args, **kwargs)
    with qml.QueuingManager.stop_recording():
        tapes, finish = preparation.compile_pipeline([written.copy(measurements=[qml.state()])])
        if len(tapes) != 1:
            raise InputError(
                f"preparation must be one circuit; its transforms make {len(tapes)} of it. "
                "Pass the QNode without them."
            )
        operations, wires = tapes[0].operations, list(preparation.device.wires or ())
        if wires and any(operation.name == "SWAP" for operation in operations):
            # A router leaves the qubits swapped, and reorders the amplitudes afterwards.
            (sources,) = finish([np.arange(2.0 ** len(wires))])
            bits = range(len(wires))[::-1]
            wires = [wires[-int(sources[1 << bit].real).bit_length()] for bit in bits]
        places = {wire: place for place, wire in enumerate(wires)}
        return [operation.map_wires(places) for operation in operations]


def check_bound(name: str, circuit: Any) -> None:
    if circuit.num_parameters:
        raise InputError(
            f"{name} must have no free parameters; received a circuit with "
            f"{circuit.num_parameters}. Give them values with assign_parameters."
        )


def _flatten(circuit: Any, wires: Sequence[int], touched: set[int]) -> Iterator[Step]:
    from qiskit.circuit import Gate
    from qiskit.quantum_info import Operator

    for item in circuit.data:
        operation = item.operation
        on = [wires[circuit.find_bit(qubit).index] for qubit in item.qubits]
        # `initialize` opens with resets, which do nothing to qubits that are still in state 0.
        if not on or item.name == "barrier" or (item.name == "reset" and on[0] not in touched):
            continue
        if isinstance(operation, Gate) and len(on) <= 2:
            touched.update(on)
            matrix = Operator(operation).reverse_qargs().data
            if len(on) == 1:
                yield Rotation(on[0], matrix)
            else:
                yield from two_qubit_steps(matrix, (on[0], on[1]))
        elif getattr(operation, "definition", None) is not None:
            yield from _flatten(operation.definition, on, touched)
        else:
            raise InputError(
                f"preparation must consist of unitary gates; received {item.name!r} on qubit(s) "
                f"{on}. Remove it, or pass the state vector."
            )
