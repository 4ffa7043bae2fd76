"""Train one recurrent network: restarts on four fifths of the samples, then the best on all."""

from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from qexpress.circuits.task import ClassTask, Task
from qexpress.learning.heldout import HeldOut
from qexpress.learning.margin import MODEL_SHARE, judge_scores
from qexpress.learning.policy import POLICY
from qexpress.models.selection.direct import with_rival_doubt
from qexpress.models.selection.search import ADAM_EPOCHS, Search
from qexpress.support.arrays import Real
from qexpress.support.tolerances import EXACT_LOSS, ROUNDING_LOSS
from qexpress.training.circuit import Circuit, Point
from qexpress.training.cost import CALL_OVERHEAD
from qexpress.training.levenberg import LevenbergMarquardt
from qexpress.training.objectives import Average
from qexpress.training.recurrent.objective import RecurrentCircuit, RecurrentResiduals
from qexpress.training.recurrent.reading import Reading
from qexpress.training.recurrent.starts import N_AXES, parity_start, random_start
from qexpress.training.recurrent.steadying import (
    SteadiedResiduals,
    extreme_blank,
    steadying_weights,
    unturned,
)
from qexpress.training.run import Run
from qexpress.training.train import Start, train

MAX_STARTS = 24
AGREEING_STARTS = 6
"""The search ends once this many starts have learned something, and tie for the least loss."""
MAX_STEPS = {"lm": 100, "lbfgs": 1000, "adam": ADAM_EPOCHS}
MIN_GAIN = 0.02
FINE_GAIN = 1e-5
"""Under noise, a cell's last errors hardly show in the loss, but add up along a longer chain."""
LOST = 0.05
"""A blank that adds this share of the labels' variance to the loss is given up at once."""
FIRST_STEPS = 12
"""What the first start takes to show whether it learns, with the screening of its axes."""


class RecurrentTraining:
    def __init__(self, search: Search, circuit: RecurrentCircuit) -> None:
        assert search.task is not None
        self._search, self._task, self.circuit = search, search.task, circuit
        self._reading = cache(lambda task: Reading(task.states, circuit.cell, circuit.window))

    def _objective(self, task: Task) -> RecurrentResiduals:
        return RecurrentResiduals(self.circuit, task, self._reading(task))

    @cached_property
    def least_flops(self) -> float:
        return FIRST_STEPS * (self._objective(self._task).flops + CALL_OVERHEAD)

    def sees_a_parity(self, budget: float) -> bool:
        """Whether the labels go with some axis's parity, if the budget pays for a look."""
        if self.circuit.cell.replicas > 1 or N_AXES * self._reading(self._task).flops > budget:
            return False
        objective = self._objective(self._task)
        residuals = objective.residuals(parity_start(objective, np.random.default_rng(0)))
        # A start's outputs have the labels' spread, so its error is 2 (1 - their correlation).
        correlation = 1 - residuals @ residuals / (2 * self._task.variance)
        return bool(correlation * np.sqrt(self._task.n_distinct) > POLICY.parity_evidence)

    @cached_property
    def _split(self) -> tuple[Task, Task]:
        return self._task.split()

    def try_starts(self, budget: float) -> tuple[Run, HeldOut]:
        """The best run, and its error on the held-out fifth. Only a stalled run has a successor."""
        search, (training, held) = self._search, self._split
        objective, runs = self._objective(training), list[Run]()
        last_flop = search.journal.spent + budget - self.least_flops / 2
        goal = max(EXACT_LOSS, (search.settings.tol or 0) / training.variance)

        def start(rng: np.random.Generator) -> Point:
            if runs or self.circuit.cell.replicas > 1:
                return random_start(objective, len(runs), rng)
            return parity_start(objective, rng)

        for _ in range(MAX_STARTS):
            runs.append(self._descend(objective, start))
            errors = np.array([run.loss for run in runs]) / training.variance
            has_learned = errors.min() < POLICY.recurrent_error
            tied = np.flatnonzero(errors <= self._tie * errors.min())
            is_found = errors.min() <= goal or (has_learned and len(tied) >= AGREEING_STARTS)
            if is_found or search.journal.spent >= last_flop:
                break
        best = runs[tied[0] if has_learned else errors.argmin()]
        return best, self._judged(self._objective(held).outputs(best.point))

    def _judged(self, outputs: Real) -> HeldOut:
        """For classes, this also sets how far the scores are trusted."""
        task, held = self._task, self._split[1]
        if isinstance(task, ClassTask) and isinstance(held, ClassTask):
            scores = 2 * outputs - 1
            measured, trust = judge_scores(
                task, scores, held.classes, held.weights, held.n_distinct
            )
            assert self.circuit.scores is not None
            self.circuit = replace(self.circuit, scores=trust * self.circuit.scores)
        else:
            measured = HeldOut.of(task, held.losses(outputs), MODEL_SHARE, held.n_distinct)
        return with_rival_doubt(task, *self._split, measured)

    def finish(self, trial: Run) -> Run:
        """On all the samples: the steadiest cell that fits them as well as the trial's does."""
        task, plain = self._task, self._objective(self._task)
        free = self._descend(plain, trial.point, trial)
        allowed = max(
            self._tie * free.loss, EXACT_LOSS * task.variance, self._search.settings.tol or 0
        )
        is_exact = allowed > self._tie * free.loss
        stages = steadying_weights(0.0 if is_exact else free.loss / task.variance / len(task))
        for sign in (1, -1, None) if self.circuit.window is None else (None,):
            blank = None if sign is None else extreme_blank(plain, free.point, sign)
            run, point = free, free.point if blank is None else unturned(plain, free.point, blank)
            for weights in stages:
                objective = SteadiedResiduals(plain, free.point, blank, weights)
                run = self._descend(objective, point, run, MIN_GAIN / 10 if is_exact else FINE_GAIN)
                point, loss = run.point, float(np.sum(plain.residuals(run.point) ** 2))
                if loss > allowed + LOST * task.variance:
                    break
            if loss <= allowed:
                return run
        return free

    @property
    def _tie(self) -> float:
        """Losses within this factor may differ only by the noise that the parameters fit."""
        return 1 + min(2 * self.circuit.ansatz.n_parameters / len(self._task), POLICY.tie)

    def _descend(
        self,
        objective: RecurrentResiduals,
        start: Start | Point,
        after: Run | None = None,
        min_gain: float = MIN_GAIN,
    ) -> Run:
        search, settings = self._search, self._search.settings
        name = settings.optimizer or "lm"
        max_iter = settings.max_iter or MAX_STEPS[name]
        optimizer = LevenbergMarquardt() if name == "lm" else search.descent(1, max_iter)
        goal = settings.tol or ROUNDING_LOSS * objective.task.variance
        rules = search.rules(max_iter, goal, min_gain)

        def recorded(_: Circuit, data: Task | Average) -> RecurrentResiduals:
            assert isinstance(data, Task)
            return objective if data is objective.task else self._objective(data)

        first = start if callable(start) else lambda _: start
        with search.journal.recording(recorded):
            return train(
                objective.circuit, objective.task, lambda *_: objective, optimizer, rules,
                start=first, after=after, journal=search.journal,
            )  # fmt: skip
