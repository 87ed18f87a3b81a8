"""How the tables of KONECT, SNAP and Gephi say what kind of graph they hold."""

from typing import NamedTuple

from embedgraph.files.tables.column_words import columns_headed
from embedgraph.files.tables.table import Table


class Banner(NamedTuple):
    is_konect: bool
    symmetric: bool
    is_bipartite: bool


def read_banner(table: Table) -> Banner:
    first = table.layout.preamble[0].lower() if table.layout.preamble else ""
    kind, *_ = first.lstrip("%").split() or [""]
    if first.startswith("%") and kind in ("sym", "asym", "bip"):
        return Banner(True, kind != "asym", kind == "bip")
    return Banner(False, first.startswith("# undirected graph"), False)


def is_typed_undirected(table: Table) -> bool:
    """Return whether Gephi's column `Type` calls every edge undirected."""
    columns = (table.columns[at] for at in columns_headed(table.header, frozenset({"type"})))
    return any(
        str(column[0]).lower() == "undirected" and len(column.unique()) == 1 for column in columns
    )


def symmetric_banner(weighted: bool) -> str:
    """Return KONECT's banner for an undirected graph. Unlike MatrixMarket, it allows any names."""
    return f"% sym {'weighted' if weighted else 'unweighted'}\n"
