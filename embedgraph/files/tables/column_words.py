"""The words that people commonly use as column headings."""

import re
from functools import lru_cache

# Unlike "source" and "target", these headings say which end of an edge is the higher.
CHILD_WORDS = frozenset(
    {"child", "hyponym", "descendant", "subclass", "narrower", "subcategory", "subtype"}
)
PARENT_WORDS = frozenset(
    {"parent", "parents", "hypernym", "ancestor", "superclass", "broader", "supertype", "manager"}
)
SOURCE_WORDS = CHILD_WORDS.union(
    {
        "source",
        "src",
        "from",
        "start",
        "origin",
        "citing",
        "follower",
        "sender",
        "employee",
        "subject",
        "head",
    }
)
TARGET_WORDS = PARENT_WORDS.union(
    {
        "target",
        "tgt",
        "dst",
        "dest",
        "destination",
        "to",
        "end",
        "cited",
        "followee",
        "receiver",
        "object",
        "tail",
    }
)
WEIGHT_WORDS = frozenset(
    {
        "weight",
        "weights",
        "value",
        "count",
        "score",
        "strength",
        "similarity",
        "rating",
        "w",
        "wt",
        "amount",
        "quantity",
        "freq",
        "frequency",
        "confidence",
    }
)
NODE_WORDS = frozenset(
    {"id", "node", "vertex", "name", "word", "term", "concept", "user", "item", "entity", "gene"}
)
LABEL_WORDS = frozenset({"label", "labels", "class", "category", "group", "type"})
# A heading such as `source_type` or `has_child` says something about an end, and is none itself.
PROPERTY_WORDS = LABEL_WORDS - {"category", "class"} | {"has", "is", "num", "count"}
LEVEL_WORDS = frozenset({"level", "tier", "category", "class", "path", "breadcrumb", "taxonomy"})
RELATION_WORDS = frozenset({"predicate", "relation", "relationship"})
TIME_WORDS = frozenset({"time", "timestamp", "ts", "date", "datetime", "year", "created"})
INDEX_WORDS = frozenset({"", "index", "unnamed0", "rownames"})
USER_WORDS = frozenset({"user", "customer", "reviewer", "reader", "student", "visitor", "member"})
ITEM_WORDS = frozenset({"item", "movie", "film", "product", "book", "song", "artist", "business"})
# Headings that say nothing of what kind a node is, or that call it the same kind as the other end.
KINDLESS_WORDS = frozenset({"id", "node", "vertex", "left", "right", "friend", "neighbor", "other"})
ROW_NAME_WORDS = frozenset({"", "id", "name", "index", "node", "word", "row", "unnamed0"})
OTHER_WORDS = NODE_WORDS | LABEL_WORDS | {"index", "protein", "column", "col"}
ALL_WORDS = SOURCE_WORDS | TARGET_WORDS | (WEIGHT_WORDS - {"w"}) | OTHER_WORDS


# A wide header is asked about many times.
_remembered = lru_cache(maxsize=4096)


@_remembered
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
    its label. Beside a parent, or in a wide table, any two common ones are enough. So are three
    numbered levels of a taxonomy.
    """
    stems = {stem(heading) for heading in headings if heading}
    digits = {heading[-1] for heading in headings if stem(heading) in OTHER_WORDS}
    names_ends = bool(stems & SOURCE_WORDS and stems & TARGET_WORDS) or digits >= {"1", "2"}
    is_telling = bool(stems & PARENT_WORDS) or len(headings) > 3
    names_ends |= is_telling and sum(map(is_known, headings)) > 1
    names_labels = bool(stems & NODE_WORDS and stems & LABEL_WORDS)
    numbered = {heading for heading in headings if heading[-1:].isdigit() and heading[0].isalpha()}
    names_levels = sum(map(names_a_level, numbered)) > 2
    return bool(stems) and (stems <= ALL_WORDS or names_ends or names_labels or names_levels)


def columns_headed(header: list[str] | None, words: frozenset[str]) -> list[int]:
    """Return the columns whose heading has one of `words` as its stem."""
    return [column for column, heading in enumerate(header or []) if stem(heading) in words]


def words_in(heading: str) -> set[str]:
    """Return a heading's stem and each of its words, as in `parentCategory_id`."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", heading[:80])
    return {stem(heading), *map(str.lower, words)}


@_remembered
def is_known(heading: str) -> bool:
    """Return whether the heading, or its last word, is a common one."""
    is_label = heading.lower().endswith(tuple(f"_{word}" for word in LABEL_WORDS))
    return stem(heading) in ALL_WORDS or names_ids(heading) or is_label


def has_heading_word(field: str) -> bool:
    """Return whether any word of a field, or its singular, is one that headings often have."""
    found = {form for word in words_in(field) for form in (word, word.removesuffix("s"))}
    common = ALL_WORDS | USER_WORDS | ITEM_WORDS | LEVEL_WORDS | RELATION_WORDS
    return names_ids(field) or not found.isdisjoint(common)


def names_a_parent(heading: str) -> bool:
    return not words_in(heading).isdisjoint(PARENT_WORDS)


@_remembered
def names_a_level(heading: str) -> bool:
    """Return whether the heading is like `Tier 2`, `L3`, `sub_category` or `full_path`."""
    letters = stem(heading).rstrip("0123456789")
    return (
        letters == "l"
        or letters.endswith(tuple(LEVEL_WORDS))
        or bool(words_in(heading) & LEVEL_WORDS)
    )


def names_ids(heading: str) -> bool:
    """Return whether the heading names the ids of something, as `order_id` and `userId` do."""
    return re.search(r"\w(?i:[_ ]id)$|[a-z]I[dD]$", heading) is not None


def names_a_weight(heading: str) -> bool:
    return stem(heading) in WEIGHT_WORDS or stem(heading).endswith(("weight", "score"))


def kind_of_node(heading: str) -> str:
    """Return the noun of a heading, such as `user`, or "" if it has none or names an end."""
    words = words_in(heading)
    if words & (SOURCE_WORDS | TARGET_WORDS | KINDLESS_WORDS - {"id", "node"}):
        return ""
    noun = re.sub(r"\d+$|(?<=[a-z]{3})[abxy]$", "", stem(heading))
    if len(stem(heading)) < 3 or noun in KINDLESS_WORDS:
        return ""
    return "user" if words & USER_WORDS else "item" if words & ITEM_WORDS else noun


def end_places(header: list[str]) -> tuple[list[int], list[int]]:
    """Return the places of the headings that may name an edge's source, and its target."""
    for reduced in (lambda heading: {stem(heading)}, words_in):
        sources, targets = (
            [
                at
                for at, heading in enumerate(header)
                if reduced(heading) & words and not words_in(heading) & PROPERTY_WORDS
            ]
            for words in (SOURCE_WORDS, TARGET_WORDS)
        )
        if sources and targets:
            return sources, targets
    if sources or targets:
        return sources, targets
    # As in protein1 and protein2.
    header = [heading.lstrip("#% ") for heading in header]
    stems = [heading[:-1] for heading in header]
    ones = [
        at
        for at, heading in enumerate(header)
        if stems[at] and heading.endswith("1") and stems[at] + "2" in header
    ]
    return ones[:1], [header.index(stems[at] + "2") for at in ones[:1]]


def edge_columns(header: list[str]) -> list[int] | None:
    """Return the columns that headings alone name as source, target and any weight, if they do."""
    sources, targets = end_places(header)
    weights = [at for at, heading in enumerate(header) if names_a_weight(heading)]
    is_clear = len(sources) == len(targets) == 1
    return (
        list(dict.fromkeys(sources + targets + weights[: len(weights) == 1])) if is_clear else None
    )
