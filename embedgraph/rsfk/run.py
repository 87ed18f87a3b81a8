"""The one entrance of the neighbour search, for the command and the classes."""

import logging
from dataclasses import replace

import numpy as np

from embedgraph.compute.cluster import Cluster
from embedgraph.compute.devices import require_device
from embedgraph.compute.memory import allowed_bytes
from embedgraph.compute.random import stream_key
from embedgraph.compute.threads import Workers
from embedgraph.rsfk.backend import Backend
from embedgraph.rsfk.cpu.searcher import Searcher
from embedgraph.rsfk.cuda.searcher import CudaSearcher
from embedgraph.rsfk.driver import search
from embedgraph.rsfk.footprint import search_bytes
from embedgraph.rsfk.leaves import START
from embedgraph.rsfk.metric import check_shapes
from embedgraph.rsfk.reductions import reduced, with_products
from embedgraph.rsfk.results import Neighbors, Progress, ignore_progress, with_recall
from embedgraph.rsfk.samples import TREE
from embedgraph.rsfk.settings import PARTITION_LEAF, SearchSettings
from embedgraph.rsfk.shards.driver import search_in_shards

log = logging.getLogger(__name__)

USABLE_SHARE = 0.75  # Of memory. The rest is for a mapped input's pages, and for other programs.


def run(
    points: np.ndarray,
    settings: SearchSettings,
    queries: np.ndarray | None = None,
    cluster: Cluster | None = None,
    progress: Progress = ignore_progress,
) -> Neighbors:
    """Find each point's neighbours, or each query's among the points, and measure their recall.

    A search in shards needs a `cluster` for its scratch folder. Without one, a search that is too
    large for memory is refused.
    """
    require_device(settings.device)
    check_shapes([points] if queries is None else [points, queries])
    base, asking, metric = reduced(points, queries, settings.metric)
    if settings.metric != "dot":
        return _run(base, replace(settings, metric=metric), asking, cluster, progress)
    wanted = settings.number_neighbors
    others = settings.others(queries is not None)
    settings.check_count(len(points), queries is not None)
    # A point is among the candidates for its own list, so it needs a place there.
    plain = replace(settings, metric=metric, number_neighbors=others + (queries is None))
    found = _run(base, plain, asking, cluster, progress)
    with Workers(settings.threads) as workers:
        return with_products(found, points, queries, wanted, others, workers)


def _run(
    points: np.ndarray,
    settings: SearchSettings,
    queries: np.ndarray | None,
    cluster: Cluster | None,
    progress: Progress,
) -> Neighbors:
    if cluster and _needs_shards(points, queries, settings, cluster):
        return search_in_shards(make_backend, points, settings, queries, cluster, progress)
    found = search(make_backend, points, settings, queries, progress)
    return with_recall(found, points, queries, settings)


def _needs_shards(
    points: np.ndarray, queries: np.ndarray | None, settings: SearchSettings, cluster: Cluster
) -> bool:
    if cluster.client is not None or settings.shard_size is not None:
        return True
    needed = search_bytes(points, queries, settings)
    if is_too_large := needed >= USABLE_SHARE * allowed_bytes():
        log.info(f"One search would need about {needed / 1e9:,.1f} GB, so it goes in shards.")
    return is_too_large


def partition(points: np.ndarray, settings: SearchSettings) -> np.ndarray:
    """The number of each point's leaf in one tree, as int32."""
    require_device(settings.device)
    check_shapes([points])
    points, _, metric = reduced(points, None, settings.metric)
    with Workers(settings.threads) as workers:
        plain = replace(settings, number_neighbors=1, metric=metric)
        searcher = make_backend(points, None, plain, workers)
        key = stream_key(settings.seed, TREE, 0)
        leaves, order = searcher.one_tree(
            key, settings.leaf_sizes(PARTITION_LEAF), settings.max_tree_depth
        )
    sizes = np.diff(np.r_[np.sort(leaves[:, START]), len(points)])
    numbers = np.empty(len(points), np.int32)
    numbers[order] = np.repeat(np.arange(len(sizes)), sizes)
    return numbers


def make_backend(
    points: np.ndarray, queries: np.ndarray | None, settings: SearchSettings, workers: Workers
) -> Backend:
    if settings.device == "cuda":
        return CudaSearcher(points, queries, settings.metric, workers, settings.number_neighbors)
    return Searcher(points, queries, settings.metric, workers)
