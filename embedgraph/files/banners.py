"""Banners: the comments with which KONECT and SNAP files say what kind of graph they hold."""

from typing import NamedTuple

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


def symmetric_banner(weighted: bool) -> str:
    """Return KONECT's banner for an undirected graph. Unlike MatrixMarket, it allows any names."""
    return f"% sym {'weighted' if weighted else 'unweighted'}\n"
