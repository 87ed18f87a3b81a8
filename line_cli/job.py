"""What `line` reads and writes. Cheap to import."""

from dataclasses import dataclass

from embedgraph.console.jobs import TrainingJob
from embedgraph.errors import SettingError
from embedgraph.files.formats import CPP_TEXT_FORMAT


@dataclass(frozen=True, kw_only=True)
class Job(TrainingJob):
    graph: str | None = None
    train: str | None = None
    output_format: str | None = None
    binary: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.graph is None) == (self.train is None):
            raise SettingError("graph", "or -train must name the edges, and only one of them")
        if self.binary and self.output_format not in (None, "word2vec", "word2vec-binary"):
            raise SettingError("binary", f"1 cannot go with -output-format {self.output_format}")

    @property
    def edges_path(self) -> str:
        return self.graph or self.train or ""

    @property
    def chosen_format(self) -> str:
        from embedgraph.files.output.vectors import choose_format  # Late, since it loads Arrow.

        if self.binary:
            return "word2vec-binary"
        default = CPP_TEXT_FORMAT if self.train else "csv"
        return choose_format(self.output_vectors, self.output_format, default)
