"""The words that people commonly use as column headings."""

import re

# Unlike "source" and "target", these headings say which end of an edge is the higher.
CHILD_WORDS = frozenset(
    {"child", "hyponym", "descendant", "subclass", "narrower", "subcategory", "subtype"}
)
PARENT_WORDS = frozenset(
    {"parent", "hypernym", "ancestor", "superclass", "broader", "supertype", "manager"}
)
SOURCE_WORDS = CHILD_WORDS.union(
    {"source", "src", "from", "start", "origin", "citing", "follower", "sender", "employee"}
)
TARGET_WORDS = PARENT_WORDS.union(
    {"target", "tgt", "dst", "dest", "destination", "to", "end", "cited", "followee", "receiver"}
)
WEIGHT_WORDS = frozenset(
    {"weight", "weights", "value", "count", "score", "strength", "similarity", "rating"}
)
NODE_WORDS = frozenset(
    {"id", "node", "vertex", "name", "word", "term", "concept", "user", "item", "entity", "gene"}
)
LABEL_WORDS = frozenset({"label", "labels", "class", "category", "group", "type"})
ROW_NAME_WORDS = frozenset({"", "id", "name", "index", "node", "word", "row", "unnamed0"})
OTHER_WORDS = (
    NODE_WORDS
    | LABEL_WORDS
    | {"index", "head", "tail", "subject", "object", "protein", "column", "col"}
)
ALL_WORDS = SOURCE_WORDS | TARGET_WORDS | WEIGHT_WORDS | OTHER_WORDS


def stem(heading: str) -> str:
    """Reduce a heading to its main word.

    `FromNodeId`, `parent_name` and `id_1` give `from`, `parent` and `id`.
    """
    letters = re.sub(r"[\s_.:#%-]", "", heading[:80].lower())
    match = re.fullmatch(r"(?:numeric)?(.+?)(?:node)?(?:id|name)?[12]?", letters)
    return match[1] if match and letters not in ALL_WORDS else letters


def are_column_words(headings: list[str]) -> bool:
    """Return whether these fields read as headings.

    They do if all are common headings, or if two of them name the ends of an edge, or a node and
    its label.
    """
    stems = {stem(heading) for heading in headings if heading}
    digits = {heading[-1] for heading in headings if stem(heading) in OTHER_WORDS}
    names_ends = bool(stems & SOURCE_WORDS and stems & TARGET_WORDS) or digits >= {"1", "2"}
    names_labels = bool(stems & NODE_WORDS and stems & LABEL_WORDS)
    return bool(stems) and (stems <= ALL_WORDS or names_ends or names_labels)


def columns_headed(header: list[str] | None, words: frozenset[str]) -> list[int]:
    """Return the columns whose heading has one of `words` as its stem."""
    return [column for column, heading in enumerate(header or []) if stem(heading) in words]


def edge_columns(header: list[str]) -> list[int] | None:
    """Return the columns of the source, the target and any weight, or None if that is unclear."""
    source, target, weight = (
        columns_headed(header, words) for words in (SOURCE_WORDS, TARGET_WORDS, WEIGHT_WORDS)
    )
    if not source and not target:  # As in id1 and id2.
        source, target = (
            [at for at, text in enumerate(header) if text.endswith(end) and at not in weight]
            for end in "12"
        )
    elif len(header) == 2 and len(source + target) == 1:  # As in parent and name.
        source, target = source or [1 - target[0]], target or [1 - source[0]]
    compounds = [at for at, text in enumerate(header) if stem(text).endswith(("weight", "score"))]
    if not weight and len(compounds) == 1:  # As in edge_weight.
        weight = compounds
    is_clear = len(source) == len(target) == 1 and len(weight) <= 1
    return list(dict.fromkeys(source + target + weight)) if is_clear else None
