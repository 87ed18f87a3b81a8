"""LINE as a scikit-learn estimator."""

from typing import Any, Self

from embedgraph.api.arguments import as_start
from embedgraph.api.estimators import GraphEstimator
from embedgraph.api.graphs import as_graph
from embedgraph.api.line_training import train
from embedgraph.line.settings import LineSettings


class LINE(GraphEstimator, settings=LineSettings):
    """Graph embedding with all the settings of the `line` command, under the same names.

    A setting left as None comes from `preset`: "quality", "cpp" (the defaults of `line -train`) or
    "class" (those of `line -graph`). After `fit`, row i of `embedding_` belongs to `nodes_[i]`.
    """

    preset: str = "quality"
    order: int | str | None = None
    bipartite: bool | None = None
    device: str = LineSettings.device
    client: Any = None
    scratch: str = "."
    random_state: Any = None
    verbose: bool = False

    def fit(
        self,
        X: Any,
        y: None = None,
        *,
        initial: Any = None,
        freeze: bool = False,
        columns: str | None = None,
    ) -> Self:
        """`X` is a networkx graph, a sparse matrix, or a table of source, target and any weight.

        `columns` chooses those of a data frame, as in "2,1".
        `initial` maps some nodes to their starting vectors; `freeze` keeps those as they are.
        """
        settings = self._settings(order=None if self.order is None else str(self.order))
        graph = as_graph(X, self.bipartite, columns)
        start = as_start(initial, freeze, graph.names, settings.dimension)
        self.embedding_, self.loss_ = train(self, graph, settings, start)
        self.nodes_ = graph.names
        return self
