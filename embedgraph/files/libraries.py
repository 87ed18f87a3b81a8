"""Turning whatever a library raises on a bad file into one clear error."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from embedgraph.errors import EmbedgraphError, Part

LONGEST_REASON = 200


@contextmanager
def library_errors(path: str, format_name: str, *remedy: Part) -> Iterator[None]:
    """Silence a library's warnings, and report its failure as a fault of the file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except EmbedgraphError:
        raise
    except Exception as error:  # On bad input these libraries raise nearly every kind.
        words = " ".join(str(error).split()) or type(error).__name__
        reason = "".join(filter(str.isprintable, words[:LONGEST_REASON])).rstrip(".")
        raise EmbedgraphError(
            f"{path}: cannot be read as {format_name} ({reason}); ",
            *(remedy or ["mend it, or export it again"]),
        ) from None
