"""Aligned arrays, and the check that a job fits in memory."""

import contextlib
import math
import os
import resource
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from embedgraph.errors import EmbedgraphError

CACHE_LINE = 64
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line, and share their last line with nothing else."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 2 * CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def allowed_bytes() -> int:
    """The least of what the machine, the container and `ulimit -v` allow."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    for path in CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # No container, or no limit in it.
            limits.append(int(Path(path).read_text()))
    return min(limit for limit in limits if limit > 0)


def require_memory(needed: float, job: str, remedy: str) -> None:
    allowed = allowed_bytes()
    if needed > allowed:
        raise EmbedgraphError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, "
            f"but only {allowed / 1e9:,.1f} GB is allowed here; {remedy}"
        )
