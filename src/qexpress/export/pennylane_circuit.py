"""Export to a PennyLane QNode or quantum function."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.network import Network
from qexpress.circuits.readouts import Affine
from qexpress.export.description import Facts, describe
from qexpress.export.preparation import all_replica_wires, pennylane_operations, prepare_state
from qexpress.export.program import Program
from qexpress.export.verification import checked_export
from qexpress.support.arrays import Complex, Real
from qexpress.support.errors import InputError
from qexpress.support.extras import import_extra


def to_pennylane(
    network: Network, *, preparation: Any = None, measure: bool = True, facts: Facts = None
) -> Any:
    """A QNode on `default.qubit`, made of U3 and CNOT gates on wires 0, 1...

    A regressor's QNode returns the bare output, which is the expectation of Z on the readout wire,
    or a tuple of them. That of a classifier or a table returns the probability of each outcome.

    Args:
        preparation: A state vector, or a quantum function or QNode whose wire i is qubit i of the
            state. It is added on every replica, and a function's arguments become the export's.
        measure: False gives a quantum function that only applies the gates, for use in a QNode.
        facts: More to say, in the export's `metadata` attribute.
    """
    qml = import_extra("pennylane", "pennylane")
    architecture, metadata = network.architecture, describe(network, facts)
    native = callable(preparation)
    flat = None if native else prepare_state(preparation, architecture.n_qubits)
    tape = checked_export(
        network, partial(_write, isinstance(network.readout, Affine)), _simulate, flat
    )

    def circuit(*args: Any, **kwargs: Any) -> Any:
        if native:
            _apply_on_replicas(preparation, architecture, args, kwargs)
        elif args or kwargs:
            raise InputError(
                "This circuit takes no arguments; received some. To give it inputs, export with "
                "preparation=lambda state: qml.StatePrep(state, wires=range(n_qubits))."
            )
        for operation in tape.operations:
            qml.apply(operation)
        if not measure:
            return None
        results = tuple(qml.apply(measurement) for measurement in tape.measurements)
        return results[0] if len(results) == 1 else results

    device = qml.device("default.qubit", wires=architecture.n_wires)
    export: Any = qml.QNode(circuit, device) if measure else circuit
    export.metadata = metadata
    return export


def _write(by_wire: bool, program: Program) -> Any:
    qml = import_extra("pennylane", "pennylane")
    # Exporting inside a QNode must not queue these on that QNode.
    with qml.QueuingManager.stop_recording():
        operations = [qml.Identity(wire) for wire in program.idle_wires]
        for name, wires, angles in program.instructions:
            operations.append(qml.CNOT(wires) if name == "cx" else qml.U3(*angles, wires=wires))
        if not by_wire:
            measurements = [qml.probs(wires=program.readout)]
        else:
            measurements = [qml.expval(qml.Z(wire)) for wire in program.readout]
    return qml.tape.QuantumScript(operations, measurements)


def _simulate(tape: Any, state: Complex) -> Real:
    qml = import_extra("pennylane", "pennylane")
    measured = [wire for measurement in tape.measurements for wire in measurement.wires]
    with qml.QueuingManager.stop_recording():
        start = qml.StatePrep(state, wires=range(tape.num_wires))
        probe = qml.tape.QuantumScript([start, *tape.operations], [qml.probs(wires=measured)])
        probabilities: Real = qml.device("default.qubit").execute(probe)
    return probabilities


def _apply_on_replicas(
    preparation: Callable[..., Any],
    architecture: Architecture,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> None:
    qml = import_extra("pennylane", "pennylane")
    operations = pennylane_operations(preparation, args, kwargs)
    for operation in operations:
        # Copies of one mid-circuit measurement would share its result between the replicas.
        measures = operation.name.startswith("MidMeasure")
        if measures or not set(operation.wires) <= set(range(architecture.n_qubits)):
            raise InputError(
                f"preparation must apply only gates, on wires 0 to {architecture.n_qubits - 1}; "
                f"received {operation.name} on {list(operation.wires)}. Write it for one copy of "
                "the state, without measurements."
            )
    copies = product(all_replica_wires(architecture), operations)
    for position, (wires, operation) in enumerate(copies):
        with qml.QueuingManager.stop_recording():
            # default.mixed can set a state only as a circuit's first operation.
            is_late = position > 0 and operation.name in ("StatePrep", "BasisState")
            gates = operation.decomposition() if is_late else [operation]
        for gate in gates:
            qml.map_wires(gate, dict(enumerate(wires)), queue=True)
