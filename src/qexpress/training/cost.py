"""What work costs. It is counted in flops, not seconds, so that a seed always gives one model."""

from qexpress.hilbert.losses import form_flops
from qexpress.support.arrays import COMPLEX_BYTES, Complex
from qexpress.training.circuit import Circuit

GRADIENT_FLOPS = 128
"""For each gate and amplitude."""
CALL_OVERHEAD = 1e7
"""The interpreter's share of one evaluation."""
MAX_SPAN_BYTES = 2**30


def gradient_flops(circuit: Circuit, n_columns: int) -> float:
    """Of pushing this many vectors forward and backward."""
    return GRADIENT_FLOPS * (len(circuit.layout.pairs) + 1) * 2.0**circuit.layout.width * n_columns


def span_flops(circuit: Circuit, dimension: int) -> float:
    """Of pushing a basis, and forming the operators on it."""
    products = 24.0 * len(circuit.masks) * 2**circuit.layout.width * dimension**2
    return float(gradient_flops(circuit, dimension) + products)


def levenberg_flops(n_parameters: int, n_residuals: int, width: int) -> float:
    """Of one step: the Jacobian, its Gram matrix, a Cholesky factorisation and two trials."""
    smaller = min(n_parameters, n_residuals)
    arithmetic = n_parameters * n_residuals * (8.0 * 2**width + smaller) + smaller**3
    return float(arithmetic + 2 * CALL_OVERHEAD)


def levenberg_bytes(n_parameters: int, n_residuals: int, width: int) -> int:
    return int(2 * COMPLEX_BYTES * (n_parameters * n_residuals + 4**width))


def prefers_span(
    circuit: Circuit, factors: Complex, dimension: int, is_quadratic: bool = False
) -> bool:
    """Whether pushing a basis of this dimension costs less than pushing the states.

    Args:
        is_quadratic: Whether the loss on these samples can be reduced to its quadratic form.
    """
    # Counted as a gate's operations, which take less than half as long as these.
    evaluation = 40.0 * len(factors) * dimension**2
    if is_quadratic:
        evaluation = min(evaluation, 2 * form_flops(dimension))
    entries = dimension * 2**circuit.layout.width
    if factors.shape[1] > 1:
        entries = max(entries, len(factors) * dimension**2)
    by_span = span_flops(circuit, dimension) + evaluation * len(circuit.readout.coefficients)
    is_cheaper = by_span < gradient_flops(circuit, circuit.count_columns(factors))
    return is_cheaper and COMPLEX_BYTES * entries <= MAX_SPAN_BYTES
