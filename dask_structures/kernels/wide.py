"""SIMD values of float32 or float64 on flat arrays, one or four registers wide."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from dask_structures.kernels.jit import inline

NARROW_BYTES = 64
WIDE_BYTES = 256


class Vector(types.Type):
    def __init__(self, scalar: Any, n_bytes: int) -> None:
        self.scalar = scalar
        self.count = n_bytes * 8 // scalar.bitwidth
        super().__init__(f"Vector({scalar}, {self.count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Vector) -> None:
        element = manager.lookup(lanes.scalar).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _address(context: Any, builder: Any, signature: Any, args: Any, lanes: Vector) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), context.get_value_type(lanes).as_pointer())


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any, lanes: Vector) -> Any:
    if kind == lanes:
        return value
    undefined = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    scalar = context.cast(builder, value, kind, lanes.scalar)
    first = builder.insert_element(undefined, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(
        first, undefined, ir.VectorType(ir.IntType(32), lanes.count)(None)
    )


def _loader(n_bytes: int) -> Callable[..., Any]:
    @intrinsic
    def load(typing: Any, array: Any, index: Any) -> Any:
        lanes = Vector(array.dtype, n_bytes)

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            address = _address(context, builder, signature, args, lanes)
            return builder.load(address, align=1, typ=context.get_value_type(lanes))

        return lanes(array, types.intp), generate

    return load


load = _loader(NARROW_BYTES)
load_wide = _loader(WIDE_BYTES)


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, value), align=1)

    return types.void(array, types.intp, value), generate


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        lanes = left if isinstance(left, Vector) else right

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            a = _as_lanes(context, builder, args[0], left, lanes)
            b = _as_lanes(context, builder, args[1], right, lanes)
            return getattr(builder, instruction)(a, b, flags=["contract"])

        return lanes(left, right), generate

    @overload(operation, jit_options={"forceinline": True})
    def choose(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if isinstance(left, Vector) or isinstance(right, Vector) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


@inline
def aligned_zeros(size: int, like: np.ndarray) -> np.ndarray:
    """A flat array on a cache line's boundary: a load across two lines costs double."""
    padded = np.zeros(size + NARROW_BYTES, like.dtype)
    skip = -np.int64(padded.ctypes.data) % NARROW_BYTES // padded.itemsize
    return padded[skip : skip + size]
