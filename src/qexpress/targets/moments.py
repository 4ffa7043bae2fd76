"""Traces of powers of a state, whose operators permute the replicas."""

from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from qexpress.batches.mps_batch import MPSBatch
from qexpress.hilbert.replicas import (
    cyclic_shift,
    hermitian_part,
    qubitwise_product,
    subsystem_shift,
)
from qexpress.hilbert.subsystems import partial_transpose_moment, subsystem_moment
from qexpress.inputs.batches import ManyBody
from qexpress.support.arguments import check_integer
from qexpress.support.arrays import Complex, Real
from qexpress.support.errors import InputError
from qexpress.targets.base import Target, in_chunks
from qexpress.targets.subsystem import check_subsystem
from qexpress.targets.terms import MAX_WIRES, LocalTerms, PurityTerms


class _Moment(Target):
    def __init__(self, n_qubits: int, order: int, subsystem: Iterable[int]) -> None:
        self.n_qubits = check_integer("n_qubits", n_qubits)
        self.degree = self.order = check_integer("order", order, minimum=2)
        self.subsystem = check_subsystem(subsystem, self.n_qubits)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(n_qubits={self.n_qubits}, order={self.order}, "
            f"subsystem={list(self.subsystem)})"
        )


class RenyiMoment(_Moment):
    """Tr rho_A^m, for the qubits A in `subsystem` and m = `order`. Degree m.

    Its operator is the Hermitian part of the cyclic shift of A's replicas: Eqs. 9 and 10.

    Args:
        n_qubits: n, the qubits of one state.
        order: m, at least 2.
        subsystem: The qubits of A, such as [0, 1].

    Raises:
        InputError: The order is below 2, or the subsystem is not a list of different qubits.

    Example:
        >>> target = RenyiMoment(n_qubits=2, order=2, subsystem=[0])
        >>> labels = target([np.array([1, 0, 0, 1]) / np.sqrt(2)])
        >>> labels.round(6), target.entropy(labels).round(3)
        (array([0.5]), array([0.693]))
    """

    def entropy(self, labels: ArrayLike) -> Real:
        """The Renyi entropy log(Tr rho_A^m) / (1 - m), in nats, from labels or predictions.

        Args:
            labels: (N,) values of Tr rho_A^m.

        Returns:
            (N,) entropies.

        Raises:
            InputError: A value is not positive and finite.

        Example:
            >>> RenyiMoment(2, 2, [0]).entropy([0.5]).round(3)
            array([0.693])
        """
        moments = np.asarray(labels, float)
        invalid = np.flatnonzero(~(np.isfinite(moments) & (moments > 0)))
        if invalid.size:
            raise InputError(
                f"labels must be positive and finite to have an entropy; labels[{invalid[0]}] is "
                f"{moments.flat[invalid[0]]:g}. Clip predictions to the moment's range first: "
                f"{2.0 ** (len(self.subsystem) * (1 - self.order)):g} to 1."
            )
        entropies: Real = np.log(moments) / (1 - self.order)
        return entropies

    def local_terms(self) -> LocalTerms | None:
        width = len(self.subsystem)
        if width * self.order > MAX_WIRES:
            return None
        return 0.0, {self.subsystem: _shift_operator(width, self.order).copy()}

    def purity_terms(self) -> PurityTerms | None:
        if self.order == 2:
            return 0.0, {self.subsystem: 1.0}
        # One qubit's eigenvalues are p and 1 - p.
        is_cubic_on_one = (self.order, len(self.subsystem)) == (3, 1)
        return (-0.5, {self.subsystem: 1.5}) if is_cubic_on_one else None

    def _many_body_labels(self, batch: ManyBody) -> Real:
        if isinstance(batch, MPSBatch):
            return batch.moments(self.subsystem, self.order)
        return super()._many_body_labels(batch)

    @in_chunks
    def _labels(self, states: Complex) -> Real:
        return subsystem_moment(states, self.subsystem, self.order)

    def _operator(self) -> sparse.csr_array:
        return hermitian_part(subsystem_shift(self.n_qubits, self.subsystem, self.order))


@cache
def _shift_operator(width: int, order: int) -> Complex:
    return RenyiMoment(width, order, range(width)).operator()


class Purity(RenyiMoment):
    """Tr rho^2 of the whole state, which is 1 if it is pure. Degree 2, with the swap.

    Args:
        n_qubits: n, the qubits of one state.

    Raises:
        InputError: `n_qubits` is not a positive integer.

    Example:
        >>> Purity(1)([np.eye(2) / 2]).round(6)
        array([0.5])
    """

    def __init__(self, n_qubits: int) -> None:
        super().__init__(n_qubits, 2, range(check_integer("n_qubits", n_qubits)))

    def __repr__(self) -> str:
        return f"Purity(n_qubits={self.n_qubits})"


class PartialTransposeMoment(_Moment):
    """p_m = Tr (rho^T_A)^m, transposing the qubits A in `subsystem`, for m = `order`. Degree m.

    Its operator is the Hermitian part of the shift of A's replicas one way and the rest's the
    other. A state with p_3 < p_2^2 is entangled.

    Args:
        n_qubits: n, the qubits of one state.
        order: m, at least 2.
        subsystem: The qubits of A, such as [0, 1].

    Raises:
        InputError: The order is below 2, or the subsystem is not a list of different qubits.

    Example:
        >>> PartialTransposeMoment(2, 3, [0])([np.array([1, 0, 0, 1]) / np.sqrt(2)]).round(6)
        array([0.25])
    """

    def _many_body_labels(self, batch: ManyBody) -> Real:
        if isinstance(batch, MPSBatch):
            power = 1 if self.order % 2 else 2  # As for vectors, from the Schmidt weights.
            return batch.moments(self.subsystem, self.order // power) ** power
        return super()._many_body_labels(batch)

    @in_chunks
    def _labels(self, states: Complex) -> Real:
        return partial_transpose_moment(states, self.subsystem, self.order)

    def _operator(self) -> sparse.csr_array:
        shift = cyclic_shift(self.order)
        shifts = [shift.T if qubit in self.subsystem else shift for qubit in range(self.n_qubits)]
        return hermitian_part(qubitwise_product(shifts))
