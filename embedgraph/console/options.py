"""Flags that several commands share."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar, cast

import click

from embedgraph.settings import Settings

Owner = TypeVar("Owner")
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class _Switch(click.ParamType):
    """0 or 1. As in the originals, any other whole number is 1."""

    name = "0|1"

    def convert(self, value: Any, param: Any, ctx: Any) -> bool:
        try:
            return bool(int(value))
        except ValueError:
            self.fail(f"{value!r} is not 0 or 1.", param, ctx)


class _Share(click.ParamType):
    name = "share"

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        share = click.FLOAT.convert(value, param, ctx)
        if not 0 < share < 1:  # FloatRange would let nan through.
            self.fail(f"{value} is not between 0 and 1.", param, ctx)
        return share


SWITCH, SHARE = _Switch(), _Share()
PATH = click.Path(readable=False, allow_dash=True)  # The readers and writers report what is wrong.


def shown(default: Any) -> Any:
    return int(default) if isinstance(default, bool) else default


def field_name(flag: str) -> str:
    return flag.lstrip("-").replace("-", "_")


def setting(owner: type, flag: str, kind: Any, text: str, *aliases: str) -> Decorator:
    """A flag for a field of `owner`. It is None unless given, and its help shows the default."""
    name = field_name(flag)
    default = getattr(owner, name)
    text += "" if default is None else f"  [default: {shown(default)}]"
    return click.option(flag, *aliases, name, type=kind, help=text)


def settings_from(owner: type[Owner], options: dict[str, Any]) -> Owner:
    """A dataclass made of the options that name its fields and that were given."""
    names = (field.name for field in fields(cast(Any, owner)))
    given = {name: options[name] for name in names if options.get(name) is not None}
    return owner.of(**given) if issubclass(owner, Settings) else owner(**given)


def table_options(
    dashes: str, table: str, row_names: bool = False, graph: bool = False
) -> Decorator:
    """The flags of `TableFormat`, for the input that `table` names."""
    declared = [
        ("columns", "LIST", str, f"Columns of {table}, by number or name, as in 2,1 or 3-10."),
        ("header", None, SWITCH, "Whether its first row is a header.  [default: as it looks]"),
        ("separator", "TEXT", str, "tab, space or any one character.  [default: as it looks]"),
        ("encoding", "NAME", str, "Its text encoding.  [default: utf-8]"),
    ]
    if graph:
        text = "Whether an edge's ends are two kinds of node.  [default: as it looks]"
        declared.append(("bipartite", None, SWITCH, text))
    if row_names:
        declared.append(
            (
                "row-names",
                None,
                SWITCH,
                "Whether its first column is names.  [default: as it looks]",
            )
        )

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for name, metavar, kind, text in reversed(declared):
            command = click.option(dashes + name, metavar=metavar, type=kind, help=text)(command)
        return command

    return decorate
