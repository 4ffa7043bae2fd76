"""The space of sums of purities: all that two replicas see of a label that ignores local bases."""

from itertools import combinations
from math import log

import numpy as np

from qexpress.batches.base import Batch, Qubits
from qexpress.circuits.measurement import chain_windows
from qexpress.circuits.task import Task
from qexpress.learning.spaces import Space
from qexpress.support.arrays import Real
from qexpress.support.tolerances import EXACT_LOSS, ROUNDING_LOSS

MAX_PICKS = 16


class Purities(Space):
    """sum_A c_A Tr rho_A^2, over these subsets A."""

    replicas = 2

    def __init__(self, subsets: list[Qubits]) -> None:
        self.subsets, self.n_unknowns = subsets, len(subsets)

    def features(self, states: Batch) -> Real:
        return states.purities(self.subsets)


def all_subsets(n_qubits: int, is_pure: bool) -> list[Qubits]:
    subsets = (s for size in range(1, n_qubits + 1) for s in combinations(range(n_qubits), size))
    return distinct_subsets(list(subsets), n_qubits, is_pure)


def contiguous_subsets(n_qubits: int, is_pure: bool, width: int, has_cuts: bool) -> list[Qubits]:
    """Intervals of up to `width` qubits and, with `has_cuts`, all that touch an end."""
    subsets = [s for size in range(1, width + 1) for s in chain_windows(n_qubits, size)]
    for size in range(1, n_qubits + 1) if has_cuts else ():
        subsets += [tuple(range(size)), tuple(range(n_qubits - size, n_qubits))]
    return distinct_subsets(subsets, n_qubits, is_pure)


def distinct_subsets(subsets: list[Qubits], n_qubits: int, is_pure: bool) -> list[Qubits]:
    """Smallest first. Both sides of a pure state have one purity, so the smaller is kept."""
    sides = {smaller_side(subset, n_qubits) if is_pure else subset for subset in subsets}
    return sorted(sides - {()}, key=lambda subset: (len(subset), subset))


def smaller_side(subset: Qubits, n_qubits: int) -> Qubits:
    if 2 * len(subset) < n_qubits:
        return subset
    return min(
        subset,
        tuple(sorted(set(range(n_qubits)).difference(subset))),
        key=lambda side: (len(side), side),
    )


def sparse_purities(space: Purities, task: Task) -> Purities:
    """The few subsets that matter, by forward selection. Each costs CNOTs, and adds noise.

    A subset joins while it explains more than the luckiest of that many useless ones would.
    """
    roots = np.sqrt(task.weights)
    features, labels = (
        (each - (each @ task.weights)[:, None]) * roots
        for each in (space.features(task.states).T, task.labels / np.sqrt(task.variances)[:, None])
    )
    sizes, picked = np.sum(features**2, axis=1), list[int]()
    least_gain = 1 - np.exp(-(2 * log(space.n_unknowns) + 2) / task.n_distinct)
    while len(picked) < min(MAX_PICKS, space.n_unknowns, max(task.n_distinct // 4, 1)):
        squares = np.sum(features**2, axis=1)
        is_new = squares > np.maximum(EXACT_LOSS * sizes, ROUNDING_LOSS)
        gains = np.sum((features @ labels.T) ** 2, axis=1) / np.where(is_new, squares, np.inf)
        # Of subsets that are equally good, the first is the smallest.
        best, left = int(np.argmax(gains >= gains.max() * (1 - 1e-9))), np.sum(labels**2)
        if picked and (gains[best] <= least_gain * left or left <= 1e3 * ROUNDING_LOSS):
            break
        picked.append(best)
        direction = features[best] / (np.sqrt(squares[best]) or 1.0)
        features, labels = (e - np.outer(e @ direction, direction) for e in (features, labels))
    return Purities([space.subsets[index] for index in sorted(picked)])
