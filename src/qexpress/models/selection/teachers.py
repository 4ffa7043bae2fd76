"""A learned operator as something to train a circuit on, and to measure its distance from.

Distances are the error that the circuit adds on new states, in units of a constant's.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qexpress.batches.dense import DenseBatch
from qexpress.circuits.architecture import Architecture
from qexpress.circuits.network import Network
from qexpress.circuits.readouts import Affine, MagnifiedVote, Readout
from qexpress.circuits.task import ClassTask, Task, class_labels, decide
from qexpress.engine.losses import SquaredHinge
from qexpress.hilbert.hermitian import to_vector
from qexpress.hilbert.losses import SampleLoss
from qexpress.hilbert.samples import FeatureSamples
from qexpress.hilbert.span import Span
from qexpress.learning.heldout import HeldOut
from qexpress.learning.neighbours import novelty_weights, states_between, without_faint_directions
from qexpress.learning.policy import POLICY
from qexpress.learning.ridge import distinct_states
from qexpress.learning.spaces import LearnedOperator, WholeState
from qexpress.support.arrays import Complex, Index, Real
from qexpress.support.tolerances import GRAM_RESOLUTION, ROUNDING_LOSS
from qexpress.theory.data_study import DataStudy
from qexpress.theory.landscape import Landscape, Solution
from qexpress.theory.problem import QUICK
from qexpress.theory.regression import DataProblem
from qexpress.theory.study import Study
from qexpress.training.objectives import Average, Loss
from qexpress.training.prediction import output_operators, predict

MAX_ANCHORS = 1000
SAMPLES_PER_UNKNOWN = 4
MAX_DRAWN_AMPLITUDES = 2**22
EVEN_PRECISION, EVEN_RANGE = 1e-5, 30.0
FIRST_MAGNIFICATION = 4.0
USUAL_MAGNIFICATION = 30.0
"""A lead of one over this takes about a thousand shots to see."""


class _Directions(NamedTuple):
    span: Span
    loss: SampleLoss


class Teacher(ABC):
    """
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


class _Drawn(Teacher):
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


class Regression(_Drawn):
    def __init__(self, study: DataStudy, replicas: int, learned: LearnedOperator) -> None:
        super().__init__(study, replicas, learned)
        # An affine circuit is trained on outputs of equal spread, lest it ignore the small ones.
        self._balance = np.sqrt(self._task.variance / self._task.variances)
        self._landscapes: dict[bool, Landscape] = {}

    def _labelled(self, factors: Complex, weights: Real) -> Task:
        states = DenseBatch(factors)
        return Task(states, self._learned.predict(states), weights / weights.sum())

    @property
    def _precision(self) -> float:
        scale = self._learned.norm * self._balance.max()
        return min(self.tolerance * self.held_out.unit / scale**2, 1e-2) if scale else 1e-2

    def goal(self, distance: float) -> float:
        return super().goal(distance) / self._mass

    @cached_property
    def _balanced(self) -> Task:
        if len(self._balance) == 1:
            return self.training
        return self.training.relabelled(self.training.labels * self._balance[:, None])

    def lesson(self, readout: Readout) -> tuple[Task | Average, Loss]:
        if readout.name == "bare":
            return self.training, Loss()
        # Three times the starting scale, and so nine times the shots, costs half the tolerance.
        squares = float(np.sum((readout.coefficients[:, 1:] * self._balance[:, None]) ** 2))
        ridge = self.goal(self.tolerance) / (18 * squares) if squares else 0.0
        return self._balanced, Loss(ridge=ridge, balance=tuple(self._balance))

    def even_lesson(self, readout: Readout) -> tuple[Average, Loss, float] | None:
        """Each of the few directions in which the states see the operator, with equal weight.

        A smooth family sees most of them so faintly that a descent on its states stalls.
        """
        few = self._balanced.at_most(MAX_ANCHORS)
        if (
            readout.name == "bare"
            or self._precision > EVEN_PRECISION
            or self.dimension > POLICY.max_span
        ):
            return None
        span, roots = self.training.span(self.replicas), np.sqrt(few.weights)
        samples = few.loss(span).samples
        values, vectors = np.linalg.eigh(samples.overlaps() * np.outer(roots, roots))
        is_seen = values > max(self._precision / 10, GRAM_RESOLUTION * values[-1])
        mixtures = (vectors[:, is_seen] * roots[:, None] / np.sqrt(values[is_seen])).T
        directions = FeatureSamples(to_vector(samples.combine(mixtures)), span.dimension)
        weights = np.minimum(values[is_seen], EVEN_RANGE * self._precision)
        loss = SampleLoss(directions, few.labels @ mixtures.T, weights)
        goal = self.goal(self.tolerance) * weights[-1] / values[-1]
        return _Directions(span, loss), Loss(balance=tuple(self._balance)), goal

    def distance(self, network: Network, device: str) -> float:
        return self._relative(self.check.losses(predict(network, self.check.factors, device)))

    def reachable(self, architecture: Architecture, output: str) -> tuple[Solution, float] | None:
        if self.dimension > POLICY.max_span:
            return None
        is_balanced = output == "affine" and len(self._balance) > 1
        solution = self._landscape(is_balanced).best(architecture.n_wires, output)
        if is_balanced:
            operators, _, scale, shift = vars(solution).values()
            units = 1 / self._balance
            solution = Solution(operators * units[:, None, None], 0.0, scale * units, shift * units)
        samples = self.training.loss(self.training.span(self.replicas)).samples
        return solution, self._relative(
            self.training.losses(samples.expectations(solution.operators))
        )

    def readout(self, output: str) -> Readout:
        if output == "bare":
            return self.study.readout
        low, high = self.training.labels.min(axis=1), self.training.labels.max(axis=1)
        return Affine(
            np.maximum((high - low) / 2, 1e-3 * np.sqrt(self._task.variances)), (high + low) / 2
        )

    def _relative(self, losses: Real) -> float:
        return self._mass * float(np.mean(losses / self._task.variances))

    def _landscape(self, is_balanced: bool) -> Landscape:
        if is_balanced not in self._landscapes:
            task, space = self._balanced if is_balanced else self.training, self._learned.space
            assert isinstance(space, WholeState)
            span = task.span(self.replicas)
            known = space.operators(self._learned, span)
            known *= self._balance[:, None, None] if is_balanced else 1
            problem = DataProblem(span, task.loss(span), self._task.variance, QUICK, known)
            self._landscapes[is_balanced] = Landscape(problem, self.study.table, QUICK)
        return self._landscapes[is_balanced]


class Classification(_Drawn):
    """Each state counts by how sure the machine is of it, which estimates what a mistake costs."""

    def __init__(self, study: DataStudy, replicas: int, learned: LearnedOperator) -> None:
        super().__init__(study, replicas, learned)
        # No mistake in N samples still leaves room for about one.
        one_mistake = 1 / (learned.held_out.n_samples * learned.held_out.unit)
        self.tolerance = max(self.tolerance, POLICY.circuit_share * one_mistake)
        self.is_open = self.is_open and (learned.is_partial or learned.held_out.loss > 0)

    def _labelled(self, factors: Complex, weights: Real) -> Task:
        assert isinstance(self._task, ClassTask)
        states, n_classes = DenseBatch(factors), self._task.n_classes
        scores = self._learned.predict(states)
        leads = (
            abs(scores[0]) if n_classes == 2 else np.diff(np.sort(scores, 0)[-2:], axis=0)[0] / 2
        )
        # A machine with a small penalty may be sure of nothing, and still rank the classes well.
        weights = weights * np.clip(leads / (min(float(np.median(leads)), 1.0) or 1.0), 1e-3, 1)
        labels = class_labels(decide(scores), n_classes)
        return ClassTask(states, labels, weights / weights.sum(), n_classes)

    @property
    def _precision(self) -> float:
        return self.tolerance * self.held_out.unit / USUAL_MAGNIFICATION**2

    def lesson(self, readout: Readout) -> tuple[Task | Average, Loss]:
        return self.training, margin_loss(self.tolerance * self.held_out.unit)

    def distance(self, network: Network, device: str) -> float:
        mistakes = self.check.losses(predict(network, self.check.factors, device))
        return self._mass * float(mistakes[0]) / self.held_out.unit

    def reachable(self, architecture: Architecture, output: str) -> tuple[Solution, float] | None:
        return None

    def readout(self, output: str) -> Readout:
        return MagnifiedVote(len(self.study.readout.values), FIRST_MAGNIFICATION)

    def goal(self, distance: float) -> float:
        return 0.0


class PlentifulClasses(Classification):
    """The samples' own classes teach a circuit better than the machine's, which has its errors."""

    @cached_property
    def _split(self) -> tuple[Task, Task]:
        training, held = self._task.split()
        count = max(SAMPLES_PER_UNKNOWN * self._learned.space.n_unknowns, 2 * MAX_ANCHORS)
        return training.at_most(count), held.at_most(count)

    def lesson(self, readout: Readout) -> tuple[Task | Average, Loss]:
        return self._split[0], super().lesson(readout)[1]

    def distance(self, network: Network, device: str) -> float:
        held = self._split[1]
        mistakes = held.losses(predict(network, held.factors, device))[0]
        # It is negative where the circuit has found a structure that the machine could not use.
        excess = (float(mistakes) - self.held_out.loss) / self.held_out.unit
        return max(excess, -self.held_out.model_error)


class ClassProbabilities(Classification):
    """For Levenberg-Marquardt, which fits the least-squares probabilities and not the margins."""

    def lesson(self, readout: Readout) -> tuple[Task | Average, Loss]:
        return self._task, Loss()

    def reachable(self, architecture: Architecture, output: str) -> tuple[Solution, float] | None:
        return self.study.landscape(self.replicas).best(architecture.n_wires, output), 0.0

    def basis(self) -> Complex:
        return self.study.span(self.replicas).basis()


def margin_loss(mistakes: float) -> Loss:
    """The hinge, where the usual magnification costs as much as this share of mistakes."""
    return replace(Loss(SquaredHinge), ridge=mistakes / USUAL_MAGNIFICATION**2)
