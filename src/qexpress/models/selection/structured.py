"""Candidates whose operator has a structure: local, repeated along the lattice, or basis-free."""

from dataclasses import replace
from functools import cached_property
from math import log

import numpy as np

from qexpress.circuits.measurement import ChainMeasurement, Measurement
from qexpress.circuits.task import ClassTask, Task
from qexpress.learning.learn import learn
from qexpress.learning.margin import MAX_MACHINES, least_squares_machine
from qexpress.learning.policy import POLICY
from qexpress.learning.purities import Purities
from qexpress.learning.ridge import regress
from qexpress.learning.spaces import LearnedOperator, Space
from qexpress.learning.structures import Structure, list_structures
from qexpress.learning.windows import Remembering, Shared, SharedAlongChain, WindowSpace
from qexpress.models.selection.candidate import (
    SPARE_COPIES,
    Built,
    Candidate,
    Stage,
    has_enough_with_fewer,
)
from qexpress.models.selection.search import Search
from qexpress.models.selection.terms import WindowOperator, purity_measurement, window_measurement
from qexpress.support.arrays import Real
from qexpress.training.prediction import measure

MAX_JUDGED = 300


class StructuredCandidates:
    def __init__(self, search: Search, task: Task) -> None:
        settings = self._settings = search.settings
        self._seed = search.journal.seed
        self.structures = list_structures(
            task, settings.structure, settings.windows, settings.replicas, settings.max_wires
        )
        self.task = task.with_states(Remembering.if_useful(task.states))
        self._regressions: dict[tuple[Structure, int | None, int], LearnedOperator] = {}
        is_many = len(task) > 2 * POLICY.n_screened
        self._few = self.task.at_most(POLICY.n_screened) if is_many else self.task
        self._shots = None if isinstance(task, ClassTask) else settings.shots

    def listed(self) -> list[Candidate]:
        return [self._listed(structure) for structure in self.structures]

    def _listed(self, structure: Structure) -> Candidate:
        listed = Candidate(structure.name, self._cost(structure))

        def plan() -> list[Candidate]:
            if self._only_spends_copies(structure):
                return [replace(listed, limit=SPARE_COPIES)]
            return [self._planned(listed, structure)]

        def screen() -> list[Candidate]:
            """More samples can remove only the model error, so a loser here would lose on all."""
            held_out = self._regression(structure, None, self._few).held_out
            least = max(held_out.error - 2 * held_out.model_error, 0.0) * POLICY.screening_doubt
            hoped = replace(held_out, error=least, model_error=0.0, n_samples=len(self.task))
            return [replace(listed, stage=Stage.LEARNED, held_out=hoped, advance=plan)]

        is_screened = len(self._few) < len(self.task) and not isinstance(self.task, ClassTask)
        return replace(listed, advance=screen if is_screened else plan)

    def _only_spends_copies(self, structure: Structure) -> bool:
        if not self._shots or self._settings.replicas or structure.kind == "invariant":
            return False
        alike = {s.space.replicas: s for s in self.structures if s.shape == structure.shape}
        return has_enough_with_fewer(
            lambda replicas: self._regression(alike[replicas], None, self._few).held_out,
            structure.space.replicas,
        )

    @property
    def _is_phase(self) -> bool:
        """A chain's class is taken for a bulk property. Only "shared" carries it to any length."""
        is_chain = self.task.states.lengths.max() > POLICY.window_wires
        return isinstance(self.task, ClassTask) and bool(is_chain)

    def _cost(self, structure: Structure) -> tuple[float, ...]:
        """The unknowns. Among equals, "shared" comes first, as it applies to any length."""
        space, longest = structure.space, int(self.task.states.lengths.max())
        if isinstance(space, Purities):
            return (
                min(2.0 ** min(longest - 1, 12), 4.0 * longest**2),
                2,
                space.n_unknowns,
                not structure.is_sparse,
            )
        assert isinstance(space, WindowSpace)
        size = space.dimension**2 if structure.kind == "window" else space.n_unknowns
        if self._is_phase and structure.kind != "shared":
            size = max(size, 4**POLICY.window_wires + size / 4**POLICY.window_wires)
        if len(self.task.labels) > MAX_MACHINES:  # Each class then needs circuits of its own.
            size *= len(self.task.labels)
        return size, structure.kind != "shared", space.replicas

    def _regression(self, structure: Structure, shots: int | None, task: Task) -> LearnedOperator:
        """On the labels as numbers, in the best of the structure's subspaces."""
        if (key := (structure, shots, len(task))) not in self._regressions:
            task = task.as_numbers()
            spaces = structure.subspaces(task)
            if shots:
                spaces = [s.for_shots(task) if isinstance(s, WindowSpace) else s for s in spaces]
            fits = (regress(space, task, shots=shots) for space in spaces)
            self._regressions[key] = min(fits, key=lambda fit: fit.held_out.error)
        return self._regressions[key]

    @cached_property
    def _shortlist(self) -> list[Structure]:
        """The best few for classes, and the best two that are shared, unless they are useless."""
        errors = {s: self._regression(s, None, self._few).held_out.error for s in self.structures}
        ranked = sorted(
            (s for s in errors if errors[s] < POLICY.useless_error), key=errors.__getitem__
        )
        return ranked[: POLICY.n_machines] + [s for s in ranked if s.kind == "shared"][:2]

    def _planned(self, listed: Candidate, structure: Structure) -> Candidate:
        task = self.task
        if isinstance(task, ClassTask) and isinstance(self._few, ClassTask):
            space = self._regression(structure, None, self._few).space
            is_likely = structure in self._shortlist
            learned = learn(space, task) if is_likely else least_squares_machine(space, self._few)
        else:
            learned = self._regression(structure, self._shots, task)
        # It is one of many structures, of which some will look good by luck alone.
        held_out = learned.held_out.doubted(
            structure.luck(learned.space) + 2 * log(len(self.structures))
        )
        if self._is_phase and structure.kind == "shared" and held_out.error < POLICY.open_share:
            head_start = min(POLICY.shared_lead / len(task), 4 * POLICY.class_tie) / held_out.unit
            held_out = replace(held_out, error=max(held_out.error - head_start, held_out.error / 4))
        wires = {"replicas": structure.space.replicas, "ancillas": 0}
        planned = replace(
            listed,
            stage=Stage.PLANNED,
            held_out=held_out,
            settings={"structure": structure.kind, "windows": structure.windows or "auto"} | wires,
            is_open=held_out.model_error > POLICY.open_share and not self._settings.structure,
        )

        def build() -> list[Candidate]:
            built = self._build(structure, learned)
            distance = self._distance(built.measurement, learned)
            built = replace(built, keeps_error=not held_out.beats(held_out.plus(distance / 2)))
            return [
                replace(planned, stage=Stage.BUILT, held_out=held_out.plus(distance), built=built)
            ]

        return replace(planned, advance=build)

    def _outputs(self, learned: LearnedOperator) -> tuple[Real, Real]:
        """(T, K) combinations of the learned operators to measure, and (T, outputs) their uses.

        Only differences of scores matter, so classes need one operator fewer than they are.
        """
        count = len(learned.intercepts)
        if not isinstance(self.task, ClassTask):
            return np.eye(count), np.eye(count)
        uses = np.eye(self.task.n_classes)[1:] - 1 / self.task.n_classes
        differences = np.eye(count) if count == 1 else np.eye(count)[1:] - np.eye(count)[0]
        return differences, learned.confidence * uses

    def _build(self, structure: Structure, learned: LearnedOperator) -> Built:
        space, (combinations, uses) = learned.space, self._outputs(learned)
        coefficients = combinations @ learned.coefficients
        offset = combinations @ learned.intercepts @ uses
        n_qubits = int(self.task.states.lengths.max())
        if isinstance(space, Purities):
            return purity_measurement(n_qubits, space.subsets, uses.T @ coefficients, offset)
        assert isinstance(space, WindowSpace)
        groups = (
            [space.windows] if isinstance(space, Shared) else [[each] for each in space.windows]
        )
        seen = space.matrices(self._judged(space).states)
        operators = [
            WindowOperator(matrix, windows, use, seen[:, place], tolerance / len(groups))
            for matrices, use, tolerance in zip(
                space.operators(coefficients), uses, self._tolerances(learned), strict=True
            )
            for place, (matrix, windows) in enumerate(zip(matrices, groups, strict=True))
        ]
        kind = ChainMeasurement if isinstance(space, SharedAlongChain) else Measurement
        empty = kind(structure.kind, n_qubits, (), offset)
        return window_measurement(empty, operators, np.random.default_rng(self._seed))

    def _judged(self, space: Space) -> Task:
        """The samples on which the circuits are compared with their operators."""
        return self.task.at_most(max(min(MAX_JUDGED, 2**22 // space.n_unknowns), 10))

    def _tolerances(self, learned: LearnedOperator) -> Real:
        if isinstance(self.task, ClassTask):
            return np.full(self.task.n_classes - 1, POLICY.score_error**2)
        share = POLICY.circuit_share * learned.held_out.model_error
        return self.task.variances * (0.0 if learned.held_out.is_exact else share)

    def _distance(self, measurement: Measurement, learned: LearnedOperator) -> float:
        """What the circuits add to the operator's error, on the samples."""
        if isinstance(learned.space, Purities):
            return 0.0
        few = self._judged(learned.space)
        outputs, wanted = measure(measurement, few.states), learned.predict(few.states)
        if isinstance(few, ClassTask):
            return (
                max(float(few.losses(outputs)[0] - few.losses(wanted)[0]), 0.0)
                / learned.held_out.unit
            )
        return float(np.mean((outputs - wanted) ** 2 @ few.weights / self.task.variances))
