"""`evaluate classify`."""

from dataclasses import dataclass

from embedgraph.console.logs import progress_bar
from embedgraph.files.formats import TableFormat
from embedgraph.files.labels import read_labels
from embedgraph.files.vectors import read_vectors
from embedgraph.metrics.classification import score_classification
from evaluate_cli.results import print_scores


@dataclass(frozen=True, kw_only=True)
class Job:
    vectors: str
    labels: str
    train_share: float
    splits: int
    seed: int
    as_json: bool
    threads: int | None = None


def report(job: Job, form: TableFormat) -> None:
    labels = read_labels(job.labels, form)
    vectors = read_vectors(job.vectors).of(labels.nodes)
    with progress_bar(job.splits, "splits") as bar:
        scores = score_classification(
            vectors,
            labels.memberships,
            job.train_share,
            job.splits,
            job.seed,
            job.threads,
            bar.update,
        )
    (micro, macro) = scores.mean(axis=0)
    (micro_spread, macro_spread) = scores.std(axis=0)
    found = {
        "micro_f1": micro,
        "micro_f1_std": micro_spread,
        "macro_f1": macro,
        "macro_f1_std": macro_spread,
    }
    print_scores(found | {"nodes": len(labels.nodes), "labels": len(labels.labels)}, job.as_json)
