"""The decorators that compile functions with numba, and all the options that they use.

Kernels check no bounds and allocate nothing, so callers pass in outputs and scratch space. Without
allocation, numba's runtime can be turned off, which removes reference counting from the loops and
halves the time to compile.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from embedgraph.compute.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS = {
    "error_model": "numpy",  # Checking each division for zero would prevent vectorisation.
    "fastmath": {"contract"},  # Allow fused multiply-add, and no other change to float results.
    "no_cfunc_wrapper": True,
    "_nrt": False,  # Turn off numba's runtime, which allocates arrays and counts references.
}

# numba checks every signed index in case it is negative and counts from the end of the array.
# Casting an index to `unsigned` avoids the cost of that check.
unsigned: Any = np.uint64
signed: Any = np.int64


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. The code releases the GIL and is cached on disk."""
    dispatcher = numba.njit(nogil=True, forceinline=False, **OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """Compile a function that only kernels call, and inline it into each caller."""
    options = OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


def shared(function: Function) -> Function:
    """Compile a function that only kernels call, without forcing it to be inlined.

    Use this for a large function with several callers, so that it is compiled only once.
    """
    options = OPTIONS | {"forceinline": False, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))
