"""Before training: what each architecture can reach, and which one to take."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.task import classification_task
from qexpress.inputs.labels import are_classes
from qexpress.models.candidates import Choice, best_choice, examine
from qexpress.report.diagnosis import diagnosis_html, diagnosis_text, plot_diagnosis
from qexpress.states import haar
from qexpress.support.atomic import PathLike
from qexpress.support.threads import own_threads
from qexpress.targets import Target
from qexpress.theory.dimensions import rule_holds
from qexpress.theory.floors import OUTPUTS, Floor, find_floor
from qexpress.theory.heldout import EXACT
from qexpress.theory.problem import QUICK
from qexpress.theory.reachable import count_pinned
from qexpress.theory.study import USUAL_REPLICAS, DataStudy, Study, TargetStudy, make_study

# Enough to determine an operator on four replicas of two qubits, or on two of three.
FUNCTION_SAMPLES = 2500


@dataclass(frozen=True, eq=False)
class Row:
    """One architecture. Past the size limits it is not examined, and has no floors.

    Attributes:
        span: The dimension d0 of the inputs' span.
        floors: By output, "bare" and "affine".
        held_out: By output: the error, on a fifth of the samples, of the best fit to the rest.
        helstrom: For two classes, the best single-shot success on these samples, and the held-out
            success of such a measurement.
    """

    architecture: Architecture
    span: int | None
    floors: dict[str, Floor]
    held_out: dict[str, float]
    remedy: str
    helstrom: tuple[float, float] | None = None

    def to_dict(self) -> dict[str, Any]:
        architecture = self.architecture
        fields = ("lower", "upper", "expressible", "obstruction", "scale", "domain")
        return {
            "architecture": architecture.name,
            "replicas": architecture.replicas,
            "ancillas": architecture.ancillas,
            "wires": architecture.n_wires,
            "examined": bool(self.floors),
            "span": self.span,
            "rule_holds": None
            if self.span is None
            else rule_holds(self.span, architecture.n_wires),
            "floors": {
                output: {name: getattr(floor, name) for name in fields}
                | {"held_out": self.held_out.get(output)}
                for output, floor in self.floors.items()
            },
            "remedy": self.remedy,
            "helstrom": self.helstrom
            and dict(zip(("bound", "held_out"), self.helstrom, strict=True)),
        }


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """Print it for the table; index it by an architecture's name for that `Row`.

    Attributes:
        recommended: The name of the architecture to take, such as "D+A". None if none was examined.
        settings: That choice as keyword arguments for an estimator.
        recommendation: The same, in a sentence.
        degree: That of the labels in the density matrix, or None if no examined one is exact.
        noise: The estimated standard deviation of what no examined architecture explains.
        notes: What limits these verdicts.
    """

    rows: tuple[Row, ...]
    recommended: str | None
    settings: dict[str, Any]
    recommendation: str
    degree: int | None
    noise: float | None
    variance: float
    notes: tuple[str, ...]

    def __getitem__(self, name: str) -> Row:
        return {row.architecture.name: row for row in self.rows}[name]

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "rows": [row.to_dict() for row in self.rows],
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        return diagnosis_text(self.to_dict())

    def _repr_html_(self) -> str:
        return diagnosis_html(self.to_dict())

    def plot(self, path: PathLike) -> None:
        """Draw each architecture's floors to a .png, .pdf or .svg file."""
        plot_diagnosis(self.to_dict(), path)


@own_threads()
def diagnose(
    source: Any, labels: Any = None, *, sample_weight: Any = None, classify: bool | None = None
) -> Diagnosis:
    """The floor of every architecture, what sets it, and a recommendation.

    Args:
        source: A target, which is examined over Haar-random pure states; or states. A `Function`
            has no operator, so it is examined on a sample of such states.
        labels: With states: numbers, one column for each output; or classes.
        classify: Whether the labels are classes. By default they are if they are not numbers.

    >>> import qexpress as qx
    >>> qx.diagnose(qx.targets.RenyiMoment(n_qubits=2, order=2, subsystem=[0])).recommended
    'D+A'
    """
    if isinstance(source, Target) and source.degree is None and labels is None:
        states = haar(source.n_qubits, FUNCTION_SAMPLES, seed=0)
        source, labels = states, source(states)
    if labels is not None and are_classes(labels, classify):
        study: Study = DataStudy(classification_task(source, labels, sample_weight)[0], QUICK)
    else:
        study = make_study(source, labels, sample_weight, QUICK)
    n_readout = study.n_readout
    architectures = [
        Architecture(study.n_qubits, replicas, ancillas)
        for replicas in _replica_counts(study)
        for ancillas in range(max(0, n_readout - replicas * study.n_qubits), n_readout + 1)
    ]
    examined = [a for a in architectures if study.is_worth_examining(a.replicas)]
    rows = tuple(
        _row(study, a) if a in examined else Row(a, None, {}, {}, "") for a in architectures
    )
    if not examined:
        sentence = "Every architecture is past the size limit for floors; fit chooses by training."
        return Diagnosis(rows, None, {}, sentence, None, None, study.variance, ())
    by_width = sorted(examined, key=lambda architecture: architecture.n_wires)
    choice = best_choice(examine(study, by_width, "bare" if study.n_classes else None))
    architecture = choice.architecture
    settings = {
        "replicas": architecture.replicas,
        "ancillas": architecture.ancillas,
        "output": choice.output,
    }
    noise = estimate_noise(study, architecture.replicas)
    return Diagnosis(
        rows=rows,
        recommended=architecture.name,
        settings=settings,
        recommendation=_sentence(study, choice),
        degree=_degree(study, choice),
        noise=None if noise is None else float(np.sqrt(noise)),
        variance=study.variance,
        notes=_notes(study, choice, noise, max(a.replicas for a in examined)),
    )


def _replica_counts(study: Study) -> range:
    """The paper's three, and more while they are needed and affordable."""
    most = USUAL_REPLICAS
    while (
        most < study.max_replicas
        and study.is_worth_examining(most + 1)
        and not study.unconstrained_error(most).is_exact
    ):
        most += 1
    return range(1, most + 1)


def _row(study: Study, architecture: Architecture) -> Row:
    replicas, n_wires = architecture.replicas, architecture.n_wires
    outputs = ("bare",) if study.n_classes else OUTPUTS
    floors = {output: find_floor(study, architecture, output) for output in outputs}
    held_out, helstrom = {}, None
    if isinstance(study, DataStudy):
        held_out = {output: study.held_out(replicas, n_wires, output).loss for output in outputs}
        helstrom = study.helstrom(replicas) if study.n_classes == 2 else None
    span = study.span(replicas).dimension
    return Row(
        architecture, span, floors, held_out, remedy(floors["bare"], study.n_classes), helstrom
    )


def remedy(floor: Floor, n_classes: int) -> str:
    """What lifts a floor's obstruction."""
    affine = f"an affine output (scale {floor.scale:.3g})"
    if count_pinned(floor.architecture.n_wires, floor.certificate.span.dimension) > 1:
        affine += " and an ancilla"
    remedies = {
        "degree": "more replicas",
        "spectrum": "an ancilla",
        "norm": "more replicas may help" if n_classes else affine,
        "incompatible": "more replicas may help"
        if n_classes
        else "an affine output, or more replicas",
    }
    return remedies.get(floor.obstruction or "", "")


def estimate_noise(study: Study, replicas: int) -> float | None:
    """The labels' variance that neither this many replicas nor more explain, if samples tell it."""
    if not isinstance(study, DataStudy) or study.n_classes:
        return None
    while study.needs_more_replicas(replicas):
        replicas += 1
    return study.problem(replicas).unexplained_variance


def _sentence(study: Study, choice: Choice) -> str:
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


def _degree(study: Study, choice: Choice) -> int | None:
    counts = range(1, choice.architecture.replicas + 1) if choice.held_out.is_exact else ()
    return next((m for m in counts if study.unconstrained_error(m).is_exact), None)


def _notes(study: Study, choice: Choice, noise: float | None, most: int) -> tuple[str, ...]:
    if not isinstance(study, DataStudy):
        return ("Floors bound the expected loss over Haar-random pure states.",)
    replicas, notes = choice.architecture.replicas, []
    if degree := _degree(study, choice):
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
