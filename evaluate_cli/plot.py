"""`evaluate plot`."""

from dataclasses import dataclass, replace

import numpy as np

from embedgraph.console.ball_vectors import inside_ball
from embedgraph.console.logs import log, progress_bar
from embedgraph.errors import EmbedgraphError, SettingError, check_range, shorten
from embedgraph.files.edges import read_edges
from embedgraph.files.formats import TableFormat
from embedgraph.files.labels import read_labels
from embedgraph.files.output.streams import check_outputs, is_stream, open_output
from embedgraph.files.reading import suffix
from embedgraph.files.vectors import Vectors, names_path, read_vectors
from embedgraph.geometry import row_norms, without_padding
from embedgraph.plot import layout
from embedgraph.plot.drawing import draw
from embedgraph.plot.geodesics import drawn_inward
from embedgraph.plot.scene import (
    Colouring,
    Scene,
    Structure,
    by_labels,
    by_subtrees,
    part_of,
    structure_of,
)
from embedgraph.plot.settings import FORMATS, STEPS, USUAL_NAMES
from evaluate_cli.results import print_scores

DISTANCES = {"poincare": "Poincaré", "cosine": "cosine", "euclidean": "Euclidean"}


@dataclass(frozen=True, kw_only=True)
class Job:
    vectors: str
    output: str
    graph: str | None = None
    labels: str | None = None
    format: str | None = None
    metric: str
    names: int | None = None
    radial_scale: float | None = None
    sample_size: int
    title: str = ""
    dpi: int
    seed: int
    as_json: bool
    threads: int | None = None


def plot(job: Job, form: TableFormat) -> None:
    file_format = _format(job)
    check_range("radial_scale", job.radial_scale, 0.01, 1)
    check_outputs([job.output], [job.vectors, names_path(job.vectors), job.graph, job.labels])
    all_vectors = _read(job.vectors)
    metric = layout.likely_metric(all_vectors.values) if job.metric == "auto" else job.metric
    vectors, structure = _nodes(job, form, all_vectors)
    colouring = _colouring(job, form, vectors, structure)
    scene = _scene(job, metric, vectors, structure, colouring)
    with open_output(job.output) as stream:
        named = draw(scene, stream, file_format, job.dpi)
    if not _is_stdout(job.output):
        summary = {
            "layout": scene.kind,
            "nodes": len(vectors.names),
            "points": len(scene.places),
            "names": named,
            "colours": len(colouring.legend),
        }
        print_scores(summary, job.as_json)


def _is_stdout(path: str) -> bool:
    return path in ("-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1")


def _format(job: Job) -> str:
    if job.as_json and _is_stdout(job.output):
        raise SettingError("as_json", "needs stdout for itself; write the picture to a file")
    ending = suffix(job.output).removeprefix(".")
    if ending in FORMATS and job.format not in (None, ending):
        raise SettingError("format", f"is {job.format}, but the output ends in .{ending}")
    if ending not in FORMATS and not job.format and not is_stream(job.output):
        raise SettingError("output", "must end in .png, .svg or .pdf, unless --format is given")
    return job.format or (ending if ending in FORMATS else "png")


def _read(path: str) -> Vectors:
    vectors = read_vectors(path)
    values = vectors.values.astype(np.result_type(vectors.values, np.float32), copy=False)
    return replace(vectors, values=without_padding(values))


def _nodes(job: Job, form: TableFormat, vectors: Vectors) -> tuple[Vectors, Structure | None]:
    """The graph's nodes if there is one, and otherwise all that have a vector."""
    structure = None
    if job.graph:
        graph = read_edges(job.graph, form)
        names = graph.names
        structure = structure_of(graph.directed_edges(), len(names), graph.name)
    else:
        names = vectors.names.unique()
    return Vectors(job.vectors, names, vectors.of(names)), structure


def _colouring(
    job: Job, form: TableFormat, vectors: Vectors, structure: Structure | None
) -> Colouring:
    count = len(vectors.names)
    if not job.labels:
        if structure and structure.tree:
            return by_subtrees(structure.tree, lambda node: vectors.names[node].as_py())
        return Colouring(np.full(count, -1), [])
    labels = read_labels(job.labels, TableFormat(encoding=form.encoding) if job.graph else form)
    rows = vectors.rows_of(labels.nodes)
    if (rows < 0).all():
        raise EmbedgraphError(
            f"{job.labels}: none of its nodes, such as {shorten(labels.nodes[0].as_py())}, is in "
            f"{job.graph or job.vectors}; put the node first on each line, and then its labels"
        )
    if strangers := np.count_nonzero(rows < 0):
        example = shorten(labels.nodes[rows.argmin()].as_py())
        log.info(f"{job.labels}: left out {strangers} nodes that are not drawn, such as {example}")
    memberships = np.column_stack([rows[labels.memberships[:, 0]], labels.memberships[:, 1]])
    known = memberships[memberships[:, 0] >= 0]
    return by_labels(known, count, lambda label: labels.labels[label].as_py())


def _scene(
    job: Job, metric: str, vectors: Vectors, structure: Structure | None, colouring: Colouring
) -> Scene:
    values = vectors.values
    count = len(vectors.names)
    if metric == "poincare":
        values = inside_ball(job.vectors, vectors.names, values)
    if structure:
        prominence = structure.prominence
    else:  # General things lie near the centre of the ball. Word vectors come commonest first.
        prominence = -row_norms(values) if metric == "poincare" else np.zeros(count)
    names = job.names
    if names is None:  # Beside a legend of classes, names are clutter.
        names = 0 if job.labels and count > USUAL_NAMES else USUAL_NAMES

    kind = layout.kind_for(values, metric)
    nodes = np.arange(count)
    if kind == "t-SNE":
        nodes = layout.sample_of(prominence, job.sample_size, names, job.seed)
    places, caption = _places(job, kind, metric, values[nodes], count)
    order = np.argsort(-prominence[nodes], kind="stable")
    is_hierarchy = structure and structure.tree
    return Scene(
        places=places,
        kind=kind,
        name_of=lambda node: vectors.names[nodes[node]].as_py(),
        named=order[:names] if is_hierarchy else layout.spread_out(places, order, names),
        colouring=replace(colouring, groups=colouring.groups[nodes]),
        structure=part_of(structure, nodes) if structure else None,
        title=job.title,
        caption=caption,
    )


def _places(
    job: Job, kind: str, metric: str, values: np.ndarray, count: int
) -> tuple[np.ndarray, str]:
    """Where the vectors go, and a caption that says how they got there."""
    if job.radial_scale is not None and kind != "disc":
        raise SettingError("radial_scale", "is only for two-dimensional Poincaré vectors")
    counted = f"{count:,} vector{'s' * (count > 1)}"
    if kind == "plane":
        return layout.as_places(values), f"{counted}, at their own coordinates"
    if kind == "disc":
        places = layout.as_places(values)
        scale = job.radial_scale or layout.legible_scale(places)
        caption = f"{counted} on the Poincaré disc"
        if scale == 1:
            return places, caption
        log.info("Drawing the points inward from the rim; --radial-scale 1 leaves them in place.")
        caption += f", distances from the centre scaled by {scale:g}"
        return drawn_inward(places, scale), caption
    sampled = f"{len(values):,} of " if len(values) < count else ""
    caption = f"t-SNE of {sampled}{counted}, by {DISTANCES[metric]} distance"
    log.info(f"{caption}.")
    with progress_bar(STEPS, "steps") as bar:
        return layout.by_tsne(values, metric, job.seed, job.threads, bar.update), caption
