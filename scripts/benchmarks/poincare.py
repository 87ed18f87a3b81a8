"""`poincare` SGD and `evaluate` beside the original programs."""

import re
import statistics
import sys
from itertools import product

from scripts.benchmarks.harness import (
    MAMMALS,
    NOUNS,
    ROOT,
    heading,
    last_json,
    measure,
    peer,
    ratio,
    row,
    warm,
)

ONE_PASS = "-number-negatives 20 -epochs 50 -start-lr 0.5 -end-lr 0.5 -dimension 10"


def epoch_seconds(program: str, flags: str) -> float:
    """The median of the epoch times that the program logs."""
    log = measure(program, "-graph", NOUNS, "-output-vectors", "/dev/null", *flags.split()).output
    return statistics.median(map(float, re.findall(r"Epoch took +(\S+)", log)))


def scores(graph: object, vectors: str, *flags: str) -> dict[str, float]:
    command = "evaluate", "--json", "--include-map", "--graph", graph, "--vectors", vectors, *flags
    return last_json(measure(*command))


def sgd() -> None:
    original = peer("poincare")
    columns = (
        "Dimension",
        "Negatives",
        "Rule",
        "Power",
        "C++ (s)",
        "Ours (s)",
        "Ratio",
        "2 threads add",
    )
    heading("One SGD epoch on the nouns, one thread", *columns)
    for (dimension, negatives), rule, power in product(
        [(10, 20), (10, 50), (100, 5)], (0, 1), (0, 1)
    ):
        flags = f"-dimension {dimension} -number-negatives {negatives} -distribution-power {power}"
        flags += f" -retraction-updates {rule}"
        theirs = epoch_seconds(original, f"{flags} -epochs 1") if original else None
        flags += " -method sgd -epochs 5"
        one, two = (epoch_seconds("poincare", f"{flags} -threads {n}") for n in (1, 2))
        name = "retraction" if rule else "geodesic"
        row(dimension, negatives, name, power, theirs, one, ratio(theirs, one), ratio(one, two))


def commands() -> None:
    heading("Whole commands", "Command", "Seconds", "Peak MB", "Mean rank", "MAP")
    row("`poincare -h`", warm("poincare", "-h").seconds, None, None, None)
    one_pass = "poincare", "-graph", MAMMALS, "-output-vectors", "v.csv", *ONE_PASS.split()
    row(
        "mammals, one pass, first run",
        measure(*one_pass, NUMBA_CACHE_DIR="empty").seconds,
        *[None] * 3,
    )
    two_passes = ROOT / "scripts/burn_in.sh", MAMMALS, "v.csv", "-dimension", 10
    for name, graph, command in [
        ("mammals, one pass", MAMMALS, one_pass),
        ("mammals, one pass, 2 threads", MAMMALS, (*one_pass, "-threads", 2)),
        ("mammals, two passes", MAMMALS, two_passes),
        ("nouns, one pass", NOUNS, (*one_pass, "-graph", NOUNS)),
    ]:
        finished = warm(*command) if graph == MAMMALS else measure(*command)
        found = scores(graph, "v.csv")
        row(name, finished.seconds, finished.peak_mb, found["mean_rank"], found["map"])

    original = peer("evaluate")
    heading("Scoring those nouns, with MAP", "Program", "Nodes", "Seconds", "Peak MB")
    flags = "--graph", NOUNS, "--vectors", "v.csv", "--include-map"
    sample = "--sample-size", 1000
    runs = [
        ("ours", 82_115, warm("evaluate", *flags)),
        ("ours", 1000, warm("evaluate", *flags, *sample)),
    ]
    if original:
        runs.append(("original", 1000, measure(sys.executable, original, *flags, *sample)))
    for name, nodes, finished in runs:
        row(name, nodes, finished.seconds, finished.peak_mb)
