"""The CPU's kernels. A tile holds one or more *groups* of a stage's columns, one in each lane."""

from math import sqrt
from typing import Any

import numpy as np

from qexpress.engine import arithmetic
from qexpress.engine.arithmetic import N_SUMS, UPPER_TRIANGLE
from qexpress.engine.jit import inline, kernel
from qexpress.engine.lanes import WIDTH, fill, gather, load, prefetch, scatter, store, total
from qexpress.engine.plan import COMPLETE, CONTRACT, COSTATE, READ, STATE, UNDO, WRITE, Stage
from qexpress.support.arrays import Complex, Index, Real

_first_amplitude = inline(arithmetic.first_amplitude)
_row_times = inline(arithmetic.row_times)
_accumulate = inline(arithmetic.accumulate)


@inline
def _load_quad(slots: Real, i: int, a: int, b: int) -> Any:
    return load(slots, i), load(slots, i + b), load(slots, i + a), load(slots, i + a + b)


@inline
def read_tile(block: Complex, starts: Index, inner: Index, slots: Real, slot: int) -> None:
    for group in range(len(starts)):
        lanes, first = starts[group], slot + group * len(inner)
        for i, row in enumerate(inner):
            store(slots, first + i, gather(block, lanes, row * block.shape[1]))


@inline
def _write(block: Complex, starts: Index, inner: Index, slots: Real, slot: int) -> None:
    for group in range(len(starts)):
        lanes, first = starts[group], slot + group * len(inner)
        for i, row in enumerate(inner):
            scatter(block, lanes, row * block.shape[1], load(slots, first + i))


@inline
def _clear_lanes(slots: Real, first: int, stop: int, n_kept: int) -> None:
    for i in range(first, stop):
        for lane in range(n_kept, WIDTH):
            slots[i, 0, lane] = slots[i, 1, lane] = 0


@inline
def _split(gates: Complex, gate: int) -> tuple[int, int]:
    """Whether a gate is two 2x2 matrices, as a CNOT beside a one-qubit gate is.

    If so: p, and as bits the two rows that take only the columns 0 and p. Else zeros.
    """
    for partner in range(1, 4):
        other = 1 + (partner == 1)
        inside = outside = count = 0
        for row in range(4):
            if gates[gate, row, other] == 0 and gates[gate, row, other ^ partner] == 0:
                inside, count = inside | 1 << row, count + 1
            elif gates[gate, row, 0] == 0 and gates[gate, row, partner] == 0:
                outside += 1
            else:
                break
        if count == outside == 2:
            return partner, inside
    return 0, 0


@inline
def _half(gates: Complex, gate: int, rows: int, left: int, right: int, a: int, b: int) -> Any:
    """The entries in two columns of the two rows whose bits are set, and those four offsets."""
    top = 0 if rows & 1 else 1 if rows & 2 else 2
    bottom = 3 if rows & 8 else 2 if rows & 4 else 1
    upper, lower = gates[gate, top], gates[gate, bottom]
    offsets = 0, b, a, a + b
    places = offsets[left], offsets[right], offsets[top], offsets[bottom]
    return (upper[left], upper[right], lower[left], lower[right]), places


@inline
def apply_gate(
    gates: Complex,
    gate: int,
    a: int,
    b: int,
    slots: Real,
    source: int,
    target: int,
    size: int,
    ahead: int,
) -> None:
    partner, rows = _split(gates, gate)
    if partner:  # Half of the products are zero.
        other = 1 + (partner == 1)
        # For a literal 0, Numba would compile the helper a second time.
        m, p = _half(gates, gate, rows, 0 * partner, partner, a, b)
        n, q = _half(gates, gate, 15 ^ rows, other, other ^ partner, a, b)
        for quad in range(size // 4):
            prefetch(slots, ahead + quad)
            i = _first_amplitude(quad, a, b)
            u, v = load(slots, source + i + p[0]), load(slots, source + i + p[1])
            w, x = load(slots, source + i + q[0]), load(slots, source + i + q[1])
            store(slots, target + i + p[2], m[0] * u + m[1] * v)
            store(slots, target + i + p[3], m[2] * u + m[3] * v)
            store(slots, target + i + q[2], n[0] * w + n[1] * x)
            store(slots, target + i + q[3], n[2] * w + n[3] * x)
        return
    for quad in range(size // 4):
        prefetch(slots, ahead + quad)
        i = _first_amplitude(quad, a, b)
        v = _load_quad(slots, source + i, a, b)
        for row in range(4):
            store(
                slots, target + i + (row >> 1) * a + (row & 1) * b, _row_times(gates, gate, row, v)
            )


@inline
def sweep_gate(a: int, b: int, slots: Real, state: int, costate: int, size: int) -> Any:
    """The compiler drops the sums that the caller does not use. Five fit in the registers."""
    zero = fill(0j)
    running = (zero, zero, zero, zero, zero, zero, zero, zero, zero, zero)
    for quad in range(size // 4):
        i = _first_amplitude(quad, a, b)
        v, w = _load_quad(slots, state + i, a, b), _load_quad(slots, costate + i, a, b)
        running = _accumulate(running, v, w)
    return running


@inline
def _add_half(sums: Complex, gate: int, first: int, running: Any) -> None:
    for entry in range(first, first + N_SUMS // 2):
        value, (row, column) = total(running[entry]), UPPER_TRIANGLE[entry]
        sums[gate, entry] += complex(0, value.imag) if row == column else value


@kernel
def store_gates(gates: Complex, both: Complex) -> None:
    """Fill (2, n_gates, 4, 4) with the gates and their inverses."""
    for gate in range(len(gates)):
        for row in range(4):
            for column in range(4):
                both[0, gate, row, column] = gates[gate, row, column]
                both[1, gate, column, row] = gates[gate, row, column].conjugate()


@kernel
def run_tiles(
    program: Index,
    stage: Stage,
    gates: Complex,
    blocks: tuple[Complex, Complex, Complex],
    slots: Real,
    sums: Complex,
    part: int,
    n_parts: int,
    own_slots: bool,
    n_groups: int,
) -> None:
    """Run a program on one part of a stage's tiles.

    Args:
        gates: As `store_gates` leaves them.
        blocks: Where the state is read from, where it is written to, and the co-state.
        slots: (n_sets, n_slots, slot size) lanes: a set for each tile with `own_slots`, else one
            for each part.
        sums: (n_gates, N_SUMS), which a backward program adds to.
        n_groups: In a full tile.
    """
    (source, state, costate), inner, outer = blocks, stage.inner, stage.outer
    n_columns, (n_slots, slot_size) = state.shape[1], slots.shape[1:3]
    flat, matrices = slots.reshape(-1, 2, WIDTH), gates.reshape(-1, 4, 4)
    all_starts, full = np.empty((n_groups, WIDTH), np.intp), n_groups * WIDTH
    n_tiles = -(-len(outer) * n_columns // full)
    begin, end = n_tiles * part // n_parts, n_tiles * (part + 1) // n_parts
    for turn in range(end - begin):
        # Going backward, start with the tiles that are still in the cache.
        tile = begin + turn if program[0, 1] == STATE else end - 1 - turn
        n_lanes = min(full, len(outer) * n_columns - tile * full)
        starts = all_starts[: -(-n_lanes // WIDTH)]
        size, origin = len(starts) * len(inner), n_slots * (tile if own_slots else part)
        for lane in range(starts.size):
            # Lanes past the end repeat the last column. With no co-state, they add nothing to sums.
            row, column = divmod(tile * full + min(lane, n_lanes - 1), n_columns)
            starts[lane // WIDTH, lane % WIDTH] = outer[row] * n_columns + column
        for step in range(len(program)):
            operation, which = program[step, 0], program[step, 1]
            a, b = program[step, 2], program[step, 3]
            first = (origin + program[step, 4]) * slot_size
            second = (origin + program[step, 5]) * slot_size
            if operation == READ:
                read_tile(source if which == STATE else costate, starts, inner, flat, first)
                if which == COSTATE and n_lanes % WIDTH:
                    _clear_lanes(flat, first + size - len(inner), first + size, n_lanes % WIDTH)
            elif operation == WRITE:
                _write(state if which == STATE else costate, starts, inner, flat, first)
            elif operation == CONTRACT:
                _add_half(sums, which, 0, sweep_gate(a, b, flat, first, second, size))
            elif operation == COMPLETE:
                _add_half(sums, which, 5, sweep_gate(a, b, flat, first, second, size))
            else:
                matrix = which + gates.shape[1] * (operation == UNDO)
                ahead = (4 * origin + program[step, 6]) * slot_size // 4
                apply_gate(matrices, matrix, a, b, flat, first, second, size, ahead)


@inline
def _trace_input(
    environments: Complex, gates: Complex, gate: int, half: Complex, out: Complex
) -> None:
    """Entries 00, 11 and 01 of U^† K U, traced down to each of the gate's two wires."""
    for row in range(4):
        for column in range(4):
            v = (
                gates[gate, 0, column],
                gates[gate, 1, column],
                gates[gate, 2, column],
                gates[gate, 3, column],
            )
            half[row, column] = _row_times(environments, gate, row, v)
    for place in range(2):
        own, other = 2 - place, 1 + place
        for entry in range(3):
            row, column, value = own * (entry == 1), own * (entry > 0), 0j
            for k in range(4):
                value += gates[gate, k, row].conjugate() * half[k, column]
                value += gates[gate, k, row + other].conjugate() * half[k, column + other]
            out[2 * gate + place, entry] = value


@kernel
def assemble_environments(sums: Complex, gates: Complex, heirs: Index) -> Complex:
    """The Hermitian matrices i (v w^† - w v^†) at each gate's output, from the parts' sums.

    Traced down to one wire, that matrix does not change between a gate and its heir on the wire.
    So the heirs give the five entries that were not summed. The sums are left cleared.
    """
    environments = np.empty((len(gates), 4, 4), np.complex128)
    traces, half = np.empty((2 * len(gates), 3), np.complex128), np.empty((4, 4), np.complex128)
    for gate in range(len(gates) - 1, -1, -1):
        k, first, second = environments[gate], heirs[gate, 0], heirs[gate, 1]
        for entry, (row, column) in enumerate(UPPER_TRIANGLE):
            value = 0j
            for part in range(len(sums)):
                value += sums[part, gate, entry]
                sums[part, gate, entry] = 0
            k[row, column] = -2 * value.imag if row == column else 1j * value
        if first >= 0:
            k[1, 1], k[2, 2] = (traces[first, 0] - k[0, 0]).real, (traces[second, 0] - k[0, 0]).real
            k[3, 3] = (traces[first, 1] - k[2, 2]).real
            k[1, 3], k[2, 3] = traces[first, 2] - k[0, 2], traces[second, 2] - k[0, 1]
        for row, column in UPPER_TRIANGLE:
            k[column, row] = k[row, column].conjugate()
        _trace_input(environments, gates, gate, half, traces)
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


@kernel
def halves(block: Complex, mask: int) -> tuple[Complex, Complex]:
    """A and B such that block^† X block is the Hermitian part of A B, which is half the work."""
    left = np.empty((block.shape[1], len(block) // 2), np.complex128)
    right = np.empty((len(block) // 2, block.shape[1]), np.complex128)
    for pair in range(len(right)):
        # X exchanges each row that has 0 at the mask's lowest bit with one that has 1 there.
        row = pair + (pair & -(mask & -mask))
        for column in range(block.shape[1]):
            left[column, pair] = 2 * block[row, column].conjugate()
            right[pair, column] = block[row ^ mask, column]
    return left, right


@kernel
def hermitian_parts(terms: Real) -> Complex:
    """Of S matrices, given as (S, 2 d**2) real and imaginary parts."""
    size = int(sqrt(terms.shape[1] // 2))
    matrices = np.empty((len(terms), size, size), np.complex128)
    for string in range(len(terms)):
        for row in range(size):
            for column in range(size):
                own, mirror = 2 * (row * size + column), 2 * (column * size + row)
                real = terms[string, own] + terms[string, mirror]
                imaginary = terms[string, own + 1] - terms[string, mirror + 1]
                matrices[string, row, column] = complex(real / 2, imaginary / 2)
    return matrices
