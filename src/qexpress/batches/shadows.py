"""Records of random Pauli measurements, and the unbiased estimates that they give."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from hashlib import blake2b
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from qexpress.batches.base import Batch, Qubits
from qexpress.hilbert.hermitian import kron
from qexpress.hilbert.paulis import PAULIS
from qexpress.hilbert.qubits import transform_axes
from qexpress.support.arguments import check_choice, check_integer
from qexpress.support.arrays import COMPLEX_BYTES, Complex, Index, Real
from qexpress.support.errors import InputError, TooLargeError
from qexpress.support.memory import require_memory

SNAPSHOTS = np.array([(PAULIS["I"] + 3 * s * PAULIS[p]) / 2 for p in "XYZ" for s in (1, -1)])
"""(6, 2, 2): the estimate 3 |s><s| - 1 of one qubit, for the outcome 2 * recipe + bit."""

OVERLAPS = np.einsum("aij,bji->ab", SNAPSHOTS, SNAPSHOTS).real

MAX_PURITY_QUBITS = 20
"""The variance grows about fourfold with each qubit, so no feasible record says more."""

MAX_PAIR_STEPS = 10**10
"""Pairs of snapshots times qubits, for one subset of one record: about a minute."""

CHUNK_ENTRIES = 2**18

_CONVENTION = {
    "bits": "0 or 1, with 0 for the outcome +1. For outcomes of +1 and -1, pass (1 - outcomes) / 2",
    "recipes": "0, 1 or 2, for X, Y and Z",
}


class Shadows(Batch):
    """Classical shadows: for each of N states, a record of random Pauli measurements.

    Each qubit of each snapshot must be measured in X, Y or Z with equal chances. The conventions
    are PennyLane's. Indexing gives the `Shadows` of some of the states.

    Args:
        bits: (N, snapshots, n) outcomes, 0 for +1 and 1 for -1. One record may be (snapshots, n).
        recipes: The bases, in the same shape: 0, 1 and 2 for X, Y and Z.

    Attributes:
        lengths: (N,), the number of qubits of each state.
        is_pure: False, since a record does not show it.

    Raises:
        InputError: The shapes differ, or a bit or a recipe is out of range.

    Example:
        >>> record = Shadows(bits=[[0, 1], [0, 0], [1, 1]], recipes=[[2, 2], [0, 1], [1, 2]])
        >>> record
        Shadows(n_states=1, n_snapshots=3, n_qubits=2)
        >>> record.reduced([(1,)])[0, 0].diagonal().real
        array([-0.5,  1.5])
    """

    is_pure = False

    def __init__(self, bits: ArrayLike, recipes: ArrayLike) -> None:
        bits, recipes = _checked(bits, "bits", 2), _checked(recipes, "recipes", 3)
        if bits.shape != recipes.shape:
            raise InputError(
                f"bits and recipes must have one shape; received {bits.shape} and {recipes.shape}."
            )
        # (N, n, snapshots), so that a qubit's outcomes lie together.
        self._outcomes: Index = np.ascontiguousarray((2 * recipes + bits).mT)

    @property
    def bits(self) -> Index:
        """(N, snapshots, n) outcomes, 0 for +1 and 1 for -1."""
        return self._outcomes.mT % 2

    @property
    def recipes(self) -> Index:
        """(N, snapshots, n) bases, 0, 1 and 2 for X, Y and Z."""
        return self._outcomes.mT // 2

    @property
    def shape(self) -> tuple[int, ...]:
        """(N, snapshots, n)."""
        return self._outcomes.mT.shape

    @property
    def n_snapshots(self) -> int:
        """How many snapshots each record has."""
        return self.shape[1]

    @property
    def lengths(self) -> Index:  # type: ignore[override]
        return np.broadcast_to(self.shape[2], self.shape[0])

    def take(self, rows: Index | slice) -> Self:
        """The records of some of the states, as indexing gives them.

        Args:
            rows: A slice, (M,) row numbers, or an (N,) mask.

        Returns:
            `Shadows` of shape (M, snapshots, n).

        Raises:
            IndexError: A row is out of range.

        Example:
            >>> Shadows(np.zeros((5, 3, 2)), np.zeros((5, 3, 2))).take(slice(2))
            Shadows(n_states=2, n_snapshots=3, n_qubits=2)
        """
        return self._with(self._outcomes[rows].reshape(-1, *self._outcomes.shape[1:]))

    def __getitem__(self, rows: Any) -> Self:
        if isinstance(rows, tuple):
            rows, *others = rows  # scikit-learn asks for [rows, ...].
            if any(other is not ... and other != slice(None) for other in others):
                raise IndexError("Shadows are indexed by state. Slice bits and recipes instead.")
        return self.take(rows)

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError("Shadows are measured bits, and this needs the states' amplitudes.")

    def __repr__(self) -> str:
        return "Shadows(n_states={}, n_snapshots={}, n_qubits={})".format(*self.shape)

    def split(self, n_parts: int) -> list[Self]:
        """Records with no snapshot in common, whose estimates are therefore independent.

        Args:
            n_parts: How many records to deal each state's snapshots into.

        Returns:
            A list of `n_parts` `Shadows`, each of all N states.

        Raises:
            InputError: `n_parts` is not a positive integer, or there are fewer snapshots.

        Example:
            >>> [part.shape for part in Shadows([[0], [1]], [[2], [2]]).split(2)]
            [(1, 1, 1), (1, 1, 1)]
        """
        self._require_snapshots(check_integer("n_parts", n_parts))
        return [self._with(self._outcomes[..., first::n_parts]) for first in range(n_parts)]

    def dense(self) -> None:
        """None, since measurement records do not give the states exactly."""
        return

    def contents(self) -> tuple[Index]:
        """The array that identifies these records."""
        return (self._outcomes,)

    def labels_of_repeats(self) -> Index:
        """Equal only for identical records: two records of one state are independent samples.

        Returns:
            (N,) integers from 0.

        Example:
            >>> labels = Shadows([[[0]], [[1]], [[0]]], [[[2]]] * 3).labels_of_repeats()
            >>> (labels == labels[0]).tolist()
            [True, False, True]
        """
        digests = [blake2b(record.tobytes()).hexdigest() for record in self._outcomes]
        return np.unique(digests, return_inverse=True)[1]

    def string_expectations(self, strings: Sequence[Mapping[int, str]]) -> Real:
        """Unbiased estimates of <P> for Pauli strings of any weight.

        Args:
            strings: S strings, each given as {qubit: letter}.

        Returns:
            Real (N, S).

        Raises:
            InputError: A qubit is out of range, or a letter is not I, X, Y or Z.

        Example:
            >>> Shadows([[0], [0], [1]], [[2], [0], [1]]).string_expectations([{0: "Z"}]).round(6)
            array([[1.]])
        """
        values = {p: np.einsum("aij,ji->a", SNAPSHOTS, PAULIS[p]).real for p in PAULIS}
        self._checked(map(tuple, strings), "string")
        estimates = np.empty((len(self), len(strings)))
        for column, letters in enumerate(strings):
            products = np.ones(self.shape[:2])
            for qubit, letter in letters.items():
                check_choice("Each letter", letter, values)
                products *= values[letter][self._outcomes[:, qubit]]
            estimates[:, column] = products.mean(axis=1)
        return estimates

    def _reduced(self, windows: list[Qubits]) -> Complex:
        return self._mean(windows, SNAPSHOTS[:, None])

    def _replicated(self, windows: list[Qubits], replicas: int) -> Complex:
        if replicas > 2:
            raise InputError(f"Shadows give estimates on 1 or 2 replicas; received {replicas}.")
        means = self._reduced(windows)
        if replicas == 1:
            return means
        self._require_snapshots(2)
        # All pairs, less those of a snapshot with itself.
        pairs = kron(self.n_snapshots * means, means)
        pairs -= self._mean(windows, np.stack([SNAPSHOTS] * 2, axis=1))
        pairs /= self.n_snapshots - 1
        return pairs

    def _mean(self, windows: list[Qubits], factors: Complex) -> Complex:
        """The mean over snapshots of the product of each qubit's (6, replicas, 2, 2) factors."""
        width, replicas = len(windows[0]), factors.shape[1]
        table = factors[:, 0] if replicas == 1 else kron(factors[:, 0], factors[:, 1])
        size = 2 ** (width * replicas)
        # From (qubit, row or column, replica) to (row or column, replica, qubit).
        axes = np.arange(2 * width * replicas).reshape(width, -1).T.ravel()
        order = np.arange(size**2).reshape([2] * len(axes)).transpose(axes).ravel()
        means = np.empty((len(self) * len(windows), size**2), complex)
        for rows, counts in self._histograms(windows):
            sums = _on_each_qubit(counts, table.reshape(6, -1), width)
            means[rows] = sums.take(order, axis=1) / self.n_snapshots
        return means.reshape(len(self), len(windows), size, size)

    def _histograms(self, windows: list[Qubits]) -> Iterator[tuple[slice, Real]]:
        """How often each of the 6**width outcomes occurs, for a few (record, window) at a time."""
        qubits, n_bins = np.array(windows), 6 ** len(windows[0])
        require_memory(
            3 * COMPLEX_BYTES * n_bins,
            f"Counting the outcomes of {len(windows[0])} qubits",
            "Use narrower windows.",
        )
        total, step = len(self) * len(windows), max(1, CHUNK_ENTRIES // (n_bins + self.shape[1]))
        for start in range(0, total, step):
            records, columns = np.divmod(np.arange(start, min(start + step, total)), len(windows))
            codes = np.arange(len(records))[:, None]
            for qubit in qubits[columns].T:
                codes = 6 * codes + self._outcomes[records, qubit]
            counts = np.bincount(codes.ravel(), minlength=len(records) * n_bins)
            yield slice(start, start + step), counts.reshape(-1, n_bins).astype(float)

    def _purities(self, subsets: list[Qubits]) -> Real:
        self._require_snapshots(2)
        purities, n_snapshots = np.ones((len(self), len(subsets))), self.n_snapshots
        sizes = np.array([len(subset) for subset in subsets])
        for size in sorted(set(sizes.tolist()) - {0}, reverse=True):
            chosen = [subset for subset in subsets if len(subset) == size]
            if size > MAX_PURITY_QUBITS or min(6**size, n_snapshots**2) * size > MAX_PAIR_STEPS:
                raise TooLargeError(
                    f"The purity of {size} qubits cannot be estimated from {n_snapshots:,} "
                    f"snapshots. The limits are {MAX_PURITY_QUBITS} qubits, and "
                    f"{MAX_PAIR_STEPS:.0e} for qubits times pairs of snapshots. Use fewer qubits."
                )
            totals = np.empty(len(self) * len(chosen))
            if 6**size <= n_snapshots**2:
                for rows, counts in self._histograms(chosen):
                    totals[rows] = np.vecdot(counts, _on_each_qubit(counts, OVERLAPS, size))
                totals -= n_snapshots * OVERLAPS[0, 0] ** size
            else:
                totals[:] = [_sum_pairs(r[list(A)]) for r in self._outcomes for A in chosen]
            pairs = n_snapshots * (n_snapshots - 1)
            purities[:, sizes == size] = totals.reshape(len(self), -1) / pairs
        return purities

    def _with(self, outcomes: Index) -> Self:
        other = copy(self)
        other._outcomes = outcomes
        return other

    def _require_snapshots(self, count: int) -> None:
        if self.n_snapshots < count:
            raise InputError(
                f"This estimate needs {count} snapshots of each state; received {self.n_snapshots}."
            )


def _on_each_qubit(counts: Real, table: Complex, width: int) -> Complex:
    """Apply a (6, k) table to each qubit of (rows, 6**width) counts, giving (rows, k**width)."""
    return transform_axes(counts.T, [table] * width).reshape(len(counts), -1)


def _sum_pairs(outcomes: Index) -> float:
    """The sum of Tr[s s'] over pairs of distinct snapshots, from (width, snapshots) outcomes."""
    n_snapshots = outcomes.shape[1]
    total, step = 0.0, max(1, CHUNK_ENTRIES // n_snapshots)
    for start in range(0, n_snapshots, step):
        products = 1 - np.eye(min(step, n_snapshots - start), n_snapshots, start)
        for qubit in outcomes:
            products *= OVERLAPS[:, qubit][qubit[start : start + step]]
        total += products.sum()
    return total


def _checked(given: ArrayLike, name: str, n_values: int) -> Index:
    expected = f"{name} must have the shape (N, snapshots, n), the same for every state"
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise InputError(f"{expected}: {error}") from error
    if array.ndim not in (2, 3) or not array.size:
        raise InputError(f"{expected}; received the shape {array.shape}.")
    is_valid = np.logical_or.reduce([array == value for value in range(n_values)])
    if not is_valid.all():
        where = np.unravel_index(is_valid.argmin(), array.shape)
        raise InputError(
            f"{name}[{', '.join(map(str, where))}] is {array.item(where)!r}, and {name} must be "
            f"{_CONVENTION[name]}."
        )
    return array.real.astype(np.int8).reshape(-1, *array.shape[-2:])
