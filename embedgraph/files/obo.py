"""Reading an ontology in OBO format as edges: from each term to what it is, or is part of."""

import io
from collections.abc import Iterator
from typing import Any

from embedgraph.errors import EmbedgraphError

RELATIONS = ("is_a", "part_of")


def is_obo(text: bytes) -> bool:
    return text[:4096].lstrip().startswith((b"format-version:", b"[Term]\n"))


def _links(term: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    """Yield (child, relation, parent) for each relation that a term states."""
    child = term["id"]
    for parent in term.get("is_a", []):
        yield child, "is_a", parent
    for relationship in term.get("relationship", []):
        relation, parent = relationship.split(" ")
        yield child, relation, parent


def obo_edges(path: str, text: bytes) -> list[tuple[str, str]]:
    """Return the `is_a` and `part_of` edges as (child id, parent id), without obsolete terms."""
    # Imported late because it loads networkx, which no other input needs.
    from obonet.read import get_sections

    try:
        terms = get_sections(io.StringIO(text.decode()))[1]
        obsolete = {term["id"] for term in terms if term.get("is_obsolete") == "true"}
        links = dict.fromkeys(link for term in terms for link in _links(term))
    except (ValueError, KeyError) as error:
        raise EmbedgraphError(f"{path}: is not sound OBO; mend this: {str(error)[:200]}") from None
    edges = [
        (child, parent)
        for child, relation, parent in links
        if relation in RELATIONS and obsolete.isdisjoint((child, parent))
    ]
    if not all(map(all, edges)):
        raise EmbedgraphError(f"{path}: has an id or an is_a without a term; fill it in")
    if not edges:
        raise EmbedgraphError(
            f"{path}: has no is_a or part_of between live terms; use another file"
        )
    return edges
