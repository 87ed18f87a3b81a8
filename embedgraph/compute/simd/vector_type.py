"""The numba type of a vector, its operators, and helpers that emit LLVM code for vectors.

Vectors are portable, because LLVM splits them into whatever registers the processor has. LLVM does
that well only when the number of lanes is a power of two. So a vector is stored as an array of
equal *pieces*, each an LLVM vector whose number of lanes is a power of two: 24 lanes are three
pieces of 8, and 32 lanes are a single piece.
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

# Declares a function that kernels can call. At compile time, numba passes the function the types of
# its arguments, and it returns its signature and a code generator, called `emit` by convention.
operation: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic(prefer_literal=True)


class VectorType(types.Type):
    """The numba type of a vector with a given dtype and number of lanes."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype = dtype
        self.lanes = lanes
        self.piece_lanes = lanes & -lanes  # The greatest power of two that divides `lanes`.
        self.piece_count = lanes // self.piece_lanes
        self.is_float = isinstance(dtype, types.Float)
        super().__init__(f"Vector({dtype}, {lanes})")

    @property
    def llvm_suffix(self) -> str:
        """Return the type of one piece as the names of LLVM intrinsics spell it, like `v8f64`."""
        return f"v{self.piece_lanes}{'f' if self.is_float else 'i'}{self.dtype.bitwidth}"


@register_model(VectorType)
class VectorModel(models.PrimitiveModel):
    """Tells numba to represent a vector as an LLVM array of pieces."""

    def __init__(self, manager: Any, kind: VectorType) -> None:
        piece = ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.piece_lanes)
        super().__init__(manager, kind, ir.ArrayType(piece, kind.piece_count))


def pieces(builder: Any, vector: Any) -> list[Any]:
    """Unpack a vector into a list of its pieces."""
    return cgutils.unpack_tuple(builder, vector)


def piecewise(builder: Any, emit: Callable[..., Any], *vectors: Any) -> Any:
    """Apply `emit` to the corresponding pieces of some vectors, and pack the results as one."""
    matching = zip(*(pieces(builder, vector) for vector in vectors), strict=True)
    return cgutils.pack_array(builder, [emit(*operands) for operands in matching])


def shuffle(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    """Emit a piece made of the given lanes of `first` and `second`, numbered consecutively."""
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(lanes))(list(lanes)))


def split(builder: Any, vector: Any, lanes: int) -> list[Any]:
    """Split a vector into pieces of `lanes` lanes, which must divide the size of its own pieces."""
    return [
        shuffle(builder, piece, piece, range(start, start + lanes))
        for piece in pieces(builder, vector)
        for start in range(0, piece.type.count, lanes)
    ]


def broadcast(context: Any, builder: Any, value: Any, given: Any, wanted: VectorType) -> Any:
    """Convert a scalar and copy it to every lane of type `wanted`. Return a vector unchanged."""
    if isinstance(given, VectorType):
        return value
    scalar = context.cast(builder, value, given, wanted.dtype)
    first = builder.insert_element(context.get_value_type(wanted).element(None), scalar, INT32(0))
    piece = shuffle(builder, first, first, [0] * wanted.piece_lanes)
    return cgutils.pack_array(builder, [piece] * wanted.piece_count)


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Emit a call to the LLVM intrinsic or C function `name`, whose return type is `result`."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def common_type(*kinds: Any) -> Any:
    """Return the vector type among `kinds`, or None if there is none or they have several."""
    vectors = {kind for kind in kinds if isinstance(kind, VectorType)}
    return vectors.pop() if len(vectors) == 1 else None


def compare(builder: Any, kind: VectorType, symbol: str, left: Any, right: Any) -> Any:
    """Emit a comparison of two pieces, such as `<`. It is false in any lane that holds a NaN."""
    if kind.is_float:
        return builder.fcmp_ordered(symbol, left, right)
    integer_compare = builder.icmp_signed if kind.dtype.signed else builder.icmp_unsigned
    return integer_compare(symbol, left, right)


def arithmetic(builder: Any, kind: VectorType, instruction: str, left: Any, right: Any) -> Any:
    """Emit an instruction such as `add` on two pieces, in the form that suits their dtype."""
    if kind.is_float:
        return getattr(builder, f"f{instruction}")(left, right, flags=["contract"])
    if instruction == "lshr" and kind.dtype.signed:
        return builder.ashr(left, right)  # Keeps the sign, as `>>` does on a scalar.
    return getattr(builder, instruction)(left, right)


def _define(function: Any, emit: Callable[..., Any], variant: str) -> None:
    """Define a Python operator for two vectors, and for a vector and a scalar in either order.

    `emit` is `arithmetic` or `compare`, and `variant` is the instruction or symbol to pass to it.
    """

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


# The keys name functions in the `operator` module.
INSTRUCTIONS = {"add": "add", "sub": "sub", "mul": "mul", "truediv": "div", "and": "and_"}
INSTRUCTIONS |= {"or": "or_", "xor": "xor", "lshift": "shl", "rshift": "lshr"}
COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}

for _name, _instruction in INSTRUCTIONS.items():
    _define(getattr(operator, f"__{_name}__"), arithmetic, _instruction)
    _define(getattr(operator, f"__i{_name}__"), arithmetic, _instruction)
for _name, _symbol in COMPARISONS.items():
    _define(getattr(operator, _name), compare, _symbol)
