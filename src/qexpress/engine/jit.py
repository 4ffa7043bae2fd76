"""How the engine's functions are compiled. No other package uses Numba."""

import zlib
from collections.abc import Callable
from functools import cache, partial, wraps
from inspect import isfunction
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba import extending, types

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T", bound=type)

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}
_METHOD_NAMES: set[str] = set()


@cache
def _source_digest() -> int:
    """Of this package, which holds all code that is compiled."""
    files = sorted(Path(__file__).parent.glob("*.py"))
    return zlib.crc32(b"".join(file.read_bytes() for file in files))


def kernel(function: F, **options: Any) -> F:
    """Compile a function that Python calls: cached on disk, and free of the interpreter lock."""
    # Numba files its cache under this name, and by itself watches only the function's own source.
    function.__qualname__ += f"_{_source_digest():08x}"
    options = _OPTIONS | options
    compiler = partial(numba.njit, function, nogil=True, no_cfunc_wrapper=True, **options)
    try:
        return cast(F, compiler(cache=True))
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        return cast(F, compiler())


def summing_kernel(function: F) -> F:
    """A kernel whose sums the compiler may reorder, and so spread over the vector lanes."""
    return kernel(function, fastmath={"contract", "reassoc"})


def inline(function: F) -> F:
    """Compile a function into the kernels that call it. It may not allocate."""
    compiler = numba.njit(
        forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False, **_OPTIONS
    )
    return cast(F, compiler(function))


def shared(function: F) -> F:
    """Let kernels call a function too. Python goes on interpreting it, on any objects."""
    return cast(F, extending.register_jitable(**_OPTIONS)(function))


class _TupleWithMethods(types.NamedTuple):  # type: ignore[misc]
    """A Numba type of our own, so that other programs' named tuples gain no methods."""


extending.register_model(_TupleWithMethods)(extending.models.TupleModel)


def shared_methods(cls: T) -> T:
    """As `shared`, for the public methods of a named tuple that Python hands to a kernel.

    Among all such tuples, a method's name must have one signature, and must not name a field.
    """
    extending.typeof_impl.register(cls)(
        lambda value, _: _TupleWithMethods(list(map(numba.typeof, value)), cls)
    )
    for name, method in vars(cls).items():
        if isfunction(method) and not name.startswith("_") and name not in _METHOD_NAMES:
            _METHOD_NAMES.add(name)
            _define_method(name, method)
    return cls


def _define_method(name: str, example: Callable[..., Any]) -> None:
    @wraps(example)
    def choose(self: Any, *arguments: Any) -> Any:
        return getattr(self.instance_class, name)

    extending.overload_method(_TupleWithMethods, name, jit_options=_OPTIONS)(choose)
