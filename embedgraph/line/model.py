"""The matrices of one order of LINE: their start, and the vectors that they stand for."""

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
START_STREAM = 3  # Stream 0 is the walks', and 1 and 2 are the orders' samples.


def stored_scale(settings: LineSettings, dimension: int) -> float:
    """Storing vectors divided by D^(1/4) divides their products by sqrt(D), at the same rate."""
    return dimension**-0.25 if settings.scaled_scores else 1.0


def model_bytes(settings: LineSettings) -> int:
    """For each node."""
    return sum(4 * part.order * row_shape(part.dimension)[0] for part in settings.parts())


def first_rows(
    nodes: np.ndarray, part: Part, settings: LineSettings, start: Start | None, workers: Workers
) -> np.ndarray:
    """Some nodes' padded vertex rows before training."""
    width, scale = row_shape(part.dimension)[0], stored_scale(settings, part.dimension)
    reach = scale if settings.scaled_scores else 0.5 / part.dimension
    reaches = (reach * (np.arange(width) < part.dimension)).astype(np.float32)
    rows = aligned_zeros((len(nodes), width), np.float32)
    key = stream_key(settings.seed, START_STREAM, part.order)
    workers.run(
        lambda some: _scatter(key, nodes[some], reaches, rows[some]),
        workers.slices(len(nodes), VALUES_PER_SLICE // width),
    )
    if start is not None:
        _, places, given = np.intersect1d(nodes, start.nodes, return_indices=True)
        rows[places, : part.dimension] = start.points[given, part.columns] * scale
    return rows


def frozen_nodes(node_count: int, start: Start | None) -> np.ndarray:
    frozen = np.zeros(node_count, bool)
    if start is not None:
        frozen[start.nodes] = start.frozen
    return frozen


@kernel
def _scatter(key: Any, nodes: np.ndarray, reaches: np.ndarray, rows: np.ndarray) -> None:
    """Uniform in ±`reaches`. A row depends on its node alone, so any machine can make it."""
    for row in range(len(nodes)):
        own_key = random_bits(key, nodes[row])
        for column in range(len(reaches)):
            uniform = (signed(random_bits(own_key, column)) >> 40) * 2.0**-23
            rows[row, column] = uniform * reaches[column]


def make_model(
    part: Part, settings: LineSettings, vertex: np.ndarray, context: np.ndarray, frozen: np.ndarray
) -> Model:
    """`context` is `vertex` itself for the first order."""
    frozen_context = frozen if part.order == 1 else np.zeros(len(context), bool)
    switches = Constant(frozen.any()), Constant(settings.weight_decay > 0)
    return Model(vertex, context, *row_shape(part.dimension), frozen, frozen_context, *switches)
