"""Label matrix product states and shadows from a target's terms."""

from collections import defaultdict

import numpy as np

from qexpress.batches.base import Batch
from qexpress.hilbert.qubits import count_qubits
from qexpress.support.arrays import Real
from qexpress.targets.terms import LocalTerms, PurityTerms

MATRIX_ENTRIES_AT_ONCE = 2**21


class NoFormulaError(Exception):
    """A target needs more of a state than this kind of batch tells."""


def local_labels(batch: Batch, terms: LocalTerms) -> Real:
    """(N,): the constant plus the expectation of each window's operator."""
    constant, operators = terms
    by_width = defaultdict(list)
    for window in operators:
        by_width[len(window)].append(window)
    labels = np.full(len(batch), constant, float)
    for width, windows in by_width.items():
        stacked = np.array([operators[window] for window in windows])
        replicas = count_qubits(stacked.shape[1]) // width
        step = max(1, MATRIX_ENTRIES_AT_ONCE // stacked.size)
        for start in range(0, len(batch), step):
            rows = slice(start, start + step)
            matrices = batch.take(rows).reduced(windows, replicas)
            labels[rows] += np.einsum("nwij,wji->n", matrices, stacked).real
    return labels


def purity_labels(batch: Batch, terms: PurityTerms) -> Real:
    """(N,): the constant plus the weighted purities."""
    constant, coefficients = terms
    labels: Real = batch.purities(coefficients) @ np.array(list(coefficients.values()))
    return constant + labels
