"""The flags that spread a job over a cluster. Cheap to import."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from embedgraph.console.options import PATH
from embedgraph.console.signals import ending
from embedgraph.settings import Settings

if TYPE_CHECKING:
    from embedgraph.compute.cluster import Cluster

SECONDS_TO_STOP_WORKERS = 10


@dataclass(frozen=True, kw_only=True)
class ClusterOptions:
    scheduler: str | None = None
    scratch: str | None = None

    @contextmanager
    def open(self, output: str, settings: Settings) -> "Iterator[Cluster]":
        """Open the cluster. Scratch files go beside the output unless a folder is given.

        There is room there, and a cluster's workers can often see it.
        """
        from embedgraph.compute.cluster import open_cluster
        from embedgraph.files.output.streams import is_stream

        beside = "." if is_stream(output) else str(Path(output).parent)
        if self.scheduler is not None:
            ending.seconds_to_unwind = SECONDS_TO_STOP_WORKERS
        scratch = self.scratch or beside
        with open_cluster(self.scheduler, scratch, settings) as cluster:
            ending.folders_to_remove.append(cluster.scratch.folder)
            yield cluster


def cluster_options(command: Callable[..., Any]) -> Callable[..., Any]:
    scratch = "A folder for working files, which all workers see.  [default: the output's]"
    command = click.option("-scratch", type=PATH, help=scratch)(command)
    scheduler = "The Dask scheduler to work through, or local to start one."
    return click.option("-scheduler", metavar="ADDRESS", help=scheduler)(command)
