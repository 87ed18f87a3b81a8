"""`evaluate entailment`."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa

from embedgraph.console.ball_vectors import inside_ball
from embedgraph.errors import EmbedgraphError
from embedgraph.files.arrow import text_array
from embedgraph.files.formats import TableFormat
from embedgraph.files.labels import read_labels, read_rated_pairs
from embedgraph.files.numbering import number_names
from embedgraph.files.vectors import Vectors, read_vectors
from embedgraph.graph.adjacency import Adjacency
from embedgraph.metrics.entailment import is_a_scores, spearman
from evaluate_cli.results import print_scores

SENSE_NUMBER = re.compile(r"\.[nvasr]\.\d+$")


@dataclass(frozen=True, kw_only=True)
class Job:
    vectors: str
    pairs: str
    senses: str | None = None
    as_json: bool


def report(job: Job, form: TableFormat) -> None:
    rated = read_rated_pairs(job.pairs, form)
    vectors = read_vectors(job.vectors)
    points = inside_ball(vectors.path, vectors.names, vectors.values)
    children, parents, ratings = zip(*rated, strict=True)
    ends = [pa.chunked_array([text_array(end)]) for end in (children, parents)]
    pairs, words = number_names(ends)
    senses = _senses_of(words.to_pylist(), _senses(vectors, job.senses))
    known = senses.degrees()[pairs].all(axis=1)
    columns = is_a_scores(points, senses, pairs[known]), np.array(ratings)[known]
    scored = int(known.sum())
    if not scored or any(column.min() == column.max() for column in columns):
        raise EmbedgraphError(
            f"{job.pairs}: {scored} of its {len(rated)} pairs have vectors, too few or too alike "
            "to correlate; map its words to nodes with --senses"
        )
    found = {"spearman": spearman(*columns), "pairs": scored, "pairs_left_out": len(rated) - scored}
    print_scores(found, job.as_json)


def _senses_of(words: list[str], senses: dict[str, list[int]]) -> Adjacency:
    rows = [senses.get(_key(word), []) for word in words]
    return Adjacency(np.cumsum([0, *map(len, rows)]), np.fromiter(chain(*rows), np.uint32))


def _key(word: str) -> str:
    return word.casefold().replace(" ", "_")


def _senses(vectors: Vectors, path: str | None) -> dict[str, list[int]]:
    """The rows that a word may mean: as the file lists, or else `dog` and `dog.n.01` for dog."""
    senses = defaultdict(list)
    if path is None:
        for row, name in enumerate(vectors.names.to_pylist()):
            for word in {name, SENSE_NUMBER.sub("", name)}:
                senses[_key(word)].append(row)
        return senses
    listed = read_labels(path, TableFormat())
    words = listed.nodes.to_pylist()
    rows = vectors.rows_of(listed.labels)
    for word, sense in listed.memberships.tolist():
        if rows[sense] >= 0:
            senses[_key(words[word])].append(rows[sense])
    return senses
