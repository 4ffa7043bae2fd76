"""Labelled states, in the form in which `theory` and `training` both take them."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from qexpress.circuits.network import outcome_table
from qexpress.hilbert.factors import are_real, factorise
from qexpress.hilbert.losses import SampleLoss
from qexpress.hilbert.qubits import count_qubits
from qexpress.hilbert.samples import make_samples
from qexpress.hilbert.span import Span, measure_span
from qexpress.support.arrays import Complex, Index, Real

HELD_OUT_FRACTION = 0.2


@dataclass(frozen=True, eq=False)
class Task:
    """Attributes:
    factors: (N, rank, d) states, as in `hilbert.factors`.
    labels: (K, N) values that the K outputs should take. For classes, their probabilities.
    weights: (N,) positive, with sum 1.
    n_classes: 0 for regression.
    """

    factors: Complex
    labels: Real
    weights: Real
    n_classes: int = 0
    _spans: dict[int, Span] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def regression(cls, states: Complex, labels: Real, weights: Real) -> "Task":
        columns = np.ascontiguousarray(labels.reshape(len(labels), -1).T)
        return cls(factorise(states), columns, weights)._weighted_rows()

    @classmethod
    def classification(cls, states: Complex, classes: Index, weights: Real, count: int) -> "Task":
        """Two classes need only one output, the probability of the second."""
        targets = np.equal.outer(np.arange(count == 2, count), classes).astype(float)
        return cls(factorise(states), targets, weights, count)._weighted_rows()

    def _weighted_rows(self) -> "Task":
        return self if self.weights.all() else self.take(np.flatnonzero(self.weights))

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
        return SampleLoss(make_samples(span, self.factors), self.labels, self.weights)
