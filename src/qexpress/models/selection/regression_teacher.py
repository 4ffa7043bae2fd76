"""A ridge regression's operator as a teacher."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from qexpress.batches.dense import DenseBatch
from qexpress.circuits.architecture import Architecture
from qexpress.circuits.network import Network
from qexpress.circuits.readouts import Affine, Readout
from qexpress.circuits.task import Task
from qexpress.hilbert.hermitian import to_vector
from qexpress.hilbert.losses import SampleLoss
from qexpress.hilbert.samples import FeatureSamples
from qexpress.hilbert.span import Span
from qexpress.learning.policy import POLICY
from qexpress.learning.spaces import LearnedOperator, WholeState
from qexpress.models.selection.teachers import MAX_ANCHORS, DrawnTeacher
from qexpress.support.arrays import Complex, Real
from qexpress.support.tolerances import GRAM_RESOLUTION
from qexpress.theory.data_study import DataStudy
from qexpress.theory.landscape import Landscape, Solution
from qexpress.theory.problem import QUICK
from qexpress.theory.regression import DataProblem
from qexpress.training.objectives import Average, Loss
from qexpress.training.prediction import predict

EVEN_PRECISION, EVEN_RANGE = 1e-5, 30.0


class _Directions(NamedTuple):
    span: Span
    loss: SampleLoss


class Regression(DrawnTeacher):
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
        return Affine.spanning(self.training.labels, 1e-3 * np.sqrt(self._task.variances))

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
