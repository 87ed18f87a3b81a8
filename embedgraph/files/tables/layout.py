"""Working out, from its first lines, how a table is separated and where its rows begin."""

import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from embedgraph.errors import EmbedgraphError
from embedgraph.files.tables.column_words import ALL_WORDS, are_column_words, stem
from embedgraph.files.tables.numerals import are_headings, is_number, is_value

SEPARATORS = ("\t", ";", ",", " ")  # Each is likelier inside a name than the one before.
COMMENT_MARKS = ("#", "%")
SAMPLE_LINES = 100
SAMPLE_BYTES = 2**16  # Long lines show their shape sooner.
MOST_TITLE_LINES = 10
QUOTED = r'"(?:[^"\n]|"")*+"'


@dataclass(frozen=True)
class Layout:
    separator: str  # A space stands for any run of spaces and tabs.
    preamble: list[str]  # The lines above the first row.
    width: int  # The most fields in a sampled line.
    quoting: bool = True
    headings: list[str] | None = None  # From a comment just above the rows.


def no_data_error(path: str) -> EmbedgraphError:
    return EmbedgraphError(f"{path}: holds no data; check the step that made it")


def _fields(line: str, separator: str) -> list[str]:
    """A rough split, good enough to count and compare lines."""
    if '"' in line:
        line = re.sub(
            QUOTED, lambda quoted: re.sub(f"[ \t{re.escape(separator)}]", "_", quoted[0]), line
        )
    parts = (
        filter(None, line.replace("\t", " ").split(" "))
        if separator == " "
        else line.split(separator)
    )
    fields = [part.strip(' "') for part in parts]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _is_blank(line: str) -> bool:
    return re.fullmatch(r'(?:[\t;, ]|""(?!"))*+', line) is not None


def _is_marked(line: str) -> bool:
    return line.lstrip(" \t").startswith(COMMENT_MARKS)


def _is_prose_comment(line: str) -> bool:
    """Return whether the line begins with comment marks that stand alone, unlike that of `#tag`."""
    return re.match(r"\s*[#%]+(\s|$)", line) is not None


def _first_lines(data: bytes) -> list[str]:
    """The lines up to a sample of those that cannot be comments."""
    lines, sampled = [], 0
    for raw in (stream := io.BytesIO(data)):
        lines.append(line := raw.decode().removesuffix("\n"))
        is_hashtag = re.match(r"[#%]\w", line) is not None and len(lines) > 100 * SAMPLE_LINES
        sampled += is_hashtag or not (_is_blank(line) or _is_marked(line))
        is_enough = sampled > 2 * MOST_TITLE_LINES and stream.tell() > SAMPLE_BYTES
        if sampled == SAMPLE_LINES or is_enough:
            break
    return lines


def _choose_separator(body: list[str], numeric: bool) -> str:
    def splits(line: str, separator: str) -> bool:
        fields = _fields(line, separator)
        return len(fields) > 1 and (not numeric or is_number(fields[-1]))

    for separator in SEPARATORS:
        if 2 * sum(splits(line, separator) for line in body) >= len(body):
            last_words = _fields(body[-1], " ")
            mixed = len(last_words) > len(_fields(body[-1], "\t")) and all(
                is_number(word) for line in body[1:] or body for word in _fields(line, " ")
            )
            return " " if separator == "\t" and mixed else separator
    if numeric:
        return _choose_separator(body, False)
    # Too few lines split for any to be sure. This one leads to the most telling error.
    return next((mark for mark in SEPARATORS if any(mark in line for line in body)), "\t")


class _Sample:
    """The usual shape of a row, for telling rows from comments and titles."""

    def __init__(self, body: list[str], separator: str, numeric: bool) -> None:
        self.separator, self.numeric = separator, numeric
        rows = [_fields(line, separator) for line in body]
        self.widest = max(map(len, rows))
        self.width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
        lower = [row for row in rows[len(rows) // 2 :] if len(row) == self.width]
        self.ragged = len(lower) < len(rows[len(rows) // 2 :])
        self.numbers = [all(map(is_number, column)) for column in zip(*lower, strict=True)]

    def looks_like_row(self, line: str) -> bool:
        fields = _fields(line, self.separator)
        fits = len(fields) == self.width or (self.ragged and len(fields) > 1)
        pairs = zip(fields[1:], self.numbers[1:], strict=False)
        return fits and all(is_value(field) for field, number in pairs if number)

    def is_header(self, line: str) -> bool:
        fields = _fields(line, self.separator)
        above = [field for field, number in zip(fields, self.numbers, strict=False) if number]
        above_numbers = are_headings(above) and not any(map(is_number, fields))
        return len(fields) == self.width and (are_column_words(fields) or above_numbers)

    def is_comment(self, line: str) -> bool:
        if not _is_marked(line):
            return False
        is_prose = _is_prose_comment(line) and not self.numeric
        return is_prose or not self.looks_like_row(line) or self.is_header(line)


def _first_row(lines: list[str], sample: _Sample) -> int:
    """Pass blank lines and comments, and a title that ends in a blank line or at a header."""
    filled = [number for number, line in enumerate(lines) if not _is_blank(line)]
    while filled and sample.is_comment(lines[filled[0]]):
        filled.pop(0)
    first = filled[0] if filled else len(lines)
    for above, below in pairwise(filled[: MOST_TITLE_LINES + 1]):
        line, next_line = lines[above], lines[below]
        fields, next_fields = (_fields(text, sample.separator) for text in (line, next_line))
        tops_words = are_column_words(next_fields)
        is_like_r = line.startswith('"') or are_column_words(fields)
        if is_like_r and len(fields) + 1 == len(next_fields) and next_fields[0] == "1":
            return above  # R numbers its rows, and gives that column no heading.
        if sample.is_header(line) and not tops_words:
            tops_row = sample.looks_like_row(next_line) and not sample.is_header(next_line)
            if tops_row or are_column_words(fields):
                return above
        # Between spaces, any title of the right length looks like a row.
        tops_header = sample.separator == " " and tops_words
        if sample.looks_like_row(line) and not (sample.is_comment(line) or tops_header):
            break
        if (
            below > above + 1
            or sample.is_comment(next_line)
            or sample.is_header(next_line)
            or (all(sample.numbers) and not any(map(is_value, fields[:1])))
        ):
            first = below
    return first


def _headings_in_comment(comment: str, row: str, separator: str) -> list[str] | None:
    """The words of a line such as `# child parent`, if they head the row below."""
    text = comment.lstrip("#% \t")
    words = _fields(text, separator if separator in text else " ")
    fits = len(words) == len(_fields(row, separator)) > 1
    return words if fits and all(stem(word) in ALL_WORDS for word in words) else None


def find_layout(path: str, data: bytes, separator: str | None, numeric: bool) -> Layout:
    """`numeric` says that the rows end in numbers."""
    lines = _first_lines(data)
    if declared := re.fullmatch(r"sep=([\t;,|])", lines[0]):  # Excel's own way to say it.
        separator, lines[0] = separator or declared[1], "# " + lines[0]
    filled = [line for line in lines if not _is_blank(line)]
    body = [line for line in filled if not _is_marked(line)]
    body = body or [line for line in filled if not _is_prose_comment(line)]
    if not body:
        raise no_data_error(path)
    top = next((at for at, line in enumerate(lines) if line.strip() and not _is_marked(line)), 0)
    comment = lines[top - 1] if top and not numeric else ""
    if "\t" in comment and _headings_in_comment(comment, lines[top], "\t"):
        separator = separator or "\t"
    separator = separator or _choose_separator(body, numeric)
    sample = _Sample(body, separator, numeric)
    headings = _headings_in_comment(comment, lines[top], separator)
    if headings and not all(map(sample.is_comment, filter(str.strip, lines[:top]))):
        headings = None  # Rows such as #tag come before it.
    first = top if headings else _first_row(lines, sample)
    if first == len(lines):
        raise no_data_error(path)
    return Layout(separator, lines[:first], max(sample.widest, 1), headings=headings)
