"""Sixteen float32 lanes as one Numba value.

Numba's loop vectoriser gives up on `exp` and on short loops. With an explicit vector type, LLVM
emits whatever the processor has: one AVX-512 register, two of AVX2 or four of NEON.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
LOG2_E, LN_2 = math.log2(math.e), math.log(2)

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(_FLOAT, LANES), ir.VectorType(_INT, LANES)


class Vector(types.Type):
    """The Numba type. It mixes with plain numbers in + - * and /."""


_vector = Vector("float32x16")
register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _vector:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first_lane = builder.insert_element(_FLOATS(None), scalar, _INT(0))
    return builder.shuffle_vector(first_lane, first_lane, _INTS(None))


def _call(builder: Any, name: str, result: Any, *arguments: Any, **flags: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, arguments, **flags)


def _lanewise(emit: Callable[..., Any]) -> Any:
    """A function of two vectors or numbers, from `emit(builder, x, y)`."""

    @intrinsic
    def function(_: Any, x: Any, y: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(values, signature.args, strict=True)
            return emit(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

        return _vector(x, y), generate

    return function


def _define_operator(instruction: str, *symbols: Any) -> None:
    # "contract" lets a product and a sum become one fused multiply-add, and allows nothing else.
    function = _lanewise(lambda b, x, y: getattr(b, instruction)(x, y, flags=["contract"]))
    for symbol in symbols:
        overload(symbol)(lambda x, y: (lambda x, y: function(x, y)) if _vector in (x, y) else None)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub)
_define_operator("fmul", operator.mul)
_define_operator("fdiv", operator.truediv)
# A NaN in x passes through both.
maximum = _lanewise(lambda b, x, y: b.select(b.fcmp_ordered(">", y, x), y, x))
minimum = _lanewise(lambda b, x, y: b.select(b.fcmp_ordered("<", y, x), y, x))
# x times the float whose exponent field holds the lowest bits of y.
_scale = _lanewise(
    lambda b, x, y: b.fmul(x, b.bitcast(b.shl(b.bitcast(y, _INTS), _INTS([23] * LANES)), _FLOATS))
)


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The address of `array[index]`, the first two arguments. Indices are never negative."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    index = cgutils.unpack_tuple(builder, values[1])
    return cgutils.get_item_pointer(context, builder, signature.args[0], array, index)


def _reader(result: Any, emit: Callable[..., Any]) -> Any:
    """A function of (array, index), from `emit(context, builder, pointer)`."""

    @intrinsic
    def function(_: Any, array: Any, index: Any) -> Any:
        return result(array, index), lambda c, b, *rest: emit(c, b, _pointer(c, b, *rest))

    return function


def _emit_prefetch(context: Any, builder: Any, pointer: Any) -> Any:
    address = builder.bitcast(pointer, cgutils.voidptr_t)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(2), _INT(1))
    return context.get_dummy_value()


# The sixteen neighbours from array[index] on; the array's last axis must be dense.
load = _reader(_vector, lambda _, b, at: b.load(b.bitcast(at, _FLOATS.as_pointer()), align=4))
# array[index] in every lane.
broadcast = _reader(_vector, lambda c, b, at: _as_vector(c, b, b.load(at), types.float32))
# Start fetching array[index] into the cache.
prefetch = _reader(types.none, _emit_prefetch)


def _store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        at = builder.bitcast(_pointer(context, builder, signature, values), _FLOATS.as_pointer())
        builder.store(_as_vector(context, builder, values[2], value), at, align=4)
        return context.get_dummy_value()

    return types.none(array, index, value), generate


def _sum_lanes(_: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        return _call(builder, name, _FLOAT, _FLOAT(-0.0), values[0], fastmath=["reassoc"])

    return types.float32(x), generate


store: Any = intrinsic(_store)  # store(array, index, vector), the inverse of load
sum_lanes: Any = intrinsic(_sum_lanes)

_EXP2_SERIES = tuple(LN_2**k / math.factorial(k) for k in range(7))
_ROUNDER = 1.5 * 2**23 + 127  # adding it leaves round(x) + 127 in a float32's lowest bits


@njit(forceinline=True)
def exp2(x: Any) -> Any:
    """2ˣ = 2^round(x) · 2^rest, to float32 precision."""
    x = minimum(maximum(x, -127), 128)
    rounded = x + _ROUNDER
    r, c = x - (rounded - _ROUNDER), _EXP2_SERIES
    series = c[0] + r * (c[1] + r * (c[2] + r * (c[3] + r * (c[4] + r * (c[5] + r * c[6])))))
    return _scale(series, rounded)


@njit(forceinline=True)
def softplus(x: Any) -> Any:
    """max(x, 0) + log(1 + e) with e = exp(-|x|), and log(1 + e) = 2·atanh(e / (2 + e))."""
    e = exp2(minimum(x, 0 - x) * LOG2_E)
    s = e / (2 + e)
    q = s * s
    series = 2 + q * (2 / 3 + q * (2 / 5 + q * (2 / 7 + q * (2 / 9 + q * (2 / 11 + q * (2 / 13))))))
    return maximum(x, 0) + s * series
