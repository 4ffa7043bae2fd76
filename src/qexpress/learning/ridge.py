"""Ridge regression, with the exact leave-one-out error at every ridge from one eigendecomposition.

With U the left singular vectors of the centred, weighted features, and s their squared singular
values, the residuals are R y for R = N + U diag(ridge / (s + ridge)) U^T. Here N projects on what
neither the features nor a constant can fit. Leaving a sample out divides its residual by R_ii.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from qexpress.batches.base import Batch
from qexpress.circuits.task import Task
from qexpress.hilbert.losses import MAX_FORM_SIZE
from qexpress.learning.heldout import HeldOut
from qexpress.learning.policy import POLICY
from qexpress.learning.spaces import LearnedOperator, Space
from qexpress.support.arrays import Index, Real
from qexpress.support.threads import gram, matmul
from qexpress.support.tolerances import GRAM_RESOLUTION, ROUNDING, ROUNDING_LOSS

RIDGES = np.array([0, *np.geomspace(GRAM_RESOLUTION, 10, 43), 1e30])
"""In units of the largest eigenvalue: from least squares to the constant."""
KERNEL_SUBSET = 1500
"""Where samples and unknowns both exceed `MAX_FORM_SIZE`, this many samples are used."""
LEVERAGE_FLOPS = 5e9
"""With many samples, all are fitted, but only as many as this pays for are left out in turn."""
MAX_KEPT_FEATURES = 2**25
"""Samples times unknowns."""


def distinct_states(task: Task) -> tuple[Task, Real]:
    """Each state once, with its rows' mean label and total weight; and the (K,) scatter lost.

    Repeated states must leave together, or each would be predicted from its own copies.
    """
    if task.n_distinct == len(task):
        return task, np.zeros(len(task.labels))
    weights, first = np.bincount(task.repeats, task.weights), np.unique(task.repeats, True)[1]
    means = np.array([np.bincount(task.repeats, task.weights * y) for y in task.labels]) / weights
    scatter = (task.labels - means[:, task.repeats]) ** 2 @ task.weights
    return Task(task.states.take(first), means, weights), scatter


class Ridge(ABC):
    """The singular value decomposition of a task's features, by the smaller Gram matrix.

    Attributes:
        rows: The samples that are left out in turn. The next three hold only these.
        left: (n_rows, rank), U.
        unfitted: (K, n_rows), N y.
        unfitted_diagonal: (n_rows,), that of N.
        components: (K, rank), U^T y.
    """

    rows: Index
    values: Real
    left: Real
    unfitted: Real
    unfitted_diagonal: Real
    components: Real
    ridges: Real

    def __init__(self, space: Space, task: Task) -> None:
        self.space, self.task, self.roots = space, task, np.sqrt(task.weights)
        self.means = task.labels @ task.weights
        self.centred = task.labels - self.means[:, None]

    @staticmethod
    def of(space: Space, task: Task, least: float = 0.0) -> "Ridge":
        """For a task whose states are distinct, with ridges from `least` up."""
        ridge: Ridge
        if space.n_unknowns < len(task) and space.n_unknowns <= MAX_FORM_SIZE:
            ridge = _ByFeatures(space, task)
        else:
            ridge = _ByKernel(
                space, task if len(task) <= MAX_FORM_SIZE else task.at_most(KERNEL_SUBSET)
            )
        ridges = RIDGES * float(ridge.values[-1] if len(ridge.values) else 1.0)
        ridge.ridges = np.unique(np.maximum(ridges, least))
        return ridge

    @abstractmethod
    def solution(self, ridges: Real) -> tuple[Real, Batch | None, Real]:
        """The weights, anchors and intercepts of a `LearnedOperator`, for (K, 1) ridges."""

    def norms(self) -> Real:
        """(n_ridges, K): the coefficients' squared norm."""
        return np.asarray(
            self.values / (self.values + self.ridges[:, None]) ** 2 @ self.components.T**2
        )

    def spreads(self) -> Real:
        """(n_ridges, K): the coefficients' squared norm, less the variance of the fitted values."""
        gains = self.values * (1 - self.values) / (self.values + self.ridges[:, None]) ** 2
        return np.asarray(gains @ self.components.T**2).clip(0)

    def left_out(self) -> tuple[Real, Real]:
        """For each ridge: the (K, n_rows) errors of samples left out, and the mean leverage."""
        kept = self.ridges[:, None] / (self.values + self.ridges[:, None])
        diagonals = self.unfitted_diagonal + kept @ (self.left**2).T
        residuals = self.unfitted + (kept[:, None] * self.components) @ self.left.T
        if len(self.rows) < len(self.task):
            residuals *= self._typical_over_own(kept, residuals)[..., None]
        with np.errstate(all="ignore"):
            errors = residuals / (diagonals * self.roots[self.rows])[:, None]
        # A sample that least squares fits whatever its label says nothing of its own error.
        errors[0, :, (diagonals[0] < np.sqrt(GRAM_RESOLUTION)) & (self.ridges[0] == 0)] = np.inf
        errors[np.isnan(errors)] = np.inf
        return errors, 1 - diagonals.mean(axis=1)

    def _typical_over_own(self, kept: Real, residuals: Real) -> Real:
        """(n_ridges, K): the RMS residual of all samples, over that of the `rows`.

        Rows with little noise would flatter a candidate beside one that is judged on others.
        """
        variances = self.centred**2 @ self.task.weights
        typical = variances - (1 - kept**2) @ self.components.T**2
        own = np.sum(residuals**2, axis=2) / self.task.weights[self.rows].sum()
        is_noisy = np.minimum(typical, own) > np.sqrt(GRAM_RESOLUTION) * variances
        ratios: Real = np.divide(typical, own, out=np.ones_like(own), where=is_noisy)
        return np.sqrt(ratios)

    def operator(
        self, chosen: Index, held_out: HeldOut, leverage: float, n_samples: int
    ) -> LearnedOperator:
        """At these (K,) indices of `ridges`, for a task that had `n_samples` distinct states."""
        ridges = self.ridges[chosen, None]
        norm = float(np.sqrt(self.norms()[chosen, np.arange(len(chosen))].mean()))
        flags = bool(ridges.any()), len(self.task) < n_samples
        return LearnedOperator(self.space, *self.solution(ridges), norm, held_out, leverage, *flags)


class _ByKernel(Ridge):
    def __init__(self, space: Space, task: Task) -> None:
        super().__init__(space, task)
        kernel = space.kernel(task.states, task.states)
        self._mean_row, size = kernel @ task.weights, float(kernel.diagonal() @ task.weights) or 1.0
        kernel -= self._mean_row[:, None] + self._mean_row - self._mean_row @ task.weights
        # The constant gets the top eigenvalue, so that rounding cannot mix it with the smallest.
        values, vectors = np.linalg.eigh((kernel + 2 * size) * np.outer(self.roots, self.roots))
        first = np.searchsorted(values[:-1], GRAM_RESOLUTION * size)
        null, labels = vectors[:, :first], self.centred * self.roots
        self.rows = np.arange(len(task))
        self.values, self.left = values[first:-1], vectors[:, first:-1]
        self.components, self.unfitted = labels @ self.left, labels @ null @ null.T
        self.unfitted_diagonal = np.sum(null**2, axis=1)

    def solution(self, ridges: Real) -> tuple[Real, Batch | None, Real]:
        weights = self.components / (self.values + ridges) @ self.left.T * self.roots
        weights -= weights.sum(axis=1, keepdims=True) * self.task.weights
        return weights, self.task.states, self.means - weights @ self._mean_row


class _ByFeatures(Ridge):
    def __init__(self, space: Space, task: Task) -> None:
        super().__init__(space, task)
        chunks, size = space.chunks(len(task)), space.n_unknowns
        features = _kept(space, task, chunks)
        # Centred before they are squared, so that nearly equal states keep their differences.
        origin = features(0).mean(axis=0)
        moment, mean = np.zeros((size, size)), np.zeros(size)
        pull = np.zeros((len(self.means), size))
        for index, rows in enumerate(chunks):
            weighted = (features(index) - origin) * self.roots[rows, None]
            moment += gram(weighted)
            mean += self.roots[rows] @ weighted
            pull += self.centred[:, rows] * self.roots[rows] @ weighted
        values, vectors = np.linalg.eigh(moment - np.outer(mean, mean))
        least = max(GRAM_RESOLUTION * values[-1], (10 * ROUNDING * np.linalg.norm(origin)) ** 2)
        self.values, self._centre = values[values > least], origin + mean
        self._right = vectors[:, values > least] / np.sqrt(self.values)
        self.components = pull @ self._right
        # A second pass removes what rounding left of the first.
        weights, pull = self.components @ self._right.T, np.zeros_like(pull)
        for index, rows in enumerate(chunks):
            fitted = weights @ features(index).T - (weights @ self._centre)[:, None]
            residuals = (self.centred[:, rows] - fitted) * task.weights[rows]
            pull += residuals @ features(index) - np.outer(residuals.sum(axis=1), self._centre)
        self.components += pull @ self._right
        n_rows = int(np.clip(LEVERAGE_FLOPS / size**2, 2000, 25_000))
        self.rows = np.sort(np.random.default_rng(0).permutation(len(task))[:n_rows])
        is_whole = len(chunks) == 1 and len(task) <= n_rows
        chosen = features(0) if is_whole else space.features(task.states.take(self.rows))
        self.left = matmul((chosen - self._centre) * self.roots[self.rows, None], self._right)
        self.unfitted = (self.centred * self.roots)[:, self.rows] - self.components @ self.left.T
        self.unfitted_diagonal = (1 - task.weights[self.rows] - np.sum(self.left**2, 1)).clip(0)

    def solution(self, ridges: Real) -> tuple[Real, Batch | None, Real]:
        weights = self.components * self.values / (self.values + ridges) @ self._right.T
        return weights, None, self.means - weights @ self._centre


def _kept(space: Space, task: Task, chunks: list[slice]) -> Callable[[int], Real]:
    """The features of each chunk, which are computed only once if memory allows."""
    kept: dict[int, Real] = {}

    def features(index: int) -> Real:
        if index not in kept:
            if len(task) * space.n_unknowns > MAX_KEPT_FEATURES:
                kept.clear()
            kept[index] = space.features(task.states.take(chunks[index]))
        return kept[index]

    return features


def regress(
    space: Space, task: Task, prefers_floor: bool = False, shots: int | None = None
) -> LearnedOperator:
    """Each output at the largest ridge that is nearly the best.

    With s shots, the expected error gains the mean of (<O^2> - <O>^2) / s. In a space whose norm
    is the mean <O^2>, its minimum is s / (s - 1) times the solution at a ridge of 1 / (s - 1).

    Args:
        prefers_floor: Take the least ridge instead, unless shrinking clearly helps.
    """
    if shots is None and (exact := _exact_from_few(space, task)) is not None:
        return exact
    distinct, scatter = distinct_states(task)
    per_setting = np.inf if shots is None else max(shots / space.n_settings, 1 + 1e-6)
    ridge, gain = Ridge.of(space, distinct, 1 / (per_setting - 1)), 1 / (1 - 1 / per_setting)
    errors, leverages = ridge.left_out()
    if len(distinct) == 1:
        errors[:] = 0
    weights = ridge.task.weights[ridge.rows]
    with np.errstate(over="ignore"):
        errors = gain * errors + (1 - gain) * ridge.centred[:, ridge.rows]
        squares: Real = errors**2 @ (weights / weights.sum())
    shot_noise = gain**2 * ridge.spreads() / per_setting
    losses: Real = squares + shot_noise
    # A tiny ridge can win by luck, with an operator so large that it would take endless shots.
    doublings = np.log2(1 + ridge.norms() / (POLICY.usual_norm**2 * task.variances)) / 2
    with np.errstate(over="ignore"):
        scores = losses * (1 + POLICY.scale_luck * doublings / len(ridge.task))
    outputs, best = np.arange(len(scatter)), scores.argmin(axis=0)
    least = losses[best, outputs]
    is_near = scores <= scores[best, outputs] * (1 + POLICY.ridge_tie * leverages[best])
    chosen = len(losses) - 1 - is_near[::-1].argmax(axis=0)
    # Exact labels need no ridge, whatever rounding makes of the errors.
    is_exact = _are_rounding(losses[0], task)
    chosen[is_exact | (prefers_floor & (losses[0] * (1 - POLICY.shrinking_gain) <= least))] = 0
    own, noise = squares[chosen, outputs], shot_noise[chosen, outputs]
    total = own + scatter + noise
    shares = (leverages[chosen] * own + noise / 2) / np.where(total > 0, total, 1)
    held_out = HeldOut.of(task, total, shares, len(ridge.task))
    leverage = float(leverages[chosen].mean())
    freedom = (1 - leverage) * max(np.sqrt(leverage * len(ridge.task)) - 1, 0)
    size = float(doublings[chosen, outputs].mean())
    held_out = held_out.doubted(POLICY.doubt * freedom + 2 * POLICY.scale_luck * size)
    # A large operator errs most on the rare states beyond the samples, which few left out show.
    optimism = 1 + POLICY.scale_luck * size / len(ridge.task)
    held_out = replace(held_out, optimism=optimism, shot_noise=float(noise.mean()))
    learned = ridge.operator(chosen, held_out, leverage, len(distinct))
    intercepts = ridge.means + gain * (learned.intercepts - ridge.means)
    return replace(
        learned, weights=gain * learned.weights, intercepts=intercepts, norm=gain * learned.norm
    )


def _are_rounding(losses: Real, task: Task) -> Index:
    """(K,) booleans: whether each output's loss is only rounding error."""
    return np.asarray(losses <= 1e3 * ROUNDING_LOSS * task.variances)


def _exact_from_few(space: Space, task: Task) -> LearnedOperator | None:
    """An exact law shows in a few samples for each unknown. The rest need only confirm it."""
    count = POLICY.exact_samples(space.n_unknowns)
    if len(task) < 4 * count or space.n_unknowns > MAX_FORM_SIZE:
        return None
    learned = regress(space, task.at_most(count))
    if learned.is_shrunk or not learned.held_out.is_exact:
        return None
    losses = task.losses(learned.predict(task.states))
    return learned if _are_rounding(losses, task).all() else None


def constant_error(task: Task) -> HeldOut:
    """Of the mean label, with each state left out in turn."""
    distinct, scatter = distinct_states(task)
    errors = distinct.labels - (distinct.labels @ distinct.weights)[:, None]
    if len(distinct) > 1:
        errors = errors / (1 - distinct.weights).clip(ROUNDING)
    return HeldOut.of(
        task, errors**2 @ distinct.weights + scatter, 1 / len(distinct), len(distinct)
    )
