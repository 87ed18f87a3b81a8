"""What a Poincaré run can be asked to do. Cheap to import."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from embedgraph import limits
from embedgraph.compute.devices import check_device
from embedgraph.errors import SettingError, check_positive, check_range


@dataclass(frozen=True, kw_only=True)
class SgdSettings:
    """The training of Nickel and Kiela's model by Riemannian SGD."""

    dimension: int = 100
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
    threads: int = 1
    seed: int = 1
    device: str = "cpu"

    def __post_init__(self) -> None:
        check_range("dimension", self.dimension, 1, limits.MAX_DIMENSION)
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
        check_range("threads", self.threads, 1, limits.MAX_THREADS)
        check_range("seed", self.seed, 0, limits.MAX_SEED)
        check_device(self.device)

    def learning_rate(self, epochs_done: float) -> float:
        return self.start_lr + (self.end_lr - self.start_lr) * epochs_done / self.epochs

    def passes(self) -> list[Self]:
        """The settings of the burn-in and of the main pass, leaving out any without epochs."""
        burn_in = replace(
            self,
            epochs=self.burn_in_epochs,
            start_lr=0.005,
            end_lr=0.005,
            number_negatives=2,
            distribution_power=1.0,
        )
        return [settings for settings in (burn_in, self) if settings.epochs]


@dataclass(frozen=True, kw_only=True)
class FitSettings:
    """The hierarchy fit. Its result does not depend on the threads."""

    dimension: int = SgdSettings.dimension
    iterations: int | None = None
    threads: int | None = None
    seed: int = SgdSettings.seed

    def __post_init__(self) -> None:
        check_range("dimension", self.dimension, 2, limits.MAX_DIMENSION)
        check_range("iterations", self.iterations, 0)
        check_range("threads", self.threads, 1, limits.MAX_THREADS)
        check_range("seed", self.seed, 0, limits.MAX_SEED)

    def iteration_count(self, node_count: int) -> int:
        if self.iterations is not None:
            return self.iterations
        # Small hierarchies can afford more, and higher dimensions need fewer.
        usual = min(max(24_000_000 / node_count, 290), 1000)
        return round(usual * min(max((10 / self.dimension) ** 0.7, 0.35), 1.6))


METHODS = ("auto", "sgd", "hierarchy")
SHARED_SETTINGS = frozenset({"dimension", "threads", "seed"})


def tuning_free_schedule(edge_count: int, is_warm: bool, epochs: int | None) -> dict[str, Any]:
    """SGD for a graph of unknown kind: the two-pass recipe, with a rate that falls to the end."""
    if epochs is None:
        epochs = min(max(60_000_000 // edge_count, 30), 500)
    return {
        "burn_in_epochs": 0 if is_warm else epochs // 10,
        "epochs": epochs,
        "start_lr": 0.1 if is_warm else 0.5,
        "end_lr": 0.005,
        "number_negatives": 20,
        "distribution_power": 0.0,
    }


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the user asked for, before the graph has settled the method."""

    method: str = "auto"
    iterations: int | None = None
    directed: bool | None = None  # None leaves it to the graph.
    child_first: bool = False  # The user insists, even if the edges look parent first.
    closure: bool | None = None  # None closes a hierarchy under the built-in schedule.
    given: dict[str, Any] = field(default_factory=dict)  # The fields of SgdSettings that were set.

    def __post_init__(self) -> None:
        self.sgd_settings({})
        if self.method not in METHODS:
            raise SettingError(
                "method", f"must be one of {', '.join(METHODS)}, not {self.method!r}"
            )
        if self.closure and self.is_undirected:
            raise SettingError(
                "closure", "is for hierarchies, so it cannot go with undirected edges"
            )
        if self.method == "hierarchy" or self.iterations is not None:
            self.fit_settings()
            if reason := self.reason_for_sgd():
                name = "method" if self.method == "hierarchy" else "iterations"
                raise SettingError(
                    name, f"asks for the hierarchy fit, which conflicts with SGD ({reason})"
                )

    @property
    def sgd_tuning(self) -> list[str]:
        return sorted(set(self.given) - SHARED_SETTINGS - {"device"})

    @property
    def is_scheduled(self) -> bool:
        """Whether SGD takes the settings that were not given from the built-in schedule."""
        return self.method == "auto" and self.given.keys().isdisjoint({"start_lr", "end_lr"})

    @property
    def is_undirected(self) -> bool:
        return self.directed is not None and not self.directed

    @property
    def dimension(self) -> int:
        return self.given.get("dimension", SgdSettings.dimension)

    @property
    def device(self) -> str:
        return self.given.get("device", SgdSettings.device)

    def reason_for_sgd(self) -> str:
        """Why the request rules out the hierarchy fit. It is empty if the request does not."""
        if self.method == "sgd":
            return "as asked"
        if self.sgd_tuning:
            return f"{self.sgd_tuning[0].replace('_', '-')} was given"
        if self.is_undirected:
            return "the edges go both ways"
        return "the fit needs two dimensions" if self.dimension == 1 else ""

    def sgd_settings(self, defaults: dict[str, Any]) -> SgdSettings:
        return SgdSettings(**defaults | self.given)

    def fit_settings(self) -> FitSettings:
        shared = {name: self.given[name] for name in SHARED_SETTINGS & set(self.given)}
        return FitSettings(iterations=self.iterations, **shared)
