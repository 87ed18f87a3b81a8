"""What a LINE run can be asked to do, and the sets of defaults. Cheap to import."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from embedgraph import limits
from embedgraph.compute.devices import check_device
from embedgraph.errors import SettingError, check_positive, check_range

ORDERS = ("1", "2", "both")
PRESETS = ("quality",)
# Each pair says one thing in two ways, so giving one sets the other's default aside.
ALTERNATIVES = (("epochs", "samples"), ("lr_decay", "end_lr"))


class Part(NamedTuple):
    """A model to train, and the columns of the vectors that it gives."""

    order: int
    columns: slice

    @property
    def dimension(self) -> int:
        return self.columns.stop - self.columns.start


@dataclass(frozen=True, kw_only=True)
class LineSettings:
    """The defaults are those of the `FirstOrderLINE` class."""

    order: str = "1"
    dimension: int = 100
    epochs: int | None = 2000  # An epoch has a sample for each edge that was listed.
    samples: float | None = None  # In millions.
    start_lr: float = 0.01
    lr_decay: float | None = 0.999  # For each epoch.
    end_lr: float | None = None  # With neither this nor a decay, 1e-4 of the start.
    number_negatives: int = 1
    negative_weight: float = 1.0
    distribution_power: float = 1.0
    directed: bool = False
    temper_weights: bool = False  # Keep heavy edges from taking most of the samples.
    walk_length: int = 1
    weight_decay: float = 0.0
    normalize: bool = False
    scaled_scores: bool = True  # Start in ±1 and divide scores by sqrt(D), or start in ±0.5 / D.
    threads: int | None = None
    seed: int = 123675
    device: str = "cpu"

    def __post_init__(self) -> None:
        if self.order not in ORDERS:
            raise SettingError("order", f"must be 1, 2 or both, not {self.order}")
        check_range("dimension", self.dimension, 1 + (self.order == "both"), limits.MAX_DIMENSION)
        check_range("epochs", self.epochs, 0, 10**9)
        check_range("samples", self.samples, 0, 10**9)
        check_range("start_lr", self.start_lr, 0, 10**6)
        check_range("end_lr", self.end_lr, 0, 10**6)
        check_positive("lr_decay", self.lr_decay)
        check_range("lr_decay", self.lr_decay, 0, 1)
        check_range("number_negatives", self.number_negatives, 0, limits.MAX_NEGATIVES)
        check_range("negative_weight", self.negative_weight, 0, 10**6)
        check_range("distribution_power", self.distribution_power, 0)
        check_range("walk_length", self.walk_length, 1, 100)
        check_range("weight_decay", self.weight_decay, 0, 1)
        check_range("threads", self.threads, 1, limits.MAX_THREADS)
        check_range("seed", self.seed, 0, limits.MAX_SEED)
        check_device(self.device)

    def sample_count(self, edge_count: int) -> float:
        return (self.epochs or 0) * edge_count if self.samples is None else self.samples * 1e6

    def learning_rate(self, epoch: Any, progress: Any) -> Any:
        """The rate in a whole-numbered `epoch`, `progress` of the way through. Takes arrays too."""
        if self.lr_decay is not None:
            return self.start_lr * self.lr_decay**epoch
        end = 1e-4 * self.start_lr if self.end_lr is None else self.end_lr
        return self.start_lr + (end - self.start_lr) * progress

    def parts(self) -> list[Part]:
        if self.order == "both":
            half = self.dimension // 2
            return [Part(1, slice(0, half)), Part(2, slice(half, self.dimension))]
        return [Part(int(self.order), slice(0, self.dimension))]


CPP_DEFAULTS: dict[str, Any] = {
    "order": "2",
    "samples": 1.0,
    "start_lr": 0.025,
    "end_lr": None,
    "number_negatives": 5,
    "distribution_power": 0.75,
    "directed": True,
    "scaled_scores": False,
    "seed": 1,
}


def preset_values(name: str, node_count: int, edge_count: int) -> dict[str, Any]:
    if name not in PRESETS:
        raise SettingError("preset", f"{name!r} is not known")
    # Sparse graphs need longer walks to see enough of each node's surroundings, and more decay not
    # to overfit them. Large graphs get fewer samples for each node, to keep the time in bounds.
    degree = max(2 * edge_count / node_count, 1.0)
    samples_per_node = min(20_000, max(2e6 / math.sqrt(node_count), 1000))
    return CPP_DEFAULTS | {
        "directed": False,
        "temper_weights": True,
        "samples": samples_per_node * node_count / 1e6,
        "number_negatives": 1,
        "negative_weight": 5.0,
        "walk_length": 2 if degree >= 8 else 3,
        "weight_decay": 0.055 / math.sqrt(degree),
    }


def layered(*layers: dict[str, Any]) -> LineSettings:
    """Settings from several sets of values, each overruling those before it."""
    values: dict[str, Any] = {}
    for layer in layers:
        for first, second in ALTERNATIVES:
            if first in layer and second in layer:
                raise SettingError(
                    second, f"and {first.replace('_', '-')} are alternatives; give one"
                )
            if first in layer or second in layer:
                values |= {first: None, second: None}
        values |= layer
    return LineSettings(**values)
