"""A measurement as the entries and arrays of a model file, and back."""

from typing import Any

import numpy as np

from qexpress.circuits.architecture import MAX_WIRES, Architecture
from qexpress.circuits.layout import Layout
from qexpress.circuits.measurement import (
    STRUCTURES,
    ChainMeasurement,
    Measurement,
    PurityTerm,
    Term,
)
from qexpress.circuits.network import Network
from qexpress.circuits.patterns import check_pairs
from qexpress.circuits.readouts import Affine, Bare, Readout, Table, Vote
from qexpress.circuits.recurrent import Cell, RecurrentMeasurement, RecurrentNetwork
from qexpress.hilbert.hermitian import adjoint
from qexpress.models.fitted import takes_any_length
from qexpress.support.archive import Arrays
from qexpress.support.arguments import check_choice, check_integer
from qexpress.support.arrays import Real

Header = dict[str, Any]


def measurement_entry(measurement: Measurement, folder: str, arrays: dict[str, Real]) -> Header:
    """Its part of the header. Its arrays are added to `arrays`, under `folder`."""
    numbers = {network: number for number, network in enumerate(measurement.networks)}
    entries = [_network_entry(each, _folder(folder, n), arrays) for each, n in numbers.items()]
    arrays[f"{folder}offset"] = measurement.offset
    return {
        "structure": measurement.structure,
        "n_qubits": measurement.n_qubits,
        "any_length": takes_any_length(measurement),
        **(entries[0] if entries else {}),
        "more_networks": entries[1:],
        "terms": [
            {"qubits": term.qubits, "network": numbers[term.network]}
            if isinstance(term, Term)
            else {"subsets": term.subsets, "coefficients": term.coefficients.tolist()}
            for term in measurement.terms
        ],
    }


def _folder(parent: str, number: int) -> str:
    """Most models have one network, so the first lies at the top."""
    return f"{parent}{number}/" if number else parent


def _network_entry(network: Network, folder: str, arrays: dict[str, Real]) -> Header:
    if isinstance(network, RecurrentNetwork):
        recurrent = {"n_sites": network.architecture.n_qubits, "depth": network.cell.depth}
        return _network_entry(network.rolled, folder, arrays) | {"recurrent": recurrent}
    readout = network.readout
    arrays[f"{folder}gates"] = network.gates
    if isinstance(readout, Affine):
        arrays[f"{folder}scale"], arrays[f"{folder}shift"] = readout.scale, readout.shift
    elif isinstance(readout, Table):
        arrays[f"{folder}table"] = readout.entries
    return {
        "architecture": vars(network.architecture),
        "pairs": network.layout.pairs,
        "readout": network.layout.readout,
        "output": "vote" if isinstance(readout, Vote) else readout.name,
    }


def wire_count(architecture: Header, name: str, least: int) -> int:
    if (count := check_integer(name, architecture[name], least)) > MAX_WIRES:
        raise ValueError("it has too many wires")
    return count


def read_measurement(header: Header, arrays: Arrays, folder: str = "") -> Measurement:
    """The kernels do not check bounds, so shapes must be right before they get there."""
    n_qubits, offset = check_integer("n_qubits", header["n_qubits"]), arrays[f"{folder}offset"]
    n_outputs = len(finite(offset, (offset.size,), "its offset is not a list of numbers"))
    entries = [header, *header["more_networks"]] if "pairs" in header else []
    networks = [
        _network(entry, _folder(folder, n), arrays, n_outputs) for n, entry in enumerate(entries)
    ]

    def qubits(listed: Any) -> tuple[int, ...]:
        checked = tuple(check_integer("a qubit", qubit, 0) for qubit in listed)
        if len(set(checked)) < len(checked) or max(checked) >= n_qubits:
            raise ValueError("a term's qubits are not among the state's")
        return checked

    terms: list[Term | PurityTerm] = []
    for entry in header["terms"]:
        if "subsets" in entry:
            subsets, weights = tuple(map(qubits, entry["subsets"])), np.array(entry["coefficients"])
            complaint = "its coefficients do not match its subsets"
            terms.append(PurityTerm(subsets, finite(weights, (n_outputs, len(subsets)), complaint)))
        else:
            terms.append(term := Term(qubits(entry["qubits"]), networks[entry["network"]]))
            if len(term.qubits) != term.network.architecture.n_qubits:
                raise ValueError("a term's qubits do not match its network")
    is_recurrent = any(isinstance(network, RecurrentNetwork) for network in networks)
    any_length = RecurrentMeasurement if is_recurrent else ChainMeasurement
    kind = any_length if header["any_length"] else Measurement
    return kind(
        check_choice("structure", header["structure"], STRUCTURES), n_qubits, tuple(terms), offset
    )


def _network(entry: Header, folder: str, arrays: Arrays, n_outputs: int) -> Network:
    for name, least in (("n_qubits", 1), ("replicas", 1), ("ancillas", 0)):
        wire_count(entry["architecture"], name, least)
    architecture = Architecture(**entry["architecture"])
    wires = tuple(check_integer("readout", wire, 0) for wire in entry["readout"])
    layout = Layout(architecture.n_wires, check_pairs("pairs", entry["pairs"]), wires)
    gates = np.ascontiguousarray(arrays[f"{folder}gates"], complex)
    if gates.shape != (len(layout.pairs), 4, 4):
        raise ValueError("its gates do not match its wire pairs")
    if not np.allclose(adjoint(gates) @ gates, np.eye(4), rtol=0, atol=1e-9):
        raise ValueError("a gate is not unitary")
    readout: Readout
    if entry["output"] == "table":
        shape, complaint = (n_outputs, 2 ** len(wires)), "its table does not match its readout"
        readout = Table(finite(arrays[f"{folder}table"], shape, complaint))
    elif entry["output"] == "vote":
        readout = Vote(n_outputs)
        if (n_outputs - 1).bit_length() != len(wires):
            raise ValueError("its classes do not match its readout")
    else:
        complaint = "its scale and shift do not match its readout"
        if len(wires) != n_outputs:
            raise ValueError(complaint)
        parts = (
            finite(arrays[folder + name], (n_outputs,), complaint) for name in ("scale", "shift")
        )
        affine = Affine(*parts)
        readout = Bare(n_outputs) if entry["output"] == "bare" else affine
    network = Network(architecture, layout, gates, readout)
    if "recurrent" not in entry:
        return network
    n_sites, depth = (
        check_integer(name, entry["recurrent"][name]) for name in ("n_sites", "depth")
    )
    cell = Cell(architecture.replicas, architecture.ancillas, depth)
    return RecurrentNetwork.unrolled(network, cell, n_sites)


def finite(array: Real, shape: tuple[int, ...], complaint: str) -> Real:
    if array.shape != shape or array.dtype != float or not np.isfinite(array).all():
        raise ValueError(complaint)
    return array
