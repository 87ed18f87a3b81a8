"""Choosing between a search of all points at once and one in shards."""

import logging

import numpy as np

from embedgraph.compute.cluster import Cluster
from embedgraph.compute.memory import allowed_bytes
from embedgraph.rsfk.driver import Neighbors, Progress, find_neighbors
from embedgraph.rsfk.footprint import search_bytes
from embedgraph.rsfk.metric import check_shapes
from embedgraph.rsfk.settings import SearchSettings
from embedgraph.rsfk.shards.driver import find_in_shards

log = logging.getLogger(__name__)

USABLE_SHARE = 0.75  # The rest is for the pages of a mapped input, and for other programs.


def find_anywhere(
    points: np.ndarray,
    settings: SearchSettings,
    queries: np.ndarray | None,
    cluster: Cluster,
    shard_size: int | None = None,
    progress: Progress = lambda share, recall: None,
) -> Neighbors:
    if cluster.client is None and shard_size is None:
        check_shapes([points] if queries is None else [points, queries])
        needed = search_bytes(points, queries, settings)
        if needed < USABLE_SHARE * allowed_bytes():
            return find_neighbors(points, settings, queries, progress)
        log.info(f"One search would need about {needed / 1e9:,.1f} GB, so it goes in shards.")
    return find_in_shards(points, settings, queries, cluster, shard_size, progress)
