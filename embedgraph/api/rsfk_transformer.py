"""The neighbour search as a scikit-learn transformer."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from embedgraph.api.arguments import as_points, as_seed
from embedgraph.compute.cluster import open_cluster
from embedgraph.errors import check_choice, check_range, settings_named
from embedgraph.graph.sparse import sparse_graph
from embedgraph.limits import MAX_NEIGHBORS
from embedgraph.rsfk.run import run
from embedgraph.rsfk.settings import SearchSettings


@dataclass(kw_only=True, repr=False, eq=False)
class RSFKTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Stands in for `KNeighborsTransformer`. After `fit_transform`, `recall_` is the recall.

    As there, a row of distances holds one entry more than `n_neighbors`: the point itself.
    """

    mode: str = "distance"
    n_neighbors: int = 5
    metric: str = SearchSettings.metric
    recall: float = SearchSettings.recall
    n_jobs: int | None = None
    device: str = SearchSettings.device
    client: Any = None
    scratch: str = "."
    shard_size: int | None = None
    random_state: Any = SearchSettings.seed

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: None = None) -> Self:
        check_choice("mode", self.mode, ("distance", "connectivity"))
        check_range("n_neighbors", self.n_neighbors, 1, MAX_NEIGHBORS - (self.mode == "distance"))
        self.points_ = as_points(validate_data(self, X, accept_sparse="csr"))
        self.n_samples_fit_ = self._n_features_out = len(self.points_)
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        queries = as_points(validate_data(self, X, accept_sparse="csr", reset=False))
        return self._graph(None if np.array_equal(queries, self.points_) else queries)[0]

    def fit_transform(self, X: Any, y: None = None) -> Any:
        graph, self.recall_ = self.fit(X)._graph(None)
        return graph

    @settings_named(number_neighbors="n_neighbors", threads="n_jobs")
    def _graph(self, queries: np.ndarray | None) -> tuple[Any, float]:
        lists_self = self.mode == "distance"
        check_range("n_neighbors", self.n_neighbors, 1, len(self.points_) - lists_self)
        settings = SearchSettings(
            number_neighbors=self.n_neighbors + lists_self,
            metric=self.metric,
            recall=self.recall,
            threads=self.n_jobs if self.n_jobs and self.n_jobs > 0 else None,
            device=self.device,
            shard_size=self.shard_size,
            seed=as_seed(self.random_state) or 0,
        )
        with open_cluster(self.client, self.scratch, settings) as cluster:
            found = run(self.points_, settings, queries, cluster)
        values = found.distances if self.mode == "distance" else np.ones(found.ids.shape)
        return sparse_graph(found.ids, values.astype(np.float64), len(self.points_)), found.recall
