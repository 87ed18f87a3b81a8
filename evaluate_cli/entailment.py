"""`evaluate entailment`."""

import re
from collections import defaultdict
from dataclasses import dataclass

from scipy.stats import spearmanr

from embedgraph.console.ball_vectors import inside_ball
from embedgraph.errors import EmbedgraphError
from embedgraph.files.formats import TableFormat
from embedgraph.files.labels import read_labels, read_rated_pairs
from embedgraph.files.vectors import Vectors, read_vectors
from embedgraph.metrics.entailment import is_a_score
from evaluate_cli.results import print_scores


@dataclass(frozen=True, kw_only=True)
class Job:
    vectors: str
    pairs: str
    senses: str | None = None
    as_json: bool


def report(job: Job, form: TableFormat) -> None:
    rated, vectors = read_rated_pairs(job.pairs, form), read_vectors(job.vectors)
    points, senses = (
        inside_ball(vectors.path, vectors.names, vectors.values),
        _senses(vectors, job.senses),
    )
    scored = [
        (is_a_score(points[senses[_key(child)]], points[senses[_key(parent)]]), rating)
        for child, parent, rating in rated
        if senses[_key(child)] and senses[_key(parent)]
    ]
    if not scored or any(len(set(column)) < 2 for column in zip(*scored, strict=True)):
        raise EmbedgraphError(
            f"{job.pairs}: {len(scored)} of its {len(rated)} pairs have vectors, too few or too "
            f"alike to "
            "correlate; map its words to nodes with --senses"
        )
    correlation = float(spearmanr(*zip(*scored, strict=True)).statistic)
    print_scores(
        {"spearman": correlation, "pairs": len(scored), "pairs_left_out": len(rated) - len(scored)},
        job.as_json,
    )


def _key(word: str) -> str:
    return word.casefold().replace(" ", "_")


def _senses(vectors: Vectors, path: str | None) -> dict[str, list[int]]:
    """The rows that a word may mean: as the file lists, or else `dog` and `dog.n.01` for dog."""
    senses = defaultdict(list)
    if path is None:
        for row, name in enumerate(vectors.names.to_pylist()):
            for word in {name, re.sub(r"\.[nvasr]\.\d+$", "", name)}:
                senses[_key(word)].append(row)
        return senses
    listed = read_labels(path, TableFormat())
    words, rows = listed.nodes.to_pylist(), vectors.rows_of(listed.labels)
    for word, sense in listed.memberships.tolist():
        if rows[sense] >= 0:
            senses[_key(words[word])].append(rows[sense])
    return senses
