"""`exp`, `log` and `max` without library calls or branches, so that loops over them vectorise."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from dask_structures.kernels.jit import inline

_LN2 = math.log(2)
_EXP_TERMS = tuple(1 / math.factorial(power) for power in range(11, -1, -1))
_LOG_TERMS = tuple(2 / power for power in range(17, 0, -2))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
# Adding this leaves a float64's rounded value in its lowest bits.
_ROUNDER = 1.5 * 2**52


@intrinsic
def larger(context: Any, first: Any, second: Any) -> Any:
    """For `a[i] = max(a[i], b)`, which LLVM would make a conditional store, and leave scalar."""

    def lower(context: Any, builder: Any, signature: Any, pair: Any) -> Any:
        kind = pair[0].type
        declared = ir.FunctionType(kind, [kind, kind])
        return builder.call(builder.module.declare_intrinsic("llvm.maxnum", [kind], declared), pair)

    return first(first, first), lower


@inline
def exp(x: float) -> float:
    """`e ** x` to about 1e-14, for `x` within -700..700."""
    shifted = np.float64(x * (1 / _LN2) + _ROUNDER)
    rest = x - (shifted - _ROUNDER) * _LN2
    total = 0.0
    for term in _EXP_TERMS:
        total = total * rest + term
    return total * np.int64((shifted.view(np.int64) + 1023) << 52).view(np.float64)


@inline
def log(x: float) -> float:
    """The natural logarithm to about 1e-14, for positive normal `x`."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    total = 0.0
    for term in _LOG_TERMS:
        total = total * (ratio * ratio) + term
    return total * ratio + np.int32(exponent) * _LN2
