"""A diagnosis's recommendation, and the notes that limit its verdicts."""

from collections.abc import Iterator

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.readouts import Vote
from qexpress.models.architecture_rows import Row
from qexpress.models.candidates import Candidates
from qexpress.models.selection.candidate import Candidate
from qexpress.models.selection.constant import CONSTANT
from qexpress.support.words import counted
from qexpress.theory.data_study import DataStudy
from qexpress.theory.study import Study


def recommendation(
    study: Study, chosen: Candidate, network: Candidate, rows: tuple[Row, ...]
) -> str:
    """`network` is the best on the whole state, if that is of any use; else it is `chosen`."""
    architecture = Architecture(1, network.settings["replicas"], network.settings["ancillas"])
    if chosen.name == CONSTANT and not chosen.held_out.is_exact:
        return (
            f"No candidate beats a constant, whose held-out error is {chosen.held_out.loss:.3g}. "
            "Add samples, or check the labels."
        )
    if "structure" in chosen.settings:
        reach = f"a held-out error of {chosen.held_out.loss:.3g}"
        reach = "an exact fit" if chosen.held_out.is_exact else reach
        copies = counted(chosen.settings["replicas"], "replica")
        other = (
            f" Of the paper's networks, the best is {architecture.name}, with "
            f"{network.held_out.loss:.3g}."
        )
        return (
            f"Use structure={chosen.settings['structure']!r} on {copies}, as a fit with no options "
            f"does: the cheapest measurement that reaches {reach}.{other * (network is not chosen)}"
        )
    parts = [counted(architecture.replicas, "replica"), counted(architecture.ancillas, "ancilla")]
    output = ""
    if chosen.settings.get("output") == "affine":
        floors = next(row.floors for row in rows if row.architecture.name == architecture.name)
        is_known = floors and chosen.held_out.is_exact
        output = " with an affine output" + (
            f" of scale {floors['affine'].scale:.3g}" if is_known else ""
        )
    kind = "held-out" if isinstance(study, DataStudy) else "expected"
    reach = f"nearly the best {kind} error, with {chosen.held_out.loss:.3g}"
    if chosen.held_out.is_exact and not isinstance(study.readout, Vote):
        reach = f"an exact fit on {study.domain(architecture.replicas)}"
    name = f"{architecture.name} ({', '.join(parts)})"
    return f"Use {name}{output}: the fewest wires that reach {reach}."


def notes(
    study: Study,
    chosen: Candidate,
    degree: int | None,
    noise: float | None,
    rows: tuple[Row, ...],
    candidates: Candidates,
) -> Iterator[str]:
    if not isinstance(study, DataStudy):
        yield "Floors bound the expected loss over Haar-random pure states."
        return
    replicas = chosen.settings["replicas"]
    examined = sorted({row.architecture.replicas for row in rows if row.floors})
    scarce = [m for m in examined if not study.is_determined(m)]
    determined = [m for m in examined if m not in scarce and m >= replicas]
    if degree:
        yield f"The labels are a polynomial of degree {degree} in the density matrix."
    elif noise is not None and determined:
        yield (
            f"The labels are not a polynomial of degree {determined[-1]} or less, unless they are "
            f"noisy. What remains has standard deviation {noise:.2g}."
        )
    if (
        "structure" not in chosen.settings
        and replicas in examined
        and not (domain := study.domain(replicas)).startswith("all ")
    ):
        yield f"The verdict holds only on {domain}."
    if scarce:
        yield (
            f"From {counted(scarce[0], 'replica')} on there are too few samples "
            f"({study.task.n_distinct:,}, for {study.span(scarce[0]).dimension ** 2:,} unknowns): "
            "a zero floor there says only that the labels can be memorised. Go by held-out errors."
        )
    if candidates.constant_loss is not None:
        yield f"A constant has a held-out error of {candidates.constant_loss:.3g}."
    if candidates.limits and not chosen.held_out.is_exact:
        yield f"Limits keep these out of an automatic fit: {'; '.join(candidates.limits)}."
    if any(row.helstrom for row in rows):
        yield (
            "The Helstrom bound is the single-shot limit on these samples. Even random labels can "
            "score near 100% there, so judge by the held-out success beside it."
        )
