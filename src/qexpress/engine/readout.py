"""From what the readout's S strings of X measure to a model's K outputs, and back for slopes.

The (K, 1 + S) *coefficients* give each output as a constant plus a sum of the strings. An *entry*
is a sample on the state route, and an element of an operator on the span route. It is the sum of
one or more measured numbers. `unit` is what the identity would measure at each entry.
"""

from math import exp, sqrt

import numpy as np

from qexpress.engine.jit import inline, kernel
from qexpress.support.arrays import Index, Real


@kernel
def read_outputs(coefficients: Real, measured: Real, unit: Real) -> Real:
    """(K, n) outputs, from (S, n n_parts) measured numbers."""
    outputs, n_parts = np.empty((len(coefficients), len(unit))), measured.shape[1] // len(unit)
    for k in range(len(coefficients)):
        for entry in range(len(unit)):
            value = coefficients[k, 0] * unit[entry]
            for string in range(len(measured)):
                for part in range(entry * n_parts, (entry + 1) * n_parts):
                    value += coefficients[k, 1 + string] * measured[string, part]
            outputs[k, entry] = value
    return outputs


@kernel
def pull_back(coefficients: Real, measured: Real, unit: Real, slopes: Real, total: Real) -> Real:
    """From a loss's slopes in the outputs, those in `measured`. Add those in the coefficients."""
    result, n_parts = np.zeros(measured.shape), measured.shape[1] // len(unit)
    for k in range(len(coefficients)):
        for entry in range(len(unit)):
            total[k, 0] += slopes[k, entry] * unit[entry]
        for string in range(len(measured)):
            along, coefficient = 0.0, coefficients[k, 1 + string]
            for entry in range(len(unit)):
                for part in range(entry * n_parts, (entry + 1) * n_parts):
                    along += slopes[k, entry] * measured[string, part]
                    result[string, part] += coefficient * slopes[k, entry]
            total[k, 1 + string] += along
    return result


@inline
def _rate(coefficients: Real, k: int, column: int, is_factor: bool) -> float:
    """How fast a coefficient moves with its parameter. Both kinds are free of the labels' units."""
    if is_factor:
        return float(coefficients[k, column])
    squares = 0.0
    for other in range(1, coefficients.shape[1]):
        squares += coefficients[k, other] ** 2
    return sqrt(squares)


@kernel
def readout_gradient(coefficients: Real, owners: Index, factors: Index, slopes: Real) -> Real:
    """The slope in each of a `Freedom`'s parameters, from that in each coefficient."""
    gradient = np.zeros(len(factors))
    for k in range(len(owners)):
        for column, owner in enumerate(owners[k]):
            if owner >= 0:
                gradient[owner] += slopes[k, column] * _rate(
                    coefficients, k, column, factors[owner]
                )
    return gradient


@kernel
def moved_coefficients(coefficients: Real, owners: Index, factors: Index, step: Real) -> Real:
    moved = np.empty(coefficients.shape)
    for k in range(len(owners)):
        for column, owner in enumerate(owners[k]):
            moved[k, column] = coefficients[k, column]
            if owner >= 0 and factors[owner]:
                moved[k, column] *= exp(step[owner])
            elif owner >= 0:
                moved[k, column] += step[owner] * _rate(coefficients, k, column, False)
    return moved
