"""A Dask cluster on this machine, kept by a Python process of its own.

Dask starts workers through `multiprocessing`, which runs their parent's main script again in each.
With this module as that script, the user's program needs no `__main__` guard.
"""

import contextlib
import logging
import os
import subprocess
import sys
from collections.abc import Iterator

from embedgraph.errors import EmbedgraphError

SECONDS_TO_FINISH_TASKS = 0.2


@contextlib.contextmanager
def local_scheduler(worker_count: int, folder: str) -> Iterator[str]:
    """Yield the scheduler's address. The cluster ends with the block, or with this process."""
    keeper = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(worker_count), folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        start_new_session=True,  # Ctrl-C must reach only this process, which stops the rest.
    )
    assert keeper.stdout
    try:
        if not (address := keeper.stdout.readline().strip()):
            raise EmbedgraphError(
                "the local cluster did not start; mend the error above, or give no scheduler"
            )
        yield address
    finally:
        keeper.communicate("stop\n")


def _keep_cluster(worker_count: int, folder: str) -> None:
    """Print the scheduler's address, and run the cluster until stdin gives a line or ends."""
    import asyncio  # Late, like Dask: every run imports this module.

    from distributed import LocalCluster

    async def stop_workers() -> None:
        """Stop the workers at once. Closing the cluster would let them finish their tasks."""
        stopping = (nanny.close(SECONDS_TO_FINISH_TASKS) for nanny in cluster.workers.values())
        await asyncio.gather(*stopping, return_exceptions=True)

    logging.disable()  # Dask would log a traceback on the user's terminal for a lost client.
    with LocalCluster(
        n_workers=worker_count,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        # Dask serves its health page even so; by default on a port that another run may hold.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        # The workers draw on one machine's memory, so the caller checks the sum of their needs.
        memory_limit=0,
        local_directory=folder,
        silence_logs=logging.CRITICAL,
    ) as cluster:
        print(cluster.scheduler_address, flush=True)
        sys.stdin.readline()
        cluster.sync(stop_workers)


if __name__ == "__main__":
    _keep_cluster(int(sys.argv[1]), sys.argv[2])
