"""The one entrance of the neighbour search, for the command and the classes."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any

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
from embedgraph.rsfk.lists import list_length
from embedgraph.rsfk.reductions import reduced, with_products
from embedgraph.rsfk.results import Grouping, Neighbors, Progress, ignore_progress, with_recall
from embedgraph.rsfk.samples import TREE
from embedgraph.rsfk.settings import PARTITION_LEAF, SearchSettings
from embedgraph.rsfk.shards.driver import search_in_shards
from embedgraph.rsfk.sparse.choice import checked_dense, is_better_sparse, is_too_wide_to_be_dense
from embedgraph.rsfk.sparse.search import search_sparse

log = logging.getLogger(__name__)

USABLE_SHARE = 0.75  # Of memory. The rest is for a mapped input's pages, and for other programs.
FEWEST_POINTS_TO_GROUP = 20_000


def run(
    points: np.ndarray,
    settings: SearchSettings,
    queries: np.ndarray | None = None,
    cluster: Cluster | None = None,
    progress: Progress = ignore_progress,
    *,
    grouping: Grouping | None = None,
    measures_recall: bool = True,
) -> Neighbors:
    """Find each point's neighbours, or each query's among the points, and measure their recall.

    The points and queries may be SciPy's sparse matrices. A search in shards needs a `cluster` for
    its scratch folder. Without one, a search that is too large for memory is refused. A `grouping`
    from `group_points`, or from an earlier result for these points, saves making the cells again.
    """
    require_device(settings.device)
    if _stays_sparse(points, settings, cluster):
        return search_sparse(points, settings, queries, progress)
    points, queries = checked_dense(points, queries)
    settings.check_count(len(points), queries is not None)
    base, asking, metric = reduced(points, queries, settings.metric)
    others = settings.others(queries is not None)
    plain = replace(settings, metric=metric)
    if settings.metric == "dot" and not others:
        asking = None  # Each list is just its own point.
    elif settings.metric == "dot":
        # A point is a candidate for its own list, and needs a place there.
        plain = replace(plain, number_neighbors=others + (queries is None))
    if cluster and _needs_shards(base, asking, plain, cluster):
        found = search_in_shards(make_backend, base, plain, asking, cluster, progress)
    else:
        found = search(partial(make_backend, grouping=grouping), base, plain, asking, progress)
        found = with_recall(found, base, asking, plain) if measures_recall else found
    if settings.metric != "dot":
        return found
    with Workers(settings.threads) as workers:
        return with_products(found, points, queries, settings.number_neighbors, others, workers)


def _stays_sparse(points: Any, settings: SearchSettings, cluster: Cluster | None) -> bool:
    if settings.metric == "poincare" or not is_better_sparse(points):
        return False
    is_spread = settings.shard_size is not None or (cluster and cluster.client is not None)
    if not (settings.asks_for_trees or settings.device != "cpu" or is_spread):
        return True
    if is_too_wide := is_too_wide_to_be_dense(points):
        log.warning("These points are too wide to be dense, so they get exact search on this CPU.")
    return is_too_wide


def group_points(points: np.ndarray, settings: SearchSettings) -> Grouping | None:
    """The points' cells, for later searches. None if those would not search these cells."""
    if is_better_sparse(points):
        return None
    points, _ = checked_dense(points)
    is_worth_it = len(points) >= FEWEST_POINTS_TO_GROUP and settings.recall < 1
    fits = search_bytes(points, points[:1], settings) < USABLE_SHARE * allowed_bytes()
    if not (is_worth_it and fits and settings.device == "cpu" and settings.shard_size is None):
        return None
    base, _, metric = reduced(points, points[:1], settings.metric)
    with Workers(settings.threads) as workers:
        searcher = Searcher(base, None, metric, workers)
        if searcher.has_cells:
            searcher.group(list_length(settings.number_neighbors), settings.seed)
    return searcher.grouping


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
    points, _, metric = reduced(*checked_dense(points), settings.metric)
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
    points: np.ndarray,
    queries: np.ndarray | None,
    settings: SearchSettings,
    workers: Workers,
    grouping: Grouping | None = None,
) -> Backend:
    if settings.device == "cuda":
        return CudaSearcher(points, queries, settings.metric, workers, settings.number_neighbors)
    searcher = Searcher(points, queries, settings.metric, workers)
    searcher.grouping = grouping
    return searcher
