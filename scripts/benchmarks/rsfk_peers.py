"""One warm neighbour search, in a process of its own. Prints seconds and recall.

    python -m scripts.benchmarks.rsfk_peers PROGRAM POINTS K [RECALL [QUERIES.npy]]

POINTS is a .npy file, or a sparse .npz whose rows have length 1. With QUERIES, an index is made
first, and only the queries are timed.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

SCORED_ROWS = 1000
SEEDS = 3  # Our work depends on the luck of a sample, so its time is a median.

Search = Callable[[Any], np.ndarray]  # From queries, or None for the points themselves, to ids.


def ours(points: Any, neighbors: int, recall: float, has_queries: bool, seed: int = 0) -> Search:
    from embedgraph import RSFKTransformer
    from embedgraph.rsfk.run import run
    from embedgraph.rsfk.settings import SearchSettings

    if has_queries:
        model = RSFKTransformer(n_neighbors=neighbors, recall=recall, random_state=seed).fit(points)
        return partial(model.kneighbors, return_distance=False)
    settings = SearchSettings(number_neighbors=neighbors, recall=recall, seed=seed)
    return lambda _: run(points, settings).ids


def pynndescent(points: Any, neighbors: int, *_: object) -> Search:
    from pynndescent import NNDescent

    if sparse.issparse(points):
        points = sparse.csr_matrix(points)
    metric = "cosine" if sparse.issparse(points) else "euclidean"
    return lambda _: NNDescent(points, metric, n_neighbors=neighbors, n_jobs=-1).neighbor_graph[0]


def kd_tree(points: np.ndarray, neighbors: int, *_: object) -> Search:
    from scipy.spatial import cKDTree

    return lambda _: cKDTree(points).query(points, neighbors, workers=-1)[1]


def with_faiss(
    description: str, parameters: str, points: np.ndarray, neighbors: int, *options: object
) -> Search:
    import faiss

    def made() -> Any:
        index = faiss.index_factory(points.shape[1], description.format(int(len(points) ** 0.5)))
        space: Any = faiss.ParameterSpace()
        space.set_index_parameters(index, parameters)
        index.train(points)
        index.add(points)
        return index

    if options[-1]:
        index = made()
        return lambda queries: index.search(queries, neighbors)[1]
    return lambda _: made().search(points, neighbors)[1]


PROGRAMS: dict[str, Callable[..., Search]] = {
    "ours": ours,
    "pynndescent": pynndescent,
    "cKDTree": kd_tree,
    "ivf": partial(with_faiss, "IVF{},Flat", "nprobe=8"),
    "hnsw": partial(with_faiss, "HNSW16", "efSearch=32"),
    "hnsw-512": partial(with_faiss, "HNSW16", "efSearch=512"),
    "exact": partial(with_faiss, "Flat", ""),
}


def recall_by_numpy(points: Any, queries: Any, ids: np.ndarray) -> float:
    """The share of true neighbours in some rows' lists, the point itself aside. Ties count."""
    base = points.astype(np.float64)
    squares = (base * base).sum(axis=1)
    others = ids.shape[1] - (queries is None)
    rows = np.random.default_rng(1).choice(len(ids), SCORED_ROWS, replace=False)
    found = 0
    for some in np.array_split(rows, 40):
        asked = base[some] if queries is None else queries[some].astype(np.float64)
        products = asked @ base.T
        distances = squares - 2 * (products.toarray() if sparse.issparse(base) else products)
        distances += (asked * asked).sum(axis=1)[:, None]
        if queries is None:
            distances[np.arange(len(some)), some] = np.inf
        for row, listed in zip(distances, ids[some], strict=True):
            farthest = np.partition(row, others - 1)[others - 1]
            is_true = row[np.unique(listed[listed >= 0])] <= farthest * (1 + 4e-6) + 1e-10
            found += min(int(is_true.sum()), others)
    return found / (others * len(rows))


def main(name: str, path: str, neighbors: str, recall: str = "0.99", asked: str = "") -> None:
    points = sparse.csr_array(sparse.load_npz(path)) if path.endswith(".npz") else np.load(path)
    queries = np.load(asked) if asked else None
    arguments = int(neighbors), float(recall), bool(asked)
    PROGRAMS[name](points[: 40_000 if name == "ours" else 5000].copy(), *arguments)(queries)
    runs = []
    for seed in [(seed,) for seed in range(SEEDS)] if name == "ours" else [()]:
        search = PROGRAMS[name](points, *arguments, *seed)
        began = time.perf_counter()
        ids = search(queries)
        runs.append((time.perf_counter() - began, ids))
    seconds, ids = sorted(runs, key=lambda run: run[0])[len(runs) // 2]
    print(json.dumps({"seconds": seconds, "recall": recall_by_numpy(points, queries, ids)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
