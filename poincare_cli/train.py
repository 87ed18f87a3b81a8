"""From the graph file to the vectors file, with the original's log lines."""

import numpy as np

from embedgraph.console.ball_vectors import check_in_ball
from embedgraph.console.checkpoints import VectorOutput
from embedgraph.console.graphs import close, edges_without_loops
from embedgraph.console.logs import log, progress_bar, reporter
from embedgraph.files.arrow import Names
from embedgraph.files.edges import EdgeList, read_edges
from embedgraph.files.formats import TableFormat
from embedgraph.files.vector_writer import check_names
from embedgraph.files.vectors import read_vectors
from embedgraph.graph.adjacency import adjacency
from embedgraph.graph.start import Start
from embedgraph.poincare import ball
from embedgraph.poincare.settings import SgdSettings
from embedgraph.poincare.sgd import SgdTrainer
from poincare_cli.job import Job


def embed_file(job: Job, form: TableFormat, settings: SgdSettings) -> None:
    output = VectorOutput(job.output_vectors, job.output_format, job.checkpoint_interval)
    output.check(job.graph)
    listed = read_edges(job.graph, form)
    check_names(listed.names, job.output_format)
    log.info(f"\rRead {len(listed.edges)} edges.\nNumber of nodes: {len(listed.names)}")
    edges = edges_without_loops(job.graph, listed, job.directed)
    if job.closure:
        edges = _closed(job.graph, listed, edges, settings.seed)
    log.info("Generating negative samples...")
    start = _read_start(job, listed.names, settings.dimension)
    trainer = SgdTrainer(edges, len(listed.names), settings, start)
    _train(trainer, listed.names, output, job.verbose)
    output.write(listed.names, trainer.vectors())


def _closed(path: str, listed: EdgeList, edges: np.ndarray, seed: int) -> np.ndarray:
    graph = adjacency(edges, len(listed.names))
    pairs = close(path, listed, graph).ancestors.edges()
    return pairs[np.random.default_rng(seed).permutation(len(pairs))]


def _read_start(job: Job, names: Names, dimension: int) -> Start | None:
    if job.input_vectors is None:
        return None
    log.info(f"Loading vectors: {job.input_vectors}")
    vectors = read_vectors(job.input_vectors)
    points = vectors.with_dimension(dimension)
    check_in_ball(vectors.path, vectors.names, points)
    if pulled := ball.pull_back(points, np.nextafter(1, 0)) + ball.confine(points):
        log.warning(f"pulled {pulled} starting points back from the boundary.")
    nodes, rows = vectors.match(names)
    return Start(nodes, points[rows], job.freeze_input_vectors)


def _train(trainer: SgdTrainer, names: Names, output: VectorOutput, verbose: bool) -> None:
    epochs, edges = trainer.settings.burn_in_epochs + trainer.settings.epochs, len(trainer.edges)
    style = "5.3f" if verbose else "5.3g"

    def checkpoint(done: int, objective: float) -> None:
        if output.is_due(done):
            output.checkpoint(names, trainer.vectors(), done, f"-objective-{objective:.3g}")

    checkpoint(0, 0.0)
    with progress_bar(epochs * edges, "edges", verbose) as bar:
        run = trainer.epochs(reporter(bar, "lr: {:5.3f}"))
        for number in range(1, epochs + 1):
            log.info(f"\n{'-' * 80}\n\n\rEpoch: {number} / {epochs}")
            epoch = next(run)
            log.info(
                f"Thread 0: skipped 000000/{edges:06d} problems; "
                f"pullbacks for {epoch.pullbacks:06d}/{epoch.updates + 1:06d} updates.\n"
                f"Epoch took {epoch.seconds:{style}} seconds; "
                f"mean objective {epoch.mean_objective:{style}}"
            )
            checkpoint(number, epoch.mean_objective)
