"""What each kind of work costs for each point, in a back end's own unit.

Work is counted and never timed, so that a run repeats.
"""

import math
from dataclasses import dataclass

FITTING_PAIRS = 650  # For each base point, in the k-means.
PROBING_PAIRS = 4  # For each query, over the root of the number of base points.


@dataclass(frozen=True, kw_only=True)
class Costs:
    base_count: int
    has_queries: bool
    pair: float  # Comparing two points in a leaf.
    level: float  # Taking a side.
    candidate: float  # Comparing two points while exploring.
    lists: float  # Bringing a list up to date.
    share: float = 1.0  # Of the pairs that are computed.
    launches: float = 0.0  # For a whole tree, however few its points.

    def exact(self) -> float:
        return self.share * self.base_count * self.pair

    def tree(self, leaf_size: float, depth: float, query_count: int) -> float:
        splitting = depth * self.level * (self.base_count / query_count + self.has_queries)
        return (
            splitting
            + self.share * leaf_size * self.pair
            + self.lists
            + self.launches / query_count
        )

    def cells(self, query_count: int, are_made: bool = False) -> float:
        """A search by cells on easy points: making the cells if need be, and probing a few."""
        root = math.sqrt(self.base_count)
        grouping = 0 if are_made else (FITTING_PAIRS + root) * self.base_count / query_count
        return (grouping + PROBING_PAIRS * root) * self.pair + self.lists
