"""A cut: the top of a tree, whose leaves are the shards.

Each node splits its points at the median along a direction of wide spread. Those nearest the plane
go to both sides, so two neighbours are parted only if the whole overlap lies between them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from embedgraph.compute.threads import Workers
from embedgraph.rsfk.metric import make_geometry, offsets_from

FARTHEST = 1e12  # In a frame's units. Outliers are held here, so that no product overflows.
SPARE_BITS = 29  # That a float64 has beyond a float32.
SAMPLE_ROWS_PER_DIRECTION = 2048
VALUES_PER_CHUNK = 2**21
NEIGHBORS_LOOKED_AT = 8
LEAST_EXPOSURE, STEPS_PER_DOUBLING = 0.25, 16


class Placed(NamedTuple):
    """Points in a frame, with their ids."""

    coordinates: np.ndarray
    ids: np.ndarray


@dataclass(frozen=True)
class Frame:
    """Coordinates in which float32 is enough, and near points are near by the metric too."""

    metric: str
    centre: np.ndarray = field(default_factory=lambda: np.zeros(1))
    unit: float = 1.0

    @classmethod
    def around(cls, sample: np.ndarray, metric: str) -> Self:
        rows = cls(metric)._directed(sample[:SAMPLE_ROWS_PER_DIRECTION])
        centre = np.quantile(rows.astype(np.float64), 0.5, axis=0, method="lower")
        sizes = np.abs(offsets_from(centre, rows)).max(axis=1)
        unit = float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0
        # float32 is quicker to place, where it holds the rows and a unit of any likely size.
        is_single = np.can_cast(rows.dtype, np.float32) and 1 / FARTHEST < unit < FARTHEST
        return cls(metric, centre.astype(np.float32 if is_single else np.float64), unit)

    def _directed(self, rows: np.ndarray) -> np.ndarray:
        if self.metric != "cosine" or not len(rows):
            return rows
        with Workers(1) as workers:
            return make_geometry(rows, None, self.metric, workers).coordinates(0, slice(None))

    def place(self, rows: np.ndarray, ids: np.ndarray) -> Placed:
        with np.errstate(over="ignore"):
            centred = offsets_from(self.centre, self._directed(rows))
            centred /= self.unit
        np.clip(centred, -FARTHEST, FARTHEST, out=centred)
        return Placed(np.ascontiguousarray(centred, np.float32), ids)


class Plane(NamedTuple):
    direction: np.ndarray
    salt: np.uint64
    bounds: np.ndarray  # The start, middle and end of the overlap.

    def heights(self, points: Placed, rows: np.ndarray) -> np.ndarray:
        """How far along the direction some points lie.

        The ids break ties, so that equal points are split evenly too.
        """
        # Unlike BLAS, einsum gives equal rows equal sums, wherever they lie.
        heights = np.einsum("ij,j->i", points.coordinates.take(rows, 0), self.direction)
        ties = points.ids[rows].astype(np.uint64) * self.salt >> np.uint64(64 - SPARE_BITS)
        return (heights.astype(np.float64).view(np.uint64) | ties).view(np.float64)

    def split(self, points: Placed, rows: np.ndarray, overlap: bool) -> list[np.ndarray]:
        heights = self.heights(points, rows)
        start, end = self.bounds[[0, 2] if overlap else [1, 1]]
        return [rows[heights < end], rows[heights >= start]]


@dataclass(frozen=True)
class Cut:
    frame: Frame
    levels: list[list[Plane]]

    @property
    def shard_count(self) -> int:
        return 2 ** len(self.levels)

    def shards_of(self, points: Placed, overlap: bool) -> list[np.ndarray]:
        """For each shard, which of the points are in it. Without `overlap` each is in just one."""
        nodes = [np.arange(len(points.ids))]
        for planes in self.levels:
            nodes = list(_next_level(planes, points, nodes, overlap))
        return nodes

    def clearances(self, shard: int, values: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """For each level, how far inside a shard's edge some points lie."""
        inside = np.empty((len(self.levels), len(ids)))
        step = max(VALUES_PER_CHUNK // values.shape[1], 1)
        for start in range(0, len(ids), step):
            part = slice(start, start + step)
            placed = self.frame.place(values[part], ids[part])
            for level, planes in enumerate(self.levels):
                node, side = divmod(shard >> len(self.levels) - 1 - level, 2)
                heights = planes[node].heights(placed, np.arange(len(placed.ids)))
                low, _, high = planes[node].bounds
                inside[level, part] = heights - low if side else high - heights
        return inside


def exposures(inside: np.ndarray, members_inside: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """Each row's evidence that a shard lacks some of its neighbours, as a uint8 on a log scale.

    It is how far the neighbours that were found reach along a plane's direction, over the room
    between the row and the shard's edge. The first two arguments are what `Cut.clearances` gives.
    """
    ratios = np.full(len(neighbors), LEAST_EXPOSURE)
    looked_at = neighbors[:, :: -max(neighbors.shape[1] // NEIGHBORS_LOOKED_AT, 1)]
    for own, members in zip(inside, members_inside, strict=True):
        room = np.maximum(own, 1 / FARTHEST)
        for column in looked_at.T:
            np.maximum(ratios, np.abs(members[column] - own) / room, out=ratios)
    return np.minimum(STEPS_PER_DOUBLING * np.log2(ratios / LEAST_EXPOSURE), 255).astype(np.uint8)


def _next_level(
    planes: list[Plane], points: Placed, nodes: list[np.ndarray], overlap: bool
) -> Iterator[np.ndarray]:
    for plane, rows in zip(planes, nodes, strict=True):
        yield from plane.split(points, rows, overlap)


def make_cut(
    frame: Frame, sample: Placed, depth: int, overlap: float, steps: int, key: np.uint64
) -> Cut:
    """`overlap` is the share of a node's points that go both ways.

    More power `steps` bring the directions nearer to the widest, and so to those of other cuts.
    """
    rng = np.random.default_rng(key)
    nodes = [np.arange(len(sample.ids))]
    levels = []

    def make_plane(rows: np.ndarray) -> Plane:
        some = sample.coordinates[rows[:SAMPLE_ROWS_PER_DIRECTION]]
        salt = rng.integers(2**64, dtype=np.uint64) | np.uint64(1)
        plane = Plane(_wide_direction(some, steps, rng), salt, np.empty(3))
        shares = 0.5 + overlap * np.array([-0.5, 0, 0.5])
        plane.bounds[:] = np.quantile(plane.heights(sample, rows), shares, method="higher")
        return plane

    for _ in range(depth):
        levels.append(list(map(make_plane, nodes)))
        nodes = list(_next_level(levels[-1], sample, nodes, overlap=True))
    return Cut(frame, levels)


def _wide_direction(rows: np.ndarray, steps: int, rng: np.random.Generator) -> np.ndarray:
    centred = rows - rows.mean(axis=0)
    direction: np.ndarray = rng.standard_normal((rows.shape[1],), np.float32)
    for _ in range(steps):
        # By signs, so that an outlier has one vote like any other point.
        sides = np.sign(np.einsum("ij,j->i", centred, direction))
        direction = np.einsum("i,ij->j", sides, centred)
        direction /= np.abs(direction).max() or 1
    return direction
