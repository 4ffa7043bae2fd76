"""The CPU's kernels. A tile holds one column of a stage in each vector lane."""

from typing import Any

import numpy as np

from qexpress.engine import arithmetic
from qexpress.engine.arithmetic import N_SUMS, UPPER_TRIANGLE
from qexpress.engine.jit import inline, kernel
from qexpress.engine.lanes import WIDTH, fill, gather, load, scatter, store, total
from qexpress.engine.plan import CONTRACT, READ, STATE, UNDO, WRITE
from qexpress.support.arrays import Complex, Index, Real

_CACHED_QUADS = 128 // WIDTH

_first_amplitude = inline(arithmetic.first_amplitude)
_row_times = inline(arithmetic.row_times)
_accumulate = inline(arithmetic.accumulate)


@inline
def _load_quad(slots: Real, i: int, a: int, b: int) -> Any:
    return load(slots, i), load(slots, i + b), load(slots, i + a), load(slots, i + a + b)


@inline
def _read(block: Complex, starts: Index, inner: Index, slots: Real, slot: int) -> None:
    for i, row in enumerate(inner):
        store(slots, slot + i, gather(block, starts, row * block.shape[1]))


@inline
def _write(block: Complex, starts: Index, inner: Index, slots: Real, slot: int) -> None:
    for i, row in enumerate(inner):
        scatter(block, starts, row * block.shape[1], load(slots, slot + i))


@inline
def _apply(
    gates: Complex, gate: int, a: int, b: int, slots: Real, source: int, target: int, size: int
) -> None:
    for quad in range(size // 4):
        i = _first_amplitude(quad, a, b)
        v = _load_quad(slots, source + i, a, b)
        store(slots, target + i, _row_times(gates, gate, 0, v))
        store(slots, target + i + b, _row_times(gates, gate, 1, v))
        store(slots, target + i + a, _row_times(gates, gate, 2, v))
        store(slots, target + i + a + b, _row_times(gates, gate, 3, v))


@inline
def _sweep(running: Any, a: int, b: int, slots: Real, state: int, costate: int, quads: Any) -> Any:
    for quad in quads:
        i = _first_amplitude(quad, a, b)
        v, w = _load_quad(slots, state + i, a, b), _load_quad(slots, costate + i, a, b)
        running = _accumulate(running, v, w)
    return running


@inline
def _contract(
    sums: Complex,
    gate: int,
    a: int,
    b: int,
    slots: Real,
    state: int,
    costate: int,
    size: int,
    n_lanes: int,
) -> None:
    """The ten sums do not fit in the registers, so they take two sweeps over what is in the cache.

    The compiler drops from each sweep the sums that are not kept, and the diagonal's real parts.
    """
    zero = fill(0j)
    s = (zero, zero, zero, zero, zero, zero, zero, zero, zero, zero)
    for start in range(0, size // 4, _CACHED_QUADS):
        quads = range(start, min(start + _CACHED_QUADS, size // 4))
        x = _sweep(s, a, b, slots, state, costate, quads)
        y = _sweep(s, a, b, slots, state, costate, quads)
        s = (x[0], y[1], y[2], x[3], x[4], x[5], y[6], y[7], x[8], y[9])
    for entry in range(4):
        sums[gate, entry] += 1j * total(s[entry], n_lanes).imag
    for entry in range(4, N_SUMS):
        sums[gate, entry] += total(s[entry], n_lanes)


@kernel
def run_tiles(
    program: Index,
    inner: Index,
    outer: Index,
    gates: Complex,
    source: Complex,
    state: Complex,
    costate: Complex,
    slots: Real,
    sums: Complex,
    part: int,
    n_parts: int,
    own_slots: bool,
) -> None:
    """Run a program on one part of the tiles, reading the state from `source` into `state`.

    `slots` holds (n_sets, n_slots, slot size) lanes: a set for each tile with `own_slots`, else one
    for each part. `sums` is (n_parts, n_gates, N_SUMS); a forward program needs no gates there.
    """
    n_columns, size = state.shape[1], len(inner)
    n_slots, slot_size = slots.shape[1:3]
    flat = slots.reshape(-1, 2, WIDTH)
    inverses = np.empty_like(gates)
    for gate in range(len(gates) if sums.size else 0):
        for row in range(4):
            for column in range(4):
                inverses[gate, row, column] = gates[gate, column, row].conjugate()
    starts = np.empty(WIDTH, np.intp)
    n_tiles, own_sums = -(-len(outer) * n_columns // WIDTH), sums[part]
    for tile in range(n_tiles * part // n_parts, n_tiles * (part + 1) // n_parts):
        n_lanes = min(WIDTH, len(outer) * n_columns - tile * WIDTH)
        for lane in range(WIDTH):
            # Lanes past the end repeat the last column, which is harmless; sums skip them.
            row, column = divmod(tile * WIDTH + min(lane, n_lanes - 1), n_columns)
            starts[lane] = outer[row] * n_columns + column
        origin = n_slots * (tile if own_slots else part)
        for step in range(len(program)):
            operation, which = program[step, 0], program[step, 1]
            a, b = program[step, 2], program[step, 3]
            first = (origin + program[step, 4]) * slot_size
            second = (origin + program[step, 5]) * slot_size
            if operation == READ:
                _read(source if which == STATE else costate, starts, inner, flat, first)
            elif operation == WRITE:
                _write(state if which == STATE else costate, starts, inner, flat, first)
            elif operation == CONTRACT:
                _contract(own_sums, which, a, b, flat, first, second, size, n_lanes)
            else:
                _apply(
                    inverses if operation == UNDO else gates, which, a, b, flat, first, second, size
                )


@kernel
def assemble_environments(sums: Complex, gates: Complex, contracted_before: Index) -> Complex:
    """The Hermitian matrices i (v w^† - w v^†) at each gate's output, from the parts' sums."""
    environments = np.empty_like(gates)
    half = np.empty((4, 4), np.complex128)
    for gate in range(len(gates)):
        matrix, u = environments[gate], gates[gate]
        for entry, (row, column) in enumerate(UPPER_TRIANGLE):
            value = 0j
            for part in range(len(sums)):
                value += 1j * sums[part, gate, entry]
            matrix[row, column] = 2 * value.real if row == column else value
            matrix[column, row] = matrix[row, column].conjugate()
        if contracted_before[gate]:
            for source, target in ((matrix, half), (half, matrix)):
                # Twice X -> (U X)^† is U X U^†.
                for row in range(4):
                    for column in range(4):
                        value = 0j
                        for k in range(4):
                            value += u[row, k] * source[k, column]
                        target[column, row] = value.conjugate()
    return environments


@kernel
def flip_expectations(block: Complex, masks: Index) -> Real:
    """(n_masks, C): each column's expectation of X on the wires whose bits a mask sets."""
    parts = block.view(np.float64)
    sums = np.zeros((len(masks), parts.shape[1]))
    for string, mask in enumerate(masks):
        for row in range(len(parts)):
            if row < row ^ mask:
                for k in range(parts.shape[1]):
                    sums[string, k] += parts[row, k] * parts[row ^ mask, k]
    expectations = np.empty((len(masks), block.shape[1]))
    for string in range(len(masks)):
        for column in range(block.shape[1]):
            expectations[string, column] = 2 * (
                sums[string, 2 * column] + sums[string, 2 * column + 1]
            )
    return expectations


@kernel
def weighted_flips(block: Complex, masks: Index, weights: Real, out: Complex) -> None:
    """out[:, c] = sum_s weights[s, c] X_s block[:, c]."""
    for string, mask in enumerate(masks):
        for row in range(len(block)):
            for column in range(block.shape[1]):
                value, weight = block[row ^ mask, column], weights[string, column]
                term = complex(weight * value.real, weight * value.imag)
                out[row, column] = out[row, column] + term if string else term


@kernel
def flip(block: Complex, masks: Index) -> Complex:
    """The blocks X_s block, side by side."""
    n_columns = block.shape[1]
    flipped = np.empty((len(block), len(masks) * n_columns), np.complex128)
    for row in range(len(block)):
        for string, mask in enumerate(masks):
            for column in range(n_columns):
                flipped[row, string * n_columns + column] = block[row ^ mask, column]
    return flipped
