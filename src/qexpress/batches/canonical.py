"""The canonical form of a matrix product state, and the distance between two."""

from functools import cache, cached_property
from math import log
from typing import Any

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from qexpress.batches.mps import MPS
from qexpress.support.arrays import Complex, Real
from qexpress.support.errors import InputError


class CanonicalForm:
    """A normalised state, in which whatever lies right of a window traces out to the identity.

    Attributes:
        tensors: n right-orthonormal tensors, (left, 2, right).
        log_norm: The log of the norm that the state had.
    """

    def __init__(self, state: MPS) -> None:
        self.dtype = np.result_type(*{tensor.dtype for tensor in state.tensors})
        carry = np.ones((1, 1), self.dtype)
        # LAPACK directly, since at these sizes NumPy's wrapper takes longer than the work.
        self._qr, unpack = get_lapack_funcs(("geqrf", "orgqr"), (carry,))
        norm = get_blas_funcs("nrm2", (carry,))
        self.tensors: list[Complex] = []
        self.log_norm = 0.0
        for tensor in reversed(state.tensors):
            matrix = tensor.reshape(-1, len(carry)).dot(carry).reshape(len(tensor), -1)
            packed, scales, _, _ = self._qr(matrix.T)
            rank = len(scales)
            carry = _triangle(packed).T
            size = norm(carry.ravel("K"))
            if not size:
                raise InputError(f"{state!r} has norm zero, which no scaling makes a state.")
            carry /= size
            self.log_norm += log(size)
            basis = unpack(packed[:, :rank], scales, overwrite_a=True)[0]
            self.tensors.append(basis.T.reshape(rank, 2, -1))
        self.tensors.reverse()

    @cached_property
    def roots(self) -> list[Complex]:
        """For each site, a matrix C that stands for all the sites on its left.

        Its singular values are the Schmidt values of that cut.
        """
        roots = [np.ones((1, 1), self.dtype)]
        for tensor in self.tensors[:-1]:
            centre = roots[-1].dot(tensor.reshape(len(tensor), -1)).reshape(-1, tensor.shape[2])
            roots.append(_triangle(self._qr(centre)[0]))
        return roots

    def vector(self) -> Complex:
        """The 2**n amplitudes."""
        amplitudes = np.ones((1, 1), complex)
        for tensor in self.tensors:
            amplitudes = amplitudes.reshape(-1, len(tensor)) @ tensor.reshape(len(tensor), -1)
        return amplitudes.ravel()

    def distance(self, other: "CanonicalForm") -> float:
        """The norm of the part of `other` that is orthogonal to this state.

        One minus the fidelity would lose half of the digits. So both states are written in one
        orthonormal basis, site by site.
        """
        carry: Any = np.ones((1, 2))
        for ours, theirs in zip(self.tensors, other.tensors, strict=True):
            sides = zip(np.hsplit(carry, [len(ours)]), (ours, theirs), strict=True)
            joined = np.concatenate([np.tensordot(side, t, 1) for side, t in sides], axis=2)
            carry = np.linalg.qr(joined.reshape(2 * len(carry), -1), mode="r")
        return float(abs(carry[1, 1]))


def log_overlaps(state: MPS, products: Complex) -> Real:
    """log |<product|psi>| for (K, n, 2) amplitudes, plus the log of the state's norm.

    The overlaps themselves would underflow.
    """
    edges, sizes = np.ones((len(products), 1)), []
    for tensor, qubits in zip(state.tensors, products.conj().swapaxes(0, 1), strict=True):
        branches = edges.dot(tensor.reshape(len(tensor), -1)).reshape(len(edges), 2, -1)
        edges = (qubits[:, None] @ branches)[:, 0]
        sizes.append(abs(edges).max(axis=1, keepdims=True))
        edges /= sizes[-1]
    return np.asarray(np.log(sizes).sum(axis=0)[:, 0])


def _triangle(packed: Complex) -> Complex:
    """R, from LAPACK's packed QR factors."""
    rank = min(packed.shape)
    triangle: Complex = packed[:rank] * _upper_mask(rank, packed.shape[1])
    return triangle


@cache
def _upper_mask(n_rows: int, n_columns: int) -> Complex:
    return np.triu(np.ones((n_rows, n_columns), bool))
