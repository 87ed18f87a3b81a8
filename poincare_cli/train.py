"""From the graph file to the vectors file."""

from dataclasses import replace

from embedgraph.console.ball_vectors import inside_ball
from embedgraph.console.checkpoints import VectorOutput
from embedgraph.console.logs import log
from embedgraph.files.edges import read_edges
from embedgraph.files.formats import TableFormat
from embedgraph.files.output.vectors import check_names, choose_format
from embedgraph.files.vectors import read_vectors
from embedgraph.graph.graph import Graph
from embedgraph.graph.reports import report_shape
from embedgraph.poincare.driver import SgdTrainer
from embedgraph.poincare.run import Trainer, run
from embedgraph.poincare.settings import PoincareSettings
from embedgraph.start import Start
from poincare_cli.job import Job
from poincare_cli.progress import follow_fit, follow_sgd


def embed_file(job: Job, form: TableFormat, settings: PoincareSettings) -> None:
    output_format = choose_format(job.output_vectors, job.output_format)
    output = VectorOutput(job, output_format)
    output.check(job.graph)
    graph = read_edges(job.graph, form)
    check_names(graph.names, output_format)

    def follow(trainer: Trainer) -> None:
        # Scripts read these lines, which are the original's, in this order.
        log.info(f"\rRead {len(graph.edges)} edges.\nNumber of nodes: {graph.node_count}")
        report_shape(graph)
        if isinstance(trainer, SgdTrainer):
            log.info("Generating negative samples...")
        if job.input_vectors is not None:
            log.info(f"Loading vectors: {job.input_vectors}")
        if isinstance(trainer, SgdTrainer):
            follow_sgd(trainer, graph.names, output, job.verbose)
        else:
            follow_fit(trainer, graph.names, output, job.verbose)

    settings = replace(settings, child_first=bool(form.chosen_columns))
    start = _read_start(job, graph, settings.dimension)
    output.write(graph.names, run(graph, settings, start, follow).vectors)


def _read_start(job: Job, graph: Graph, dimension: int) -> Start | None:
    if job.input_vectors is None:
        return None
    vectors = read_vectors(job.input_vectors)
    points = inside_ball(vectors.path, vectors.names, vectors.with_dimension(dimension))
    nodes, rows = vectors.match(graph.names)
    return Start(nodes, points[rows], job.freeze_input_vectors)
