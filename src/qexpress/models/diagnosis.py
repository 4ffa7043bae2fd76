"""Before training: what each architecture can reach, and which one to take."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.task import classification_task
from qexpress.inputs.labels import are_classes
from qexpress.models.advice import caveats, estimate_noise, exact_degree, recommendation, remedy
from qexpress.models.candidates import best_choice, examine
from qexpress.report.diagnosis import diagnosis_html, diagnosis_text, plot_diagnosis
from qexpress.states import haar
from qexpress.support.atomic import PathLike
from qexpress.support.threads import own_threads
from qexpress.targets import Target
from qexpress.theory.data_study import DataStudy
from qexpress.theory.dimensions import rule_holds
from qexpress.theory.floors import OUTPUTS, Floor, find_floor, make_study
from qexpress.theory.problem import QUICK
from qexpress.theory.study import USUAL_REPLICAS, Study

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
    """

    rows: tuple[Row, ...]
    recommended: str | None
    settings: dict[str, Any]
    recommendation: str
    degree: int | None
    noise: float | None
    variance: float | None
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
        return Diagnosis(rows, None, {}, sentence, None, None, None, ())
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
        recommendation=recommendation(study, choice),
        degree=exact_degree(study, choice),
        noise=None if noise is None else float(np.sqrt(noise)),
        variance=study.variance,
        notes=caveats(study, choice, noise, max(a.replicas for a in examined)),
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
