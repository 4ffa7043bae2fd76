"""A Numba number type that holds one complex number for each lane of the CPU's vector registers.

Arithmetic written for one complex number then runs on `WIDTH` of them, whatever the compiler's
vectoriser would have decided. In memory a value is a row of `WIDTH` real parts, then `WIDTH`
imaginary parts.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, overload_method, register_model, type_callable

from qexpress.support.arrays import Real

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDTH = 8 if "+avx512f" in _FEATURES else 4

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_PAIR = ir.LiteralStructType([_VECTOR, _VECTOR])
_FLAGS = ("contract", "reassoc", "nsz")
_CACHE_LINE = 64


def empty_lanes(*shape: int) -> Real:
    """Storage for an array of values, shaped (*shape, 2, WIDTH) and aligned to a cache line."""
    size = int(np.prod(shape)) * 2 * WIDTH
    padded = np.empty(size + _CACHE_LINE // 8)
    start = -padded.ctypes.data % _CACHE_LINE // 8
    return padded[start : start + size].reshape(*shape, 2, WIDTH)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _PAIR))


def _split(builder: Any, value: Any) -> list[Any]:
    """The real and imaginary vectors of a value. A plain complex number fills every lane."""
    parts = [builder.extract_value(value, i) for i in range(2)]
    if value.type == _PAIR:
        return parts
    first = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), None)
    seeds = (builder.insert_element(_VECTOR(None), part, ir.IntType(32)(0)) for part in parts)
    return [builder.shuffle_vector(seed, seed, first) for seed in seeds]


def _join(builder: Any, real: Any, imaginary: Any) -> Any:
    return builder.insert_value(builder.insert_value(_PAIR(None), real, 0), imaginary, 1)


def _operator(symbol: Any, formula: Callable[..., tuple[Any, Any]]) -> None:
    """Define `symbol` by a formula in add, subtract, multiply and the operands' four parts."""

    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        def instruction(name: str) -> Any:
            return lambda x, y: getattr(builder, name)(x, y, flags=_FLAGS)

        parts = [part for operand in operands for part in _split(builder, operand)]
        return _join(builder, *formula(*map(instruction, ("fadd", "fsub", "fmul")), *parts))

    allowed = [(_LANES, _LANES), (types.complex128, _LANES)]
    type_callable(symbol)(lambda _: lambda x, y: _LANES if (x, y) in allowed else None)
    for operand_types in allowed:
        lower_builtin(symbol, *operand_types)(lower)


_operator(operator.add, lambda add, sub, mul, a, b, c, d: (add(a, c), add(b, d)))
_operator(operator.sub, lambda add, sub, mul, a, b, c, d: (sub(a, c), sub(b, d)))
_operator(
    operator.mul,
    lambda add, sub, mul, a, b, c, d: (sub(mul(a, c), mul(b, d)), add(mul(a, d), mul(b, c))),
)


def _addresses(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    real = builder.gep(builder.bitcast(data, _PAIR.as_pointer()), [arguments[1]])
    real = builder.bitcast(real, _VECTOR.as_pointer())
    return [real, builder.gep(real, [ir.IntType(32)(1)])]


def _load(typing: Any, storage: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _addresses(context, builder, signature, arguments)
        return _join(builder, *(builder.load(address, align=8) for address in addresses))

    return _LANES(storage, types.intp), lower


def _store(typing: Any, storage: Any, index: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        addresses = _addresses(context, builder, signature, arguments)
        for part, address in zip(_split(builder, arguments[2]), addresses, strict=True):
            builder.store(part, address, align=8)

    return types.void(storage, types.intp, value), lower


def _fill(typing: Any, number: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _join(builder, *_split(builder, arguments[0]))

    return _LANES(types.complex128), lower


def _conjugate(typing: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        real, imaginary = _split(builder, arguments[0])
        return _join(builder, real, builder.fneg(imaginary, flags=_FLAGS))

    return _LANES(_LANES), lower


def _total(typing: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = context.make_complex(builder, types.complex128)
        for name, part in zip(("real", "imag"), _split(builder, arguments[0]), strict=True):
            terms = [builder.extract_element(part, ir.IntType(32)(i)) for i in range(WIDTH)]
            while len(terms) > 1:
                terms = [*terms[2:], builder.fadd(*terms[:2], flags=_FLAGS)]
            setattr(result, name, terms[0])
        return result._getvalue()

    return types.complex128(_LANES), lower


load = intrinsic(_load)
"""load(storage, index): the value at a flat index of a contiguous `empty_lanes` array."""
store = intrinsic(_store)
"""store(storage, index, value)."""
fill = intrinsic(_fill)
"""fill(number): that complex number in every lane."""
conjugate = intrinsic(_conjugate)
"""conjugate(value), which is also `value.conjugate()`."""
total = intrinsic(_total)
"""total(value): the sum over lanes, as one complex number."""


@overload_method(_LanesType, "conjugate")
def _conjugate_method(value: Any) -> Any:
    def implementation(value: Any) -> Any:
        return conjugate(value)

    return implementation
