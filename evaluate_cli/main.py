"""The flags of `evaluate`."""

from typing import Any

import click
from click.core import ParameterSource

from embedgraph.console.command import Group
from embedgraph.console.options import PATH, SHARE, settings_from, table_options
from embedgraph.files.formats import TableFormat
from embedgraph.limits import MAX_SEED, MAX_THREADS
from embedgraph.plot import settings as picture
from embedgraph.rsfk.settings import METRICS

COUNT = click.IntRange(min=1)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
vectors_option = click.option("--vectors", type=PATH, required=True, help="Vectors, by name.")
seed_option = click.option(
    "--seed",
    type=click.IntRange(0, MAX_SEED),
    default=1,
    show_default=True,
    help="Seed of the random choices.",
)
threads_option = click.option(
    "--threads", type=click.IntRange(1, MAX_THREADS), help="Threads.  [default: all cores]"
)


@click.group(cls=Group, invoke_without_command=True, subcommand_metavar="[COMMAND [OPTIONS]]")
@click.option("--graph", type=PATH, help="Edges, one to a line: child, ancestor.")
@click.option("--vectors", type=PATH, help="Points of the Poincaré ball, by name.")
@click.option("--sample-size", type=COUNT, help="Nodes to score.  [default: all]")
@click.option("--sample-seed", type=int, default=1, show_default=True, help="Seed of the sample.")
@click.option("--include-map", is_flag=True, help="Report mean average precision too.")
@click.option("--closure", is_flag=True, help="Score the graph's transitive closure.")
@click.option("--no-pull-back", is_flag=True, help="Leave norms between 1 - 1e-5 and 1 alone.")
@json_option
@threads_option
@table_options("--", "the graph", graph=True)
@click.option("--completion", is_flag=True, help="Print bash or zsh completion for all commands.")
@click.pass_context
def main(context: click.Context, /, **options: Any) -> None:
    """Score how well Poincaré vectors reconstruct a graph, or run one of the commands below.

    \b
    evaluate --graph wordnet/mammal_closure.tsv --vectors vectors.csv --include-map
    """
    if context.invoked_subcommand:
        if any(
            context.get_parameter_source(name) is ParameterSource.COMMANDLINE for name in options
        ):
            raise click.UsageError(f"Put the options after {context.invoked_subcommand}.")
        return
    if options["completion"]:
        from evaluate_cli.completion import completion_script

        click.echo(completion_script())
        return
    for name in ("graph", "vectors"):
        if options[name] is None:
            raise click.UsageError(f"Missing option '--{name}'.")
    form = settings_from(TableFormat, options)
    from evaluate_cli.reconstruction import Job, report  # Late, so that -h never loads numba.

    report(settings_from(Job, options), form)


@main.command()
@vectors_option
@click.option("--labels", type=PATH, required=True, help="A node and its labels on each line.")
@click.option(
    "--train-share", type=SHARE, default=0.5, show_default=True, help="Nodes to learn from."
)
@click.option("--splits", type=COUNT, default=5, show_default=True, help="Random splits to try.")
@seed_option
@json_option
@threads_option
@table_options("--", "the labels")
def classify(**options: Any) -> None:
    """Score vectors by how well they predict labels: micro and macro F1."""
    form = settings_from(TableFormat, options)
    from evaluate_cli.classify import Job, report

    report(settings_from(Job, options), form)


@main.command()
@click.option("--points", type=PATH, required=True, help="The points that were searched.")
@click.option("--neighbors", type=PATH, required=True, help="Their lists: .npy, .ivecs or text.")
@click.option("--queries", type=PATH, help="The lists are those of these points.")
@click.option("--metric", type=click.Choice(METRICS), default="euclidean", show_default=True)
@click.option("--sample-size", type=COUNT, default=1000, show_default=True, help="Lists to check.")
@seed_option
@json_option
@threads_option
@table_options("--", "the points and queries", row_names=True)
def neighbors(**options: Any) -> None:
    """Score neighbour lists against exact search: recall."""
    form = settings_from(TableFormat, options)
    from evaluate_cli.neighbors import Job, report

    report(settings_from(Job, options), form)


@main.command()
@click.option("--graph", type=PATH, required=True, help="The edges to split.")
@click.option("--train", type=PATH, required=True, help="Where to write those to train on.")
@click.option("--held-out", type=PATH, required=True, help="Where to write the rest.")
@click.option("--held-out-share", type=SHARE, default=0.1, show_default=True, help="Of the pairs.")
@click.option("--closure", is_flag=True, help="Split the graph's transitive closure.")
@seed_option
@json_option
@table_options("--", "the graph", graph=True)
def split(**options: Any) -> None:
    """Hold some edges out, keeping every node in the training file."""
    form = settings_from(TableFormat, options)
    from evaluate_cli import links

    links.split(settings_from(links.SplitJob, options), form)


@main.command()
@click.option("--graph", type=PATH, required=True, help="The edges that were trained on.")
@click.option("--held-out", type=PATH, required=True, help="The edges to predict.")
@vectors_option
@click.option(
    "--metric",
    type=click.Choice(["poincare", "dot", "cosine"]),
    default="poincare",
    show_default=True,
)
@json_option
@threads_option
@table_options("--", "both graphs", graph=True)
def links(**options: Any) -> None:
    """Score link prediction, beside a baseline that needs no vectors."""
    form = settings_from(TableFormat, options)
    from evaluate_cli import links

    links.links(settings_from(links.LinksJob, options), form)


@main.command()
@vectors_option
@click.option("--pairs", type=PATH, required=True, help="Two words and a rating on each line.")
@click.option("--senses", type=PATH, help="A word and the nodes that it may mean on each line.")
@json_option
@table_options("--", "the pairs")
def entailment(**options: Any) -> None:
    """Score Poincaré vectors against graded is-a ratings: Spearman's correlation."""
    form = settings_from(TableFormat, options)
    from evaluate_cli.entailment import Job, report

    report(settings_from(Job, options), form)


@main.command()
@vectors_option
@click.option("--output", type=PATH, required=True, help="The picture: .png, .svg or .pdf.")
@click.option("--graph", type=PATH, help="Edges to draw. A hierarchy's subtrees get colours.")
@click.option("--labels", type=PATH, help="Colour by these: a node and its labels on each line.")
@click.option("--format", type=click.Choice(picture.FORMATS), help="[default: by the ending]")
@click.option(
    "--metric",
    type=click.Choice(picture.METRICS),
    default="auto",
    show_default=True,
    help="auto is poincare for vectors inside the unit ball.",
)
@click.option(
    "--names",
    type=click.IntRange(0, picture.MOST_NAMES),
    help=f"Nodes to name, where there is room.  [default: {picture.USUAL_NAMES}]",
)
@click.option(
    "--radial-scale",
    type=float,
    help="Disc: scale distances from the centre; 1 is true to the vectors.  [default: to fit]",
)
@click.option(
    "--sample-size",
    type=COUNT,
    default=picture.SAMPLE_SIZE,
    show_default=True,
    help="t-SNE: the most points to lay out.",
)
@click.option("--title", help="A line above the picture.")
@click.option(
    "--dpi", type=click.IntRange(20, 1200), default=150, show_default=True, help="Pixels an inch."
)
@seed_option
@json_option
@threads_option
@table_options("--", "the graph, or else the labels,", graph=True)
def plot(**options: Any) -> None:
    """Draw vectors: on the Poincaré disc, or laid out by t-SNE.

    \b
    evaluate plot --vectors vectors.csv --graph wordnet/mammal_closure.tsv --output disc.png
    """
    form = settings_from(TableFormat, options)
    from evaluate_cli import plot

    plot.plot(settings_from(plot.Job, options), form)
