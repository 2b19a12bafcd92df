"""Numba's options, in one place."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

from dask_structures.kernels.cache import cached

Function = TypeVar("Function", bound=Callable[..., object])

# Fused multiply-add is the only liberty taken: a site's bits must not depend on which SIMD lane
# or loop remainder computes it, and NaN checks must survive.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
# Only kernels call these, and cache them. Without wrappers for Python they compile faster.
_INNER = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a serial loop that releases the GIL, and keep it in Numba's disk cache."""
    return cast(Function, cached(numba.njit(**_OPTIONS)(function)))


def summing_kernel(function: Function) -> Function:
    """A `kernel` whose sums may be reordered, so that they vectorise.

    The same array always gives the same bits, but another slicing of it may not.
    """
    options = _OPTIONS | {"fastmath": {"contract", "reassoc", "nsz"}}
    return cast(Function, cached(numba.njit(**options)(function)))


def allocator(function: Function) -> Function:
    """A step of a kernel that makes arrays."""
    return cast(Function, numba.njit(**_INNER)(function))


def subroutine(function: Function) -> Function:
    """A step of a kernel that makes no arrays, and so needs no atomic reference counts."""
    return cast(Function, numba.njit(_nrt=False, **_INNER)(function))


def inline(function: Function) -> Function:
    """A `subroutine` that LLVM inlines into its callers."""
    return cast(Function, numba.njit(_nrt=False, forceinline=True, **_INNER)(function))
