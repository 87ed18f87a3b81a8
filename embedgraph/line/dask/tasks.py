"""The tasks of LINE on a cluster. Each is a pure function, so Dask can safely run it again.

A partition is an aligned run of blocks, whose rows in one matrix are held by one worker. A task
copies the rows of two partitions and trains the cells between them. It visits those cells in the
same order as a run on one machine, so the output is identical.
"""

from dataclasses import dataclass

import numpy as np

from embedgraph.compute.recycling import recycled
from embedgraph.compute.scratch import Stored, StoredFields
from embedgraph.compute.threads import Workers
from embedgraph.line import grid, walks
from embedgraph.line.cpu.group_kernel import row_shape
from embedgraph.line.cpu.steps import Visitor, visiting_threads
from embedgraph.line.model import initial_rows, make_model
from embedgraph.line.plan import Schedule
from embedgraph.line.settings import Part
from embedgraph.start import Start


@dataclass(frozen=True)
class Partitioning:
    """The division of one model into partitions, with the inputs that all its tasks need."""

    schedule: Schedule
    part: Part
    count: int  # The number of partitions, which is a power of two.
    blocks: StoredFields[grid.Blocks]
    positions: Stored  # Each node's index in `blocks.members`.
    frozen: Stored
    start: StoredFields[Start] | None

    def blocks_of(self, partition: int) -> range:
        per_partition = self.blocks.open().size // self.count
        return range(partition * per_partition, (partition + 1) * per_partition)

    def positions_of(self, partition: int) -> slice:
        """Return the slice of `blocks.members` that holds a partition's nodes."""
        blocks = self.blocks_of(partition)
        starts = self.blocks.open().starts
        return slice(int(starts[blocks.start]), int(starts[blocks.stop]))

    def nodes_of(self, partition: int) -> np.ndarray:
        """Return a partition's nodes, in the order of its rows."""
        return self.blocks.open().members[self.positions_of(partition)].copy()


def initial_vertices(partitioning: Partitioning, partition: int) -> np.ndarray:
    """Return a partition's vertex rows before training."""
    start = partitioning.start.open() if partitioning.start else None
    settings = partitioning.schedule.settings
    with Workers(1) as workers:
        return initial_rows(
            partitioning.nodes_of(partition), partitioning.part, settings, start, workers
        )


def initial_contexts(partitioning: Partitioning, partition: int) -> np.ndarray:
    """Return a partition's context rows before training, which are all zero."""
    shape = len(partitioning.nodes_of(partition)), row_shape(partitioning.part.dimension)[0]
    return np.zeros(shape, np.float32)


def draw_walks(
    partitioning: Partitioning, walker: StoredFields[walks.Walker], sweep: int
) -> grid.Cells:
    """Draw the walks that begin to be used at `sweep`, and sort their pairs into cells."""
    with Workers(1) as workers:
        blocks = partitioning.blocks.open()
        return walks.walked_cells(walker.open(), blocks, partitioning.schedule, sweep, workers)


def train_partitions(
    partitioning: Partitioning,
    pair: tuple[int, int],
    sweeps: range,
    threads: int,
    cells: grid.Cells | StoredFields[grid.Cells],
    *rows: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Train the cells between a pair of partitions, and return the new `rows` and the losses.

    In second order, `rows` are the vertices of `pair[0]` and the contexts of `pair[1]`. In first
    order, they are the vertices of both partitions, or a single array if the two are the same. The
    result has a trained copy of each array, followed by the total loss and count of measured
    samples.
    """
    if partitioning.part.order == 1:
        vertex = context = _concatenated(*rows)
        first_row = dict(zip(pair, (0, len(vertex) - len(rows[-1])), strict=True))
        results = np.split(vertex, [len(rows[0])])[: len(rows)]
        held = list(first_row)
    else:
        vertex = _concatenated(rows[0])
        context = _concatenated(rows[1])
        results = [vertex, context]
        first_row = dict.fromkeys(pair, 0)
        held = [pair[0]]
    frozen = np.concatenate(
        [partitioning.frozen.open()[partitioning.nodes_of(partition)] for partition in held]
    )
    blocks = _local_blocks(partitioning, first_row)
    directions = sorted({pair, pair[::-1]} if partitioning.part.order == 1 else {pair})
    all_cells = cells.open() if isinstance(cells, StoredFields) else cells
    local_cells, cell_numbers = _local_cells(partitioning, all_cells, directions, first_row)
    visits = grid.plan_visits(
        blocks.size, partitioning.part.order, cell_numbers if partitioning.count > 1 else None
    )
    model = make_model(partitioning.part, partitioning.schedule.settings, vertex, context, frozen)
    numbers = range(sweeps.start * len(cell_numbers), sweeps.stop * len(cell_numbers))
    with visiting_threads(threads, blocks) as workers:
        losses = Visitor(model, blocks, visits, partitioning.schedule).run(
            local_cells, numbers, workers
        )
    return *results, losses


def _concatenated(*partitions: np.ndarray) -> np.ndarray:
    """Copy the rows of some partitions into one array, reusing spare memory if there is any."""
    rows = recycled((sum(map(len, partitions)), partitions[0].shape[1]), np.float32)
    return np.concatenate(partitions, out=rows)


def _local_blocks(partitioning: Partitioning, first_row: dict[int, int]) -> grid.Blocks:
    """Return the blocks with each member replaced by its row in the task's matrices.

    `first_row` maps each of the task's partitions to the row where it begins. The blocks of all
    other partitions are left empty.
    """
    all_blocks = partitioning.blocks.open()
    partitions = sorted(first_row)
    is_held = np.isin(
        np.arange(all_blocks.size), [partitioning.blocks_of(partition) for partition in partitions]
    )
    noise = [all_blocks.noise[partitioning.positions_of(partition)] for partition in partitions]
    members = [
        first_row[partition] + np.arange(len(table), dtype=np.uint32)
        for partition, table in zip(partitions, noise, strict=True)
    ]
    return grid.Blocks(
        of_node=np.empty(0, np.uint8),
        starts=np.r_[0, np.cumsum(np.diff(all_blocks.starts) * is_held)],
        members=np.concatenate(members),
        noise=np.concatenate(noise),
        negative_factors=all_blocks.negative_factors.copy(),
        source_factors=all_blocks.source_factors.copy(),
    )


def _local_cells(
    partitioning: Partitioning,
    all_cells: grid.Cells,
    directions: list[tuple[int, int]],
    first_row: dict[int, int],
) -> tuple[grid.Cells, np.ndarray]:
    """Return the task's cells, with each node replaced by its row, and their ascending numbers.

    `directions` lists the (source, target) pairs of partitions to include. `first_row` maps each
    partition to the row where it begins. All other cells are left empty.
    """
    size = partitioning.blocks.open().size
    positions = partitioning.positions.open()
    cell_numbers: list[int] = []
    edges = []
    tables = []
    for direction in directions:
        shifts = [
            partitioning.positions_of(partition).start - first_row[partition]
            for partition in direction
        ]
        # One subtraction turns the positions of both ends of a packed edge into rows.
        shift = np.uint64((shifts[0] + (shifts[1] << 32)) % 2**64)
        targets = partitioning.blocks_of(direction[1])
        for source in partitioning.blocks_of(direction[0]):
            run = range(source * size + targets.start, source * size + targets.stop)
            span = slice(all_cells.starts[run.start], all_cells.starts[run.stop])
            cell_numbers += run
            edges.append(
                positions.take(all_cells.edges[span].view(np.uint32)).view(np.uint64) - shift
            )
            tables.append(all_cells.tables[span])
    sizes = np.diff(all_cells.starts) * np.isin(np.arange(size * size), cell_numbers)
    starts = np.r_[0, np.cumsum(sizes)]
    local_cells = grid.Cells(
        starts, np.concatenate(edges), np.concatenate(tables), all_cells.shares.copy()
    )
    return local_cells, np.array(cell_numbers)
