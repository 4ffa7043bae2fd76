"""The GPU's kernels for the readout: what it measures on a block V, and the co-state of a loss.

Arrays are flat. A sum over rows is split into parts that `add_parts` joins, in a fixed order;
atomic additions would round differently from run to run.
"""

import numpy as np
from numba import complex128, cuda

from qexpress.engine.cuda_runtime import DeviceArray, count_groups, inline, kernel

_count_groups = inline(count_groups)


@inline
def _own_items(n_items: int) -> range:
    """This thread's share of range(n_items). Neighbouring threads have neighbouring items."""
    first = np.int64(cuda.blockIdx.x) * cuda.blockDim.x + cuda.threadIdx.x
    return range(first, n_items, np.int64(cuda.gridDim.x) * cuda.blockDim.x)


@kernel
def add_parts(parts: DeviceArray, length: int, width: int) -> None:
    """parts[i] = sum(parts[i:length:width]), for each i below `width`."""
    for i in _own_items(width):
        total = 0j
        for term in range(i, length, width):
            total += parts[term]
        parts[i] = total


@kernel
def expectation_parts(
    block: DeviceArray,
    masks: DeviceArray,
    n_rows: int,
    n_columns: int,
    n_parts: int,
    parts: DeviceArray,
) -> None:
    """(n_parts, n_masks, C) parts of the diagonals of V^† X_s V."""
    for item in _own_items(n_parts * n_columns):
        part, column = divmod(item, n_columns)
        for string in range(len(masks)):
            total = 0j
            for row in range(part, n_rows, n_parts):
                flipped = block[(row ^ masks[string]) * n_columns + column]
                total += flipped.conjugate() * block[row * n_columns + column]
            parts[(part * len(masks) + string) * n_columns + column] = total


@kernel
def expectation_costate(
    block: DeviceArray,
    masks: DeviceArray,
    n_rows: int,
    n_columns: int,
    slopes: DeviceArray,
    costate: DeviceArray,
) -> None:
    """costate[:, c] = sum_s slopes[s, c] X_s V[:, c]."""
    for item in _own_items(n_rows * n_columns):
        row, column = divmod(item, n_columns)
        total = 0j
        for string in range(len(masks)):
            flipped = block[(row ^ masks[string]) * n_columns + column]
            total += slopes[string * n_columns + column] * flipped
        costate[item] = total


def product_amplitudes(side: int) -> int:
    """The shared memory of `_square_product`."""
    return side * (2 * side + 1)


@inline
def _square_product(left: complex, i: int, k: int, right: complex) -> complex:
    """Entry (y, x) of L R for thread (x, y), which brings L[i, k] and R[y, x] to the block."""
    shared = cuda.shared.array(0, complex128)
    x, y, side = cuda.threadIdx.x, cuda.threadIdx.y, cuda.blockDim.x
    # Rows of R and L lie side by side. An odd pitch keeps a column out of a single bank.
    pitch = 2 * side + 1
    shared[y * pitch + x], shared[i * pitch + side + k] = right, left
    cuda.syncthreads()
    total = 0j
    for term in range(side):
        total += shared[y * pitch + side + term] * shared[term * pitch + x]
    cuda.syncthreads()
    return total


@inline
def _entry(matrix: DeviceArray, row: int, column: int, n_rows: int, n_columns: int) -> complex:
    """Of a matrix with zeros past its edges."""
    return matrix[row * n_columns + column] if row < n_rows and column < n_columns else 0j


@kernel
def operator_parts(
    block: DeviceArray,
    masks: DeviceArray,
    n_rows: int,
    n_columns: int,
    n_parts: int,
    parts: DeviceArray,
) -> None:
    """(n_parts, n_masks, C, C) parts of V^† X_s V. A thread block makes a square at a time."""
    x, y, side = cuda.threadIdx.x, cuda.threadIdx.y, cuda.blockDim.x
    across = _count_groups(n_columns, side)
    for job in range(cuda.blockIdx.x, n_parts * len(masks) * across * across, cuda.gridDim.x):
        matrix, square = divmod(job, across * across)
        part, string = divmod(matrix, len(masks))
        top, column = square // across * side, square % across * side + x
        total = 0j
        for origin in range(part * side, n_rows, n_parts * side):
            left = _entry(block, origin + y, top + x, n_rows, n_columns)
            right = _entry(block, (origin + y) ^ masks[string], column, n_rows, n_columns)
            total += _square_product(left.conjugate(), x, y, right)
        if top + y < n_columns and column < n_columns:
            parts[(matrix * n_columns + top + y) * n_columns + column] = total


@kernel
def operator_costate(
    block: DeviceArray,
    masks: DeviceArray,
    n_rows: int,
    n_columns: int,
    slopes: DeviceArray,
    costate: DeviceArray,
) -> None:
    """costate = sum_s X_s V slopes[s]. A thread block makes a square at a time."""
    x, y, side = cuda.threadIdx.x, cuda.threadIdx.y, cuda.blockDim.x
    across = _count_groups(n_columns, side)
    for square in range(cuda.blockIdx.x, _count_groups(n_rows, side) * across, cuda.gridDim.x):
        row, column = square // across * side + y, square % across * side + x
        total = 0j
        for string in range(len(masks)):
            top = string * n_columns
            for origin in range(0, n_columns, side):
                left = _entry(block, row ^ masks[string], origin + x, n_rows, n_columns)
                right = _entry(slopes, top + origin + y, column, top + n_columns, n_columns)
                total += _square_product(left, y, x, right)
        if row < n_rows and column < n_columns:
            costate[row * n_columns + column] = total
