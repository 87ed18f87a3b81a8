"""Hyperbolic embedding as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from embedgraph.api.arguments import as_start
from embedgraph.api.estimators import GraphEstimator
from embedgraph.api.graphs import as_graph
from embedgraph.errors import EmbedgraphError
from embedgraph.geometry import ball_distances, farthest_outside_ball, into_ball
from embedgraph.poincare.run import run
from embedgraph.poincare.settings import PoincareSettings


class PoincareEmbedding(GraphEstimator, settings=PoincareSettings):
    """The `poincare` command's methods and settings, under the same names.

    After `fit`, row i of `embedding_` belongs to `nodes_[i]`, and `method_` names the method used.
    `fit` refuses edges that plainly go from parent to child, unless `child_first` insists.
    """

    dimension: int = PoincareSettings.dimension
    method: str = PoincareSettings.method
    child_first: bool = PoincareSettings.child_first
    bipartite: bool | None = None
    device: str = PoincareSettings.device
    random_state: Any = None

    def fit(
        self,
        X: Any,
        y: None = None,
        *,
        initial: Any = None,
        freeze: bool = False,
        columns: str | None = None,
    ) -> Self:
        """`X` is a table, a networkx graph or a sparse matrix of edges from child to ancestor.

        `columns` chooses those of a data frame, as in "2,1".
        `initial` maps some nodes to their starting points; `freeze` keeps those as they are.
        """
        settings = self._settings()
        graph = as_graph(X, self.bipartite, columns)
        if start := as_start(initial, freeze, graph.names, settings.dimension):
            if farthest_outside_ball(start.points):
                raise EmbedgraphError("each starting point must have a norm under 1")
            into_ball(start.points)
        vectors, self.method_ = run(graph, settings, start)
        self.embedding_ = np.ascontiguousarray(vectors)
        self.nodes_ = graph.names
        self.rows_ = {node: row for row, node in enumerate(graph.names.tolist())}
        return self

    def distances(self, node: Any) -> np.ndarray:
        """The hyperbolic distance from a node to each of `nodes_`."""
        check_is_fitted(self)
        return ball_distances(self.embedding_[self.rows_[node]], self.embedding_)

    def distance(self, first: Any, second: Any) -> float:
        check_is_fitted(self)
        return float(ball_distances(*self.embedding_[[self.rows_[first], self.rows_[second]]]))

    def nearest(self, node: Any, count: int = 10) -> list[tuple[Any, float]]:
        """The nearest other nodes and their distances, nearest first."""
        distances = self.distances(node)
        order = np.argsort(distances, kind="stable")
        rows = order[order != self.rows_[node]][:count]
        return list(zip(self.nodes_[rows].tolist(), distances[rows].tolist(), strict=True))
