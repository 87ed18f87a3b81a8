"""From the graph file to the vectors file."""

from dataclasses import replace

import numpy as np

from embedgraph.console.ball_vectors import inside_ball
from embedgraph.console.checkpoints import VectorOutput
from embedgraph.console.graphs import (
    cycle_in_names,
    edges_without_loops,
    naming_cycles,
    report_left_out,
    report_shape,
)
from embedgraph.console.logs import log
from embedgraph.errors import EmbedgraphError
from embedgraph.files.arrow import Names
from embedgraph.files.edges import EdgeList, read_edges
from embedgraph.files.formats import TableFormat
from embedgraph.files.vector_writer import check_names
from embedgraph.files.vectors import read_vectors
from embedgraph.graph.start import Start
from embedgraph.poincare.choice import Choice, ParentFirstError, choose, make_trainer
from embedgraph.poincare.settings import Request
from embedgraph.poincare.sgd import SgdTrainer
from poincare_cli.job import Job
from poincare_cli.progress import follow_fit, follow_sgd


def embed_file(job: Job, form: TableFormat, request: Request) -> None:
    resumed = job.input_vectors is not None
    output = VectorOutput(job.output_vectors, job.output_format, job.checkpoint_interval, resumed)
    output.check(job.graph)
    listed = read_edges(job.graph, form)
    check_names(listed.names, job.output_format)
    count = len(listed.names)
    request = replace(request, child_first=bool(form.chosen_columns))
    if listed.symmetric:
        request = replace(request, directed=False)
    edges = edges_without_loops(job.graph, replace(listed, symmetric=False))
    choice = _choose(job.graph, listed, edges, request)
    cycle = f": {cycle_in_names(choice.cycle, listed)}" if choice.cycle else ""
    log.info(f"Method: {choice.method} ({choice.reason}{cycle}).")
    report_left_out(job.graph, listed, choice.left_out)
    log.info(f"\rRead {len(listed.edges)} edges.\nNumber of nodes: {count}")
    report_shape(listed)
    if choice.method == "sgd":
        log.info("Generating negative samples...")
    start = _read_start(job, listed.names, request.dimension)
    trainer = make_trainer(edges, count, request, choice, start)
    if isinstance(trainer, SgdTrainer):
        follow_sgd(trainer, listed.names, output, job.verbose)
    else:
        follow_fit(trainer, listed.names, output, job.verbose)
    output.write(listed.names, trainer.vectors())


def _choose(path: str, listed: EdgeList, edges: np.ndarray, request: Request) -> Choice:
    try:
        with naming_cycles(path, listed):
            return choose(edges, len(listed.names), request, listed.name, listed.is_hierarchy)
    except ParentFirstError as error:
        child, parent = (column + 1 for column in listed.end_columns)
        raise EmbedgraphError(
            f"{path}: its lines look parent first: {error.evidence}; give -columns "
            f"{parent},{child} to read them so, -columns {child},{parent} if the child does come "
            "first, or -directed 0 if the graph is a network"
        ) from None


def _read_start(job: Job, names: Names, dimension: int) -> Start | None:
    if job.input_vectors is None:
        return None
    log.info(f"Loading vectors: {job.input_vectors}")
    vectors = read_vectors(job.input_vectors)
    points = inside_ball(vectors.path, vectors.names, vectors.with_dimension(dimension))
    nodes, rows = vectors.match(names)
    return Start(nodes, points[rows], job.freeze_input_vectors)
