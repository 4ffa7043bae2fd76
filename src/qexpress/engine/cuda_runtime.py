"""How the GPU's functions are compiled and launched, and how they get their memory."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar, cast

from numba import cuda

from qexpress.support.arrays import COMPLEX_BYTES
from qexpress.support.errors import TooLargeError

F = TypeVar("F", bound=Callable[..., Any])
DeviceArray: TypeAlias = Any


@dataclass(frozen=True)
class Geometry:
    """How work is divided. It fixes the order of every sum, so it does not depend on the GPU.

    Attributes:
        tile_wires: A tile has at most 2**tile_wires amplitudes. Two tiles of 10 wires and the
            threads' sums fit in the 48 KB of shared memory that every GPU gives a thread block.
        tile_threads: A power of two. With few threads, each uses a gate on several quads for
            the one time that it reads the gate and hands in its sums.
        side: The other kernels have side x side threads in a block.
        min_blocks: Tiles stay narrow until there are this many, about one for each processor.
        max_blocks: The largest grid. Each block takes more work in turn, so this also bounds the
            number of partial sums.
        max_terms: The most partial sums that are added in a single pass.
    """

    tile_wires: int = 10
    tile_threads: int = 64
    side: int = 16
    min_blocks: int = 128
    max_blocks: int = 4096
    max_terms: int = 256


def kernel(function: F) -> F:
    """Compile a function that `launch` runs, once in each process."""
    # Numba's disk cache needs a writable folder, and misses edits in what a kernel calls.
    return cast(F, cuda.jit(function))


def inline(function: F) -> F:
    """Compile a function into the kernels that call it."""
    return cast(F, cuda.jit(device=True)(function))


def launch(function: F, n_blocks: int, threads: int | tuple[int, int], n_shared: int = 0) -> F:
    """The kernel on a grid, where each block has shared memory for `n_shared` amplitudes."""
    with warnings.catch_warnings():
        # A small circuit cannot fill the GPU, and the user can do nothing about that.
        warnings.filterwarnings("ignore", message=".*Grid size")
        return cast(F, cast(Any, function)[max(n_blocks, 1), threads, 0, n_shared * COMPLEX_BYTES])


def require_device_memory(n_amplitudes: int, job: str) -> None:
    """Raise `TooLargeError`, naming the job, if the GPU has no room for it."""
    context, n_bytes = cuda.current_context(), n_amplitudes * COMPLEX_BYTES
    if n_bytes <= context.get_memory_info().free:
        return
    # Numba puts off freeing the arrays that it has dropped.
    context.memory_manager.deallocations.clear()
    if n_bytes > (free := context.get_memory_info().free):
        raise TooLargeError(
            f"{job} needs {n_bytes // 10**6:,} MB of GPU memory, and {free // 10**6:,} MB is free. "
            'Use fewer replicas, ancillas or qubits, or device="cpu".'
        )


def allocate(n_amplitudes: int, job: str) -> DeviceArray:
    require_device_memory(n_amplitudes, job)
    return cuda.device_array(n_amplitudes, complex)


def count_groups(n_items: int, group_size: int) -> int:
    return (n_items + group_size - 1) // group_size
