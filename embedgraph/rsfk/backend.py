"""What the driver asks of a back end, and the proof of exact results that all of them share.

True neighbours are found on the codes, proved by their error bound, and searched again if not.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from embedgraph.compute.memory import round_up
from embedgraph.compute.threads import Workers
from embedgraph.rsfk.costs import Costs
from embedgraph.rsfk.lists import CHUNK, EMPTY
from embedgraph.rsfk.metric import Geometry
from embedgraph.rsfk.results import Grouping
from embedgraph.rsfk.settings import SearchSettings

SPARE_PLACES = 4  # The gap that they open behind the K-th is what makes the proof succeed.


class Results(NamedTuple):
    """The arrays that a search fills.

    Their last `others` columns are the neighbours. Any column before them is the point itself.
    """

    ids: np.ndarray
    distances: np.ndarray
    others: int


class ListSteps(Protocol):
    """The steps that improve the queries' lists of candidates, which this object holds.

    There is a list of `length` entries, as in lists.py, for each of `count` queries. In a search
    without separate queries, every point is also a query.
    """

    count: int
    length: int
    has_linear_distances: bool  # Its integer distances are squares, and not floats' leading bits.
    workers: Workers  # Those that may call it at once.

    def add_random_tree(
        self, key: np.uint64, sizes: tuple[int, int], max_depth: int, rows: np.ndarray | None = None
    ) -> np.ndarray:
        """Grow a tree, and offer each query, or each of `rows`, the other points in its leaf.

        Returns the leaves that hold a query, as leaves.py describes them.
        """

    def tree_orders(self) -> list[np.ndarray]:
        """The order of the points, and last of the queries, in the latest tree for all rows."""

    def explore(self, reach: np.ndarray) -> None:
        """Offer each point the first `reach[i]` neighbours of its i-th neighbour, for each i."""

    def preview_exploring(self, points: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, int]:
        """The lists that exploring would give some points, and how many distances it computed."""

    def compare_all(
        self, progress: Callable[[float], object] = ..., rows: np.ndarray | None = None
    ) -> None:
        """Offer every point to each query, or to each of `rows`.

        `progress` is told each further share of the work that is done.
        """

    def lists_of(self, query_ids: np.ndarray) -> np.ndarray:
        """A copy of some queries' lists."""

    def entries_at(self, place: int) -> np.ndarray:
        """The entry in one place of every list."""


class CellSteps(Protocol):
    """The steps that fill lists from cells. A query's *home* is the cell nearest to it."""

    cell_count: int
    cell_sizes: np.ndarray
    probes_ranked: int  # So many probes among all cells are known already, and need no ranking.
    # For each query, by how much its last probe's centre was farther than its home's, squared.
    gaps: np.ndarray

    def join_homes(self) -> None:
        """Offer each query the points of its home."""

    def probe(
        self,
        ranks: range,
        width: int,
        rows: np.ndarray | None = None,
        progress: Callable[[float], object] = ...,
    ) -> float:
        """Offer each query, or each of `rows`, the points of some further cells.

        Of the `width` cells nearest to its home, those have these `ranks` by their distance to the
        query, the home aside. Returns the mean size of the cells probed.
        """

    def probes_needed(
        self, query_ids: np.ndarray, ids: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The least probes and the least width with which each query would meet a point.

        Both have a row for the query's probes, and one for the point's if it probes too.
        """


class Codes(Protocol):
    """A short form of the points, with a bound on how far it distorts distances."""

    @property
    def spaces(self) -> list[Any]:
        """The base points in the present form, followed by the queries if there are any."""

    @property
    def error(self) -> float:
        """The farthest that a code is from its point. It is 0 if the codes are exact."""

    def least_distances(self, entries: np.ndarray) -> np.ndarray:
        """For each entry, the least true distance of a point whose entry would come after it."""


class Backend(ABC):
    """The points in the form that is being searched: codes at first, if the metric allows.

    A space is one set of points in one form, in a type that is the back end's own.
    """

    geometry: Geometry
    coding: Codes | None
    grouping: Grouping | None = None  # Of the base points into cells, once that is known.
    unsketched: Self | None = None  # The 16-bit codes behind a sketch or bytes.

    @property
    @abstractmethod
    def floats(self) -> list[Any]:
        """The spaces of the points as they are."""

    @abstractmethod
    def costs(self, length: int) -> Costs:
        """What each kind of work costs, with lists of this length."""

    @abstractmethod
    def steps(self, base: Any, query_set: Any, length: int) -> ListSteps:
        """Empty lists for the points of `query_set`, with the steps that fill them from `base`."""

    @abstractmethod
    def one_tree(
        self, key: np.uint64, sizes: tuple[int, int], max_depth: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Grow a tree. Returns its leaves, and the order of the points in which each is a run."""

    @abstractmethod
    def rank(self, query_ids: np.ndarray, lists: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sort some queries' lists by exact distance. Returns ids and scaled squared distances.

        The lists come from the present form, but the ids returned are the caller's row numbers. A
        point is left out of its own list, and empty places come last.
        """

    @abstractmethod
    def rank_on_floats(
        self, query_ids: np.ndarray, lists: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Like `rank`, for lists that were made on `floats`, whose ids are never renumbered."""

    @abstractmethod
    def write(self, steps: Any, results: Results) -> np.ndarray:
        """Sort all lists into the results. Returns each one's largest scaled squared distance."""

    @property
    def width(self) -> int:
        """How many numbers a point has in the present form."""
        return self.geometry.sets[0].shape[1]

    @property
    def is_coarse(self) -> bool:
        """Whether the form is a sketch or bytes, on which no list can be proved."""
        return self.unsketched is not None

    def give_up_codes(self) -> None:
        """From now on, search the points as they are."""
        self.coding = None

    def release_codes(self) -> None:  # noqa: B027
        """Free the room of the codes, if they can be made again when they are next needed."""

    def sketched(self, seed: int) -> Self | None:
        """The same points in the form of their sketch, if that would pay."""
        return None

    def in_bytes(self) -> Self | None:
        """The same form with 8-bit codes, if that would pay. Only cells can search it."""
        return None

    @property
    def has_cells(self) -> bool:
        """Whether the present form can be searched by cells."""
        return False

    def arrange_in_cells(self, length: int, seed: int) -> np.ndarray:
        """Group the points for lists of this length. Like `arrange`, it may renumber them."""
        raise NotImplementedError

    def cell_steps(self, steps: Any) -> CellSteps:
        """The steps that fill some lists from the cells of `arrange_in_cells`."""
        raise NotImplementedError

    def search_in_boxes(
        self, length: int, seed: int, budget: float, progress: Callable[[float], object]
    ) -> ListSteps | None:
        """Exact lists on the points themselves, from the bounding boxes of small cells.

        Returns None if a trial shows that this would cost each row more than the `budget`.
        """
        return None

    def arrange(self, seed: int) -> np.ndarray:
        """Renumber the points, once, if that would pay. Returns the queries' new ids."""
        return np.arange(len(self.geometry.sets[-1]), dtype=np.uint32)

    def in_given_order(self, ids: np.ndarray) -> np.ndarray:
        """The caller's row numbers for ids that `arrange` has renumbered."""
        return ids

    @property
    def spaces(self) -> list[Any]:
        """The base, and last the points that ask."""
        return self.coding.spaces if self.coding else self.floats

    @property
    def error(self) -> float:
        return self.coding.error if self.coding else 0.0

    def provable_length(self, others: int) -> int:
        """The length of a list from which the nearest `others` can usually be proved."""
        return round_up(others + (SPARE_PLACES + others // 32 if self.error else 0), CHUNK)

    def scan(self, query_ids: np.ndarray, length: int, spaces: list[Any]) -> np.ndarray:
        """Compare some queries with all base points, and return their lists.

        A point may be in its own list.
        """
        steps = self.steps(spaces[0], spaces[-1].take(query_ids), length)
        steps.compare_all()
        return steps.lists_of(np.arange(len(query_ids)))

    def doubts(self, last_entries: np.ndarray, farthest_squares: np.ndarray) -> np.ndarray:
        """How far each complete list is from being proved right in spite of the codes' error.

        This is the share of the distance to a row's farthest neighbour within which a point left
        out of its list could lie. It is 0 where the list is proved.
        """
        doubts = np.zeros(len(last_entries))
        if self.coding and self.error:
            full = (last_entries != EMPTY) & (farthest_squares > 0)
            nearest_left_out = self.coding.least_distances(last_entries[full])
            doubts[full] = np.maximum(1 - nearest_left_out / np.sqrt(farthest_squares[full]), 0)
        return doubts

    def true_neighbors(
        self, query_ids: np.ndarray, others: int, lists: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The ids and scaled squared distances of some queries' true neighbours.

        `lists`, if given, are those that `scan` made for these queries on the present form.
        """
        if lists is None:
            lists = self.scan(query_ids, self.provable_length(others + 1), self.spaces)
        ids, squares = self.rank(query_ids, lists)
        ids, squares = ids[:, :others], squares[:, :others]
        if (again := self.doubts(lists[:, -1], squares[:, -1]) > 0).any():
            ids[again], squares[again] = self.in_finer_form(query_ids[again], others)
        return ids, squares

    def in_finer_form(self, query_ids: np.ndarray, others: int) -> tuple[np.ndarray, np.ndarray]:
        """The true neighbours of rows that the present form cannot prove."""
        query_ids = self.in_given_order(query_ids)
        lists = self.scan(query_ids, round_up(others + 1, CHUNK), self.floats)
        ids, squares = self.rank_on_floats(query_ids, lists)
        return ids[:, :others], squares[:, :others]

    def keep(
        self, query_ids: np.ndarray, ids: np.ndarray, squares: np.ndarray, results: Results
    ) -> None:
        """Put some queries' sorted neighbours into the results."""
        rows = self.in_given_order(query_ids)
        others = results.others
        results.ids[rows, -others:] = ids[:, :others]
        with np.errstate(over="ignore"):  # A distance past float32's range is written as inf.
            results.distances[rows, -others:] = self.geometry.distances(squares[:, :others])


MakeBackend = Callable[[np.ndarray, np.ndarray | None, SearchSettings, Workers], Backend]
