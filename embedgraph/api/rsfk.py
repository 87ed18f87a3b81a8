"""gpu-rsfk's class, with the signatures and result shapes of its three working methods."""

import ctypes
import time
import warnings
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from embedgraph.api.arguments import as_points, as_seed
from embedgraph.compute.cluster import open_cluster
from embedgraph.errors import settings_named
from embedgraph.rsfk.run import partition, run
from embedgraph.rsfk.settings import PARTITION_LEAF, SearchSettings

AUTOMATIC = -1
WORRYING_RECALL = 0.9
LOG_NAMES = "Tree Depth", "Max Leaf Size", "Min Leaf Size", "Total Leaves"


class RSFK:
    """Nearest neighbours by squared Euclidean distance. After a search, `recall_` is its recall.

    Rows come sorted and always full, and equal points are split evenly, so `ensure_valid_indices`,
    `add_bit_random_motion` and `random_motion_force` have nothing left to do. Queries are never
    explored, whatever `nn_exploring_factor` says.
    """

    shard_size: int | None = None  # Pickles of format 1 do not hold it.

    def __init__(
        self,
        random_state: Any = SearchSettings.seed,
        *,
        device: str = SearchSettings.device,
        client: Any = None,
        scratch: str = ".",
        shard_size: int | None = None,
    ) -> None:
        self.random_state = random_state
        self.device = device
        self.client = client
        self.scratch = scratch
        self.shard_size = shard_size

    def find_nearest_neighbors(
        self,
        points: ArrayLike,
        num_nearest_neighbors: int,
        n_trees: int = -1,
        max_tree_depth: int = SearchSettings.max_tree_depth,
        verbose: int = 0,
        min_tree_children: int = -1,
        max_tree_children: int = -1,
        ensure_valid_indices: bool = True,
        add_bit_random_motion: bool = False,
        random_motion_force: float = 1.0,
        nn_exploring_factor: int = -1,
        point_in_self_neigh: bool = True,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each point's neighbours: int32 indices and float32 squared distances, (N, K)."""
        settings = self._settings(
            number_neighbors=num_nearest_neighbors,
            n_trees=n_trees,
            max_tree_depth=max_tree_depth,
            min_tree_children=min_tree_children,
            max_tree_children=max_tree_children,
            nn_exploring_factor=nn_exploring_factor,
            include_self=bool(point_in_self_neigh),
        )
        return self._search(points, None, settings, verbose)

    def find_nearest_neighbors_ann(
        self,
        points: ArrayLike,
        query_points: ArrayLike,
        num_nearest_neighbors: int,
        n_trees: int = -1,
        max_tree_depth: int = SearchSettings.max_tree_depth,
        verbose: int = 0,
        min_tree_children: int = -1,
        max_tree_children: int = -1,
        ensure_valid_indices: bool = True,
        add_bit_random_motion: bool = False,
        random_motion_force: float = 1.0,
        nn_exploring_factor: int = -1,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each query's neighbours among `points`, as indices and squared distances."""
        settings = self._settings(
            number_neighbors=num_nearest_neighbors,
            n_trees=n_trees,
            max_tree_depth=max_tree_depth,
            min_tree_children=min_tree_children,
            max_tree_children=max_tree_children,
        )
        return self._search(points, as_points(query_points), settings, verbose)

    def cluster_by_sample_tree(
        self,
        points: ArrayLike,
        max_tree_depth: int = SearchSettings.max_tree_depth,
        verbose: int = 1,
        min_tree_children: int = PARTITION_LEAF // 4,
        max_tree_children: int = PARTITION_LEAF,
        add_bit_random_motion: bool = False,
        random_motion_force: float = 1.0,
        numpy_result_format: bool = True,
    ) -> tuple[Any, ...]:
        """Return one tree's leaf count, largest size, leaves padded with -1, and leaves' sizes."""
        began = time.perf_counter()
        settings = self._settings(
            max_tree_depth=max_tree_depth,
            min_tree_children=min_tree_children,
            max_tree_children=max_tree_children,
        )
        leaves = partition(as_points(points), settings)
        sizes = np.bincount(leaves).astype(np.int32)
        buckets = np.full((len(sizes), sizes.max()), -1, np.int32)
        buckets[np.arange(sizes.max()) < sizes[:, None]] = np.argsort(leaves, kind="stable")
        if verbose:
            print(f"Creating cluster with one tree takes {time.perf_counter() - began:f} seconds")
        if numpy_result_format:
            return *buckets.shape, buckets.ravel(), sizes
        return *map(ctypes.c_int, buckets.shape), *map(
            np.ctypeslib.as_ctypes, (buckets.ravel(), sizes)
        )

    @settings_named(number_neighbors="num_nearest_neighbors")
    def _settings(self, **arguments: Any) -> SearchSettings:
        count = {"number_neighbors": arguments.pop("number_neighbors", 1)}
        given = {name: value for name, value in arguments.items() if value != AUTOMATIC}
        return SearchSettings(
            metric="sqeuclidean",
            seed=as_seed(self.random_state) or 0,
            device=self.device,
            shard_size=self.shard_size,
            **count,
            **given,
        )

    def _search(
        self, points: ArrayLike, queries: np.ndarray | None, settings: SearchSettings, verbose: int
    ) -> tuple[np.ndarray, np.ndarray]:
        began = time.perf_counter()
        with open_cluster(self.client, self.scratch, settings) as cluster:
            found = run(as_points(points), settings, queries, cluster)
        self.recall_ = found.recall
        figures = {name: [tree[at] for tree in found.trees] for at, name in enumerate(LOG_NAMES)}
        self.log_forest = SimpleNamespace(data=figures)
        if verbose:
            if settings.n_trees is None:
                print(f"Automatically setting n_trees to {len(found.trees)}")
            print(f"Creating RSFK forest takes {time.perf_counter() - began:f} seconds")
            print(found.summary())
        if verbose > 1:
            print("\n".join(f"{name}: {values}" for name, values in figures.items()))
        if found.recall < WORRYING_RECALL:
            advice = f"n_trees=-1 works until it is {SearchSettings.recall}"
            warnings.warn(f"the recall is only {found.recall:.3f}; {advice}", stacklevel=3)
        return found.ids, found.distances
