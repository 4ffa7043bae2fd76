"""A learned operator as something to train a circuit on, and to measure its distance from.

Distances are the error that the circuit adds on new states, in units of a constant's.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from qexpress.batches.dense import DenseBatch
from qexpress.circuits.architecture import Architecture
from qexpress.circuits.network import Network
from qexpress.circuits.readouts import Readout
from qexpress.circuits.task import Task
from qexpress.learning.heldout import HeldOut
from qexpress.learning.neighbours import novelty_weights, states_between, without_faint_directions
from qexpress.learning.policy import POLICY
from qexpress.learning.ridge import distinct_states
from qexpress.learning.spaces import LearnedOperator
from qexpress.support.arrays import Complex, Index, Real
from qexpress.support.tolerances import ROUNDING_LOSS
from qexpress.theory.data_study import DataStudy
from qexpress.theory.landscape import Solution
from qexpress.theory.study import Study
from qexpress.training.objectives import Average, Loss
from qexpress.training.prediction import output_operators

MAX_ANCHORS = 1000
MAX_DRAWN_AMPLITUDES = 2**22


class Teacher(ABC):
    """An operator on some replicas, with its error on new states.

    Attributes:
        tolerance: The distance at which a circuit is deep enough.
        is_open: Whether the samples leave much of the operator undetermined.
    """

    def __init__(self, study: Study, replicas: int, held_out: HeldOut) -> None:
        self.study, self.replicas, self.held_out = study, replicas, held_out
        self.tolerance = max(POLICY.circuit_share * held_out.model_error, ROUNDING_LOSS)
        self.is_open = False

    @abstractmethod
    def lesson(self, readout: Readout) -> tuple[Task | Average, Loss]:
        """What a circuit with this readout is trained on."""

    @abstractmethod
    def distance(self, network: Network, device: str) -> float: ...

    @abstractmethod
    def reachable(self, architecture: Architecture, output: str) -> tuple[Solution, float] | None:
        """The nearest operators that a deep circuit measures and their distance, if affordable."""

    @abstractmethod
    def basis(self) -> Complex:
        """That of those operators."""

    @property
    @abstractmethod
    def dimension(self) -> int:
        """Of the span that the circuit must get right."""

    def readout(self, output: str) -> Readout:
        """One to start from, where `reachable` gives none."""
        return self.study.readout

    def even_lesson(self, readout: Readout) -> tuple[Average, Loss, float] | None:
        """If the usual lesson is ill-conditioned: a better one, and a loss that is enough."""
        return None

    def goal(self, distance: float) -> float:
        """The lesson's loss at this distance."""
        return distance * self.held_out.unit


class Floors(Teacher):
    """The least-squares operator of a study's own loss: a target's, or that of plentiful labels."""

    def __init__(self, study: Study, replicas: int, held_out: HeldOut) -> None:
        super().__init__(study, replicas, held_out)
        self._landscape = study.landscape(replicas)
        self._problem = self._landscape.problem
        self._minimum = self._problem.value(self._problem.least_squares)
        self.tolerance = min(
            self.tolerance, max(POLICY.floor_share * held_out.error, ROUNDING_LOSS)
        )

    def lesson(self, readout: Readout) -> tuple[Task | Average, Loss]:
        return self.study.task if isinstance(self.study, DataStudy) else self._problem, Loss()

    def distance(self, network: Network, device: str) -> float:
        return self._excess(self._problem.value(output_operators(network, self.basis(), device)))

    def reachable(self, architecture: Architecture, output: str) -> tuple[Solution, float] | None:
        solution = self._landscape.best(architecture.n_wires, output)
        return solution, self._excess(solution.loss)

    def basis(self) -> Complex:
        return self._problem.span.basis()

    @property
    def dimension(self) -> int:
        return self._problem.span.dimension

    def goal(self, distance: float) -> float:
        return self._minimum + super().goal(distance)

    def _excess(self, loss: float) -> float:
        return max(loss - self._minimum, 0.0) / self.held_out.unit


def is_plentiful(task: Task, learned: LearnedOperator) -> bool:
    """Whether the samples are so many that states between them would add nothing."""
    return task.n_distinct >= max(POLICY.plenty * learned.space.n_unknowns, 2 * MAX_ANCHORS)


class DrawnTeacher(Teacher):
    """A regularised operator, which labels the samples and new states between them."""

    def __init__(self, study: DataStudy, replicas: int, learned: LearnedOperator) -> None:
        super().__init__(study, replicas, learned.held_out)
        self._learned, self._task = learned, study.task
        is_useless = learned.held_out.error > POLICY.useless_error
        self.is_open = learned.is_partial or is_useless or learned.leverage > POLICY.open_share

    @abstractmethod
    def _labelled(self, factors: Complex, weights: Real) -> Task: ...

    @property
    @abstractmethod
    def _precision(self) -> float:
        """The square of the error that a circuit may make, over that of the operator's norm."""

    @cached_property
    def _states(self) -> tuple[Complex, Real, Index, Index]:
        """The samples and drawn states, their weights, and the rows to train and to check on."""
        samples, space = distinct_states(self._task)[0], self._learned.space
        count = int(np.clip(4 * min(len(samples), MAX_ANCHORS, space.n_unknowns), 600, 3000))
        if is_plentiful(self._task, self._learned):
            samples = samples.at_most(MAX_ANCHORS + count + count // 3)
            is_held, rows = samples.is_held_out, np.arange(len(samples))
            totals = np.bincount(is_held, samples.weights)[is_held.astype(int)]
            return samples.factors, samples.weights / totals, rows[~is_held], rows[is_held]
        anchors = (samples := samples.at_most(MAX_ANCHORS)).factors
        count = max(min(count, MAX_DRAWN_AMPLITUDES // anchors[0].size), 2)
        drawn = states_between(anchors, count + count // 3, np.random.default_rng(0))
        weights = novelty_weights(space, samples.states, DenseBatch(drawn), self._precision)
        own = samples.weights * max(1 - weights.mean(), 0.1)
        weights = np.concatenate(
            [own, weights[:count] / count, weights[count:] / (count // 3 or 1)]
        )
        rows = np.arange(len(weights))
        checked = np.concatenate([rows[: len(own)], rows[len(own) + count :]])
        return np.concatenate([anchors, drawn]), weights, rows[: len(own) + count], checked

    @property
    def _mass(self) -> float:
        """The weights' total, by which a loss on these states is a distance."""
        _, weights, rows, _ = self._states
        return float(weights[rows].sum())

    @cached_property
    def training(self) -> Task:
        (factors, weights, rows, _), span = self._states, self._task.span(1)
        factors = factors[rows]
        if span.is_measured:
            factors = without_faint_directions(factors, span.support, self._precision / 10)
        return self._labelled(factors, weights[rows])

    @cached_property
    def check(self) -> Task:
        factors, weights, _, rows = self._states
        return self._labelled(factors[rows], weights[rows])

    def basis(self) -> Complex:
        return self.training.span(self.replicas).basis()

    @property
    def dimension(self) -> int:
        return self.training.span(self.replicas).dimension
