"""Numbering names in order of first appearance.

Arrow can do this too, but it waits on memory for each name. This table is fetched ahead, and a slot
holds a short name whole, which makes it several times faster on millions of names.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from embedgraph.compute import simd
from embedgraph.compute.jit import inline, kernel, signed, unsigned
from embedgraph.compute.random import random_bits
from embedgraph.files.arrow import Names, as_arrow, text_buffers, texts_from_buffers

BATCH_ROWS = 2**16
LEAD = 16
# A slot is two words: the key, then the name's number + 1 below its length.
KEY, ENTRY = 0, 1
LONGEST_WHOLE_KEY = 8


def number_names(columns: list[Any]) -> tuple[np.ndarray, Names]:
    """Number some columns' texts row by row. Returns (rows, columns) uint32, and the names."""
    rows, width = len(columns[0]), len(columns)
    numbers = np.empty(rows * width, np.uint32)
    slots, count = np.zeros((1, 2), np.uint64), 0
    offsets, letters = np.zeros(1, np.int64), np.zeros(0, np.uint8)
    for start in range(0, rows, BATCH_ROWS):
        bounds, data = _interleaved([column[start : start + BATCH_ROWS] for column in columns])
        most = count + len(bounds)
        if 3 * most > 2 * len(slots):
            old, slots = slots, np.zeros((1 << (2 * most).bit_length(), 2), np.uint64)
            _move_slots(old, slots)
        offsets = _with_room(offsets, most)
        letters = _with_room(letters, offsets[count] + len(data))
        keys, into = np.zeros(len(bounds) + LEAD, np.uint64), numbers[start * width :]
        count = _number(bounds, data, keys, slots, offsets, letters, count, into)
    names = texts_from_buffers(offsets[: count + 1].copy(), letters[: offsets[count]].copy())
    return numbers.reshape(rows, width), names


def _with_room(array: np.ndarray, length: int) -> np.ndarray:
    return array if len(array) >= length else np.r_[array, np.zeros(length, array.dtype)]


def _interleaved(columns: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """The buffers of the texts row by row, with room to read a word past the end."""
    joined = pa.concat_arrays([chunk for column in columns for chunk in column.chunks])
    order = np.arange(len(joined), dtype=np.int32).reshape(len(columns), -1).T
    bounds, data = text_buffers(joined.take(as_arrow(order)))
    return bounds.astype(np.int64), np.r_[data[: bounds[-1]], np.zeros(8, np.uint8)]


@inline
def _word(data: np.ndarray, start: int, length: int) -> Any:
    """Up to 8 bytes as one number."""
    wide = simd.convert(simd.load(data, start, 8), np.uint64) << simd.lane_numbers(np.uint64, 8) * 8
    return simd.total(wide) & (~unsigned(0) >> unsigned(64 - 8 * min(length, 8)))


@inline
def _home(key: Any, slots: np.ndarray) -> Any:
    return random_bits(key, 0) & unsigned(len(slots) - 1)


@kernel
def _move_slots(old: np.ndarray, slots: np.ndarray) -> None:
    for index in range(len(old)):
        if old[index, ENTRY]:
            slot = _home(old[index, KEY], slots)
            while slots[slot, ENTRY]:
                slot = (slot + unsigned(1)) & unsigned(len(slots) - 1)
            slots[slot, KEY], slots[slot, ENTRY] = old[index, KEY], old[index, ENTRY]


@inline
def _same(data: np.ndarray, start: int, letters: np.ndarray, known: int, length: int) -> bool:
    for at in range(0, length, 8):
        if _word(data, start + at, length - at) != _word(letters, known + at, length - at):
            return False
    return True


@kernel
def _number(
    bounds: np.ndarray,
    data: np.ndarray,
    keys: np.ndarray,
    slots: np.ndarray,
    offsets: np.ndarray,
    letters: np.ndarray,
    count: int,
    numbers: np.ndarray,
) -> int:
    """Number a batch of texts, adding new ones to `offsets` and `letters`. Returns their count."""
    for index in range(len(bounds) - 1):
        key, stop = unsigned(0), bounds[index + 1]
        for at in range(bounds[index], stop, 8):
            key = random_bits(key, 0) ^ _word(data, at, stop - at)  # Zero mixes to zero.
        keys[index] = key
    for index in range(len(bounds) - 1):
        simd.prefetch(slots, _home(keys[index + LEAD], slots))
        start, length = bounds[index], bounds[index + 1] - bounds[index]
        if length > LONGEST_WHOLE_KEY:
            soon = signed(np.uint32(slots[_home(keys[index + LEAD // 2], slots), ENTRY]))
            simd.prefetch(offsets, soon)
            soon = signed(np.uint32(slots[_home(keys[index + LEAD // 4], slots), ENTRY]))
            simd.prefetch(letters, offsets[soon] - length)
        slot = _home(keys[index], slots)
        while slots[slot, ENTRY]:
            entry = signed(slots[slot, ENTRY])
            if slots[slot, KEY] == keys[index] and entry >> 32 == length:
                known = (entry & 0xFFFFFFFF) - 1
                if length <= LONGEST_WHOLE_KEY or _same(
                    data, start, letters, offsets[known], length
                ):
                    break
            slot = (slot + unsigned(1)) & unsigned(len(slots) - 1)
        else:
            for at in range(length):
                letters[offsets[count] + at] = data[start + at]
            offsets[count + 1] = offsets[count] + length
            count += 1
            slots[slot, KEY], slots[slot, ENTRY] = keys[index], length << 32 | count
        numbers[index] = np.uint32(slots[slot, ENTRY]) - 1
    return count
