"""`line` and `FirstOrderLINE` beside the C++ LINE, a plain numba version, and GRAPE."""

import re
import sys
from itertools import product

import numpy as np
import pyarrow as pa
from pyarrow import csv

from scripts.benchmarks.harness import (
    data_file,
    heading,
    last_json,
    measure,
    peer,
    ratio,
    row,
    warm,
)

GRAPHS = {
    "BlogCatalog": ("blogcatalog.edges.tsv.gz", "blogcatalog.labels.txt"),
    "Cora": ("cora.edges.txt", "cora.labels.txt"),
    "Wiki": ("wiki.edges.txt", "wiki.labels.txt"),
}
UP_TO_THE_FIRST_SAMPLE = """
import os, sys
from embedgraph.files.edges import read_edges
from embedgraph.files.formats import TableFormat
from embedgraph.line.run import make_trainer
from embedgraph.line.settings import LineSettings
graph = read_edges(sys.argv[1], TableFormat(), weighted=True, third_is_weight=True)
make_trainer(graph, LineSettings.of(preset="cpp", dimension=128, order="1"))
os._exit(0)
"""


def real_edges(name: str) -> np.ndarray:
    return np.loadtxt(data_file(GRAPHS[name][0]), np.int64)


def generated_edges(nodes: int = 10**6, edges: int = 10**7) -> np.ndarray:
    """Every node has an edge, and degrees follow a power law."""
    rng = np.random.default_rng(1)
    pairs = (nodes * rng.random((edges, 2)) ** 2).astype(np.int64)
    pairs[:nodes, 0] = np.arange(nodes)
    return rng.permutation(nodes)[pairs]


def write_net(edges: np.ndarray, both_ways: bool, weighted: bool = False) -> str:
    """The three columns that the C++ program needs."""
    weights = np.random.default_rng(2).integers(1, 10 if weighted else 2, len(edges))
    if both_ways:
        edges, weights = np.vstack([edges, edges[:, ::-1]]), np.tile(weights, 2)
    table = pa.table([edges[:, 0], edges[:, 1], weights], names=["source", "target", "weight"])
    csv.write_csv(table, "net.txt", csv.WriteOptions(include_header=False, delimiter=" "))
    return "net.txt"


def logged_seconds(output: str) -> float:
    return float(re.findall(r"Total time: ([\d.]+)", output)[0])


def millions_per_second(program: str, flags: str, samples: int, threads: int) -> float:
    words = f"{flags} -output /dev/null -binary 1 -samples {samples} -threads {threads}".split()
    seconds = logged_seconds(measure(program, *words).output)
    return samples / (seconds if program == "line" else seconds / threads)  # It logs CPU time.


def f1(name: str, vectors: str) -> np.ndarray:
    """Micro and macro, in points."""
    labels = data_file(GRAPHS[name][1])
    found = last_json(
        measure("evaluate", "classify", "--json", "--vectors", vectors, "--labels", labels)
    )
    return 100 * np.array([found["micro_f1"], found["macro_f1"]])


def mean_f1(scores: list[np.ndarray]) -> str | None:
    return "{:.1f} / {:.1f}".format(*np.mean(scores, axis=0)) if scores else None


def speed() -> None:
    original = peer("line")
    title = "Millions of samples a second: dimension 128, 5 negatives, 2 threads"
    heading(title, "Graph", "Order", "Weights", "C++", "Ours", "Ratio", "Against 1 thread")
    for name, edges, samples in (
        ("BlogCatalog", real_edges("BlogCatalog"), 40),
        ("1 M nodes", generated_edges(), 30),
    ):
        for order, weighted in (2, False), (1, True):
            net = write_net(edges, name in GRAPHS, weighted)
            flags = f"-train {net} -size 128 -negative 5 -order {order}"
            theirs = millions_per_second(original, flags, samples // 5, 2) if original else None
            if name in GRAPHS:
                millions_per_second("line", flags, 1, 1)
            one, two = (millions_per_second("line", flags, samples, threads) for threads in (1, 2))
            row(
                name,
                order,
                "1 to 9" if weighted else "equal",
                theirs,
                two,
                ratio(two, theirs),
                ratio(two, one),
            )


def around_training() -> None:
    heading("Around training, on the 1 M nodes and 10 M edges", "Step", "Seconds", "Peak MB")
    for weights in "1 to 9", "equal":
        net = write_net(generated_edges(), both_ways=False, weighted=weights != "equal")
        before = warm(sys.executable, "-c", UP_TO_THE_FIRST_SAMPLE, net)
        row(f"all before the first sample, weights {weights}", before.seconds, before.peak_mb)
    command = f"line -train {net} -size 128 -order 1 -samples 0.01 -output vectors.txt".split()
    for name, more in ("six decimals", []), ("exact digits", ["-output-format", "csv"]):
        finished = warm(*command, *more, runs=1)
        row(f"writing text adds: {name}", finished.seconds - before.seconds, finished.peak_mb)


def python_class() -> None:
    heading("`FirstOrderLINE`", "Graph", "Epochs", "Program", "M samples/s", "Ours is", "F1")
    for name, epochs, seeds in ("BlogCatalog", 200, 1), ("Cora", 2000, 5):
        np.save("edges.npy", real_edges(name))
        rate = {}
        for program in "ours", "plain", "grape":
            words = "-m", "scripts.benchmarks.line_peers", program, "edges.npy", epochs, "v.npy"
            rates, scores = [], []
            for seed in range(seeds):
                rates.append(float(measure(sys.executable, *words, seed).output.splitlines()[-1]))
                scores.append(f1(name, "v.npy"))
            rate[program] = float(np.median(rates)) / 1e6
            gain = ratio(rate["ours"], rate[program])
            row(name, epochs, program, rate[program], gain, mean_f1(scores))


def quality() -> None:
    original = peer("line")
    title = "Micro / macro F1 at dimension 128, with half the labels"
    heading(title, "Graph", "Settings", "C++", "Ours", "Our seconds")
    for name, order in product(GRAPHS, (1, 2)):
        # One run on a small graph can be a point off. The C++ varies by its threads' timing.
        samples, runs = (50, 1) if name == "BlogCatalog" else (10, 3)
        flags = f"-train {write_net(real_edges(name), True)} -output v -size 128 -order {order}"
        words = f"{flags} -samples {samples} -threads 2".split()
        theirs, ours = [], []
        for seed in range(1, runs + 1):
            if original:
                measure(original, *words)
                theirs.append(f1(name, "v"))
            seconds = measure("line", *words, "-seed", seed).seconds
            ours.append(f1(name, "v"))
        row(name, f"order {order}, {samples} M samples", mean_f1(theirs), mean_f1(ours), seconds)
    for name, flags in product(GRAPHS, ("-preset quality -dimension 128", "")):
        command = "line", "-graph", data_file(GRAPHS[name][0]), "-output", "v", *flags.split()
        measure(*command, "-samples", 0.01)  # Compiles.
        seconds = measure(*command).seconds
        row(name, f"`{flags or '-graph'}`", None, mean_f1([f1(name, "v")]), seconds)
