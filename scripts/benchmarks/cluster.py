"""Searching in shards, and `line` and `rsfk-knn` on two Dask workers beside one process."""

import contextlib
import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np
import psutil

from scripts.benchmarks.harness import ROOT, Finished, heading, last_json, measure, ratio, row
from scripts.benchmarks.line import generated_edges, write_net
from scripts.benchmarks.rsfk import patches

DASK = str(Path(sys.executable).with_name("dask"))


@contextlib.contextmanager
def two_workers() -> Iterator[list[str]]:
    """The flags that use them. They are started as the manual says, on the loopback address."""
    common = "--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", "scheduler.json"
    commands = (
        [DASK, "scheduler", *common, "--port", "0", "--dashboard-address", "127.0.0.1:0"],
        [DASK, "worker", *common, "--nworkers", "2", "--nthreads", "1"],
    )
    own_code = os.environ | {"PYTHONPATH": str(ROOT)}  # Workers must run the command's version.
    processes = [
        subprocess.Popen(words, stderr=subprocess.DEVNULL, env=own_code) for words in commands
    ]
    try:
        from distributed import Client

        with Client(scheduler_file="scheduler.json") as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
        yield ["-scheduler", address]
    finally:
        for process in reversed(processes):
            process.terminate()
            process.wait()


def watched(*words: object) -> tuple[Finished, float, float]:
    """Also the most anonymous memory of the command, and of any other descendant, in MB."""
    peaks, done = {True: 0.0, False: 0.0}, threading.Event()

    def watch() -> None:
        for turn in count():
            if done.wait(0.1):
                return
            if turn % 10 == 0:  # Listing them costs enough to slow the run.
                children = psutil.Process().children(recursive=True)
            for child in children:
                with contextlib.suppress(OSError, psutil.Error, IndexError):
                    status = Path(f"/proc/{child.pid}/status").read_text()
                    size = int(re.findall(r"RssAnon:\s*(\d+)", status)[0]) / 1000
                    is_command = f"Name:\t{words[0]}\n" in status
                    peaks[is_command] = max(peaks[is_command], size)

    threading.Thread(target=watch).start()
    try:
        return measure(*words), peaks[True], peaks[False]
    finally:
        done.set()


def logged_recall(finished: Finished) -> str | None:
    return next(iter(re.findall(r"Recall ([\d.]+)", finished.output)), None)


def against_one_process() -> None:
    columns = "Job", "One process (s)", "Two workers (s)", "Ratio", "Recalls", "Client MB"
    heading("Two one-thread workers against one two-thread process", *columns, "Worker MB")
    np.save("p.npy", patches(10**6))
    search = "rsfk-knn -points p.npy -output-neighbors ids.npy -output-distances distances.npy"
    train = f"line -train {write_net(generated_edges(), False)} -size 128 -binary 1 -output v"
    for name, command, rehearsal in (
        ("1 M patches, K = 32", search, "-recall 0.5"),
        ("1,000 M samples, 10 M edges", f"{train} -samples 1000", "-samples 1"),
    ):
        measure(*command.split(), *rehearsal.split())  # Compiles.
        alone = measure(*command.split(), "-threads", 2)
        with two_workers() as flags:
            measure(*command.split(), *rehearsal.split(), *flags)
            spread, client, worker = watched(*command.split(), *flags)
        recalls = " and ".join(filter(None, map(logged_recall, (alone, spread)))) or None
        times = alone.seconds, spread.seconds, ratio(spread.seconds, alone.seconds)
        row(name, *times, recalls, client, worker)


def past_memory() -> None:
    columns = "Where", "Seconds", "Logged recall", "Scored apart", "Command's MB", "Worker's MB"
    heading("10 M patches (4 GB) at K = 16 and `-recall 0.95`; peak anonymous memory", *columns)
    np.save("p.npy", patches(10**7))
    search = "rsfk-knn -points p.npy -number-neighbors 16 -recall 0.95 -output-neighbors ids.npy"
    with contextlib.ExitStack() as stack:
        for where in "one process, `-shard-size 1000000`", "two workers":
            flags = stack.enter_context(two_workers()) if "two" in where else ["-shard-size", 10**6]
            finished, own, worker = watched(*search.split(), *flags)
            scoring = "evaluate neighbors --points p.npy --neighbors ids.npy --json"
            scored = last_json(measure(*scoring.split()))["recall"]
            row(where, finished.seconds, logged_recall(finished), scored, own, worker or None)
