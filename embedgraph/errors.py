"""The failures that are the user's to mend. Each message names the cause and the remedy."""

import math


class EmbedgraphError(ValueError):
    """Bad data, a job that cannot fit, or a failed write."""


class SettingError(EmbedgraphError):
    """A setting with an impossible value. Commands report it under the flag's name."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(name, problem)
        self.name, self.problem = name, problem

    def __str__(self) -> str:
        return f"{self.name} {self.problem}"


def check_range(name: str, value: float | None, least: float, most: float = math.inf) -> None:
    """Refuse a value outside `least` to `most`, or one that is not finite. None means unset."""
    if value is not None and not (least <= value <= most and value != math.inf):
        allowed = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise SettingError(name, f"must be {allowed}, not {value}")


def check_positive(name: str, value: float | None) -> None:
    if value is not None and not 0 < value < math.inf:
        raise SettingError(name, f"must be above 0, not {value}")
