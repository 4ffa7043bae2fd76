"""Find equal rows by sorting, in place of comparing every pair."""

from collections.abc import Callable, Iterable

import numpy as np

from qexpress.support.arrays import Index, Real

SAME_STATE = 1e-11
"""States closer than this differ by rounding alone."""


def label_ties(n_rows: int, keys: Iterable[Callable[[Index], Real]], tolerance: float) -> Index:
    """(N,) integers from 0, equal for rows that no key tells apart by more than `tolerance`.

    A key gives a number for each of some rows. It is asked only about the rows still tied.
    """
    labels, tied = np.zeros(n_rows, np.intp), np.arange(n_rows)
    n_labels = 1
    for key in keys:
        values = key(tied)
        order = np.argsort(values)
        if n_labels > 1:
            order = order[np.argsort(labels[tied[order]], kind="stable")]
        tied = tied[order]
        splits = np.diff(values[order]) > tolerance
        if n_labels > 1:
            splits |= np.diff(labels[tied]) != 0
        starts = np.concatenate([[True], splits, [True]])
        labels[tied] = n_labels - 1 + np.cumsum(starts[:-1])
        n_labels = labels[tied[-1]] + 1
        tied = tied[~(starts[:-1] & starts[1:])]
        if not len(tied):
            break
    is_used = np.zeros(n_labels, bool)
    is_used[labels] = True
    return np.asarray(np.cumsum(is_used)[labels] - 1)
