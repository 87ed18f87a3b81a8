"""The flags of `evaluate`."""

from typing import Any

import click

from embedgraph.console.command import Command
from embedgraph.console.options import PATH, settings_from, table_options
from embedgraph.files.formats import TableFormat
from embedgraph.limits import MAX_THREADS

COUNT = click.IntRange(min=1)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
threads_option = click.option(
    "--threads", type=click.IntRange(1, MAX_THREADS), help="Threads.  [default: all cores]"
)


@click.command(cls=Command)
@click.option("--graph", type=PATH, required=True, help="Edges, one to a line: child, ancestor.")
@click.option("--vectors", type=PATH, required=True, help="Points of the Poincaré ball, by name.")
@click.option("--sample-size", type=COUNT, help="Nodes to score.  [default: all]")
@click.option("--sample-seed", type=int, default=1, show_default=True, help="Seed of the sample.")
@click.option("--include-map", is_flag=True, help="Report mean average precision too.")
@click.option("--closure", is_flag=True, help="Score the graph's transitive closure.")
@click.option("--no-pull-back", is_flag=True, help="Leave norms between 1 - 1e-5 and 1 alone.")
@json_option
@threads_option
@table_options("--", "the graph")
def main(**options: Any) -> None:
    """Score how well Poincaré vectors reconstruct a graph.

    \b
    evaluate --graph wordnet/mammal_closure.tsv --vectors vectors.csv --include-map
    """
    form = settings_from(TableFormat, options)
    from evaluate_cli.reconstruction import Job, report  # Late, so that -h never loads numba.

    report(settings_from(Job, options), form)
