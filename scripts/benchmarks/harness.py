"""Running one program in a process of its own, under caps, and printing a row of results."""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
NOUNS, MAMMALS = (ROOT / "wordnet" / f"{name}_closure.tsv" for name in ("noun", "mammal"))
TIME_CAP_SECONDS = 1800
MEMORY_CAP_BYTES = 16 * 10**9
SLOWING_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")


@dataclass(frozen=True)
class Finished:
    seconds: float
    peak_mb: float
    output: str  # stdout and stderr together.


def _cap_memory() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))


def measure(*words: object, **variables: str) -> Finished:
    """Run a command in the current folder. Our own commands are found by name."""
    environment = {key: value for key, value in os.environ.items() if key not in SLOWING_VARIABLES}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    environment["PYTHONPATH"] = str(ROOT)
    command = [str(word) for word in words]
    with tempfile.TemporaryFile() as log:
        began = time.perf_counter()
        process = subprocess.Popen(
            command, stdout=log, stderr=log, env=environment | variables, preexec_fn=_cap_memory
        )
        deadline = threading.Timer(TIME_CAP_SECONDS, process.kill)
        deadline.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            deadline.cancel()
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read().decode(errors="replace")
    if process.returncode:
        raise RuntimeError(
            f"{' '.join(command)} ended with {process.returncode}:\n{output[-2000:]}"
        )
    return Finished(seconds, usage.ru_maxrss / 1000, output)


def warm(*words: object, runs: int = 3) -> Finished:
    """The median of several runs, after one that fills the caches."""
    finished = [measure(*words) for _ in range(runs + 1)][1:]
    middle = statistics.median_low(run.seconds for run in finished)
    return next(run for run in finished if run.seconds == middle)


def peer(name: str) -> str | None:
    """The original program that EMBEDGRAPH_PEER_<NAME> points to."""
    variable = f"EMBEDGRAPH_PEER_{name.upper()}"
    if variable not in os.environ:
        print(f"({variable} is not set, so that peer is left out.)")
    return os.environ.get(variable)


def data_file(name: str) -> Path:
    if "EMBEDGRAPH_DATA" not in os.environ:
        sys.exit(f"Set EMBEDGRAPH_DATA to a folder that holds {name}; see docs/benchmarks.md.")
    return Path(os.environ["EMBEDGRAPH_DATA"], name)


def last_json(finished: Finished) -> dict[str, float]:
    return json.loads(finished.output.splitlines()[-1])


def heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    print("|" + "---|" * len(columns))


def row(*cells: object) -> None:
    shown = (
        f"{cell:.4g}" if isinstance(cell, float) else "-" if cell is None else cell
        for cell in cells
    )
    print("| " + " | ".join(map(str, shown)) + " |", flush=True)


def ratio(larger: float | None, smaller: float | None) -> str | None:
    return None if larger is None or smaller is None else f"{larger / smaller:.3g}x"
