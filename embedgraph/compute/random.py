"""Counter-based random numbers: draw number `i` of a stream depends on nothing but its key."""

from typing import Any

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import inline, signed, unsigned
from embedgraph.compute.simd import Vector

LANES = 16  # Draws made at once.
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def stream_key(seed: int, *labels: int) -> np.uint64:
    """The key of the stream for one part of a run, such as an epoch."""
    return np.random.SeedSequence(seed, spawn_key=labels).generate_state(1, np.uint64)[0]


@inline
def random_bits(key: Any, counter: Any) -> Any:
    """64 bits by SplitMix64 (Steele, Lea and Flood, 2014)."""
    mixed = unsigned(key) + unsigned(counter) * GOLDEN_RATIO
    mixed = (mixed ^ (mixed >> unsigned(30))) * unsigned(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> unsigned(27))) * unsigned(0x94D049BB133111EB)
    return mixed ^ (mixed >> unsigned(31))


@inline
def below(bits: Any, count: int) -> int:
    """A number under `count`, which is at most 2**32, from the high half of 64 random bits."""
    return signed((bits >> unsigned(32)) * unsigned(count) >> unsigned(32))


@inline
def random_words(key: Any, counter: Any) -> Vector:
    """Draws `counter` to `counter + LANES` of a stream of 2**32 uint32 values.

    The rounds are Chris Wellons's `lowbias32`: few processors multiply vectors of 64 bits.
    """
    mixed = (simd.lane_numbers(np.uint32, LANES) + counter) * 0x9E3779B9 + key
    mixed = (mixed ^ (mixed >> 16)) * 0x7FEB352D + (unsigned(key) >> unsigned(32))
    mixed = (mixed ^ (mixed >> 15)) * 0x846CA68B
    return mixed ^ (mixed >> 16)


@inline
def random_below(key: Any, counter: Any, count: Any) -> Vector:
    """`LANES` uint64 numbers under `count`, which is under 2**32."""
    return simd.convert(random_words(key, counter), np.uint64) * np.uint32(count) >> 32
