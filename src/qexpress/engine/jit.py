"""How the engine's functions are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile a function that Python calls: cached on disk, and free of the interpreter lock."""
    compiler = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
    return cast(F, compiler(function))


def inline(function: F) -> F:
    """Compile a function into the kernels that call it. It may not allocate."""
    compiler = numba.njit(
        forceinline=True, error_model="numpy", no_cpython_wrapper=True, _nrt=False
    )
    return cast(F, compiler(function))
