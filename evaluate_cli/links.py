"""`evaluate split` and `evaluate links`."""

import contextlib
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from embedgraph.console.ball_vectors import inside_ball
from embedgraph.console.logs import log
from embedgraph.errors import EmbedgraphError
from embedgraph.files.arrow import Names
from embedgraph.files.edges import read_edges
from embedgraph.files.formats import TableFormat
from embedgraph.files.numbering import number_names
from embedgraph.files.output.edges import write_edges
from embedgraph.files.output.streams import check_outputs, open_output
from embedgraph.files.vectors import read_vectors
from embedgraph.graph.adjacency import adjacency, both_ways, is_among
from embedgraph.graph.hierarchy import CycleError, closure
from embedgraph.graph.recognition import Hierarchy, as_hierarchy, as_parent_first
from embedgraph.graph.reports import report_left_out, reported_closure
from embedgraph.graph.sparse import as_matrix
from embedgraph.graph.split import held_out_edges
from embedgraph.metrics.links import LinkTask
from evaluate_cli.results import print_scores


@dataclass(frozen=True, kw_only=True)
class SplitJob:
    graph: str
    train: str
    held_out: str
    held_out_share: float
    closure: bool
    seed: int
    as_json: bool


@dataclass(frozen=True, kw_only=True)
class LinksJob:
    graph: str
    held_out: str
    vectors: str
    metric: str
    as_json: bool
    threads: int | None = None


def split(job: SplitJob, form: TableFormat) -> None:
    check_outputs([job.train, job.held_out], [job.graph])
    graph = read_edges(job.graph, form, weighted=not job.closure)
    edges = graph.edges
    count = graph.node_count
    if job.closure:
        pairs = reported_closure(graph)
        edges = np.vstack([pairs.ancestors.edges(), edges[edges[:, 0] == edges[:, 1]]])
        edges = np.random.default_rng(job.seed).permutation(edges)
    held, share = held_out_edges(edges, count, job.held_out_share, job.seed)
    if not held.any():
        raise EmbedgraphError(
            f"{job.graph}: is a tree, so it has no edge to spare; give --closure to hold out pairs "
            "of a node and an ancestor"
        )
    if share < 0.9 * job.held_out_share:
        log.warning(f"only {share:.1%} of the pairs can go without splitting the graph.")
    with open_output(job.train) as train, open_output(job.held_out) as held_out:
        for stream, mask in (train, ~held), (held_out, held):
            weights = None if graph.weights is None else graph.weights[mask]
            write_edges(stream, edges[mask], graph.names, graph.names, weights, graph.symmetric)
            stream.flush()  # A full disk must show before either file takes its name.
    counts = {"train_edges": int((~held).sum()), "held_out_edges": int(held.sum())}
    print_scores(counts, job.as_json)


def links(job: LinksJob, form: TableFormat) -> None:
    known = read_edges(job.graph, form)
    unknown = read_edges(job.held_out, form, is_part=True)
    numbers, names = number_names([pa.chunked_array([known.names, unknown.names])])
    train = known.directed_edges()
    held_numbers = numbers[len(known.names) :, 0]
    held_out = held_numbers[unknown.directed_edges()]
    vectors = read_vectors(job.vectors).of(names).astype(np.float64)
    count = len(names)
    if job.metric == "poincare":
        vectors = inside_ball(job.vectors, names, vectors)
    hierarchy = _as_hierarchy(np.vstack([train, held_out]), names)
    is_hierarchy = hierarchy is not None
    if hierarchy is None:
        train = both_ways(train)
        held_out = both_ways(held_out)
    elif len(hierarchy.left_out):
        renumbered = replace(unknown, names=names, edges=held_numbers[unknown.edges])
        report_left_out(known, hierarchy.left_out)
        report_left_out(renumbered, hierarchy.left_out)
        train, held_out = (part[~is_among(part, hierarchy.left_out)] for part in (train, held_out))
        if not len(held_out):
            raise EmbedgraphError(
                f"{job.held_out}: every edge runs against the hierarchy in {job.graph}; write "
                "both files child first"
            )
    if (leaked := is_among(held_out, train)).any():
        pair = " and ".join(repr(names[node].as_py()) for node in held_out[leaked.argmax()])
        raise EmbedgraphError(
            f"{job.held_out}: {pair} are linked in {job.graph} too; make both files with evaluate "
            f"split"
        )

    task = LinkTask(train, held_out, count)
    graph = adjacency(train, count)
    matrix = as_matrix(closure(graph).ancestors if is_hierarchy else graph)
    baseline = task.by_counts(lambda rows: matrix[rows] if is_hierarchy else matrix[rows] @ matrix)
    scores = task.by_vectors(vectors, job.metric, job.threads)
    name = {"baseline": "transitive closure" if is_hierarchy else "common neighbours"}
    print_scores(
        scores | name | {f"baseline_{key}": value for key, value in baseline.items()}, job.as_json
    )


def _as_hierarchy(edges: np.ndarray, names: Names) -> Hierarchy | None:
    """The hierarchy that the edges form in either direction. Its `left_out` runs as they do."""

    def name_of(node: int) -> str:
        return names[node].as_py()

    if turned := as_parent_first(edges, len(names), name_of):
        return turned._replace(left_out=turned.left_out[:, ::-1])
    with contextlib.suppress(CycleError):
        return as_hierarchy(edges, len(names), name_of)
    return None
