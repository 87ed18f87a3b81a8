"""`evaluate neighbors`."""

from dataclasses import dataclass

from embedgraph.console.points import points_and_queries
from embedgraph.errors import EmbedgraphError
from embedgraph.files.formats import TableFormat
from embedgraph.files.neighbors import read_neighbors
from embedgraph.metrics.recall import score_recall
from evaluate_cli.results import print_scores


@dataclass(frozen=True, kw_only=True)
class Job:
    points: str
    neighbors: str
    queries: str | None = None
    metric: str
    sample_size: int
    seed: int
    as_json: bool
    threads: int | None = None


def report(job: Job, form: TableFormat) -> None:
    with points_and_queries(job.points, job.queries, form) as (points, queries):
        ids = read_neighbors(job.neighbors, points.names, points.count)
        asking = queries or points
        if len(ids) != asking.count:
            raise EmbedgraphError(
                f"{job.neighbors}: has {len(ids)} rows, but {asking.path} has "
                f"{asking.count}; give its own neighbours, or their --queries"
            )
        recall = score_recall(
            points.values,
            ids,
            queries.values if queries else None,
            job.metric,
            job.sample_size,
            job.seed,
            job.threads,
        )
    print_scores({"recall": recall, "sample_size": min(job.sample_size, len(ids))}, job.as_json)
