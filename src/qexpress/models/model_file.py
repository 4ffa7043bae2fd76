"""A model's file, which `docs/model-file.md` describes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from qexpress.circuits.measurement import Measurement
from qexpress.hilbert.span import Span
from qexpress.models.domain import Domain
from qexpress.models.explanation import Explanation
from qexpress.models.fitted import Calibration, Fitted, FittedFunction, Tuned
from qexpress.models.measurement_records import (
    Header,
    finite,
    measurement_entry,
    read_measurement,
    wire_count,
)
from qexpress.support.archive import Arrays, read_archive, write_archive
from qexpress.support.arguments import check_choice
from qexpress.support.atomic import PathLike
from qexpress.support.errors import InputError

FORMAT_VERSION = 2
_FIT_FIELDS = ("depth", "loss", "held_out", "optimizer", "stop", "seed")


def write_model(
    path: PathLike, parameters: Header, fitted: Fitted, explanation: Explanation
) -> None:
    measurement, domain, classes = fitted.measurement, fitted.domain, fitted.classes
    arrays = {"history": fitted.history}
    header: Header = {
        "parameters": parameters,
        **measurement_entry(measurement, "", arrays),
        "classes": None,
        "feature_names": fitted.feature_names,
        "domain": {"pure": domain.is_pure, "real": domain.is_real, "span": domain.span is not None},
        "fit": {name: getattr(fitted, name) for name in _FIT_FIELDS},
        "candidates": fitted.candidates.to_dicts(),
        "explanation": explanation.to_dict(),
    }
    if calibration := fitted.calibration:
        header["calibration"] = measurement_entry(calibration.refitted, "calibration/", arrays)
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


def _plain_class(name: Any) -> str | int | float:
    name = name.item() if isinstance(name, np.generic) else name
    if not isinstance(name, str | int | float):
        raise InputError(
            f"A model file holds classes that are text or numbers; received {name!r}. "
            "Fit with such labels, for example their str()."
        )
    return name


def read_function(path: PathLike) -> FittedFunction:
    """What the model computes, without the record of its training."""
    with _opened(path) as (header, arrays):
        return _function(header, arrays)


def read_model(path: PathLike, names: list[str]) -> tuple[Header, Fitted, Explanation]:
    """The parameters of these names, and the rest of what `write_model` took."""
    # These load Numba, which `read_function` does without.
    from qexpress.models.candidates import CandidateRow, Candidates
    from qexpress.training.run import Stop

    with _opened(path) as (header, arrays):
        function = _function(header, arrays)
        if arrays["history"].shape[1:] not in ((1,), (2,)):
            raise ValueError("its history has the wrong shape")
        fit: Header = {name: header["fit"][name] for name in _FIT_FIELDS}
        fit["stop"] = Stop(fit["stop"])
        fitted = Fitted(
            **vars(function),
            **fit,
            history=arrays["history"].astype(float),
            candidates=Candidates(CandidateRow(**row) for row in header["candidates"]),
            feature_names=header.get("feature_names"),
            tuned=_tuned(header.get("tuned")),
        )
        parameters = {name: value for name, value in header["parameters"].items() if name in names}
        return parameters, fitted, Explanation(**header["explanation"])


@contextmanager
def _opened(path: PathLike) -> Iterator[tuple[Header, Arrays]]:
    """In today's format. If the caller fails on the contents, the file is damaged."""
    remedy = "Restore it from a copy, or fit the model again."
    with read_archive(path, "model", FORMAT_VERSION, remedy) as (header, arrays):
        yield _from_version_1(header, arrays) if header["version"] == 1 else (header, arrays)


def _from_version_1(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    """It held one network on the whole state, and a classifier's held-out squared error."""
    n_qubits = wire_count(header["architecture"], "n_qubits", 1)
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


def _function(header: Header, arrays: Arrays) -> FittedFunction:
    listed, measurement = header["classes"], read_measurement(header, arrays)
    classes = arrays.get("classes") if listed is None else np.array(listed, object)
    if classes is not None and len(classes) != len(measurement.offset):
        raise ValueError("its classes do not match its readout")
    return FittedFunction(
        measurement=measurement,
        domain=_domain(header["domain"], arrays, measurement),
        classes=classes,
        calibration=_calibration(header.get("calibration"), arrays, measurement),
    )


def _calibration(entry: Header | None, arrays: Arrays, ideal: Measurement) -> Calibration | None:
    if entry is None:
        return None
    refitted = read_measurement(entry, arrays, "calibration/")
    shape, complaint = ideal.offset.shape, "its calibration does not match its outputs"
    finite(refitted.offset, shape, complaint)
    return Calibration(ideal, refitted, finite(arrays["calibration/errors"], shape, complaint))


def _tuned(entry: Header | None) -> Tuned | None:
    if entry is None:
        return None
    from qexpress.ansatz.ansatz import Ansatz

    ansatz = Ansatz.from_dict(entry["ansatz"])
    parameters = ansatz.form.flattened(np.array(entry["parameters"]))
    output = check_choice("output", entry["output"], ("bare", "affine"))
    return Tuned(ansatz, parameters, output, float(entry["scale"]), float(entry["shift"]))


def _domain(entry: Header, arrays: Arrays, measurement: Measurement) -> Domain:
    span = None
    if entry["span"]:
        bases = arrays.get("support"), arrays.get("subspace")
        n_qubits = measurement.network.architecture.n_qubits
        span = Span(2**n_qubits, measurement.replicas, entry["pure"], *bases)
        if not span.is_generic:
            span.coordinates(np.zeros((1, 1, span.state_dimension), complex))
    return Domain(span, entry["pure"], entry["real"])
