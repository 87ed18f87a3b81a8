"""One warm run of a neighbour search, in a process of its own. Prints seconds and recall.

python -m scripts.benchmarks.rsfk_peers ours|pynndescent|ivf|hnsw|exact POINTS.npy K [RECALL]
"""

import json
import sys
import time
from typing import Any

import numpy as np

from embedgraph.metrics.recall import score_recall


def ours(points: np.ndarray, neighbors: int, recall: float) -> np.ndarray:
    from embedgraph.rsfk.run import run as find_neighbors
    from embedgraph.rsfk.settings import SearchSettings

    return find_neighbors(points, SearchSettings(number_neighbors=neighbors, recall=recall)).ids


def pynndescent(points: np.ndarray, neighbors: int, _recall: float) -> np.ndarray:
    from pynndescent import NNDescent

    return NNDescent(points, n_neighbors=neighbors, n_jobs=-1).neighbor_graph[0]


def with_faiss(description: str, parameters: str = "") -> Any:
    def search(points: np.ndarray, neighbors: int, _recall: float) -> np.ndarray:
        import faiss

        index = faiss.index_factory(points.shape[1], description.format(int(len(points) ** 0.5)))
        space: Any = faiss.ParameterSpace()
        space.set_index_parameters(index, parameters)
        index.train(points)
        index.add(points)
        return index.search(points, neighbors)[1]

    return search


PROGRAMS = {
    "ours": ours,
    "pynndescent": pynndescent,
    "ivf": with_faiss("IVF{},Flat", "nprobe=8"),
    "hnsw": with_faiss("HNSW16", "efSearch=32"),
    "exact": with_faiss("Flat"),
}


def main(name: str, path: str, neighbors: str, recall: str = "0.99") -> None:
    points, arguments = np.load(path), (int(neighbors), float(recall))
    PROGRAMS[name](points[: 40_000 if name == "ours" else 5000].copy(), *arguments)
    began = time.perf_counter()
    ids = PROGRAMS[name](points, *arguments)
    seconds = time.perf_counter() - began
    print(json.dumps({"seconds": seconds, "recall": score_recall(points, ids, sample_size=2000)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
