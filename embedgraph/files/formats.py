"""What users can say about their files. Cheap to import."""

import io
from dataclasses import dataclass

from embedgraph.errors import SettingError

VECTOR_FORMATS = ("csv", "padded", "word2vec", "word2vec-binary", "npy")
CPP_TEXT_FORMAT = "word2vec (six decimals)"
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True, kw_only=True)
class TableFormat:
    """Settles what a table does not. None leaves the choice to the reader."""

    columns: str | None = None  # Numbers from 1 or header names, joined by commas.
    header: bool | None = None
    row_names: bool | None = None
    separator: str | None = None
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            problem = f"must be a text encoding such as cp1252 or utf-16, not {self.encoding!r}"
            raise SettingError("encoding", problem) from None
        character = self.separator_character
        if character is not None and (len(character.encode()) != 1 or character in '"\r\n\0'):
            raise SettingError("separator", "must be tab, space or one ASCII character")
        if len(set(self.chosen_columns)) < len(self.chosen_columns) or "" in self.chosen_columns:
            raise SettingError("columns", "must list different columns, as in 2,1")

    @property
    def separator_character(self) -> str | None:
        return self.separator and SEPARATOR_NAMES.get(self.separator.lower(), self.separator)

    @property
    def chosen_columns(self) -> list[str]:
        return [] if self.columns is None else [name.strip() for name in self.columns.split(",")]
