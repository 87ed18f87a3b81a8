"""From the graph file to the vectors file."""

import math
import time
from typing import Any

import numpy as np

from embedgraph.compute.cluster import Cluster
from embedgraph.console.checkpoints import VectorOutput
from embedgraph.console.clusters import Spread
from embedgraph.console.graphs import report_shape
from embedgraph.console.logs import log, progress_bar, reporter
from embedgraph.errors import EmbedgraphError
from embedgraph.files.arrow import Names
from embedgraph.files.edges import read_edges
from embedgraph.files.formats import TableFormat
from embedgraph.files.vector_writer import check_names
from embedgraph.files.vectors import read_vectors
from embedgraph.graph.start import Start
from embedgraph.line.driver import LARGEST_VALUE, LineTrainer
from embedgraph.line.task import make_task
from line_cli.job import Job

FEWEST_SAMPLES_PER_NODE = 200


def embed_file(job: Job, form: TableFormat, chosen: dict[str, Any], spread: Spread) -> None:
    resumed = job.input_vectors is not None
    output = VectorOutput(job.output_vectors, job.chosen_format, job.checkpoint_interval, resumed)
    output.check(job.edges_path)
    with spread.open(job.output_vectors) as cluster:
        names, trainer = prepare(job, form, chosen, cluster)
        vectors = _follow(job, trainer, names, output)
    output.write(names, vectors)


def _follow(job: Job, trainer: LineTrainer, names: Names, output: VectorOutput) -> np.ndarray:
    began = time.perf_counter()
    if output.is_due(0):
        output.checkpoint(names, trainer.vectors(), 0)
    with progress_bar(trainer.samples, "samples", job.verbose) as bar:
        for epochs in trainer.run(job.checkpoint_interval, reporter(bar, "loss: {:.4f}")):
            output.checkpoint(names, trainer.vectors(), epochs)
    log.info(f"Total time: {time.perf_counter() - began:f}; final loss {trainer.loss:.4f}")
    return trainer.vectors(last=True)


def prepare(
    job: Job, form: TableFormat, chosen: dict[str, Any], cluster: Cluster | None = None
) -> tuple[Names, LineTrainer]:
    listed = read_edges(job.edges_path, form, weighted=True, third_is_weight=job.train is not None)
    check_names(listed.names, job.chosen_format)
    nodes = len(listed.names)
    log.info(f"Number of edges: {len(listed.edges)}\nNumber of vertices: {nodes}")
    report_shape(listed)
    if loops := np.count_nonzero(listed.edges[:, 0] == listed.edges[:, 1]):
        log.info(f"{loops} lines are self-loops; they train like any edge.")
    edges, weights, settings = make_task(
        listed.edges,
        listed.weights,
        symmetric=listed.symmetric,
        defaults=job.defaults,
        preset=job.preset,
        chosen=chosen,
    )
    samples = settings.sample_count(len(edges))
    log.info(
        f"Order: {settings.order}\nSamples: {samples / 1e6:g}M\nNegative: "
        f"{settings.number_negatives}\n"
        f"Dimension: {settings.dimension}\nInitial rho: {settings.start_lr:f}"
    )
    start = _read_start(job, listed.names, settings.dimension)
    if start is None and 0 < samples < FEWEST_SAMPLES_PER_NODE * nodes:
        log.warning(
            f"{samples / 1e6:g} million samples are too few to learn {nodes} nodes; "
            f"give -samples {math.ceil(10 * FEWEST_SAMPLES_PER_NODE * nodes / 1e6)} or more, or "
            "-preset quality."
        )
    return listed.names, LineTrainer(edges, weights, nodes, settings, start, cluster)


def _read_start(job: Job, names: Names, dimension: int) -> Start | None:
    if job.input_vectors is None:
        return None
    vectors = read_vectors(job.input_vectors)
    values = vectors.with_dimension(dimension)
    if (sizes := np.abs(values).max(axis=1)).max() >= LARGEST_VALUE:
        raise EmbedgraphError(
            f"{vectors.path}: the vector of {vectors.name(int(sizes.argmax()))} holds "
            f"{sizes.max():g}, too large to train from; scale the vectors down"
        )
    nodes, rows = vectors.match(names)
    return Start(nodes, values[rows].astype(np.float32), job.freeze_input_vectors)
