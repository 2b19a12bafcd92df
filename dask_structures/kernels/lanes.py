"""Several floats that a kernel treats as one number: 64 bytes of them, from a plain `load`.

LLVM lowers them to whatever SIMD the CPU has. Unlike a loop left to the auto-vectoriser, they
keep sums in registers and have no scalar remainder, so every lane gets the same bits. They take
`+ - * /`, `min`, `max` and the functions below, and scalars mix in at the lanes' precision.

Like any indexing in Numba, `load` and `store` check bounds only under `NUMBA_BOUNDSCHECK=1`:
pad rows with `padded`.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from dask_structures.kernels.jit import allocator, inline

NARROW_BYTES = 64
_CPU_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
REGISTER_BYTES = 64 if "+avx512f" in _CPU_FEATURES else 32
"""With AVX-512 or AVX2. Numba's cache is keyed by the CPU's features."""
WIDE_BYTES = 4 * REGISTER_BYTES
WIDTH = 16
"""The lanes in a `load` of float32."""
Lanes = Any


class _LanesType(types.Type):
    def __init__(self, scalar: Any, n_bytes: int) -> None:
        self.scalar = scalar
        self.count = n_bytes * 8 // scalar.bitwidth
        super().__init__(f"{scalar}x{self.count}")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        element = manager.lookup(kind.scalar).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


def _result(kinds: Any) -> _LanesType | None:
    return next((kind for kind in kinds if isinstance(kind, _LanesType)), None)


def _integers(vector: Any, value: int = 0) -> Any:
    count = vector.type.count
    return ir.VectorType(ir.IntType(32), count)([value] * count)


def _widen(context: Any, builder: Any, result: Any, kinds: Any, values: Any) -> list[Any]:
    """The values as vectors, with each scalar repeated across the lanes."""
    vectors = []
    for kind, value in zip(kinds, values, strict=True):
        if not isinstance(kind, _LanesType):
            scalar = context.cast(builder, value, kind, result.scalar)
            empty = context.get_value_type(result)(None)
            single = builder.insert_element(empty, scalar, ir.IntType(32)(0))
            value = builder.shuffle_vector(single, single, _integers(single))
        vectors.append(value)
    return vectors


def _define(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """Teach Numba a binary `function` of lanes and scalars."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = _widen(context, builder, signature.return_type, signature.args, values)
        return emit(builder, *vectors)

    type_callable(function)(lambda context: lambda first, second: _result((first, second)))
    for kinds in (_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType):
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
    """A function, for kernels only, from lanes or scalars to lanes. Scalars alone give float32."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result, arguments = signature.return_type, cgutils.unpack_tuple(builder, values[0])
        return emit(builder, *_widen(context, builder, result, signature.args[0], arguments))

    def typer(context: Any, *kinds: Any) -> Any:
        result = _result(kinds) or _LanesType(types.float32, NARROW_BYTES)
        return result(types.StarArgTuple.from_types(kinds)), lower

    return intrinsic(typer)


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, value: Any) -> Any:
        kind = value.type
        full_name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
        signature = ir.FunctionType(kind, [kind])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, signature, full_name), [value]
        )

    return emit


def _emit_exponent(builder: Any, value: Any) -> Any:
    field = builder.lshr(builder.bitcast(value, _integers(value).type), _integers(value, 23))
    return builder.sitofp(builder.sub(field, _integers(value, 127)), value.type)


def _emit_mantissa(builder: Any, value: Any) -> Any:
    bits = builder.bitcast(value, _integers(value).type)
    field = builder.and_(bits, _integers(value, 0x007FFFFF))
    return builder.bitcast(builder.or_(field, _integers(value, 0x3F800000)), value.type)


def _emit_sums_of_eight(builder: Any, value: Any) -> Any:
    for distance in 4, 2, 1:
        partners = _integers(value).type([i ^ distance for i in range(value.type.count)])
        value = builder.fadd(value, builder.shuffle_vector(value, value, partners))
    return value


splat = _operation(lambda builder, value: value)
sqrt = _operation(_llvm("sqrt"))
fabs = _operation(_llvm("fabs"))
floor = _operation(_llvm("floor"))
if_greater = _operation(
    lambda builder, a, b, then, otherwise: builder.select(
        builder.fcmp_ordered(">", a, b), then, otherwise
    )
)
sums_of_eight = _operation(_emit_sums_of_eight)  # each lane gets the sum of its run of eight
_exponent = _operation(_emit_exponent)
_mantissa = _operation(_emit_mantissa)


@intrinsic
def lane(context: Any, value: Any, index: Any) -> Any:
    """One of the lanes, as a scalar."""
    return value.scalar(value, index), lambda _, builder, __, pair: builder.extract_element(*pair)


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    parts = (
        zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True)
        if isinstance(index_type, types.BaseTuple)
        else [(values[1], index_type)]
    )
    first = [context.cast(builder, value, kind, types.intp) for value, kind in parts]
    last = [*first[:-1], builder.add(first[-1], first[-1].type(vector.count - 1))]
    for index in last, first:
        pointer = cgutils.get_item_pointer(
            context, builder, array_type, array, index, boundscheck=context.enable_boundscheck
        )
    return builder.bitcast(pointer, vector.as_pointer())


def _loader(n_bytes: int) -> Callable[..., Lanes]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        address = _address(context, builder, signature, values, vector)
        return builder.load(address, typ=vector, align=4)

    def typer(context: Any, array: Any, index: Any) -> Any:
        if array.layout == "C" and isinstance(array.dtype, types.Float):
            return _LanesType(array.dtype, n_bytes)(array, index), lower

    return intrinsic(typer)


# The values of a C-contiguous float array that start at an index, which is an int or a tuple.
load = _loader(NARROW_BYTES)
load_wide = _loader(WIDE_BYTES)
load_register = _loader(REGISTER_BYTES)  # for loops that keep many sums at once


@intrinsic
def store(context: Any, array: Any, index: Any, value: Any) -> Any:
    """Write lanes to a C-contiguous array of their own type or, truncating them, of uint32."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = values[2]
        if array.dtype == types.uint32:
            vector = builder.fptosi(vector, _integers(vector).type)
        builder.store(vector, _address(context, builder, signature, values, vector.type), align=4)

    if array.layout == "C" and _result([value]) and array.dtype in (value.scalar, types.uint32):
        return types.none(array, index, value), lower


@inline
def log(value: Lanes) -> Lanes:
    """The natural logarithm of positive float32, to 5e-5."""
    mantissa = _mantissa(value)
    t = (mantissa - 1) / (mantissa + 1)
    return _exponent(value) * np.log(2) + t * (2 + t * t * (0.6646 + t * t * 0.4538))


@inline
def padded(count: int) -> int:
    """`count` rounded up to a multiple of `WIDTH`."""
    return (count + WIDTH - 1) // WIDTH * WIDTH


@allocator
def aligned_zeros(size: int, dtype: Any) -> np.ndarray:
    """A flat array on a cache line's boundary: a load across two lines costs double."""
    memory = np.zeros(size + WIDTH, dtype)
    skip = -np.intp(memory.ctypes.data) % NARROW_BYTES // memory.itemsize
    return memory[skip : skip + size]


@allocator
def zeros(rows: int, count: int) -> np.ndarray:
    """Aligned float32 zeros of shape `(rows, padded(count))`."""
    return aligned_zeros(rows * padded(count), np.float32).reshape(rows, padded(count))


@inline
def copy(source: np.ndarray, target: np.ndarray) -> None:
    """Fill float32 `target`, which need not be padded, from the start of `source`."""
    whole = len(target) // WIDTH * WIDTH
    for x in range(0, whole, WIDTH):
        store(target, x, load(source, x))
    for x in range(whole, len(target)):
        target[x] = source[x]
