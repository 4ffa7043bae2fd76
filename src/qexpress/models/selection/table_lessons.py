"""The operators that a table is to measure, and how far a circuit is from them.

A circuit's *miss* is the error that it adds, in units of a constant's, and the price of the
variance that it adds. With shots that price is one over their number. Without, it is set so that
nine times the least variance costs half the tolerance.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy.special import softmax

from qexpress.circuits.network import Network
from qexpress.circuits.task import ClassTask, Task, decide
from qexpress.hilbert.hermitian import inner
from qexpress.learning.policy import POLICY
from qexpress.learning.spaces import LearnedOperator, WholeState
from qexpress.models.selection.class_teachers import Classification
from qexpress.models.selection.regression_teacher import Regression
from qexpress.models.selection.teachers import Floors, Teacher
from qexpress.models.settings import Settings
from qexpress.support.arrays import Complex, Real
from qexpress.support.tolerances import EXACT_LOSS, ROUNDING_LOSS
from qexpress.theory.data_study import DataStudy
from qexpress.theory.tables import best_table
from qexpress.training.cost import CALL_OVERHEAD
from qexpress.training.objectives import Average
from qexpress.training.outcomes import Outcomes

EXACT_TOLERANCE = 1000 * ROUNDING_LOSS
"""An exactly learned operator is still only this close to the true one and its structure."""
VARIANCE_TIE = 0.005
"""Of the exact fits, the one of least norm has the most structure. It may have this much more
variance than the least."""


class TableLesson(ABC):
    """What a table learns from a teacher.

    Attributes:
        operators: (K, d0, d0), in `basis`.
        variances: (K,), the unit of each output's error.
        tolerance: The miss at which a circuit is deep enough.
        data: What a gradient descent is trained on.
    """

    operators: Complex
    basis: Complex
    mean_state: Complex
    variances: Real
    data: Task | Average

    def __init__(self, teacher: Teacher, settings: Settings) -> None:
        self._study, held_out = teacher.study, teacher.held_out
        self.shots, self.is_exact = self._study.shots, held_out.is_exact and not settings.tol
        self.tolerance = max(
            teacher.tolerance, EXACT_TOLERANCE, 10 * held_out.error * self.is_exact
        )
        if settings.tol:
            self.tolerance = settings.tol / held_out.unit

    @abstractmethod
    def refitted(self, network: Network) -> Network:
        """With the table of least miss."""

    @abstractmethod
    def errors(self, network: Network) -> tuple[float, float]:
        """The error that it adds, and the second moment of a shot that it adds."""

    @cached_property
    def price(self) -> float:
        if self.shots:
            return 1 / self.shots
        means = np.einsum("kij,ji->k", self.operators, self.mean_state).real
        centred = self.operators - means[:, None, None] * np.eye(len(self.mean_state))
        spread = inner(centred / self.variances[:, None, None], centred @ self.mean_state)
        return min(self.tolerance / (18 * spread / len(centred)), 0.1) if spread else 0.1

    def count_flops(self, n_wires: int) -> float:
        """Of a refit and its miss."""
        size, n_samples = len(self.mean_state), len(self.data) if isinstance(self.data, Task) else 0
        products = 16 * size * (n_samples + 4 * size * len(self.operators))
        return float(2**n_wires * (products + 2 * n_samples * 2**n_wires) + 10 * CALL_OVERHEAD)

    def miss(self, network: Network) -> float:
        error, moment = self.errors(network)
        return error + self.price * moment

    def distance(self, network: Network) -> float:
        """What it adds to the held-out error."""
        return self.miss(network) if self.shots else self.errors(network)[0]

    def _added_moment(self, outcomes: Outcomes, values: Real) -> float:
        chances = outcomes.traces(self.mean_state[None])[0]
        own = np.einsum("kij,kji->k", self.operators, self.operators @ self.mean_state).real
        crossed = np.sum(values * outcomes.traces(self.operators @ self.mean_state), axis=1)
        return max(float(np.mean((values**2 @ chances - 2 * crossed + own) / self.variances)), 0.0)


class TargetLesson(TableLesson):
    def __init__(self, teacher: Teacher, settings: Settings) -> None:
        super().__init__(teacher, settings)
        study, replicas = teacher.study, teacher.replicas
        self.operators, self.basis = study.estimate(replicas), teacher.basis()
        self.data = self._problem = study.landscape(replicas).problem
        self.mean_state = study.shot_loss(replicas).mean_state
        self.variances = np.array([study.variance])
        if self.shots and not settings.tol:
            self.tolerance = POLICY.circuit_share / 2 * teacher.held_out.error

    def refitted(self, network: Network) -> Network:
        return network

    def errors(self, network: Network) -> tuple[float, float]:
        outcomes, values = Outcomes(network, self.basis), network.outcome_values
        difference, best = outcomes.operators(values) - self.operators, self._problem.least_squares
        error = self._problem.value(best + difference) - self._problem.value(best)
        return max(error, 0.0) / self._study.variance, self._added_moment(outcomes, values)


class SampleLesson(TableLesson):
    """The table is fitted on some states, and checked on others where the operator is open."""

    def __init__(self, teacher: Teacher, settings: Settings, learned: LearnedOperator) -> None:
        super().__init__(teacher, settings)
        study, space = teacher.study, learned.space
        assert isinstance(study, DataStudy)
        assert isinstance(space, WholeState)
        self._learned, self._task, replicas = learned, study.task, teacher.replicas
        is_plentiful = study.task.n_distinct >= POLICY.plenty * space.n_unknowns
        if isinstance(teacher, Classification) or (
            isinstance(teacher, Regression) and not is_plentiful
        ):
            training, self._check = teacher.training, teacher.check
            span = training.span(replicas)
        else:
            span = study.span(replicas)
            training = self._check = study.task.at_most(POLICY.exact_samples(span.dimension**2))
        if isinstance(teacher, Floors):
            self.operators = self._least_variance(study, replicas)
        else:
            self.operators = self._outputs(space.operators(learned, span))
        self.basis, self._samples = span.basis(), training.loss(span).samples
        self.mean_state = self._samples.combine(training.weights[None])[0]
        labels = self._samples.expectations(self.operators)
        self.data = self._training = Task(training.states, labels, training.weights)
        self.variances = self._units()

    def _outputs(self, learned: Complex) -> Complex:
        return learned

    def _units(self) -> Real:
        return self._task.variances

    def _least_variance(self, study: DataStudy, replicas: int) -> Complex:
        """Where the states hide part of the operator, that part is free to lower the variance."""
        problem = study.problem(replicas)
        plain = problem.least_squares
        if problem.design.rank == problem.design.n_unknowns or not self.is_exact:
            return plain
        loss = study.shot_loss(replicas)
        quiet = loss.best(1 / EXACT_LOSS)
        if loss.variance(plain) <= (1 + VARIANCE_TIE) * loss.variance(quiet):
            return plain
        errors = problem.samples.samples.expectations(quiet - plain)
        return quiet - problem.design.solve(errors)

    def refitted(self, network: Network) -> Network:
        """The eigenproblem's own table, and a ridge regression of what that leaves."""
        outcomes, training = Outcomes(network, self.basis), self._training
        probabilities = outcomes.probabilities(self._samples)
        chances = (training.weights @ probabilities).clip(ROUNDING_LOSS)
        means = (training.labels @ training.weights)[:, None]
        centred = self.operators - means[..., None] * np.eye(len(self.mean_state))
        values = means + outcomes.traces(centred @ self.mean_state) / chances
        left = training.labels - values @ probabilities.T
        values += best_table(probabilities, left, training.weights, 1 / self.price)
        return network.with_values(values)

    @cached_property
    def _wanted(self) -> Real:
        return self._outputs(self._learned.predict(self._check.states))

    def errors(self, network: Network) -> tuple[float, float]:
        span, values = self._check.span(network.architecture.replicas), network.outcome_values
        probabilities = Outcomes(network, span.basis()).probabilities(
            self._check.loss(span).samples
        )
        moment = self._added_moment(Outcomes(network, self.basis), values)
        return self._error(values @ probabilities.T), moment

    def _error(self, outputs: Real) -> float:
        return float(np.mean((outputs - self._wanted) ** 2 @ self._check.weights / self.variances))


class ScoreLesson(SampleLesson):
    """A row of scores for each class, whose softmax is calibrated."""

    def __init__(self, teacher: Teacher, settings: Settings, learned: LearnedOperator) -> None:
        super().__init__(teacher, settings, learned)
        # No mistake on the samples does not make the scores exact, and shots are judged otherwise.
        self.is_exact, self.shots = False, None

    def _outputs(self, learned: Complex) -> Complex:
        scores = np.concatenate([0 * learned, learned]) if len(learned) == 1 else learned
        return np.asarray(self._learned.confidence * (scores - scores.mean(axis=0)))

    def _units(self) -> Real:
        return np.full(len(self.operators), self._training.variance)

    def _error(self, outputs: Real) -> float:
        """Its new mistakes, or the Brier score that it adds if that is more."""
        check = self._check
        assert isinstance(check, ClassTask)
        changes = np.sum((softmax(outputs, axis=0) - softmax(self._wanted, axis=0)) ** 2, axis=0)
        mistakes = check.weights @ (decide(outputs) != check.classes)
        return float(max(mistakes, check.weights @ changes / 2) / self._task.constant_losses[0])
