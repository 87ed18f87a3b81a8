"""The numba class of the same name, with its signature and its model."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from embedgraph.api.arguments import as_seed
from embedgraph.api.graphs import matrix_graph, numbered_graph
from embedgraph.api.line_training import train
from embedgraph.errors import settings_named
from embedgraph.line.settings import LineSettings

RENUMBER = (
    "number the nodes from 0, as in `ids, edges = np.unique(edges, return_inverse=True)`, or pass "
    "the ids as names to the class LINE, in a data frame"
)


class FirstOrderLINE:
    """First-order LINE on an undirected graph. One `random_state` always gives the same result."""

    bipartite: bool | None = None  # Pickles of format 1 do not hold it.

    def __init__(
        self,
        embedding_size: int = LineSettings.dimension,
        number_of_epochs: int = LineSettings.epochs,
        learning_rate: float = LineSettings.start_lr,
        learning_rate_decay: float | None = LineSettings.lr_decay,
        random_state: Any = LineSettings.seed,
        verbose: bool = True,
        *,
        bipartite: bool | None = None,
        device: str = LineSettings.device,
        client: Any = None,
        scratch: str = ".",
    ) -> None:
        self.verbose = verbose
        self.bipartite = bipartite
        self.client = client
        self.scratch = scratch
        with settings_named(
            dimension="embedding_size",
            epochs="number_of_epochs",
            start_lr="learning_rate",
            lr_decay="learning_rate_decay",
        ):
            self.settings = LineSettings(
                dimension=embedding_size,
                epochs=number_of_epochs,
                start_lr=learning_rate,
                lr_decay=learning_rate_decay,
                seed=as_seed(random_state) or 0,
                device=device,
            )

    def fit_transform(self, edges: ArrayLike, number_of_nodes: int | None = None) -> np.ndarray:
        """From (E, 2) node numbers to float32 (nodes, size). Nodes default to the largest + 1.

        A SciPy sparse matrix has an edge for each entry, or for each pair of mirrored entries if it
        is symmetric. In a bipartite graph the rows of the targets follow those of the sources.
        """
        if hasattr(edges, "tocoo"):
            graph = matrix_graph(edges, number_of_nodes, self.bipartite)
        else:
            graph = numbered_graph(edges, number_of_nodes, bool(self.bipartite), RENUMBER)
        return train(self, graph, self.settings).vectors
