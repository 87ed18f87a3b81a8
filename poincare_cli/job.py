"""What `poincare` reads and writes. Cheap to import."""

from dataclasses import dataclass

from embedgraph.console.jobs import TrainingJob
from embedgraph.errors import SettingError


@dataclass(frozen=True, kw_only=True)
class Job(TrainingJob):
    graph: str
    output_format: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.output_format == "word2vec-binary":
            problem = (
                "word2vec-binary is float32, too coarse near the boundary; use word2vec or npy"
            )
            raise SettingError("output_format", problem)
