"""The click command that all four tools are: flags with one dash or two, and plain failures."""

import os
import sys
from typing import Any

import click

from embedgraph.console.logs import forgive_stderr, show_logs
from embedgraph.console.options import shown
from embedgraph.console.signals import ending
from embedgraph.errors import EmbedgraphError, Setting, SettingError


def _occupy_closed_descriptors() -> None:
    """Open the null device on any standard stream that is closed.

    Otherwise, after `>&-`, the next file to be opened would get whatever is meant for stdout.
    """
    # Each is opened the wrong way round, so that using it still fails.
    for descriptor, mode in enumerate([os.O_WRONLY, os.O_RDONLY, os.O_RDONLY]):
        try:
            os.fstat(descriptor)
        except OSError:
            os.open(os.devnull, mode)


class Command(click.Command):
    """A command whose flags work with one dash or two, and whose errors name flags."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.context_settings = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
        click.version_option(package_name="embedgraph", message="embedgraph %(version)s")(self)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Run as the program of this process."""
        _occupy_closed_descriptors()
        forgive_stderr()
        with ending.on_signals():
            return super().__call__(*arguments, **keywords)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Respell each flag as it was declared. click would read a typo as a bundle of letters."""
        flags = {
            spelling.lstrip("-"): (spelling, option)
            for option in self.get_params(ctx)
            if isinstance(option, click.Option)
            for spelling in option.opts
        }
        words = iter(args)
        respelt: list[str] = []
        for word in words:
            if not word.startswith("-") or word == "-":
                return super().parse_args(ctx, [*respelt, word, *words])
            name, equals, value = word.removeprefix("-").removeprefix("-").partition("=")
            if name not in flags:
                spellings = [spelling for spelling, _ in flags.values()]
                raise click.NoSuchOption(word.partition("=")[0], possibilities=spellings, ctx=ctx)
            spelling, option = flags[name]
            respelt.append(spelling + equals + value)
            if not (option.is_flag or equals):
                given = next(words, None)
                if given is None or (given.startswith("-") and given.lstrip("-") in flags):
                    raise click.UsageError(f"{spelling} needs a value.", ctx)
                respelt.append(given)
        return super().parse_args(ctx, respelt)

    def as_flag(self, setting: Setting) -> str:
        """A setting that a message names, as this command's user would type it."""
        flags = {option.name: option.opts[0] for option in self.params}
        dashes = "--" if self.params[0].opts[0].startswith("--") else "-"
        flag = flags.get(setting.name, dashes + setting.name.replace("_", "-"))
        return flag if setting.value is None else f"{flag} {shown(setting.value)}"

    def invoke(self, ctx: click.Context) -> Any:
        # Our threads are our own. OpenBLAS's would only spin beside them.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        try:
            with show_logs(self.as_flag):
                return super().invoke(ctx)
        except SettingError as error:
            raise click.UsageError(f"{error.message.text(self.as_flag)}.", ctx) from None
        except EmbedgraphError as error:
            raise click.ClickException(error.message.text(self.as_flag)) from None
        except MemoryError:
            raise click.ClickException("out of memory; use a smaller input or dimension") from None


class Group(Command, click.Group):
    """A command that does its own job unless a subcommand is named."""

    command_class = Command


def print_results(text: str) -> None:
    if sys.stdout is None:
        raise EmbedgraphError("stdout cannot be written: it is closed")
    try:
        click.echo(os.fsencode(text))  # A path is shown as it was typed, whatever its bytes.
    except OSError as error:
        # Python would flush again at exit, and fail aloud.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise EmbedgraphError(f"stdout cannot be written: {error.strerror}") from None
