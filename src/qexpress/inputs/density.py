"""Check density matrices, and repair the small defects that rounding and tomography leave."""

import numpy as np

from qexpress.inputs.arrays import check_finite, name_row
from qexpress.inputs.norms import EXACT, PRINTED_ERROR, rounding_tolerance, row_norms
from qexpress.inputs.readings import rescaling_advice
from qexpress.support.arrays import Complex, Real
from qexpress.support.errors import InputError, warn

MAX_NEGATIVITY = 0.15
"""The Euclidean norm of the negative eigenvalues past which a matrix is not taken for a state."""

_EIGENVALUE_NOISE = 1e-12
_SINGLE_PRECISION_NOISE = 3e-6  # In the Frobenius norm, after a simulation of some hundred gates.


def checked_density_matrices(given: Complex, name: str, normalize: bool, project: bool) -> Complex:
    """Return (N, d, d) Hermitian, positive matrices of unit trace; the input if it is that."""
    check_finite(given, name)
    traces = np.einsum("nii->n", given).real
    matrices = _with_unit_trace(_hermitian(given, traces, name), traces, name, normalize)
    is_positive = _are_positive(matrices)
    is_rounded = np.abs(traces - 1).max() > _EIGENVALUE_NOISE or all(
        np.array_equal(part, part.astype(np.complex64)) for part in (given[0], given)
    )
    if (is_rounded or not is_positive) and (pure := _purified(matrices)) is not None:
        return pure
    return matrices if is_positive else _nearest_states(matrices, name, project)


def _are_positive(matrices: Complex) -> bool:
    try:
        # A factorisation proves positivity at a fraction of the cost of the eigenvalues.
        np.linalg.cholesky(matrices + _EIGENVALUE_NOISE * np.eye(matrices.shape[1]))
    except np.linalg.LinAlgError:
        return False
    return True


def _purified(matrices: Complex) -> Complex | None:
    """Exactly pure states, if all are pure but for rounding, which would count as rank."""
    if np.vdot(matrices, matrices).real < len(matrices) * (1 - 2 * _SINGLE_PRECISION_NOISE):
        return None
    pivots = np.einsum("nii->ni", matrices).real.argmax(axis=1)
    kets = matrices @ matrices[np.arange(len(matrices)), :, pivots, None]
    kets /= np.linalg.norm(kets, axis=1, keepdims=True)
    pure: Complex = kets * kets.conj().mT
    errors = row_norms((pure - matrices).reshape(len(pure), -1))
    return pure if errors.max() <= _SINGLE_PRECISION_NOISE else None


def _with_unit_trace(matrices: Complex, traces: Real, name: str, normalize: bool) -> Complex:
    errors = np.abs(traces - 1)
    if errors.max() <= EXACT:
        return matrices
    # The trace is a plain sum of d printed numbers, so their errors can add up.
    dimension = matrices.shape[1]
    tolerance = min(rounding_tolerance(1) + PRINTED_ERROR * dimension, 0.05)
    refused = (traces <= 0) if normalize else (errors > tolerance)
    if refused.any():
        row = int(refused.argmax())
        remedy = rescaling_advice(matrices) if traces[row] > 0 else "Correct or remove it."
        raise InputError(
            f"{name_row(name, row)} must be a density matrix of trace 1; "
            f"its trace is {traces[row]:.6g}. {remedy}"
        )
    return np.asarray(matrices / traces[:, None, None])


def _hermitian(matrices: Complex, traces: Real, name: str) -> Complex:
    skew = (matrices - matrices.conj().mT) / 2
    sizes = np.linalg.norm(skew, axis=(1, 2))
    scales = np.where(traces > 0, traces, 1)
    refused = sizes > rounding_tolerance(matrices.shape[1]) * scales
    if refused.any():
        row = int(refused.argmax())
        raise InputError(
            f"{name_row(name, row)} must be a Hermitian density matrix; its anti-Hermitian part "
            f"has norm {sizes[row]:.3g}. If that is noise, pass (rho + rho.conj().T) / 2."
        )
    return matrices if (sizes <= EXACT * scales).all() else np.ascontiguousarray(matrices - skew)


def _nearest_states(matrices: Complex, name: str, project: bool) -> Complex:
    """Project on the states in the Frobenius norm: same eigenvectors, nearest probabilities."""
    values, vectors = np.linalg.eigh(matrices)
    negativity = np.linalg.norm(np.minimum(values, 0), axis=1)
    worst = int(negativity.argmax())
    if negativity[worst] > MAX_NEGATIVITY and not project:
        raise InputError(
            f"{name_row(name, worst)} is far from a density matrix, whose eigenvalues cannot be "
            f"negative: its lowest is {values[worst, 0]:.3g}. For estimates from few shots, "
            "pass qx.nearest_states(estimates), or read them with project=True (--project)."
        )
    past_rounding = values[:, 0] < -rounding_tolerance(matrices.shape[1])
    if past_rounding.any() and not project:
        warn(
            f"{name}: {past_rounding.sum():,} of {len(matrices):,} density matrices have negative "
            f"eigenvalues, down to {values.min():.3g} in {name}[{values[:, 0].argmin()}]. "
            "Each was projected to the nearest state."
        )
    return np.asarray((vectors * _nearest_probabilities(values)[:, None]) @ vectors.conj().mT)


def _nearest_probabilities(ascending: Real) -> Real:
    """Project sorted rows on the simplex: lower all by one shift, and cut off at zero."""
    excess = np.cumsum(ascending[:, ::-1], axis=1) - 1
    shift = (excess / np.arange(1, ascending.shape[1] + 1)).max(axis=1, keepdims=True)
    return np.asarray(np.maximum(ascending - shift, 0))
