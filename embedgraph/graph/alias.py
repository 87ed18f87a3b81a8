"""Drawing by weight in constant time, by Walker's alias method.

A table has a uint64 for each slot: a threshold in the high half, an alias in the low. A draw picks
a slot, and keeps it if a random word is under the threshold; otherwise it takes the alias.
"""

from typing import Any

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import inline, kernel, signed, unsigned
from embedgraph.compute.random import below, random_below, random_bits, random_words
from embedgraph.compute.simd import Vector


def alias_table(weights: np.ndarray) -> np.ndarray:
    return alias_tables(weights.astype(np.float64), np.array([0, len(weights)]))


def alias_tables(weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """A table for each `weights[starts[i]:starts[i + 1]]`, end to end. Overwrites `weights`."""
    tables = np.empty(len(weights), np.uint64)
    _fill_each(weights, starts, tables)
    return tables


@kernel
def _fill_each(weights: np.ndarray, starts: np.ndarray, tables: np.ndarray) -> None:
    for part in range(len(starts) - 1):
        _fill(weights[starts[part] : starts[part + 1]], tables[starts[part] : starts[part + 1]])


@inline
def _fill(shares: np.ndarray, table: np.ndarray) -> None:
    """Scale the shares to a mean of 1, then top up each slot under 1 from one above it."""
    count = len(shares)
    total = 0.0
    donor = 0
    for slot in range(count):
        total += shares[slot]
    for slot in range(count):
        shares[slot], table[slot] = shares[slot] / total * count, slot
    for scanned in range(count):
        slot = scanned
        # A donor that drops under 1 behind the scan is topped up at once.
        while slot <= scanned and shares[slot] < 1.0:
            while donor < count and shares[donor] < 1.0:
                donor += 1
            if donor == count:
                return
            table[slot] = unsigned(shares[slot] * 2.0**32) << unsigned(32) | unsigned(donor)
            shares[donor] -= 1.0 - shares[slot]
            slot = donor


@inline
def draw_one(table: np.ndarray, start: int, count: int, bits: Any) -> int:
    """A place in `table`, by 64 random bits and the table of `count` slots at `start`."""
    slot = below(bits, count)
    entry = table[start + slot]
    return start + (slot if np.uint32(bits) < entry >> unsigned(32) else signed(np.uint32(entry)))


@inline
def draw(table: np.ndarray, key: Any, counter: int) -> Vector:
    """`LANES` slots as uint32, by draws `counter` onward of a stream."""
    slots = random_below(key, counter, len(table))
    entries = simd.gather(table, slots)
    coins = random_words(random_bits(key, 1), counter)
    kept = coins < simd.convert(entries >> 32, np.uint32)
    return simd.where(kept, simd.convert(slots, np.uint32), simd.convert(entries, np.uint32))
