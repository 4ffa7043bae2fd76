"""Runs optimizers on circuits for one fit, and remembers the best that they found."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.layout import Layout
from qexpress.circuits.patterns import Pattern, default_readout, make_layout
from qexpress.circuits.task import Task
from qexpress.models.settings import Settings
from qexpress.theory.data_study import DataStudy
from qexpress.theory.study import Study
from qexpress.training.adam import Adam
from qexpress.training.circuit import Circuit
from qexpress.training.gates import Point
from qexpress.training.journal import Journal, TimeIsUp
from qexpress.training.lbfgs import Lbfgs
from qexpress.training.meters import prefers_span
from qexpress.training.objectives import Objective, SpanObjective, make_objective
from qexpress.training.run import Optimizer, Rules, Run, Stop

ADAM_RATE = 0.01
ADAM_EPOCHS = 2000
ROUNDING = 1e-24
"""Relative to the labels' variance, a loss that is as good as zero."""

Start = Callable[[np.random.Generator], Point]


@dataclass(frozen=True, eq=False)
class Shape:
    """What a run trains, before it has numbers."""

    circuit: Circuit
    depth: int
    output: str


@dataclass(frozen=True, eq=False)
class Trial:
    """A trained circuit. Its `records` go back through the runs that it grew from."""

    shape: Shape
    point: Point
    loss: float
    records: list[tuple[float, ...]]
    optimizer: str
    stop: Stop


@lru_cache(maxsize=256)
def _pruned_layout(pattern: Pattern, n_wires: int, depth: int, readout: tuple[int, ...]) -> Layout:
    return make_layout(pattern, n_wires, depth, readout).pruned()


class Trainer:
    """The runs of one fit.

    Attributes:
        best: The trial with the least training loss, which an interrupted fit keeps.
    """

    def __init__(
        self, study: Study, settings: Settings, journal: Journal, validation: Task | None
    ) -> None:
        self.study, self.settings = study, settings
        self._journal, self._validation = journal, validation
        self.task = study.task if isinstance(study, DataStudy) else None
        self.best: Trial | None = None

    @property
    def tolerance(self) -> float:
        """How close to its floor a loss must come."""
        return ROUNDING * self.study.variance if self.settings.tol is None else self.settings.tol

    def shape(
        self, architecture: Architecture, depth: int, output: str, learns_scale: bool = False
    ) -> Shape:
        settings, table, n_wires = self.settings, self.study.table, architecture.n_wires
        readout = settings.readout or default_readout(n_wires, self.study.n_readout)
        layout = _pruned_layout(settings.layout, n_wires, depth, readout)
        return Shape(
            Circuit(architecture, layout, table, settings.device, learns_scale), depth, output
        )

    def true_loss(self, circuit: Circuit) -> Objective:
        """The loss that a floor was found for, which has reduced the samples already."""
        problem, task = self.study.landscape(circuit.architecture.replicas).problem, self.task
        if task and (
            self.settings.batch_size
            or not prefers_span(circuit, task.factors, problem.span.dimension, has_form=True)
        ):
            return make_objective(circuit, task, self.settings.batch_size)
        return SpanObjective(circuit, problem.span, problem.loss)

    def descent(self, n_samples: int, max_iter: int) -> Optimizer:
        """The optimizer for the true loss."""
        settings = self.settings
        if settings.optimizer != "adam":
            return Lbfgs()
        rate = settings.learning_rate or ADAM_RATE
        return Adam(rate, max_iter, n_samples, settings.batch_size, self._journal.seed)

    def rules(self, max_iter: int, goal: float, min_gain: float) -> Rules:
        return (
            Rules(max_iter, -np.inf) if self.settings.tol == 0 else Rules(max_iter, goal, min_gain)
        )

    def attempt(
        self,
        shape: Shape,
        start: Start | Trial,
        optimizer: Optimizer,
        objective: Objective,
        rules: Rules,
        true_loss: Objective | None = None,
    ) -> Trial:
        """One run on `objective`, which is the training loss itself unless `true_loss` is given."""
        earlier = start.records if isinstance(start, Trial) else []
        run = self._journal.begin((lambda _: start.point) if isinstance(start, Trial) else start)
        held = self._validation and make_objective(shape.circuit, self._validation)

        def record(run: Run) -> tuple[float, ...]:
            loss = run.loss if true_loss is None else true_loss.loss(run.point)
            return (loss, held.loss(run.point)) if held else (loss,)

        def trial(loss: float, point: Point, stop: Stop) -> Trial:
            found = Trial(shape, point, loss, earlier + run.records, optimizer.name, stop)
            if self.best is None or found.loss <= self.best.loss:
                self.best = found
            return found

        label = f"{shape.circuit.architecture.name}, depth {shape.depth}, {optimizer.name}"
        try:
            self._journal.advance(run, optimizer, objective, rules, record, label)
        except (KeyboardInterrupt, TimeIsUp):
            if run.records:
                trial(*run.best, Stop.INTERRUPTED)
            raise
        assert run.stop is not None
        return trial(run.records[-1][0] if run.records else record(run)[0], run.point, run.stop)
