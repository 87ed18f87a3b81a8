"""The rows that are whole commands."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass

from embedgraph.compute.threads import usable_cores

DIMENSIONS = 2, 3, 17, 300
PLAIN = f"{sys.executable} -m scripts.benchmarks.features.plain"


@dataclass(frozen=True)
class Command:
    """In `theirs`, {poincare}, {line} and {evaluate} are the original programs.

    In both, {samples} is the millions that suit the size of the input.
    """

    name: str
    ours: str
    peer: str
    theirs: str
    time_first_run: bool = False
    peer_epochs: int = 1  # The peer runs one, and the rest count as equally long.


def _poincare() -> Iterator[Command]:
    for dimension in DIMENSIONS:
        flags = f"-graph tree.tsv -output-vectors v.csv -dimension {dimension}"
        sgd = f"{flags} -epochs 1"
        original, is_usual = f"{{poincare}} {sgd}", dimension == 17
        ours = f"poincare -method sgd {sgd}"
        yield Command(f"poincare-sgd-{dimension}", ours, "C++", original, is_usual)
        if is_usual:
            rule = "-retraction-updates 1"
            yield Command("poincare-retraction", f"{ours} {rule}", "C++", f"{original} {rule}")
        peer = "C++, 50 epochs (1 timed)"
        yield Command(
            f"poincare-fit-{dimension}", f"poincare {flags}", peer, original, is_usual, 50
        )


def _line() -> Iterator[Command]:
    common = f"-output v.bin -binary 1 -samples {{samples}} -threads {usable_cores()}"
    cases = {str(size): f"-train weights-to-1.txt -size {size}" for size in DIMENSIONS}
    cases["first-order"] = f"{cases['17']} -order 1"
    cases["weights"] = "-train weights-to-99.txt -size 17"
    for case, flags in cases.items():
        flags = f"{flags} {common}"
        yield Command(f"line-{case}", f"line {flags}", "C++", f"{{line}} {flags}", case == "17")


def _rsfk() -> Iterator[Command]:
    def search(
        case: str, points: str, count: int, peer: str, flags: str = "", *more: str
    ) -> Command:
        function = {"SciPy": "kd_tree", "scikit-learn": "sklearn_search", "faiss": "faiss_search"}
        ours = f"rsfk-knn -points {points} -number-neighbors {count} {flags}"
        ours += " -output-neighbors ids.npy -output-distances distances.npy"
        theirs = f"{PLAIN} {function.get(peer, 'ball_search')} {points} {count} {' '.join(more)}"
        return Command(f"rsfk-{case}", ours, f"{peer}, exact", theirs, case == "17")

    for dimension, peer in zip(
        DIMENSIONS, ("SciPy", "SciPy", "scikit-learn", "faiss"), strict=True
    ):
        yield search(str(dimension), f"points-{dimension}.npy", 15, peer)
    points, queries = "points-17.npy", "queries-17.npy"
    yield search("k-5", points, 5, "scikit-learn")
    yield search("k-200", points, 200, "scikit-learn")
    yield search("exact", points, 15, "faiss", "-recall 1")
    yield search("cosine", points, 15, "scikit-learn", "-metric cosine", "cosine")
    yield search("queries", points, 15, "scikit-learn", f"-queries {queries}", "euclidean", queries)
    yield search("poincare", "ball-17.csv", 15, "numpy", "-metric poincare")


def _evaluate() -> Iterator[Command]:
    def beside(case: str, flags: str, peer: str, call: str, time_first_run: bool = True) -> Command:
        ours = f"evaluate {flags} --json"
        return Command(f"evaluate-{case}", ours, peer, f"{PLAIN} {call}", time_first_run)

    sample = "--graph tree.tsv --vectors ball-17.csv --include-map --sample-size 300"
    yield Command(
        "evaluate-sample", f"evaluate {sample}", "original", f"{{evaluate}} {sample}", True
    )
    for dimension in DIMENSIONS:
        vectors = f"ball-{dimension}.csv"
        flags = f"--graph tree.tsv --vectors {vectors} --include-map"
        yield beside(str(dimension), flags, "numpy", f"reconstruction tree.tsv {vectors}", False)
    flags = "split --graph net.tsv --train train.tsv --held-out held.tsv"
    yield beside("split", flags, "pandas, SciPy", "split net.tsv")
    for metric, graph, vectors in (
        ("poincare", "tree", "ball-17.csv"),
        ("cosine", "friends", "vectors-128.csv"),
    ):
        train, held = f"{graph}-train.tsv", f"{graph}-held.tsv"
        flags = f"links --graph {train} --held-out {held} --vectors {vectors} --metric {metric}"
        call = f"links {train} {held} {vectors} {metric}"
        yield beside(f"links-{metric}", flags, "numpy", call, metric == "poincare")
    labelled = "--vectors vectors-128.csv --labels labels-10000.txt"
    files = "vectors-128.csv labels-10000.txt"
    yield beside("classify", f"classify {labelled}", "scikit-learn", f"classify {files}")
    flags = "entailment --vectors ball-17.csv --pairs rated.tsv"
    yield beside("entailment", flags, "pandas, SciPy", "entailment ball-17.csv rated.tsv")
    flags = "neighbors --points points-3.npy --neighbors ids-3.npy"
    yield beside("neighbors", flags, "numpy", "recall points-3.npy ids-3.npy")
    for nodes in 20_000, 100_000:
        vectors, graph = f"ball-2-{nodes}.csv", f"tree-{nodes}.tsv"
        flags = f"plot --output picture.png --vectors {vectors} --graph {graph}"
        call = f"disc {vectors} {graph}"
        yield beside(f"plot-disc-{nodes}", flags, "matplotlib", call, nodes == 20_000)
    yield beside("plot-tsne", f"plot --output picture.png {labelled}", "openTSNE", f"tsne {files}")


COMMANDS = [*_poincare(), *_line(), *_rsfk(), *_evaluate()]
