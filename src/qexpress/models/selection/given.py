"""Candidates for a circuit that the user brings."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from qexpress.ansatz.loops import check_one_output
from qexpress.ansatz.observed import ObservedCircuit
from qexpress.ansatz.residuals import GRADIENTS_PER_STEP, SampleResiduals
from qexpress.ansatz.starts import prefers_levenberg, starts
from qexpress.circuits.readouts import Affine
from qexpress.circuits.task import ClassTask, Task
from qexpress.learning.heldout import UNKNOWN, HeldOut
from qexpress.learning.learn import baseline
from qexpress.learning.margin import MODEL_SHARE
from qexpress.models.selection.candidate import Built, Candidate, Stage
from qexpress.models.selection.constant import CONSTANT
from qexpress.models.selection.search import Search
from qexpress.support.errors import InputError
from qexpress.support.tolerances import ROUNDING_LOSS
from qexpress.training.circuit import Point, require_room
from qexpress.training.cost import CALL_OVERHEAD
from qexpress.training.levenberg import LevenbergMarquardt
from qexpress.training.objectives import Average, Loss
from qexpress.training.prediction import measure
from qexpress.training.run import Run, Stop
from qexpress.training.train import Start, train

MAX_STARTS = 12
AGREEING_STARTS, AGREEMENT = 4, 1e-3
"""The search ends once this many starts have reached the least loss, to this share of it."""
MIN_STEPS = 200
"""Even past the budget: there is no smaller circuit to fall back on."""
MIN_GAIN = 0.005
MIN_SAMPLES_TO_SPARE = 20
LOGISTIC_PENALTY = 0.01
"""It keeps the probabilities finite where the classes separate."""


def given_circuit_candidates(search: Search) -> list[Candidate] | None:
    """The whole field of candidates, or None if the settings name no such circuit."""
    if search.settings.ansatz is None:
        return None
    circuit, task = given_circuit(search, search.task), search.task
    name = f"{circuit.architecture.name} {circuit.readout.name}, the given ansatz"
    listed = Candidate(name, (0,), held_out=UNKNOWN, is_judged=False)
    candidates = [replace(listed, advance=lambda: [_trained(search, circuit, listed)])]
    if task is None:
        return candidates
    limit = "the settings ask for a trained circuit"
    return [Candidate(CONSTANT, (-1,), Stage.BUILT, baseline(task), limit=limit), *candidates]


def given_circuit(search: Search, task: Task | None) -> ObservedCircuit:
    settings, n_qubits = search.settings, search.study.n_qubits
    source = settings.wired_ansatz
    require_room(source.architecture(n_qubits), 1, settings.device)
    if task is not None:
        check_one_output(task)
    elif settings.optimizer == "lm":
        raise InputError("optimizer='lm' needs samples to train an ansatz. Use 'lbfgs' or 'adam'.")
    if isinstance(task, ClassTask):
        return _Scoring.running(source, n_qubits, "affine", device=settings.device, task=task)
    output = settings.output or "bare"
    return ObservedCircuit.running(source, n_qubits, output, device=settings.device)


@dataclass(frozen=True, eq=False)
class _Scoring(ObservedCircuit):
    """For two classes. A logistic regression on the expectation gives the second's score."""

    task: ClassTask = field(kw_only=True)

    def affine_map(self, point: Point) -> Affine:
        from sklearn.linear_model import LogisticRegression

        task, scale, shift = self.task, 0.0, 2.0 * self.task.classes[0] - 1
        if np.ptp(task.classes):
            outputs = SampleResiduals(self, task).expectations(point.parameters)
            mean, spread = outputs.mean(), max(outputs.std(), 1e-9 * self.source.norm)
            logistic = LogisticRegression(C=1 / LOGISTIC_PENALTY).fit(
                (outputs[:, None] - mean) / spread, task.classes, len(task) * task.weights
            )
            scale = logistic.coef_.item() / spread
            shift = logistic.intercept_.item() - scale * mean
        return Affine(np.array([0.0, scale]), np.array([0.0, shift]))


def _trained(search: Search, circuit: ObservedCircuit, listed: Candidate) -> Candidate:
    """With samples to spare, the starts compete on four fifths, and the winner then takes all."""
    task, settings, replicas = search.task, search.settings, circuit.architecture.replicas
    assert settings.ansatz is not None
    own = settings.ansatz.start
    if task is None or task.n_distinct < MIN_SAMPLES_TO_SPARE:
        data = task or search.study.landscape(replicas).problem
        run, _ = best_run(search, circuit, data, starts(circuit, data, own))
        if task is None:
            unit = search.study.variance
            exact = HeldOut(run.loss, run.loss / unit, run.loss / unit, unit)
            listed = replace(listed, held_out=exact, is_judged=True)
        return replace(listed, stage=Stage.BUILT, built=Built.of(run))
    training, held = task.split()
    trial, start = best_run(search, circuit, training, starts(circuit, training, own))
    judged = given_circuit(search, training)
    outputs = measure(judged.measurement(trial.point), held.states, settings.device)
    held_out = HeldOut.of(task, held.losses(outputs), MODEL_SHARE, held.n_distinct)
    if settings.max_iter or settings.optimizer == "adam":
        # The iterations that lead to the model are limited, so they all go to all the samples.
        run = descend(search, circuit, task, lambda _: start)
    else:
        run = descend(search, circuit, task, lambda _: trial.point, after=trial)
        if trial.stop == Stop.CONVERGED and run.stop == Stop.STALLED:
            # The trial had only memorised its samples.
            other, _ = best_run(search, circuit, task, starts(circuit, task))
            run = min(run, other, key=lambda each: each.loss)
    return replace(
        listed, stage=Stage.BUILT, held_out=held_out, built=Built.of(run), is_judged=True
    )


def best_run(
    search: Search, circuit: ObservedCircuit, data: Task | Average, options: Iterable[Start]
) -> tuple[Run, Point]:
    """The best run and its first point. Only a run that stalls is followed by another."""
    found: list[tuple[Run, Point]] = []
    last_flop = search.journal.spent + search.budget
    for start in islice(options, MAX_STARTS):
        # Not from the journal's stream, which a resumed fit does not draw again.
        point = start(np.random.default_rng([search.journal.seed, len(found), 1]))
        found.append((run := descend(search, circuit, data, lambda _: point), point))  # noqa: B023
        losses = np.array([each.loss for each, _ in found])
        is_agreed = np.sum(losses <= (1 + AGREEMENT) * losses.min()) >= AGREEING_STARTS
        is_limited = run.stop == Stop.MAX_ITER and search.settings.max_iter
        is_spent = search.journal.spent >= last_flop or search.settings.optimizer == "adam"
        if run.stop == Stop.CONVERGED or is_agreed or is_limited or is_spent:
            break
    return min(found, key=lambda pair: pair[0].loss)


def descend(
    search: Search,
    circuit: ObservedCircuit,
    data: Task | Average,
    start: Start,
    after: Run | None = None,
) -> Run:
    """One run, by the user's optimizer, or else by the one that suits the size."""
    settings, n_samples = search.settings, len(data) if isinstance(data, Task) else 1
    is_lm = isinstance(data, Task) and (
        settings.optimizer == "lm" or (not settings.optimizer and prefers_levenberg(circuit, data))
    )
    loss: Any = SampleResiduals if is_lm else Loss(batch_size=settings.batch_size)
    objective = loss(circuit, data)
    max_iter = search.iterations(search.budget / 3, objective.flops + CALL_OVERHEAD)
    if not settings.max_iter:
        max_iter = max(max_iter, MIN_STEPS // GRADIENTS_PER_STEP if is_lm else MIN_STEPS)
    optimizer = LevenbergMarquardt(patience=6) if is_lm else search.descent(n_samples, max_iter)
    goal = settings.tol or ROUNDING_LOSS * search.study.variance
    rules, journal = search.rules(max_iter, goal, MIN_GAIN), search.journal
    return train(circuit, data, loss, optimizer, rules, start=start, after=after, journal=journal)
