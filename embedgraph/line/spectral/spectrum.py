"""Changing a table's singular values, through its small Gram matrix.

Blocks of rows have a fixed size and are summed in order, so no result depends on the threads.
"""

from typing import NamedTuple

import numpy as np

from embedgraph.compute.threads import Workers
from embedgraph.geometry import to_unit_length
from embedgraph.line.spectral.table import as_floats, narrow

BLOCK_ROWS = 1024
# Of the greatest squared singular value. Lesser ones are only rounding, and would be blown up.
LEAST_SQUARE = 1e-10


class Reshaping(NamedTuple):
    """From U S V' to U S^`power`, up to a constant, with the greatest singular values first."""

    power: float
    from_unit_rows: bool = False
    centres: bool = False
    to_unit_rows: bool = False


def blocks_of(table: np.ndarray) -> list[slice]:
    return [slice(start, start + BLOCK_ROWS) for start in range(0, len(table), BLOCK_ROWS)]


def reshape(
    table: np.ndarray, how: Reshaping, workers: Workers, floats: np.ndarray | None = None
) -> None:
    """Reshape a table in place, or else into `floats`, which takes the leading columns."""
    turn, shift = _affine_map(table, how, workers)
    if floats is not None:
        turn, shift = turn[:, : floats.shape[1]].copy(), shift[: floats.shape[1]]

    def apply(block: slice) -> None:
        rows = as_floats(table[block], how.from_unit_rows) @ turn
        if how.centres:
            rows -= shift
        if floats is None:
            narrow(rows, how.to_unit_rows, table[block])
            return
        if how.to_unit_rows:
            to_unit_length(rows)
        floats[block] = rows

    workers.run(apply, blocks_of(table))


def _affine_map(
    table: np.ndarray, how: Reshaping, workers: Workers
) -> tuple[np.ndarray, np.ndarray]:
    """The matrix to multiply each row by, and the vector to subtract afterwards."""

    def moments(block: slice) -> tuple[np.ndarray, np.ndarray]:
        rows = as_floats(table[block], how.from_unit_rows)
        return rows.T @ rows, np.ones(len(rows), np.float32) @ rows

    width = 2 * table.shape[1]
    gram, mean = np.zeros((width, width)), np.zeros(width)
    for products, sums in workers.map(moments, blocks_of(table)):
        gram += products
        mean += sums * (how.centres / len(table))
    squares, axes = np.linalg.eigh(gram - len(table) * np.outer(mean, mean))
    squares = np.maximum(squares, LEAST_SQUARE * (gram.diagonal().max() or 1))
    turn = (axes * squares ** ((how.power - 1) / 2))[:, ::-1]
    return turn.astype(np.float32, order="C"), (mean @ turn).astype(np.float32)
