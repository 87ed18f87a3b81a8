"""Drawing by weight in constant time, by Walker's alias method.

A table has a uint64 for each slot: a threshold in the high half, an alias in the low. A draw picks
a slot, and keeps it if a random word is under the threshold; otherwise it takes the alias.
"""

from typing import Any

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import inline, kernel, unsigned
from embedgraph.compute.random import random_below, random_bits, random_words
from embedgraph.compute.simd import Vector


def alias_table(weights: np.ndarray) -> np.ndarray:
    table = np.arange(len(weights), dtype=np.uint64)
    _fill(weights * (len(weights) / weights.sum(dtype=np.float64)), table)
    return table


@kernel
def _fill(shares: np.ndarray, table: np.ndarray) -> None:
    """Top up each slot whose share is under 1 from one above 1. Overwrites `shares`."""
    count, donor = len(shares), 0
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
def draw(table: np.ndarray, key: Any, counter: int) -> Vector:
    """`LANES` slots as uint32, by draws `counter` onward of a stream."""
    slots = random_below(key, counter, len(table))
    entries = simd.gather(table, slots)
    coins = random_words(random_bits(key, 1), counter)
    kept = coins < simd.convert(entries >> 32, np.uint32)
    return simd.where(kept, simd.convert(slots, np.uint32), simd.convert(entries, np.uint32))
