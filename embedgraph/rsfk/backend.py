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

SPARE_PLACES = 4  # The gap that they open behind the K-th is what makes the proof succeed.


class Results(NamedTuple):
    """The last `others` columns are the neighbours. Any column before them is the point itself."""

    ids: np.ndarray
    distances: np.ndarray
    others: int


class ListSteps(Protocol):
    """Holds a list of `length` keys, as in lists.py, for each of `count` askers."""

    count: int
    length: int
    has_integer_levels: bool  # If not, levels are the leading bits of floats.
    workers: Workers  # Those that may call it at once.

    def add_random_tree(
        self, key: np.uint64, sizes: tuple[int, int], max_depth: int, rows: np.ndarray | None = None
    ) -> np.ndarray:
        """Offer each asker, or each of `rows`, the others in its leaf.

        Returns the leaves, as tree.py has them.
        """

    def tree_orders(self) -> list[np.ndarray]:
        """The points, and last the askers, in the order of the latest tree for all rows."""

    def explore(self, reach: np.ndarray) -> None:
        """Offer each point the first `reach[i]` neighbours of its i-th."""

    def preview_exploring(self, points: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, int]:
        """The lists that exploring would give some points, and the distances that it computed."""

    def compare_all(
        self, progress: Callable[[float], object] = ..., rows: np.ndarray | None = None
    ) -> None:
        """Offer each asker, or each of `rows`, every point. `progress` hears each share done."""

    def lists_of(self, askers: np.ndarray) -> np.ndarray: ...

    def keys_at(self, place: int) -> np.ndarray:
        """That key of every list."""


class Codes(Protocol):
    @property
    def spaces(self) -> list[Any]: ...

    @property
    def error(self) -> float:
        """The farthest that a code is from its point. 0 if levels order all pairs exactly."""

    def least_distances(self, keys: np.ndarray) -> np.ndarray:
        """How near a point can be whose key would come after each of these."""


class Backend(ABC):
    """The points in the form that is being searched: codes at first, if the metric allows.

    A space is one set of points in one form, in a type that is the back end's own.
    """

    geometry: Geometry
    coding: Codes | None

    @property
    @abstractmethod
    def floats(self) -> list[Any]:
        """The spaces of the points as they are."""

    @abstractmethod
    def costs(self, length: int) -> Costs: ...

    @abstractmethod
    def steps(self, base: Any, asking: Any, length: int) -> ListSteps: ...

    @abstractmethod
    def one_tree(
        self, key: np.uint64, sizes: tuple[int, int], max_depth: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Its leaves, and the order of the points in which each is a run."""

    @abstractmethod
    def rank(self, askers: np.ndarray, lists: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `rank_exactly`, for lists on the present form. It returns the given ids."""

    @abstractmethod
    def rank_on_floats(
        self, askers: np.ndarray, lists: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same for lists on `floats`, whose ids are the given ones."""

    @abstractmethod
    def write(self, steps: Any, results: Results) -> np.ndarray:
        """Rank all lists into the results. Returns the scaled square of each one's farthest."""

    def sketched(self, seed: int) -> Self | None:
        """The same points in the form of their sketch, if that would pay."""
        return None

    def arrange(self, seed: int) -> np.ndarray:
        """Renumber the points, once, if that would pay. Returns the askers' new ids."""
        return np.arange(len(self.geometry.sets[-1]), dtype=np.uint32)

    def in_given_order(self, ids: np.ndarray) -> np.ndarray:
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

    def scan(self, askers: np.ndarray, length: int, spaces: list[Any]) -> np.ndarray:
        """The lists that all base points give some askers. An asker may be in its own."""
        steps = self.steps(spaces[0], spaces[-1].take(askers), length)
        steps.compare_all()
        return steps.lists_of(np.arange(len(askers)))

    def doubts(self, last_keys: np.ndarray, farthest_squares: np.ndarray) -> np.ndarray:
        """How far each complete list is from being proved right in spite of the codes' error.

        This is the share of the distance to a row's farthest neighbour within which a point left
        out of its list could lie. It is 0 where the list is proved.
        """
        doubts = np.zeros(len(last_keys))
        if self.coding and self.error:
            full = (last_keys != EMPTY) & (farthest_squares > 0)
            nearest_left_out = self.coding.least_distances(last_keys[full])
            doubts[full] = np.maximum(1 - nearest_left_out / np.sqrt(farthest_squares[full]), 0)
        return doubts

    def true_neighbors(
        self, askers: np.ndarray, others: int, lists: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Ids and scaled squares. `lists`, if given, are those of `scan` on the present form."""
        if lists is None:
            lists = self.scan(askers, self.provable_length(others + 1), self.spaces)
        ids, squares = self.rank(askers, lists)
        ids, squares = ids[:, :others], squares[:, :others]
        if (again := self.doubts(lists[:, -1], squares[:, -1]) > 0).any():
            ids[again], squares[again] = self.in_finer_form(askers[again], others)
        return ids, squares

    def in_finer_form(self, askers: np.ndarray, others: int) -> tuple[np.ndarray, np.ndarray]:
        """The true neighbours of rows that the present form cannot prove."""
        askers = self.in_given_order(askers)
        lists = self.scan(askers, round_up(others + 1, CHUNK), self.floats)
        ids, squares = self.rank_on_floats(askers, lists)
        return ids[:, :others], squares[:, :others]

    def keep(
        self, askers: np.ndarray, ids: np.ndarray, squares: np.ndarray, results: Results
    ) -> None:
        """Put some ranked lists in the results."""
        rows, others = self.in_given_order(askers), results.others
        results.ids[rows, -others:] = ids[:, :others]
        with np.errstate(over="ignore"):  # A distance past float32's range is written as inf.
            results.distances[rows, -others:] = self.geometry.distances(squares[:, :others])
