"""The flags of `poincare`."""

from functools import partial
from typing import Any

import click

from embedgraph.compute.devices import DEVICES, require_device
from embedgraph.console.command import Command
from embedgraph.console.jobs import start_options
from embedgraph.console.options import PATH, SWITCH, setting, settings_from, table_options
from embedgraph.files.formats import VECTOR_FORMATS, TableFormat
from embedgraph.poincare.settings import METHODS, PoincareSettings
from poincare_cli.job import Job

poincare = partial(setting, PoincareSettings)
job = partial(setting, Job)


@click.command(cls=Command)
@click.option("-graph", type=PATH, required=True, help="Edges, one to a line: child, ancestor.")
@click.option("-output-vectors", type=PATH, required=True, help="Where to write the vectors.")
@job(
    "-output-format", click.Choice(VECTOR_FORMATS), "Their format.  [default: csv, or by .parquet]"
)
@poincare("-dimension", int, "Dimension of the ball.")
@poincare("-method", click.Choice(METHODS), "auto fits a hierarchy, unless a flag of SGD is given.")
@poincare("-iterations", int, "Length of the hierarchy fit.  [default: by size]")
@start_options
@poincare("-directed", SWITCH, "0 takes each edge both ways, 1 as it is.  [default: by the graph]")
@poincare("-closure", SWITCH, "SGD: train on the transitive closure.  [default: by the schedule]")
@job("-checkpoint-interval", int, "Epochs or iterations between checkpoints; none unless above 0.")
@poincare("-epochs", int, "SGD, like the next nine: passes over the edges.")
@poincare("-start-lr", float, "Learning rate at the start.")
@poincare("-end-lr", float, "Learning rate at the end.")
@poincare("-number-negatives", int, "Negatives for each edge.")
@poincare("-distribution-power", float, "Exponent of the negatives' weights; 0 is uniform.")
@poincare("-negative-smoothing", float, "Added to each node's count before that power.")
@poincare("-max-step-size", float, "Cap on the hyperbolic length of one step.")
@poincare("-init-std-dev", float, "Spread of the random start.")
@poincare("-retraction-updates", SWITCH, "0 follows geodesics; 1 takes straight steps in the ball.")
@poincare(
    "-burn-in-epochs", int, "First train this long at rate 0.005, with 2 negatives and power 1."
)
@click.option(
    "-threads", type=int, help="[default: all cores for the fit; 1 for SGD, which repeats only so]"
)
@poincare("-device", click.Choice(DEVICES), "Where SGD runs. The hierarchy fit stays on the CPU.")
@poincare("-seed", int, "Seed of all random choices.")
@job("-verbose", SWITCH, "Show the progress bar even when stderr is no terminal.")
@table_options("-", "the graph", graph=True)
def main(**options: Any) -> None:
    """Embed a hierarchy in hyperbolic space.

    The defaults shown for SGD hold with -method sgd or a rate. Otherwise a built-in schedule sets
    what is not given.

    \b
    poincare -graph wordnet/noun_closure.tsv -dimension 10 -output-vectors vectors.csv
    poincare -graph wordnet/mammal_closure.tsv -dimension 10 -output-vectors vectors.csv \\
        -number-negatives 20 -epochs 50 -start-lr 0.5 -end-lr 0.5
    """
    wanted = settings_from(Job, options)
    settings = settings_from(PoincareSettings, options)
    form = settings_from(TableFormat, options)
    require_device(settings.device)
    from poincare_cli.train import embed_file  # Late, so that -h never loads numba.

    embed_file(wanted, form, settings)
