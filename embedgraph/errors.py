"""The failures that are the user's to mend. Each message names the cause and the remedy.

A message that mentions a setting holds it as a `Setting`. Python users then read `directed=False`,
and a command shows the same message with `-directed 0`.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

PYTHON_NAMES = {"seed": "random_state", "scheduler": "client"}


class Setting(NamedTuple):
    """The name of a setting in a message, and perhaps a value to give it."""

    name: str
    value: object = None

    def __str__(self) -> str:
        name = PYTHON_NAMES.get(self.name, self.name)
        return name if self.value is None else f"{name}={self.value!r}"


Part = str | Setting


class Message:
    """Text with settings in it. It can be logged like a string."""

    def __init__(self, *parts: Part) -> None:
        self.parts = parts

    def text(self, spell: Callable[[Setting], str]) -> str:
        return "".join(part if isinstance(part, str) else spell(part) for part in self.parts)

    def __str__(self) -> str:
        return self.text(str)


class EmbedgraphError(ValueError):
    """Bad data, a job that cannot fit, or a failed write. It takes the parts of its message."""

    @property
    def message(self) -> Message:
        return Message(*self.args)

    def __str__(self) -> str:
        return str(self.message)


class SettingError(EmbedgraphError):
    """A setting with an impossible value. It takes the setting's name, and then the problem."""

    @property
    def message(self) -> Message:
        name, *problem = self.args
        return Message(Setting(name), " ", *problem)


@contextmanager
def settings_named(**parameters: str) -> Iterator[None]:
    """Report a bad setting by the name of the parameter that stands for it in some class."""
    try:
        yield
    except SettingError as error:
        name, *problem = error.args
        raise SettingError(parameters.get(name, name), *problem) from None


def shorten(text: str) -> str:
    """Users' text, quoted and cut to a length that suits a message."""
    return repr(text if len(text) <= 70 else text[:67] + "...")


def check_range(name: str, value: float | None, least: float, most: float = math.inf) -> None:
    """Refuse a value outside `least` to `most`, or one that is not finite. None means unset."""
    if value is not None and not (least <= value <= most and value != math.inf):
        allowed = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise SettingError(name, f"must be {allowed}, not {value}")


def check_positive(name: str, value: float | None) -> None:
    if value is not None and not 0 < value < math.inf:
        raise SettingError(name, f"must be above 0, not {value}")


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise SettingError(name, f"must be one of {', '.join(choices)}, not {value!r}")
