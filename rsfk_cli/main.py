"""The flags of `rsfk-knn`."""

from functools import partial
from typing import Any

import click

from embedgraph.compute.devices import DEVICES, require_device
from embedgraph.console.clusters import ClusterOptions, cluster_options
from embedgraph.console.command import Command
from embedgraph.console.options import PATH, SWITCH, setting, settings_from, table_options
from embedgraph.files.formats import TableFormat
from embedgraph.rsfk.settings import METRICS, SearchSettings
from rsfk_cli.job import Job

job = partial(setting, Job)
search = partial(setting, SearchSettings)


@click.command(cls=Command)
@click.option("-points", type=PATH, required=True, help=".npy, .fvecs, .fbin, a table or vectors.")
@job("-queries", PATH, "Find the neighbours of these among the points.")
@job("-output-neighbors", PATH, "N x K ids: .npy, .ivecs, or text, which uses any row names.")
@job("-output-distances", PATH, "N x K distances: .npy, .fvecs or text.")
@job("-output-graph", PATH, ".npz for a SciPy sparse matrix, else an edge list.")
@job("-output-partition", PATH, "One tree's leaf for each point: .npy or text.")
@search("-number-neighbors", int, "K, nearest first.")
@search("-include-self", SWITCH, "The point itself is column 0, and counts toward K.")
@search("-metric", click.Choice(METRICS), "Also the unit of the distances written.")
@search("-recall", float, "Work until this share of the true neighbours is found; 1 is exact.")
@search("-n-trees", int, "Build this many trees, whatever the recall.")
@search("-min-tree-children", int, "The least points in a leaf.  [default: by the data]")
@search("-max-tree-children", int, "The most, at least twice that.  [default: by the data]")
@search("-max-tree-depth", int, "A node this deep is a leaf.")
@search("-nn-exploring-factor", int, "Rounds of neighbour exploring.  [default: by the data]")
@search("-threads", int, "Threads. They do not change the result.  [default: all cores]")
@search("-device", click.Choice(DEVICES), "Where to search.")
@search("-seed", int, "Seed of all random choices.")
@search("-shard-size", int, "Search at most about this many points at once.  [default: by memory]")
@cluster_options
@job("-verbose", SWITCH, "Show the progress bar even when stderr is no terminal.")
@table_options("-", "the points and queries", row_names=True)
def main(**options: Any) -> None:
    """Build a k-nearest-neighbour graph, and measure its recall.

    \b
    rsfk-knn -points points.npy -output-neighbors ids.npy -output-distances distances.npy
    rsfk-knn -points vectors.csv -metric poincare -number-neighbors 10 -output-neighbors -
    """
    wanted = settings_from(Job, options)
    settings = settings_from(SearchSettings, options)
    form = settings_from(TableFormat, options)
    where = settings_from(ClusterOptions, options)
    require_device(settings.device)
    from rsfk_cli.search import search_file  # Late, so that -h never loads numba.

    search_file(wanted, form, settings, where)
