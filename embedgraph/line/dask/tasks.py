"""The tasks of LINE on a cluster. Each is a pure function, so Dask can run it again.

A share is the rows of an aligned run of blocks, in one matrix. A task trains the cells between two
shares, in the order that one machine would, on copies of those rows.
"""

from dataclasses import dataclass

import numpy as np

from embedgraph.compute.recycling import recycled
from embedgraph.compute.scratch import Stored, StoredFields
from embedgraph.compute.threads import Workers
from embedgraph.line import grid, walks
from embedgraph.line.cpu.group_kernel import row_shape
from embedgraph.line.cpu.steps import Visitor, visiting_threads
from embedgraph.line.model import first_rows, make_model
from embedgraph.line.plan import Schedule
from embedgraph.line.settings import Part
from embedgraph.start import Start


@dataclass(frozen=True)
class Sharing:
    """How one model is cut up. A node's place is its index in `blocks.members`."""

    schedule: Schedule
    part: Part
    count: int
    blocks: StoredFields[grid.Blocks]
    places: Stored
    frozen: Stored
    start: StoredFields[Start] | None

    def blocks_of(self, share: int) -> range:
        each = self.blocks.open().size // self.count
        return range(share * each, (share + 1) * each)

    def places_of(self, share: int) -> slice:
        own, starts = self.blocks_of(share), self.blocks.open().starts
        return slice(int(starts[own.start]), int(starts[own.stop]))

    def nodes_of(self, share: int) -> np.ndarray:
        return self.blocks.open().members[self.places_of(share)].copy()


def first_vertices(sharing: Sharing, share: int) -> np.ndarray:
    start, settings = sharing.start.open() if sharing.start else None, sharing.schedule.settings
    with Workers(1) as workers:
        return first_rows(sharing.nodes_of(share), sharing.part, settings, start, workers)


def first_contexts(sharing: Sharing, share: int) -> np.ndarray:
    shape = len(sharing.nodes_of(share)), row_shape(sharing.part.dimension)[0]
    return np.zeros(shape, np.float32)


def draw_walks(sharing: Sharing, walker: StoredFields[walks.Walker], sweep: int) -> grid.Cells:
    with Workers(1) as workers:
        blocks = sharing.blocks.open()
        return walks.walked_cells(walker.open(), blocks, sharing.schedule, sweep, workers)


def train_shares(
    sharing: Sharing,
    pair: tuple[int, int],
    sweeps: range,
    threads: int,
    cells: grid.Cells | StoredFields[grid.Cells],
    *rows: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Returns the new rows of each share given, and last the losses.

    For the second order `rows` are the vertices of `pair[0]` and the contexts of `pair[1]`. For the
    first they are the vertices of both, or of the one if the two are the same.
    """
    if sharing.part.order == 1:
        vertex = context = _joined(*rows)
        row_of_first = dict(zip(pair, (0, len(vertex) - len(rows[-1])), strict=True))
        results, held = np.split(vertex, [len(rows[0])])[: len(rows)], list(row_of_first)
    else:
        results = vertex, context = [_joined(rows[0]), _joined(rows[1])]
        row_of_first, held = dict.fromkeys(pair, 0), [pair[0]]
    frozen = np.concatenate([sharing.frozen.open()[sharing.nodes_of(share)] for share in held])
    blocks = _blocks_within(sharing, row_of_first)
    directions = sorted({pair, pair[::-1]} if sharing.part.order == 1 else {pair})
    whole = cells.open() if isinstance(cells, StoredFields) else cells
    own, among = _cells_within(sharing, whole, directions, row_of_first)
    visits = grid.plan_visits(blocks.size, sharing.part.order, among if sharing.count > 1 else None)
    model = make_model(sharing.part, sharing.schedule.settings, vertex, context, frozen)
    numbers = range(sweeps.start * len(among), sweeps.stop * len(among))
    with visiting_threads(threads, blocks) as workers:
        losses = Visitor(model, blocks, visits, sharing.schedule).run(own, numbers, workers)
    return *results, losses


def _joined(*shares: np.ndarray) -> np.ndarray:
    rows = recycled((sum(map(len, shares)), shares[0].shape[1]), np.float32)
    return np.concatenate(shares, out=rows)


def _blocks_within(sharing: Sharing, row_of_first: dict[int, int]) -> grid.Blocks:
    """The blocks with rows for members. Those of other shares are left empty."""
    whole, shares = sharing.blocks.open(), sorted(row_of_first)
    is_held = np.isin(np.arange(whole.size), [sharing.blocks_of(share) for share in shares])
    noise = [whole.noise[sharing.places_of(share)] for share in shares]
    members = [
        row_of_first[share] + np.arange(len(table), dtype=np.uint32)
        for share, table in zip(shares, noise, strict=True)
    ]
    return grid.Blocks(
        of_node=np.empty(0, np.uint8),
        starts=np.r_[0, np.cumsum(np.diff(whole.starts) * is_held)],
        members=np.concatenate(members),
        noise=np.concatenate(noise),
        negative_shares=whole.negative_shares.copy(),
        source_shares=whole.source_shares.copy(),
    )


def _cells_within(
    sharing: Sharing,
    whole: grid.Cells,
    directions: list[tuple[int, int]],
    row_of_first: dict[int, int],
) -> tuple[grid.Cells, np.ndarray]:
    """The cells from one share to another, with rows for nodes; and their numbers, ascending."""
    size, places = sharing.blocks.open().size, sharing.places.open()
    among: list[int] = []
    edges, tables = [], []
    for direction in directions:
        shifts = [sharing.places_of(share).start - row_of_first[share] for share in direction]
        shift = np.uint64((shifts[0] + (shifts[1] << 32)) % 2**64)  # Of both ends at once.
        targets = sharing.blocks_of(direction[1])
        for source in sharing.blocks_of(direction[0]):
            run = range(source * size + targets.start, source * size + targets.stop)
            span = slice(whole.starts[run.start], whole.starts[run.stop])
            among += run
            edges.append(places.take(whole.edges[span].view(np.uint32)).view(np.uint64) - shift)
            tables.append(whole.tables[span])
    sizes = np.diff(whole.starts) * np.isin(np.arange(size * size), among)
    starts = np.r_[0, np.cumsum(sizes)]
    own = grid.Cells(starts, np.concatenate(edges), np.concatenate(tables), whole.shares.copy())
    return own, np.array(among)
