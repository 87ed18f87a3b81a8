"""The tasks of a search in shards. They pass points and lists on through scratch files.

A block is a run of the input's rows. Dealing a block writes its rows shard by shard, so that no
later read jumps about in a file that is larger than memory.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from embedgraph.compute.scratch import Scratch, Stored, StoredFields
from embedgraph.compute.threads import Workers
from embedgraph.rsfk.backend import MakeBackend
from embedgraph.rsfk.driver import search
from embedgraph.rsfk.metric import RowError
from embedgraph.rsfk.reference import Reference
from embedgraph.rsfk.results import Neighbors, with_recall
from embedgraph.rsfk.settings import SearchSettings
from embedgraph.rsfk.shards.cuts import VALUES_PER_CHUNK, Cut, exposures
from embedgraph.rsfk.shards.merging import Lists, merged

Found = StoredFields[Lists]


@dataclass(frozen=True)
class Problem:
    points: Stored
    queries: Stored | None
    settings: SearchSettings  # For each task's own search.
    others: int  # Neighbours wanted besides the point itself.
    scratch: Scratch
    make_backend: MakeBackend

    @property
    def query_set(self) -> Stored:
        return self.queries or self.points

    def merged(self, query_ids: np.ndarray, found: list[Found]) -> Lists:
        opened = (lists.open() for lists in found)
        return merged(query_ids, self.others, opened, skip_self=self.queries is None)


class Rows(NamedTuple):
    ids: np.ndarray
    values: np.ndarray


class Piece(NamedTuple):
    """A shard's part of a dealt block."""

    ids: Stored
    values: Stored
    span: slice


class Shard(NamedTuple):
    number: int
    members: list[Piece]
    queries: list[Piece] | None


def search_whole(problem: Problem) -> Neighbors:
    points = problem.points.read(range(len(problem.points)))
    queries = problem.queries.read(range(len(problem.queries))) if problem.queries else None
    found = search(problem.make_backend, points, problem.settings, queries)
    return with_recall(found, points, queries, problem.settings)


def deal(scratch: Scratch, cut: Cut, source: Stored, overlap: bool, block: range) -> list[Piece]:
    """Write a block's rows to scratch, shard by shard. Returns a piece for each shard."""
    values = source.read(block)
    ids = np.arange(block.start, block.stop, dtype=np.int32)
    chunks = np.array_split(ids, 1 + len(ids) * source.shape[1] // VALUES_PER_CHUNK)
    dealt = []
    for chunk in chunks:
        placed = cut.frame.place(values[chunk - block.start], chunk)
        dealt.append([chunk[rows] for rows in cut.shards_of(placed, overlap)])
    by_shard = list(zip(*dealt, strict=True))
    in_order = [some for shard in by_shard for some in shard]
    rows_in_order = (values[some - block.start] for some in in_order)
    files = scratch.join(in_order, ids), scratch.join(rows_in_order, values)
    ends = np.cumsum([0, *(sum(map(len, shard)) for shard in by_shard)]).tolist()
    return [Piece(*files, slice(*ends[shard : shard + 2])) for shard in range(len(by_shard))]


def _gathered(pieces: list[Piece]) -> Rows:
    ids = np.concatenate([piece.ids.open()[piece.span] for piece in pieces])
    values = np.empty((len(ids), pieces[0].values.shape[1]), pieces[0].values.dtype)
    start = 0
    for piece in pieces:  # One at a time, so that the shard is not mapped and copied at once.
        stop = start + piece.span.stop - piece.span.start
        values[start:stop] = piece.values.open()[piece.span]
        start = stop
    return Rows(ids, values)


def _search(problem: Problem, members: Rows, query_set: Rows | None, count: int) -> Lists:
    """Search some points in memory. The ids in the resulting lists are places in `members`."""
    count = min(count, len(members.ids) - (query_set is None))
    # Squares could overflow or underflow, so they are taken only after the lists are merged.
    metric = problem.settings.metric.removeprefix("sq")
    settings = replace(problem.settings, number_neighbors=count, include_self=False, metric=metric)
    try:
        found = search(
            problem.make_backend,
            members.values,
            settings,
            query_set and query_set.values,
            distance_type=np.float64,
        )
    except RowError as error:
        row = (query_set if error.is_query and query_set else members).ids[error.row]
        raise RowError(error.is_query and bool(problem.queries), int(row), error.problem) from None
    return Lists((query_set or members).ids, found.ids, found.distances)


def search_shard(problem: Problem, cut: Cut, shard: Shard) -> tuple[Found, Stored]:
    """Search a shard. Returns its lists, and two uint16 doubts about each of them.

    The doubts are the list's exposure to the cut, and its radius.
    """
    members = _gathered(shard.members)
    query_set = _gathered(shard.queries) if shard.queries else None
    lists = _search(problem, members, query_set, problem.others)
    members_inside = cut.clearances(shard.number, members.values, members.ids)
    inside = (
        cut.clearances(shard.number, query_set.values, query_set.ids)
        if query_set
        else members_inside
    )
    # No point outside can be nearer than an equal one.
    exposed = exposures(inside, members_inside, lists.ids) * (lists.distances[:, -1] > 0)
    found = problem.scratch.write_fields(lists._replace(ids=members.ids[lists.ids]))
    radii = lists.distances[:, -1].view(np.int64) >> 47  # The leading bits keep the order.
    return found, problem.scratch.write(np.column_stack([exposed, radii]).astype(np.uint16))


def search_blocks(problem: Problem, work: tuple[range | np.ndarray, list[range]]) -> Found:
    """Search each of some blocks of the points for some queries, whose ids ascend."""
    query_ids = np.array(work[0], np.int32)
    is_self = not problem.queries
    query_set = Rows(query_ids, problem.query_set.read(query_ids))

    def search_block(block: range) -> Lists:
        ids = np.arange(block.start, block.stop, dtype=np.int32)
        members = Rows(ids, problem.points.read(block))
        lists = _search(problem, members, query_set, problem.others + is_self)
        return lists._replace(ids=ids[lists.ids])

    found = map(search_block, work[1])
    return problem.scratch.write_fields(merged(query_ids, problem.others, found, is_self))


def write_block(problem: Problem, found: list[Found], block: range) -> tuple[Stored, Stored]:
    """Merge a block's lists, and write its rows of the ids and of the distances to new files."""
    best = problem.merged(np.arange(block.start, block.stop, dtype=np.int32), found)
    own = best.query_ids[:, None][:, : problem.settings.number_neighbors - problem.others]
    power = 2 if problem.settings.metric == "sqeuclidean" else 1
    with np.errstate(over="ignore"):  # A distance past float32's range is written as inf.
        distances = np.hstack([np.zeros(own.shape), best.distances**power], dtype=np.float32)
    return problem.scratch.write(np.hstack([own, best.ids])), problem.scratch.write(distances)


def scan_block(
    problem: Problem, reference: Reference, listed: np.ndarray, block: range
) -> np.ndarray:
    """A block's part in measuring the recall: see `Reference.nearest`."""
    with Workers(problem.settings.threads) as workers:
        return reference.nearest(listed, problem.points.read(block), block.start, workers)
