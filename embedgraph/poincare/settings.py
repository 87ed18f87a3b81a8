"""What a Poincaré run can be asked to do. Cheap to import."""

from dataclasses import dataclass, replace
from typing import Self

from embedgraph import limits
from embedgraph.errors import check_positive, check_range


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
