"""The limits that a container, systemd or a batch scheduler puts on this process."""

import contextlib
import functools
import math
from collections.abc import Iterator
from pathlib import Path

MEMBERSHIPS, HIERARCHY = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _folders(controller: str) -> Iterator[Path]:
    """This process's group and those above it, under either version of cgroups."""
    with contextlib.suppress(OSError):  # Not Linux.
        for line in MEMBERSHIPS.read_text(errors="surrogateescape").splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = Path(name.lstrip("/"))
                for level in (group, *group.parents):
                    yield HIERARCHY / controllers / level


def _numbers(*paths: Path) -> list[int]:
    """The numbers in some files. There are none if a file is missing or says `max`."""
    try:
        return [int(word) for path in paths for word in path.read_text().split()]
    except (OSError, ValueError):
        return []


@functools.cache
def memory_limits() -> list[int]:
    # Above `memory.high` a job is not killed, but the kernel slows it almost to a halt.
    names = "memory.max", "memory.high", "memory.limit_in_bytes"
    return [
        limit
        for folder in _folders("memory")
        for name in names
        for limit in _numbers(folder / name)
    ]


@functools.cache
def core_limits() -> list[int]:
    limits = []
    for folder in _folders("cpu"):
        share = _numbers(folder / "cpu.max") or _numbers(
            folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us"
        )
        if share and share[0] > 0:
            limits.append(math.ceil(share[0] / share[1]))
    return limits
