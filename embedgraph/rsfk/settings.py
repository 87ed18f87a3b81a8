"""What a neighbour search can be asked to do. Cheap to import."""

from dataclasses import dataclass

from embedgraph import limits
from embedgraph.errors import (
    EmbedgraphError,
    SettingError,
    check_choice,
    check_positive,
    check_range,
)
from embedgraph.settings import Settings

METRICS = ("euclidean", "sqeuclidean", "cosine", "correlation", "dot", "poincare")
PARTITION_LEAF = 128  # The most points in a leaf of a partition, unless the user says otherwise.


@dataclass(frozen=True, kw_only=True)
class SearchSettings(Settings):
    """A setting left as None is chosen for the data."""

    number_neighbors: int = 32
    include_self: bool = True
    metric: str = "euclidean"
    recall: float = 0.99
    n_trees: int | None = None
    min_tree_children: int | None = None
    max_tree_children: int | None = None
    max_tree_depth: int = 5000
    nn_exploring_factor: int | None = None
    shard_size: int | None = None  # About the most points that one search holds at once.
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("number_neighbors", self.number_neighbors, 1, limits.MAX_NEIGHBORS)
        check_choice("metric", self.metric, METRICS)
        check_positive("recall", self.recall)
        check_range("recall", self.recall, 0, 1)
        check_range("n_trees", self.n_trees, 1)
        check_range("min_tree_children", self.min_tree_children, 1, limits.MAX_NODES)
        check_range(
            "max_tree_children",
            self.max_tree_children,
            2 * (self.min_tree_children or 1),
            limits.MAX_EDGES,
        )
        check_range("max_tree_depth", self.max_tree_depth, 1, limits.MAX_NODES)
        check_range("nn_exploring_factor", self.nn_exploring_factor, 0)
        if self.shard_size is not None and self.shard_size < self.smallest_shard:
            problem = (
                f"must be at least {self.smallest_shard} for {self.number_neighbors} neighbours"
            )
            raise SettingError("shard_size", problem)

    @property
    def smallest_shard(self) -> int:
        return 8 * self.number_neighbors + 64

    @property
    def asks_for_trees(self) -> bool:
        return bool(self.n_trees or self.min_tree_children or self.max_tree_children)

    @property
    def target(self) -> float:
        """The recall to plan for. With a fixed number of trees it only sizes the samples."""
        return self.recall if self.n_trees is None else SearchSettings.recall

    def others(self, has_queries: bool) -> int:
        """How many neighbours a row needs besides the point itself."""
        return self.number_neighbors - (self.include_self and not has_queries)

    def check_count(self, point_count: int, has_queries: bool) -> None:
        """Refuse more neighbours than so many points can give."""
        wanted = self.number_neighbors
        most = point_count - (not has_queries and not self.include_self)
        if wanted > most:
            raise EmbedgraphError(
                f"{point_count} points cannot give {wanted} neighbours each; ask for at most {most}"
            )

    def leaf_sizes(self, usual_most: int) -> tuple[int, int]:
        """The least and the most points in a leaf."""
        most = self.max_tree_children or max(usual_most, 2 * (self.min_tree_children or 1))
        return int(self.min_tree_children or max(most // 4, 1)), int(most)
