"""What a LINE run can be asked to do, and the sets of defaults. Cheap to import."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from embedgraph import limits
from embedgraph.errors import Setting, SettingError, check_choice, check_positive, check_range
from embedgraph.settings import Settings

METHODS = ("sgd", "spectral")
ORDERS = ("1", "2", "both")
PRESETS = ("quality", "cpp", "class")
# Each pair says one thing in two ways, so a user may give only one of them.
ALTERNATIVES = (("epochs", "samples"), ("lr_decay", "end_lr"))
# The factorisation honours these settings, and these values of some others.
SPECTRAL_SETTINGS = {"method", "dimension", "temper_weights", "threads", "seed"}
SPECTRAL_VALUES = {"preset": "quality", "directed": False, "normalize": True, "device": "cpu"}


def needs_sgd(name: str) -> SettingError:
    """The error for a setting that the factorisation cannot honour."""
    problem = "cannot go with ", Setting("method", "spectral")
    return SettingError(name, *problem, "; leave it out, or give ", Setting("method", "sgd"))


class Part(NamedTuple):
    """A model to train, and the columns of the vectors that it gives."""

    order: int
    columns: slice

    @property
    def dimension(self) -> int:
        return self.columns.stop - self.columns.start


@dataclass(frozen=True, kw_only=True)
class LineSettings(Settings):
    """The defaults are those of the `FirstOrderLINE` class."""

    method: str = "sgd"
    preset: str = "class"  # Where the values of the settings that were not given come from.
    order: str = "1"
    dimension: int = 100
    epochs: int = 2000  # An epoch has a sample for each edge that was listed.
    samples: float | None = None  # In millions. It overrules the epochs.
    start_lr: float = 0.01
    lr_decay: float | None = 0.999  # For each epoch.
    end_lr: float | None = None  # It overrules the decay. With neither, 1e-4 of the start.
    number_negatives: int = 1
    negative_weight: float = 1.0
    distribution_power: float = 1.0
    directed: bool = False
    temper_weights: bool = False  # Keep heavy edges from taking most of the samples.
    walk_length: int = 1
    weight_decay: float = 0.0
    normalize: bool = False
    scaled_scores: bool = True  # Start in ±1 and divide scores by sqrt(D), or start in ±0.5 / D.
    seed: int = 123675

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("method", self.method, METHODS)
        check_choice("preset", self.preset, PRESETS)
        check_choice("order", self.order, ORDERS)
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
        for first, second in ALTERNATIVES:
            if {first, second} <= self.given:
                raise SettingError(second, "and ", Setting(first), " are alternatives; give one")
        if self.method == "spectral":
            for name in sorted(self.given - SPECTRAL_SETTINGS):
                if getattr(self, name) != SPECTRAL_VALUES.get(name):
                    raise needs_sgd(name)

    def with_preset(self, node_count: int, edge_count: int) -> Self:
        """These settings, completed by the preset's values for a graph of this size."""
        values = {} if self.preset == "class" else dict(CPP_DEFAULTS)
        if self.preset == "quality":
            values |= _quality_values(node_count, edge_count)
        if "epochs" in self.given:
            values.pop("samples", None)
        return self.with_defaults(values)

    def sample_count(self, edge_count: int) -> float:
        return self.epochs * edge_count if self.samples is None else self.samples * 1e6

    def learning_rate(self, epoch: Any, progress: Any) -> Any:
        """The rate in a whole-numbered `epoch`, `progress` of the way through. Takes arrays too."""
        if self.end_lr is None and self.lr_decay is not None:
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
    "lr_decay": None,
    "number_negatives": 5,
    "distribution_power": 0.75,
    "directed": True,
    "scaled_scores": False,
    "seed": 1,
}


def _quality_values(node_count: int, edge_count: int) -> dict[str, Any]:
    """How the quality preset differs from the C++ defaults."""
    # Sparse graphs need longer walks to see enough of each node's surroundings, and more decay not
    # to overfit them. Large graphs get fewer samples for each node, to keep the time in bounds.
    degree = max(2 * edge_count / node_count, 1.0)
    samples_per_node = min(20_000, max(2e6 / math.sqrt(node_count), 1000))
    return {
        "directed": False,
        "temper_weights": True,
        "samples": samples_per_node * node_count / 1e6,
        "number_negatives": 1,
        "negative_weight": 5.0,
        "walk_length": 2 if degree >= 8 else 3,
        "weight_decay": 0.055 / math.sqrt(degree),
    }
