"""Turn a layout into programs that run on tiles small enough for the cache.

A *stage* is a run of gates on a few wires. The other wires, and the columns, only count its
*tiles*: each tile is read from the block, taken through the whole stage, and written back. A stage
is run by a program, whose instructions act on numbered *slots* that each hold one tile.
"""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from qexpress.circuits.layout import Layout
from qexpress.support.arrays import Index

# An instruction is (operation, gate or block, stride a, stride b, first slot, second slot, ahead).
# While a gate acts, the CPU fetches quarter `ahead` of the slots, which the next layer will need.
READ, WRITE, APPLY, UNDO, CONTRACT, COMPLETE = range(6)
STATE, COSTATE = range(2)
COSTATE_SLOT, STATE_SLOT = range(2)
# Each gate that an environment is inferred through can at worst double its rounding error.
MAX_INFERENCES = 12


class Stage(NamedTuple):
    """Gates that act within a few wires.

    Attributes:
        inner, outer: A row of the block is one of `inner`, in a tile, plus one of `outer`.
        forward, backward: (n_instructions, 7) programs.
    """

    inner: Index
    outer: Index
    forward: Index
    backward: Index


class Plan(NamedTuple):
    """The stages of a layout, in time order.

    Attributes:
        heirs: (n_gates, 2): the next gate on each wire, times two, plus that wire's place in it.
            Their environments tell half of a gate's own, so CONTRACT sums only the other half.
            Where this is -1, COMPLETE sums the rest.
        n_slots: The slots that a tile needs.
    """

    stages: tuple[Stage, ...]
    heirs: Index
    n_slots: int


@lru_cache(maxsize=64)
def make_plan(layout: Layout, tile_wires: int, remember: bool = False) -> Plan:
    """Plan the gates in the light cone, in stages of at most `tile_wires` wires.

    With `remember`, the forward program leaves the state after each layer in a slot of its
    own. The backward program reads those, which saves undoing the state: a quarter of the work.
    """
    heirs = _heirs(layout)
    stages: list[Stage] = []
    n_slots = 2
    for wires, gates in _partition(layout, tile_wires):
        strides = {wire: 1 << bit for bit, wire in enumerate(reversed(wires))}
        layers = [
            [(gate, *(strides[wire] for wire in layout.pairs[gate])) for gate in layer]
            for layer in _layers(layout, gates)
        ]
        others = [wire for wire in range(layout.width) if wire not in wires]
        stage = Stage(
            _row_offsets(wires, layout.width),
            _row_offsets(others, layout.width),
            np.array(_forward(layers, remember), int),
            np.array(_backward(layers, heirs, remember, is_first=not stages), int),
        )
        stages.append(stage)
        n_slots = max(n_slots, int(stage.forward[:, 4:6].max()) + 1)
    return Plan(tuple(stages), heirs, n_slots)


def _heirs(layout: Layout) -> Index:
    heirs = np.full((len(layout.pairs), 2), -1)
    following, n_inferences = [-1] * layout.width, [0] * len(layout.pairs)
    for gate in layout.light_cone()[::-1].tolist():
        a, b = layout.pairs[gate]
        count = 1 + max(n_inferences[following[a] // 2], n_inferences[following[b] // 2])
        if min(following[a], following[b]) >= 0 and count <= MAX_INFERENCES:
            heirs[gate], n_inferences[gate] = (following[a], following[b]), count
        following[a], following[b] = 2 * gate, 2 * gate + 1
    return heirs


def _partition(layout: Layout, tile_wires: int) -> list[tuple[list[int], list[int]]]:
    """The wires and gates of each stage. Each grows around the earliest gate that is left."""
    pending = layout.light_cone().tolist()
    stages: list[tuple[list[int], list[int]]] = []
    while pending or not stages:
        wires = set(layout.pairs[pending[0]]) if pending else {0, 1}
        while True:
            wider = {frozenset(wires.union(layout.pairs[gate])) for gate in pending}
            options = sorted(sorted(o) for o in wider if len(wires) < len(o) <= tile_wires)
            if not options:
                break
            wires = set(
                max(options, key=lambda o: len(_runnable(layout, pending, set(o))) / len(o))
            )
        gates = _runnable(layout, pending, wires)
        stages.append((sorted(wires), gates))
        pending = sorted(set(pending).difference(gates))
    return stages


def _runnable(layout: Layout, pending: list[int], wires: set[int]) -> list[int]:
    """The pending gates that need no wire, and wait for no gate, outside `wires`."""
    free, gates = set(wires), []
    for gate in pending:
        if free.issuperset(layout.pairs[gate]):
            gates.append(gate)
        else:
            free.difference_update(layout.pairs[gate])
            if len(free) < 2:
                break
    return gates


def _layers(layout: Layout, gates: list[int]) -> list[list[int]]:
    """Group gates into layers that share no wire, each gate as early as it can go."""
    layers: list[list[int]] = []
    next_free = [0] * layout.width
    for gate in gates:
        a, b = layout.pairs[gate]
        level = max(next_free[a], next_free[b])
        if level == len(layers):
            layers.append([])
        layers[level].append(gate)
        next_free[a] = next_free[b] = level + 1
    return layers


def _row_offsets(wires: list[int], width: int) -> Index:
    offsets = np.zeros(1, int)
    for wire in wires:
        offsets = (offsets[:, None] + [0, 1 << (width - 1 - wire)]).ravel()
    return offsets


def _forward(layers: list[list[tuple[int, ...]]], remember: bool) -> list[tuple[int, ...]]:
    program: list[tuple[int, ...]] = [(READ, STATE, 0, 0, STATE_SLOT, 0, 0)]
    slot = STATE_SLOT
    for level, layer in enumerate(layers):
        for turn, gate in enumerate(layer):
            source, slot = slot, STATE_SLOT + remember * level
            program.append((APPLY, *gate, source, slot, 4 * (slot + remember) + turn % 4))
    return [*program, (WRITE, STATE, 0, 0, slot, 0, 0)]


def _backward(
    layers: list[list[tuple[int, ...]]], heirs: Index, remember: bool, is_first: bool
) -> list[tuple[int, ...]]:
    undone = {COSTATE: COSTATE_SLOT} if remember else {COSTATE: COSTATE_SLOT, STATE: STATE_SLOT}
    program: list[tuple[int, ...]] = [(READ, block, 0, 0, s, 0, 0) for block, s in undone.items()]
    for level, layer in reversed(list(enumerate(layers))):
        state = STATE_SLOT + remember * level
        for gate in layer:
            sums = (CONTRACT, COMPLETE) if heirs[gate[0], 0] < 0 else (CONTRACT,)
            program += [(operation, *gate, state, COSTATE_SLOT, 0) for operation in sums]
        if level > 0 or not is_first:
            for slot, (turn, gate) in product(undone.values(), enumerate(layer)):
                program.append((UNDO, *gate, slot, slot, 4 * (state - remember) + turn % 4))
    if not is_first:
        program += [(WRITE, block, 0, 0, slot, 0, 0) for block, slot in undone.items()]
    return program
