"""One pool of threads for kernels and matrix products alike.

BLAS threads spin while they wait, and would take cores from the kernels. So heavy work runs inside
`own_threads`, which holds BLAS to one thread and uses as many of ours as BLAS was allowed.
OMP_NUM_THREADS, threadpoolctl and joblib therefore limit qexpress as they limit NumPy. But
threadpoolctl cannot see Apple's Accelerate, so there only the environment sets a limit.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
Part = TypeVar("Part")

# Waking a thread takes about as long as half of this much arithmetic.
MIN_FLOPS_PER_THREAD = 6e6


class _Taken:
    """Whether a caller has limited BLAS, and how many threads it was allowed before."""

    lock = threading.Lock()
    n_threads = 1


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits the pool without its threads."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="qexpress")


def _allowed_threads() -> int:
    if libraries := _blas().lib_controllers:
        # The most, because packages such as SCS bring a BLAS of their own that has no threads.
        return int(max(library.num_threads for library in libraries))
    settings = (os.environ.get(name, "") for name in ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"))
    limits = (int(setting) for setting in settings if setting.isdecimal())
    return min([os.cpu_count() or 1, *filter(None, limits)])


@contextmanager
def own_threads(n_threads: int | None = None) -> Iterator[None]:
    """Take over BLAS's share of the cores, or just `n_threads`. Works as a decorator too."""
    # Only the outermost caller limits BLAS, since only the thread that set a limit can lift it.
    if not _Taken.lock.acquire(blocking=False):
        yield
        return
    try:
        _Taken.n_threads = n_threads or _allowed_threads()
        with _blas().limit(limits=1):
            yield
    finally:
        _Taken.n_threads = 1
        _Taken.lock.release()


def thread_count() -> int:
    return _Taken.n_threads


def count_parts(n_items: int, flops: float) -> int:
    """How many threads the work can keep busy."""
    if flops < 2 * MIN_FLOPS_PER_THREAD:
        return 1
    return min(thread_count(), n_items, int(flops / MIN_FLOPS_PER_THREAD))


def share(n_items: int, flops: float) -> list[slice]:
    n_parts = count_parts(n_items, flops)
    return [slice(n_items * i // n_parts, n_items * (i + 1) // n_parts) for i in range(n_parts)]


def run_parts(work: Callable[[Part], T], parts: Sequence[Part]) -> list[T]:
    """`work` on every part at once. It gains only where it releases the interpreter lock."""
    if len(parts) == 1:
        return [work(parts[0])]
    others = [_pool(os.getpid()).submit(work, part) for part in parts[1:]]
    return [work(parts[0]), *(future.result() for future in others)]


def matmul(
    left: NDArray[Any], right: NDArray[Any], out: NDArray[Any] | None = None
) -> NDArray[Any]:
    """The product of two matrices of one dtype, with its rows shared among the threads."""
    flops = (8 if left.dtype.kind == "c" else 2) * left.size * right.shape[1]
    if flops < 2 * MIN_FLOPS_PER_THREAD:
        return np.asarray(left.dot(right, out))
    product = np.empty((len(left), right.shape[1]), left.dtype) if out is None else out
    run_parts(lambda rows: np.matmul(left[rows], right, out=product[rows]), share(len(left), flops))
    return product


def gram(rows: NDArray[Any]) -> NDArray[Any]:
    """rows^T rows for a real matrix, with the sum over rows shared among the threads."""
    parts = share(len(rows), rows.size * rows.shape[1])
    total, *others = run_parts(lambda part: rows[part].T @ rows[part], parts)
    for other in others:
        total += other
    return np.asarray(total)
