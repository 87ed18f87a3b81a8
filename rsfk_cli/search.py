"""From the points file to the neighbour files."""

import contextlib

from embedgraph.console.clusters import ClusterOptions
from embedgraph.console.logs import log, progress_bar, reporter
from embedgraph.console.points import points_and_queries
from embedgraph.files import neighbors as files
from embedgraph.files.arrow import Names
from embedgraph.files.formats import TableFormat
from embedgraph.files.output.streams import check_outputs, outputs_together
from embedgraph.files.points import Points
from embedgraph.files.reading import suffix
from embedgraph.files.vectors import names_path, numbered
from embedgraph.rsfk.results import Neighbors
from embedgraph.rsfk.run import partition, run
from embedgraph.rsfk.settings import SearchSettings
from rsfk_cli.job import Job


def search_file(
    job: Job, form: TableFormat, settings: SearchSettings, where: ClusterOptions
) -> None:
    binary_forms = (".npy", ".ivecs"), (".npy", ".fvecs"), (".npz",), (".npy",)
    for path, allowed in zip(job.outputs, binary_forms, strict=True):
        files.check_suffix(path, *allowed)
    inputs = [path for path in (job.points, job.queries) if path]
    check_outputs(job.outputs, [*inputs, *map(names_path, inputs)])
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(where.open(next(filter(None, job.outputs)), settings))
        points, queries = stack.enter_context(points_and_queries(job.points, job.queries, form))
        log.info("Read {} points of dimension {}.".format(*points.values.shape))
        stack.enter_context(outputs_together())
        if job.output_partition:  # First, for it is quick, and cannot go in shards if too large.
            leaves = partition(points.values, settings)
            log.info(f"{leaves.max() + 1} leaves.")
            files.write_partition(job.output_partition, leaves, points.names)
        if job.wants_search:
            _warn_of_unclear_lists(job, points, settings.others(queries is not None))
            with progress_bar(1, "searches", job.verbose) as bar:
                progress = reporter(bar, "recall: {:.3f}")
                found = run(
                    points.values, settings, queries.values if queries else None, cluster, progress
                )
            log.info(found.summary())
            _write(job, found, points, queries, settings.others(queries is not None))


def _warn_of_unclear_lists(job: Job, points: Points, others: int) -> None:
    if not others:
        log.warning("each list holds only its own point; -include-self 0 gives the nearest other.")
    writes_names = any(
        path and suffix(path) not in (".npy", ".ivecs", ".npz")
        for path in (job.output_neighbors, job.output_graph)
    )
    if writes_names and points.names is not None and len(points.names.unique()) < points.count:
        log.warning(
            f"{job.points}: several points have the same name, so a text output cannot tell them "
            "apart; .npy and .npz outputs hold row numbers."
        )


def _write(job: Job, found: Neighbors, points: Points, queries: Points | None, others: int) -> None:
    if job.output_neighbors:
        files.write_matrix(job.output_neighbors, found.ids, points.names)
    if job.output_distances:
        files.write_matrix(job.output_distances, found.distances)
    if job.output_graph and suffix(job.output_graph) == ".npz":
        files.write_sparse_graph(job.output_graph, found.ids, found.distances, points.count)
    elif job.output_graph:
        targets = found.ids[:, found.ids.shape[1] - others :]
        files.write_edge_list(
            job.output_graph, targets, _labels(queries or points), _labels(points)
        )


def _labels(points: Points) -> Names:
    return numbered(points.count) if points.names is None else points.names
