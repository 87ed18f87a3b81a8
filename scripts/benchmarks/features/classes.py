"""The rows that call a Python class. Each function gives our call and the peer's."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

import embedgraph
from scripts.benchmarks.features import inputs

Calls = tuple[Callable[[], object], Callable[[], object]]
EPOCHS = 4


def poincare() -> Calls:
    from gensim.models.poincare import PoincareModel

    frame = pd.read_csv(inputs.need("tree.tsv"), sep="\t", header=None)[:40_000]
    pairs = list(frame.itertuples(index=False, name=None))
    model = embedgraph.PoincareEmbedding(dimension=17, method="sgd", epochs=1, number_negatives=10)
    return partial(model.fit, frame), lambda: PoincareModel(pairs, 17, burn_in=0).train(1)


def _grape(edges: np.ndarray) -> Callable[[], object]:
    from scripts.benchmarks.line_peers import grape

    return partial(grape(edges, seed=1), EPOCHS)


def first_order_line() -> Calls:
    edges = inputs.network()
    model = embedgraph.FirstOrderLINE(number_of_epochs=EPOCHS, verbose=False)
    return partial(model.fit_transform, edges), _grape(edges)


def line(form: str) -> Calls:
    edges = inputs.network()
    graph: Any = pd.DataFrame(inputs.names(edges))
    if form == "sparse":
        graph = sparse.csr_matrix((np.ones(len(edges)), edges.T), (edges.max() + 1,) * 2)
    return partial(embedgraph.LINE(preset="class", epochs=EPOCHS).fit, graph), _grape(edges)


def rsfk() -> Calls:
    points = inputs.points(300)

    def theirs() -> object:
        from pynndescent import NNDescent  # Late: it compiles on import.

        return NNDescent(points, n_neighbors=15, n_jobs=-1).neighbor_graph

    return partial(embedgraph.RSFK().find_nearest_neighbors, points, 15), theirs


def rsfk_queries() -> Calls:
    import faiss

    points, queries = inputs.points(300), np.load(inputs.need("queries-300.npy"))
    ours = partial(embedgraph.RSFK().find_nearest_neighbors_ann, points, queries, 15)
    return ours, partial(faiss.knn, queries, points, 15)


def rsfk_partition() -> Calls:
    from sklearn.neighbors import KDTree

    points = inputs.points(3)
    ours = partial(embedgraph.RSFK().cluster_by_sample_tree, points, verbose=0)
    return ours, partial(KDTree, points, leaf_size=64)


def transformer() -> Calls:
    from sklearn.neighbors import KNeighborsTransformer

    frame = pd.DataFrame(inputs.points(17))
    ours, theirs = embedgraph.RSFKTransformer(), KNeighborsTransformer(n_jobs=-1)
    return partial(ours.fit_transform, frame), partial(theirs.fit_transform, frame)


CLASSES: dict[str, tuple[str, Callable[[], Calls]]] = {
    "class-PoincareEmbedding": ("gensim", poincare),
    "class-FirstOrderLINE": ("GRAPE", first_order_line),
    "class-LINE-frame": ("GRAPE", partial(line, "frame")),
    "class-LINE-sparse": ("GRAPE", partial(line, "sparse")),
    "class-RSFK": ("pynndescent", rsfk),
    "class-RSFK-queries": ("faiss, exact", rsfk_queries),
    "class-RSFK-partition": ("scikit-learn", rsfk_partition),
    "class-RSFKTransformer": ("scikit-learn, exact", transformer),
}
