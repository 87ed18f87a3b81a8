"""Every vector operation and operator, against numpy.

Compiling takes nearly all the time, so each kernel here applies several operations to one vector.
"""

import ast
import ctypes
import mmap
import operator
from pathlib import Path

import numba
import numpy as np
import pytest
from numba import types
from numba.core.errors import TypingError
from numba.cpython.unsafe.tuple import tuple_setitem
from numpy.testing import assert_array_equal

from embedgraph.compute import simd
from embedgraph.compute.constant import Constant
from embedgraph.compute.jit import OPTIONS
from embedgraph.compute.simd.vector_type import COMPARISONS, INSTRUCTIONS, operation

pytestmark = pytest.mark.filterwarnings("ignore:(overflow|invalid value|divide by):RuntimeWarning")

UNPACKED = simd.UNPACKED  # A global is known at compile time, and an attribute is not.

# Like `@kernel`, but without the disk cache, which does not notice edits to this file.
uncached_kernel = numba.njit(**OPTIONS)

# The lane counts at which each dtype is tested: below, at and past the width of a register, and
# some that are not powers of two. The floats include every lane count that training gives a row.
LANE_COUNTS = {
    "float32": [1, 4, 8, 16, 24, 32, 40, 48, 56, 64],
    "float64": [1, 2, 4, 8, 12, 16, 20, 24, 32, 64],
    "int8": [3, 128],
    "uint8": [8, 24, 32, 64],
    "int16": [8, 16, 24],
    "uint16": [1, 48],
    "int32": [1, 8, 16, 24, 64],
    "uint32": [4, 8, 16, 32],
    "int64": [1, 8, 24],
    "uint64": [1, 4, 12, 16],
}
DTYPES = list(LANE_COUNTS)
VECTORS = [(dtype, lanes) for dtype in DTYPES for lanes in LANE_COUNTS[dtype]]
FLOAT_VECTORS = [(dtype, lanes) for dtype, lanes in VECTORS if "float" in dtype]
INTEGER_VECTORS = [(dtype, lanes) for dtype, lanes in VECTORS if "int" in dtype]
POWER_OF_TWO_VECTORS = [(dtype, lanes) for dtype, lanes in VECTORS if lanes.bit_count() == 1]

ARITHMETIC = ["add", "sub", "mul"]
BITWISE = ["and", "or", "xor"]
SHIFTS = ["lshift", "rshift"]
RELATIONS = ["lt", "le", "gt", "ge", "eq"]


def extreme_values(dtype):
    """The values of a dtype that are most likely to be handled wrongly."""
    if "int" in dtype:
        limits = np.iinfo(dtype)
        middle = limits.max // 2  # Above this, an unsigned value has its highest bit set.
        values = [limits.min, limits.min + 1, 0, 1, middle, middle + 1, limits.max - 1, limits.max]
        return np.array([*values, -1 if limits.min else 2], dtype)
    limits = np.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.tiny, 0.5, 1, 1.5, 2.5, limits.max, np.inf]
    return np.array([*sizes, *np.negative(sizes), np.nan], dtype)


def random_values(rng, dtype, shape):
    """Integers from the whole range of a dtype, or floats of moderate size."""
    if "int" in dtype:
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    return rng.normal(scale=100, size=shape).astype(dtype)


def summable_values(rng, dtype, shape):
    """Values whose sums and products do not depend on the order of operations."""
    if "int" in dtype:
        return random_values(rng, dtype, shape)
    return rng.integers(-100, 100, shape).astype(dtype)


def operands(rng, dtype, lanes):
    """Two (n, lanes) arrays that hold every pair of extreme values, and some random pairs."""
    extremes = extreme_values(dtype)
    pairs = random_values(rng, dtype, (2, (len(extremes) ** 2 // lanes + 8) * lanes))
    pairs[:, : len(extremes) ** 2] = np.reshape(np.meshgrid(extremes, extremes), (2, -1))
    return np.ascontiguousarray(rng.permutation(pairs, axis=1)).reshape(2, -1, lanes)


def apply(name, left, right):
    """The result of the Python operator with this name, such as `add`."""
    return getattr(operator, f"__{name}__")(left, right)


def as_bits(mask):
    """A boolean array as an int64 whose lowest bit is the first element."""
    return int((mask.astype(np.int64) << np.arange(len(mask))).sum())


def assert_identical(found, expected):
    """Check that two arrays have the same dtype and bits. Any NaN matches any other."""
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.dtype == expected.dtype
    # Comparing the bytes first is far quicker than numpy's assertions.
    if found.tobytes() != expected.tobytes():
        assert_array_equal(found, expected)
        assert_array_equal(np.signbit(found[found == 0]), np.signbit(expected[found == 0]))


def test_every_exported_name_is_tested():
    files = Path(__file__), Path(__file__).with_name("test_words.py")
    nodes = ast.walk(ast.parse("".join(file.read_text() for file in files)))
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    used = {node.attr for node in attributes if ast.unparse(node.value) == "simd"}
    # An alias for annotations and two facts about the processor, which have no behaviour.
    assert set(simd.__all__) - used == {"Vector", "FASTEST_BYTES", "REGISTER_WORDS"}


def test_every_operator_is_tested():
    assert set(INSTRUCTIONS) == {*ARITHMETIC, "truediv", *BITWISE, *SHIFTS}
    assert set(COMPARISONS) == set(RELATIONS)


@uncached_kernel
def _common_operations(left, right, lanes, out):
    x, y = simd.load(left, 0, lanes), simd.load(right, 0, lanes)
    numbers = simd.lane_numbers(left.dtype.type, lanes)
    results = x + y, x - y, x * y, simd.minimum(x, y), simd.maximum(x, y), numbers
    for row, result in enumerate((*results, simd.splat(left[0], lanes))):
        simd.store(out, row, result)
    for row, mask in enumerate((x < y, x <= y, x > y, x >= y, x == y)):
        simd.store(out, 7 + row, simd.where(mask, x, numbers))
    return simd.total(x), simd.greatest(x)


@pytest.mark.parametrize(("dtype", "lanes"), VECTORS)
def test_operations_common_to_all_dtypes_match_numpy(dtype, lanes, rng):
    out = np.zeros((13, lanes), dtype)
    numbers = np.arange(lanes, dtype=dtype)
    for x, y in zip(*operands(rng, dtype, lanes), strict=True):
        _common_operations(x, y, Constant(lanes), out)
        expected = [apply(name, x, y) for name in ARITHMETIC]
        # Unlike numpy's minimum and maximum, these return `y` if either operand is NaN.
        expected += [np.where(x < y, x, y), np.where(x > y, x, y), numbers, np.full(lanes, x[0])]
        expected += [np.where(apply(name, x, y), x, numbers) for name in RELATIONS]
        assert_identical(out[:-1], expected)
    assert not out[-1].any()  # No store ran past the end of its vector.


@pytest.mark.parametrize(("dtype", "lanes"), VECTORS)
def test_total_and_greatest_use_every_lane(dtype, lanes, rng):
    out = np.zeros((12, lanes), dtype)
    values = summable_values(rng, dtype, lanes)
    for shift in range(lanes):
        x = np.roll(values, shift)
        assert _common_operations(x, x, Constant(lanes), out) == (x.sum(dtype=dtype), x.max())
    for extreme in extreme_values(dtype):
        x = np.zeros(lanes, dtype)
        x[rng.integers(lanes)] = extreme
        assert_array_equal(_common_operations(x, x, Constant(lanes), out)[0], extreme)
        x[:] = extreme
        assert_array_equal(_common_operations(x, x, Constant(lanes), out)[1], extreme)


@uncached_kernel
def _float_operations(left, right, addend, lanes, out, leading):
    x, y, z = simd.load(left, 0, lanes), simd.load(right, 0, lanes), simd.load(addend, 0, lanes)
    results = x / y, simd.sqrt(x), simd.rint(x), simd.add_word_products(z, x, y, UNPACKED)
    for row, result in enumerate((*results, simd.multiply_add(x, y, z))):
        simd.store(out, row, result)
    simd.store(leading, 0, simd.leading_bits(x))


def float_operations(x, y, z):
    """The float results of `_float_operations`, and the leading bits of `x`."""
    out = np.empty((5, len(x)), x.dtype)
    leading = np.empty(len(x), np.int32)
    _float_operations(x, y, z, Constant(len(x)), out, leading)
    return out, leading


@pytest.mark.parametrize(("dtype", "lanes"), FLOAT_VECTORS)
def test_float_operations_match_numpy(dtype, lanes, rng):
    for x, y in zip(*operands(rng, dtype, lanes), strict=True):
        out, _ = float_operations(x, y, np.full(lanes, -0.0, dtype))  # Adding -0 changes nothing.
        assert_identical(out, [x / y, np.sqrt(x), np.rint(x), x * y, x * y])
    x, y, z = summable_values(rng, dtype, (3, lanes))
    assert_identical(float_operations(x, y, z)[0][-1], x * y + z)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_multiply_add_rounds_alike_at_every_lane_count(dtype):
    epsilon = np.finfo(dtype).eps
    results = set()
    for lanes in LANE_COUNTS[dtype]:
        ones = np.ones(lanes, dtype)
        results.update(float_operations(ones + epsilon, ones - epsilon, -ones)[0][-1])
    assert results in ({-(epsilon**2)}, {0})  # With a fused instruction, or without one.


@pytest.mark.parametrize(("dtype", "lanes"), FLOAT_VECTORS)
def test_leading_bits_match_numpy(dtype, lanes, rng):
    width = np.finfo(dtype).bits
    for x in operands(rng, dtype, lanes)[0]:
        _, leading = float_operations(x, x, x)
        assert_identical(leading, (x.view(f"int{width}") >> width - 32).astype(np.int32))


@uncached_kernel
def _integer_operations(left, right, shifts, lanes, out):
    x, y, by = simd.load(left, 0, lanes), simd.load(right, 0, lanes), simd.load(shifts, 0, lanes)
    for row, result in enumerate((x & y, x | y, x ^ y, x << by, x >> by)):
        simd.store(out, row, result)


@pytest.mark.parametrize(("dtype", "lanes"), INTEGER_VECTORS)
def test_integer_operators_match_numpy(dtype, lanes, rng):
    out = np.empty((5, lanes), dtype)
    width = np.iinfo(dtype).bits
    for x, y in zip(*operands(rng, dtype, lanes), strict=True):
        for by in np.array(
            [[0] * lanes, [width - 1] * lanes, rng.integers(0, width, lanes)], dtype
        ):
            _integer_operations(x, y, by, Constant(lanes), out)
            assert_identical(out[:3], [apply(name, x, y) for name in BITWISE])
            assert_identical(out[3:], [apply(name, x, by) for name in SHIFTS])


@uncached_kernel
def _with_scalar(values, scalar, lanes, out):
    x = simd.load(values, 0, lanes)
    below, above = x < scalar, scalar < x
    results = x - scalar, scalar - x, x * 3, simd.minimum(x, scalar), simd.maximum(scalar, x)
    choices = simd.where(below, scalar, x), simd.where(above, x, scalar)
    for row, result in enumerate((*results, *choices, simd.where(below, values[0], 7))):
        simd.store(out, row, result)


@pytest.mark.parametrize(
    ("dtype", "lanes", "scalar"),
    [
        ("float32", 24, 0.1),
        ("float64", 1, -3),
        ("uint8", 32, 200),
        ("int32", 8, -5),
        ("uint32", 16, 2**40 + 9),
        ("int64", 12, np.int8(-5)),
    ],
)
def test_a_scalar_operand_takes_the_dtype_of_the_vector(dtype, lanes, scalar, rng):
    out = np.empty((8, lanes), dtype)
    y = np.array(scalar).astype(dtype)
    for x in operands(rng, dtype, lanes)[0]:
        _with_scalar(x, scalar, Constant(lanes), out)
        expected = [x - y, y - x, x * 3, np.where(x < y, x, y), np.where(y > x, y, x)]
        expected += [np.where(x < y, y, x), np.where(y < x, x, y), np.where(x < y, x[0], 7)]
        assert_identical(out, expected)


@uncached_kernel
def _in_place_on_floats(rows, lanes):
    a = b = c = d = x = simd.load(rows, 0, lanes)
    y = simd.load(rows, 1, lanes)
    a += y
    b -= y
    c *= y
    d /= y
    for row, result in enumerate((x, a, b, c, d)):
        simd.store(rows, row, result)


@uncached_kernel
def _in_place_on_integers(rows, lanes):
    a = b = c = d = e = f = g = h = x = simd.load(rows, 0, lanes)
    y = simd.load(rows, 1, lanes)
    a += y
    b -= y
    c *= y
    d &= y
    e |= y
    f ^= y
    g <<= y
    h >>= y
    for row, result in enumerate((x, a, b, c, d, e, f, g, h)):
        simd.store(rows, row, result)


@pytest.mark.parametrize(
    ("dtype", "lanes"), [("float32", 24), ("float64", 4), ("int32", 24), ("uint64", 8)]
)
def test_in_place_operators_match_numpy_and_leave_copies_alone(dtype, lanes, rng):
    if "int" in dtype:
        update, names = _in_place_on_integers, [*ARITHMETIC, *BITWISE, *SHIFTS]
    else:
        update, names = _in_place_on_floats, [*ARITHMETIC, "truediv"]
    rows = random_values(rng, dtype, (1 + len(names), lanes))
    rows[1] = rng.integers(1, 32, lanes)
    expected = np.array([rows[0], *(apply(name, rows[0], rows[1]) for name in names)])
    update(rows, Constant(lanes))
    assert_identical(rows, expected)


@uncached_kernel
def _masks_as_bits(left, right, lanes):
    x, y = simd.load(left, 0, lanes) > 0, simd.load(right, 0, lanes) > 0
    either = x
    either |= y
    return simd.bits(x), simd.bits(x & y), simd.bits(either), simd.bits(x ^ y)


@pytest.mark.parametrize(
    ("dtype", "lanes"),
    [
        *[("float32", lanes) for lanes in (1, 8, 16, 24, 32, 64)],
        *[("float64", lanes) for lanes in (4, 8, 20)],
        *[("uint8", lanes) for lanes in (32, 63, 64)],
        ("int16", 48),
        ("int32", 16),
        ("uint32", 32),
        ("int64", 8),
    ],
)
def test_masks_combine_and_become_bits(dtype, lanes, rng):
    masks = [*np.eye(lanes, dtype=bool), np.zeros(lanes, bool), np.ones(lanes, bool)]
    for x in [*masks, *(rng.random((8, lanes)) < 0.5)]:
        y = rng.random(lanes) < 0.5
        expected = as_bits(x), *(as_bits(apply(name, x, y)) for name in BITWISE)
        assert _masks_as_bits(x.astype(dtype), y.astype(dtype), Constant(lanes)) == expected


@uncached_kernel
def _scan_bits(number):
    return simd.bit_count(number), simd.lowest_bit(number) if number else -1


def test_bit_count_and_lowest_bit_match_numpy(rng):
    assert _scan_bits(0) == (0, -1)
    for position in range(64):
        for number in np.array([1, -1, rng.integers(2**63) | 1]) << position:
            assert _scan_bits(number) == (np.bitwise_count(number.view(np.uint64)), position)


@uncached_kernel
def _load_first_and_shift(values, index, count, lanes, below, out):
    loaded = simd.load_first(values, index, count, lanes)
    simd.store(out, 0, loaded)
    simd.store(out, 1, simd.shifted_up(loaded, simd.load(below, 0, lanes)))


def load_first(values, index, count, lanes):
    """The result of `simd.load_first`, as an array."""
    out = np.ones((2, lanes), values.dtype)
    _load_first_and_shift(values, index, count, Constant(lanes), out[1].copy(), out)
    return out[0]


@pytest.fixture
def guarded_page():
    """A page of bytes that is followed by a page that crashes the process if it is read."""
    memory = np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), np.uint8)
    guard = ctypes.c_void_p(memory.ctypes.data + mmap.PAGESIZE)
    no_access = 0
    assert ctypes.CDLL(None).mprotect(guard, ctypes.c_size_t(mmap.PAGESIZE), no_access) == 0
    return memory[: mmap.PAGESIZE]


@pytest.mark.parametrize(("dtype", "lanes"), POWER_OF_TWO_VECTORS)
def test_load_first_reads_only_count_elements(dtype, lanes, guarded_page, rng):
    values = guarded_page.view(dtype)
    values[:] = random_values(rng, dtype, len(values))
    for count in range(lanes + 1):
        for start in (1, len(values) - count):
            expected = np.pad(values[start : start + count], (0, lanes - count))
            assert_identical(load_first(values, start, count, lanes), expected)


@pytest.mark.parametrize(("dtype", "lanes"), POWER_OF_TWO_VECTORS)
def test_load_first_takes_any_count(dtype, lanes, rng):
    values = operands(rng, dtype, lanes)[0, 0]
    for count in (lanes + 1, 2**31 - 1, 2**31, 2**32, 2**63 - 1):
        assert_identical(load_first(values, 0, count, lanes), values)
    for count in (-1, 1 - 2**32, -(2**63)):
        assert_identical(load_first(values, 0, count, lanes), np.zeros(lanes, dtype))


@pytest.mark.parametrize(("dtype", "lanes"), POWER_OF_TWO_VECTORS)
def test_shifted_up_matches_numpy(dtype, lanes, rng):
    out = np.empty((2, lanes), dtype)
    for x, below in zip(*operands(rng, dtype, lanes), strict=True):
        _load_first_and_shift(x, 0, lanes, Constant(lanes), below, out)
        assert_identical(out[1], np.append(below[-1], x[:-1]))


@uncached_kernel
def _copy_vector(source, index, target):
    simd.store(target, index, simd.load(source, index, 12))
    simd.prefetch(source, index)
    simd.prefetch_to_write(target, index)
    return simd.total(simd.load_first(source, index, 3, 4))


@pytest.mark.parametrize(
    "index",
    [1, np.uint64(1), (1, 2), (0, 3, 49), (np.uint32(1), np.int8(2), np.uint8(37))],
    ids=str,
)
def test_an_index_names_an_element_and_omitted_axes_are_zero(index, rng):
    source = summable_values(rng, "float32", (2, 4, 50))
    target, expected = np.zeros((2, *source.shape), np.float32)
    start = np.ravel_multi_index([*map(int, np.atleast_1d(index)), 0, 0][:3], source.shape)
    expected.flat[start : start + 12] = source.flat[start : start + 12]
    assert _copy_vector(source, index, target) == source.flat[start : start + 3].sum()
    assert_identical(target, expected)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        pytest.param(np.zeros(24)[::2], np.zeros(12), id="not contiguous"),
        pytest.param(np.zeros(12), np.zeros(12, np.float32), id="another dtype"),
    ],
)
def test_unsuitable_arrays_do_not_compile(source, target):
    with pytest.raises((AssertionError, TypingError)):
        _copy_vector(source, 0, target)


@uncached_kernel
def _prefetch_both_ways(values, to_read, to_write):
    simd.prefetch(values, to_read)
    simd.prefetch_to_write(values, to_write)


def test_prefetches_take_any_index_and_change_nothing(guarded_page):
    for index in (0, len(guarded_page), -1, 2**60, -(2**60)):
        _prefetch_both_ways(guarded_page, index, index)
    assert not guarded_page.any()
    # A prefetch has no result, so only the compiled code shows that it is there.
    (code,) = _prefetch_both_ways.inspect_llvm().values()
    calls = [line for line in code.splitlines() if "call void @llvm.prefetch" in line]
    assert [call.split(", ")[1] for call in calls[:2]] == ["i32 0", "i32 1"]  # Read, then write.


@uncached_kernel
def _row_with_width(matrix, width, row, out):
    declared = simd.with_width(matrix, width)
    simd.store(out, 0, simd.load(declared, row, 8))
    declared[row, 1] = -1
    return declared.shape


@pytest.mark.parametrize("width", [24, Constant(24)], ids=["variable", "constant"])
def test_with_width_is_a_view_of_the_same_matrix(width, rng):
    matrix = rng.random((5, 24))
    expected = matrix.copy()
    out = np.empty(8)
    assert _row_with_width(matrix, width, 3, out) == (5, 24)
    assert_identical(out, expected[3, :8])
    expected[3, 1] = -1
    assert_identical(matrix, expected)


def test_with_width_relies_on_the_width_that_it_is_given(rng):
    assert _row_with_width(rng.random((5, 30)), Constant(24), 0, np.empty(8)) == (5, 24)


@uncached_kernel
def _gather(table, indexes, lanes, out):
    simd.store(out, 0, simd.gather(table, simd.load(indexes, 0, lanes)))


@pytest.mark.parametrize(
    ("dtype", "index_dtype", "lanes"),
    [
        *[("float32", "uint32", lanes) for lanes in (1, 8, 24, 32, 64)],
        ("float64", "uint64", 4),
        ("uint8", "uint64", 8),
        ("int16", "uint16", 12),
        ("int32", "uint8", 8),
        ("uint32", "uint32", 16),
        ("uint64", "uint64", 16),
    ],
)
def test_gather_matches_numpy(dtype, index_dtype, lanes, rng):
    table = random_values(rng, dtype, (16, 16))
    out = np.empty(lanes, dtype)
    for indexes in np.resize(rng.permutation(256).astype(index_dtype), (256 // lanes + 1, lanes)):
        _gather(table, indexes, Constant(lanes), out)
        assert_identical(out, table.ravel()[indexes])


@uncached_kernel
def _convert_to_every_dtype(values, lanes, outs):
    x = simd.load(values, 0, lanes)
    simd.store(outs[0], 0, simd.convert(x, np.float32))
    simd.store(outs[1], 0, simd.convert(x, np.float64))
    simd.store(outs[2], 0, simd.convert(x, np.int8))
    simd.store(outs[3], 0, simd.convert(x, np.uint8))
    simd.store(outs[4], 0, simd.convert(x, np.int16))
    simd.store(outs[5], 0, simd.convert(x, np.uint16))
    simd.store(outs[6], 0, simd.convert(x, np.int32))
    simd.store(outs[7], 0, simd.convert(x, np.uint32))
    simd.store(outs[8], 0, simd.convert(x, np.int64))
    simd.store(outs[9], 0, simd.convert(x, np.uint64))


@pytest.mark.parametrize(
    ("dtype", "lanes"),
    [
        *[(dtype, 8) for dtype in DTYPES],
        *[("float32", lanes) for lanes in (1, 24, 32)],
        *[("float64", lanes) for lanes in (4, 20)],
        ("uint8", 64),
        ("int32", 16),
        ("uint64", 16),
    ],
)
def test_convert_matches_numpy(dtype, lanes, rng):
    values = np.append(extreme_values(dtype), random_values(rng, dtype, 64))
    if "float" in dtype:
        # The floats at either end of the range of each integer dtype.
        powers = np.array([2.0**bits for bits in (7, 8, 15, 16, 31, 32, 63, 64)], dtype)
        values = np.concatenate([values, -powers, powers, np.nextafter(powers, 0)])
    outs = tuple(np.empty(lanes, target) for target in DTYPES)
    for x in np.resize(values, (len(values) // lanes + 1, lanes)):
        _convert_to_every_dtype(x, Constant(lanes), outs)
        for target, out in zip(DTYPES, outs, strict=True):
            fits = np.ones(lanes, bool)
            if "float" in dtype and "int" in target:  # Any other float has no defined result.
                limits = np.iinfo(target)
                fits = (np.trunc(x) >= limits.min) & (x < float(limits.max + 1))
            assert_identical(out[fits], x[fits].astype(target))


@uncached_kernel
def _reinterpret(values, lanes, out):
    simd.store(out, 0, simd.reinterpret(simd.load(values, 0, lanes), out.dtype.type))


@pytest.mark.parametrize(
    ("dtype", "lanes", "target"),
    [
        ("uint8", 8, "uint64"),
        ("uint8", 64, "float32"),
        ("int16", 16, "int32"),
        ("int32", 8, "int16"),
        ("int32", 16, "float32"),
        ("uint32", 32, "int8"),
        ("float32", 24, "float64"),
        ("float64", 1, "uint16"),
        ("float64", 12, "uint32"),
        ("int64", 8, "float64"),
    ],
)
def test_reinterpret_matches_numpy(dtype, lanes, target, rng):
    for x in operands(rng, dtype, lanes)[0]:
        _reinterpret(x, Constant(lanes), out := np.zeros_like(x.view(target)))
        assert out.tobytes() == x.tobytes()


@uncached_kernel
def _add_products(sums, sum_lanes, left, right, lanes):
    x, y = simd.load(left, 0, lanes), simd.load(right, 0, lanes)
    simd.store(sums, 0, simd.add_products(simd.load(sums, 0, sum_lanes), x, y))


@pytest.mark.parametrize(
    ("dtype", "sum_lanes", "lanes"),
    [
        *[("float32", 8, lanes) for lanes in (8, 16, 24, 32, 56, 64)],
        *[("float64", 4, lanes) for lanes in (4, 8, 20, 24)],
        ("float64", 1, 1),
        ("int32", 16, 48),
        ("uint64", 1, 3),
    ],
)
def test_add_products_matches_numpy(dtype, sum_lanes, lanes, rng):
    sums = summable_values(rng, dtype, sum_lanes)
    x, y = summable_values(rng, dtype, (2, lanes))
    expected = sums + (x * y).reshape(-1, sum_lanes).sum(axis=0, dtype=dtype)
    _add_products(sums, Constant(sum_lanes), x, y, Constant(lanes))
    assert_identical(sums, expected)


@operation
def _one_copy_per_lane(_, vector):
    """A tuple of copies of a vector. numba has no way to build a tuple of a `Constant` length."""
    copies = types.UniTuple(vector, vector.lanes)

    def emit(context, builder, _signature, values):
        return context.make_tuple(builder, copies, [values[0]] * vector.lanes)

    return copies(vector), emit


@uncached_kernel
def _row_totals(matrix, lanes, out):
    rows = _one_copy_per_lane(simd.load(matrix, 0, lanes))
    for row in range(1, lanes):
        rows = tuple_setitem(rows, row, simd.load(matrix, row, lanes))
    simd.store(out, 0, simd.totals(rows))


@pytest.mark.parametrize(
    ("dtype", "lanes"),
    [
        *[("float32", lanes) for lanes in (1, 4, 8, 16)],
        *[("float64", lanes) for lanes in (2, 4, 8)],
        ("uint8", 32),
        ("int32", 8),
    ],
)
def test_totals_match_numpy(dtype, lanes, rng):
    matrix = summable_values(rng, dtype, (lanes, lanes))
    matrix[0, -1] = extreme_values(dtype)[-1]  # A NaN must reach the total of its own row only.
    _row_totals(matrix, Constant(lanes), out := np.empty(lanes, dtype))
    assert_identical(out, matrix.sum(axis=1, dtype=dtype))
