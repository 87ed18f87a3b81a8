"""The one entrance of `poincare`, for the command and the class: from a graph to its points."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from embedgraph.compute.devices import require_device
from embedgraph.errors import Message
from embedgraph.graph.adjacency import both_ways, is_among
from embedgraph.graph.graph import Graph
from embedgraph.graph.reports import report_left_out
from embedgraph.poincare.choice import Choice, choose
from embedgraph.poincare.cpu.steps import CpuSteps
from embedgraph.poincare.cuda.steps import CudaSteps
from embedgraph.poincare.driver import SgdTrainer
from embedgraph.poincare.fit.driver import HierarchyFit
from embedgraph.poincare.settings import PoincareSettings
from embedgraph.start import Start

log = logging.getLogger(__name__)

Trainer = HierarchyFit | SgdTrainer


class Embedding(NamedTuple):
    vectors: np.ndarray
    method: str  # hierarchy or sgd.


def _train_quietly(trainer: Trainer) -> None:
    for _ in trainer.run():
        pass


def run(
    graph: Graph,
    settings: PoincareSettings,
    start: Start | None = None,
    follow: Callable[[Trainer], None] = _train_quietly,
) -> Embedding:
    """Embed a graph. `follow` takes the trainer to its end, and may show progress on the way."""
    require_device(settings.device)
    if graph.symmetric:
        settings = replace(settings, directed=False)
    edges = graph.edges_without_loops()
    choice = choose(graph, edges, settings)
    log.info(Message(f"Method: {choice.method} (", *choice.reason.parts, ")."))
    if choice.hierarchy:
        report_left_out(graph, choice.hierarchy.left_out)
    trainer: Trainer
    if choice.hierarchy and choice.method == "hierarchy":
        if settings.device != "cpu":
            log.warning("the hierarchy fit runs on the CPU; only the method sgd uses the GPU.")
        trainer = HierarchyFit(choice.hierarchy.closed.announced(), settings, start)
    else:
        edges = _edges_for_sgd(edges, choice, settings)
        if settings.is_scheduled:
            settings = settings.with_schedule(len(edges), is_warm=start is not None)
        trainer = sgd_trainer(edges, graph.node_count, settings, start)
    follow(trainer)
    return Embedding(trainer.vectors(), choice.method)


def _edges_for_sgd(edges: np.ndarray, choice: Choice, settings: PoincareSettings) -> np.ndarray:
    if hierarchy := choice.hierarchy:
        # On direct edges alone, SGD never learns that a node is near its distant ancestors.
        if hierarchy.closed.added_pairs if settings.closure is None else settings.closure:
            edges = hierarchy.closed.announced().ancestors.edges()
        elif len(hierarchy.left_out):
            edges = edges[~is_among(edges, hierarchy.left_out)]
    if choice.both_ways:
        edges = both_ways(edges)
    if settings.closure or settings.is_scheduled:
        edges = edges[np.random.default_rng(settings.seed).permutation(len(edges))]
    return edges


def sgd_trainer(
    edges: np.ndarray, node_count: int, settings: PoincareSettings, start: Start | None = None
) -> SgdTrainer:
    """SGD on exactly these edges and settings, with the back end for their device."""
    backend = CudaSteps if settings.device == "cuda" else CpuSteps
    return SgdTrainer(backend, edges, node_count, settings, start)
