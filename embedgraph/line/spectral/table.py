"""A table of vectors in bfloat16, which halves the bytes that a sparse product must fetch.

A bfloat16 is the upper half of a float32. Each uint32 word holds two of them: one from the first
half of the row in its upper bits, and the matching one from the second half in its lower bits.
"""

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import inline, kernel
from embedgraph.compute.memory import aligned_zeros
from embedgraph.compute.simd import Vector

LINE_WORDS = 16  # Rows are whole cache lines.
WIDTH_STEP = 2 * LINE_WORDS
UPPER, HALF_STEP = 0xFFFF0000, 0x8000
LEAST_SQUARED_LENGTH = 1e-76  # Then a row's scale fits a float32.
# Random bits keep their signs and fractions, and get the exponent of numbers from 0.5 to 1.
SIGNS_AND_FRACTIONS, EXPONENTS = 0x807F807F, 0x3F003F00


def blank_table(count: int, width: int) -> np.ndarray:
    """`width` must be a multiple of `WIDTH_STEP`."""
    return aligned_zeros((count, width // 2), np.uint32)


def fill_at_random(table: np.ndarray, key: np.uint64) -> None:
    words = np.random.default_rng(key).bit_generator.random_raw(table.size // 2)
    np.bitwise_and(words.view(np.uint32).reshape(table.shape), SIGNS_AND_FRACTIONS, out=table)
    table |= EXPONENTS


def as_floats(table: np.ndarray, to_unit: bool = False) -> np.ndarray:
    """Some rows as float32, scaled to unit length if asked. Rows of zeros stay so."""
    rows = np.empty((len(table), 2 * table.shape[1]), np.float32)
    _widen(table, to_unit, rows)
    return rows


@inline
def halves(words: Vector) -> tuple[Vector, Vector]:
    return simd.reinterpret(words & UPPER, np.float32), simd.reinterpret(words << 16, np.float32)


@inline
def packed(first: Vector, second: Vector) -> Vector:
    """The words of two vectors of float32, each rounded to the nearest bfloat16."""
    upper = simd.reinterpret(first, np.uint32) + HALF_STEP
    lower = simd.reinterpret(second, np.uint32) + HALF_STEP
    return upper & UPPER | lower >> 16


@inline
def _scale_to_unit(row: np.ndarray) -> None:
    """Squares are summed in float64, since the rows of a small component can be very short."""
    squares = simd.splat(0.0, LINE_WORDS)
    for at in range(0, len(row), LINE_WORDS):
        wide = simd.convert(simd.load(row, at, LINE_WORDS), np.float64)
        squares += wide * wide
    scale = np.float32(1 / np.sqrt(simd.total(squares) + LEAST_SQUARED_LENGTH))
    for at in range(0, len(row), LINE_WORDS):
        simd.store(row, at, simd.load(row, at, LINE_WORDS) * scale)


@kernel
def _widen(table: np.ndarray, to_unit: bool, rows: np.ndarray) -> None:
    words = table.shape[1]
    for row in range(len(table)):
        for at in range(0, words, LINE_WORDS):
            first, second = halves(simd.load(table, (row, at), LINE_WORDS))
            simd.store(rows, (row, at), first)
            simd.store(rows, (row, words + at), second)
        if to_unit:
            _scale_to_unit(rows[row])


@kernel
def narrow(rows: np.ndarray, to_unit: bool, table: np.ndarray) -> None:
    """Overwrite some rows of a table with float32 `rows`, which `to_unit` first scales in place."""
    words = table.shape[1]
    for row in range(len(table)):
        if to_unit:
            _scale_to_unit(rows[row])
        for at in range(0, words, LINE_WORDS):
            first = simd.load(rows, (row, at), LINE_WORDS)
            second = simd.load(rows, (row, words + at), LINE_WORDS)
            simd.store(table, (row, at), packed(first, second))
