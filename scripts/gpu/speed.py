"""Each method on the GPU and on all cores. Training is timed alone, and a search whole."""

from dataclasses import replace
from functools import partial

import numpy as np

from embedgraph.compute.threads import usable_cores
from embedgraph.graph.graph import Graph
from embedgraph.line.run import make_trainer
from embedgraph.line.settings import LineSettings
from embedgraph.metrics.recall import score_recall
from embedgraph.poincare.run import sgd_trainer
from embedgraph.poincare.settings import PoincareSettings
from embedgraph.rsfk.results import Neighbors
from embedgraph.rsfk.run import run as find_neighbors
from embedgraph.rsfk.settings import SearchSettings
from scripts.gpu import data
from scripts.gpu.figures import on_h100, report, seconds, sized


def line() -> None:
    nodes = sized(10**6, 400)
    edges = data.network(nodes, 10 * nodes)
    for device, millions, bounds in ("cuda", 500, on_h100(at_least=250)), ("cpu", 50, {}):
        chosen = {"dimension": 128, "samples": sized(millions, 0.005), "device": device}
        settings = LineSettings.of(preset="cpp", directed=False, **chosen)
        trainer = make_trainer(Graph(np.arange(nodes), edges), settings)
        taken = seconds(trainer.train, 3)
        name = f"LINE, {nodes:,} nodes, dimension 128, 5 negatives, {device}"
        report(name, trainer.samples / taken / 1e6, "M samples/s", **bounds)


def sgd() -> None:
    edges, nodes = data.hierarchy(large=True)
    settings = PoincareSettings(dimension=10, number_negatives=50, epochs=6, threads=usable_cores())
    for device, bounds in ("cuda", on_h100(at_most=10)), ("cpu", {}):
        epochs = sgd_trainer(edges, nodes, replace(settings, device=device)).run()
        name = f"SGD epoch, {nodes:,} nodes, dimension 10, 50 negatives, {device}"
        report(name, 1000 * seconds(partial(next, epochs)), "ms", **bounds)


def _search(
    name: str, points: np.ndarray, settings: SearchSettings, runs: int, **bounds: float
) -> None:
    """From the array on the host to the results on the host, after a run on a part of it."""
    name = f"{len(points):,} {name}, {settings.device}"
    search = partial(find_neighbors, settings=settings)
    search(points[: len(points) // 4])
    latest: dict[str, Neighbors] = {}
    taken = seconds(lambda: latest.update(found=search(points)), runs, warm_up=False)
    report(name, taken, "s", **bounds)
    recall = score_recall(points, latest["found"].ids, sample_size=2000)
    report(f"{name}: recall", recall, latest["found"].summary(), at_least=settings.recall)


def patches() -> None:
    name, points = data.patches(sized(10**6, 500))
    settings = SearchSettings(number_neighbors=data.NEIGHBORS, device="cuda")
    _search(name, points, settings, 5, **(on_h100(at_most=0.5) if name == "patches" else {}))
    for most in 384, 1536:
        _search(f"{name}, leaves to {most}", points, replace(settings, max_tree_children=most), 1)
    _search(name, points, replace(settings, device="cpu"), 1)


def uniform() -> None:
    points = data.uniform()
    settings = SearchSettings(number_neighbors=data.NEIGHBORS, recall=1, device="cuda")
    _search("uniform points, exact", points, settings, 3, **on_h100(at_most=3))
    for device in "cuda", "cpu":
        _search("uniform points, exact", points[::4].copy(), replace(settings, device=device), 1)
