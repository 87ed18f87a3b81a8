"""Hyperbolic embedding as a scikit-learn estimator."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from embedgraph.api.arguments import as_seed
from embedgraph.api.graphs import as_folded_graph, as_start
from embedgraph.compute.devices import require_device
from embedgraph.errors import EmbedgraphError
from embedgraph.graph.hierarchy import CycleError
from embedgraph.graph.reversals import warn_of_reversals
from embedgraph.poincare import ball
from embedgraph.poincare.choice import choose, make_trainer
from embedgraph.poincare.settings import Request, SgdSettings


@dataclass(kw_only=True, repr=False, eq=False)
class PoincareEmbedding(BaseEstimator):
    """The `poincare` command's methods and settings, under the same names.

    After `fit`, row i of `embedding_` belongs to `nodes_[i]`, and `method_` names the method used.
    `fit` refuses edges that plainly go from parent to child, unless `child_first` insists.
    """

    dimension: int = SgdSettings.dimension
    method: str = "auto"
    iterations: int | None = None
    directed: bool | None = None
    child_first: bool = False
    closure: bool | None = None
    epochs: int | None = None
    start_lr: float | None = None
    end_lr: float | None = None
    number_negatives: int | None = None
    distribution_power: float | None = None
    negative_smoothing: float | None = None
    max_step_size: float | None = None
    init_std_dev: float | None = None
    retraction_updates: bool | None = None
    burn_in_epochs: int | None = None
    threads: int | None = None
    device: str = SgdSettings.device
    random_state: Any = None

    def fit(self, X: Any, y: None = None, *, initial: Any = None, freeze: bool = False) -> Self:
        """`X` is a table of child and ancestor, or a sparse matrix with a row for each child.

        `initial` maps some nodes to their starting points; `freeze` keeps those as they are.
        """
        values = self.get_params() | {"seed": as_seed(self.random_state)}
        given = {
            field.name: values[field.name]
            for field in fields(SgdSettings)
            if values[field.name] is not None
        }
        request = Request(
            method=self.method,
            iterations=self.iterations,
            directed=self.directed,
            child_first=self.child_first,
            closure=self.closure,
            given=given,
        )
        require_device(request.device)
        (nodes, edges, weights), symmetric = as_folded_graph(X)
        if symmetric:
            request = replace(request, directed=False)
        edges = edges[(edges[:, 0] != edges[:, 1]) & (True if weights is None else weights > 0)]
        if not len(edges):
            raise EmbedgraphError("the graph has no edge between two different nodes")
        if start := as_start(initial, freeze, nodes, self.dimension):
            if ball.norms(start.points).max() >= 1:
                raise EmbedgraphError("each starting point must have a norm under 1")
            ball.confine(start.points)
        try:
            choice = choose(edges, len(nodes), request, lambda node: str(nodes[node]))
        except CycleError as cycle:
            raise CycleError(nodes[cycle.nodes].tolist()) from None
        warn_of_reversals(
            edges, choice.left_out, lambda row: " -> ".join(map(repr, nodes[edges[row]].tolist()))
        )
        trainer = make_trainer(edges, len(nodes), request, choice, start)
        for _ in trainer.run():
            pass
        self.nodes_, self.embedding_ = nodes, np.ascontiguousarray(trainer.vectors())
        self.method_ = choice.method
        self.rows_ = {node: row for row, node in enumerate(nodes.tolist())}
        return self

    def fit_transform(self, X: Any, y: None = None, **start: Any) -> np.ndarray:
        return self.fit(X, **start).embedding_

    def distances(self, node: Any) -> np.ndarray:
        """The hyperbolic distance from a node to each of `nodes_`."""
        check_is_fitted(self)
        return ball.distances(self.embedding_[self.rows_[node]], self.embedding_)

    def distance(self, first: Any, second: Any) -> float:
        check_is_fitted(self)
        return float(ball.distances(*self.embedding_[[self.rows_[first], self.rows_[second]]]))

    def nearest(self, node: Any, count: int = 10) -> list[tuple[Any, float]]:
        """The nearest other nodes and their distances, nearest first."""
        distances = self.distances(node)
        order = np.argsort(distances, kind="stable")
        rows = order[order != self.rows_[node]][:count]
        return list(zip(self.nodes_[rows].tolist(), distances[rows].tolist(), strict=True))
