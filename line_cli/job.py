"""What `line` reads and writes, and which defaults apply. Cheap to import."""

from dataclasses import dataclass
from typing import Any

from embedgraph.errors import SettingError
from embedgraph.files.formats import CPP_TEXT_FORMAT
from embedgraph.line.settings import CPP_DEFAULTS


@dataclass(frozen=True, kw_only=True)
class Job:
    graph: str | None = None
    train: str | None = None
    output_vectors: str
    output_format: str | None = None
    binary: bool = False
    preset: str | None = None
    input_vectors: str | None = None
    freeze_input_vectors: bool = False
    checkpoint_interval: int = -1
    verbose: bool = False

    def __post_init__(self) -> None:
        if (self.graph is None) == (self.train is None):
            raise SettingError("graph", "or -train must name the edges, and only one of them")
        if self.binary and self.output_format not in (None, "word2vec", "word2vec-binary"):
            raise SettingError("binary", f"1 cannot go with -output-format {self.output_format}")
        if self.freeze_input_vectors and self.input_vectors is None:
            raise SettingError("freeze_input_vectors", "needs -input-vectors")

    @property
    def edges_path(self) -> str:
        return self.graph or self.train or ""

    @property
    def chosen_format(self) -> str:
        if self.binary:
            return "word2vec-binary"
        return self.output_format or (CPP_TEXT_FORMAT if self.train else "csv")

    @property
    def defaults(self) -> dict[str, Any]:
        return CPP_DEFAULTS if self.train else {}
