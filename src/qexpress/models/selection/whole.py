"""The paper's networks: one circuit on replicas of the whole state, read on a wire an output."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.circuits.measurement import Measurement
from qexpress.circuits.readouts import Affine, Readout
from qexpress.circuits.task import ClassTask, Task
from qexpress.learning.policy import POLICY
from qexpress.learning.spaces import LearnedOperator
from qexpress.models.selection.architectures import cost_of
from qexpress.models.selection.candidate import Built, Candidate, Stage
from qexpress.models.selection.class_teachers import (
    Classification,
    ClassProbabilities,
    PlentifulClasses,
)
from qexpress.models.selection.constant import constant_network
from qexpress.models.selection.direct import balanced, direct_loss, go_on, trained
from qexpress.models.selection.grow import grow
from qexpress.models.selection.match import Matcher
from qexpress.models.selection.regression_teacher import Regression
from qexpress.models.selection.search import ADAM_EPOCHS, Search
from qexpress.models.selection.teachers import Floors, Teacher, is_plentiful
from qexpress.support.errors import InputError
from qexpress.support.tolerances import EXACT_LOSS, ROUNDING_LOSS
from qexpress.support.words import counted
from qexpress.theory.data_study import DataStudy
from qexpress.theory.landscape import Solution
from qexpress.theory.problem import QUICK
from qexpress.training.run import Run, Stop
from qexpress.training.train import train

FINEST_DESCENT = 1e-5
"""Gradient steps rarely get closer to an operator than this, so closer fits match it instead."""


class WholeStateCandidates:
    """Those on one number of replicas.

    Args:
        architectures: The allowed ones, narrowest first.
        limit: What keeps them all out of the choice, if anything.
    """

    def __init__(
        self, search: Search, replicas: int, architectures: list[Architecture], limit: str | None
    ) -> None:
        self._search, self._settings, self._study = search, search.settings, search.study
        self._replicas, self.architectures, self._limit = replicas, architectures, limit

    def listed(self) -> Candidate:
        plain = Architecture(self._study.n_qubits, self._replicas, 0)
        narrowest = next(iter(self.architectures), plain)
        listed = Candidate(
            counted(self._replicas, "replica"), cost_of(narrowest), limit=self._limit
        )

        def learn() -> list[Candidate]:
            error = self._learned.held_out if self._learned else self._study.error(self._replicas)
            return [replace(listed, stage=Stage.LEARNED, held_out=error, advance=self._plans)]

        return replace(listed, advance=learn)

    @cached_property
    def _learned(self) -> LearnedOperator | None:
        if not isinstance(self._study, DataStudy):
            return None
        return self._study.learned(self._replicas, self._settings.names_architecture)

    @cached_property
    def teacher(self) -> Teacher:
        study, replicas, learned = self._study, self._replicas, self._learned
        if learned is None or not isinstance(study, DataStudy):
            return Floors(study, replicas, study.error(replicas))
        if isinstance(task := study.task, ClassTask):
            kind = PlentifulClasses if is_plentiful(task, learned) else Classification
            kind = ClassProbabilities if self._settings.optimizer == "lm" else kind
            return kind(study, replicas, learned)
        is_even = np.ptp(np.log(task.variances)) < 1 or self._settings.output == "bare"
        if is_even and not (learned.is_shrunk or learned.is_partial):
            is_exact = learned.held_out.is_exact
            needed = POLICY.exact_samples(learned.space.n_unknowns) if is_exact else len(task)
            own = study if len(task) <= needed else DataStudy(task.at_most(needed), QUICK)
            dimension = own.span(replicas).dimension
            is_whole = dimension == study.span(replicas).dimension <= POLICY.max_span
            if is_whole and own.problem(replicas).design.has_clear_rank:
                return Floors(own, replicas, learned.held_out)
        return Regression(study, replicas, learned)

    def _plans(self) -> list[Candidate]:
        """The fewest ancillas that lose nothing, or else those that lose least.

        An ancilla fewer is no near tie: the circuit would need more gates for the lack of it.
        """
        if self._is_trained_as_given():
            return [self._as_given(self.architectures[0])]
        plans, n_outcomes = [], 2**self._study.readout.n_wires
        for architecture in self.architectures:
            is_roomy = 2**architecture.n_wires >= n_outcomes * self.teacher.dimension
            if plan := self._best_output(architecture):
                plans.append(plan)
            elif is_roomy or architecture == self.architectures[-1]:
                return [self._unguided(architecture)]
            if plan and self._is_enough(plan, self.teacher.held_out.error):
                return [plan]
            if is_roomy:
                break
        least = min(plan.held_out.error for plan in plans)
        return [next(plan for plan in plans if self._is_enough(plan, 1.001 * least))]

    def _is_trained_as_given(self) -> bool:
        """Whether the settings leave nothing that a floor could decide or speed up."""
        settings, task = self._settings, self._search.task
        if task is None or not settings.depth:
            return False
        if self.teacher.is_open and self.teacher.held_out.error > POLICY.useless_error:
            return settings.optimizer != "lm"
        if len(self.architectures) > 1:
            return False
        if settings.optimizer == "adam" and (settings.output or isinstance(task, ClassTask)):
            return True
        is_regularised = settings.optimizer != "lm" and not isinstance(self.teacher, Floors)
        return settings.names_architecture and is_regularised

    def _is_enough(self, plan: Candidate, error: float) -> bool:
        return plan.held_out.error <= max(error + self.teacher.tolerance / 4, EXACT_LOSS)

    def _best_output(self, architecture: Architecture) -> Candidate | None:
        """Bare, where it loses nothing and the labels use enough of its range."""
        is_fixed = isinstance(self._search.task, ClassTask)
        if output := "bare" if is_fixed else self._settings.output:
            return self.plan(architecture, output)
        if (affine := self.plan(architecture, "affine")) is None:
            return None
        solution = self.teacher.reachable(architecture, "affine")
        assert solution is not None
        if solution[0].scale.min() < POLICY.bare_range * (1 - 1e-9):
            return affine
        is_last = architecture == self.architectures[-1]
        if not (is_last or self._is_enough(affine, self.teacher.held_out.error)):
            return affine
        bare = self.plan(architecture, "bare")
        return bare if bare and self._is_enough(bare, affine.held_out.error) else affine

    def plan(self, architecture: Architecture, output: str) -> Candidate | None:
        """With the error of the nearest operator that it reaches, if that can be found."""
        if (reachable := self.teacher.reachable(architecture, output)) is None:
            return None
        solution, excess = reachable
        readout = (
            self._study.readout if output == "bare" else Affine(solution.scale, solution.shift)
        )
        return self._planned(architecture, readout, solution, excess)

    def _unguided(self, architecture: Architecture) -> Candidate:
        if self._settings.optimizer == "lm":
            raise InputError(
                f"optimizer='lm' fits operators on a span of at most {POLICY.max_span} dimensions, "
                "and these states are past that. Use optimizer='auto'."
            )
        if self._settings.optimizer == "adam":
            return self._as_given(architecture)
        readout = self.teacher.readout(self._settings.output or "affine")
        return self._planned(architecture, readout, None, 0.0)

    def _planned(
        self, architecture: Architecture, readout: Readout, solution: Solution | None, excess: float
    ) -> Candidate:
        teacher = self.teacher
        wires = {"replicas": self._replicas, "ancillas": architecture.ancillas}
        planned = Candidate(
            f"{architecture.name} {readout.name}",
            cost_of(architecture),
            Stage.PLANNED,
            teacher.held_out.plus(excess),
            settings=wires | {"output": readout.name},
            is_open=teacher.is_open,
        )

        def build() -> list[Candidate]:
            built, distance = self._build(architecture, readout, solution, excess)
            held_out, is_judged = teacher.held_out.plus(distance or 0.0), distance is not None
            return [
                replace(
                    planned, stage=Stage.BUILT, held_out=held_out, built=built, is_judged=is_judged
                )
            ]

        return replace(planned, advance=build)

    def _as_given(self, architecture: Architecture) -> Candidate:
        search, task = self._search, self._search.task
        assert task is not None
        readout = direct_loss(search, task)[0]
        planned = self._planned(architecture, readout, None, 0.0)
        if self._settings.optimizer == "adam" and self._settings.depth:
            return planned
        budget = 4 * search.budget
        return replace(planned, advance=lambda: trained(search, architecture, budget).advance())

    def _build(
        self, architecture: Architecture, readout: Readout, solution: Solution | None, excess: float
    ) -> tuple[Built, float | None]:
        """The circuit, and its distance from the operator if that tells its error."""
        search, settings, teacher = self._search, self._settings, self.teacher
        judge = partial(teacher.distance, device=settings.device)
        if not readout.coefficients[:, 1:].any():
            network = constant_network(search, architecture, readout.coefficients[:, 0])
            return Built(Measurement.whole(network)), judge(network)
        slack = max(teacher.tolerance, POLICY.floor_share * excess)
        slack = settings.tol / teacher.held_out.unit if settings.tol else slack
        enough, matcher = excess + slack, None
        if solution is not None:
            operators = solution.operators, teacher.basis(), slack * teacher.held_out.unit
            matcher = Matcher(search, architecture, readout, *operators)
        if settings.optimizer == "adam" and teacher.is_open:
            # Trained on the labels, a circuit may differ from an open operator for the better.
            return Built.of(self._by_adam(architecture, readout, matcher, enough)), None

        found: list[tuple[float, float, Run]] = []
        allowed = max(excess + 2 * slack, EXACT_LOSS)
        for run in self._attempts(architecture, readout, matcher, excess, slack):
            distance = judge(run.network)
            found.append((distance + slack * _wasted_shots(run, readout), distance, run))
            if found[-1][0] <= allowed:
                break
        _, distance, run = min(found, key=lambda each: each[0])
        keeps_error = distance <= allowed
        if settings.tol != 0 and (distance <= enough or (keeps_error and slack > EXACT_LOSS)):
            run.stop = Stop.CONVERGED
        floor = teacher.goal(excess) if solution and isinstance(teacher, Floors) else None
        return Built.of(run, keeps_error, floor), distance

    def _attempts(
        self,
        architecture: Architecture,
        readout: Readout,
        matcher: Matcher | None,
        excess: float,
        slack: float,
    ) -> Iterator[Run]:
        """Ways to get within `slack` of the nearest operator: those for shallow circuits first."""
        search, settings, teacher = self._search, self._settings, self.teacher
        judge, enough = partial(teacher.distance, device=settings.device), excess + slack
        if settings.optimizer == "adam":
            yield self._by_adam(architecture, readout, matcher, enough)
            return
        is_exacting = slack <= FINEST_DESCENT or isinstance(teacher, Floors)
        if matcher is None or not (is_exacting or settings.optimizer == "lm"):
            even, start = teacher.even_lesson(readout), teacher.readout(readout.name)
            goal, budget = teacher.goal(excess + slack / 3), search.budget / (4 if even else 1)
            yield grow(
                search, architecture, start, teacher.lesson(readout), goal, judge, enough, budget
            )[0]
            if even and not (matcher and matcher.typical_flops() < search.budget / 4):
                yield grow(
                    search, architecture, readout, even[:2], even[2], judge, enough, search.budget
                )[0]
                return
            if matcher is None or matcher.typical_flops() > search.budget:
                return
        run = matcher.run(lambda run: judge(run.network), enough)[0]
        if run.stop != Stop.CONVERGED and judge(run.network) > enough:
            # Short of the operators, the circuit nearest to them does not have the least loss.
            run = go_on(
                search, run, teacher.lesson(readout), teacher.goal(enough), 4 * search.budget
            )
        yield run

    def _by_adam(
        self, architecture: Architecture, readout: Readout, matcher: Matcher | None, enough: float
    ) -> Run:
        """As in the paper: one run, on the labels themselves."""
        search, settings, task = self._search, self._settings, self._search.task
        depth = settings.depth or (matcher.generic_depth() if matcher else 1)
        data, loss = (
            self.teacher.lesson(readout) if task is None else (task, direct_loss(search, task)[1])
        )
        if isinstance(data, Task) and readout.name != "bare":
            data = balanced(data, loss)
        else:
            loss = replace(loss, balance=(1.0,))
        goal = settings.tol or ROUNDING_LOSS * self._study.variance
        if matcher and isinstance(self.teacher, Floors):
            goal = self.teacher.goal(enough)
        epochs = settings.max_iter or ADAM_EPOCHS
        optimizer = search.descent(1 if task is None else len(task), epochs)
        rules = search.rules(epochs, goal, 0.005)
        circuit = search.circuit(architecture, readout, depth)
        return train(circuit, data, loss, optimizer, rules, journal=search.journal)


def _wasted_shots(run: Run, planned: Readout) -> float:
    """A shallow circuit can fit by a huge scale. This counts its shots past what is tolerated."""
    if not isinstance(planned, Affine):
        return 0.0
    ratio = np.ptp(run.network.outcome_values) / np.ptp(planned.values)
    return max(float(ratio / POLICY.spare_scale) ** 2 - 1, 0.0)
