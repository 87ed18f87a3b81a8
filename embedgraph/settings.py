"""What the settings of all three methods have in common. Cheap to import."""

from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any, Self

from embedgraph import limits
from embedgraph.compute.devices import DEVICES
from embedgraph.errors import SettingError, check_choice, check_range


def check_types(settings: Any) -> None:
    """Refuse a dataclass's values of the wrong type. A whole float, such as 1e3, becomes an int."""
    for field in fields(settings):
        value = getattr(settings, field.name)
        if value is None:
            continue
        if field.type in (int, int | None) and not isinstance(value, Integral):
            if not isinstance(value, Real) or value % 1:
                raise SettingError(field.name, f"must be a whole number, not {value!r}")
            object.__setattr__(settings, field.name, int(float(value)))
        elif field.type in (float, float | None) and not isinstance(value, Real):
            raise SettingError(field.name, f"must be a number, not {value!r}")
        elif field.type in (bool, bool | None) and value not in (False, True):
            raise SettingError(field.name, f"must be True or False, not {value!r}")
        elif field.type in (str, str | None) and not isinstance(value, str):
            raise SettingError(field.name, f"must be text, not {value!r}")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A method's settings declare each name and default once. Flags and classes follow them."""

    threads: int | None = None
    seed: int = 1
    device: str = "cpu"
    given: frozenset[str] = frozenset()  # The names that the user set. No preset overrules them.

    def __post_init__(self) -> None:
        check_types(self)
        check_range("threads", self.threads, 1, limits.MAX_THREADS)
        check_range("seed", self.seed, 0, limits.MAX_SEED)
        check_choice("device", self.device, DEVICES)

    @classmethod
    def of(cls, **values: Any) -> Self:
        """The settings that a user asked for. A value of None was not given."""
        given = {name: value for name, value in values.items() if value is not None}
        return cls(**given, given=frozenset(given))

    def with_defaults(self, defaults: dict[str, Any]) -> Self:
        """These settings, with other values for some of those that the user did not set."""
        return replace(self, **{name: defaults[name] for name in defaults.keys() - self.given})
