"""The files that `poincare` and `line` both read and write besides the graph. Cheap to import."""

from dataclasses import dataclass
from functools import partial

from embedgraph.console.options import PATH, SWITCH, Decorator, setting
from embedgraph.errors import Setting, SettingError


@dataclass(frozen=True, kw_only=True)
class TrainingJob:
    output_vectors: str
    input_vectors: str | None = None
    freeze_input_vectors: bool = False
    checkpoint_interval: int = -1
    verbose: bool = False

    def __post_init__(self) -> None:
        if self.freeze_input_vectors and self.input_vectors is None:
            raise SettingError("freeze_input_vectors", "needs ", Setting("input_vectors"))


def start_options(command: Decorator) -> Decorator:
    job = partial(setting, TrainingJob)
    freeze = job("-freeze-input-vectors", SWITCH, "Train only the nodes that -input-vectors lacks.")
    return job("-input-vectors", PATH, "Starting vectors for some or all nodes.")(freeze(command))
