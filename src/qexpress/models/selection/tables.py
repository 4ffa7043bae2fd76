"""One network on the whole state, with a value for each outcome of its readout wires."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.chain import max_cnots
from qexpress.circuits.measurement import Measurement
from qexpress.circuits.readouts import MAX_TABLE_WIRES
from qexpress.circuits.task import ClassTask
from qexpress.learning.policy import POLICY
from qexpress.models.selection.architectures import cost_of
from qexpress.models.selection.candidate import (
    SPARE_COPIES,
    Built,
    Candidate,
    Stage,
    has_enough_with_fewer,
)
from qexpress.models.selection.match import MAX_RUN
from qexpress.models.selection.search import Search
from qexpress.models.selection.table_builder import TableBuilder
from qexpress.models.selection.table_lessons import (
    SampleLesson,
    ScoreLesson,
    TableLesson,
    TargetLesson,
)
from qexpress.models.selection.whole import WholeStateCandidates
from qexpress.support.errors import TooLargeError
from qexpress.support.tolerances import EXACT_LOSS
from qexpress.training.eigenproblem import Eigenproblem, commute
from qexpress.training.joint import JointProblem
from qexpress.training.outcomes import Outcomes
from qexpress.training.run import Run, Stop

MAX_VOTED_CLASSES = 4
"""A vote among more needs so many ancillas that its circuit is hard to train."""
SEARCH_SHARE = 0.6
"""Of a fit's budget, for finding a circuit that is shorter than the generic one."""
MAX_JOINT_SIZE = 2**19
"""Operators' entries times outcomes. Past it, the fixed complete measurement is taken at once."""
MAX_JOINT_FLOPS = 3e8
"""Of one linear solve for a joint measurement's table. Past it, a gradient is quicker."""


def wants_table(search: Search) -> bool:
    settings, task = search.settings, search.task
    if settings.output is not None:
        return settings.output == "table"
    is_many = isinstance(task, ClassTask) and task.n_classes > MAX_VOTED_CLASSES
    return bool(settings.shots) or (is_many and not settings.shapes_circuit)


class TableCandidates(WholeStateCandidates):
    """Those on one number of replicas. They offer no `architectures` to one-wire rivals."""

    def __init__(
        self, search: Search, replicas: int, architectures: list[Architecture], limit: str | None
    ) -> None:
        settings = search.settings
        n_read = len(settings.readout or ()) or (architectures[0].n_wires if architectures else 0)
        if n_read > MAX_TABLE_WIRES and limit is None and settings.output == "table":
            raise TooLargeError(
                f"A table on {n_read} readout wires is past the limit of {MAX_TABLE_WIRES}. Name "
                "fewer in readout, or use fewer replicas or ancillas."
            )
        super().__init__(search, replicas, [], limit)
        most = min(settings.max_wires or POLICY.max_wires, MAX_TABLE_WIRES)
        self._options = architectures[:1] + [a for a in architectures[1:] if a.n_wires <= most]

    def listed(self) -> Candidate:
        listed = super().listed()
        if not self._study.shots or isinstance(self._search.task, ClassTask):
            return listed

        def learn() -> list[Candidate]:
            error = self._study.without_shots.error
            if self._settings.replicas is None and has_enough_with_fewer(error, self._replicas):
                return [replace(listed, limit=SPARE_COPIES)]
            return listed.advance()

        return replace(listed, advance=learn)

    def _plans(self) -> list[Candidate]:
        wires = {"replicas": self._replicas}
        if len(self._study.table) == 1 or len(self._options) == 1:
            wires["ancillas"] = self._options[0].ancillas
        held_out = self.teacher.held_out
        if self._options[0].n_wires > POLICY.table_wires and not self._settings.structure:
            halfway = max((held_out.error + 1) / 2, held_out.error)  # To a constant's.
            held_out = replace(held_out, error=min(POLICY.wide_table * held_out.error, halfway))
        planned = Candidate(
            f"{self._options[0].name} table",
            cost_of(self._options[0]),
            Stage.PLANNED,
            held_out,
            settings=wires | {"output": "table"},
        )

        def build() -> list[Candidate]:
            lesson, run = self._lesson, self._best_run()
            network, distance = run.network, lesson.distance(run.network)
            # No circuit has the least variance of each of several outputs.
            error = lesson.errors(network)[0] if len(lesson.operators) > 1 else distance
            keeps_error = error <= max(2 * lesson.tolerance, EXACT_LOSS)
            if keeps_error and self._settings.tol != 0:
                run.stop = Stop.CONVERGED
            reachable = planned.held_out.loss if lesson.is_exact else None
            chances = Outcomes(network, lesson.basis).traces(lesson.mean_state[None])[0]
            network = network.favouring_zeros(chances)
            built = Built(
                Measurement.whole(network), max_cnots(network), run, keeps_error, reachable
            )
            name, held_out = f"{network.architecture.name} table", planned.held_out.plus(distance)
            return [replace(planned, name=name, stage=Stage.BUILT, held_out=held_out, built=built)]

        return [replace(planned, advance=build)]

    @cached_property
    def _lesson(self) -> TableLesson:
        if self._learned is None:
            return TargetLesson(self.teacher, self._settings)
        kind = ScoreLesson if isinstance(self._search.task, ClassTask) else SampleLesson
        return kind(self.teacher, self._settings, self._learned)

    def _best_run(self) -> Run:
        """The first that is close enough, and so has the fewest ancillas; or else the closest."""
        lesson, found = self._lesson, []
        for run in self._runs():
            found.append((lesson.miss(run.network), run))
            if lesson.distance(run.network) <= lesson.tolerance:
                return run
        return min(found, key=lambda pair: pair[0])[1]

    def _runs(self) -> Iterator[Run]:
        lesson, settings, budget = self._lesson, self._settings, SEARCH_SHARE * self._search.budget
        arguments = (
            lesson.operators,
            lesson.basis,
            None if lesson.is_exact else lesson.mean_state,
            lesson.tolerance * lesson.variances * lesson.is_exact,
        )
        balanced = lesson.operators / np.sqrt(lesson.variances)[:, None, None]
        if not settings.readout and commute(balanced, lesson.tolerance):
            builder = TableBuilder(
                self._search, lesson, self._options[0], Eigenproblem(*arguments), budget
            )
            yield self._as_asked(builder) or builder.by_links(4, MAX_RUN)
            return
        problem, budget = JointProblem(*arguments), budget / len(self._options)
        if lesson.shots:
            problem = problem.with_ridge(len(lesson.mean_state) / lesson.shots)
        has_tomography = 2 * self._options[-1].ancillas >= self._options[-1].n_wires
        for architecture in self._options:
            n_wires, is_last = architecture.n_wires, architecture == self._options[-1]
            n_read = len(settings.readout or ()) or n_wires
            # The outcomes must outnumber the operators, and a search among very many is slow.
            is_slow = (
                len(lesson.mean_state) ** 2 * len(lesson.operators) << n_wires > MAX_JOINT_SIZE
            )
            if (problem.rank >= 2**n_read or (is_slow and has_tomography)) and not is_last:
                continue
            builder = TableBuilder(self._search, lesson, architecture, problem, budget)
            if run := self._as_asked(builder):
                yield run
                continue
            is_complete = is_last and (run := builder.by_tomography()) is not None
            if run is not None:
                yield run
            if len(lesson.mean_state) ** 2 * 4**n_read > MAX_JOINT_FLOPS:
                if not is_complete:
                    yield builder.by_gradient()
            elif not is_complete:
                has_room = problem.count_conditions(n_wires, n_read) <= problem.count_freedom(
                    n_wires, n_read
                )
                yield builder.by_links(2 * has_room, MAX_RUN if is_last else budget)

    def _as_asked(self, builder: TableBuilder) -> Run | None:
        """Where the settings leave no chain to search for, or the wires are too many to read."""
        settings = self._settings
        is_wide = self._options[0].n_wires > MAX_TABLE_WIRES and not settings.readout
        if settings.optimizer == "adam" or is_wide:
            return builder.by_gradient()
        return builder.by_rows() if settings.depth or settings.layout == "convolutional" else None
