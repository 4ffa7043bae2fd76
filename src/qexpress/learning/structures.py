"""The structures that labels may have, and the spaces of operators that each one stands for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import log

from qexpress.batches.base import Qubits
from qexpress.batches.shadows import Shadows
from qexpress.circuits.measurement import chain_windows
from qexpress.circuits.task import Task
from qexpress.learning.policy import POLICY
from qexpress.learning.purities import Purities, all_subsets, contiguous_subsets, sparse_purities
from qexpress.learning.spaces import Space
from qexpress.learning.windows import Shared, SharedAlongChain, Sum, likeliest_windows
from qexpress.support.errors import InputError
from qexpress.support.words import counted

Windows = int | tuple[Qubits, ...] | None

MAX_FEATURES = 2**26
"""Samples times unknowns, of a space whose features must all be held at once."""
N_LIKELIEST = 6
# Amplitudes read for the purities of dense states: at once, and if the samples can tell them all.
QUICK_PURITIES, MAX_PURITIES = 3e7, 1e9


@dataclass(frozen=True, eq=False)
class Structure:
    """One structure, of one size.

    Attributes:
        kind: "window", "shared", "sum" or "invariant".
        space: Holds every operator of it.
        windows: As the estimators' parameter names them.
        is_sparse: For "invariant": whether only the few subsets that matter are kept.
    """

    kind: str
    space: Space
    windows: Windows = None
    is_sparse: bool = False

    @property
    def shape(self) -> tuple[str, int]:
        """Its kind and its windows' width, which it shares with those on other replicas."""
        return self.kind, len(self.space.windows[0]) if isinstance(self.space, Sum | Shared) else 0

    @property
    def name(self) -> str:
        if isinstance(self.space, Purities):
            purities = counted(self.space.n_unknowns, "purity", "purities")
            return f"invariant, {'a few of ' * self.is_sparse}{purities}"
        return f"{self.kind}, width {self.shape[1]}, {counted(self.space.replicas, 'replica')}"

    def subspaces(self, task: Task) -> list[Space]:
        """Those that the samples single out. One of them will be the model's."""
        if self.kind == "window":
            assert isinstance(self.space, Sum)
            windows = likeliest_windows(self.space, task, N_LIKELIEST)
            return [Sum([window], self.space.replicas) for window in windows]
        if self.is_sparse:
            assert isinstance(self.space, Purities)
            return [sparse_purities(self.space, task)]
        return [self.space]

    def luck(self, subspace: Space) -> float:
        """How many samples' share of its error that subspace may gain by being picked."""
        if self.kind == "window":
            return 2 * log(self.space.n_unknowns / subspace.n_unknowns)
        return 2 * subspace.n_unknowns * log(self.space.n_unknowns) if self.is_sparse else 0.0


def list_structures(
    task: Task, kind: str | None, windows: Windows, replicas: int | None, max_wires: int | None
) -> list[Structure]:
    """All that suit the states and these settings, of which None leaves each free."""
    lengths = task.states.lengths
    is_even = lengths.min() == lengths.max()
    if not is_even and (kind not in (None, "shared") or isinstance(windows, tuple)):
        _ = task.n_qubits  # Raises the error that names two of the lengths.
    kinds = [kind] if kind else ["shared", "window", "sum", "invariant"][: 4 if is_even else 1]
    found = [
        structure
        for width, copies in _shapes(task, windows, replicas, max_wires, is_asked=kind is not None)
        for structure in _on_windows(task, kinds, windows or width, copies)
    ]
    if "invariant" in kinds and replicas in (None, 2) and (kind or windows is None):
        found += _invariant(task, windows)
    if not found and (kind or windows is not None):
        raise InputError(
            f"No {kind or 'structure'} fits these settings. A window has at most "
            f"{POLICY.window_wires} wires over all its replicas, shadows give at most 2 replicas, "
            "'invariant' takes exactly 2, and a 'sum' at most "
            f"{MAX_FEATURES:,} samples times unknowns."
        )
    return found


def _shapes(
    task: Task, windows: Windows, replicas: int | None, max_wires: int | None, is_asked: bool
) -> Iterator[tuple[int, int]]:
    """Each width with each number of replicas."""
    shortest = int(task.states.lengths.min())
    most = min(POLICY.window_wires, max_wires or POLICY.window_wires)
    if isinstance(windows, tuple):
        widths = sorted({len(window) for window in windows})
        task.states.take(slice(1)).reduced(windows[:1] if len(widths) == 1 else windows)
        task.states.take(slice(1)).purities([(qubit,) for window in windows for qubit in window])
    elif windows is not None and windows > shortest:
        raise InputError(f"windows={windows} is wider than a state of {shortest} qubits.")
    else:
        # A window on all qubits is the whole state, unless that cannot be had.
        is_whole_apart = not is_asked and not isinstance(task.states, Shadows)
        widths = [windows] if windows else [*range(1, min(most, shortest - is_whole_apart) + 1)]
    for width in widths:
        counts = range(1, 3 if isinstance(task.states, Shadows) else most + 1)
        yield from ((width, m) for m in counts if width * m <= most and replicas in (None, m))


def _on_windows(
    task: Task, kinds: list[str], windows: int | tuple[Qubits, ...], replicas: int
) -> Iterator[Structure]:
    if isinstance(windows, int):
        listed = chain_windows(int(task.states.lengths.max()), windows)
        shared: Shared = SharedAlongChain(listed, replicas)
    else:
        shared = Shared(listed := list(windows), replicas)
    each = Sum(listed, replicas)
    if "shared" in kinds:
        yield Structure("shared", shared, windows)
    if "window" in kinds:
        yield Structure("window", each, windows)
    if "sum" in kinds and min(len(task), 2500) * each.n_unknowns <= MAX_FEATURES:
        yield Structure("sum", each, windows)


def _invariant(task: Task, windows: Windows) -> Iterator[Structure]:
    n_qubits, states = task.n_qubits, task.states
    dense = task.factors if n_qubits <= 16 and states.has_arrays else None
    is_pure = states.is_pure or (dense is not None and dense.shape[1] == 1)
    if isinstance(windows, tuple):
        families = [[tuple(sorted(window)) for window in windows]]
    elif windows is not None:
        families = [contiguous_subsets(n_qubits, is_pure, windows, has_cuts=False)]
    elif isinstance(states, Shadows):
        # The variance of a shadow's purity grows at least twofold with each qubit.
        families = [contiguous_subsets(n_qubits, False, min(n_qubits, 2), has_cuts=False)]
    else:
        size = len(task) * 2.0 ** min(n_qubits, 30) if dense is None else dense.size
        is_quick = dense is not None and size * n_qubits**2 / 2 <= QUICK_PURITIES
        families = [
            contiguous_subsets(n_qubits, is_pure, n_qubits if is_quick else 1, has_cuts=True)
        ]
        count = 2 ** (n_qubits - is_pure)
        if dense is not None and size * count <= QUICK_PURITIES:
            families = [all_subsets(n_qubits, is_pure)]
        elif dense is not None and count < len(task) and size * count <= MAX_PURITIES:
            families.append(all_subsets(n_qubits, is_pure))
    for subsets in filter(None, families):
        structure = Structure("invariant", Purities(subsets), windows)
        yield from [replace(structure, is_sparse=True)] * (len(subsets) > 1)
        yield structure
