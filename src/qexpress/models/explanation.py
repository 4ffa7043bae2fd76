"""After training: where a model's loss comes from, and what to change."""

from dataclasses import dataclass
from typing import Any

from qexpress.circuits.architecture import Architecture
from qexpress.models.advice import estimate_noise, remedy
from qexpress.report.tables import fields_html, fields_text
from qexpress.theory.floors import find_floor
from qexpress.theory.heldout import EXACT
from qexpress.theory.study import Study

MAX_EXPLAINED_SPAN = 256


@dataclass(frozen=True)
class Explanation:
    """`loss` = `noise` + `architecture` + `training`. Parts past the size limits are None.

    Attributes:
        noise: Estimated: what no examined number of replicas explains.
        architecture: The rest of the floor that a deep enough circuit attains.
        training: What this circuit's depth or its optimizer adds to that.
        held_out_gap: How much larger the loss is on new states. It is measured if the fit had
            validation data or held some samples out, else estimated from the floor's operators.
        proved_floor: No circuit on this architecture has a lower training loss.
    """

    loss: float
    noise: float | None
    architecture: float | None
    training: float | None
    held_out_gap: float | None
    proved_floor: float | None
    obstruction: str | None
    advice: str

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def _fields(self) -> dict[str, float | None]:
        cause = f" ({self.obstruction})" if self.obstruction not in (None, "noise") else ""
        return {
            "Training loss": self.loss,
            "  noise, estimated": self.noise,
            f"  architecture{cause}": self.architecture,
            "  depth or optimizer": self.training,
            "Gap to held-out data": self.held_out_gap,
            "Proved floor": self.proved_floor,
        }

    def __repr__(self) -> str:
        return fields_text(self._fields(), self.advice)

    def _repr_html_(self) -> str:
        return fields_html(self._fields(), self.advice)


def explain(
    study: Study, architecture: Architecture, output: str, loss: float, held_out: float | None
) -> Explanation:
    replicas = architecture.replicas
    if not study.fits_limits(replicas) or study.span(replicas).dimension > MAX_EXPLAINED_SPAN:
        return unexamined(loss, held_out)
    floor = find_floor(study, architecture, output)
    if held_out is not None:
        gap = held_out - loss
    else:
        gap = study.held_out(replicas, architecture.n_wires, output).loss - floor.upper
    if -EXACT * study.variance < gap < 0:  # Only rounding error makes it negative.
        gap = 0.0
    attainable = min(floor.upper, loss)
    noise = min(estimate_noise(study, replicas) or 0.0, attainable)
    if floor.obstruction == "noise":
        noise = attainable
    parts = {
        "noise": noise,
        "architecture": attainable - noise,
        "training": loss - attainable,
        # Every fit has some gap, so it is named only when it dwarfs the rest.
        "gap": gap / 2,
    }
    cure = remedy(floor, study.n_classes)
    advice = {
        "noise": "The loss is mostly label noise, which more samples average out; or else the "
        "labels are no polynomial of a degree that was examined.",
        "architecture": f"{architecture.name} cannot do much better at any depth"
        + (f". The remedy: {cure}." if cure else "."),
        "training": "The architecture can do better: add depth or iterations, or leave depth and "
        "optimizer on 'auto'.",
        "gap": "The model fits its samples far better than new states. Add samples.",
    }[max(parts, key=lambda name: parts[name])]
    if max(parts.values()) <= EXACT * study.variance:
        advice = f"Nothing to change: the fit is exact on {study.domain(replicas)}."
    return Explanation(
        loss,
        noise,
        parts["architecture"],
        parts["training"],
        gap,
        floor.lower,
        floor.obstruction,
        advice,
    )


def unexamined(loss: float, held_out: float | None) -> Explanation:
    gap = None if held_out is None else held_out - loss
    advice = (
        "This size is past the limit for floors. Compare depths and architectures with a sweep."
    )
    return Explanation(loss, None, None, None, gap, None, None, advice)
