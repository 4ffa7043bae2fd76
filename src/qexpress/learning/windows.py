"""Spaces of operators that act on the replicas of a few qubits at a time."""

from abc import abstractmethod
from collections.abc import Iterable
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from qexpress.batches.base import Batch, Qubits
from qexpress.batches.dense import DenseBatch
from qexpress.circuits.measurement import chain_windows
from qexpress.circuits.task import Task
from qexpress.hilbert.hermitian import from_vector, to_vector
from qexpress.learning.spaces import Space, Whitening
from qexpress.support.arrays import Complex, Index, Real

_CHUNK_ENTRIES = 2**21
MAX_REMEMBERED_ENTRIES = 2**24


class Remembering(Batch):
    """A batch that reads each window and purity once, however many candidates ask for it."""

    def __init__(self, batch: Batch) -> None:
        self._batch, self._rows = batch, np.arange(len(batch))
        self._known: dict[tuple[str, Qubits], NDArray[Any]] = {}
        self.lengths, self.is_pure = batch.lengths, batch.is_pure

    @classmethod
    def if_useful(cls, batch: Batch) -> Batch:
        """Matrix product states and shadows keep what they have read themselves."""
        is_small = 400 * len(batch) * int(batch.lengths[0]) <= MAX_REMEMBERED_ENTRIES
        return cls(batch) if isinstance(batch, DenseBatch) and is_small else batch

    def take(self, rows: Index | slice) -> Self:
        part = copy(self)
        part._rows, part.lengths = self._rows[rows], self.lengths[rows]
        return part

    def labels_of_repeats(self) -> Index:
        return self._batch.take(self._rows).labels_of_repeats()

    def dense(self) -> DenseBatch | None:
        return self._batch.take(self._rows).dense()

    def contents(self) -> Iterable[NDArray[Any]]:
        return self._batch.take(self._rows).contents()

    def _reduced(self, windows: list[Qubits]) -> Complex:
        return self._recalled("reduced", windows)

    def _purities(self, subsets: list[Qubits]) -> Real:
        return self._recalled("purities", subsets)

    def _recalled(self, question: str, groups: list[Qubits]) -> NDArray[Any]:
        if missing := [group for group in groups if (question, group) not in self._known]:
            answers = getattr(self._batch, question)(missing).swapaxes(0, 1)
            self._known.update(zip(((question, group) for group in missing), answers, strict=True))
        return np.stack([self._known[question, group][self._rows] for group in groups], axis=1)


class WindowSpace(Space):
    """Operators on the replicas of windows of one width, whose features are reduced matrices."""

    _whitening: Whitening | None = None

    def __init__(self, windows: list[Qubits], replicas: int) -> None:
        self.windows, self.replicas = windows, replicas
        self.dimension = 2 ** (replicas * len(windows[0]))

    @abstractmethod
    def matrices(self, states: Batch) -> Complex:
        """(N, B, D, D): the states that the space's B operators see."""

    def features(self, states: Batch) -> Real:
        step = max(1, _CHUNK_ENTRIES // (len(self.windows) * self.dimension**2))
        features = np.empty((len(states), self.n_unknowns))
        for start in range(0, len(states), step):
            matrices = self.matrices(states.take(slice(start, start + step)))
            vectors = self._whitening.features(matrices) if self._whitening else to_vector(matrices)
            features[start : start + step] = vectors.reshape(len(vectors), -1)
        return features

    def operators(self, coefficients: Real) -> Complex:
        """(K, B, D, D), from (K, n_unknowns) coefficients."""
        blocks = coefficients.reshape(len(coefficients), -1, self.dimension**2)
        if self._whitening:
            return self._whitening.operators(blocks)
        return from_vector(blocks, self.dimension)

    def mean_states(self, task: Task) -> Complex:
        """(B, D, D)."""
        plain = copy(self)
        plain._whitening, few = None, task.at_most(2000)
        return np.asarray(plain.operators(few.weights[None] @ plain.features(few.states))[0])

    def for_shots(self, task: Task) -> Self:
        """The same operators, whose norm is now the second moment of a shot."""
        space = copy(self)
        space._whitening = Whitening(self.mean_states(task))
        return space


class Sum(WindowSpace):
    """Each window has an operator of its own. With one window, that is all there is."""

    def __init__(self, windows: list[Qubits], replicas: int) -> None:
        super().__init__(windows, replicas)
        self.n_unknowns = len(windows) * self.dimension**2
        self.n_settings = min(len(windows), len(windows[0]))

    def matrices(self, states: Batch) -> Complex:
        return states.reduced(self.windows, self.replicas)


class Shared(WindowSpace):
    """The mean over the windows, with one operator."""

    def __init__(self, windows: list[Qubits], replicas: int) -> None:
        super().__init__(windows, replicas)
        self.n_unknowns = self.dimension**2

    def matrices(self, states: Batch) -> Complex:
        return np.asarray(states.reduced(self.windows, self.replicas).mean(axis=1, keepdims=True))


class SharedAlongChain(Shared):
    """Over all windows of its width, so each state may have a length of its own."""

    def matrices(self, states: Batch) -> Complex:
        matrices = np.empty((len(states), 1, self.dimension, self.dimension), complex)
        for length in np.unique(states.lengths).tolist():
            rows = np.flatnonzero(states.lengths == length)
            own = Shared(chain_windows(length, len(self.windows[0])), self.replicas)
            matrices[rows] = own.matrices(states.take(rows))
        return matrices


def likeliest_windows(space: Sum, task: Task, count: int) -> list[Qubits]:
    """Those of a sum's windows whose features are best aligned with the labels."""
    if len(space.windows) <= count:
        return space.windows
    labels = (task.labels - (task.labels @ task.weights)[:, None]) * task.weights
    labels /= np.sqrt(task.variances)[:, None]
    pull, mean, squares = 0.0, 0.0, 0.0
    for rows in space.chunks(len(task)):
        features, weights = space.features(task.states.take(rows)), task.weights[rows]
        pull, mean = pull + labels[:, rows] @ features, mean + weights @ features
        squares = squares + weights @ features**2
    by_window = (len(space.windows), -1)
    aligned = np.sum(np.square(pull), axis=0).reshape(by_window).sum(axis=1)
    spreads = np.reshape(squares - np.square(mean), by_window).sum(axis=1)
    best = np.argsort(-aligned / (spreads + 1e-12), kind="stable")[:count]
    return [space.windows[index] for index in sorted(best)]
