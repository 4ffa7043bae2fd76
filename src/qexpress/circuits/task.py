"""Labelled states, in the form in which `theory` and `training` both take them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from qexpress.circuits.network import outcome_table
from qexpress.hilbert.factors import are_real, factorise
from qexpress.hilbert.losses import SampleLoss
from qexpress.hilbert.qubits import count_qubits
from qexpress.hilbert.samples import make_samples
from qexpress.hilbert.span import Span, measure_span
from qexpress.inputs.labels import as_class_labels, as_labels, as_weights
from qexpress.inputs.states import as_states
from qexpress.support.arrays import Complex, Index, Real
from qexpress.support.errors import InputError, TooLargeError

HELD_OUT_FRACTION = 0.2
MAX_OUTPUTS = 8
MAX_CLASSES = 64


@dataclass(frozen=True, eq=False)
class Task:
    """States, with what the outputs should be on them.

    Attributes:
        factors: (N, rank, d) states, as in `hilbert.factors`.
        labels: (K, N) values that the K outputs should take. For classes, their probabilities.
        weights: (N,) positive, with sum 1.
        n_classes: 0 for regression.
        margin: The lead that the loss asks of the true class, if any.
    """

    factors: Complex
    labels: Real
    weights: Real
    n_classes: int = 0
    margin: float | None = None
    _spans: dict[int, Span] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.factors)

    @property
    def n_qubits(self) -> int:
        return count_qubits(self.factors.shape[2])

    @property
    def is_mixed(self) -> bool:
        return bool(self.factors.shape[1] > 1)

    @cached_property
    def is_real(self) -> bool:
        return are_real(self.factors)

    @property
    def n_readout(self) -> int:
        return (self.n_classes - 1).bit_length() if self.n_classes else len(self.labels)

    @property
    def table(self) -> Real:
        """(K, 2**n_readout): each bare output's value on each readout outcome."""
        return outcome_table(self.n_readout, self.n_classes)[-len(self.labels) :]

    @cached_property
    def variance(self) -> float:
        """The loss of the best constant. Constant labels get a sliver of their size instead."""
        mean = self.labels @ self.weights
        spread = float(np.mean((self.labels - mean[:, None]) ** 2 @ self.weights))
        return max(spread, 1e-12 * float(np.mean(mean**2))) or 1e-12

    def span(self, replicas: int) -> Span:
        if replicas not in self._spans:
            self._spans[replicas] = measure_span(self.factors, replicas)
        return self._spans[replicas]

    def with_margin(self, margin: float) -> "Task":
        other = replace(self, margin=margin)
        other._spans.update(self._spans)
        return other

    def take(self, rows: Index) -> "Task":
        weights = self.weights[rows] / self.weights[rows].sum()
        return replace(
            self, factors=self.factors[rows], labels=self.labels[:, rows], weights=weights
        )

    def split(self, most: int | None = None) -> tuple["Task", "Task"]:
        """Samples to train on and samples to hold out, `most` in all; always the same ones."""
        rows = np.random.default_rng(0).permutation(len(self))[:most]
        n_held = max(1, round(HELD_OUT_FRACTION * len(rows)))
        return self.take(rows[n_held:] if len(rows) > 1 else rows), self.take(rows[:n_held])

    def loss(self, span: Span) -> SampleLoss:
        return SampleLoss(make_samples(span, self.factors), self.labels, self.weights, self.margin)


def regression_task(states: Any, labels: Any, sample_weight: Any = None) -> Task:
    """Check a user's states and numbers."""
    states = as_states(states)
    columns = as_labels(labels, len(states)).reshape(len(states), -1).T
    if len(columns) > MAX_OUTPUTS:
        raise TooLargeError(
            f"labels has {len(columns)} columns, and one circuit reads at most {MAX_OUTPUTS} "
            "outputs. Fit a model for each group of columns."
        )
    return _weighted(
        Task(factorise(states), columns.copy(), as_weights(sample_weight, len(states)))
    )


def classification_task(
    states: Any, labels: Any, sample_weight: Any = None, classes: Index | None = None
) -> tuple[Task, Index]:
    """Check a user's states and classes. Unless they are given, also find the sorted classes."""
    states = as_states(states)
    labels = as_class_labels(labels, len(states))
    if classes is None:
        classes = np.unique(labels)
    elif len(unknown := labels[~np.isin(labels, classes)]):
        raise InputError(f"The class {unknown.tolist()[0]!r} is not among the training labels.")
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(
            f"labels must have from 2 to {MAX_CLASSES} different classes; received {len(classes)}. "
            "For numbers, use QNNRegressor."
        )
    # Two classes need only one output, the probability of the second.
    targets = (classes[len(classes) == 2 :, None] == labels).astype(float)
    task = Task(factorise(states), targets, as_weights(sample_weight, len(states)), len(classes))
    return _weighted(task), classes


def _weighted(task: Task) -> Task:
    """A sample of weight zero must not widen the span."""
    return task if task.weights.all() else task.take(np.flatnonzero(task.weights))
