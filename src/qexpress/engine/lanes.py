"""A Numba number type that holds one complex number for each lane of the CPU's vector registers.

Arithmetic written for one complex number then runs on `WIDTH` of them, whatever the compiler's
vectoriser would have decided. In memory a value is a row of `WIDTH` real parts, then `WIDTH`
imaginary parts.
"""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, extending, types
from numba.core.codegen import get_host_cpu_features

from qexpress.support.arrays import Real

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDTH = 8 if "+avx512f" in _FEATURES else 4

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_COMPLEX = ir.VectorType(ir.DoubleType(), 2)
_INDEX = ir.IntType(32)
_FUSE = ("contract",)
_CACHE_LINE = 64


def empty_lanes(*shape: int) -> Real:
    """Storage for an array of values, shaped (*shape, 2, WIDTH)."""
    return empty_aligned(*shape, 2, WIDTH)


def empty_aligned(*shape: int) -> Real:
    """An array that starts on a cache line, so that no vector of it straddles two."""
    padded = np.empty(prod(shape) + _CACHE_LINE // 8)
    start = -padded.ctypes.data % _CACHE_LINE // 8
    return padded[start : start + prod(shape)].reshape(shape)


class _Lanes(types.Type):  # type: ignore[misc]
    """A sum of `n_terms` (real, imaginary) pairs of vectors.

    A product keeps its two terms apart. Added to something, they become a chain of fused
    multiply-adds, which takes a third fewer instructions than adding the finished product.
    """

    def __init__(self, n_terms: int) -> None:
        self.layout = ir.ArrayType(_VECTOR, 2 * n_terms)
        super().__init__(f"Lanes{n_terms}")


_VALUE, _PRODUCT = _Lanes(1), _Lanes(2)
extending.register_model(_Lanes)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, kind.layout)
)


def _pack(builder: Any, *vectors: Any) -> Any:
    value = ir.ArrayType(_VECTOR, len(vectors))(None)
    for position, vector in enumerate(vectors):
        value = builder.insert_value(value, vector, position)
    return value


def _terms(builder: Any, value: Any) -> list[Any]:
    """The real and imaginary vectors, alternating. A plain complex number fills every lane."""
    parts = [builder.extract_value(value, i) for i in range(len(value.type))]
    if parts[0].type == _VECTOR:
        return parts
    seeds = (builder.insert_element(_VECTOR(None), part, _INDEX(0)) for part in parts)
    return [_shuffle(builder, seed, seed, [0] * WIDTH) for seed in seeds]


def _summed(builder: Any, terms: list[Any]) -> list[Any]:
    return [reduce(lambda x, y: builder.fadd(x, y, flags=_FUSE), terms[i::2]) for i in range(2)]


def _parts(builder: Any, value: Any) -> list[Any]:
    return _summed(builder, _terms(builder, value))


def _add(builder: Any, x: Any, y: Any) -> list[Any]:
    return _summed(builder, _terms(builder, x) + _terms(builder, y))


def _subtract(builder: Any, x: Any, y: Any) -> list[Any]:
    return _summed(builder, _terms(builder, x) + [builder.fneg(t) for t in _terms(builder, y)])


def _multiply(builder: Any, x: Any, y: Any) -> list[Any]:
    (a, b), (c, d) = _parts(builder, x), _parts(builder, y)
    factors = (a, c), (a, d), (builder.fneg(b), d), (b, c)
    return [builder.fmul(*pair, flags=_FUSE) for pair in factors]


def _define(symbol: Any, result: _Lanes, formula: Callable[..., list[Any]]) -> None:
    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return _pack(builder, *formula(builder, *operands))

    extending.type_callable(symbol)(
        lambda _: lambda x, y: result if isinstance(y, _Lanes) else None
    )
    for left in (_Lanes, types.complex128):
        extending.lower_builtin(symbol, left, _Lanes)(lower)


_define(operator.add, _VALUE, _add)
_define(operator.sub, _VALUE, _subtract)
_define(operator.mul, _PRODUCT, _multiply)


def _addresses(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    values = builder.bitcast(data, _VALUE.layout.as_pointer())
    return [builder.gep(values, [arguments[1], _INDEX(part)]) for part in range(2)]


def _load(typing: Any, storage: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _addresses(context, builder, signature, arguments)
        return _pack(builder, *(builder.load(address, align=8) for address in addresses))

    return _VALUE(storage, types.intp), lower


def _store(typing: Any, storage: Any, index: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        addresses = _addresses(context, builder, signature, arguments)
        for part, address in zip(_parts(builder, arguments[2]), addresses, strict=True):
            builder.store(part, address, align=8)

    return types.void(storage, types.intp, value), lower


def _prefetch(typing: Any, storage: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        byte = ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [byte, _INDEX, _INDEX, _INDEX])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [byte], kind)
        n_lines = 16 * WIDTH // _CACHE_LINE
        for address in _addresses(context, builder, signature, arguments)[:n_lines]:
            # For reading, into the second-level cache, as data.
            builder.call(hint, [builder.bitcast(address, byte), *map(_INDEX, (0, 2, 1))])

    return types.void(storage, types.intp), lower


def _lane_addresses(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    numbers, starts = (
        context.make_array(signature.args[i])(context, builder, arguments[i]).data for i in range(2)
    )
    origin = builder.gep(builder.bitcast(numbers, _COMPLEX.as_pointer()), [arguments[2]])
    offsets = (builder.load(builder.gep(starts, [_INDEX(lane)])) for lane in range(WIDTH))
    return [builder.gep(origin, [offset]) for offset in offsets]


def _shuffle(builder: Any, x: Any, y: Any, picks: Sequence[int]) -> Any:
    return builder.shuffle_vector(x, y, ir.VectorType(_INDEX, len(picks))(list(picks)))


def _gather(typing: Any, numbers: Any, starts: Any, offset: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _lane_addresses(context, builder, signature, arguments)
        runs = [builder.load(address, align=8) for address in addresses]
        while len(runs) > 2:
            both = range(2 * runs[0].type.count)
            runs = [_shuffle(builder, runs[i], runs[i + 1], both) for i in range(0, len(runs), 2)]
        first, second = runs
        parts = (_shuffle(builder, first, second, range(part, 2 * WIDTH, 2)) for part in range(2))
        return _pack(builder, *parts)

    return _VALUE(numbers, starts, types.intp), lower


def _scatter(typing: Any, numbers: Any, starts: Any, offset: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        real, imaginary = _parts(builder, arguments[3])
        addresses = _lane_addresses(context, builder, signature, arguments)
        for lane in reversed(range(WIDTH)):
            number = _shuffle(builder, real, imaginary, (lane, WIDTH + lane))
            builder.store(number, addresses[lane], align=8)

    return types.void(numbers, starts, types.intp, value), lower


def _fill(typing: Any, number: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _pack(builder, *_parts(builder, arguments[0]))

    return _VALUE(types.complex128), lower


def _conjugate(typing: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        real, imaginary = _parts(builder, arguments[0])
        return _pack(builder, real, builder.fneg(imaginary))

    return _VALUE(value), lower


def _total(typing: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = context.make_complex(builder, types.complex128)
        real, imaginary = _parts(builder, arguments[0])
        terms = [_shuffle(builder, real, imaginary, (lane, WIDTH + lane)) for lane in range(WIDTH)]
        while len(terms) > 1:
            terms = [*terms[2:], builder.fadd(*terms[:2])]
        result.real, result.imag = (builder.extract_element(terms[0], _INDEX(i)) for i in range(2))
        return result._getvalue()

    return types.complex128(value), lower


load = extending.intrinsic(_load)
"""load(storage, index): the value at a flat index of a contiguous `empty_lanes` array."""
store = extending.intrinsic(_store)
"""store(storage, index, value)."""
prefetch = extending.intrinsic(_prefetch)
"""prefetch(storage, index): ask for a value to be cached. The index may be out of bounds."""
gather = extending.intrinsic(_gather)
"""gather(numbers, starts, offset): in lane j, entry starts[j] + offset of a complex array."""
scatter = extending.intrinsic(_scatter)
"""scatter(numbers, starts, offset, value): the reverse. Of lanes that collide, the first wins."""
fill = extending.intrinsic(_fill)
"""fill(number): that complex number in every lane."""
total = extending.intrinsic(_total)
"""total(value): the sum over the lanes, as one complex number."""
_conjugated = extending.intrinsic(_conjugate)


def _conjugate_method(value: Any) -> Any:
    def implementation(value: Any) -> Any:
        return _conjugated(value)

    return implementation


extending.overload_method(_Lanes, "conjugate")(_conjugate_method)
