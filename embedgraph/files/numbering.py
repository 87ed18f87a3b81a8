"""Numbering names in order of first appearance, with a hash table.

Arrow can do this too, but it waits for a cache miss on each name. This table prefetches its slots,
and a slot alone identifies a name of usual length, which makes it several times faster on millions
of names.
"""

from typing import Any

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import inline, kernel, signed, unsigned
from embedgraph.compute.memory import aligned_zeros
from embedgraph.compute.random import random_bits
from embedgraph.files.arrow import Names, text_buffers, texts_from_buffers

BATCH_ROWS = 2**15
PREFETCH_DISTANCE = 32  # A name's slot is prefetched this many names before it is needed.
# A slot holds four 64-bit words:
#   HASH    the hash of the name
#   ENTRY   its length in the upper half, and its number + 1 in the lower half; 0 in an empty slot
#   FIRST   its first 8 bytes
#   SECOND  its next 8 bytes, or for a name of over 24 bytes its offset among all the names' bytes
# The hash and the first 16 bytes determine the next 8, so a slot identifies a name of up to 24.
HASH, ENTRY, FIRST, SECOND = range(4)
LONGEST_NAME_IN_SLOT = 24
PADDING = np.zeros(16, np.uint8)  # Lets two words be read from any offset in a batch.


def number_names(columns: list[Any]) -> tuple[np.ndarray, Names]:
    """Number the strings in some columns, going row by row.

    Returns the numbers as a (rows, columns) uint32 array, and the distinct names in order.
    """
    rows = len(columns[0])
    width = len(columns)
    numbers = np.empty(rows * width, np.uint32)
    slots = np.zeros((0, 4), np.uint64)
    count = 0
    offsets = np.zeros(1, np.int64)
    name_bytes = np.zeros(0, np.uint8)
    for start in range(0, rows, BATCH_ROWS):
        spans, data = _pack_batch([column[start : start + BATCH_ROWS] for column in columns])
        most_names = count + len(spans) + 1
        if 3 * most_names > 2 * len(slots):  # Keep the table at most two thirds full.
            old = slots
            slots = aligned_zeros((1 << (3 * most_names // 2).bit_length(), 4), np.uint64)
            _move_slots(old, slots)
            del old
        offsets = _with_room(offsets, most_names)
        name_bytes = _with_room(name_bytes, offsets[count] + len(data))
        hashes = np.zeros(len(spans) + PREFETCH_DISTANCE, np.uint64)
        batch_numbers = numbers[start * width :]
        count = _number_batch(spans, data, hashes, slots, offsets, name_bytes, count, batch_numbers)
    names = texts_from_buffers(offsets[: count + 1].copy(), name_bytes[: offsets[count]].copy())
    return numbers.reshape(rows, width), names


def _with_room(array: np.ndarray, length: int) -> np.ndarray:
    """Return the array, or a longer copy of it if it has fewer than `length` elements."""
    if len(array) >= length:
        return array
    longer = np.zeros(2 * length, array.dtype)
    longer[: len(array)] = array
    return longer


def _pack_batch(columns: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Copy the strings of some columns into one buffer.

    Returns the (start, stop) of each string, row by row, and the buffer.
    """
    spans = np.empty((len(columns[0]), len(columns), 2), np.int64)
    pieces = []
    size = 0
    for position, column in enumerate(columns):
        row = 0
        for chunk in filter(len, column.chunks):
            bounds, data = text_buffers(chunk)
            shifted = bounds + np.int64(size - bounds[0].item())
            spans[row : row + len(chunk), position, 0] = shifted[:-1]
            spans[row : row + len(chunk), position, 1] = shifted[1:]
            pieces.append(data[bounds[0] : bounds[-1]])
            row += len(chunk)
            size += len(pieces[-1])
    return spans.reshape(-1, 2), np.concatenate([*pieces, PADDING])


@inline
def _word(data: np.ndarray, start: int, length: int) -> Any:
    """Read `length` bytes from `start`, but at most 8, as one 64-bit word."""
    half_bits = unsigned(4 * max(min(length, 8), 0))  # One shift by 64 would be undefined.
    return simd.total(simd.reinterpret(simd.load(data, start, 8), np.uint64)) & ~(
        ~unsigned(0) << half_bits << half_bits
    )


@inline
def _home_slot(name_hash: Any, slots: np.ndarray) -> Any:
    """Return the slot where the search for a hash starts: the first of two in a cache line."""
    return random_bits(name_hash, 0) & unsigned(len(slots) - 2)


@inline
def _next_slot(slot: Any, slots: np.ndarray) -> Any:
    """Return the slot that follows `slot`, wrapping round at the end of the table."""
    return (slot + unsigned(1)) & unsigned(len(slots) - 1)


@kernel
def _move_slots(old: np.ndarray, slots: np.ndarray) -> None:
    """Insert every used slot of the table `old` into the larger table `slots`."""
    for index in range(len(old)):
        if old[index, ENTRY]:
            slot = _home_slot(old[index, HASH], slots)
            while slots[slot, ENTRY]:
                slot = _next_slot(slot, slots)
            for word in range(4):
                slots[slot, word] = old[index, word]


@inline
def _tails_match(
    data: np.ndarray, start: int, name_bytes: np.ndarray, known_start: int, length: int
) -> bool:
    """Return whether a name in `data` equals one in `name_bytes`, apart from the first 8 bytes."""
    for at in range(8, length, 8):
        if _word(data, start + at, length - at) != _word(name_bytes, known_start + at, length - at):
            return False
    return True


@inline
def _prefetch_rest(name_hash: Any, length: int, slots: np.ndarray, name_bytes: np.ndarray) -> None:
    """Prefetch what the search for a name will need after its home slot, which is now cached."""
    slot = _home_slot(name_hash, slots)
    slot += unsigned(slots[slot, HASH] != name_hash)
    if slots[slot, HASH] != name_hash:
        simd.prefetch(slots, _next_slot(slot, slots))
    elif length > LONGEST_NAME_IN_SLOT:
        simd.prefetch(name_bytes, signed(slots[slot, SECOND]) + 8)
        simd.prefetch(name_bytes, signed(slots[slot, SECOND]) + length)


@kernel
def _number_batch(
    spans: np.ndarray,
    data: np.ndarray,
    hashes: np.ndarray,
    slots: np.ndarray,
    offsets: np.ndarray,
    name_bytes: np.ndarray,
    count: int,
    numbers: np.ndarray,
) -> int:
    """Write the number of each string in a batch to `numbers`, and return the new count of names.

    New names are added to `slots`, `offsets` and `name_bytes`. `hashes` is scratch space.
    """
    for index in range(len(spans)):
        name_hash = unsigned(0)
        stop = spans[index, 1]
        for at in range(spans[index, 0], stop, 8):
            name_hash = random_bits(name_hash, 0) ^ _word(data, at, stop - at)
        hashes[index] = name_hash
    for index in range(len(spans)):
        start = spans[index, 0]
        length = spans[index, 1] - start
        simd.prefetch(slots, _home_slot(hashes[index + PREFETCH_DISTANCE], slots))
        _prefetch_rest(hashes[index + PREFETCH_DISTANCE // 2], length, slots, name_bytes)
        first = _word(data, start, length)
        second = _word(data, start + 8, length - 8)
        slot = _home_slot(hashes[index], slots)
        while slots[slot, ENTRY]:
            if (
                slots[slot, HASH] == hashes[index]
                and signed(slots[slot, ENTRY]) >> 32 == length
                and slots[slot, FIRST] == first
                and (
                    slots[slot, SECOND] == second
                    if length <= LONGEST_NAME_IN_SLOT
                    else _tails_match(data, start, name_bytes, signed(slots[slot, SECOND]), length)
                )
            ):
                break
            slot = _next_slot(slot, slots)
        else:
            offset = offsets[count]
            for at in range(length):
                name_bytes[unsigned(offset + at)] = data[unsigned(start + at)]
            count += 1
            offsets[count] = offset + length
            slots[slot, HASH] = hashes[index]
            slots[slot, ENTRY] = length << 32 | count
            slots[slot, FIRST] = first
            slots[slot, SECOND] = second if length <= LONGEST_NAME_IN_SLOT else unsigned(offset)
        numbers[index] = np.uint32(slots[slot, ENTRY]) - 1
    return count
