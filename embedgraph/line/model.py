"""The vertex and context matrices of one order of LINE: their size, scale and initial values."""

from typing import Any

import numpy as np

from embedgraph.compute.constant import Constant
from embedgraph.compute.jit import kernel, signed
from embedgraph.compute.memory import aligned_zeros
from embedgraph.compute.random import random_bits, stream_key
from embedgraph.compute.threads import Workers
from embedgraph.line.cpu.group_kernel import Model, row_shape
from embedgraph.line.settings import LineSettings, Part
from embedgraph.start import Start

VALUES_PER_SLICE = 2**22
START_STREAM = 3  # Random stream 0 draws the walks, and streams 1 and 2 each order's samples.


def stored_scale(settings: LineSettings, dimension: int) -> float:
    """Return the factor by which the stored rows differ from the output vectors.

    Scaled scores are dot products divided by sqrt(D). Storing the vectors divided by D^(1/4) has
    the same effect at the same learning rate, so the kernels need no extra step.
    """
    return dimension**-0.25 if settings.scaled_scores else 1.0


def model_bytes(settings: LineSettings) -> int:
    """Return the number of bytes that one node takes in all the matrices."""
    return sum(4 * part.order * row_shape(part.dimension)[0] for part in settings.parts())


def initial_rows(
    nodes: np.ndarray, part: Part, settings: LineSettings, start: Start | None, workers: Workers
) -> np.ndarray:
    """Return the padded vertex rows of `nodes` before training: from `start`, or else random."""
    width = row_shape(part.dimension)[0]
    scale = stored_scale(settings, part.dimension)
    bound = scale if settings.scaled_scores else 0.5 / part.dimension
    bounds = (bound * (np.arange(width) < part.dimension)).astype(np.float32)
    rows = aligned_zeros((len(nodes), width), np.float32)
    key = stream_key(settings.seed, START_STREAM, part.order)
    workers.run(
        lambda some: _fill_uniform(key, nodes[some], bounds, rows[some]),
        workers.slices(len(nodes), VALUES_PER_SLICE // width),
    )
    if start is not None:
        _, places, given = np.intersect1d(nodes, start.nodes, return_indices=True)
        rows[places, : part.dimension] = start.points[given, part.columns] * scale
    return rows


def frozen_nodes(node_count: int, start: Start | None) -> np.ndarray:
    """Return a boolean mask of the nodes whose vectors must not move."""
    frozen = np.zeros(node_count, bool)
    if start is not None:
        frozen[start.nodes] = start.frozen
    return frozen


@kernel
def _fill_uniform(key: Any, nodes: np.ndarray, bounds: np.ndarray, rows: np.ndarray) -> None:
    """Overwrite the (nodes, width) `rows` with values uniform in ±`bounds[column]`.

    A row depends only on the key and its node, so any machine can make any of the rows.
    """
    for row in range(len(nodes)):
        node_key = random_bits(key, nodes[row])
        for column in range(len(bounds)):
            uniform = (signed(random_bits(node_key, column)) >> 40) * 2.0**-23
            rows[row, column] = uniform * bounds[column]


def make_model(
    part: Part, settings: LineSettings, vertex: np.ndarray, context: np.ndarray, frozen: np.ndarray
) -> Model:
    """Bundle the matrices for the CPU kernel. In first order, `context` must be `vertex`."""
    frozen_context = frozen if part.order == 1 else np.zeros(len(context), bool)
    width, lanes = row_shape(part.dimension)
    any_frozen = Constant(frozen.any())
    decays = Constant(settings.weight_decay > 0)
    return Model(vertex, context, width, lanes, frozen, frozen_context, any_frozen, decays)
