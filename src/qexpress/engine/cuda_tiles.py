"""The GPU's kernel for a stage: a thread block takes a tile through a program in shared memory.

A tile holds `n_lanes` columns of the stage, interleaved, so that neighbouring threads read
neighbouring amplitudes of the block. Blocks are flat arrays, a row after a row.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import cuda, float64

from qexpress.engine import arithmetic
from qexpress.engine.arithmetic import N_SUMS
from qexpress.engine.cuda_runtime import DeviceArray, count_groups, inline, kernel
from qexpress.engine.plan import COMPLETE, CONTRACT, READ, STATE, STATE_SLOT, UNDO, WRITE

_RUN = 16
"""Shared memory has banks for this many doubles. It holds runs of real and imaginary parts."""

_first_amplitude = inline(arithmetic.first_amplitude)
_row_times = inline(arithmetic.row_times)
_accumulate = inline(arithmetic.accumulate)


class _Lane(NamedTuple):
    """The column of a tile that a thread reads and writes, among 2**bits."""

    inner: DeviceArray
    n_columns: int
    bits: int
    start: int
    exists: bool


def shared_amplitudes(tile_size: int, n_threads: int, backward: bool) -> int:
    """Room for the state, and going backward for the co-state and each thread's sums."""
    return _RUN * count_groups(2 * tile_size + N_SUMS * n_threads if backward else tile_size, _RUN)


@inline
def _place(i: int) -> Any:
    # A gate on two neighbouring low bits would reach only a quarter of the banks. Mixing the next
    # two bits into the low four spreads any such gate over all of them.
    i ^= 0b0101 * (i >> 4 & 0b11)
    return np.uint32(i + (i & -_RUN))


@inline
def _load(shared: DeviceArray, i: int) -> complex:
    place = _place(i)
    return complex(shared[place], shared[place + _RUN])


@inline
def _store(shared: DeviceArray, i: int, value: complex) -> None:
    place = _place(i)
    shared[place], shared[place + _RUN] = value.real, value.imag


@inline
def _load_four(shared: DeviceArray, i: int, a: int, b: int) -> Any:
    return _load(shared, i), _load(shared, i + b), _load(shared, i + a), _load(shared, i + a + b)


@inline
def _apply(
    gates: DeviceArray, gate: int, a: int, b: int, shared: DeviceArray, slot: int, size: int
) -> None:
    for quad in range(cuda.threadIdx.x, size // 4, cuda.blockDim.x):
        i = slot + _first_amplitude(quad, a, b)
        v = _load_four(shared, i, a, b)
        for row in range(4):
            _store(shared, i + (row >> 1) * a + (row & 1) * b, _row_times(gates, gate, row, v))


@inline
def _contract(a: int, b: int, shared: DeviceArray, state: int, costate: int, size: int) -> None:
    """Leave a gate's N_SUMS sums over the tile after the two slots."""
    thread, n_threads, scratch = cuda.threadIdx.x, cuda.blockDim.x, 2 * size
    running = (0j, 0j, 0j, 0j, 0j, 0j, 0j, 0j, 0j, 0j)
    for quad in range(thread, size // 4, n_threads):
        i = _first_amplitude(quad, a, b)
        v, w = _load_four(shared, state + i, a, b), _load_four(shared, costate + i, a, b)
        running = _accumulate(running, v, w)
    for entry in range(N_SUMS):
        _store(shared, scratch + thread * N_SUMS + entry, running[entry])
    # Two rounds keep most threads busy, with fewer barriers than a binary tree.
    length = N_SUMS * n_threads
    for width in (N_SUMS * max(1, n_threads // N_SUMS), N_SUMS):
        cuda.syncthreads()
        for entry in range(thread, width, n_threads):
            total = 0j
            for i in range(entry, length, width):
                total += _load(shared, scratch + i)
            _store(shared, scratch + entry, total)
        length = width


@inline
def _start_of(column: int, inner: DeviceArray, n_columns: int) -> int:
    """Where a column of the stage starts in the block.

    This spreads the bits of its row around the stage's wires. `Stage.outer` lists the results,
    but can take gigabytes.
    """
    row, bit = column // n_columns, 1
    column -= row * n_columns
    while bit < len(inner):
        row += row & -inner[bit]
        bit *= 2
    return row * n_columns + column


@inline
def _position(lane: _Lane, i: int) -> Any:
    """Where amplitude i of the tile, which is in this lane, lies in the block."""
    return np.uint64(lane.start + lane.inner[i >> lane.bits] * lane.n_columns)


@inline
def _read(block: DeviceArray, lane: _Lane, shared: DeviceArray, slot: int) -> None:
    for i in range(cuda.threadIdx.x, len(lane.inner) << lane.bits, cuda.blockDim.x):
        _store(shared, slot + i, block[_position(lane, i)] * lane.exists)


@inline
def _write(block: DeviceArray, lane: _Lane, shared: DeviceArray, slot: int) -> None:
    if lane.exists:
        for i in range(cuda.threadIdx.x, len(lane.inner) << lane.bits, cuda.blockDim.x):
            block[_position(lane, i)] = _load(shared, slot + i)


@kernel
def run_tiles(
    program: DeviceArray,
    inner: DeviceArray,
    gates: DeviceArray,
    source: DeviceArray,
    state: DeviceArray,
    costate: DeviceArray,
    sums: DeviceArray,
    n_stage_columns: int,
    n_columns: int,
    n_lanes: int,
    clears_sums: bool,
) -> None:
    """Run a program on every tile. The state is read from `source` and written to `state`.

    `gates` holds the matrices and then their adjoints. `sums` is (n_blocks, n_gates, N_SUMS), flat:
    each block adds only to its own, so no sum depends on the order in which blocks run.
    `n_lanes` divides the number of threads, so that each thread reads and writes one lane.
    """
    shared = cuda.shared.array(0, float64)
    thread, n_threads, n_gates = cuda.threadIdx.x, cuda.blockDim.x, len(gates) // 2
    size, own_sums = len(inner) * n_lanes, cuda.blockIdx.x * n_gates * N_SUMS
    if clears_sums:
        for entry in range(thread, n_gates * N_SUMS, n_threads):
            sums[own_sums + entry] = 0
    for origin in range(cuda.blockIdx.x * n_lanes, n_stage_columns, cuda.gridDim.x * n_lanes):
        # Lanes past the end repeat the last column, and are zeroed as they are read.
        column = origin + thread % n_lanes
        start = _start_of(min(column, n_stage_columns - 1), inner, n_columns)
        lane = _Lane(inner, n_columns, cuda.popc(n_lanes - 1), start, column < n_stage_columns)
        for step in range(len(program)):
            operation, which = program[step, 0], program[step, 1]
            a, b = program[step, 2] * n_lanes, program[step, 3] * n_lanes
            # The state's slot comes first, so that a forward program needs no room for the other.
            slot = (STATE_SLOT - program[step, 4]) * size
            # A branch for each block tells the compiler that it is not in shared memory, so that
            # several reads can be under way at once.
            if operation == READ and which == STATE:
                _read(source, lane, shared, slot)
            elif operation == READ:
                _read(costate, lane, shared, slot)
            elif operation == WRITE:
                _write(state if which == STATE else costate, lane, shared, slot)
            elif operation == CONTRACT:
                _contract(a, b, shared, slot, size - slot, size)
                for entry in range(thread, N_SUMS, n_threads):
                    sums[own_sums + which * N_SUMS + entry] += _load(shared, 2 * size + entry)
            elif operation != COMPLETE:  # Here a contraction makes all the sums at once.
                _apply(gates, which + n_gates * (operation == UNDO), a, b, shared, slot, size)
            cuda.syncthreads()
