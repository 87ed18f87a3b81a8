"""The product of a sparse matrix and a table, which is bound by how fast rows can be fetched."""

from itertools import pairwise

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.constant import Constant
from embedgraph.compute.jit import kernel, unsigned
from embedgraph.compute.threads import Workers
from embedgraph.line.spectral.matrices import PADDING, Matrices
from embedgraph.line.spectral.table import LINE_WORDS, halves, packed

MOST_LANES = 4 * simd.REGISTER_WORDS  # The sums of their two halves then take eight registers.
LINES_AHEAD = 48  # About as many fetches as a core can have under way.
ENTRIES_PER_ROW = 3  # Writing a row costs as much as reading this many.
WORDS_PER_TASK = 2**25  # A few hundredths of a second.
TASKS_PER_THREAD = 4


class Products:
    """Multiplies tables of one width by the matrices of one graph."""

    def __init__(self, matrices: Matrices, width: int, workers: Workers) -> None:
        self.matrices = matrices
        self.workers = workers
        words = width // 2
        choices = range(LINE_WORDS, MOST_LANES + 1, LINE_WORDS)
        self.lanes = Constant(max(lanes for lanes in choices if words % lanes == 0))
        self.ahead = min(max(LINES_AHEAD * LINE_WORDS // words, 1), PADDING)
        work = matrices.starts + ENTRIES_PER_ROW * np.arange(len(matrices.starts))
        total = int(work[-1])
        most = min(WORDS_PER_TASK // words, total // (TASKS_PER_THREAD * workers.count))
        cuts = np.searchsorted(work, [0, *(part.stop for part in workers.slices(total, most))])
        self.tasks = list(pairwise(np.unique(cuts).tolist()))

    def multiply(
        self,
        values: np.ndarray,
        table: np.ndarray,
        result: np.ndarray,
        added: np.ndarray,
        weight: float,
    ) -> None:
        """Set `result` to `matrix @ table + weight * added`, for the matrix of these `values`.

        `result` may be `added`, but not `table`.
        """
        matrix = self.matrices.starts, self.matrices.columns, values
        tables = table, added, np.float32(weight), result
        arguments = *matrix, *tables, self.lanes, self.ahead
        self.workers.run(lambda rows: _multiply(*arguments, *rows), self.tasks)


@kernel
def _multiply(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    table: np.ndarray,
    added: np.ndarray,
    weight: np.float32,
    result: np.ndarray,
    lanes: Constant,
    ahead: int,
    first_row: int,
    stop_row: int,
) -> None:
    """Compute some rows of `Products.multiply`, `lanes` words at a time."""
    words = table.shape[1]
    for row in range(first_row, stop_row):
        for at in range(0, words, lanes):
            first = second = simd.splat(np.float32(0), lanes)
            if weight:
                first, second = halves(simd.load(added, (row, at), lanes))
                first, second = first * weight, second * weight
            for entry in range(unsigned(starts[row]), unsigned(starts[row + 1])):
                if at == 0:  # The later passes then find the whole rows in cache.
                    later = columns[entry + unsigned(ahead)]
                    for line in range(0, words, LINE_WORDS):
                        simd.prefetch(table, (later, line))
                upper, lower = halves(simd.load(table, (columns[entry], at), lanes))
                first += upper * values[entry]
                second += lower * values[entry]
            simd.store(result, (row, at), packed(first, second))
