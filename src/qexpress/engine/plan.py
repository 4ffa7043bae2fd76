"""Turn a layout into programs that run on tiles small enough for the cache.

A *stage* is a run of gates on a few wires. The other wires, and the columns, only count its
*tiles*: each tile is read from the block, taken through the whole stage, and written back. A stage
is run by a program, whose instructions act on numbered *slots* that each hold one tile.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from qexpress.circuits.layout import Layout
from qexpress.support.arrays import Index

# An instruction is (operation, gate or block, stride a, stride b, first slot, second slot).
READ, WRITE, APPLY, UNDO, CONTRACT = range(5)
STATE, COSTATE = range(2)
COSTATE_SLOT, STATE_SLOT = range(2)


@dataclass(frozen=True, eq=False)
class Stage:
    """Gates that act within a few wires.

    Attributes:
        inner, outer: A row of the block is one of `inner`, in a tile, plus one of `outer`.
        forward, backward: (n_instructions, 6) programs.
    """

    inner: Index
    outer: Index
    forward: Index
    backward: Index


@dataclass(frozen=True, eq=False)
class Plan:
    """The stages of a layout, in time order.

    Attributes:
        contracted_before: For each gate, whether its environment is taken at its input.
        n_slots: The slots that a tile needs.
    """

    stages: tuple[Stage, ...]
    contracted_before: Index
    n_slots: int


@lru_cache(maxsize=64)
def make_plan(layout: Layout, tile_wires: int, remember: bool = False) -> Plan:
    """Plan the gates in the light cone, in stages of at most `tile_wires` wires.

    With `remember`, the forward program leaves the state after every second layer in a slot of its
    own. The backward program reads those, which saves undoing the state: a quarter of the work.
    """
    contracted_before = np.zeros(len(layout.pairs), bool)
    stages: list[Stage] = []
    n_slots = 2
    for wires, gates in _partition(layout, tile_wires):
        strides = {wire: 1 << bit for bit, wire in enumerate(reversed(wires))}
        layers = [
            [(gate, *(strides[wire] for wire in layout.pairs[gate])) for gate in layer]
            for layer in _layers(layout, gates)
        ]
        contracted_before[[gate for layer in layers[1::2] for gate, _, _ in layer]] = True
        others = [wire for wire in range(layout.width) if wire not in wires]
        stage = Stage(
            _row_offsets(wires, layout.width),
            _row_offsets(others, layout.width),
            np.array(_forward(layers, remember), int),
            np.array(_backward(layers, remember, is_first=not stages), int),
        )
        stages.append(stage)
        n_slots = max(n_slots, int(stage.forward[:, 4:].max()) + 1)
    return Plan(tuple(stages), contracted_before, n_slots)


def _partition(layout: Layout, tile_wires: int) -> list[tuple[list[int], list[int]]]:
    """The wires and gates of each stage. Each grows around the earliest gate that is left."""
    pending = layout.light_cone().tolist()
    stages: list[tuple[list[int], list[int]]] = []
    while pending or not stages:
        wires = set(layout.pairs[pending[0]]) if pending else {0, 1}
        while True:
            wider = {frozenset(wires.union(layout.pairs[gate])) for gate in pending} - {
                frozenset(wires)
            }
            options = sorted(sorted(option) for option in wider if len(option) <= tile_wires)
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
    program: list[tuple[int, ...]] = [(READ, STATE, 0, 0, STATE_SLOT, 0)]
    slot = STATE_SLOT
    for level, layer in enumerate(layers):
        for gate in layer:
            source, slot = slot, STATE_SLOT + remember * ((level + 1) // 2)
            program.append((APPLY, *gate, source, slot))
    return [*program, (WRITE, STATE, 0, 0, slot, 0)]


def _backward(
    layers: list[list[tuple[int, ...]]], remember: bool, is_first: bool
) -> list[tuple[int, ...]]:
    """Gates of one layer commute, so two layers share the state and co-state between them."""
    undone = {COSTATE: COSTATE_SLOT} if remember else {COSTATE: COSTATE_SLOT, STATE: STATE_SLOT}
    program: list[tuple[int, ...]] = [(READ, block, 0, 0, s, 0) for block, s in undone.items()]
    for level, layer in reversed(list(enumerate(layers))):
        if level % 2 == 0:
            slot = STATE_SLOT + remember * (level // 2)
            neighbours = [gate for near in layers[level : level + 2] for gate in near]
            program += [(CONTRACT, *gate, slot, COSTATE_SLOT) for gate in neighbours]
        if level > 0 or not is_first:
            program += [(UNDO, *gate, slot, slot) for slot in undone.values() for gate in layer]
    if not is_first:
        program += [(WRITE, block, 0, 0, slot, 0) for block, slot in undone.items()]
    return program
