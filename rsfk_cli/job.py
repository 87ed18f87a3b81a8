"""What `rsfk-knn` reads and writes. Cheap to import."""

from dataclasses import dataclass

from embedgraph.errors import SettingError


@dataclass(frozen=True, kw_only=True)
class Job:
    points: str
    queries: str | None = None
    output_neighbors: str | None = None
    output_distances: str | None = None
    output_graph: str | None = None
    output_partition: str | None = None
    verbose: bool = False

    def __post_init__(self) -> None:
        if not (self.wants_search or self.output_partition):
            raise SettingError("output_neighbors", "or another output must be given")
        if self.queries and not self.wants_search:
            raise SettingError("queries", "has no part in a partition; give -output-neighbors too")

    @property
    def outputs(self) -> tuple[str | None, ...]:
        return (
            self.output_neighbors,
            self.output_distances,
            self.output_graph,
            self.output_partition,
        )

    @property
    def wants_search(self) -> bool:
        return bool(self.output_neighbors or self.output_distances or self.output_graph)
