"""`evaluate` without a subcommand: the original's scores, in its words."""

import contextlib
import json
import random
from dataclasses import asdict, dataclass

import numpy as np

from embedgraph.console.ball_vectors import check_in_ball
from embedgraph.console.command import print_results
from embedgraph.console.logs import log, progress_bar
from embedgraph.errors import EmbedgraphError
from embedgraph.files.edges import read_edges
from embedgraph.files.formats import TableFormat
from embedgraph.files.vectors import read_vectors
from embedgraph.geometry import BOUNDARY_NORM, confine, pull_back
from embedgraph.graph.adjacency import adjacency
from embedgraph.graph.graph import Graph
from embedgraph.graph.hierarchy import CycleError
from embedgraph.graph.recognition import as_hierarchy
from embedgraph.graph.reports import reported_closure
from embedgraph.metrics.reconstruction import Reconstruction, score_reconstruction


@dataclass(frozen=True, kw_only=True)
class Job:
    graph: str
    vectors: str
    sample_size: int | None = None
    sample_seed: int
    include_map: bool
    closure: bool
    no_pull_back: bool
    as_json: bool
    threads: int | None = None


def report(job: Job, form: TableFormat) -> None:
    # The original numbers each line's target first, and its sample depends on that.
    graph = read_edges(job.graph, form, target_first=True)
    count = graph.node_count
    points = read_vectors(job.vectors).of(graph.names).astype(np.float64, copy=False)
    check_in_ball(job.vectors, graph.names, points)
    pulled = confine(points) if job.no_pull_back else pull_back(points, BOUNDARY_NORM)
    if job.closure:
        truth = reported_closure(graph).ancestors
    else:
        edges = graph.directed_edges()
        truth = adjacency(edges, count)
        _note_missing_closure(job.graph, graph, edges)

    sample = np.arange(count)
    if job.sample_size is not None and job.sample_size < count:
        sample = np.array(random.Random(job.sample_seed).sample(range(count), job.sample_size))
    sources = sample[truth.degrees()[sample] > 0]
    if not len(sources):
        raise EmbedgraphError(f"{job.graph}: no sampled node has a target; raise --sample-size")
    with progress_bar(len(sources), "nodes") as bar:
        scores = score_reconstruction(points, truth, sources, job.threads, bar.update)

    if job.as_json:
        counts = {"nodes": count, "sample_size": len(sample), "boundary_vectors": pulled}
        shown = {
            key: value for key, value in asdict(scores).items() if key != "map" or job.include_map
        }
        print_results(json.dumps(shown | counts))
    else:
        print_results(_as_text(job, scores, len(sample), count, pulled))


def _note_missing_closure(path: str, graph: Graph, edges: np.ndarray) -> None:
    most_pairs = 10**6 + 32 * len(edges)  # A remark must come cheap.
    with contextlib.suppress(CycleError):
        found = as_hierarchy(edges, graph.node_count, graph.name, most_pairs)
        if found and found.closed.added_pairs > len(found.left_out):
            log.warning(
                f"{path} is a hierarchy that is not transitively closed, so distant ancestors "
                "count as wrong; --closure scores them as right."
            )


def _as_text(job: Job, scores: Reconstruction, sampled: int, count: int, pulled: int) -> str:
    lines = [f"Filename: {job.vectors}"]
    if job.sample_size is not None:
        lines.append(f"Random seed: {job.sample_seed}")
    lines += [
        f"Using a sample of {sampled} of the {count} nodes.",
        f"{pulled} vectors are on the boundary (they will be pulled back).",
        f"{'mean rank:':25}{scores.mean_rank:.2f}",
        f"{'mean precision@1:':25}{scores.precision_at_1:.4f}",
    ]
    if job.include_map:
        lines.append(f"{'mean average precision:':25}{scores.map:.4f}")
    return "\n".join(lines)
