"""Preparing a table's bytes for the CSV parser, which allows no loose spaces or stray quotes."""

import re

import numpy as np

from embedgraph.files.layout import QUOTED

SPACE, LINE_FEED = b" \n"
BLOCK_BYTES = 2**21  # Above the longest line.


def without_loose_spaces(data: bytes, separator: str, quoting: bool) -> bytes:
    """Drop the spaces around separators and line ends, except inside quotes."""
    if separator != " " and b" " not in data:
        return data
    # A quote opens a field only after a space, a separator or a line end.
    opening = f'"(?<![^ \t\n{re.escape(separator)}]")'
    parts = re.split(f"({opening}{QUOTED[1:]})".encode(), data) if quoting else [data]
    outside = b"\0".join(parts[::2])  # The text holds no zero byte of its own.
    if separator == " ":
        outside = outside.replace(b"\t", b" ")
    blocks, start, changed = [], 0, False
    while start < len(outside):
        stop = outside.rfind(b"\n", start, start + BLOCK_BYTES) + 1
        blocks.append(_tighten(np.frombuffer(outside, np.uint8, stop - start, start), separator))
        start, changed = stop, changed or len(blocks[-1]) < stop - start
    if changed:
        outside = b"".join(block.data for block in blocks)
    parts[::2] = outside.split(b"\0")
    return b"".join(parts)


def _tighten(lines: np.ndarray, separator: str) -> np.ndarray:
    space = lines == SPACE
    border = (lines == LINE_FEED) | (lines == ord(separator))
    if not (space[0] or (space[1:] & border[:-1]).any() or (space[:-1] & border[1:]).any()):
        return lines
    changes = np.flatnonzero(np.diff(space, prepend=False))
    starts, stops = changes[::2], changes[1::2]
    loose = border[starts - 1] | border[stops]  # Index -1 is a line feed, as it should be.
    if separator == " ":  # Between two fields, one space stays.
        starts = starts + ~loose
    else:
        starts, stops = starts[loose], stops[loose]
    toggles = np.zeros(len(lines), bool)
    toggles[starts] = True
    toggles[stops] ^= True
    return lines[~np.logical_xor.accumulate(toggles)]


def stray_quote(data: bytes, separator: str) -> int | None:
    """The offset of the first quote that opens a field but does not close at the field's end."""
    inside = f"[^\n{re.escape(separator)}]"
    sound = f'(?:[^"]++|(?<={inside})"|{QUOTED}(?!{inside}))*+'
    match = re.match(sound.encode(), data)
    return match.end() if match and match.end() < len(data) else None
