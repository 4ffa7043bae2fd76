"""Before training: what each architecture can reach, and which one to take."""

from dataclasses import dataclass, field, replace
from math import sqrt
from typing import TYPE_CHECKING, Any, overload

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.readouts import Vote
from qexpress.circuits.task import classification_task
from qexpress.inputs.labels import are_classes
from qexpress.models.advice import least_error
from qexpress.models.architecture_rows import Row, architecture_rows, unexamined_rows
from qexpress.models.candidates import Candidates
from qexpress.models.diagnosis_words import notes, recommendation
from qexpress.models.selection.constant import CONSTANT
from qexpress.models.selection.known import known_structures
from qexpress.models.selection.search import Search
from qexpress.models.selection.steps import Selection
from qexpress.models.settings import Settings
from qexpress.models.shot_floors import ShotFloors
from qexpress.models.structure_rows import StructureRow, structure_rows
from qexpress.report.diagnosis import diagnosis_html, diagnosis_text, plot_diagnosis
from qexpress.states import haar
from qexpress.support.arguments import check_shots
from qexpress.support.atomic import PathLike
from qexpress.support.errors import InputError
from qexpress.support.threads import own_threads
from qexpress.support.words import counted
from qexpress.targets import Target
from qexpress.theory.data_study import DataStudy
from qexpress.theory.floors import make_study
from qexpress.theory.problem import QUICK
from qexpress.theory.study import Study

if TYPE_CHECKING:
    from qexpress.ansatz.ansatz import Ansatz
    from qexpress.models.ansatz_diagnosis import AnsatzDiagnosis
    from qexpress.models.base import Model

# Enough to determine an operator on four replicas of two qubits, or on two of three.
FUNCTION_SAMPLES = 2500


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """What `diagnose` returns: the floors of each architecture, and which one to take.

    Print it for the table; index it by an architecture's name for that `Row`.

    Attributes:
        rows: One for each architecture, with its floors.
        recommended: The name of the architecture to take, such as "D+A". If none on the whole
            state beats a constant, it is that of a structure's terms. None if none was examined.
        settings: The best choice, which may be a structure, as keyword arguments for an estimator.
        recommendation: The same, in a sentence.
        degree: That of the labels in the density matrix, or None if no examined one is exact.
        noise: The estimated standard deviation of what no examined architecture explains.
        notes: What limits these verdicts.
        candidates: Those that `fit` would compare, before it builds any circuit.
        shot_floors: If shots were given: by number of replicas, the least error that they allow.
        structures: The best candidate of each structure that was examined, with its floor.
        variance: The labels' variance, if it is known.

    Example:
        >>> import qexpress as qx
        >>> diagnosis = qx.diagnose(qx.targets.Observable("Z"))
        >>> diagnosis.degree, diagnosis.to_dict()["recommended"]
        (1, 'S')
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
    structures: tuple[StructureRow, ...] = ()

    def __getitem__(self, name: str) -> Row:
        return {row.architecture.name: row for row in self.rows}[name]

    def to_dict(self) -> dict[str, Any]:
        """The attributes as a dictionary of plain values, which JSON can hold."""
        return vars(self) | {
            "rows": [row.to_dict() for row in self.rows],
            "structures": [row.to_dict() for row in self.structures],
            "notes": list(self.notes),
            "candidates": self.candidates.to_dicts(),
            "shot_floors": [each.to_dict() for each in self.shot_floors.values()],
        }

    def __repr__(self) -> str:
        return diagnosis_text(self.to_dict())

    def _repr_html_(self) -> str:
        return diagnosis_html(self.to_dict())

    def plot(self, path: PathLike) -> None:
        """Draw each architecture's floors, and any shot floors.

        Args:
            path: A .png, .pdf or .svg file.

        Raises:
            InputError: The path has another suffix.
        """
        plot_diagnosis(self.to_dict(), path)


@overload
def diagnose(
    source: Any, labels: Any = None, *, ansatz: None = None, **options: Any
) -> Diagnosis: ...
@overload
def diagnose(
    source: Any, labels: Any = None, *, ansatz: "Ansatz | Model", **options: Any
) -> "AnsatzDiagnosis": ...
@own_threads()  # type: ignore[misc]
def diagnose(
    source: Any,
    labels: Any = None,
    *,
    sample_weight: Any = None,
    classify: bool | None = None,
    shots: int | None = None,
    ansatz: "Ansatz | Model | None" = None,
) -> "Diagnosis | AnsatzDiagnosis":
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

    Example:
        >>> import qexpress as qx
        >>> qx.diagnose(qx.targets.RenyiMoment(n_qubits=2, order=2, subsystem=[0])).recommended
        'D+A'
    """
    shots = None if shots is None else check_shots(shots)
    if ansatz is not None:
        if shots:
            raise InputError("An ansatz is diagnosed on exact expectations. Leave shots out.")
        # It needs scikit-learn, which takes longer to import than a small diagnosis does to run.
        from qexpress.models.ansatz_diagnosis import diagnose_ansatz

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
    search = Search(study)
    is_wide_target = isinstance(source, Target) and not study.fits_limits(1)
    if is_wide_target and not known_structures(search, source):
        sentence = "Every architecture is past the size limit for floors. Diagnose samples instead."
        return Diagnosis(
            unexamined_rows(study), None, {}, sentence, None, None, None, (), Candidates()
        )
    diagnosis = _diagnosis(search)
    return _for_shots(diagnosis, study, shots) if shots else diagnosis


def _diagnosis(search: Search) -> Diagnosis:
    study, selection = search.study, Selection(search)
    chosen = selection.recommend()
    replicas = chosen.settings["replicas"]
    network = chosen
    if "structure" in chosen.settings and selection.whole:
        network = Selection(Search(study, Settings(structure="whole"))).recommend()
        network = chosen if network.name == CONSTANT else network
    architecture = Architecture(1, network.settings["replicas"], network.settings["ancillas"])
    rows = architecture_rows(search, selection, architecture.replicas) if selection.whole else ()
    degree = noise = None
    if not isinstance(study.readout, Vote):
        if chosen.held_out.is_exact:
            fewer = range(1, replicas) if rows else ()
            degree = next((m for m in fewer if study.error(m).is_exact), replicas)
        if isinstance(study, DataStudy):
            whole = [least_error(study, replicas)] if rows else []
            noise = sqrt(min([chosen.held_out, *whole], key=lambda each: each.error).noise)
    candidates = Candidates.of(selection.candidates, chosen)
    return Diagnosis(
        rows=rows,
        recommended=architecture.name,
        settings={} if chosen.name == CONSTANT else chosen.settings,
        recommendation=recommendation(study, chosen, network, rows),
        degree=degree,
        noise=noise,
        variance=study.variance if rows or isinstance(study, DataStudy) else None,
        notes=tuple(notes(study, chosen, degree, noise, rows, candidates)),
        candidates=candidates,
        structures=structure_rows(selection),
    )


def _for_shots(diagnosis: Diagnosis, study: Study, shots: int) -> Diagnosis:
    """With its shot floors, and the table that a fit for this many shots would choose."""
    if not diagnosis.rows:
        raise InputError(
            "A shot floor is about the whole state, and these states are too wide for one. Leave "
            "shots out here; an estimator still takes it."
        )
    examined = sorted({row.architecture.replicas for row in diagnosis.rows if row.floors})
    settings = Settings(output="table", structure="whole", shots=shots)
    selection = Selection(Search(study.with_shots(shots), settings))
    chosen = selection.recommend()
    replicas = chosen.settings.get("replicas", 1)
    sentence = (
        f"For {shots:,} shots, use {counted(replicas, 'replica')} and a table: the expected error "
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
