"""Everything that a fit produces, and its file."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.layout import Layout
from qexpress.circuits.network import Network
from qexpress.circuits.patterns import check_pairs
from qexpress.circuits.readouts import Affine, Bare, Readout, Vote
from qexpress.circuits.task import MAX_OUTPUTS
from qexpress.hilbert.hermitian import adjoint
from qexpress.hilbert.span import Span
from qexpress.models.candidates import CandidateRow, Candidates
from qexpress.models.domain import Domain
from qexpress.models.explanation import Explanation
from qexpress.models.selection.architectures import MAX_WIRES
from qexpress.support.archive import Arrays, read_archive, write_archive
from qexpress.support.arguments import check_integer
from qexpress.support.arrays import Index, Real
from qexpress.support.atomic import PathLike
from qexpress.support.errors import InputError
from qexpress.training.run import Stop

FORMAT_VERSION = 1
HISTORY_FIELDS = ("train_loss", "validation_loss")


@dataclass(frozen=True, eq=False)
class Fitted:
    """A trained network, with the record of its training.

    Attributes:
        history: (n_iterations, 1) training losses, or (n_iterations, 2) with validation losses.
        held_out: The error on states that it was not trained on, if that is known.
        classes: A classifier's sorted classes.
        feature_names: The columns of the data frame that it was trained on, if they had names.
    """

    network: Network
    domain: Domain
    depth: int
    loss: float
    history: Real
    held_out: float | None
    optimizer: str
    stop: Stop
    seed: int
    candidates: Candidates
    classes: Index | None = None
    feature_names: list[str] | None = None


def write_model(
    path: PathLike, parameters: dict[str, Any], fitted: Fitted, explanation: Explanation
) -> None:
    network, span, classes = fitted.network, fitted.domain.span, fitted.classes
    header: dict[str, Any] = {
        "parameters": parameters,
        "architecture": vars(network.architecture),
        "pairs": network.layout.pairs,
        "readout": network.layout.readout,
        "classes": None,
        "domain": {"pure": span.symmetric, "real": fitted.domain.is_real},
        "fit": {
            name: getattr(fitted, name)
            for name in ("depth", "loss", "held_out", "optimizer", "stop", "seed")
        }
        | {"output": network.readout.name},
        "candidates": fitted.candidates.to_dicts(),
        "explanation": explanation.to_dict(),
    }
    arrays = {
        "gates": network.gates,
        "scale": getattr(network.readout, "scale", np.ones(len(network.outcome_values))),
        "shift": getattr(network.readout, "shift", np.zeros(len(network.outcome_values))),
        "history": fitted.history,
        "support": span.support,
        "subspace": span.subspace,
    }
    if fitted.feature_names is not None:
        header["feature_names"] = fitted.feature_names
    # An .npy file could hold objects and StringDType only as a pickle.
    if classes is not None and classes.dtype.hasobject:
        header["classes"] = [_plain_class(name) for name in classes]
    else:
        arrays["classes"] = classes
    present = {name: array for name, array in arrays.items() if array is not None}
    write_archive(path, "model", FORMAT_VERSION, header, present)


def _plain_class(name: Any) -> str | int | float:
    name = name.item() if isinstance(name, np.generic) else name
    if not isinstance(name, str | int | float):
        raise InputError(
            f"A model file holds classes that are text or numbers; received {name!r}. "
            "Fit with such labels, for example their str()."
        )
    return name


def read_model(path: PathLike, names: list[str]) -> tuple[dict[str, Any], Fitted, Explanation]:
    """The parameters of these names, and the rest of what `write_model` took."""
    remedy = "Restore it from a copy, or fit the model again."
    with read_archive(path, "model", FORMAT_VERSION, remedy) as (header, arrays):
        for name, least in (("n_qubits", 1), ("replicas", 1), ("ancillas", 0)):
            if check_integer(name, header["architecture"][name], least) > MAX_WIRES:
                raise ValueError("it has too many wires")
        architecture = Architecture(**header["architecture"])
        wires = tuple(check_integer("readout", wire, 0) for wire in header["readout"])
        layout = Layout(architecture.n_wires, check_pairs("pairs", header["pairs"]), wires)
        classes = (
            arrays.get("classes")
            if header["classes"] is None
            else np.array(header["classes"], object)
        )
        fit = header["fit"] | {"stop": Stop(header["fit"]["stop"])}
        readout = _readout(fit.pop("output"), arrays, classes, len(wires))
        gates = np.ascontiguousarray(arrays["gates"], complex)
        network = Network(architecture, layout, gates, readout)
        span = Span(
            2**architecture.n_qubits,
            architecture.replicas,
            header["domain"]["pure"],
            arrays.get("support"),
            arrays.get("subspace"),
        )
        _check(network, span)
        if arrays["history"].shape[1:] not in ((1,), (2,)):
            raise ValueError("its history has the wrong shape")
        fit["candidates"] = Candidates(CandidateRow(**row) for row in header.get("candidates", ()))
        domain = Domain(span, header["domain"]["real"])
        history, columns = arrays["history"].astype(float), header.get("feature_names")
        fitted = Fitted(
            network, domain, history=history, classes=classes, feature_names=columns, **fit
        )
        parameters = {name: value for name, value in header["parameters"].items() if name in names}
        return parameters, fitted, Explanation(**header["explanation"])


def _readout(output: str, arrays: Arrays, classes: Index | None, n_wires: int) -> Readout:
    if n_wires > MAX_OUTPUTS or (classes is not None and Vote(len(classes)).n_wires != n_wires):
        raise ValueError("its classes do not match its readout")
    if classes is not None:
        return Vote(len(classes))
    parts = arrays["scale"], arrays["shift"]
    if any(part.shape != (n_wires,) or not np.isfinite(part).all() for part in parts):
        raise ValueError("its scale and shift do not match its readout")
    return Bare(n_wires) if output == "bare" else Affine(*parts)


def _check(network: Network, span: Span) -> None:
    """The kernels do not check bounds, so shapes must be right before they get there."""
    gates = network.gates
    if gates.shape != (len(network.layout.pairs), 4, 4):
        raise ValueError("its gates do not match its wire pairs")
    if not np.allclose(adjoint(gates) @ gates, np.eye(4), rtol=0, atol=1e-9):
        raise ValueError("a gate is not unitary")
    if not span.is_generic:
        span.coordinates(np.zeros((1, 1, span.state_dimension), complex))
