"""From what the readout's S strings of X measure to a model's K outputs, and back for slopes.

An *entry* is a sample on the state route, and an element of an operator on the span route. It is
the sum of one or more measured *terms*. `unit` is what the identity would measure at each entry.
"""

import numpy as np

from qexpress.engine.jit import kernel
from qexpress.support.arrays import Real


@kernel
def read_outputs(
    coefficients: Real, offsets: Real, scale: Real, shift: Real, measured: Real, unit: Real
) -> Real:
    """(K, n) outputs, from (S, n n_terms) measured terms."""
    outputs, n_terms = np.empty((len(scale), len(unit))), measured.shape[1] // len(unit)
    for k in range(len(scale)):
        for entry in range(len(unit)):
            bare = offsets[k] * unit[entry]
            for string in range(len(measured)):
                for term in range(entry * n_terms, (entry + 1) * n_terms):
                    bare += coefficients[k, string] * measured[string, term]
            outputs[k, entry] = scale[k] * bare + shift[k] * unit[entry]
    return outputs


@kernel
def term_slopes(coefficients: Real, scale: Real, slopes: Real, n_terms: int) -> Real:
    """The loss's (S, n n_terms) slopes in what was measured, from its slopes in the outputs."""
    result = np.empty((coefficients.shape[1], slopes.shape[1] * n_terms))
    for string in range(len(result)):
        for entry in range(slopes.shape[1]):
            slope = 0.0
            for k in range(len(scale)):
                slope += scale[k] * coefficients[k, string] * slopes[k, entry]
            for term in range(entry * n_terms, (entry + 1) * n_terms):
                result[string, term] = slope
    return result


@kernel
def add_scale_slopes(
    scale: Real, shift: Real, outputs: Real, unit: Real, slopes: Real, total: Real
) -> None:
    """Add the (2, K) slope of the step that `Point.rescaled` takes."""
    for k in range(len(scale)):
        along_outputs = along_unit = 0.0
        for entry in range(len(unit)):
            along_outputs += slopes[k, entry] * (outputs[k, entry] - shift[k] * unit[entry])
            along_unit += slopes[k, entry] * unit[entry]
        total[0, k] += along_outputs
        total[1, k] += scale[k] * along_unit
