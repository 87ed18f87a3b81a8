"""Kernel arguments that are fixed at compile time."""

from typing import Any, TypeVar

import numpy as np
from numba import types
from numba.extending import typeof_impl

Fields = TypeVar("Fields", bound=type)


class Constant(int):
    """An integer or flag known at compile time. A kernel is compiled anew for each value."""


@typeof_impl.register(Constant)
def _type_of_constant(value: Constant, _context: Any) -> Any:
    """Give a `Constant` a numba type that includes its value."""
    return types.IntegerLiteral(int(value))


def _fingerprint(value: Any) -> object:
    """Return a hashable summary of everything that determines a value's numba type."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    if isinstance(value, tuple):
        return type(value), *map(_fingerprint, value)
    return int(value) if isinstance(value, Constant) else type(value)


def holds_constants(named_tuple: Fields) -> Fields:
    """Decorate a named tuple class so that its `Constant` fields are known at compile time.

    Without this, numba treats those fields as ordinary integers.
    """
    # Types are cached because numba asks for one on every kernel call, and building it is slow.
    known: dict[object, Any] = {}

    @typeof_impl.register(named_tuple)
    def _type_of_fields(value: Any, context: Any) -> Any:
        if (key := _fingerprint(value)) not in known:
            known[key] = types.NamedTuple([typeof_impl(f, context) for f in value], named_tuple)
        return known[key]

    return named_tuple
