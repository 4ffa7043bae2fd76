"""What a study's floors mean for the user, mostly in words."""

import numpy as np

from qexpress.models.candidates import Choice
from qexpress.theory.data_study import DataStudy
from qexpress.theory.floors import Floor
from qexpress.theory.heldout import EXACT
from qexpress.theory.reachable import count_pinned
from qexpress.theory.study import Study, TargetStudy


def remedy(floor: Floor, n_classes: int) -> str:
    """What lifts a floor's obstruction."""
    affine = f"an affine output (scale {floor.scale:.3g})"
    if count_pinned(floor.architecture.n_wires, floor.certificate.span.dimension) > 1:
        affine += " and an ancilla"
    remedies = {
        "degree": "more replicas",
        "spectrum": "an ancilla",
        "norm": affine,
        "incompatible": "an affine output, or more replicas",
    }
    if n_classes:
        remedies |= dict.fromkeys(("norm", "incompatible"), "more replicas may help")
    return remedies.get(floor.obstruction or "", "")


def estimate_noise(study: Study, replicas: int) -> float | None:
    """The labels' variance that neither this many replicas nor more explain, if samples tell it."""
    if not isinstance(study, DataStudy) or study.n_classes:
        return None
    while study.needs_more_replicas(replicas):
        replicas += 1
    return study.problem(replicas).unexplained_variance


def recommendation(study: Study, choice: Choice) -> str:
    architecture = choice.architecture
    parts = [_plural(architecture.replicas, "replica"), _plural(architecture.ancillas, "ancilla")]
    output = ""
    if choice.output == "affine":
        solution = study.landscape(architecture.replicas).estimate(architecture.n_wires, "affine")
        output = f" with an affine output of scale {solution.scale.max():.3g}"
    error = "expected" if isinstance(study, TargetStudy) else "held-out"
    reach = f"the best {error} error, {choice.held_out.loss:.3g}"
    if choice.held_out.is_exact:
        reach = f"an exact fit on {study.domain(architecture.replicas)}"
    name = f"{architecture.name} ({', '.join(parts)})"
    return f"Use {name}{output}: the fewest wires that reach {reach}."


def _plural(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'s' * (count > 1)}"


def exact_degree(study: Study, choice: Choice) -> int | None:
    counts = range(1, choice.architecture.replicas + 1) if choice.held_out.is_exact else ()
    return next((m for m in counts if study.unconstrained_error(m).is_exact), None)


def caveats(study: Study, choice: Choice, noise: float | None, most: int) -> tuple[str, ...]:
    if not isinstance(study, DataStudy):
        return ("Floors bound the expected loss over Haar-random pure states.",)
    replicas, notes = choice.architecture.replicas, []
    if degree := exact_degree(study, choice):
        notes.append(f"The labels are a polynomial of degree {degree} in the density matrix.")
    elif noise is not None and noise > EXACT * study.variance:
        notes.append(
            f"The labels are not a polynomial of degree {most} or less. What remains, with "
            f"standard deviation {np.sqrt(noise):.2g}, is noise, or a function beyond that limit."
        )
    if not (domain := study.domain(replicas)).startswith("all "):
        notes.append(f"The verdict holds only on {domain}.")
    scarce = [
        m for m in range(1, most + 1) if study.is_worth_examining(m) and not study.is_determined(m)
    ]
    if scarce:
        unknowns = study.span(scarce[0]).dimension ** 2
        notes.append(
            f"From {_plural(scarce[0], 'replica')} on there are too few samples "
            f"({len(study.task):,}, for {unknowns:,} unknowns): a zero floor there says only that "
            "the labels can be memorised. Go by the held-out error."
        )
    if study.n_classes == 2:
        notes.append(
            "The Helstrom bound is the single-shot limit on these samples. Even random labels can "
            "score near 100% there, so judge by the held-out success beside it."
        )
    return tuple(notes)
