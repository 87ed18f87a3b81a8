"""The one entrance of `line`, for the command and the classes: from a graph to its vectors."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from embedgraph.compute.cluster import Cluster
from embedgraph.compute.devices import require_device
from embedgraph.errors import EmbedgraphError
from embedgraph.graph.distinct import count_ends, distinct_edges
from embedgraph.graph.graph import Graph
from embedgraph.line.backend import Steps
from embedgraph.line.cpu.steps import CpuSteps
from embedgraph.line.cuda.steps import CudaSteps
from embedgraph.line.dask.steps import ClusterSteps
from embedgraph.line.driver import LARGEST_VALUE, LineTrainer
from embedgraph.line.plan import make_schedule, training_graph
from embedgraph.line.settings import LineSettings, needs_sgd
from embedgraph.line.spectral.driver import Progress, factorise
from embedgraph.line.weights import relative, rounded, tempered, without_zeros
from embedgraph.start import Start


class Embedding(NamedTuple):
    vectors: np.ndarray
    loss: float | None  # The factorisation has none.


def run(
    graph: Graph,
    settings: LineSettings,
    start: Start | None = None,
    cluster: Cluster | None = None,
    follow: Callable[[LineTrainer], None] = LineTrainer.train,
    progress: Progress = lambda share: None,
) -> Embedding:
    """Embed a graph.

    `follow` takes SGD's trainer to its end, and may show progress on the way. The factorisation
    reports to `progress`.
    """
    if settings.method == "spectral":
        if start is not None or (cluster and cluster.client):
            raise needs_sgd("scheduler" if start is None else "initial")
        edges, weights, settings = apply_preset(graph, settings)
        assert weights is not None  # The quality preset merges the edges.
        return Embedding(factorise(edges, weights, graph.node_count, settings, progress), None)
    trainer = make_trainer(graph, settings, start, cluster)
    follow(trainer)
    return Embedding(trainer.vectors(last=True), trainer.loss)


def make_trainer(
    graph: Graph, settings: LineSettings, start: Start | None = None, cluster: Cluster | None = None
) -> LineTrainer:
    """Do all that comes before the first sample."""
    require_device(settings.device)
    if start is not None and (sizes := np.abs(start.points).max(axis=1)).max() >= LARGEST_VALUE:
        raise EmbedgraphError(
            f"the starting vector of {graph.shown(start.nodes[sizes.argmax()])} holds "
            f"{sizes.max():g}, too large to train from; scale the vectors down"
        )
    edges, weights, settings = apply_preset(graph, settings)
    trained = training_graph(edges, weights, graph.node_count, settings)
    schedule = make_schedule(trained, settings)
    steps: Steps
    if cluster and cluster.client:
        steps = ClusterSteps(trained, schedule, start, cluster)
    elif settings.device == "cuda":
        steps = CudaSteps(trained, schedule, start)
    else:
        steps = CpuSteps(trained, schedule, start)
    return LineTrainer(steps, schedule, start)


def apply_preset(
    graph: Graph, asked: LineSettings
) -> tuple[np.ndarray, np.ndarray | None, LineSettings]:
    """The edges and weights to train on, and the settings with the preset's values filled in.

    The originals' defaults train on the edges as listed, and the quality preset on distinct ones.
    """

    def settings_for(edges: np.ndarray, symmetric: bool) -> LineSettings:
        # Nodes without an edge are not trained, so they have no say in the preset's rules.
        node_count = count_ends(edges) if asked.preset == "quality" else graph.node_count
        settings = asked.with_preset(node_count, len(edges))
        return replace(settings, directed=False) if symmetric else settings

    edges, weights = without_zeros(graph.edges, graph.weights)
    settings = settings_for(edges, graph.symmetric)
    if settings.preset != "quality" and not settings.temper_weights:
        return edges, weights, settings
    edges, weights, listed_both_ways = distinct_edges(edges, relative(weights), settings.directed)
    settings = settings_for(edges, graph.symmetric or listed_both_ways)
    if settings.temper_weights:
        weights = tempered(edges, weights, settings.directed)
    return edges, rounded(weights), settings
