"""The processes that share a run's work and its scratch folder: Dask's workers, or this one."""

import contextlib
import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from embedgraph.compute.local_cluster import local_scheduler
from embedgraph.compute.memory import machine_bytes, require_memory
from embedgraph.compute.scratch import Scratch, Stored, scratch_in
from embedgraph.compute.threads import usable_cores
from embedgraph.errors import EmbedgraphError, Part, Setting, SettingError
from embedgraph.settings import Settings

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")

PATIENCE_SECONDS = 5
FILE_START_BYTES = 4096
WORKER_BYTES = 250e6  # What a worker holds before any data: Python, Dask and the compiled kernels.
USABLE_WORKER_SHARE = 0.8  # By default Dask pauses a worker above this fraction of its limit.


@dataclass(frozen=True)
class Cluster:
    scratch: Scratch
    client: Any = None  # A Dask client, or None to work in this process.
    local_workers: int = 0  # How many workers this run started on its own machine.

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Run a task on each item, and yield the results in the order of the items."""
        if self.client is None:
            return map(task, items)
        futures = [self.submit(_Call(task, item)) for item in items]
        return (future.result() for future in futures)

    def submit(self, task: Callable[..., Any], *futures: Any, on: str | None = None) -> Any:
        """Start a task, preferably on the worker `on`, and return its future.

        Dask looks inside a task's arguments, so all but futures should be bound to the task.
        """
        place = {"workers": [on], "allow_other_workers": True} if on else {}
        return self.client.submit(task, *futures, pure=False, **place)

    def stored(self, array: np.ndarray) -> Stored:
        """The array's own file if it has one, which every worker must see; else a scratch copy."""
        if (stored := Stored.behind(array)) is None:
            return self.scratch.write(array)
        self.require_file(stored.path, "put the input on a file system that all workers share")
        return stored

    def require_file(self, path: str, *remedy: Part) -> None:
        def fingerprint() -> tuple[int, bytes] | None:
            with contextlib.suppress(OSError), Path(path).open("rb") as file:
                return Path(path).stat().st_size, file.read(FILE_START_BYTES)
            return None

        if worker := self._odd_worker(fingerprint):
            raise EmbedgraphError(f"{path}: the worker {worker} does not see this file; ", *remedy)

    def require_same_code(self) -> None:
        def fingerprint() -> str | None:
            # Nested and self-contained, so that it travels to a worker that lacks this module.
            from hashlib import sha256
            from importlib.util import find_spec
            from pathlib import Path

            if not ((spec := find_spec("embedgraph")) and spec.origin):
                return None
            sources = sorted(Path(spec.origin).parent.rglob("*.py"))
            return sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()

        if worker := self._odd_worker(fingerprint):
            raise EmbedgraphError(
                f"the worker {worker} has another version of embedgraph, or none; "
                "install this one there and start it again"
            )

    def require_memory(
        self, needed: Callable[[int], float], most_tasks: int, job: str, *remedy: Part
    ) -> None:
        """Refuse a job that does not fit the processes that would run it.

        `needed` gives a process's bytes from the number of tasks that it runs at once, and the job
        never has more than `most_tasks` running in all.
        """
        if self.client is None or self.local_workers:
            require_memory(needed(1), job, *remedy)
            _require_room_for_workers(
                self.local_workers, min(self.local_workers, most_tasks) * needed(1), job
            )
            return
        for address, worker in self.client.scheduler_info(n_workers=-1)["workers"].items():
            held = WORKER_BYTES + needed(min(worker["nthreads"], most_tasks))
            least_limit = held / USABLE_WORKER_SHARE
            if 0 < (limit := worker["memory_limit"] or 0) < least_limit:
                raise EmbedgraphError(
                    f"{job} needs about {least_limit / 1e9:,.1f} GB on each worker, but {address} "
                    f"is allowed {limit / 1e9:,.1f} GB; ",
                    *remedy,
                )

    def tidy_workers(self, tidy: Callable[[], object]) -> None:
        """Run a function on every worker that can still be reached."""
        with _forgiving():
            self.client.run(tidy)

    def _odd_worker(self, probe: Callable[[], object]) -> str | None:
        """The address of a worker on which the probe's answer differs from ours, if any."""
        answers = self.client.run(probe) if self.client else {}
        ours = probe()
        return next((worker for worker, answer in answers.items() if answer != ours), None)


@dataclass(frozen=True)
class _Call:
    """Hides an item from Dask, which would take a tuple in it for a task."""

    task: Callable[[Any], Any]
    item: Any

    def __call__(self) -> Any:
        return self.task(self.item)


@contextlib.contextmanager
def open_cluster(scheduler: Any, scratch_parent: str, settings: Settings) -> Iterator[Cluster]:
    """`scheduler` is an address, "local", a Dask client, which is left open, or None.

    With None, whoever needs the scratch folder makes it.
    """
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(scratch_in(scratch_parent))
        if scheduler is None:
            yield Cluster(scratch)
            return
        if settings.device != "cpu":
            raise SettingError("device", "must be cpu on a cluster")
        distributed = _import_dask()
        scratch.make_folder()
        stack.enter_context(_naming_losses(distributed))
        local_workers = 0
        if scheduler == "local":
            local_workers = settings.threads or usable_cores()
            _require_room_for_workers(local_workers, 0, "a cluster")
            scheduler = stack.enter_context(local_scheduler(local_workers, scratch.folder))
        if isinstance(scheduler, str):
            scheduler = _connect(distributed, scheduler)
            stack.callback(_disconnect, scheduler)
        cluster = Cluster(scratch, scheduler, local_workers)
        _require_workers(cluster)
        yield cluster


def _import_dask() -> Any:
    try:
        import distributed
    except ModuleNotFoundError:
        raise EmbedgraphError(
            "a scheduler needs Dask, which is not installed; install embedgraph with the extra "
            "'distributed'"
        ) from None
    return distributed


def _require_room_for_workers(count: int, data_bytes: float, job: str) -> None:
    """Refuse local workers that, with their data, need more memory than this machine has."""
    require_memory(
        count * WORKER_BYTES + data_bytes,
        f"{job} with {count} local workers",
        "ask for fewer threads, or give no ",
        Setting("scheduler"),
        allowed=machine_bytes(),
    )


@contextlib.contextmanager
def _forgiving() -> Iterator[None]:
    """Ignore a failure to tidy up, which must not cost the results of finished work."""
    try:
        yield
    except Exception as error:
        log.info(f"The cluster could not be tidied up, which does not affect the results: {error}")


def _disconnect(client: Any) -> None:
    with _forgiving():
        client.close()


def _connect(distributed: Any, address: str) -> Any:
    try:
        return distributed.Client(address, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise EmbedgraphError(
            f"no Dask scheduler answers at {address!r} ({error}); give the address that "
            "`dask scheduler` logs, as in tcp://HOST:8786, or local"
        ) from None


def _require_workers(cluster: Cluster) -> None:
    try:
        cluster.client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
    except TimeoutError:
        raise EmbedgraphError(
            "the scheduler has no worker; start some with `dask worker`"
        ) from None
    cluster.require_same_code()
    cluster.require_file(
        cluster.scratch.write(np.ones(1)).path,
        "name a folder that all workers share with ",
        Setting("scratch"),
    )
    log.info(f"Working with {len(cluster.client.nthreads())} workers.")


@contextlib.contextmanager
def _naming_losses(distributed: Any) -> Iterator[None]:
    try:
        yield
    except distributed.KilledWorker:
        raise EmbedgraphError(
            "the same task ended several workers; their logs say why, most often a lack of memory"
        ) from None
    except (distributed.CancelledError, distributed.comm.CommClosedError):
        raise EmbedgraphError("the scheduler was lost; start it again, and then this run") from None
