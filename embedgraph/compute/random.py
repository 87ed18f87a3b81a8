"""Counter-based random numbers.

A key selects a stream of random numbers, and a counter selects a position in that stream. Each
number depends only on its key and counter, so threads share no state and may draw in any order.
"""

from typing import Any

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import inline, signed, unsigned
from embedgraph.compute.simd import Vector

LANES = 16  # How many random numbers the vector functions return at once.
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio.


def stream_key(seed: int, *labels: int) -> np.uint64:
    """Derive a key from the seed and from labels that identify part of a run, such as an epoch."""
    return np.random.SeedSequence(seed, spawn_key=labels).generate_state(1, np.uint64)[0]


@inline
def random_bits(key: Any, counter: Any) -> Any:
    """Return 64 random bits for a key and counter, by SplitMix64 (Steele, Lea and Flood, 2014)."""
    mixed = unsigned(key) + unsigned(counter) * GOLDEN_RATIO
    mixed = (mixed ^ (mixed >> unsigned(30))) * unsigned(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> unsigned(27))) * unsigned(0x94D049BB133111EB)
    return mixed ^ (mixed >> unsigned(31))


@inline
def below(bits: Any, count: int) -> int:
    """Map the high half of 64 random bits to an integer in [0, count), for a count up to 2**32."""
    return signed((bits >> unsigned(32)) * unsigned(count) >> unsigned(32))


@inline
def random_words(key: Any, counter: Any) -> Vector:
    """Return a vector of `LANES` random uint32 values, for the counters from `counter` onward.

    The stream repeats after 2**32 values. It uses the rounds of Chris Wellons's 32-bit hash
    `lowbias32`, because few processors can multiply vectors of 64-bit integers.
    """
    mixed = (simd.lane_numbers(np.uint32, LANES) + counter) * 0x9E3779B9 + key
    mixed = (mixed ^ (mixed >> 16)) * 0x7FEB352D + (unsigned(key) >> unsigned(32))
    mixed = (mixed ^ (mixed >> 15)) * 0x846CA68B
    return mixed ^ (mixed >> 16)


@inline
def random_below(key: Any, counter: Any, count: Any) -> Vector:
    """Return a vector of `LANES` random uint64 values in [0, count), for a count below 2**32."""
    return simd.convert(random_words(key, counter), np.uint64) * np.uint32(count) >> 32
