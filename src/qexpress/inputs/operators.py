"""Check a Hermitian operator."""

from typing import Any

import numpy as np
from scipy import sparse

from qexpress.hilbert.pauli_sums import pauli_sum_matrix
from qexpress.hilbert.qubits import count_qubits
from qexpress.inputs.arrays import check_finite, is_qubit_dimension, to_complex
from qexpress.inputs.operator_objects import plain_operator
from qexpress.inputs.pauli_terms import ACCEPTED, HERMITIAN_TOLERANCE, as_pauli_terms, check_width
from qexpress.support.arguments import check_integer
from qexpress.support.arrays import COMPLEX_BYTES, Complex
from qexpress.support.errors import InputError
from qexpress.support.memory import require_memory


def as_operator(
    operator: Any, *, name: str = "operator", n_qubits: int | None = None
) -> Complex | sparse.csr_array:
    """Return a (d, d) Hermitian complex128 matrix, in which qubit 0 is the most significant bit.

    Sparse matrices and Pauli sums give a `csr_array`. Cirq and PennyLane operators do not know
    their trailing idle qubits: `n_qubits` adds those. Any other operator must already match it.
    """
    if n_qubits is not None:
        n_qubits = check_integer("n_qubits", n_qubits)
    operator = plain_operator(operator, name, n_qubits)
    if (terms := as_pauli_terms(operator, name, n_qubits)) is not None:
        return pauli_sum_matrix(terms)
    matrix = _checked_matrix(operator, name)
    check_width(count_qubits(matrix.shape[0]), name, n_qubits)
    return _hermitian(matrix, name)


def as_hermitian(operator: Any, *, name: str = "operator") -> Complex:
    """As `as_operator`, but dense. An array may have any size, as one on a subspace does."""
    is_matrix = isinstance(operator, np.ndarray) and operator.ndim == 2
    if is_matrix and 0 < len(operator) == len(operator.T):
        matrix = to_complex(operator, name, ACCEPTED)
        check_finite(matrix, name)
        return np.asarray(_hermitian(matrix, name))
    checked = as_operator(operator, name=name)
    require_memory(COMPLEX_BYTES * checked.shape[0] ** 2, f"A dense {name}", "Use fewer qubits.")
    return np.asarray(sparse.csr_array(checked).toarray())


def _checked_matrix(operator: Any, name: str) -> Complex | sparse.csr_array:
    if sparse.issparse(operator):
        matrix = sparse.csr_array(operator, dtype=complex, copy=True)
        if not np.isfinite(matrix.data).all():
            check_finite(matrix @ np.zeros(matrix.shape[-1]), name)  # NaN in just the bad rows.
    else:
        matrix = to_complex(operator, name, ACCEPTED)
        check_finite(matrix, name)
    shape = matrix.shape
    if len(shape) != 2 or shape[0] != shape[1] or not is_qubit_dimension(shape[0]):
        raise InputError(
            f"{name} must be a square matrix whose size is a power of two (2, 4, 8, ...); "
            f"received shape {shape}. {ACCEPTED}"
        )
    return matrix


def _hermitian(matrix: Any, name: str) -> Complex | sparse.csr_array:
    """The Hermitian part of a dense or sparse matrix whose other part is only rounding."""
    skew = matrix - matrix.conj().T
    sizes = abs(skew)
    if sizes.max() > HERMITIAN_TOLERANCE * abs(matrix).max():
        row, column = divmod(int(sizes.argmax()), matrix.shape[0])
        raise InputError(
            f"{name} must be Hermitian, but entry ({row}, {column}) is {matrix[row, column]:.6g} "
            f"and entry ({column}, {row}) is {matrix[column, row]:.6g}, not its conjugate. "
            "For its Hermitian part, pass (A + A.conj().T) / 2."
        )
    return matrix - skew / 2
