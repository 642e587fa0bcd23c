"""A numba type for a SIMD vector of 32 float32 values.

LLVM splits it over the processor's vector registers. Auto-vectorization would check the arrays for
overlap before each of the scan's short loops, and keep the running sums in memory.

numba's disk cache hashes only the file that holds a kernel, so `cpu_kernels.py` notes this file's
checksum, and a test fails until that is brought up to date.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as numba_intrinsic, models, overload, register_model

LANES = 32
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGER = ir.IntType(32)
_INTEGERS = ir.VectorType(_INTEGER, LANES)

# Callers omit an intrinsic's first argument, which no type checker can know.
intrinsic: Callable[[Callable[..., Any]], Any] = numba_intrinsic


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _Lanes()


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, value_type: Any) -> None:
        super().__init__(manager, value_type, _FLOATS)


def _broadcast_arguments(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Return the arguments as vectors; a scalar is broadcast to every lane."""
    vectors = []
    for value, value_type in zip(arguments, signature.args, strict=True):
        if value_type != _LANES:
            number = context.cast(builder, value, value_type, types.float32)
            first = builder.insert_element(_FLOATS(None), number, _INTEGER(0))
            value = builder.shuffle_vector(first, first, _INTEGERS(None))
        vectors.append(value)
    return vectors


def _get_element_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """A pointer to the lanes that start at array[index], the first two arguments."""
    value_type, index_types = signature.args[:2]
    array = context.make_array(value_type)(context, builder, arguments[0])
    index = [
        context.cast(builder, value, index_type, types.intp)
        for value, index_type in zip(
            cgutils.unpack_tuple(builder, arguments[1]), index_types, strict=True
        )
    ]
    pointer = cgutils.get_item_pointer(context, builder, value_type, array, index)
    return builder.bitcast(pointer, _FLOATS.as_pointer())


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The lanes that start at `array[index]` and run along the last axis. Bounds go unchecked."""

    def generate_code(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_get_element_pointer(context, builder, *call), align=4)

    return _LANES(array, index), generate_code


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(
            arguments[2], _get_element_pointer(context, builder, signature, arguments), align=4
        )

    return types.void(array, index, _LANES), generate_code


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Prefetch the lanes at `array[index]` into the cache."""

    def generate_code(context: Any, builder: Any, *call: Any) -> None:
        start = builder.bitcast(_get_element_pointer(context, builder, *call), cgutils.voidptr_t)
        value_type = ir.FunctionType(ir.VoidType(), [start.type, _INTEGER, _INTEGER, _INTEGER])
        function = cgutils.get_or_insert_function(builder.module, value_type, "llvm.prefetch.p0")
        for offset in range(0, 4 * LANES, 64):
            line = builder.gep(start, [_INTEGER(offset)])
            builder.call(function, [line, _INTEGER(0), _INTEGER(3), _INTEGER(1)])

    return types.void(array, index), generate_code


@intrinsic
def broadcast_scalar(typing: Any, number: Any) -> Any:
    return _LANES(number), lambda *call: _broadcast_arguments(*call)[0]


@intrinsic
def sum_lanes(typing: Any, value: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value_type = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _FLOATS])
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        function = cgutils.get_or_insert_function(builder.module, value_type, name)
        return builder.call(function, [ir.FloatType()(-0.0), arguments[0]], fastmath=["reassoc"])

    return types.float32(_LANES), generate_code


@intrinsic
def multiply_add(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    """Fused where the processor can, even if the same product is needed twice."""

    def generate_code(context: Any, builder: Any, *call: Any) -> Any:
        value_type = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
        function = cgutils.get_or_insert_function(
            builder.module, value_type, f"llvm.fmuladd.v{LANES}f32"
        )
        return builder.call(function, _broadcast_arguments(context, builder, *call))

    return _LANES(left, right, addend), generate_code


def _create_binary_intrinsic(emit: Callable[[Any, Any, Any], Any]) -> Any:
    """Return an intrinsic with two operands, one of which may be a scalar."""

    @intrinsic
    def apply_operation(typing: Any, left: Any, right: Any) -> Any:
        def generate_code(context: Any, builder: Any, *call: Any) -> Any:
            return emit(builder, *_broadcast_arguments(context, builder, *call))

        return _LANES(left, right), generate_code

    return apply_operation


def _emit_maximum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _emit_exponent_addition(builder: Any, value: Any, bits: Any) -> Any:
    exponent = builder.shl(builder.bitcast(bits, _INTEGERS), _INTEGERS([23] * LANES))
    return builder.bitcast(builder.add(builder.bitcast(value, _INTEGERS), exponent), _FLOATS)


maximum = _create_binary_intrinsic(_emit_maximum)
"""The larger operand, and the second if either is not a number."""
add_to_exponent = _create_binary_intrinsic(_emit_exponent_addition)
"""The first operand times two to the integer in the lowest bits of the second."""


def _overload_operator(symbol: Any, instruction: str) -> None:
    # "contract" allows fused multiply-adds, and no reordering.
    operation = _create_binary_intrinsic(
        lambda builder, *pair: getattr(builder, instruction)(*pair, flags=["contract"])
    )

    @overload(symbol, strict=False)
    def get_implementation(left: Any, right: Any) -> Any:
        return (lambda left, right: operation(left, right)) if _LANES in (left, right) else None


_overload_operator(operator.add, "fadd")
_overload_operator(operator.sub, "fsub")
_overload_operator(operator.mul, "fmul")
_overload_operator(operator.truediv, "fdiv")
