"""Reading an ontology in OBO format as edges: from each term to what it is, or is part of.

fastobo follows version 1.4 of the format strictly. It refuses a whole file for one old-style
synonym, and fails on comment lines. So it is given only the lines that bear on the hierarchy.
"""

import io
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from embedgraph.errors import shorten
from embedgraph.files.arrow import text_array
from embedgraph.files.graphs.request import Request
from embedgraph.files.libraries import library_errors
from embedgraph.graph.graph import Graph

PART_OF_IDS = {"part_of", "BFO:0000050"}
PART_OF_NAMES = {"part_of", "part of"}
STANZA_START = re.compile(r"\n[ \t]*+\[(\w+)\][ \t]*+(?:!.*)?(?=\n)")
# Each matches a line as far as its comment.
WANTED_LINES = {
    kind: re.compile(rf"\n[ \t]*+((?:{tags}):(?:[^\n!\\\"]++|\\.|\"[^\n\"]*+\"|\")*+)")
    for kind, tags in {
        "Term": "id|is_a|relationship|is_obsolete",
        "Typedef": "id|name(?=:[ \t]*part[ _]of)|xref(?=:[ \t]*BFO:0000050)",
    }.items()
}
MODIFIERS = re.compile(r"(?<!\\)\{.*")
ID_WITH_SPACES = re.compile(r"\nid: ([^\s{]++(?: [^\s{]++)++)")


def obo_graph(request: Request) -> Graph:
    """Return the `is_a` and `part_of` edges between terms that are not obsolete."""
    request.check("an OBO ontology")
    left_out: Counter[str] = Counter()
    part_of = set(PART_OF_IDS)
    terms: set[str] = set()
    obsolete: set[str] = set()
    links: dict[tuple[str, str, str], None] = {}  # Child, relation and parent, in order.
    with library_errors(request.path, "OBO"):
        for frame in _frames(request, _hierarchy_lines(request, left_out)):
            child = _name(frame.id)
            if type(frame).__name__ == "TypedefFrame":
                if any(
                    clause.raw_value().strip() in PART_OF_IDS | PART_OF_NAMES for clause in frame
                ):
                    part_of.add(child)
                continue
            terms.add(child)
            for clause in frame:
                tag = clause.raw_tag()
                if tag != "is_obsolete":
                    relation = tag if tag == "is_a" else _name(clause.typedef)
                    links[child, relation, _name(clause.term)] = None
                elif clause.obsolete:
                    obsolete.add(child)
    numbers: dict[str, int] = {}
    ends = []
    for child, relation, parent in links:
        if relation != "is_a" and relation not in part_of:
            left_out["links other than is_a and part_of"] += 1
        elif child not in obsolete and parent not in obsolete:
            ends += [numbers.setdefault(term, len(numbers)) for term in (child, parent)]
    if not ends:
        raise request.error("has no is_a or part_of between live terms; use another file")
    if broken := [term for term in numbers if "\n" in term or "\r" in term]:
        raise request.error(f"has a line break in the id {shorten(broken[0])}; mend it")
    left_out["obsolete terms"] = len(obsolete)
    left_out["terms with no is_a or part_of link"] = len(terms - obsolete - numbers.keys())
    if counts := [f"{count:,} {what}" for what, count in left_out.items() if count]:
        request.note(f"left out {', '.join(counts)}")
    graph = Graph(text_array(numbers), np.array(ends, np.uint32).reshape(-1, 2), is_hierarchy=True)
    return request.finish(graph, renumber=True)


def _hierarchy_lines(request: Request, left_out: Counter[str]) -> str:
    """Return the ontology with only the lines that matter here, as version 1.4 writes them."""
    _header, *pieces = STANZA_START.split("\n" + request.text())
    kept = []
    for kind, stanza in zip(pieces[::2], pieces[1::2], strict=True):
        if kind not in WANTED_LINES:
            continue
        lines = []
        # Sorting puts the id first, and is_a before the relationships.
        for line in sorted(WANTED_LINES[kind].findall(stanza), key=lambda line: line[:4]):
            if "{" in line and (modifiers := MODIFIERS.search(line)):
                if re.search(r"\bgci_(relation|filler)\s*=", modifiers[0]):
                    left_out["links that hold only in some context"] += 1
                    continue
                line = line[: modifiers.start()]
            lines.append(line.rstrip())
        if "id:" in lines or "is_a:" in lines:
            raise request.error("has an id or an is_a without a term; fill it in")
        if lines and lines[0].startswith("id:"):
            kept += [f"[{kind}]", *lines]
        elif kind == "Term":
            raise request.error(f"has a term without an id, in {shorten(stanza.strip())}; add one")
    return _with_escaped_spaces("\n".join(kept) + "\n")


def _with_escaped_spaces(text: str) -> str:
    """Escape the spaces in the ids that some files give their terms, against the specification."""
    if not (ids := set(ID_WITH_SPACES.findall(text))):
        return text
    return re.sub(
        r"(?m)^(id: |is_a: |relationship: \S++ )(.*)",
        lambda line: line[1] + line[2].replace(" ", "\\ ") if line[2] in ids else line[0],
        text,
    )


def _frames(request: Request, text: str) -> Iterator[Any]:
    """Yield fastobo's frame for each stanza."""
    import fastobo

    try:
        yield from fastobo.iter(io.BytesIO(text.encode()), threads=1)
    except SyntaxError as error:
        # The number of the line would count only those that were kept, so its text is shown.
        line = shorten((error.text or "").replace("\N{SYMBOL FOR LINE FEED}", "").strip())
        raise request.error(f"is not sound OBO; mend the line {line}") from None


def _name(identifier: Any) -> str:
    """Return one of fastobo's identifiers as text without escapes."""
    if hasattr(identifier, "prefix"):
        return f"{identifier.prefix}:{identifier.local}"
    return str(identifier)
