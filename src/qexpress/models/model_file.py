"""A model's file, which `docs/model-file.md` describes."""

from typing import Any

import numpy as np

from qexpress.ansatz.ansatz import Ansatz
from qexpress.circuits.architecture import Architecture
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
from qexpress.hilbert.span import Span
from qexpress.models.candidates import CandidateRow, Candidates
from qexpress.models.domain import Domain
from qexpress.models.explanation import Explanation
from qexpress.models.fitted import Calibration, Fitted, Tuned
from qexpress.models.selection.architectures import MAX_WIRES
from qexpress.support.archive import Arrays, read_archive, write_archive
from qexpress.support.arguments import check_choice, check_integer
from qexpress.support.arrays import Real
from qexpress.support.atomic import PathLike
from qexpress.support.errors import InputError
from qexpress.training.run import Stop

FORMAT_VERSION = 2
_FIT_FIELDS = ("depth", "loss", "held_out", "optimizer", "stop", "seed")

Header = dict[str, Any]


def write_model(
    path: PathLike, parameters: Header, fitted: Fitted, explanation: Explanation
) -> None:
    measurement, domain, classes = fitted.measurement, fitted.domain, fitted.classes
    arrays = {"history": fitted.history}
    header: Header = {
        "parameters": parameters,
        **_measurement_entry(measurement, "", arrays),
        "classes": None,
        "feature_names": fitted.feature_names,
        "domain": {"pure": domain.is_pure, "real": domain.is_real, "span": domain.span is not None},
        "fit": {name: getattr(fitted, name) for name in _FIT_FIELDS},
        "candidates": fitted.candidates.to_dicts(),
        "explanation": explanation.to_dict(),
    }
    if calibration := fitted.calibration:
        header["calibration"] = _measurement_entry(calibration.refitted, "calibration/", arrays)
        arrays["calibration/errors"] = calibration.errors
    if tuned := fitted.tuned:
        plain = {"ansatz": tuned.ansatz.to_dict(), "parameters": tuned.parameters.tolist()}
        header["tuned"] = vars(tuned) | plain
    for name in ("support", "subspace"):
        if (basis := getattr(domain.span, name, None)) is not None:
            arrays[name] = basis
    # An .npy file could hold objects and StringDType only as a pickle.
    if classes is not None and classes.dtype.hasobject:
        header["classes"] = [_plain_class(name) for name in classes]
    elif classes is not None:
        arrays["classes"] = classes
    write_archive(path, "model", FORMAT_VERSION, header, arrays)


def _measurement_entry(measurement: Measurement, folder: str, arrays: dict[str, Real]) -> Header:
    numbers = {network: number for number, network in enumerate(measurement.networks)}
    entries = [_network_entry(each, _folder(folder, n), arrays) for each, n in numbers.items()]
    arrays[f"{folder}offset"] = measurement.offset
    return {
        "structure": measurement.structure,
        "n_qubits": measurement.n_qubits,
        "any_length": isinstance(measurement, ChainMeasurement | RecurrentMeasurement),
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


def _plain_class(name: Any) -> str | int | float:
    name = name.item() if isinstance(name, np.generic) else name
    if not isinstance(name, str | int | float):
        raise InputError(
            f"A model file holds classes that are text or numbers; received {name!r}. "
            "Fit with such labels, for example their str()."
        )
    return name


def read_model(path: PathLike, names: list[str]) -> tuple[Header, Fitted, Explanation]:
    """The parameters of these names, and the rest of what `write_model` took."""
    remedy = "Restore it from a copy, or fit the model again."
    with read_archive(path, "model", FORMAT_VERSION, remedy) as (header, arrays):
        if header["version"] == 1:
            header, arrays = _from_version_1(header, arrays)
        listed = header["classes"]
        classes = arrays.get("classes") if listed is None else np.array(listed, object)
        measurement = _measurement(header, arrays)
        if classes is not None and len(classes) != len(measurement.offset):
            raise ValueError("its classes do not match its readout")
        if arrays["history"].shape[1:] not in ((1,), (2,)):
            raise ValueError("its history has the wrong shape")
        fit: Header = {name: header["fit"][name] for name in _FIT_FIELDS}
        fit["stop"] = Stop(fit["stop"])
        fitted = Fitted(
            measurement=measurement,
            domain=_domain(header["domain"], arrays, measurement),
            history=arrays["history"].astype(float),
            candidates=Candidates(CandidateRow(**row) for row in header["candidates"]),
            classes=classes,
            feature_names=header.get("feature_names"),
            calibration=_calibration(header.get("calibration"), arrays, measurement),
            tuned=_tuned(header.get("tuned")),
            **fit,
        )
        parameters = {name: value for name, value in header["parameters"].items() if name in names}
        return parameters, fitted, Explanation(**header["explanation"])


def _from_version_1(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    """It held one network on the whole state, and a classifier's held-out squared error."""
    n_qubits = _count(header["architecture"], "n_qubits", 1)
    is_vote = header["classes"] is not None or "classes" in arrays
    output = "vote" if is_vote else header["fit"]["output"]
    upgraded = {
        "structure": "whole",
        "n_qubits": n_qubits,
        "any_length": False,
        "output": output,
        "more_networks": [],
        "terms": [{"qubits": range(n_qubits), "network": 0}],
        "domain": header["domain"] | {"span": True},
        "fit": header["fit"] | ({"held_out": None} if is_vote else {}),
        "candidates": [],
    }
    return header | upgraded, {**arrays, "offset": np.zeros(len(arrays["scale"]))}


def _count(architecture: Header, name: str, least: int) -> int:
    if (count := check_integer(name, architecture[name], least)) > MAX_WIRES:
        raise ValueError("it has too many wires")
    return count


def _measurement(header: Header, arrays: Arrays, folder: str = "") -> Measurement:
    """The kernels do not check bounds, so shapes must be right before they get there."""
    n_qubits, offset = check_integer("n_qubits", header["n_qubits"]), arrays[f"{folder}offset"]
    n_outputs = len(_finite(offset, (offset.size,), "its offset is not a list of numbers"))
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
            terms.append(
                PurityTerm(subsets, _finite(weights, (n_outputs, len(subsets)), complaint))
            )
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


def _calibration(entry: Header | None, arrays: Arrays, ideal: Measurement) -> Calibration | None:
    if entry is None:
        return None
    refitted = _measurement(entry, arrays, "calibration/")
    shape, complaint = ideal.offset.shape, "its calibration does not match its outputs"
    _finite(refitted.offset, shape, complaint)
    return Calibration(ideal, refitted, _finite(arrays["calibration/errors"], shape, complaint))


def _tuned(entry: Header | None) -> Tuned | None:
    if entry is None:
        return None
    ansatz = Ansatz.from_dict(entry["ansatz"])
    parameters = ansatz.form.flattened(np.array(entry["parameters"]))
    output = check_choice("output", entry["output"], ("bare", "affine"))
    return Tuned(ansatz, parameters, output, float(entry["scale"]), float(entry["shift"]))


def _network(entry: Header, folder: str, arrays: Arrays, n_outputs: int) -> Network:
    for name, least in (("n_qubits", 1), ("replicas", 1), ("ancillas", 0)):
        _count(entry["architecture"], name, least)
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
        readout = Table(_finite(arrays[f"{folder}table"], shape, complaint))
    elif entry["output"] == "vote":
        readout = Vote(n_outputs)
        if (n_outputs - 1).bit_length() != len(wires):
            raise ValueError("its classes do not match its readout")
    else:
        complaint = "its scale and shift do not match its readout"
        if len(wires) != n_outputs:
            raise ValueError(complaint)
        parts = (
            _finite(arrays[folder + name], (n_outputs,), complaint) for name in ("scale", "shift")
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


def _finite(array: Real, shape: tuple[int, ...], complaint: str) -> Real:
    if array.shape != shape or array.dtype != float or not np.isfinite(array).all():
        raise ValueError(complaint)
    return array


def _domain(entry: Header, arrays: Arrays, measurement: Measurement) -> Domain:
    span = None
    if entry["span"]:
        bases = arrays.get("support"), arrays.get("subspace")
        n_qubits = measurement.network.architecture.n_qubits
        span = Span(2**n_qubits, measurement.replicas, entry["pure"], *bases)
        if not span.is_generic:
            span.coordinates(np.zeros((1, 1, span.state_dimension), complex))
    return Domain(span, entry["pure"], entry["real"])
