"""Log lines and progress bars, both on stderr."""

import contextlib
import logging
import sys
from collections.abc import Iterator
from typing import Any

log = logging.getLogger("embedgraph")


class _BesideBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm  # Late, so that -h stays quick.

        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        with contextlib.suppress(OSError):  # Losing the log is no reason to lose the run.
            tqdm.write(prefix + record.getMessage(), file=sys.stderr)


@contextlib.contextmanager
def show_logs() -> Iterator[None]:
    handler, level = _BesideBars(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def progress_bar(total: float, unit: str, verbose: bool = False) -> Any:
    """A bar that shows on a terminal, or when `verbose`. Its description follows the percentage."""
    from tqdm import tqdm

    return tqdm(
        total=total,
        unit=f" {unit}",
        unit_scale=True,
        disable=False if verbose else None,
        leave=verbose,
        bar_format="{percentage:5.1f}%  {desc} |{bar}| {rate_fmt}, {remaining} left",
    )
