"""The questions that every batch of states answers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from operator import index
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import NDArray

from qexpress.hilbert.hermitian import kron
from qexpress.support.arguments import check_integer
from qexpress.support.arrays import COMPLEX_BYTES, Complex, Index, Real
from qexpress.support.errors import InputError
from qexpress.support.memory import require_memory
from qexpress.support.threads import own_threads

if TYPE_CHECKING:
    from qexpress.batches.dense import DenseBatch

Qubits = tuple[int, ...]


class Batch(ABC):
    """N states, known by their reduced matrices and purities.

    Attributes:
        lengths: (N,), the number of qubits of each state.
        is_pure: Whether the states are known to be pure.
    """

    lengths: Index
    is_pure: bool

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def n_qubits(self) -> int:
        """The length that all the states have. It is an `InputError` if they differ."""
        row = int((self.lengths != self.lengths[0]).argmax())
        if row:
            raise InputError(
                f"The states must have one number of qubits here, but states[0] has "
                f"{self.lengths[0]} and states[{row}] has {self.lengths[row]}. "
                "Pass the states of each length on their own."
            )
        return int(self.lengths[0])

    @property
    def has_arrays(self) -> bool:
        """Whether the states have one length and are known exactly, so that `dense` gives them."""
        has_one_length = self.lengths.min() == self.lengths.max()
        return bool(has_one_length) and self.take(slice(1)).dense() is not None

    @own_threads()
    def reduced(self, windows: Iterable[Sequence[int]], replicas: int = 1) -> Complex:
        """The reduced density matrix of each state on each window, tensored `replicas` times.

        Args:
            windows: W tuples of qubits, all of one width. A window's first qubit is the most
                significant bit of the matrix's index.
            replicas: How many copies. Replica 0 is the most significant.

        Returns:
            Complex (N, W, D, D), with D = 2**(width * replicas).

        Raises:
            InputError: The widths differ, or a qubit is repeated or missing from some state.
            TooLargeError: The result, or a step towards it, does not fit in memory.

        Example:
            >>> import qexpress as qx
            >>> records = qx.states.shadows(qx.states.haar(3, 5, seed=0), 10, seed=0)
            >>> records.reduced([(0, 1), (2, 1)]).shape
            (5, 2, 4, 4)
        """
        checked, replicas = self._checked(windows, "window"), check_integer("replicas", replicas)
        widths = sorted(set(map(len, checked)))
        if len(widths) != 1 or widths == [0]:
            raise InputError(
                f"windows must list tuples of qubits of one width, such as [(0, 1), (1, 2)]; "
                f"received widths {widths}."
            )
        require_memory(
            COMPLEX_BYTES * len(self) * len(checked) * 4 ** (widths[0] * replicas),
            f"Reading {len(checked):,} windows of {widths[0]} qubits from {len(self):,} states",
            "Use narrower windows or fewer replicas.",
        )
        return self._replicated(checked, replicas)

    @own_threads()
    def purities(self, subsets: Iterable[Sequence[int]]) -> Real:
        """Tr rho_A^2 of each state, for each subset A of the qubits.

        Args:
            subsets: S tuples of qubits, of any sizes. The empty tuple has purity 1.

        Returns:
            Real (N, S).

        Raises:
            InputError: A qubit is repeated or missing from some state.
            TooLargeError: A subset costs too much for this kind of state.

        Example:
            >>> import qexpress as qx
            >>> records = qx.states.shadows([[0.6, 0, 0, 0.8]], 20_000, seed=0)
            >>> records.purities([(0,), (0, 1)]).round(1)
            array([[0.5, 1. ]])
        """
        return self._purities([tuple(sorted(each)) for each in self._checked(subsets, "subset")])

    @abstractmethod
    def take(self, rows: Index | slice) -> Self:
        """The states in these rows. They share whatever has been computed."""

    @abstractmethod
    def labels_of_repeats(self) -> Index:
        """(N,) integers from 0, equal where states differ only by a phase, a gauge or rounding."""

    @abstractmethod
    def dense(self) -> DenseBatch | None:
        """The same states as arrays, or None if they are too long or not known exactly."""

    @abstractmethod
    def contents(self) -> Iterable[NDArray[Any]]:
        """Arrays that determine the states, from which to take a digest."""

    @abstractmethod
    def _reduced(self, windows: list[Qubits]) -> Complex:
        """`reduced` on one replica, for checked windows."""

    @abstractmethod
    def _purities(self, subsets: list[Qubits]) -> Real:
        """`purities`, for checked subsets in rising order."""

    def _replicated(self, windows: list[Qubits], replicas: int) -> Complex:
        power = single = self._reduced(windows)
        for _ in range(replicas - 1):
            power = kron(power, single)
        return power

    def _checked(self, groups: Iterable[Sequence[int]], kind: str) -> list[Qubits]:
        try:
            checked = [tuple(map(index, group)) for group in groups]
        except TypeError as error:
            raise InputError(f"Each {kind} must be a tuple of qubit numbers: {error}.") from error
        shortest = self.lengths.min()
        for group in filter(None, checked):
            if len(set(group)) < len(group) or min(group) < 0 or max(group) >= shortest:
                raise InputError(
                    f"Each {kind} must list different qubits from 0 to {shortest - 1}, which "
                    f"every state has; received {group}."
                )
        return checked
