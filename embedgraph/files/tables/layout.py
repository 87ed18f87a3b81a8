"""Working out from a table's first lines what its separator is and where its rows begin."""

import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from embedgraph.errors import EmbedgraphError
from embedgraph.files.tables.column_words import ALL_WORDS, are_column_words, stem
from embedgraph.files.tables.numerals import are_headings, is_meant_as_number, is_number

SEPARATORS = ("\t", ";", ",", " ")  # Each is likelier inside a name than the one before.
COMMENT_MARKS = ("#", "%")
SAMPLE_LINES = 100
SAMPLE_BYTES = 2**16  # Where lines are long, fewer of them are sampled.
MOST_TITLE_LINES = 10
QUOTED = r'"(?:[^"\n]|"")*+"'


@dataclass(frozen=True)
class Layout:
    """How the text of a table is arranged."""

    separator: str  # A space stands for any run of spaces and tabs.
    preamble: list[str]  # The lines above the first row.
    width: int  # The most fields in a sampled line.
    quoting: bool = True
    headings: list[str] | None = None  # The headings in a comment just above the rows, if any.


def no_data_error(path: str) -> EmbedgraphError:
    return EmbedgraphError(f"{path}: holds no data; check the step that made it")


def _fields(line: str, separator: str) -> list[str]:
    """Split a line into fields roughly, but well enough to count them and to compare lines."""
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
    """Return whether the line holds nothing but separators and empty quoted fields."""
    return re.fullmatch(r'(?:[\t;, ]|""(?!"))*+', line) is not None


def _has_comment_mark(line: str) -> bool:
    """Return whether the line begins with `#` or `%`. It may still be a row, as `#tag` may be."""
    return line.lstrip(" \t").startswith(COMMENT_MARKS)


def _is_prose_comment(line: str) -> bool:
    """Return whether the line begins with `#` or `%` as a word of its own, unlike `#tag`."""
    return re.match(r"\s*[#%]+(\s|$)", line) is not None


def _first_lines(data: bytes) -> list[str]:
    """Return the file's first lines, up to where enough of them are neither blank nor comments."""
    lines = []
    sampled = 0
    for raw in (stream := io.BytesIO(data)):
        lines.append(line := raw.decode().removesuffix("\n"))
        # After this many lines, one that begins like `#tag` is probably a row, not a comment.
        is_hashtag = re.match(r"[#%]\w", line) is not None and len(lines) > 100 * SAMPLE_LINES
        sampled += is_hashtag or not (_is_blank(line) or _has_comment_mark(line))
        is_enough = sampled > 2 * MOST_TITLE_LINES and stream.tell() > SAMPLE_BYTES
        if sampled == SAMPLE_LINES or is_enough:
            break
    return lines


def _is_ragged(lines: list[str], separator: str) -> bool:
    """Return whether the separator does not stand equally often, and at all, in most lines."""
    counts = Counter(re.sub(QUOTED, "", line).count(separator) for line in lines)
    return not any(count and uses >= 0.9 * len(lines) for count, uses in counts.items())


def _has_semicolons_in_fields(lines: list[str]) -> bool:
    """Return whether commas part the fields, and semicolons only the items of a list in one."""
    if _is_ragged(lines, ";") and not _is_ragged(lines, ","):
        return True
    first, *others = (re.sub(QUOTED, "", line) for line in lines)
    like_first = sum(line.count(",") == first.count(",") > line.count(";") + 1 for line in others)
    return ";" not in first and 2 * like_first > len(others)


def _choose_separator(body: list[str], numeric: bool) -> str:
    """Return the first separator that splits at least half of the lines.

    If `numeric`, a separator that leaves a number in the last field is preferred.
    """

    def splits(line: str, separator: str) -> bool:
        fields = _fields(line, separator)
        return len(fields) > 1 and (not numeric or is_number(fields[-1]))

    for separator in SEPARATORS:
        if 2 * sum(splits(line, separator) for line in body) >= len(body):
            if separator == ";" and _has_semicolons_in_fields(body):
                return ","
            last_words = _fields(body[-1], " ")
            mixes_tabs_and_spaces = len(last_words) > len(_fields(body[-1], "\t")) and all(
                is_number(word) for line in body[1:] or body for word in _fields(line, " ")
            )
            return " " if separator == "\t" and mixes_tabs_and_spaces else separator
    if numeric:
        return _choose_separator(body, False)
    # No separator splits enough lines. One that at least occurs leads to the most helpful error.
    return next((mark for mark in SEPARATORS if any(mark in line for line in body)), "\t")


class _RowShape:
    """The usual shape of the sampled rows, used to tell rows from comments, titles and headers."""

    def __init__(self, body: list[str], separator: str, numeric: bool) -> None:
        self.separator = separator
        self.numeric = numeric
        rows = [_fields(line, separator) for line in body]
        self.uses = Counter(field for row in set(map(tuple, rows)) for field in set(row))
        self.padded_width = 0 if separator == " " else body[-1].count(separator) + 1
        self.widest = max(map(len, rows))
        self.width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
        later_rows = [row for row in rows[len(rows) // 2 :] if len(row) == self.width]
        self.ragged = len(later_rows) < len(rows[len(rows) // 2 :])
        self.numeric_columns = [
            all(map(is_number, column)) for column in zip(*later_rows, strict=True)
        ]

    def looks_like_row(self, line: str) -> bool:
        fields = _fields(line, self.separator)
        fits = len(fields) == self.width or (self.ragged and len(fields) > 1)
        pairs = zip(fields[1:], self.numeric_columns[1:], strict=False)
        return fits and all(is_meant_as_number(field) for field, number in pairs if number)

    def has_names(self, line: str) -> bool:
        """Return whether other rows use a word of this line, so that `node1,node2` is an edge."""
        words = (field for field in _fields(line, self.separator) if not is_number(field))
        return any(self.uses[word] > 1 for word in words if word)

    def is_header(self, line: str) -> bool:
        fields = _fields(line, self.separator)
        above = [
            field for field, number in zip(fields, self.numeric_columns, strict=False) if number
        ]
        above_numbers = are_headings(above) and not any(map(is_number, fields))
        # The last columns may have headings and nothing below them.
        fits = len(fields) == self.width or self.width < len(fields) == self.padded_width
        return fits and (are_column_words(fields) or above_numbers)

    def is_comment(self, line: str) -> bool:
        if not _has_comment_mark(line):
            return False
        is_prose = _is_prose_comment(line) and not self.numeric
        return is_prose or not self.looks_like_row(line) or self.is_header(line)


def _first_row(lines: list[str], shape: _RowShape) -> int:
    """Return the index of the line where the table begins, which may be its header.

    Blank lines and comments are skipped, and so is a title that ends at a blank line or a header.
    """
    nonblank = [number for number, line in enumerate(lines) if not _is_blank(line)]
    while nonblank and shape.is_comment(lines[nonblank[0]]):
        nonblank.pop(0)
    first = nonblank[0] if nonblank else len(lines)
    for above, below in pairwise(nonblank[: MOST_TITLE_LINES + 1]):
        line, next_line = lines[above], lines[below]
        fields, next_fields = (_fields(text, shape.separator) for text in (line, next_line))
        is_above_column_words = are_column_words(next_fields) and not shape.has_names(next_line)
        may_be_header = line.startswith(('"', " ")) or are_column_words(fields)
        if may_be_header and len(fields) + 1 == len(next_fields) and next_fields[0] in ("0", "1"):
            return above  # R and pandas number their rows, and give that column no heading.
        if shape.is_header(line) and not is_above_column_words:
            is_above_row = shape.looks_like_row(next_line) and not shape.is_header(next_line)
            if is_above_row or are_column_words(fields):
                return above
        # With spaces as the separator, any title with the right number of words looks like a row.
        # Elsewhere a title may span the columns with a few cells.
        is_title = is_above_column_words and (shape.separator == " " or "" in fields)
        if shape.looks_like_row(line) and not (shape.is_comment(line) or is_title):
            break
        if (
            below > above + 1
            or (is_title and "" in fields)
            or shape.is_comment(next_line)
            or (shape.is_header(next_line) and not shape.has_names(next_line))
            or (all(shape.numeric_columns) and not any(map(is_meant_as_number, fields[:1])))
        ):
            first = below
    return first


def _headings_in_comment(comment: str, row: str, separator: str) -> list[str] | None:
    """Return the words of a comment such as `# child parent` if they are headings for `row`."""
    text = comment.lstrip("#% \t")
    words = _fields(text, separator if separator in text else " ")
    fits = len(words) == len(_fields(row, separator)) > 1
    is_set_out = separator != " " and separator in text  # Prose is not split as the rows are.
    are_headings = (
        are_column_words(words) if is_set_out else all(stem(word) in ALL_WORDS for word in words)
    )
    return words if fits and are_headings else None


def find_layout(path: str, data: bytes, separator: str | None, numeric: bool) -> Layout:
    """Work out a table's layout from its first lines.

    A `separator` of None is guessed. `numeric` says that the rows end in numbers.
    """
    lines = _first_lines(data)
    if declared := re.fullmatch(r"sep=([\t;,|])", lines[0]):  # Excel's separator line.
        separator = separator or declared[1]
        lines[0] = "# " + lines[0]
    nonblank = [line for line in lines if not _is_blank(line)]
    body = [line for line in nonblank if not _has_comment_mark(line)]
    body = body or [line for line in nonblank if not _is_prose_comment(line)]
    if not body:
        raise no_data_error(path)
    first_unmarked = next(
        (at for at, line in enumerate(lines) if line.strip() and not _has_comment_mark(line)), 0
    )
    comment = lines[first_unmarked - 1] if first_unmarked and not numeric else ""
    if "\t" in comment and _headings_in_comment(comment, lines[first_unmarked], "\t"):
        separator = separator or "\t"
    separator = separator or _choose_separator(body, numeric)
    shape = _RowShape(body, separator, numeric)
    headings = _headings_in_comment(comment, lines[first_unmarked], separator)
    if headings and not all(map(shape.is_comment, filter(str.strip, lines[:first_unmarked]))):
        headings = None  # The comment is below rows that begin like `#tag`, so it is no header.
    first = first_unmarked if headings else _first_row(lines, shape)
    if first == len(lines):
        raise no_data_error(path)
    return Layout(separator, lines[:first], max(shape.widest, 1), headings=headings)
