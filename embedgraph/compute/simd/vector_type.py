"""numba's view of an LLVM vector, with arithmetic and comparison lane by lane.

The vectors are portable: LLVM splits each into whatever registers the processor has. It handles
only powers of two well, so any other width is held as several equal pieces.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

INT32 = ir.IntType(32)

operation: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic(prefer_literal=True)


class VectorType(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        self.piece_lanes = lanes & -lanes
        self.piece_count = lanes // self.piece_lanes
        self.is_float = isinstance(dtype, types.Float)
        super().__init__(f"Vector({dtype}, {lanes})")

    @property
    def llvm_suffix(self) -> str:
        """How LLVM's overloaded intrinsics spell a piece, such as `v8f64`."""
        return f"v{self.piece_lanes}{'f' if self.is_float else 'i'}{self.dtype.bitwidth}"


@register_model(VectorType)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        piece = ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.piece_lanes)
        super().__init__(manager, kind, ir.ArrayType(piece, kind.piece_count))


def pieces(builder: Any, vector: Any) -> list[Any]:
    return cgutils.unpack_tuple(builder, vector)


def piecewise(builder: Any, emit: Callable[..., Any], *vectors: Any) -> Any:
    matching = zip(*(pieces(builder, vector) for vector in vectors), strict=True)
    return cgutils.pack_array(builder, [emit(*operands) for operands in matching])


def shuffle(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    """The given lanes of two pieces laid end to end."""
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(lanes))(list(lanes)))


def split(builder: Any, vector: Any, lanes: int) -> list[Any]:
    """A vector as pieces of `lanes` lanes, no wider than its own."""
    return [
        shuffle(builder, piece, piece, range(start, start + lanes))
        for piece in pieces(builder, vector)
        for start in range(0, piece.type.count, lanes)
    ]


def broadcast(context: Any, builder: Any, value: Any, given: Any, wanted: VectorType) -> Any:
    """A vector as it is, or a scalar in every lane."""
    if isinstance(given, VectorType):
        return value
    scalar = context.cast(builder, value, given, wanted.dtype)
    first = builder.insert_element(context.get_value_type(wanted).element(None), scalar, INT32(0))
    piece = shuffle(builder, first, first, [0] * wanted.piece_lanes)
    return cgutils.pack_array(builder, [piece] * wanted.piece_count)


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def common_type(*kinds: Any) -> Any:
    """The vector type among some operands, if there is just one."""
    vectors = {kind for kind in kinds if isinstance(kind, VectorType)}
    return vectors.pop() if len(vectors) == 1 else None


def compare(builder: Any, kind: VectorType, symbol: str, left: Any, right: Any) -> Any:
    if kind.is_float:
        return builder.fcmp_ordered(symbol, left, right)
    integer_compare = builder.icmp_signed if kind.dtype.signed else builder.icmp_unsigned
    return integer_compare(symbol, left, right)


def arithmetic(builder: Any, kind: VectorType, instruction: str, left: Any, right: Any) -> Any:
    """An LLVM integer instruction such as `add`, or its twin for floats."""
    if kind.is_float:
        return getattr(builder, f"f{instruction}")(left, right, flags=["contract"])
    if instruction == "lshr" and kind.dtype.signed:
        return builder.ashr(left, right)  # Keeps the sign, as `>>` does on a scalar.
    return getattr(builder, instruction)(left, right)


def _define(function: Any, emit: Callable[..., Any], variant: str) -> None:
    @infer_global(function)
    class Template(AbstractTemplate):
        def generic(self, operands: Any, _keywords: Any) -> Any:
            kind = common_type(*operands)
            if kind is None:
                return None
            result = VectorType(types.boolean, kind.lanes) if emit is compare else kind
            return result(*map(types.unliteral, operands))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = common_type(*signature.args)
        typed_values = zip(values, signature.args, strict=True)
        operands = (broadcast(context, builder, *typed, kind) for typed in typed_values)
        return piecewise(builder, lambda *pair: emit(builder, kind, variant, *pair), *operands)

    lower_builtin(function, VectorType, VectorType)(lower)
    lower_builtin(function, VectorType, types.Number)(lower)
    lower_builtin(function, types.Number, VectorType)(lower)


INSTRUCTIONS = {"add": "add", "sub": "sub", "mul": "mul", "truediv": "div", "and": "and_"}
INSTRUCTIONS |= {"or": "or_", "xor": "xor", "lshift": "shl", "rshift": "lshr"}
COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}

for _name, _instruction in INSTRUCTIONS.items():
    _define(getattr(operator, f"__{_name}__"), arithmetic, _instruction)
    _define(getattr(operator, f"__i{_name}__"), arithmetic, _instruction)
for _name, _symbol in COMPARISONS.items():
    _define(getattr(operator, _name), compare, _symbol)
