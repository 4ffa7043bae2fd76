"""The named arrangements of gates."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from qexpress.circuits.layout import Layout, Pair
from qexpress.support.arguments import check_choice, check_integer
from qexpress.support.errors import InputError, TooLargeError

Pattern = str | Sequence[Pair]

MAX_GATES = 100_000


def brick_row(wires: Sequence[int], row: int) -> list[Pair]:
    """Even rows pair (0, 1), (2, 3)...; odd rows pair (1, 2), (3, 4)..."""
    return list(pairwise(wires))[row % 2 :: 2]


def ring_row(wires: Sequence[int], row: int) -> list[Pair]:
    """A brick wall whose odd rows also join the last wire to the first."""
    closing = [(wires[-1], wires[0])] if row % 2 and len(wires) > 2 else []
    return brick_row(wires, row) + closing


def all_to_all_row(wires: Sequence[int], row: int) -> list[Pair]:
    """One round of a round-robin tournament, in which every wire meets every other."""
    n_rounds = len(wires) - 1 + len(wires) % 2
    games = [((row + i) % n_rounds, (row - i) % n_rounds) for i in range(1, n_rounds // 2 + 1)]
    games.append((row % n_rounds, n_rounds))
    return [(wires[min(game)], wires[max(game)]) for game in games if max(game) < len(wires)]


_ROWS: dict[str, Callable[[Sequence[int], int], list[Pair]]] = {
    "brickwall": brick_row,
    "ring": ring_row,
    "all-to-all": all_to_all_row,
}
PATTERNS = (*_ROWS, "convolutional")


def default_readout(n_wires: int, count: int = 1) -> tuple[int, ...]:
    """`count` neighbouring wires in the middle; one alone is n_wires // 2."""
    first = (n_wires - count + 1) // 2
    return tuple(range(first, first + count))


def make_layout(pattern: Pattern, n_wires: int, depth: int, readout: tuple[int, ...]) -> Layout:
    """`depth` rows of a named pattern, or `depth` repeats of a list of pairs."""
    if depth * n_wires > 2 * MAX_GATES:
        raise TooLargeError(f"depth={depth} is past the limit of {MAX_GATES:,} gates.")
    if not isinstance(pattern, str):
        return Layout(n_wires, check_pairs("layout", pattern) * depth, readout)
    check_choice("layout", pattern, PATTERNS)
    if n_wires == 1:
        return Layout(1, ((0, 1),), readout)
    if pattern == "convolutional":
        return _convolutional(n_wires, depth, readout)
    pairs = [pair for row in range(depth) for pair in _ROWS[pattern](range(n_wires), row)]
    return Layout(n_wires, tuple(pairs), readout)


def check_pairs(name: str, pairs: Any) -> tuple[Pair, ...]:
    try:
        return tuple((check_integer("a", a, 0), check_integer("b", b, 0)) for a, b in pairs)
    except (TypeError, ValueError):
        raise InputError(
            f"{name} must be a name or a list of wire pairs such as [(0, 1), (1, 2)]; "
            f"received {pairs!r}."
        ) from None


def _convolutional(n_wires: int, depth: int, readout: tuple[int, ...]) -> Layout:
    """Levels of `depth` brick rows, each row with one shared gate, then a pooling row.

    Pooling applies a shared gate to neighbours and retires one of them, never a readout wire.
    """
    rows, active = [], list(range(n_wires))
    while len(active) > 1:
        rows += [brick_row(active, row) for row in range(depth)]
        spare = [wire for wire in active if wire not in readout]
        if not spare:
            break
        first_kept = min(position for position, wire in enumerate(active) if wire in readout)
        retired = [wire for wire in active[1 - first_kept % 2 :: 2] if wire in spare] or spare[:1]
        kept = [wire for wire in active if wire not in retired]
        rows.append(
            [(wire, min(kept, key=lambda k: (k < wire, abs(k - wire)))) for wire in retired]
        )
        active = kept
    rows = [row for row in rows if row]
    pairs = tuple(pair for row in rows for pair in row)
    return Layout(n_wires, pairs, readout, tuple(i for i, row in enumerate(rows) for _ in row))
