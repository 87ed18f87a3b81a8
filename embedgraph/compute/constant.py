"""Kernel arguments that are fixed at compile time."""

from typing import Any, TypeVar

from numba import types
from numba.extending import typeof_impl

Fields = TypeVar("Fields", bound=type)


class Constant(int):
    """A number or switch that the compiler may rely on: each value compiles its own kernel."""


@typeof_impl.register(Constant)
def _type_of_constant(value: Constant, _context: Any) -> Any:
    return types.IntegerLiteral(int(value))


def holds_constants(named_tuple: Fields) -> Fields:
    """Keep a named tuple's `Constant` fields constant, where numba would make them plain."""

    @typeof_impl.register(named_tuple)
    def _type_of_fields(value: Any, context: Any) -> Any:
        return types.NamedTuple([typeof_impl(field, context) for field in value], named_tuple)

    return named_tuple
