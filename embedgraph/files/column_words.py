"""The words that people put at the top of a column."""

import re

SOURCE_WORDS = frozenset(
    {"source", "src", "from", "start", "origin", "child", "hyponym", "descendant", "subclass"}
    | {"narrower", "subcategory", "subtype", "citing", "follower", "sender", "employee"}
)
TARGET_WORDS = frozenset(
    {"target", "tgt", "dst", "dest", "destination", "to", "end", "parent", "hypernym", "ancestor"}
    | {"superclass", "broader", "supertype", "cited", "followee", "receiver", "manager"}
)
WEIGHT_WORDS = frozenset({"weight", "weights", "value", "count", "score", "strength"})
NODE_WORDS = frozenset(
    {"id", "node", "vertex", "name", "word", "term", "concept", "user", "item", "entity", "gene"}
)
LABEL_WORDS = frozenset({"label", "labels", "class", "category", "group", "type"})
OTHER_WORDS = (
    NODE_WORDS
    | LABEL_WORDS
    | {"index", "head", "tail", "subject", "object", "protein", "column", "col"}
)
ALL_WORDS = SOURCE_WORDS | TARGET_WORDS | WEIGHT_WORDS | OTHER_WORDS


def stem(heading: str) -> str:
    """`FromNodeId`, `parent_name` and `id_1` give `from`, `parent` and `id`."""
    letters = re.sub(r"[\s_.:#%-]", "", heading[:80].lower())
    match = re.fullmatch(r"(?:numeric)?(.+?)(?:node)?(?:id|name)?[12]?", letters)
    return match[1] if match and letters not in ALL_WORDS else letters


def are_column_words(headings: list[str]) -> bool:
    """Whether all are usual words, or two name an edge's ends or a node and a label."""
    stems = {stem(heading) for heading in headings if heading}
    digits = {heading[-1] for heading in headings if stem(heading) in OTHER_WORDS}
    names_ends = bool(stems & SOURCE_WORDS and stems & TARGET_WORDS) or digits >= {"1", "2"}
    names_labels = bool(stems & NODE_WORDS and stems & LABEL_WORDS)
    return bool(stems) and (stems <= ALL_WORDS or names_ends or names_labels)


def columns_headed(header: list[str] | None, words: frozenset[str]) -> list[int]:
    return [column for column, heading in enumerate(header or []) if stem(heading) in words]
