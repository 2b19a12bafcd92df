"""Sixteen float32 values that a kernel treats as one number.

LLVM lowers them to whatever SIMD the CPU has. Unlike a loop left to the auto-vectoriser, they
keep sums in registers and have no scalar remainder, so every lane gets the same bits. They take
`+ - * /`, `min`, `max` and the functions below, and scalars mix in as float32.

Like any indexing in Numba, `load` and `store` check bounds only under `NUMBA_BOUNDSCHECK=1`:
pad rows with `padded`.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from dask_structures.kernels.subroutine import allocator, inline

WIDTH = 16
Lanes = Any

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("float32x16")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _widen(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """The values as vectors, with each scalar repeated across the lanes."""
    vectors = []
    for kind, value in zip(kinds, values, strict=True):
        if kind != _lanes:
            scalar = context.cast(builder, value, kind, types.float32)
            single = builder.insert_element(_FLOATS(None), scalar, ir.IntType(32)(0))
            value = builder.shuffle_vector(single, single, _INTEGERS(None))
        vectors.append(value)
    return vectors


def _define(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """Teach Numba a binary `function` of lanes and scalars."""

    def result_type(first: Any, second: Any) -> Any:
        return _lanes if _lanes in (first, second) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_widen(context, builder, signature.args, values))

    type_callable(function)(lambda context: result_type)
    for kinds in (_lanes, _lanes), (_lanes, types.Number), (types.Number, _lanes):
        lower_builtin(function, *kinds)(lower)


for _name, _opcode in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in "", "i":
        _define(
            getattr(operator, _prefix + _name),
            lambda builder, a, b, op=_opcode: getattr(builder, op)(a, b, flags=["contract"]),
        )
# A NaN in the first argument gives the second.
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


def _operation(emit: Callable[..., Any]) -> Callable[..., Lanes]:
    """A kernel-only function from lanes or scalars to lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = cgutils.unpack_tuple(builder, values[0])
        return emit(builder, *_widen(context, builder, signature.args[0], arguments))

    def typer(context: Any, *kinds: Any) -> Any:
        return _lanes(types.StarArgTuple.from_types(kinds)), lower

    return intrinsic(typer)


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, value: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v16f32")
        return builder.call(function, [value])

    return emit


def _emit_exponent(builder: Any, value: Any) -> Any:
    field = builder.lshr(builder.bitcast(value, _INTEGERS), _INTEGERS([23] * WIDTH))
    return builder.sitofp(builder.sub(field, _INTEGERS([127] * WIDTH)), _FLOATS)


def _emit_mantissa(builder: Any, value: Any) -> Any:
    field = builder.and_(builder.bitcast(value, _INTEGERS), _INTEGERS([0x007FFFFF] * WIDTH))
    return builder.bitcast(builder.or_(field, _INTEGERS([0x3F800000] * WIDTH)), _FLOATS)


splat = _operation(lambda builder, value: value)
sqrt = _operation(_llvm("sqrt"))
fabs = _operation(_llvm("fabs"))
floor = _operation(_llvm("floor"))
if_greater = _operation(
    lambda builder, a, b, then, otherwise: builder.select(
        builder.fcmp_ordered(">", a, b), then, otherwise
    )
)
_exponent = _operation(_emit_exponent)
_mantissa = _operation(_emit_mantissa)


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    parts = (
        zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True)
        if isinstance(index_type, types.BaseTuple)
        else [(values[1], index_type)]
    )
    first = [context.cast(builder, value, kind, types.intp) for value, kind in parts]
    last = [*first[:-1], builder.add(first[-1], first[-1].type(WIDTH - 1))]
    for index in last, first:
        pointer = cgutils.get_item_pointer(
            context, builder, array_type, array, index, boundscheck=context.enable_boundscheck
        )
    return builder.bitcast(pointer, vector.as_pointer())


@intrinsic
def load(context: Any, array: Any, index: Any) -> Any:
    """The 16 values of a C-contiguous float32 array that start at `index`, an int or a tuple."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, _FLOATS)
        return builder.load(address, typ=_FLOATS, align=4)

    if array.layout == "C" and array.dtype == types.float32:
        return _lanes(array, index), lower


@intrinsic
def store(context: Any, array: Any, index: Any, value: Any) -> Any:
    """Write 16 values to a C-contiguous array of float32 or, truncating them, of uint32."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = values[2] if array.dtype == types.float32 else builder.fptosi(values[2], _INTEGERS)
        builder.store(vector, _address(context, builder, signature, values, vector.type), align=4)

    if array.layout == "C" and array.dtype in (types.float32, types.uint32) and value == _lanes:
        return types.none(array, index, value), lower


@inline
def log(value: Lanes) -> Lanes:
    """The natural logarithm of positive numbers, to 1e-5."""
    mantissa = _mantissa(value)
    t = (mantissa - 1) / (mantissa + 1)
    return _exponent(value) * np.log(2) + t * (2 + t * t * (0.6646 + t * t * 0.4538))


@inline
def padded(count: int) -> int:
    """`count` rounded up to whole vectors."""
    return (count + WIDTH - 1) // WIDTH * WIDTH


@allocator
def zeros(rows: int, count: int) -> np.ndarray:
    """Float32 zeros of shape `(rows, padded(count))`, each row starting on a cache line."""
    size = rows * padded(count)
    memory = np.zeros(size + WIDTH, np.float32)
    skip = -np.intp(memory.ctypes.data // 4) % WIDTH
    return memory[skip : skip + size].reshape(rows, padded(count))


@inline
def copy(source: np.ndarray, target: np.ndarray) -> None:
    """Fill `target`, which need not be padded, from the start of `source`."""
    whole = len(target) // WIDTH * WIDTH
    for x in range(0, whole, WIDTH):
        store(target, x, load(source, x))
    for x in range(whole, len(target)):
        target[x] = source[x]
