"""Aligned arrays, and the check that a job fits in memory."""

import math
import os
import resource

import numpy as np
from numpy.typing import DTypeLike

from embedgraph.compute.cgroups import memory_limits
from embedgraph.errors import EmbedgraphError, Part

CACHE_LINE = 64


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line, and share their last line with nothing else."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 2 * CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def machine_bytes() -> int:
    """The memory that the machine and the container allow all processes together."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *memory_limits()]
    return min(limit for limit in limits if limit > 0)


def allowed_bytes() -> int:
    """The least of what the machine, the container and `ulimit` allow one process."""
    limits = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min(limit for limit in [machine_bytes(), *limits] if limit > 0)


def require_memory(needed: float, job: str, *remedy: Part, allowed: float | None = None) -> None:
    """Refuse a job that needs more bytes than are allowed, by default to this process."""
    allowed = allowed_bytes() if allowed is None else allowed
    if needed > allowed:
        raise EmbedgraphError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, "
            f"but only {allowed / 1e9:,.1f} GB is allowed here; ",
            *remedy,
        )
