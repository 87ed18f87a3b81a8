"""The GPU's results beside the CPU's, as means over seeds, and with more or less at once."""

from collections.abc import Callable
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from embedgraph.graph.adjacency import adjacency
from embedgraph.graph.graph import Graph
from embedgraph.line.cuda import steps as line_steps
from embedgraph.line.run import run as run_line
from embedgraph.line.settings import LineSettings
from embedgraph.metrics.classification import score_classification
from embedgraph.metrics.recall import score_recall
from embedgraph.metrics.reconstruction import score_reconstruction
from embedgraph.poincare.cuda import steps as sgd_steps
from embedgraph.poincare.run import sgd_trainer
from embedgraph.poincare.settings import PoincareSettings
from embedgraph.rsfk.run import run as find_neighbors
from embedgraph.rsfk.settings import SearchSettings
from scripts.gpu import data
from scripts.gpu.figures import report, sized

Score = Callable[[str, int], float]  # Of a device and a seed.


def mean_of(score: Score, device: str) -> float:
    return float(np.mean([score(device, seed) for seed in range(sized(3, 1))]))


def compare(name: str, score: Score, allowed_loss: float) -> None:
    report(f"{name}, CPU", on_cpu := mean_of(score, "cpu"))
    report(f"{name}, GPU", mean_of(score, "cuda"), at_least=on_cpu - allowed_loss)


def line() -> None:
    nodes = sized(20_000, 400)
    edges = data.network(nodes, 15 * nodes)
    labels = np.column_stack([np.arange(nodes), np.arange(nodes) % 20])
    options = {"dimension": 128, "directed": False, "samples": sized(60, 0.01)}
    for order in "1", "2":

        def micro_f1(device: str, seed: int, order: str = order) -> float:
            chosen = {"order": order, "device": device, "seed": seed}
            settings = LineSettings.of(preset="cpp", **options, **chosen)
            vectors = run_line(Graph(np.arange(nodes), edges), settings).vectors
            return 100 * score_classification(vectors, labels, splits=1)[0, 0]

        compare(f"LINE order {order}: micro F1", micro_f1, 0.7)
        more = {
            "SAMPLES_PER_NODE": 4 * line_steps.SAMPLES_PER_NODE,
            "MOST_STALE_RATE": 4 * line_steps.MOST_STALE_RATE,
        }
        with patch.dict(vars(line_steps), more):
            report(
                f"LINE order {order}: micro F1, 4 times the samples at once", micro_f1("cuda", 0)
            )


def sgd() -> None:
    _sgd_on("mammals", epochs=50)
    _sgd_on("nouns", epochs=15)


def _sgd_on(name: str, epochs: int) -> None:
    edges, nodes = data.hierarchy(large=name == "nouns")
    graph = adjacency(edges, nodes)
    sources = np.random.default_rng(1).permutation(np.flatnonzero(graph.degrees()))[:3000]
    recipe = PoincareSettings(
        dimension=10, epochs=sized(epochs, 1), start_lr=0.5, end_lr=0.5, number_negatives=20
    )

    def score(device: str, seed: int) -> float:
        trainer = sgd_trainer(edges, nodes, replace(recipe, device=device, seed=seed))
        list(trainer.run())
        return score_reconstruction(trainer.vectors(), graph, sources).map

    compare(f"SGD on {name}: MAP", score, 0.01)
    with patch.object(sgd_steps, "EDGES_PER_NODE", sgd_steps.EDGES_PER_NODE / 4):
        report(f"SGD on {name}: MAP, batches a quarter the size", mean_of(score, "cuda"))


def search() -> None:
    name, points = data.patches(sized(300_000, 500))
    for trees in sized(None, 3), 8:

        def recall(device: str, seed: int, trees: int | None = trees) -> float:
            settings = SearchSettings(
                number_neighbors=data.NEIGHBORS, n_trees=trees, device=device, seed=seed
            )
            return score_recall(points, find_neighbors(points, settings).ids, sample_size=5000)

        compare(f"{name}, {trees or 'default'} trees: recall", recall, 0.005)
