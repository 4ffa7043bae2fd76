"""What floors and held-out errors mean for the user, mostly in words."""

from dataclasses import replace

import numpy as np

from qexpress.circuits.readouts import Vote
from qexpress.circuits.recurrent import is_recurrent
from qexpress.learning.heldout import HeldOut
from qexpress.models.explanation import Explanation
from qexpress.models.findings import describe_structure, findings
from qexpress.models.fitted import Fitted
from qexpress.models.settings import Settings
from qexpress.support.tolerances import EXACT_LOSS
from qexpress.theory.data_study import DataStudy
from qexpress.theory.floors import Floor, find_floor
from qexpress.theory.reachable import count_pinned
from qexpress.theory.study import Study
from qexpress.training.run import Stop

MAX_EXPLAINED_SPAN = 256
SMALL_ERROR = 1e-4
"""Of the labels' variance: an error of 1% of their spread, which needs no cure."""
RECURRENT_REMEDY = "If the held-out loss is more than noise, add samples, ancillas or replicas."


def remedy(floor: Floor, study: Study) -> str:
    """What lifts a floor's obstruction."""
    affine = f"an affine output (scale {floor.scale:.3g})"
    if count_pinned(floor.architecture.n_wires, floor.certificate.span.dimension) > 1:
        affine += " and an ancilla"
    remedies = {
        "degree": "more replicas",
        "spectrum": "an ancilla",
        "shots": "more shots",
        "norm": affine,
        "incompatible": "an affine output, or more replicas",
    }
    if isinstance(study.readout, Vote):
        remedies |= dict.fromkeys(("norm", "incompatible"), "more replicas may help")
    return remedies.get(floor.obstruction or "", "")


def least_error(study: Study, replicas: int) -> HeldOut:
    """On this many replicas, or on more while they help."""
    while not study.error(replicas).is_exact and study.needs_more_replicas(replicas):
        replicas += 1
    return study.error(replicas)


def noise_variance(study: Study, replicas: int) -> float | None:
    """The labels' variance that neither this many replicas nor more explain, if samples tell it."""
    if not isinstance(study, DataStudy) or isinstance(study.readout, Vote):
        return None
    return least_error(study, replicas).noise


def explain(study: Study, fitted: Fitted, settings: Settings) -> Explanation:
    study = study.without_shots if study.shots else study
    if settings.shots and fitted.network.readout.name != "table":
        # The floors of one wire are for exact expectations, as its history is.
        noise = fitted.loss - float(fitted.history[-1, 0])
        held_out = fitted.held_out and fitted.held_out - noise
        fitted = replace(fitted, loss=fitted.loss - noise, held_out=held_out)
    architecture, loss = fitted.network.architecture, fitted.loss
    replicas = architecture.replicas
    if not study.fits_limits(replicas) or study.span(replicas).dimension > MAX_EXPLAINED_SPAN:
        return unexamined(fitted)
    output = fitted.network.readout.name
    if output == "table" and fitted.classes is not None:
        return unexamined(fitted)
    shots = settings.shots if output == "table" else None
    floor, gap = find_floor(study, architecture, output, shots=shots), _gap(fitted)
    if gap is not None and -EXACT_LOSS * study.variance < gap < 0:
        gap = 0.0  # Only rounding error makes it negative.
    attainable = min(floor.upper, loss)
    # A regularised fit leaves some of the noise unfitted, and so ends above its floor on purpose.
    is_deliberate = fitted.stop == Stop.CONVERGED or floor.obstruction == "noise"
    noise = 0.0 if loss <= EXACT_LOSS * study.variance else noise_variance(study, replicas) or 0.0
    noise = max(
        min(noise, loss if is_deliberate else attainable),
        attainable * (floor.obstruction == "noise"),
    )
    parts = {"noise": noise, "architecture": max(attainable - noise, 0.0)}
    parts["training"] = loss - sum(parts.values())
    advice = _advice(study, fitted, settings, floor, parts | {"gap": gap or 0.0})
    shares = parts["noise"], parts["architecture"], parts["training"]
    return Explanation(loss, *shares, gap, floor.lower, floor.obstruction, advice)


def unexamined(fitted: Fitted) -> Explanation:
    """With no floor: for a sum of terms, what it has found; else only what held-out states say."""
    measurement, verdict = fitted.measurement, _verdict(fitted)
    plain = Explanation(fitted.loss, None, None, None, _gap(fitted), None, None, "")
    if is_recurrent(measurement):
        advice = "One recurrent cell reads the sites in turn, and has no floor."
        return replace(plain, advice=f"{advice} {verdict or RECURRENT_REMEDY}")
    if measurement.structure == "whole":
        advice = verdict or "This size is past the limit for floors. Go by the held-out loss."
        return replace(plain, advice=advice + _limits(fitted))
    constant = fitted.candidates.constant_loss
    if verdict is None and fitted.held_out is not None and constant:
        verdict = (
            f"The held-out loss is {fitted.held_out / constant:.2g} of a constant's: noise, too "
            "few samples, or a part of the labels that this structure misses. diagnose compares "
            "them."
        )
    terms, shares = findings(measurement)
    advice = " ".join(filter(None, [describe_structure(measurement), verdict]))
    return replace(plain, advice=advice, terms=[list(term) for term in terms], shares=shares)


def _gap(fitted: Fitted) -> float | None:
    if fitted.history.shape[1] > 1:
        return float(fitted.history[-1, 1] - fitted.loss)
    is_comparable = fitted.held_out is not None and fitted.classes is None
    return (fitted.held_out or 0.0) - fitted.loss if is_comparable else None


def _verdict(fitted: Fitted) -> str | None:
    """What the held-out loss alone says, if it is decisive or the labels are classes."""
    held_out, constant = fitted.held_out, fitted.candidates.constant_loss
    if held_out is None or not constant:
        return None
    if fitted.classes is not None:
        mistakes = f"{held_out:.1%} of new states are expected to get the wrong class"
        return f"{mistakes}, and {constant:.1%} would with the majority class."
    if held_out <= SMALL_ERROR * constant:
        return f"Nothing to change: the held-out loss is {held_out / constant:.1g} of a constant's."
    if held_out >= constant and not fitted.depth:
        return "No candidate beats a constant on held-out states. Add samples, or check the labels."
    return None


def _advice(
    study: Study, fitted: Fitted, settings: Settings, floor: Floor, parts: dict[str, float]
) -> str:
    architecture = fitted.network.architecture
    is_judged = fitted.held_out is not None or study.is_determined(architecture.replicas)
    if max(parts.values()) <= EXACT_LOSS * study.variance and is_judged and fitted.classes is None:
        return f"Nothing to change: the fit is exact on {study.domain(architecture.replicas)}."
    if verdict := _verdict(fitted):
        return verdict + (
            "" if verdict.startswith("Nothing") or not fitted.held_out else _limits(fitted)
        )
    # Every fit has some gap, so it is named only when it dwarfs the rest.
    weights = parts | {"gap": parts["gap"] / 2 if is_judged else np.inf}
    if fitted.stop == Stop.CONVERGED:
        weights["gap"] += weights.pop("training")
    cure = remedy(floor, study)
    given = [name for name in ("depth", "optimizer", "max_iter") if getattr(settings, name)]
    freed = f", or leave {' and '.join(given)} on 'auto'" if given else ""
    verb = "cannot" if floor.lower > floor.upper / 2 else "is not expected to"
    return {
        "noise": "The loss is mostly label noise, which more samples average out; or else the "
        "labels are no polynomial of a degree that was examined.",
        "architecture": f"{architecture.name} {verb} do much better at any depth"
        + (f". The remedy: {cure}." if cure else "."),
        "training": f"The architecture can do better: add depth or iterations{freed}.",
        "gap": "The samples leave the operator partly open, so new states do worse. Add samples.",
    }[max(weights, key=lambda name: weights[name])] + _limits(fitted)


def _limits(fitted: Fitted) -> str:
    limits = fitted.candidates.limits[:1]
    return "".join(f" A limit kept out {limit}." for limit in limits)
