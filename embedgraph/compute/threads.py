"""Threads that run kernels over slices of a job."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Self, TypeVar

from embedgraph.compute.cgroups import core_limits

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    """How many cores this process may run on, or as many as its container has time for."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *core_limits()])


class Workers:
    """A pool of `count` threads, by default one for each usable core.

    Ctrl-C cannot stop a running kernel, only the queued ones, so each task should be short.
    """

    def __init__(self, count: int | None = None) -> None:
        self.count = count or usable_cores()
        self._pool = ThreadPoolExecutor(self.count)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Run a task on each item, and yield the results in the order of the items.

        The work is only certain to be done once the results are consumed.
        """
        return map(task, items) if self.count == 1 else self._pool.map(task, items)

    def run(self, task: Callable[[Item], object], items: Iterable[Item]) -> None:
        for _ in self.map(task, items):
            pass

    def slices(self, length: int, most: int) -> list[slice]:
        """Even slices of at most `most` items, the same number of them for each thread."""
        rounds = -(-length // (max(most, 1) * self.count))
        count = min(length, rounds * self.count)
        cuts = [length * index // max(count, 1) for index in range(count + 1)]
        return [slice(start, stop) for start, stop in pairwise(cuts)]
