"""Labelled states, in the form in which learning, theory and training all take them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from qexpress.batches.base import Batch
from qexpress.circuits.readouts import Bare, Readout, Vote
from qexpress.hilbert.factors import are_real
from qexpress.hilbert.losses import SampleLoss
from qexpress.hilbert.replica_samples import samples_for_loss
from qexpress.hilbert.span import Span, measure_span
from qexpress.inputs.batches import as_batch
from qexpress.inputs.labels import as_class_labels, as_labels, as_weights
from qexpress.support.arrays import Complex, Index, Real
from qexpress.support.errors import InputError, TooLargeError
from qexpress.support.tolerances import EXACT_LOSS

HELD_OUT_FRACTION = 0.2
MAX_OUTPUTS = 8
MAX_CLASSES = 64


@dataclass(frozen=True, eq=False)
class Task:
    """States, with the numbers that the outputs should take on them.

    Attributes:
        labels: (K, N), for K outputs.
        weights: (N,) positive, with sum 1.
    """

    states: Batch
    labels: Real
    weights: Real
    _spans: dict[int, Span] = field(default_factory=dict, init=False, repr=False)
    _losses: dict[Span, SampleLoss] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.states)

    @property
    def n_qubits(self) -> int:
        return self.states.n_qubits

    @cached_property
    def factors(self) -> Complex:
        """(N, rank, d) states, as in `hilbert.factors`."""
        return factors_of(self.states)

    @property
    def is_mixed(self) -> bool:
        return bool(self.factors.shape[1] > 1)

    @cached_property
    def is_real(self) -> bool:
        return are_real(self.factors)

    @cached_property
    def readout(self) -> Readout:
        """The paper's readout for these labels, which has nothing to train."""
        return Bare(len(self.labels))

    @cached_property
    def variances(self) -> Real:
        """(K,) losses of the best constants. Constant labels get a sliver of their size instead."""
        means = self.labels @ self.weights
        spreads = (self.labels - means[:, None]) ** 2 @ self.weights
        spreads = np.maximum(spreads, EXACT_LOSS * means**2)
        return np.where(spreads > 0, spreads, spreads.max() or EXACT_LOSS)

    @property
    def variance(self) -> float:
        return float(self.variances.mean())

    @property
    def constant_losses(self) -> Real:
        """The `losses` of the best constant, against which errors are measured."""
        return self.variances

    def losses(self, outputs: Real) -> Real:
        """(K,): what a model with these outputs is judged by, its mean squared errors."""
        return np.asarray((outputs - self.labels) ** 2 @ self.weights)

    @cached_property
    def repeats(self) -> Index:
        """(N,) numbers from 0, which are equal for the rows of one state."""
        return self.states.labels_of_repeats()

    @property
    def n_distinct(self) -> int:
        return int(self.repeats.max()) + 1

    def span(self, replicas: int) -> Span:
        if replicas not in self._spans:
            self._spans[replicas] = measure_span(self.factors, replicas)
        return self._spans[replicas]

    def loss(self, span: Span) -> SampleLoss:
        if span not in self._losses:
            samples = samples_for_loss(span, self.factors)
            self._losses[span] = SampleLoss(samples, self.labels, self.weights)
        return self._losses[span]

    def relabelled(self, labels: Real) -> Self:
        """The same states, whose spans need not be measured again."""
        other = replace(self, labels=labels)
        other._spans.update(self._spans)
        return other

    def with_states(self, states: Batch) -> Self:
        """With the same states in another form."""
        other = replace(self, states=states)
        vars(other)["repeats"] = self.repeats
        return other

    def as_numbers(self) -> "Task":
        """For regression on the labels, even if they stand for classes."""
        other = Task(self.states, self.labels, self.weights)
        vars(other)["repeats"] = self.repeats
        return other

    def take(self, rows: Index) -> Self:
        weights = self.weights[rows] / self.weights[rows].sum()
        labels = np.ascontiguousarray(self.labels[:, rows])
        return replace(self, states=self.states.take(rows), labels=labels, weights=weights)

    def at_most(self, count: int) -> Self:
        """A random subset of this size, if there are more samples; always the same one."""
        if len(self) <= count:
            return self
        return self.take(np.sort(np.random.default_rng(0).choice(len(self), count, replace=False)))

    @property
    def is_held_out(self) -> Index:
        """(N,) booleans: a fifth of the samples, with all the rows of each; always the same."""
        # A few states, each many times over, are the whole population. Then their rows are split.
        groups = self.repeats if self.n_distinct >= 1 / HELD_OUT_FRACTION else np.arange(len(self))
        places = np.random.default_rng(0).permutation(groups.max() + 1)[groups]
        return np.asarray(places < max(1, round(HELD_OUT_FRACTION * (groups.max() + 1))))

    def split(self) -> tuple[Self, Self]:
        """The samples to train on, and those that are held out. One sample alone is both."""
        if (is_held := self.is_held_out).all():
            return self, self
        return self.take(np.flatnonzero(~is_held)), self.take(np.flatnonzero(is_held))


@dataclass(frozen=True, eq=False)
class ClassTask(Task):
    """States with classes. A label is 1 for the true class; two classes have only the second's."""

    n_classes: int

    @cached_property
    def readout(self) -> Readout:
        return Vote(self.n_classes)

    @cached_property
    def classes(self) -> Index:
        """(N,): the number of each state's class."""
        return decide(self.labels - 0.5)

    @cached_property
    def priors(self) -> Real:
        return np.bincount(self.classes, self.weights, self.n_classes)

    @property
    def constant_losses(self) -> Real:
        return np.array([max(1 - self.priors.max(), EXACT_LOSS)])

    def losses(self, outputs: Real) -> Real:
        """(1,): the share of mistakes, for these scores."""
        return np.array([self.weights @ (decide(outputs) != self.classes)])


def factors_of(states: Batch) -> Complex:
    if (dense := states.dense()) is None:
        raise InputError(
            "A network on the whole state needs vectors, density matrices or a short matrix "
            "product state. For these states, fit with structure, output and the circuit's options "
            "left on 'auto'."
        )
    return dense.factors


def decide(scores: Real) -> Index:
    """The class with the highest of (K, N) scores. One row is the lead of the second of two."""
    return (scores[0] > 0).astype(int) if len(scores) == 1 else np.asarray(scores.argmax(axis=0))


def class_labels(classes: Index, n_classes: int) -> Real:
    """The labels of a `ClassTask`, from the number of each state's class."""
    return np.equal.outer(np.arange(n_classes == 2, n_classes), classes).astype(float)


def regression_task(states: Any, labels: Any, sample_weight: Any = None) -> Task:
    """Check a user's states and numbers."""
    batch = as_batch(states)
    columns = as_labels(labels, len(batch)).reshape(len(batch), -1).T
    if len(columns) > MAX_OUTPUTS:
        raise TooLargeError(
            f"labels has {len(columns)} columns, and one circuit reads at most {MAX_OUTPUTS} "
            "outputs. Fit a model for each group of columns."
        )
    task = Task(batch, columns.copy(), as_weights(sample_weight, len(batch)))
    # A sample of weight zero must not widen the span.
    return task if task.weights.all() else task.take(np.flatnonzero(task.weights))


def classification_task(
    states: Any, labels: Any, sample_weight: Any = None, classes: Index | None = None
) -> tuple[ClassTask, Index]:
    """Check a user's states and classes. Unless they are given, also find the sorted classes."""
    batch = as_batch(states)
    labels = as_class_labels(labels, len(batch))
    if classes is None:
        classes = np.unique(labels)
    elif len(unknown := labels[~np.isin(labels, classes)]):
        raise InputError(f"The class {unknown.tolist()[0]!r} is not among the training labels.")
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(
            f"labels must have from 2 to {MAX_CLASSES} different classes; received {len(classes)}. "
            "For numbers, use QNNRegressor."
        )
    targets = class_labels((classes[:, None] == labels).argmax(axis=0), len(classes))
    task = ClassTask(batch, targets, as_weights(sample_weight, len(batch)), len(classes))
    return task if task.weights.all() else task.take(np.flatnonzero(task.weights)), classes
