"""The flags of `line`."""

from dataclasses import asdict
from functools import partial
from typing import Any

import click

from embedgraph.compute.devices import DEVICES, require_device
from embedgraph.console.clusters import ClusterOptions, cluster_options
from embedgraph.console.command import Command
from embedgraph.console.jobs import start_options
from embedgraph.console.options import (
    PATH,
    SWITCH,
    Decorator,
    field_name,
    setting,
    settings_from,
    shown,
    table_options,
)
from embedgraph.files.formats import VECTOR_FORMATS, TableFormat
from embedgraph.line.settings import METHODS, ORDERS, LineSettings, needs_sgd
from line_cli.job import Job

job = partial(setting, Job)
TRAIN_DEFAULTS = asdict(LineSettings(preset="cpp").with_preset(1, 1)) | {"epochs": None}


def line(flag: str, kind: Any, text: str, *aliases: str) -> Decorator:
    """A flag whose help gives both defaults where they differ."""
    name = field_name(flag)
    defaults = {
        "-graph": getattr(LineSettings, name),
        "-train": TRAIN_DEFAULTS[name],
    }
    if len(set(defaults.values())) == 1:
        return setting(LineSettings, flag, kind, text, *aliases)
    both = "; ".join(
        f"{key}: {shown(value)}" for key, value in defaults.items() if value is not None
    )
    return click.option(flag, *aliases, name, type=kind, help=f"{text}  [{both}]")


@click.command(cls=Command)
@job("-graph", PATH, "Edges, one to a line: source, target, and perhaps a weight.")
@job("-train", PATH, "The same, with the defaults of the C++ LINE.")
@click.option("-output-vectors", "-output", type=PATH, required=True, help="Where to write them.")
@job("-output-format", click.Choice(VECTOR_FORMATS), "[-graph: csv; -train: word2vec, 6 decimals]")
@job("-binary", SWITCH, "1 is -output-format word2vec-binary.")
@line("-method", click.Choice(METHODS), "spectral factorises the graph, in a fraction of the time.")
@click.option(
    "-preset",
    type=click.Choice(["quality"]),
    help="The best settings known; other flags overrule them.",
)
@line("-order", click.Choice(ORDERS), "both joins two halves of unit length.")
@line("-dimension", int, "Numbers in a vector.", "-size")
@line("-epochs", int, "Samples to train on, in multiples of the edges.")
@line("-samples", float, "Or in millions.")
@line("-start-lr", float, "Learning rate at the start.", "-rho")
@line("-lr-decay", float, "The rate is multiplied by this after each epoch.")
@line("-end-lr", float, "Or it goes in a line to this.  [-train: 1e-4 of the start]")
@line("-number-negatives", int, "Negatives for each sample.", "-negative")
@line("-negative-weight", float, "The weight of each in the loss.")
@line("-distribution-power", float, "Negatives are drawn by degree to this power.")
@line("-directed", SWITCH, "0 takes each edge both ways.")
@line("-temper-weights", SWITCH, "Keep heavy edges from taking most samples; on in the preset.")
@line("-walk-length", int, "The target is the end of a walk of 1 to this many steps.")
@line("-weight-decay", float, "Strength of the pull toward zero.")
@line("-normalize", SWITCH, "Scale the vectors to unit length at the end.")
@start_options
@job("-checkpoint-interval", int, "Epochs between checkpoints; none unless above 0.")
@line("-threads", int, "Threads. They do not change the result.  [default: all cores]")
@line("-device", click.Choice(DEVICES), "Where to train.")
@line("-seed", int, "Seed of all random choices.")
@cluster_options
@job("-verbose", SWITCH, "Show the progress bar even when stderr is no terminal.")
@table_options("-", "the graph", graph=True)
def main(**options: Any) -> None:
    """Embed a graph with LINE.

    -graph has the defaults of the FirstOrderLINE class, and -train those of the C++ program.

    \b
    line -graph edges.tsv -preset quality -output-vectors vectors.csv
    line -train net.txt -output vec.txt -size 128 -order 2 -negative 5 -samples 100
    """
    wanted = settings_from(Job, options)
    form = settings_from(TableFormat, options)
    preset = options["preset"] or ("cpp" if wanted.train else "class")
    if options["method"] == "spectral":
        preset = "quality"
        for name in "train", "input_vectors", "checkpoint_interval", "scheduler":
            if options[name] is not None:
                raise needs_sgd(name)
    settings = settings_from(LineSettings, options | {"preset": preset})
    where = settings_from(ClusterOptions, options)
    require_device(settings.device)
    from line_cli.train import embed_file  # Late, so that -h never loads numba.

    embed_file(wanted, form, settings, where)
