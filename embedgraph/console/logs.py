"""Log lines and progress bars, both on stderr."""

import contextlib
import io
import logging
import sys
from collections.abc import Callable, Iterator
from typing import Any

from embedgraph.errors import Message, Setting

log = logging.getLogger("embedgraph")


class _Forgiving(io.FileIO):
    def write(self, data: Any) -> int:
        with contextlib.suppress(OSError):
            super().write(data)
        return len(data)


def forgive_stderr() -> None:
    """Make failed writes to stderr harmless: losing the log is no reason to lose the run."""
    if sys.stderr is sys.__stderr__:  # Both are None if it is closed.
        raw = _Forgiving(2, "w", closefd=False)
        encoding = getattr(sys.stderr, "encoding", None)
        sys.stderr = io.TextIOWrapper(raw, encoding, "backslashreplace", write_through=True)


class _BesideBars(logging.Handler):
    """Writes log lines without breaking a progress bar, and with flags for settings."""

    def __init__(self, as_flag: Callable[[Setting], str]) -> None:
        super().__init__()
        self.as_flag = as_flag

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm  # Late, so that -h stays quick.

        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        text = (
            record.msg.text(self.as_flag)
            if isinstance(record.msg, Message)
            else record.getMessage()
        )
        tqdm.write(prefix + text, file=sys.stderr)


@contextlib.contextmanager
def show_logs(as_flag: Callable[[Setting], str]) -> Iterator[None]:
    if any(isinstance(handler, _BesideBars) for handler in log.handlers):  # In a subcommand.
        yield
        return
    handler = _BesideBars(as_flag)
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def progress_bar(total: float, unit: str, verbose: bool = False, quiet: bool = False) -> Any:
    """A bar that shows on a terminal unless `quiet`, and anywhere when `verbose`."""
    from tqdm import tqdm

    return tqdm(
        total=total,
        unit=f" {unit}",
        unit_scale=True,
        disable=quiet or (False if verbose else None),
        leave=verbose,
        bar_format="{percentage:5.1f}%  {desc} |{bar}| {rate_fmt}, {remaining} left",
    )


def advance(bar: Any, done: float) -> None:
    """Add work to a bar. Rounding must not take it past its end."""
    bar.update(min(done, bar.total - bar.n))


def reporter(bar: Any, description: str) -> Callable[[float, float], None]:
    """A callback that takes the work just done, and a figure to format into the description."""

    def report(done: float, figure: float) -> None:
        bar.set_description_str(description.format(figure), refresh=False)
        advance(bar, done)

    return report
