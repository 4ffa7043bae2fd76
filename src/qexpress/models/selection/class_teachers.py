"""A margin machine as a teacher of classes."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from qexpress.batches.dense import DenseBatch
from qexpress.circuits.architecture import Architecture
from qexpress.circuits.network import Network
from qexpress.circuits.readouts import MagnifiedVote, Readout
from qexpress.circuits.task import ClassTask, Task, class_labels, decide
from qexpress.engine.losses import SquaredHinge
from qexpress.learning.policy import POLICY
from qexpress.learning.spaces import LearnedOperator
from qexpress.models.selection.teachers import DrawnTeacher
from qexpress.support.arrays import Complex, Real
from qexpress.theory.data_study import DataStudy
from qexpress.theory.landscape import Solution
from qexpress.training.objectives import Average, Loss
from qexpress.training.prediction import predict

SAMPLES_PER_UNKNOWN, LEAST_SAMPLES = 4, 5000
FIRST_MAGNIFICATION = 4.0
USUAL_MAGNIFICATION = 30.0
"""A lead of one over this takes about a thousand shots to see."""


class Classification(DrawnTeacher):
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
        count = max(SAMPLES_PER_UNKNOWN * self._learned.space.n_unknowns, LEAST_SAMPLES)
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
