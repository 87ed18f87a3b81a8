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
from embedgraph.rsfk.results import Neighbors
from embedgraph.rsfk.run import group_points, run
from embedgraph.rsfk.settings import SearchSettings
from embedgraph.rsfk.sparse.choice import is_sparse

SKLEARN_METRICS = {"l2": "euclidean", "minkowski": "euclidean"}  # Its `p` is 2 by default.


@dataclass(kw_only=True, repr=False, eq=False)
class RSFKTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Stands in for `KNeighborsTransformer`. After `fit_transform`, `recall_` is the recall.

    As there, a row of distances holds one entry more than `n_neighbors`: the point itself.
    `grouping_` is the index: the points' cells, or None where cells would not help.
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
        self._keep(X)
        if self.client is None:
            self.grouping_ = group_points(self.points_, self._settings(self.n_neighbors))
        return self

    def transform(self, X: Any) -> Any:
        queries = self._queries(X)
        is_fitted_set = _are_equal(queries, self.points_)
        return self._graph(self._search(None if is_fitted_set else queries, self._row_length()))

    def fit_transform(self, X: Any, y: None = None) -> Any:
        self._keep(X)
        found = self._search(None, self._row_length(), measures_recall=True)
        self.recall_ = found.recall
        self.grouping_ = found.grouping
        return self._graph(found)

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances and the row numbers of each query's neighbours, nearest first.

        Without `X`, each fitted point is a query, and is not its own neighbour.
        """
        check_is_fitted(self)
        count = self.n_neighbors if n_neighbors is None else n_neighbors
        found = self._search(None if X is None else self._queries(X), count, include_self=False)
        ids = found.ids.astype(np.intp)
        return (found.distances.astype(np.float64), ids) if return_distance else ids

    def _keep(self, X: Any) -> None:
        check_choice("mode", self.mode, ("distance", "connectivity"))
        check_range("n_neighbors", self.n_neighbors, 1, MAX_NEIGHBORS - (self.mode == "distance"))
        self.points_ = as_points(validate_data(self, X, accept_sparse="csr"))
        self.n_samples_fit_ = self._n_features_out = self.points_.shape[0]
        self.grouping_ = None

    def _queries(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return as_points(validate_data(self, X, accept_sparse="csr", reset=False))

    def _row_length(self) -> int:
        lists_self = self.mode == "distance"
        check_range("n_neighbors", self.n_neighbors, 1, self.points_.shape[0] - lists_self)
        return self.n_neighbors + lists_self

    @settings_named(number_neighbors="n_neighbors", threads="n_jobs")
    def _settings(self, count: int, include_self: bool = True) -> SearchSettings:
        return SearchSettings(
            number_neighbors=count,
            include_self=include_self,
            metric=SKLEARN_METRICS.get(self.metric, self.metric),
            recall=self.recall,
            threads=self.n_jobs if self.n_jobs and self.n_jobs > 0 else None,
            device=self.device,
            shard_size=self.shard_size,
            seed=as_seed(self.random_state) or 0,
        )

    def _search(
        self,
        queries: np.ndarray | None,
        count: int,
        *,
        include_self: bool = True,
        measures_recall: bool = False,
    ) -> Neighbors:
        settings = self._settings(count, include_self)
        grouping = getattr(self, "grouping_", None)  # Pickles of format 1 hold none.
        with open_cluster(self.client, self.scratch, settings) as cluster:
            return run(
                self.points_,
                settings,
                queries,
                cluster,
                grouping=grouping,
                measures_recall=measures_recall,
            )

    def _graph(self, found: Neighbors) -> Any:
        values = found.distances if self.mode == "distance" else np.ones(found.ids.shape)
        return sparse_graph(found.ids, values.astype(np.float64), self.points_.shape[0])


def _are_equal(first: Any, second: Any) -> bool:
    if is_sparse(first) and is_sparse(second):
        return first.shape == second.shape and not (first != second).nnz
    return not (is_sparse(first) or is_sparse(second)) and np.array_equal(first, second)
