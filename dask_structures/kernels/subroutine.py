"""Compiled functions that only kernels call."""

from typing import cast

import numba

from dask_structures.kernels.jit import _OPTIONS, Function

# Without wrappers for Python they compile faster. The calling kernel's cache holds them.
_INNER = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def allocator(function: Function) -> Function:
    """A step of a kernel that makes arrays."""
    return cast(Function, numba.njit(**_INNER)(function))


def subroutine(function: Function) -> Function:
    """A step of a kernel that makes no arrays, and so needs no atomic reference counts."""
    return cast(Function, numba.njit(_nrt=False, **_INNER)(function))


def inline(function: Function) -> Function:
    """A `subroutine` that LLVM inlines into its callers."""
    return cast(Function, numba.njit(_nrt=False, forceinline=True, **_INNER)(function))
