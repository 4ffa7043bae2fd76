"""Classes, by support vector machines that are judged by their cross-validated mistakes."""

import warnings
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from qexpress.circuits.task import ClassTask, Task, decide
from qexpress.hilbert.losses import MAX_FORM_SIZE
from qexpress.learning.heldout import HeldOut
from qexpress.learning.primal import PrimalMachine
from qexpress.learning.ridge import MAX_KEPT_FEATURES, Ridge, distinct_states
from qexpress.learning.spaces import LearnedOperator, Space
from qexpress.support.arrays import Index, Real
from qexpress.support.threads import run_parts, share
from qexpress.support.tolerances import GRAM_RESOLUTION

MAX_SAMPLES = 1500
"""Of a machine on the kernel, whose time grows faster than their square."""
MAX_MACHINES = 8
"""Each class has one, against the rest. More classes share one least-squares solve instead."""
N_FOLDS = 5
FLOPS_PER_ENTRY = 200
"""Of the kernel: about what a machine takes, in the time of a matrix product's operations."""
PENALTIES = 10.0 ** np.arange(6)
"""scikit-learn's C, for features whose total variance is 1."""
MIN_GAIN = 0.97
"""The penalties end with the first that does not lower the error to this share."""
SAMPLES_PER_UNKNOWN, LEAST_SAMPLES = 100, 10_000
"""More samples than these would gain less than a near tie."""
MODEL_SHARE = 0.5
"""Mistakes do not tell how many of them are the labels' own, so half are taken to be."""


def separate(space: Space, task: ClassTask) -> LearnedOperator:
    """Operators whose expectations are the classes' scores, with a margin of 1."""
    if task.n_classes > MAX_MACHINES:
        return least_squares_machine(space, task)
    merged = _merged(task)
    if len(merged) > MAX_SAMPLES and space.n_unknowns <= min(len(merged) / 2, MAX_FORM_SIZE):
        most = max(SAMPLES_PER_UNKNOWN * space.n_unknowns, LEAST_SAMPLES)
        return _by_features(
            space, task, merged.at_most(min(most, MAX_KEPT_FEATURES // space.n_unknowns))
        )
    return _by_kernel(space, task, merged.at_most(MAX_SAMPLES))


def _by_features(space: Space, task: ClassTask, used: ClassTask) -> LearnedOperator:
    """So many samples spare a fifth, on which the penalty is chosen."""
    features = np.ones((len(used), space.n_unknowns + 1))
    for rows in space.chunks(len(used)):
        features[rows, :-1] = space.features(used.states.take(rows))
    features[:, :-1] -= (mean := used.weights @ features[:, :-1])
    spread = float(np.vecdot(features[:, :-1], features[:, :-1]) @ used.weights)
    spread = spread if spread > GRAM_RESOLUTION * (mean @ mean) else 1.0

    machines = [PrimalMachine(features, 2 * labels - 1) for labels in used.labels]
    held = used.is_held_out
    classes, weights = used.classes[held], used.weights[held] / used.weights[held].sum()
    found: list[tuple[HeldOut, float, float]] = []
    for ridge in spread / (2 * len(used) * PENALTIES):
        for machine in machines:
            machine.fit(used.weights * ~held, ridge)
        scores = np.array([machine.scores[held] for machine in machines])
        found.append((*judge_scores(task, scores, classes, weights, len(classes)), ridge))
        is_idle = len(found) > 2 and found[-1][0].error > MIN_GAIN * found[-2][0].error
        if is_idle or all(machine.is_hard for machine in machines):
            break

    held_out, confidence, ridge = min(found, key=lambda each: each[0].error)
    solutions = np.array([machine.fit(used.weights, ridge) for machine in machines])
    slopes, intercepts = solutions[:, :-1], solutions[:, -1] - solutions[:, :-1] @ mean
    norm, leverage = np.linalg.norm(slopes) / np.sqrt(len(slopes)), space.n_unknowns / len(used)
    return LearnedOperator(
        space, slopes, None, intercepts, float(norm), held_out, leverage, confidence=confidence
    )


def _by_kernel(space: Space, task: ClassTask, used: ClassTask) -> LearnedOperator:
    kernel = space.kernel(used.states, used.states)
    mean_row = kernel @ used.weights
    centred = kernel - (mean_row[:, None] + mean_row - mean_row @ used.weights)
    spread = float(centred.diagonal() @ used.weights)
    centred /= (spread := spread if spread > GRAM_RESOLUTION * kernel.max() else 1.0)

    folds, hinges = _folds(used), list[float]()
    parts = [(centred[np.ix_(training, training)], training) for training, _ in folds]
    found: list[tuple[HeldOut, float, float]] = []
    for penalty in PENALTIES:
        scores, is_hard = np.zeros(used.labels.shape), True
        machines = _machines(parts, used, penalty)
        for (_, held), (weights, intercepts) in zip(folds, machines, strict=True):
            scores[:, held] = weights @ centred[held].T + intercepts[:, None]
            is_hard &= bool((abs(weights) < 0.99 * penalty * len(used) * used.weights).all())
        found.append(
            (*judge_scores(task, scores, used.classes, used.weights, used.n_distinct), penalty)
        )
        hinges.append(float(np.mean((1 - (2 * used.labels - 1) * scores).clip(0) @ used.weights)))
        # Larger penalties take ever longer, and change nothing once no sample is inside the margin.
        if is_hard or (len(hinges) > 2 and hinges[-1] > MIN_GAIN * hinges[-2]):
            break

    held_out, confidence, penalty = min(found, key=lambda each: each[0].error)
    [(weights, intercepts)] = _machines([(centred, np.arange(len(used)))], used, penalty)
    norm = float(np.sqrt(abs(np.vdot(weights @ centred, weights)) / spread / len(weights)))
    weights, leverage = weights / spread, min(space.n_unknowns / len(used), 1.0)
    return LearnedOperator(
        space,
        weights,
        used.states,
        intercepts - weights @ mean_row,
        norm,
        held_out,
        leverage,
        is_partial=used.n_distinct < task.n_distinct,
        confidence=confidence,
    )


def majority_error(task: ClassTask) -> HeldOut:
    return _held_out(
        task, float(task.constant_losses[0]), 1 - task.priors @ task.priors, task.n_distinct
    )


def _held_out(task: ClassTask, mistakes: float, doubts: float, n_samples: int) -> HeldOut:
    """Mistakes are a coarse count, so choices also go by the probability of wrong classes."""
    held_out = HeldOut.of(task, np.array([(mistakes + doubts) / 2]), MODEL_SHARE, n_samples)
    return replace(held_out, loss=mistakes)


def judge_scores(
    task: ClassTask, scores: Real, classes: Index, weights: Real, n_samples: int
) -> tuple[HeldOut, float]:
    """The error of held-out scores, and their confidence by temperature scaling."""
    mistakes = float(weights @ (decide(scores) != classes))
    scores = np.concatenate([0 * scores, scores]) if len(scores) == 1 else scores
    # As in Platt's method, no label counts as certain.
    truth, doubt = np.eye(len(scores))[:, classes] * weights, 1 / (len(classes) + 2)
    targets = (1 - doubt) * truth + doubt / len(scores) * weights

    def surprise(logarithm: float) -> float:
        return float(-np.vdot(targets, log_softmax(np.exp(logarithm) * scores, axis=0)))

    confidence = float(
        np.exp(minimize_scalar(surprise, bounds=(-5, 10), options={"xatol": 0.02}).x)
    )
    doubts = 1 - float(np.vdot(truth, softmax(confidence * scores, axis=0)))
    return _held_out(task, mistakes, doubts, n_samples), confidence


def _merged(task: ClassTask) -> ClassTask:
    """Rows of one state and one class, as one row with their total weight."""
    _, first, rows = np.unique(task.repeats * task.n_classes + task.classes, True, True)
    if len(first) == len(task):
        return task
    return replace(task.take(first), weights=np.bincount(rows, task.weights))


def _folds(task: ClassTask) -> list[tuple[Index, Index]]:
    """Stratified, with the rows of one state in one fold."""
    from sklearn.model_selection import KFold, StratifiedKFold

    classes = task.classes[np.unique(task.repeats, True)[1]]
    if len(classes) == 1:
        return [(np.arange(len(task)),) * 2]
    largest = int(np.bincount(classes).max())
    splitter, count = (StratifiedKFold, largest) if largest > 1 else (KFold, len(classes))
    with warnings.catch_warnings(action="ignore"):  # Of a class with fewer members than folds.
        splits = list(
            splitter(min(count, N_FOLDS), shuffle=True, random_state=0).split(classes, classes)
        )
    masks = (np.isin(task.repeats, held) for _, held in splits)
    return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks]


def _machines(
    parts: list[tuple[Real, Index]], task: ClassTask, penalty: float
) -> list[tuple[Real, Real]]:
    """For each kernel and its rows: (K, N) weights of the samples, and (K,) intercepts."""
    from sklearn import config_context
    from sklearn.svm import SVC

    def train(kernel: Real, rows: Index) -> tuple[Real, Real]:
        weights, intercepts = np.zeros(task.labels.shape), 2 * task.labels[:, rows[0]] - 1
        for k, labels in enumerate(task.labels[:, rows]):
            if np.ptp(labels):
                machine = SVC(kernel="precomputed", C=penalty, tol=1e-2, max_iter=200 * len(rows))
                with config_context(assume_finite=True, skip_parameter_validation=True):
                    machine.fit(kernel, labels, len(task) * task.weights[rows])
                weights[k, rows[machine.support_]] = machine.dual_coef_[0]
                intercepts[k] = machine.intercept_[0]
        return weights, intercepts

    shares = share(len(parts), FLOPS_PER_ENTRY * len(task) ** 2)
    with warnings.catch_warnings(action="ignore"):  # An unfinished machine is judged like any.
        done = run_parts(lambda own: [train(*part) for part in parts[own]], shares)
    return [machine for each in done for machine in each]


def least_squares_machine(space: Space, task: ClassTask) -> LearnedOperator:
    """Ridge regression on +1 and -1, at the ridge with the fewest mistakes when left out."""
    distinct = distinct_states(task)[0]
    ridge = Ridge.of(space, Task(distinct.states, 2 * distinct.labels - 1, distinct.weights))
    (errors, leverages), labels = ridge.left_out(), ridge.task.labels[:, ridge.rows]
    weights, classes = ridge.task.weights[ridge.rows], decide(labels)
    is_wrong = np.array([decide(labels - each) != classes for each in errors[1:]])
    mistakes = is_wrong @ weights / weights.sum()
    # A large ridge ranks the classes as well as the best one, but by ever smaller margins.
    best = 1 + int(mistakes.argmin())
    scores, weights = labels - errors[best], weights / weights.sum()
    held_out, confidence = judge_scores(task, scores, classes, weights, len(ridge.task))
    chosen, leverage = np.full(len(labels), best), float(leverages[best])
    return replace(ridge.operator(chosen, held_out, leverage, len(distinct)), confidence=confidence)
