"""One fit, from checked data and settings to its result."""

from dataclasses import replace
from typing import Any

import joblib
import numpy as np

from qexpress.circuits.network import Network
from qexpress.circuits.task import Task
from qexpress.hilbert.hermitian import adjoint
from qexpress.models.domain import Domain
from qexpress.models.fitted import Fitted
from qexpress.models.search import Outcome, search
from qexpress.models.settings import Settings
from qexpress.models.trainer import Trainer
from qexpress.support.arguments import check_integer
from qexpress.support.arrays import Index
from qexpress.support.errors import InputError
from qexpress.targets.base import Target
from qexpress.theory.data_study import DataStudy
from qexpress.theory.problem import QUICK
from qexpress.theory.study import Study, TargetStudy
from qexpress.training.gates import Point
from qexpress.training.journal import Journal


def fit(
    source: Task | Target,
    validation: Task | None,
    classes: Index | None,
    settings: Settings,
    journal: Journal,
) -> tuple[Fitted, str | None]:
    """The result, and a warning if training fell short."""
    study = study_of(source)
    shape = study.n_qubits, len(study.table)
    if validation is not None and (validation.n_qubits, len(validation.labels)) != shape:
        raise InputError("validation must have as many qubits and outputs as the training data.")
    outcome = search(Trainer(study, settings, journal, validation))
    return _fitted(outcome, study, journal.seed, classes), outcome.shortfall(
        study.variance, settings
    )


def study_of(source: Task | Target) -> Study:
    return DataStudy(source, QUICK) if isinstance(source, Task) else TargetStudy(source, QUICK)


def fingerprint(settings: Settings, seed: int | None, *sources: Task | Target | None) -> str:
    """Of all that a resumed fit must share with the one that it continues."""
    contents = [_contents(source) for source in sources]
    return str(joblib.hash((repr(replace(settings, time_limit=None)), seed, contents)))


def _contents(source: Task | Target | None) -> Any:
    if isinstance(source, Task):
        return source.factors, source.labels, source.weights, source.n_classes
    return None if source is None else source.symmetric_operator()


def seed_from(random_state: Any) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    return check_integer("random_state", random_state, 0)


def _fitted(outcome: Outcome, study: Study, seed: int, classes: Index | None) -> Fitted:
    trial = outcome.trial
    circuit, point, n_classes = trial.shape.circuit, trial.point, study.n_classes
    # Many small rotations leave a gate slightly off unitary. One Newton step puts it back.
    gates = point.gates @ (1.5 * np.eye(4) - 0.5 * adjoint(point.gates) @ point.gates)
    if n_classes:
        point = Point(gates, np.ones(n_classes), np.zeros(n_classes))
    network = Network(
        circuit.architecture,
        circuit.layout.untied(),
        gates[circuit.ties],
        point.scale,
        point.shift,
        n_classes,
    )
    history = np.array(trial.records or [(trial.loss,)])
    is_real = isinstance(study, DataStudy) and study.task.is_real
    return Fitted(
        network=network,
        domain=Domain(study.span(circuit.architecture.replicas), is_real),
        depth=trial.shape.depth,
        output=trial.shape.output,
        loss=trial.loss,
        history=history,
        held_out=float(history[-1, 1]) if history.shape[1] > 1 else outcome.held_out,
        optimizer=trial.optimizer,
        stop=trial.stop,
        seed=seed,
        classes=classes,
    )
