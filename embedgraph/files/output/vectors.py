"""Writing named vectors."""

from collections.abc import Callable
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedgraph.compute.threads import Workers
from embedgraph.errors import EmbedgraphError, Setting, SettingError, shorten
from embedgraph.files.arrow import Names, as_arrow, text_array, text_buffers, texts_from_buffers
from embedgraph.files.compression import Forwarder
from embedgraph.files.formats import CPP_TEXT_FORMAT
from embedgraph.files.output.decimals import exact_decimals, fits_exact_decimals, six_decimals
from embedgraph.files.output.matrices import row_blocks, write_npy
from embedgraph.files.output.streams import is_stream, open_output, outputs_together
from embedgraph.files.reading import suffix
from embedgraph.files.vectors import names_path

NEEDS_QUOTES = '[ \t",;]|^[#%\ufeff]'
NOTHING, SPACE, QUOTE, LINE_FEED = text_array(["", " ", '"', "\n"])


def choose_format(path: str, asked: str | None, default: str = "csv") -> str:
    """Return the format that the user asked for, or else the one that the path's ending names."""
    return asked or ("parquet" if suffix(path) == ".parquet" else default)


def output_paths(path: str, output_format: str) -> list[str]:
    """Return the files that writing vectors to `path` creates, or refuse an unsuitable path."""
    if suffix(path) in (".npy", ".parquet") and suffix(path) != f".{output_format}":
        raise SettingError("output_format", f"must be {suffix(path)[1:]} to write {path}")
    if output_format != "npy":
        return [path]
    if is_stream(path):
        raise EmbedgraphError(f"{path}: npy keeps the names in a second file; write to a file")
    return [path, names_path(path)]


def check_names(names: Names, output_format: str) -> None:
    """Refuse a format that cannot hold one of the names. Commands call this before training."""
    holds_any_name = output_format in ("csv", "padded", "parquet")
    forbidden = {} if holds_any_name else {"the byte-order mark": "^\ufeff"}
    if output_format.startswith("word2vec"):
        forbidden["the space"] = "[ \t]"
    for what, pattern in forbidden.items():
        if len(found := names.filter(pc.match_substring_regex(names, pattern))):
            raise EmbedgraphError(
                f"the {output_format} format cannot hold {what} in {shorten(found[0].as_py())}; "
                "give ",
                Setting("output_format", "csv"),
            )


def quoted(names: Names, pattern: str = NEEDS_QUOTES) -> Names:
    """Return the names, with CSV quotes around those that match `pattern` and could be misread."""
    needs_quotes = pc.match_substring_regex(names, pattern)
    if not pc.any(needs_quotes).as_py():
        return names
    doubled = pc.replace_substring(names, '"', '""')
    return pc.if_else(needs_quotes, joined(QUOTE, doubled, QUOTE), names)


def joined(*texts: Any) -> Names:
    """Concatenate Arrow strings and arrays of strings, element by element."""
    return pc.binary_join_element_wise(*texts, NOTHING)


def joined_rows(texts: Names, width: int) -> Names:
    """Join each `width` consecutive strings into one, with spaces between them."""
    rows = pa.LargeListArray.from_arrays(as_arrow(np.arange(0, len(texts) + 1, width)), texts)
    return pc.binary_join(rows, SPACE)


def exact_digits(values: np.ndarray) -> Names:
    """Format each row as text, with enough digits to read back to the same bits."""
    if fits_exact_decimals(values):
        return exact_decimals(values)
    return joined_rows(as_arrow(values).cast(pa.large_string()), values.shape[1])


def _float32_bytes(values: np.ndarray) -> Names:
    """Return the raw little-endian float32 bytes of each row, as an Arrow array of strings."""
    rows = np.ascontiguousarray(values, "<f4")
    return texts_from_buffers(np.arange(len(rows) + 1) * rows.shape[1] * 4, rows)


def write_lines(stream: BinaryIO, count: int, width: int, lines: Callable[[slice], Names]) -> None:
    """Write the text of `count` rows, formatting blocks of them on all cores.

    `lines` formats a slice of the rows. `width` is about how many numbers a row holds, and sets the
    size of the blocks.
    """
    blocks = row_blocks(count, width)
    with Workers() as workers:
        # A few blocks at a time, so that text does not pile up in memory if a pipe is slow.
        while batch := list(islice(blocks, 4 * workers.count)):
            for text in workers.map(lambda rows: joined(lines(rows), LINE_FEED), batch):
                offsets, data = text_buffers(text)
                stream.write(data[offsets[0] : offsets[-1]].data)


def _write_parquet(stream: BinaryIO, names: Names, values: np.ndarray) -> None:
    """Write a column `name`, and a column `vector` of lists, a block of rows at a time."""
    from pyarrow import parquet  # Late, since most runs need none of it.

    count, dimension = values.shape
    vector_type = pa.list_(pa.from_numpy_dtype(values.dtype), dimension)
    schema = pa.schema([("name", names.type), ("vector", vector_type)])
    # Neither a dictionary nor compression makes such numbers smaller.
    options = {"use_dictionary": False, "compression": "none", "write_statistics": ["name"]}
    with parquet.ParquetWriter(Forwarder(stream), schema, **options) as writer:
        for rows in row_blocks(count, 1 + dimension // 8):  # Readers prefer large groups of rows.
            vectors = pa.FixedSizeListArray.from_arrays(as_arrow(values[rows]), dimension)
            writer.write_batch(pa.record_batch([names[rows], vectors], schema=schema))


def write_vectors(path: str, names: Names, values: np.ndarray, output_format: str) -> None:
    """Write each name and its vector in one of `VECTOR_FORMATS`, or in `CPP_TEXT_FORMAT`."""
    count, dimension = values.shape
    if output_format == "npy":
        with outputs_together():
            with open_output(path) as stream:
                write_npy(stream, values)
            with open_output(names_path(path)) as stream:
                write_lines(stream, count, 1, names.__getitem__)
        return
    with open_output(path) as stream:
        if output_format == "parquet":
            _write_parquet(stream, names, values)
            return
        if output_format.startswith("word2vec"):
            stream.write(f"{count} {dimension}\n".encode())
        else:
            names = quoted(names)
        formatters = {"word2vec-binary": _float32_bytes, CPP_TEXT_FORMAT: six_decimals}
        format_rows = formatters.get(output_format, exact_digits)
        (ending,) = text_array([" 0" if output_format == "padded" else ""])
        write_lines(
            stream,
            count,
            dimension,
            lambda rows: joined(names[rows], SPACE, format_rows(values[rows]), ending),
        )
