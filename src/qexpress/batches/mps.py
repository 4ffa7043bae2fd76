"""One matrix product state, as the user gave it."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qexpress.support.arrays import Complex
from qexpress.support.errors import InputError

_AXES = "Each tensor has the axes (left, physical, right)."


class MPS:
    """A matrix product state of qubits, on an open chain. A list of them is a batch.

    The amplitude of the bits s_0 ... s_(n-1) is A_0[:, s_0, :] @ ... @ A_(n-1)[:, s_(n-1), :],
    up to a common factor: the gauge and the norm are free. Site k is qubit k.

    Args:
        tensors: n arrays of shape (left, 2, right). The outer bonds have size 1, or are left out.
            Arrays of float64 or complex128 are not copied, so do not change them afterwards.

    Attributes:
        tensors: The n arrays, each with three axes.

    Raises:
        InputError: A site is not a qubit, two bonds do not match, the chain is a ring, or an
            entry is not a finite number.

    Example:
        >>> up, down = [[[1], [0]]], [[[0], [1]]]
        >>> MPS([up, down, up])
        MPS(n_qubits=3, max_bond=1)
    """

    def __init__(self, tensors: Iterable[ArrayLike]) -> None:
        listed = list(tensors) if isinstance(tensors, Iterable) else []
        if not listed:
            raise InputError(f"An MPS needs a list of tensors, one for each qubit. {_AXES}")
        self.tensors = tuple(_site_tensor(t, site, len(listed)) for site, t in enumerate(listed))
        _check_bonds([tensor.shape for tensor in self.tensors])

    @property
    def n_qubits(self) -> int:
        """n, the length of the chain."""
        return len(self.tensors)

    @property
    def max_bond(self) -> int:
        """The largest bond dimension."""
        return max(len(tensor) for tensor in self.tensors)

    def __repr__(self) -> str:
        return f"MPS(n_qubits={self.n_qubits}, max_bond={self.max_bond})"


def _site_tensor(given: Any, site: int, n_sites: int) -> Complex:
    try:
        tensor = np.asarray(given, complex if np.iscomplexobj(given) else float)
    except (TypeError, ValueError) as error:
        raise InputError(f"Site {site} of the MPS must be an array of numbers: {error}") from error
    if site == 0 and tensor.ndim == 2 - (n_sites == 1):
        tensor = tensor[None]
    if site == n_sites - 1 and tensor.ndim == 2:
        tensor = tensor[..., None]
    if tensor.ndim != 3 or not tensor.size:
        raise InputError(f"Site {site} of the MPS has the shape {tensor.shape}. {_AXES}")
    if tensor.shape[1] != 2:
        raise InputError(
            f"Site {site} of the MPS is not a qubit: its physical dimension is "
            f"{tensor.shape[1]}, in the shape {tensor.shape}, and must be 2. {_AXES}"
        )
    if not np.isfinite(tensor).all():
        raise InputError(f"Site {site} of the MPS must be finite; it holds NaN or an infinity.")
    return tensor


def _check_bonds(shapes: list[tuple[int, ...]]) -> None:
    for site in range(1, len(shapes)):
        if shapes[site - 1][2] != shapes[site][0]:
            raise InputError(
                f"The bond between sites {site - 1} and {site} of the MPS does not match: their "
                f"shapes are {shapes[site - 1]} and {shapes[site]}. {_AXES}"
            )
    if (shapes[0][0], shapes[-1][2]) != (1, 1):
        raise InputError(
            f"The MPS must be an open, finite chain, whose outer bonds have size 1; they have "
            f"sizes {shapes[0][0]} and {shapes[-1][2]}, as in a periodic or infinite one. {_AXES}"
        )
