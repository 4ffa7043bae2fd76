"""Export to a Cirq circuit."""

from math import pi
from typing import Any

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.network import Network
from qexpress.export.description import Facts, description_lines
from qexpress.export.preparation import all_replica_wires, prepare_state
from qexpress.export.program import Program
from qexpress.export.verification import checked_export
from qexpress.support.arrays import Complex, Real
from qexpress.support.errors import InputError
from qexpress.support.extras import import_extra

MEASUREMENT_KEY = "readout"


def to_cirq(
    network: Network, *, preparation: Any = None, measure: bool = True, facts: Facts = None
) -> Any:
    """A `cirq.Circuit` of PhasedXZ and CNOT gates, in which `LineQubit(i)` is wire i.

    Args:
        preparation: A state vector, or a Cirq circuit in which `LineQubit(i)` is qubit i of the
            state. It is added on every replica. A circuit is copied as it is, with any symbols.
        measure: Whether to end by measuring the readout wires, in order, under the key "readout".
            Either way, the bare output is the expectation of Z on that wire.
        facts: More to say, in the circuit's `tags`.
    """
    cirq = import_extra("cirq", "cirq")
    tags = description_lines(network, facts)
    native = isinstance(preparation, cirq.AbstractCircuit)
    opening = _on_replicas(preparation, network.architecture) if native else []
    flat = None if native else prepare_state(preparation, network.architecture.n_qubits)
    moments = checked_export(network, _write, _simulate, flat).moments
    return cirq.Circuit(*opening, *(moments if measure else moments[:-1]), tags=tags)


def _write(program: Program) -> Any:
    cirq = import_extra("cirq", "cirq")
    qubits = cirq.LineQubit.range(program.n_wires)
    # A Cirq circuit has only the qubits that it acts on, and an idle wire is still an input.
    operations = [cirq.I(qubits[wire]) for wire in program.idle_wires]
    for name, wires, angles in program.instructions:
        if name == "cx":
            gate = cirq.CNOT
        else:
            theta, phi, lam = (angle / pi for angle in angles)
            gate = cirq.PhasedXZGate(
                x_exponent=theta, z_exponent=phi + lam, axis_phase_exponent=0.5 - lam
            )
        operations.append(gate.on(*(qubits[wire] for wire in wires)))
    measurement = cirq.measure([qubits[wire] for wire in program.readout], key=MEASUREMENT_KEY)
    return cirq.Circuit(operations, cirq.Moment(measurement))


def _simulate(circuit: Any, state: Complex) -> Real:
    cirq = import_extra("cirq", "cirq")
    qubits, (measurement,) = sorted(circuit.all_qubits()), circuit[-1].operations
    final = cirq.final_state_vector(circuit[:-1], initial_state=state, dtype=np.complex128)
    measured = [qubits.index(qubit) for qubit in measurement.qubits]
    weights = np.abs(final.reshape([2] * len(qubits))) ** 2
    return np.ravel(np.einsum(weights, range(len(qubits)), measured))


def _on_replicas(preparation: Any, architecture: Architecture) -> list[Any]:
    """The moments of a user's circuit, run on all replicas side by side."""
    cirq = import_extra("cirq", "cirq")
    stray = preparation.all_qubits() - set(cirq.LineQubit.range(architecture.n_qubits))
    if stray:
        raise InputError(
            f"preparation must act on cirq.LineQubit.range({architecture.n_qubits}); received "
            f"{sorted(stray)}. Rename them with the circuit's transform_qubits."
        )
    if preparation.has_measurements():
        raise InputError(
            "preparation must not measure; received a circuit that does. Remove its measurements."
        )
    copies = [
        preparation.unfreeze().transform_qubits(
            {cirq.LineQubit(qubit): cirq.LineQubit(wire) for qubit, wire in enumerate(wires)}
        )
        for wires in all_replica_wires(architecture)
    ]
    return list(cirq.Circuit.zip(*copies).moments)
