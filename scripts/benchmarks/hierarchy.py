"""The hierarchy fit: reconstruction, scaling, link prediction and entailment."""

import os
import sqlite3
import sys
from pathlib import Path

import numpy as np

from scripts.benchmarks.harness import (
    MAMMALS,
    NOUNS,
    ROOT,
    data_file,
    heading,
    last_json,
    measure,
    peer,
    row,
)
from scripts.benchmarks.poincare import epoch_seconds, scores

GO_QUERY = """
select child.go_id, parent.go_id from go_bp_parents link
join go_term child on child._id = link._id join go_term parent on parent._id = link._parent_id
where relationship_type in ('isa', 'part of') and parent.go_id != 'all'
"""


def write_pairs(path: str, pairs: object) -> str:
    np.savetxt(path, np.asarray(pairs), "%s", "\t")
    return path


def generated_hierarchy(nodes: int) -> str:
    """A random tree about as deep as the nouns, in which one node in fifty has a second parent."""
    rng, children = np.random.default_rng(1), np.arange(1, nodes)
    children = np.r_[children, rng.choice(children, nodes // 50)]
    parents = (children * rng.random(len(children)) ** 1.5).astype(int)
    return write_pairs("generated.tsv", np.column_stack([children, parents]))


def fit(name: str, graph: object, dimension: int, *flags: str, sample: int = 10**9) -> None:
    command = "poincare", "-graph", graph, "-dimension", dimension, "-output-vectors", "v", *flags
    measure(
        "poincare",
        "-graph",
        MAMMALS,
        "-dimension",
        dimension,
        "-iterations",
        4,
        "-output-vectors",
        "v",
    )
    finished = measure(*command)
    found = scores(graph, "v", "--closure", "--sample-size", str(sample), *flags)
    row(
        name,
        dimension,
        finished.seconds,
        finished.peak_mb,
        found["mean_rank"],
        f"{found['map']:.4f}",
        found["boundary_vectors"],
    )


def fits() -> None:
    original = peer("poincare")
    columns = "Hierarchy", "Dimension", "Seconds", "Peak MB", "Mean rank", "MAP", "On the boundary"
    heading("The hierarchy fit, as a whole command", *columns)
    if original:
        seconds = epoch_seconds(original, "-dimension 10 -number-negatives 20 -epochs 1")
        row("nouns: one epoch of the C++ program", 10, seconds, *[None] * 4)
    for dimension in 10, 5, 100, 2:
        fit("nouns", NOUNS, dimension)
    for dimension in 10, 2:
        fit("mammals", MAMMALS, dimension)
    fit("SemEval science", data_file("semeval-science.taxo"), 10, "-columns", "2,3")
    fit("SemEval environment", data_file("semeval-environment.tsv"), 10)
    fit("mosses", data_file("phylo_tree.edges"), 10, "-columns", "2,1")
    if database := os.environ.get("EMBEDGRAPH_GO_SQLITE"):
        fit(
            "GO processes",
            write_pairs("go.tsv", sqlite3.connect(database).execute(GO_QUERY).fetchall()),
            10,
        )
    fit("generated, 1 M nodes (10,000 scored)", generated_hierarchy(10**6), 10, sample=10_000)


def uses() -> None:
    database = Path(os.environ.get("EMBEDGRAPH_WORDNET", "/usr/share/wordnet"))
    measure(
        sys.executable, ROOT / "scripts/wordnet_closure.py", database, ".", "--senses", "senses.tsv"
    )
    measure("poincare", "-graph", NOUNS, "-dimension", 10, "-output-vectors", "v")
    heading("HyperLex nouns, dimension 10", "Senses", "Spearman", "Pairs", "Left out")
    command = (
        "evaluate",
        "entailment",
        "--json",
        "--vectors",
        "v",
        "--pairs",
        data_file("hyperlex-nouns.txt"),
    )
    for name, more in ("by name", ()), ("all of WordNet's", ("--senses", "senses.tsv")):
        row(name, *last_json(measure(*command, *more)).values())

    heading(
        "A tenth of the nouns' pairs held out, dimension 10", "Predictor", "Mean rank", "MAP", "AUC"
    )
    measure("evaluate", "split", "--graph", NOUNS, "--train", "train.tsv", "--held-out", "held.tsv")
    sgd = "-burn-in-epochs 10 -epochs 100 -number-negatives 20 -start-lr 0.5 -end-lr 0.05"
    sgd += " -distribution-power 0"
    for name, flags in (
        ("the fit, which closes the training file", ""),
        ("SGD without closure", sgd),
    ):
        measure(
            "poincare",
            "-graph",
            "train.tsv",
            "-dimension",
            10,
            "-output-vectors",
            "v",
            *flags.split(),
        )
        files = "--graph", "train.tsv", "--held-out", "held.tsv", "--vectors", "v"
        found = last_json(measure("evaluate", "links", "--json", *files))
        row(name, found["mean_rank"], found["map"], found["auc"])
    row(
        f"no vectors: {found['baseline']}",
        *(found[f"baseline_{key}"] for key in ("mean_rank", "map", "auc")),
    )
