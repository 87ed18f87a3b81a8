"""The tasks of a search in shards. They pass points and lists on through scratch files.

A block is a run of the input's rows. Dealing a block writes its rows shard by shard, so that no
later read jumps about in a file that is larger than memory.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from embedgraph.compute.scratch import Scratch, Stored, StoredFields
from embedgraph.rsfk.geometry import RowError
from embedgraph.rsfk.search import Neighbors, find_neighbors
from embedgraph.rsfk.settings import SearchSettings
from embedgraph.rsfk.shards.cuts import Cut
from embedgraph.rsfk.shards.merging import Lists, merged

VALUES_PER_CHUNK = 2**21

Found = StoredFields[Lists]


@dataclass(frozen=True)
class Problem:
    points: Stored
    queries: Stored | None
    settings: SearchSettings  # For each task's own search.
    others: int  # Neighbours wanted besides the point itself.
    scratch: Scratch

    @property
    def asking(self) -> Stored:
        return self.queries or self.points

    def merged(self, askers: np.ndarray, found: list[Found]) -> Lists:
        opened = (lists.open() for lists in found)
        return merged(askers, self.others, opened, skip_self=self.queries is None)


class Rows(NamedTuple):
    ids: np.ndarray
    values: np.ndarray


class Piece(NamedTuple):
    """A shard's part of a dealt block."""

    ids: Stored
    values: Stored
    span: slice


def search_whole(problem: Problem) -> Neighbors:
    points = problem.points.read(range(len(problem.points)))
    queries = problem.queries.read(range(len(problem.queries))) if problem.queries else None
    return find_neighbors(points, problem.settings, queries)


def deal(scratch: Scratch, cut: Cut, source: Stored, overlap: bool, block: range) -> list[Piece]:
    """A piece for each shard."""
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


def _search(problem: Problem, members: Rows, asking: Rows | None, count: int) -> Lists:
    count = min(count, len(members.ids) - (asking is None))
    settings = replace(problem.settings, number_neighbors=count, include_self=False)
    try:
        found = find_neighbors(members.values, settings, asking and asking.values)
    except RowError as error:
        row = (asking if error.is_query and asking else members).ids[error.row]
        raise RowError(error.is_query and bool(problem.queries), int(row), error.problem) from None
    return Lists((asking or members).ids, members.ids[found.ids], found.distances)


def search_shard(problem: Problem, shard: tuple[list[Piece], list[Piece] | None]) -> Found:
    """`shard` has the pieces of the points, and of any queries."""
    members, asking = _gathered(shard[0]), shard[1] and _gathered(shard[1])
    return problem.scratch.write_fields(_search(problem, members, asking or None, problem.others))


def search_blocks(problem: Problem, work: tuple[range | np.ndarray, list[range]]) -> Found:
    """Search each of some blocks of the points for some askers, whose ids ascend."""
    askers = np.array(work[0], np.int32)
    is_self = not problem.queries
    asking = Rows(askers, problem.asking.read(askers))

    def search(block: range) -> Lists:
        ids = np.arange(block.start, block.stop, dtype=np.int32)
        members = Rows(ids, problem.points.read(block))
        return _search(problem, members, asking, problem.others + is_self)

    found = map(search, work[1])
    return problem.scratch.write_fields(merged(askers, problem.others, found, is_self))


def write_block(problem: Problem, found: list[Found], block: range) -> tuple[Stored, Stored]:
    """Merge a block's lists, and write its rows of the ids and of the distances to new files."""
    best = problem.merged(np.arange(block.start, block.stop, dtype=np.int32), found)
    own = best.askers[:, None][:, : problem.settings.number_neighbors - problem.others]
    return (
        problem.scratch.write(np.hstack([own, best.ids])),
        problem.scratch.write(np.hstack([np.zeros(own.shape, np.float32), best.distances])),
    )
