"""What a Poincaré run can be asked to do. Cheap to import."""

from dataclasses import dataclass, fields, replace
from typing import Self

from embedgraph import limits
from embedgraph.errors import (
    Message,
    Setting,
    SettingError,
    check_choice,
    check_positive,
    check_range,
)
from embedgraph.settings import Settings

METHODS = ("auto", "sgd", "hierarchy")


@dataclass(frozen=True, kw_only=True)
class SgdTuning:
    """The settings that only SGD has, with the original's defaults. Giving one asks for SGD."""

    epochs: int = 5
    start_lr: float = 0.05
    end_lr: float = 0.05
    number_negatives: int = 5
    distribution_power: float = 1.0
    negative_smoothing: float = 1.0
    max_step_size: float = 2.0  # A hyperbolic distance, not a Euclidean length.
    init_std_dev: float = 0.1
    retraction_updates: bool = False
    burn_in_epochs: int = 0


@dataclass(frozen=True, kw_only=True)
class PoincareSettings(SgdTuning, Settings):
    """Without `threads`, the hierarchy fit takes all cores, and SGD one, so that a seed repeats."""

    dimension: int = 100
    method: str = "auto"
    iterations: int | None = None  # Of the hierarchy fit. None chooses by the graph's size.
    directed: bool | None = None  # None leaves it to the graph.
    child_first: bool = False  # The user insists, even if the edges look parent first.
    closure: bool | None = None  # For SGD. None closes a hierarchy under the built-in schedule.

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("dimension", self.dimension, 1 + self.asks_for_fit, limits.MAX_DIMENSION)
        check_choice("method", self.method, METHODS)
        check_range("iterations", self.iterations, 0)
        check_range("epochs", self.epochs, 0)
        check_range("start_lr", self.start_lr, 0, 10**6)
        check_range("end_lr", self.end_lr, 0, 10**6)
        check_range("number_negatives", self.number_negatives, 1, limits.MAX_NEGATIVES)
        check_range("distribution_power", self.distribution_power, 0)
        check_range("negative_smoothing", self.negative_smoothing, 0)
        check_positive("max_step_size", self.max_step_size)
        check_positive("init_std_dev", self.init_std_dev)
        check_range("init_std_dev", self.init_std_dev, 0, 100)
        check_range("burn_in_epochs", self.burn_in_epochs, 0)
        if self.closure and self.is_undirected:
            raise SettingError(
                "closure", "is for hierarchies, so it cannot go with undirected edges"
            )
        if self.asks_for_fit and (reason := self.reason_for_sgd()):
            name = "method" if self.method == "hierarchy" else "iterations"
            problem = "asks for the hierarchy fit, which conflicts with SGD ("
            raise SettingError(name, problem, *reason.parts, ")")

    @property
    def asks_for_fit(self) -> bool:
        return self.method == "hierarchy" or self.iterations is not None

    @property
    def is_undirected(self) -> bool:
        return self.directed is not None and not self.directed

    @property
    def tuned(self) -> list[str]:
        """The names of the settings of SGD that the user gave."""
        return sorted(self.given & {field.name for field in fields(SgdTuning)})

    @property
    def is_scheduled(self) -> bool:
        """Whether SGD takes the settings that were not given from the built-in schedule."""
        return self.method == "auto" and self.given.isdisjoint({"start_lr", "end_lr"})

    def reason_for_sgd(self) -> Message | None:
        """Why these settings rule out the hierarchy fit, if they do."""
        if self.method == "sgd":
            return Message("as asked")
        if self.tuned:
            return Message(Setting(self.tuned[0]), " was given")
        if self.is_undirected:
            return Message("the edges go both ways")
        return Message("the fit needs two dimensions") if self.dimension == 1 else None

    def with_schedule(self, edge_count: int, is_warm: bool) -> Self:
        """The built-in schedule: the published two-pass recipe, with a rate that falls to the end.

        `is_warm` says that training starts from given vectors.
        """
        by_size = min(max(60_000_000 // edge_count, 30), 500)
        epochs = self.epochs if "epochs" in self.given else by_size
        schedule = {
            "burn_in_epochs": 0 if is_warm else epochs // 10,
            "epochs": epochs,
            "start_lr": 0.1 if is_warm else 0.5,
            "end_lr": 0.005,
            "number_negatives": 20,
            "distribution_power": 0.0,
        }
        return self.with_defaults(schedule)

    def learning_rate(self, epochs_done: float) -> float:
        return self.start_lr + (self.end_lr - self.start_lr) * epochs_done / self.epochs

    def passes(self) -> list[Self]:
        """The settings of SGD's burn-in and of its main pass, leaving out any without epochs."""
        burn_in = replace(
            self,
            epochs=self.burn_in_epochs,
            start_lr=0.005,
            end_lr=0.005,
            number_negatives=2,
            distribution_power=1.0,
        )
        return [settings for settings in (burn_in, self) if settings.epochs]

    def iteration_count(self, node_count: int) -> int:
        """The length of the hierarchy fit."""
        if self.iterations is not None:
            return self.iterations
        # Small hierarchies can afford more, and higher dimensions need fewer.
        usual = min(max(24_000_000 / node_count, 290), 1000)
        return round(usual * min(max((10 / self.dimension) ** 0.7, 0.35), 1.6))
