"""The one home of compile options.

Kernels allocate nothing and check no bounds: callers pass outputs and scratch space. That leaves
no reference counts in the loops, and halves the time to compile.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from embedgraph.compute.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS = {
    "error_model": "numpy",  # A check for zero on each division would stop vectorisation.
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
    "_nrt": False,
}

# numba wraps negative indexes around, at a cost on every access; an unsigned index skips that.
unsigned: Any = np.uint64
signed: Any = np.int64


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = numba.njit(nogil=True, forceinline=False, **OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """Compile a function that only kernels call, and that is merged into them."""
    options = OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


def shared(function: Function) -> Function:
    """Like `inline`, for a large function with several callers: it is compiled once, and called."""
    options = OPTIONS | {"forceinline": False, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))
