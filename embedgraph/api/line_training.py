"""Running LINE for its two classes."""

from functools import partial
from typing import Any

import numpy as np

from embedgraph.compute.cluster import open_cluster
from embedgraph.console.logs import advance, progress_bar, reporter
from embedgraph.graph.graph import Graph
from embedgraph.line.driver import LineTrainer
from embedgraph.line.run import Embedding, run
from embedgraph.line.settings import LineSettings
from embedgraph.start import Start


def train(
    model: Any, graph: Graph, settings: LineSettings, start: Start | None = None
) -> Embedding:
    """Train with the `client`, `scratch` and `verbose` of a model."""

    def follow(trainer: LineTrainer) -> None:
        with progress_bar(
            trainer.samples, "samples", model.verbose, quiet=not model.verbose
        ) as bar:
            trainer.train(reporter(bar, "loss: {:.4f}"))

    is_shown = model.verbose and settings.method == "spectral"
    with (
        open_cluster(model.client, model.scratch, settings) as cluster,
        progress_bar(1, "graphs", is_shown, quiet=not is_shown) as bar,
    ):
        vectors, loss = run(graph, settings, start, cluster, follow, partial(advance, bar))
        return Embedding(np.require(vectors, requirements=["C", "E"]), loss)
