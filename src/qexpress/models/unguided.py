"""Train on the loss itself, where no floor shows the way. Held-out error decides the depth."""

from dataclasses import dataclass, replace

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.task import Task
from qexpress.models.candidates import Choice
from qexpress.models.trainer import ADAM_EPOCHS, Shape, Start, Trainer, Trial
from qexpress.theory.heldout import MIN_SCALE_FOR_BARE, HeldOut, choose_output
from qexpress.training.gates import Point, random_gates
from qexpress.training.objectives import Objective, make_objective
from qexpress.training.prediction import measure

SPREAD = 0.1
MAX_LEVELS = 7
# Costs are in flops, not seconds, so that the same seed gives the same model.
RUN_BUDGET = 2.5e11
CLIMB_BUDGET = 1.2e12
STEP_OVERHEAD = 1e7


@dataclass(frozen=True, eq=False)
class TrainedChoice(Choice):
    trial: Trial


def usual_iterations(objective: Objective) -> int:
    """For one run of L-BFGS."""
    return int(np.clip(RUN_BUDGET / (objective.flops + STEP_OVERHEAD), 200, 4000))


class UnguidedFit:
    def __init__(self, trainer: Trainer, task: Task) -> None:
        self._trainer, self._settings, self._task = trainer, trainer.settings, task
        self._spent = 0.0

    def climb(self, architecture: Architecture, training: Task, held: Task) -> TrainedChoice:
        """The best depth and output for one architecture."""
        settings, self._spent = self._settings, 0.0
        first = 1 if settings.layout == "convolutional" else architecture.n_wires // 2 + 1
        depths = [settings.depth] if settings.depth else [first << n for n in range(MAX_LEVELS)]
        # A classifier's squared error is mostly irreducible, so there a slight gain counts.
        best, least_gain = None, 0.002 if training.n_classes else 0.01
        for depth in depths:
            trial = self.train(architecture, depth, training, share=0.75)
            choice = self._judged(trial, held)
            has_gained = best is None or choice.held_out.loss < 0.8 * best.held_out.loss
            if best is None or choice.held_out.loss < (1 - least_gain) * best.held_out.loss:
                best = choice
            is_memorised = trial.loss < 0.1 * choice.held_out.loss
            is_stuck = not has_gained and (is_memorised or depth >= 4 * first)
            if choice.held_out.is_exact or is_stuck or self._spent > CLIMB_BUDGET:
                break
        assert best is not None
        return self._without_scale(best, training, held) if settings.output is None else best

    def train(
        self, architecture: Architecture, depth: int, task: Task, share: float = 1.0
    ) -> Trial:
        output = "bare" if task.n_classes else self._settings.output or "affine"
        shape = self._trainer.shape(architecture, depth, output, learns_scale=output == "affine")
        return self._descend(shape, self._start(shape, task), task, share)

    def finish(self, trial: Trial) -> Trial:
        """Go on with the held-out samples too."""
        return self._descend(trial.shape, trial, self._task, share=0.25)

    def _judged(self, trial: Trial, held: Task) -> TrainedChoice:
        outputs = measure(trial.shape.circuit, trial.point, held.factors)
        held_out = HeldOut.of(outputs, held.labels, held.weights, self._task.variance)
        return TrainedChoice(trial.shape.circuit.architecture, trial.shape.output, held_out, trial)

    def _without_scale(self, affine: TrainedChoice, training: Task, held: Task) -> TrainedChoice:
        """The same circuit with the bare output, if that does as well."""
        trial = affine.trial
        is_in_range = np.abs(training.labels).max() <= 1 + 4 * np.sqrt(affine.held_out.loss) + 1e-9
        if (
            affine.output == "bare"
            or not is_in_range
            or trial.point.scale.min() < 0.9 * MIN_SCALE_FOR_BARE
        ):
            return affine
        shape = self._trainer.shape(affine.architecture, trial.shape.depth, "bare")
        ones = np.ones_like(trial.point.scale)
        start = Point(trial.point.gates, ones, 0 * ones)
        bare = self._judged(self._descend(shape, lambda _: start, training, 0.75), held)
        return (
            bare
            if choose_output(bare.held_out, affine.held_out, trial.point.scale) == "bare"
            else affine
        )

    def _start(self, shape: Shape, task: Task) -> Start:
        def start(rng: np.random.Generator) -> Point:
            ones = np.ones(len(task.labels))
            point = Point(random_gates(shape.circuit.layout, SPREAD, rng), ones, 0 * ones)
            if shape.output == "bare":
                return point
            low, high = task.labels.min(axis=1), task.labels.max(axis=1)
            return Point(point.gates, (high - low) / 2, (high + low) / 2)

        return start

    def _descend(self, shape: Shape, start: Start | Trial, task: Task, share: float) -> Trial:
        trainer, settings = self._trainer, self._settings
        objective = make_objective(shape.circuit, task, settings.batch_size)
        usual = ADAM_EPOCHS if settings.optimizer == "adam" else usual_iterations(objective)
        max_iter = max(1, int(share * (settings.max_iter or usual)))
        if isinstance(start, Trial) and settings.max_iter:
            max_iter = settings.max_iter - len(start.records)
            if max_iter <= 0:
                return replace(start, loss=objective.loss(start.point))
        optimizer = trainer.descent(len(task), max_iter)
        trial = trainer.attempt(
            shape, start, optimizer, objective, trainer.rules(max_iter, trainer.tolerance, 0.01)
        )
        self._spent += (objective.flops + STEP_OVERHEAD) * len(trial.records)
        return trial
