"""The matrices of one order of LINE: their start, and the vectors that they stand for."""

import numpy as np

from embedgraph.compute.constant import Constant
from embedgraph.compute.memory import aligned_zeros
from embedgraph.compute.threads import Workers
from embedgraph.graph.start import Start
from embedgraph.line.group_kernel import Model, row_shape
from embedgraph.line.settings import LineSettings

VALUES_PER_BLOCK = 2**18


def stored_scale(settings: LineSettings, dimension: int) -> float:
    """Storing vectors divided by D^(1/4) divides their products by sqrt(D), at the same rate."""
    return dimension**-0.25 if settings.scaled_scores else 1.0


def make_model(
    node_count: int,
    order: int,
    dimension: int,
    settings: LineSettings,
    start: Start | None,
    workers: Workers,
) -> Model:
    width, lanes = row_shape(dimension)
    vertex, scale = (
        aligned_zeros((node_count, width), np.float32),
        stored_scale(settings, dimension),
    )
    reach, step = scale if settings.scaled_scores else 0.5 / dimension, VALUES_PER_BLOCK // width

    def scatter(first: int) -> None:
        rows = vertex[first : first + step, :dimension]
        uniform = np.random.default_rng([settings.seed, order, first]).random(
            rows.shape, np.float32
        )
        np.multiply(uniform - 0.5, 2 * reach, out=rows)

    workers.run(scatter, range(0, node_count, step))
    frozen = np.zeros(node_count, bool)
    if start is not None:
        vertex[start.nodes, :dimension] = start.points * scale
        frozen[start.nodes] = start.frozen
    if order == 1:
        return Model(vertex, vertex, width, lanes, frozen, frozen, Constant(frozen.any()))
    context = aligned_zeros((node_count, width), np.float32)
    return Model(
        vertex, context, width, lanes, frozen, np.zeros_like(frozen), Constant(frozen.any())
    )


def to_unit_length(vectors: np.ndarray) -> None:
    """Scale each row in place. A row of zeros stays so."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
    vectors /= np.where(lengths > 0, lengths, 1)[:, None]
