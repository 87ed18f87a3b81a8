"""The settings that describe users' files. This module is cheap to import."""

import codecs
import io
import re
from dataclasses import dataclass

from embedgraph.errors import Setting, SettingError
from embedgraph.limits import MAX_COLUMNS
from embedgraph.settings import check_types

VECTOR_FORMATS = ("csv", "padded", "word2vec", "word2vec-binary", "npy", "parquet")
CPP_TEXT_FORMAT = "word2vec (six decimals)"  # The text that the original C++ LINE writes.
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True, kw_only=True)
class TableFormat:
    """The user's settings for reading a table. A field that is None is guessed from the file."""

    columns: str | None = None  # Numbers from 1, ranges or headings, joined by commas.
    header: bool | None = None
    bipartite: bool | None = None  # Whether an edge's two ends are different kinds of node.
    row_names: bool | None = None
    separator: str | None = None
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        check_types(self)
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except (LookupError, ValueError):
            problem = f"must be a text encoding such as cp1252 or utf-16, not {self.encoding!r}"
            raise SettingError("encoding", problem) from None
        character = self.separator_character
        if character is not None and (
            len(character) != 1 or not character.isascii() or character in '"\r\n\0'
        ):
            raise SettingError("separator", "must be tab, space or one ASCII character")
        if len(set(self.chosen_columns)) < len(self.chosen_columns) or "" in self.chosen_columns:
            raise SettingError(
                "columns",
                "must list different columns, as in ",
                Setting("columns", "2,1"),
                " or ",
                Setting("columns", "3-10"),
            )

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name == "utf-8"

    @property
    def separator_character(self) -> str | None:
        """The separator as a character, even if the user gave a name such as `tab`."""
        return self.separator and SEPARATOR_NAMES.get(self.separator.lower(), self.separator)

    @property
    def chosen_columns(self) -> list[str]:
        """The column numbers and headings in `columns`, with ranges such as `3-10` expanded."""
        chosen: list[str] = []
        for name in [] if self.columns is None else map(str.strip, self.columns.split(",")):
            ends = re.fullmatch(r"([0-9]{1,5})-([0-9]{1,5})", name)
            if ends and int(ends[1]) <= int(ends[2]) <= MAX_COLUMNS:
                chosen += map(str, range(int(ends[1]), int(ends[2]) + 1))
            else:
                chosen.append(name)
        return chosen
