"""The Pauli strings that labels need, and that a circuit cannot reach."""

from itertools import combinations
from math import comb, log

import numpy as np

from qexpress.circuits.architecture import Architecture
from qexpress.support.arrays import Index
from qexpress.theory.pauli_reach import code_of, placed_on, string_of
from qexpress.theory.pauli_regression import Regression, on_replicas
from qexpress.theory.study import Study

MAX_CANDIDATES = 4096
MAX_NAMED = 4
MIN_SHARE = 0.02
"""Of the unexplained loss, which a string must remove to be named."""


def missing_terms(
    study: Study, architecture: Architecture, reached: Regression
) -> dict[str, float]:
    """Greedily, those that lower the loss by more than luck would, each with its gain."""
    others = Regression.of(study, architecture, _light_strings(architecture))
    if others is None:
        return {}
    features, residuals = reached.unexplained(others.features), reached.unexplained(reached.labels)
    n_free = max(len(residuals) - reached.directions.shape[1], 1)
    luck, whole = 3 * log(2 * len(others.strings)) / n_free, residuals @ residuals
    sizes, named = np.sum(others.features**2, axis=0), dict[str, float]()
    while len(named) < MAX_NAMED:
        squares = np.sum(features**2, axis=0)
        is_new = squares > 1e-12 * sizes.max()
        gains = is_new * (residuals @ features) ** 2 / np.where(is_new, squares, 1)
        best = int(gains.argmax())
        if gains[best] <= max(MIN_SHARE * whole, luck * (residuals @ residuals)):
            break
        named[string_of(int(others.strings[best]), architecture.n_wires)] = float(gains[best])
        unit = features[:, best] / np.sqrt(squares[best])
        features = features - np.outer(unit, unit @ features)
        residuals = residuals - unit * (unit @ residuals)
    return named


def leading_terms_outside(
    study: Study, architecture: Architecture, strings: Index
) -> dict[str, float]:
    """Of the labels' few largest terms, those that are not among these strings.

    It needs far fewer samples than there are strings, but it proves nothing.
    """
    constant = Regression.of(study, architecture, np.zeros(1, int))
    leading = missing_terms(study, architecture, constant) if constant else {}
    reached = set(map(tuple, on_replicas(strings, architecture)[1].tolist()))
    parts = on_replicas(np.array([code_of(term) for term in leading], int), architecture)[1]
    pairs = zip(leading.items(), parts.tolist(), strict=True)
    return dict(term for term, part in pairs if tuple(part) not in reached)


def _light_strings(architecture: Architecture) -> Index:
    """All strings on the replicas' wires, up to the weight at which they are too many."""
    wires, groups = architecture.placement[architecture.ancillas :], list[Index]()
    for weight in range(1, len(wires) + 1):
        if sum(map(len, groups)) + comb(len(wires), weight) * 3**weight > MAX_CANDIDATES:
            break
        letters = 1 + np.indices((3,) * weight).reshape(weight, -1)
        parts = 4 ** np.arange(weight) @ letters
        groups += [
            placed_on(parts, own, architecture.n_wires) for own in combinations(wires, weight)
        ]
    return np.concatenate(groups)
