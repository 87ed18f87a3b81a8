"""From the graph file to the vectors file."""

import math
import time
from functools import partial

import numpy as np

from embedgraph.console.checkpoints import VectorOutput
from embedgraph.console.clusters import ClusterOptions
from embedgraph.console.logs import advance, log, progress_bar, reporter
from embedgraph.files.edges import read_edges
from embedgraph.files.formats import TableFormat
from embedgraph.files.output.vectors import check_names
from embedgraph.files.vectors import read_vectors
from embedgraph.graph.graph import Graph
from embedgraph.graph.reports import report_shape
from embedgraph.line.driver import LineTrainer
from embedgraph.line.run import run
from embedgraph.line.settings import LineSettings
from embedgraph.start import Start
from line_cli.job import Job

FEWEST_SAMPLES_PER_NODE = 200


def embed_file(job: Job, form: TableFormat, settings: LineSettings, where: ClusterOptions) -> None:
    output = VectorOutput(job, job.chosen_format)
    output.check(job.edges_path)
    with where.open(job.output_vectors, settings) as cluster:
        graph = read_edges(job.edges_path, form, weighted=True, third_is_weight=bool(job.train))
        check_names(graph.names, job.chosen_format)
        log.info(f"Number of edges: {len(graph.edges)}\nNumber of vertices: {graph.node_count}")
        report_shape(graph)
        if loops := np.count_nonzero(graph.edges[:, 0] == graph.edges[:, 1]):
            log.info(f"{loops} lines are self-loops; they train like any edge.")
        start = _read_start(job, graph, settings.dimension)
        follow = partial(_follow, job, graph, output)
        with progress_bar(1, "graphs", job.verbose, quiet=settings.method == "sgd") as bar:
            vectors, _ = run(graph, settings, start, cluster, follow, partial(advance, bar))
    output.write(graph.names, vectors)


def _read_start(job: Job, graph: Graph, dimension: int) -> Start | None:
    if job.input_vectors is None:
        return None
    vectors = read_vectors(job.input_vectors)
    values = vectors.with_dimension(dimension)
    nodes, rows = vectors.match(graph.names)
    with np.errstate(over="ignore"):  # The run refuses values that are so large.
        return Start(nodes, values[rows].astype(np.float32), job.freeze_input_vectors)


def _follow(job: Job, graph: Graph, output: VectorOutput, trainer: LineTrainer) -> None:
    """Train, with the C++ program's log lines, a progress bar and checkpoints."""
    settings = trainer.settings
    nodes = graph.node_count
    log.info(
        f"Order: {settings.order}\nSamples: {trainer.samples / 1e6:g}M\n"
        f"Negative: {settings.number_negatives}\nDimension: {settings.dimension}\n"
        f"Initial rho: {settings.start_lr:f}"
    )
    if job.input_vectors is None and 0 < trainer.samples < FEWEST_SAMPLES_PER_NODE * nodes:
        log.warning(
            f"{trainer.samples / 1e6:g} million samples are too few to learn {nodes} nodes; "
            f"give -samples {math.ceil(10 * FEWEST_SAMPLES_PER_NODE * nodes / 1e6)} or more"
            + ("." if settings.preset == "quality" else ", or -preset quality.")
        )
    began = time.perf_counter()
    if output.is_due(0):
        output.checkpoint(graph.names, trainer.vectors(), 0)
    with progress_bar(trainer.samples, "samples", job.verbose) as bar:
        for epochs in trainer.run(job.checkpoint_interval, reporter(bar, "loss: {:.4f}")):
            output.checkpoint(graph.names, trainer.vectors(), epochs)
    log.info(f"Total time: {time.perf_counter() - began:f}; final loss {trainer.loss:.4f}")
