"""Check a batch of states."""

from typing import Any

import numpy as np

from qexpress.inputs.arrays import check_finite, is_qubit_dimension, name_row, to_complex
from qexpress.inputs.density import checked_density_matrices
from qexpress.inputs.norms import EXACT, rounding_tolerance, row_norms
from qexpress.inputs.readings import other_layout, rescaling_advice
from qexpress.inputs.state_objects import batch_array
from qexpress.support.arrays import Complex
from qexpress.support.errors import InputError

_ACCEPTED = "Pass an array of amplitudes, or Qiskit, QuTiP or Cirq states."


def as_states(
    states: Any, *, name: str = "states", normalize: bool = False, project: bool = False
) -> Complex:
    """Return (N, d) unit vectors or (N, d, d) density matrices, as C-contiguous complex128.

    A 2-D array is always a batch of vectors; a 1-D array or one state object is a batch of one.
    Norms that are off by rounding are corrected, and with `normalize` so is any other but zero.
    The input is never changed, but it is returned itself when it needs no correction.
    """
    if type(states) is not np.ndarray or states.dtype == object:
        states = batch_array(states, name)
    batch = _as_batch(to_complex(states, name, _ACCEPTED), name)
    if batch.ndim == 3:
        return checked_density_matrices(batch, name, normalize, project)
    return _unit_vectors(batch, name, normalize)


def nearest_states(estimates: Any) -> Complex:
    """The density matrices nearest to estimates whose eigenvalues may be negative.

    Args:
        estimates: (N, 2**n, 2**n) Hermitian matrices of trace 1, as linear tomography gives.

    Returns:
        Density matrices of the same shape.

    Raises:
        InputError: The shape is wrong, an entry is not finite, or a matrix is further than
            rounding from being Hermitian or having trace 1.

    Example:
        >>> np.allclose(nearest_states([np.diag([1.1, -0.1])]), np.diag([1, 0]))
        True
    """
    return as_states(estimates, name="estimates", project=True)


def _as_batch(array: Complex, name: str) -> Complex:
    """Give the array the shape (N, d) or (N, d, d)."""
    shape = array.shape
    if array.size == 0:
        raise InputError(f"{name} must hold at least one state; received shape {shape}.")
    if array.ndim == 1 or (array.ndim == 3 and 1 in shape[1:]):  # One vector, or d-by-1 or 1-by-d.
        array = array.reshape(1 if array.ndim == 1 else len(array), -1)
    if array.ndim > 3 or array.shape[1] != array.shape[-1]:
        raise InputError(
            f"{name} must have shape (N, d) for vectors or (N, d, d) for density matrices; "
            f"received shape {shape}."
        )
    if not is_qubit_dimension(array.shape[1]):
        remedy = other_layout(array) or "Remove any label or index column, or pad with zeros."
        raise InputError(
            f"{name} must have a dimension that is a power of two (2, 4, 8, ...); "
            f"received {array.shape[1]}, in shape {shape}. {remedy}"
        )
    return array


def _unit_vectors(vectors: Complex, name: str, normalize: bool) -> Complex:
    norms = row_norms(vectors)
    errors = np.abs(norms - 1)
    worst = errors.max()
    if worst <= EXACT:
        return vectors
    tolerance = rounding_tolerance(vectors.shape[1])
    if worst <= tolerance:
        return vectors / norms[:, None]

    check_finite(vectors, name)
    largest = np.abs(vectors).max(axis=1)
    if not largest.all():
        raise InputError(
            f"{name_row(name, int(largest.argmin()))} must have norm 1; it is all zeros, which no "
            f"scaling makes a state. {other_layout(vectors) or 'Correct or remove that row.'}"
        )
    if not normalize:
        refused = np.flatnonzero(errors > tolerance)
        others = f", and {len(refused) - 1:,} more are off too" if len(refused) > 1 else ""
        raise InputError(
            f"{name_row(name, refused[0])} must have norm 1; it has norm {norms[refused[0]]:.6g}"
            f"{others}. {rescaling_advice(vectors)}"
        )
    scaled = vectors / largest[:, None]  # So that no square overflows or underflows.
    return np.asarray(scaled / row_norms(scaled)[:, None])
