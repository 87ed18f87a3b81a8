"""The GPU back end of LINE, in which teams of threads draw and train their own samples.

A sample is in flight from when its rows are read until its updates are added. Samples in flight do
not see each other's updates, so their number is limited.
"""

from collections.abc import Generator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from embedgraph.compute.cuda import arrays
from embedgraph.compute.cuda.arrays import DeviceArray
from embedgraph.compute.cuda.gpu import open_gpu
from embedgraph.compute.cuda.kernels import WARP, blocks_for, load_kernels, power_of_two_at_least
from embedgraph.compute.memory import require_memory
from embedgraph.compute.random import stream_key
from embedgraph.compute.threads import Workers
from embedgraph.graph.alias import alias_table
from embedgraph.line import grid, walks
from embedgraph.line.backend import Report
from embedgraph.line.cpu.group_kernel import GROUP
from embedgraph.line.model import frozen_nodes, initial_rows, model_bytes
from embedgraph.line.plan import Schedule, TrainingGraph
from embedgraph.line.settings import LineSettings, Part
from embedgraph.start import Start

SOURCE = Path(__file__).with_name("groups.cu")
THREADS_PER_PROCESSOR = 512  # The kernel's use of registers allows no more.
MOST_LANES = 256
SAMPLES_PER_NODE = 0.25  # At most this many samples per node are in flight.
MOST_STALE_RATE = 1.0  # A limit on the summed learning rates of the updates in flight to one row.
ROWS_PER_TEAM = 100_000  # A team updates this many rows per launch, in about a tenth of a second.
MOST_SWEEPS_AT_ONCE = 2**16
# These estimates of memory do not include the matrices.
HOST_BYTES_PER_EDGE = 64
BYTES_PER_NODE = 20


class Team(NamedTuple):
    """The shape of a team, the threads that train one group of samples together.

    The shape is chosen so that each thread holds 32 values of the sources' rows in registers.
    """

    lanes: int  # Threads in the team.
    columns: int  # Values of each row that one thread holds.
    group: int  # Samples in the group.

    @classmethod
    def for_width(cls, width: int) -> "Team":
        padded = max(power_of_two_at_least(width), 4 * GROUP)
        lanes = min(padded // 4, MOST_LANES)
        return cls(lanes, padded // lanes, 4 * GROUP * lanes // padded)

    def macros(self) -> dict[str, int]:
        """Return the shape as the macros that groups.cu is compiled with."""
        return {name.upper(): value for name, value in self._asdict().items()}


def busiest_row_updates(graph: TrainingGraph, settings: LineSettings) -> float:
    """Estimate the updates per sample to the busiest row, counting negatives by their weight."""
    degrees = grid.degrees(graph.edges, graph.weights, graph.node_count).sum(axis=0)
    total_negative_weight = settings.number_negatives * settings.negative_weight
    return float(
        np.max(
            2 * degrees / degrees.sum() + total_negative_weight * graph.noise / graph.noise.sum()
        )
    )


def _sampling_arguments(graph: TrainingGraph, settings: LineSettings) -> dict[str, Any]:
    """Upload the edges and alias tables, and return the kernel arguments that describe them."""
    edges = graph.edges
    starts = None
    first_step_table = None
    later_step_tables = None
    if settings.walk_length > 1:
        starts, edges, first_step_table, later_step_tables = walks.make_walker(
            graph, settings.directed
        )
    elif graph.weights is not None:
        first_step_table = alias_table(graph.weights)
    tables = {
        "starts": starts,
        "first_step_table": first_step_table,
        "later_step_tables": later_step_tables,
    }
    return {
        **{name: None if table is None else arrays.upload(table) for name, table in tables.items()},
        "edges": arrays.upload(edges, np.uint32),
        "edge_count": len(edges),
        "walk_length": settings.walk_length,
        "both_ways": settings.walk_length == 1 and not settings.directed,
        "noise": arrays.upload(alias_table(graph.noise)),
        "node_count": graph.node_count,
    }


class _Model:
    """The matrices of one order on the GPU, with the kernel compiled for their width."""

    def __init__(
        self, part: Part, node_count: int, settings: LineSettings, start: Start | None
    ) -> None:
        with Workers(settings.threads) as workers:
            nodes = np.arange(node_count, dtype=np.uint32)
            rows = initial_rows(nodes, part, settings, start, workers)
        frozen = frozen_nodes(node_count, start)
        self.part = part
        self.team = Team.for_width(rows.shape[1])
        self.kernels = load_kernels(SOURCE, **self.team.macros())
        self.vertex = arrays.upload(rows)
        frozen_mask = arrays.upload(frozen) if frozen.any() else None
        self.arguments = {
            "vertex": self.vertex,
            "context": self.vertex if part.order == 1 else arrays.zeros(rows.shape, np.float32),
            "width": rows.shape[1],
            "frozen_vertex": frozen_mask,
            "frozen_context": frozen_mask if part.order == 1 else None,
            "pair_key": stream_key(settings.seed, part.order, 0),
            "negative_key": stream_key(settings.seed, part.order, 1),
        }


class CudaSteps:
    """The `Steps` back end that keeps the matrices and the graph on the GPU."""

    def __init__(self, graph: TrainingGraph, schedule: Schedule, start: Start | None) -> None:
        self.gpu = open_gpu()
        self.schedule = schedule
        settings = schedule.settings
        job = f"training {graph.node_count:,} nodes in {settings.dimension} dimensions"
        tables = 0 if graph.weights is None else 1 + (settings.walk_length > 1)
        directions = 2 if settings.walk_length > 1 and not settings.directed else 1
        self.gpu.require_memory(
            graph.node_count * (model_bytes(settings) + BYTES_PER_NODE)
            + len(graph.edges) * directions * 8 * (1 + tables),
            job,
            "lower the dimension",
        )
        require_memory(
            graph.node_count * 8 * settings.dimension + len(graph.edges) * HOST_BYTES_PER_EDGE,
            job,
            "lower the dimension",
        )
        self.models = [_Model(part, graph.node_count, settings, start) for part in settings.parts()]
        self.sampling = _sampling_arguments(graph, settings)
        self.losses = arrays.zeros((2,), np.float64)
        # Updates in flight do not see each other. Too many on one row overshoot together.
        rate = max(settings.start_lr, settings.end_lr or 0, 1e-9)
        self.samples_at_once = min(
            SAMPLES_PER_NODE * graph.node_count,
            MOST_STALE_RATE / rate / busiest_row_updates(graph, settings),
        )

    def _teams(self, team: Team) -> int:
        """Return how many teams fit both on the GPU and within the limit on samples in flight."""
        resident = self.gpu.processors * THREADS_PER_PROCESSOR // team.lanes
        return max(min(int(self.samples_at_once / team.group), resident), 1)

    def train(self, sweeps: range) -> Generator[Report]:
        schedule = self.schedule
        negatives = self.schedule.settings.number_negatives
        in_flight = min(self._teams(model.team) * model.team.group for model in self.models)
        samples_per_launch = in_flight * max(ROWS_PER_TEAM // (2 * GROUP + negatives), 1)
        for first in sweeps[::MOST_SWEEPS_AT_ONCE]:
            some_sweeps = range(first, min(first + MOST_SWEEPS_AT_ONCE, sweeps.stop))
            rates = arrays.upload(schedule.rates(some_sweeps), np.float32)
            start, stop = (
                round(s * schedule.samples_per_sweep) for s in (some_sweeps.start, some_sweeps.stop)
            )
            for at in range(start, stop, samples_per_launch):
                samples = range(at, min(at + samples_per_launch, stop))
                self.losses.clear()
                for model in self.models:
                    self._launch(model, samples, first, rates)
                yield Report(len(samples), *self.losses.get())

    def _launch(self, model: _Model, samples: range, first_sweep: int, rates: DeviceArray) -> None:
        """Train one model on the groups whose first sample is in `samples`."""
        settings = self.schedule.settings
        team = model.team
        teams = self._teams(team)
        threads = max(team.lanes, WARP)
        model.kernels.train_groups(
            blocks_for(teams * team.lanes, threads),
            threads,
            first_group=blocks_for(samples.start, team.group),
            stop_group=blocks_for(samples.stop, team.group),
            teams=teams,
            rates=rates,
            first_sweep=first_sweep,
            sweep_count=len(rates),
            sweeps_per_sample=1 / self.schedule.samples_per_sweep,
            negatives=settings.number_negatives,
            negative_weight=settings.negative_weight,
            weight_decay=settings.weight_decay,
            losses=self.losses,
            **model.arguments,
            **self.sampling,
        )

    def vertices(self, last: bool) -> np.ndarray:
        rows = [model.vertex.get()[:, : model.part.dimension] for model in self.models]
        if last:
            self.models.clear()
            self.sampling.clear()
        return rows[0] if len(rows) == 1 else np.hstack(rows)
