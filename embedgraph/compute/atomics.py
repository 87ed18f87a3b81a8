"""Atomic counters, held in int64 arrays, that synchronise kernels running on several threads."""

from typing import Any

from numba import types

from embedgraph.compute.jit import inline
from embedgraph.compute.simd.access import address
from embedgraph.compute.simd.vector_type import INT32, call_llvm, operation

SPINS_BEFORE_YIELDING = 2000


@operation
def increment(_: Any, counters: Any, index: Any) -> Any:
    """Atomically add 1 to `counters[index]`, and return its previous value.

    A thread that sees the new value also sees everything that this thread wrote beforehand.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = address(context, builder, signature, values)
        return builder.atomic_rmw("add", place, context.get_constant(types.int64, 1), "acq_rel")

    return types.int64(counters, index), emit


@operation
def _read(_: Any, counters: Any, index: Any) -> Any:
    """Atomically read `counters[index]`, with acquire ordering."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(address(context, builder, signature, values), "acquire", 8)

    return types.int64(counters, index), emit


@operation
def _yield_processor(_: Any) -> Any:
    """Let the operating system run another thread on this core."""

    def emit(_context: Any, builder: Any, _signature: Any, _values: Any) -> None:
        call_llvm(builder, "sched_yield", INT32)

    return types.void(), emit


@inline
def wait_for(counters: Any, index: int, value: int) -> None:
    """Wait until `counters[index]` is at least `value`, spinning at first and then yielding."""
    spins = 0
    while _read(counters, index) < value:
        spins += 1
        if spins > SPINS_BEFORE_YIELDING:
            _yield_processor()
