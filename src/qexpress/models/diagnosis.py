"""Before training: what each architecture can reach, and which one to take."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, overload

import numpy as np

from qexpress.ansatz.ansatz import Ansatz
from qexpress.circuits.architecture import Architecture
from qexpress.circuits.readouts import Vote
from qexpress.circuits.task import classification_task
from qexpress.inputs.labels import are_classes
from qexpress.models.advice import least_error, noise_variance, remedy
from qexpress.models.ansatz_diagnosis import AnsatzDiagnosis, diagnose_ansatz
from qexpress.models.base import Model
from qexpress.models.candidates import Candidates
from qexpress.models.selection.candidate import Candidate
from qexpress.models.selection.constant import CONSTANT
from qexpress.models.selection.search import Search
from qexpress.models.selection.steps import Selection
from qexpress.models.selection.whole import WholeStateCandidates
from qexpress.models.settings import Settings
from qexpress.models.shot_floors import ShotFloors
from qexpress.report.diagnosis import diagnosis_html, diagnosis_text, plot_diagnosis
from qexpress.states import haar
from qexpress.support.atomic import PathLike
from qexpress.support.errors import InputError
from qexpress.support.threads import own_threads
from qexpress.targets import Target
from qexpress.theory.data_study import DataStudy
from qexpress.theory.dimensions import rule_holds
from qexpress.theory.floors import OUTPUTS, Floor, check_floor_shots, find_floor, make_study
from qexpress.theory.landscape import ANY_WIDTH
from qexpress.theory.problem import QUICK
from qexpress.theory.study import USUAL_REPLICAS, Study

# Enough to determine an operator on four replicas of two qubits, or on two of three.
FUNCTION_SAMPLES = 2500


@dataclass(frozen=True, eq=False)
class Row:
    """One architecture. Past the size limits it is not examined, and has no floors.

    Attributes:
        span: The dimension d0 of the inputs' span.
        floors: By output, "bare", "affine" and "table".
        held_out: By output: the cross-validated loss; for classes, the share of mistakes.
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
        architecture, helstrom = self.architecture, self.helstrom
        fields = (
            "lower",
            "upper",
            "expressible",
            "obstruction",
            "obstruction_is_proved",
            "scale",
            "domain",
        )
        return {
            "architecture": architecture.name,
            "replicas": architecture.replicas,
            "ancillas": architecture.ancillas,
            "wires": architecture.n_wires,
            "examined": bool(self.floors),
            "span": self.span,
            "rule_holds": self.span and rule_holds(self.span, architecture.n_wires),
            "floors": {
                output: {name: getattr(floor, name) for name in fields}
                | {"held_out": self.held_out.get(output)}
                for output, floor in self.floors.items()
            },
            "remedy": self.remedy,
            "helstrom": helstrom and {"bound": helstrom[0], "held_out": helstrom[1]},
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
        candidates: Those that `fit` would compare, before it builds any circuit.
        shot_floors: If shots were given: by number of replicas, the least error that they allow.
    """

    rows: tuple[Row, ...]
    recommended: str | None
    settings: dict[str, Any]
    recommendation: str
    degree: int | None
    noise: float | None
    variance: float | None
    notes: tuple[str, ...]
    candidates: Candidates
    shot_floors: dict[int, ShotFloors] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Row:
        return {row.architecture.name: row for row in self.rows}[name]

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "rows": [row.to_dict() for row in self.rows],
            "notes": list(self.notes),
            "candidates": self.candidates.to_dicts(),
            "shot_floors": [each.to_dict() for each in self.shot_floors.values()],
        }

    def __repr__(self) -> str:
        return diagnosis_text(self.to_dict())

    def _repr_html_(self) -> str:
        return diagnosis_html(self.to_dict())

    def plot(self, path: PathLike) -> None:
        """Draw each architecture's floors, and any shot floors, to a .png, .pdf or .svg file."""
        plot_diagnosis(self.to_dict(), path)


@overload
def diagnose(
    source: Any, labels: Any = None, *, ansatz: None = None, **options: Any
) -> Diagnosis: ...
@overload
def diagnose(
    source: Any, labels: Any = None, *, ansatz: Ansatz | Model, **options: Any
) -> AnsatzDiagnosis: ...
@own_threads()  # type: ignore[misc]
def diagnose(
    source: Any,
    labels: Any = None,
    *,
    sample_weight: Any = None,
    classify: bool | None = None,
    shots: int | None = None,
    ansatz: Ansatz | Model | None = None,
) -> Diagnosis | AnsatzDiagnosis:
    """The floor of every architecture, what sets it, and a recommendation.

    Args:
        source: A target, which is examined over Haar-random pure states; or states. A `Function`
            has no operator, so it is examined on a sample of such states.
        labels: With states: numbers, one column for each output; or classes.
        sample_weight: (N,) weights of the states.
        classify: Whether the labels are classes. By default they are if they are not numbers.
        shots: How many each state will get. The diagnosis then has the least error of any
            measurement on each number of replicas, and recommends for that many shots.
        ansatz: For an `AnsatzDiagnosis` of what holds one circuit's loss up: an `Ansatz`, a fitted
            regressor, or an unfitted one with an ansatz or a depth.

    Returns:
        A `Diagnosis`, which prints as a table.

    Raises:
        InputError: If `shots` is given for classes.

    >>> import qexpress as qx
    >>> qx.diagnose(qx.targets.RenyiMoment(n_qubits=2, order=2, subsystem=[0])).recommended
    'D+A'
    """
    shots = check_floor_shots(shots)
    if ansatz is not None:
        if shots:
            raise InputError("An ansatz is diagnosed on exact expectations. Leave shots out.")
        return diagnose_ansatz(source, labels, sample_weight, classify, ansatz)
    if isinstance(source, Target) and source.degree is None and labels is None:
        states = haar(source.n_qubits, FUNCTION_SAMPLES, seed=0)
        source, labels = states, source(states)
    if labels is not None and are_classes(labels, classify):
        if shots:
            raise InputError(
                "A shot floor bounds a squared error, and these labels are classes. Leave shots "
                "out; for two classes the diagnosis gives the best success of a single shot."
            )
        study: Study = DataStudy(classification_task(source, labels, sample_weight)[0], QUICK)
    else:
        study = make_study(source, labels, sample_weight, QUICK)
    if isinstance(source, Target) and not study.fits_limits(1):
        rows = tuple(Row(each, None, {}, {}, "") for each in _architectures(study, USUAL_REPLICAS))
        sentence = "Every architecture is past the size limit for floors. Diagnose samples instead."
        return Diagnosis(rows, None, {}, sentence, None, None, None, (), Candidates())
    selection = Selection(search := Search(study))
    chosen = selection.recommend()
    architecture = Architecture(
        study.n_qubits, chosen.settings["replicas"], chosen.settings["ancillas"]
    )
    most = max(USUAL_REPLICAS, architecture.replicas)
    while study.is_worth_examining(most + 1) and not study.error(most).is_exact:
        most += 1
        if most >= study.max_replicas:
            break
    families = {m: WholeStateCandidates(search, m, [], None) for m in range(1, most + 1)}
    families |= selection.whole
    rows = tuple(_row(study, each, families[each.replicas]) for each in _architectures(study, most))
    counts = range(1, architecture.replicas + 1) if chosen.held_out.is_exact else ()
    is_law = not isinstance(study.readout, Vote)
    degree = next((m for m in counts if is_law and study.error(m).is_exact), None)
    noise = noise_variance(study, architecture.replicas)
    candidates = Candidates.of(selection.candidates, chosen)
    diagnosis = Diagnosis(
        rows=rows,
        recommended=architecture.name,
        settings={} if chosen.name == CONSTANT else chosen.settings,
        recommendation=_recommendation(study, chosen, architecture, rows),
        degree=degree,
        noise=None if noise is None else float(np.sqrt(noise)),
        variance=study.variance,
        notes=tuple(_notes(study, architecture.replicas, degree, rows, candidates)),
        candidates=candidates,
    )
    return _for_shots(diagnosis, study, shots) if shots else diagnosis


def _for_shots(diagnosis: Diagnosis, study: Study, shots: int) -> Diagnosis:
    """With its shot floors, and the table that a fit for this many shots would choose."""
    examined = sorted({row.architecture.replicas for row in diagnosis.rows if row.floors})
    settings = Settings(output="table", structure="whole", shots=shots)
    selection = Selection(Search(study.with_shots(shots), settings))
    chosen = selection.recommend()
    replicas = chosen.settings.get("replicas", 1)
    sentence = (
        f"For {shots:,} shots, use {_plural(replicas, 'replica')} and a table: the expected error "
        f"on new states is {chosen.held_out.loss:.3g}, from {replicas * shots:,} copies of each."
    )
    if chosen.name == CONSTANT:
        sentence = f"With {shots:,} shots, no candidate beats a constant."
    return replace(
        diagnosis,
        recommended=Architecture(study.n_qubits, replicas, 0).name,
        settings=({} if chosen.name == CONSTANT else chosen.settings) | {"shots": shots},
        recommendation=sentence,
        candidates=Candidates.of(selection.candidates, chosen),
        shot_floors={m: ShotFloors.of(study, m, shots) for m in examined},
    )


def _architectures(study: Study, most: int) -> list[Architecture]:
    n_readout = study.readout.n_wires
    return [
        Architecture(study.n_qubits, replicas, ancillas)
        for replicas in range(1, most + 1)
        for ancillas in range(max(0, n_readout - replicas * study.n_qubits), n_readout + 1)
    ]


def _row(study: Study, architecture: Architecture, family: WholeStateCandidates) -> Row:
    replicas, is_vote = architecture.replicas, isinstance(study.readout, Vote)
    if not study.is_worth_examining(replicas):
        return Row(architecture, None, {}, {}, "")
    outputs = ("bare",) if is_vote else (*OUTPUTS, "table")
    floors = {output: find_floor(study, architecture, output) for output in outputs}
    held_out, helstrom = {}, None
    if isinstance(study, DataStudy):
        error = study.error(replicas)
        for output, floor in floors.items():
            if error.is_exact and not is_vote:
                held_out[output] = error.loss + floor.upper
            elif output == "table":
                free = study.landscape(replicas).best(ANY_WIDTH, output)
                held_out[output] = error.loss + max(floor.upper - free.loss, 0.0)
            elif plan := family.plan(architecture, output):
                held_out[output] = plan.held_out.loss
            elif is_vote or output == "affine":
                held_out[output] = error.loss
        helstrom = study.helstrom(replicas) if len(study.readout.values) == 2 and is_vote else None
    span = study.span(replicas).dimension
    return Row(architecture, span, floors, held_out, remedy(floors["bare"], study), helstrom)


def _recommendation(
    study: Study, chosen: Candidate, architecture: Architecture, rows: tuple[Row, ...]
) -> str:
    if chosen.name == CONSTANT and not chosen.held_out.is_exact:
        return (
            f"No candidate beats a constant, whose held-out error is {chosen.held_out.loss:.3g}. "
            "Add samples, or check the labels."
        )
    parts = [_plural(architecture.replicas, "replica"), _plural(architecture.ancillas, "ancilla")]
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


def _plural(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'s' * (count > 1)}"


def _notes(
    study: Study, replicas: int, degree: int | None, rows: tuple[Row, ...], candidates: Candidates
) -> Iterator[str]:
    if not isinstance(study, DataStudy):
        yield "Floors bound the expected loss over Haar-random pure states."
        return
    examined = sorted({row.architecture.replicas for row in rows if row.floors})
    scarce = [m for m in examined if not study.is_determined(m)]
    if degree:
        yield f"The labels are a polynomial of degree {degree} in the density matrix."
    elif not isinstance(study.readout, Vote) and examined:
        spread = np.sqrt(least_error(study, replicas).noise)
        if determined := [m for m in examined if m not in scarce and m >= replicas]:
            yield (
                f"The labels are not a polynomial of degree {determined[-1]} or less, unless they "
                f"are noisy. What remains has standard deviation {spread:.2g}."
            )
    if (
        examined
        and replicas in examined
        and not (domain := study.domain(replicas)).startswith("all ")
    ):
        yield f"The verdict holds only on {domain}."
    if scarce:
        yield (
            f"From {_plural(scarce[0], 'replica')} on there are too few samples "
            f"({study.task.n_distinct:,}, for {study.span(scarce[0]).dimension ** 2:,} unknowns): "
            "a zero floor there says only that the labels can be memorised. Go by held-out errors."
        )
    if candidates.constant_loss is not None:
        yield f"A constant has a held-out error of {candidates.constant_loss:.3g}."
    if candidates.limits and not study.error(replicas).is_exact:
        yield f"Limits keep these out of an automatic fit: {'; '.join(candidates.limits)}."
    if any(row.helstrom for row in rows):
        yield (
            "The Helstrom bound is the single-shot limit on these samples. Even random labels can "
            "score near 100% there, so judge by the held-out success beside it."
        )
