"""An ansatz as JSON holds it, in a model file. The kernels check nothing, so reading does."""

from typing import Any

import numpy as np

from qexpress.ansatz.gates import fixed_gate, pauli_observable, rotations
from qexpress.ansatz.parameters import ParameterForm
from qexpress.circuits.parametrised import Angle, FixedGate, Gate, ParametrisedCircuit
from qexpress.support.arguments import check_choice, check_integer
from qexpress.support.errors import InputError

Record = dict[str, Any]


def circuit_record(circuit: ParametrisedCircuit) -> Record:
    inputs = {name: getattr(circuit, name) for name in ("replicas", "ancillas", "placement")}
    gates = [_gate_record(gate) for gate in circuit.gates]
    return {"gates": gates, "observable": dict(circuit.observable), "inputs": inputs}


def _gate_record(gate: Gate) -> Record:
    if isinstance(gate, FixedGate):
        return {
            "wires": gate.wires,
            "matrix": [gate.matrix.real.tolist(), gate.matrix.imag.tolist()],
        }
    return {"wires": gate.wires, "letters": gate.letters, **vars(gate.angle)}


def read_form(record: Record) -> ParameterForm:
    shapes = tuple(tuple(check_integer("a size", n, 0) for n in each) for each in record["shapes"])
    container = check_choice("container", record["container"], ("array", "tuple", "dict"))
    return ParameterForm(shapes, container, tuple(map(str, record["names"])))


def read_circuit(record: Record, n_parameters: int) -> tuple[list[Gate], dict[str, float]]:
    """The gates and the observable."""
    n_wires = max(map(len, record["observable"]))
    observable, gates = pauli_observable(record["observable"], n_wires), list[Gate]()
    for entry in record["gates"]:
        wires = tuple(_below(n_wires, "A wire", wire) for wire in entry["wires"])
        if len(set(wires)) < max(len(wires), 1) or ("matrix" in entry and len(wires) > 2):
            raise InputError(f"A gate cannot act on the wires {list(wires)}.")
        if "matrix" in entry:
            real, imaginary = np.array(entry["matrix"], float)
            gates.append(fixed_gate("a matrix", wires, real + 1j * imaginary))
        else:
            terms = tuple(
                (_below(n_parameters, "A parameter", k), float(w)) for k, w in entry["terms"]
            )
            generator = pauli_observable(entry["letters"], len(wires))
            gates.extend(rotations(wires, generator, Angle(terms, float(entry["offset"]))))
    return gates, observable


def _below(count: int, name: str, number: Any) -> int:
    if check_integer(name, number, 0) >= count:
        raise InputError(f"{name} has the number {number}, and there are only {count}.")
    return int(number)
