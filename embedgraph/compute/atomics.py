"""Atomic counters and locks, held in arrays, that synchronise kernels on several threads."""

from typing import Any

from numba import types

from embedgraph.compute.jit import inline
from embedgraph.compute.simd.access import address
from embedgraph.compute.simd.vector_type import INT32, call_llvm, operation

SPINS_BEFORE_YIELDING = 2000
LOCKED = 2**31 - 1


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
def _spin(spins: int) -> int:
    """Count a turn of a busy wait. After many, let another thread run."""
    if spins >= SPINS_BEFORE_YIELDING:
        _yield_processor()
    return spins + 1


@inline
def wait_for(counters: Any, index: int, value: int) -> None:
    """Wait until `counters[index]` is at least `value`."""
    spins = 0
    while _read(counters, index) < value:
        spins = _spin(spins)


@operation
def _exchange(_: Any, values: Any, index: Any, new: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = address(context, builder, signature, arguments)
        return builder.atomic_rmw("xchg", place, arguments[2], "acquire")

    return types.int32(values, index, types.int32), emit


@inline
def lock(values: Any, index: int) -> int:
    """Take `values[index]`, an int32, and leave LOCKED in its place. Waits if it is locked."""
    spins = 0
    while True:
        value = _exchange(values, index, LOCKED)
        if value != LOCKED:
            return value
        spins = _spin(spins)


@operation
def unlock(_: Any, values: Any, index: Any, new: Any) -> Any:
    """Put a value back. The next thread to lock it sees everything that this one wrote."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = address(context, builder, signature, arguments)
        builder.store_atomic(arguments[2], place, "release", 4)

    return types.void(values, index, types.int32), emit
