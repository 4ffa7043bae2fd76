"""Random states."""

import numpy as np

from qexpress.support.arguments import check_integer
from qexpress.support.arrays import COMPLEX_BYTES, Complex, Seed
from qexpress.support.errors import InputError
from qexpress.support.memory import require_memory


def haar(n_qubits: int, n_states: int, *, seed: Seed = None) -> Complex:
    """Haar-random pure states: uniform on the complex unit sphere.

    Args:
        n_qubits: n, the qubits of one state.
        n_states: N, how many states to draw.
        seed: An integer or a NumPy generator. None gives a fresh draw.

    Returns:
        (N, 2**n) complex vectors.

    Raises:
        InputError: A count is not a positive integer.
        TooLargeError: The result does not fit in memory.

    Example:
        >>> haar(2, 5, seed=0).shape
        (5, 4)
    """
    return _unit_vectors(_batch_shape(n_qubits, n_states), seed)


def real(n_qubits: int, n_states: int, *, seed: Seed = None) -> Complex:
    """Random pure states with real amplitudes: uniform on the real unit sphere.

    Args:
        n_qubits: n, the qubits of one state.
        n_states: N, how many states to draw.
        seed: An integer or a NumPy generator. None gives a fresh draw.

    Returns:
        (N, 2**n) vectors, stored as complex numbers.

    Raises:
        InputError: A count is not a positive integer.
        TooLargeError: The result does not fit in memory.

    Example:
        >>> bool(real(2, 5, seed=0).imag.any())
        False
    """
    shape = _batch_shape(n_qubits, n_states, copies=2)
    return _normalised(np.random.default_rng(seed).standard_normal(shape)).astype(complex)


def product(n_qubits: int, n_states: int, *, seed: Seed = None) -> Complex:
    """Random pure states with no entanglement: each qubit is uniform on its Bloch sphere.

    Args:
        n_qubits: n, the qubits of one state.
        n_states: N, how many states to draw.
        seed: An integer or a NumPy generator. None gives a fresh draw.

    Returns:
        (N, 2**n) complex vectors.

    Raises:
        InputError: A count is not a positive integer.
        TooLargeError: The result does not fit in memory.

    Example:
        >>> product(3, 5, seed=0).shape
        (5, 8)
    """
    n_states, _ = _batch_shape(n_qubits, n_states, copies=3)
    states = np.ones((n_states, 1), complex)
    for qubit in _unit_vectors((n_states, n_qubits, 2), seed).swapaxes(0, 1):
        states = (states[:, :, None] * qubit[:, None]).reshape(n_states, -1)
    return states


def mixed(n_qubits: int, n_states: int, *, rank: int | None = None, seed: Seed = None) -> Complex:
    """Random density matrices A A^dagger / Tr[A A^dagger], for a complex Gaussian matrix A.

    Each is what remains of a Haar state after losing an environment of dimension `rank`.

    Args:
        n_qubits: n, the qubits of one state.
        n_states: N, how many states to draw.
        rank: The columns of A. The default, 2**n, gives the Hilbert-Schmidt measure.
        seed: An integer or a NumPy generator. None gives a fresh draw.

    Returns:
        (N, 2**n, 2**n) density matrices.

    Raises:
        InputError: A count is not a positive integer, or `rank` is above 2**n.
        TooLargeError: The result does not fit in memory.

    Example:
        >>> mixed(2, 5, rank=2, seed=0).shape
        (5, 4, 4)
    """
    n_states, dimension = _batch_shape(n_qubits, n_states, copies=3, axes=2)
    rank = dimension if rank is None else check_integer("rank", rank)
    if rank > dimension:
        raise InputError(f"rank must be at most 2**n_qubits = {dimension}; received {rank}.")
    factors = _unit_vectors((n_states, dimension * rank), seed).reshape(-1, dimension, rank)
    return factors @ factors.conj().mT


def require_states(n_states: int, entries_each: int, n_scratch: int = 0) -> None:
    """Refuse to make more states than fit in memory, beside `n_scratch` arrays of their size."""
    require_memory(
        COMPLEX_BYTES * (n_states + n_scratch) * entries_each,
        f"Making {n_states:,} states",
        "Ask for fewer states or fewer qubits.",
    )


def _batch_shape(n_qubits: int, n_states: int, copies: int = 1, axes: int = 1) -> tuple[int, int]:
    """(N, d), if `copies` batches of states with `axes` indices fit in memory."""
    dimension = 1 << check_integer("n_qubits", n_qubits)
    n_states = check_integer("n_states", n_states)
    require_states(n_states, copies * dimension**axes)
    return n_states, dimension


def _unit_vectors(shape: tuple[int, ...], seed: Seed) -> Complex:
    # Real and imaginary parts alternate, so asking for more states only appends to the batch.
    parts = np.random.default_rng(seed).standard_normal((*shape[:-1], 2 * shape[-1]))
    return _normalised(parts).view(complex)


def _normalised(vectors: Complex) -> Complex:
    vectors /= np.sqrt(np.vecdot(vectors, vectors))[..., None]
    return vectors
