"""Why one circuit's loss has stalled, and what to change."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from qexpress.ansatz.ansatz import Ansatz, check_ansatz
from qexpress.ansatz.loops import check_one_output
from qexpress.ansatz.parameters import Parameters
from qexpress.circuits.architecture import Architecture
from qexpress.circuits.recurrent import RECURRENT, is_recurrent
from qexpress.circuits.task import Task, regression_task
from qexpress.inputs.labels import are_classes
from qexpress.models.base import Model
from qexpress.models.causes import Cause, Evidence
from qexpress.models.settings import Settings
from qexpress.models.trainability import Trainability, examine_training
from qexpress.report.ansatz import ansatz_fields, plot_ansatz
from qexpress.report.tables import fields_html, fields_text
from qexpress.states import haar
from qexpress.support.atomic import PathLike
from qexpress.support.errors import InputError
from qexpress.targets import Target
from qexpress.theory.ansatz_floor import AnsatzFloor, AnsatzStudy
from qexpress.theory.data_study import DataStudy
from qexpress.theory.problem import QUICK
from qexpress.training.circuit import require_room

TARGET_SAMPLES = 1000
FAINT = 0.005
"""Of a shot's variance: what the outputs of a random circuit on eight wires vary by."""


@dataclass(frozen=True, eq=False)
class AnsatzDiagnosis:
    """What `diagnose(..., ansatz=)` returns: why one circuit's loss stays high.

    Print it for the report. The guide "My own ansatz has stalled" shows it at work.

    Attributes:
        cause: "replicas", "spectrum", "gates", "layers", "plateau" or "optimizer"; or "noise", if
            nothing in the circuit would help.
        recommendation: The cause and what to change, in one sentence.
        cause_is_proved: Whether a proved floor shows it. If not, it is an estimate.
        missing: Pauli strings that the labels need and the circuit lacks, with wire 0 leftmost.
        floor: Proved, for this circuit and for any number of its layers.
        loss, parameters: Achieved, by the best of several starts.
        start_losses: Where each run ended, by its kind of start: "small" or "random" angles.
        model_loss: That of the fitted model, if one was passed.
        jacobian_rank: Estimated: in how many directions the parameters move the outputs.
        reachable_rank: In how many the Pauli strings of any depth do, if they could be listed.
        singular_values: Of that Jacobian, over the length of the observable's coefficients.
        gradient_variances: Estimated, of the loss's slope in each parameter at random parameters.
        loss_variance: Estimated, of the loss there.
        notes: Further causes, and what limits the verdict.
    """

    cause: str
    recommendation: str
    cause_is_proved: bool
    missing: tuple[str, ...]
    floor: AnsatzFloor
    loss: float
    parameters: Parameters
    start_losses: dict[str, list[float]]
    model_loss: float | None
    jacobian_rank: int
    reachable_rank: int | None
    singular_values: list[float]
    gradient_variances: list[float]
    loss_variance: float
    notes: tuple[str, ...]

    @property
    def gradient_variance(self) -> float:
        """The mean over the parameters."""
        return float(np.mean(self.gradient_variances))

    def to_dict(self) -> dict[str, Any]:
        """The attributes as a dictionary of plain values, which JSON can hold."""
        floor, ansatz = self.floor, check_ansatz(self.floor.ansatz)
        assert floor.any_depth is not None
        floors = {"spectral": floor.spectral_lower, "any_depth": floor.any_depth.lower}
        return vars(self) | {
            "architecture": floor.architecture.name,
            "output": floor.output,
            "variance": floor.variance,
            "floor": floors | {"lower": floor.lower},
            "parameters": ansatz.form.flattened(self.parameters).tolist(),
            "gradient_variance": self.gradient_variance,
            "missing": list(self.missing),
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        return fields_text(ansatz_fields(self.to_dict()), self.recommendation, *self.notes)

    def _repr_html_(self) -> str:
        return fields_html(ansatz_fields(self.to_dict()), self.recommendation, *self.notes)

    def plot(self, path: PathLike) -> None:
        """Draw the losses, the Jacobian's singular values and the gradients' variances.

        Args:
            path: A .png, .pdf or .svg file.

        Raises:
            InputError: The path has another suffix.
        """
        plot_ansatz(self.to_dict(), path)


def diagnose_ansatz(
    source: Any, labels: Any, sample_weight: Any, classify: bool | None, subject: Any
) -> AnsatzDiagnosis:
    """`subject` is an `Ansatz`, or an estimator with an ansatz or a built-in layout."""
    if isinstance(source, Target) and labels is None:
        states = haar(source.n_qubits, TARGET_SAMPLES, seed=0)
        source, labels = states, source(states)
    if labels is None or are_classes(labels, classify):
        raise InputError(
            "An ansatz is diagnosed on states with numbers as labels, or on a target. "
            "For two classes, pass -1 and +1."
        )
    task = regression_task(source, labels, sample_weight)
    check_one_output(task)
    ansatz, output, model_loss = _circuit_of(subject, task)
    require_room(ansatz.architecture(task.n_qubits), 1, "cpu")
    study = DataStudy(task, QUICK)
    bounds, training = AnsatzStudy(study, ansatz, output), examine_training(ansatz, task, output)
    floor, deepest = bounds.floor(), bounds.any_depth
    cause, *others = Evidence(study, bounds, floor, training, model_loss).causes()
    return AnsatzDiagnosis(
        cause=cause.name,
        recommendation=cause.sentence,
        cause_is_proved=cause.is_proved,
        missing=next((each.missing for each in (cause, *others) if each.missing), ()),
        floor=floor,
        loss=training.best.loss,
        parameters=ansatz.form.shaped(training.best.point.parameters),
        start_losses={"small": training.small_losses, "random": training.random_losses},
        model_loss=model_loss,
        jacobian_rank=training.rank,
        reachable_rank=int(np.linalg.matrix_rank(deepest.features)) if deepest else None,
        singular_values=training.singular_values.tolist(),
        gradient_variances=training.gradient_variances.tolist(),
        loss_variance=training.loss_variance,
        notes=tuple(_notes(task, floor, training, cause, others)),
    )


def _circuit_of(subject: Any, task: Task) -> tuple[Ansatz, str, float | None]:
    """The ansatz, its output, and its loss if it is a fitted model's."""
    if not isinstance(subject, Model):
        return check_ansatz(subject), "bare", None
    settings = Settings.checked(subject.get_params())
    is_fitted = hasattr(subject, "loss_")
    if settings.layout == RECURRENT or (is_fitted and is_recurrent(subject._result.measurement)):
        raise InputError(
            "A recurrent network cannot be diagnosed as an ansatz. Its fit already tries many "
            "starts and shapes: see its candidates_."
        )
    if not is_fitted:
        return _unfitted(settings, task.n_qubits), _one_wire(settings.output or "bare"), None
    if hasattr(subject, "classes_"):
        raise InputError(
            "A classifier cannot be diagnosed as an ansatz. Fit a regressor to -1 and +1."
        )
    output, loss = _one_wire(subject.output_), float(task.losses(subject.predict(task.states))[0])
    if settings.ansatz is not None:
        return settings.wired_ansatz.starting_at(subject.parameters_), output, loss
    architecture, depth = subject.network_.architecture, max(subject.depth_, 1)
    ansatz = Ansatz.from_layout(architecture.n_wires, depth, settings.layout, subject.readout_[0])
    return ansatz.on(architecture), output, loss


def _unfitted(settings: Settings, n_qubits: int) -> Ansatz:
    if settings.ansatz is not None:
        return settings.wired_ansatz
    if settings.depth is None:
        raise InputError("To diagnose a built-in layout, give the estimator a depth, or fit it.")
    architecture = Architecture(n_qubits, settings.replicas or 1, settings.ancillas or 0)
    readout = settings.readout[0] if settings.readout else None
    ansatz = Ansatz.from_layout(architecture.n_wires, settings.depth, settings.layout, readout)
    return ansatz.on(architecture.placed(settings.placement))


def _one_wire(output: str) -> str:
    if output not in ("bare", "affine"):
        raise InputError(
            "Only a model with output='bare' or 'affine' can be diagnosed as an ansatz."
        )
    return output


def _notes(
    task: Task, floor: AnsatzFloor, training: Trainability, cause: Cause, others: list[Cause]
) -> Iterator[str]:
    for other in others:
        if other.name != "noise":
            yield f"Also: {other.sentence[0].lower()}{other.sentence[1:]}"
    if training.output_variance < FAINT * floor.ansatz.norm**2 and cause.name != "plateau":
        yield "On a device this would be a barren plateau: the outputs hardly move."
    if training.rank >= training.n_samples:
        yield "The circuit can memorise this many samples, so judge it by a held-out loss."
    if training.n_samples < len(task):
        yield f"Runs and estimates took {training.n_samples:,} of the {len(task):,} samples."
    if floor.is_limited:
        yield "Part of the floors' proof is past its size limit, so they may be weak."
