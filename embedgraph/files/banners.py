"""Banners: the first line of a MatrixMarket or KONECT file, which describes its graph."""

from dataclasses import dataclass, replace

from embedgraph.files.tables.table import Table


@dataclass(frozen=True)
class Banner:
    """What a banner says about a graph. The defaults describe a file that has no banner."""

    is_matrix: bool = False
    is_konect: bool = False
    symmetric: bool = False
    # In a bipartite graph each side counts its nodes from 1. These prefixes keep them apart.
    sides: tuple[str, ...] = ()


def _banner_words(table: Table) -> list[str]:
    """Return the words of the file's first line in lower case, if that line is a `%` comment."""
    first = table.layout.preamble[0] if table.layout.preamble else ""
    return first.lstrip("%").lower().split() if first.startswith("%") else []


def read_banner(table: Table) -> Banner:
    kind, *rest = _banner_words(table) or [""]
    if kind == "matrixmarket":
        is_square = len(set(table.row(0)[:2])) == 1
        sides = () if is_square else ("row:", "column:")
        return Banner(is_matrix=True, symmetric="symmetric" in rest, sides=sides)
    if kind in ("sym", "asym", "bip"):
        sides = ("left:", "right:") if kind == "bip" else ()
        return Banner(is_konect=True, symmetric=kind != "asym", sides=sides)
    return Banner()


def symmetric_banner(weighted: bool) -> str:
    """Return KONECT's banner for an undirected graph. Unlike MatrixMarket, it allows any names."""
    return f"% sym {'weighted' if weighted else 'unweighted'}\n"


def matrix_entries(table: Table) -> Table:
    """Check the line of sizes in a MatrixMarket file, and return the rows below it."""
    words = _banner_words(table)
    if "coordinate" not in words or {"complex", "skew-symmetric"} & set(words):
        raise table.error(0, "only a real, integer or pattern coordinate matrix is a graph")
    sizes = table.row(0)
    entries = table.without_first_row()
    if len(sizes) != 3 or sizes[2] != str(len(entries)) or not len(entries):
        raise table.error(
            0,
            f"the sizes {table.row_text(0)} do not match the {len(entries)} entries below; fetch "
            "the file again",
        )
    is_weighted = "pattern" not in words and entries.columns[2].null_count < len(entries)
    return replace(entries, columns=entries.columns[: 2 + is_weighted])
