"""What `poincare` reads and writes. Cheap to import."""

from dataclasses import dataclass

from embedgraph.errors import SettingError


@dataclass(frozen=True, kw_only=True)
class Job:
    graph: str
    output_vectors: str
    output_format: str = "csv"
    input_vectors: str | None = None
    freeze_input_vectors: bool = False
    checkpoint_interval: int = -1
    verbose: bool = False

    def __post_init__(self) -> None:
        if self.output_format == "word2vec-binary":
            problem = (
                "word2vec-binary is float32, too coarse near the boundary; use word2vec or npy"
            )
            raise SettingError("output_format", problem)
        if self.freeze_input_vectors and self.input_vectors is None:
            raise SettingError("freeze_input_vectors", "needs -input-vectors")
