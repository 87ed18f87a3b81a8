"""The CPU back end of LINE, which trains the cells of the grid on this machine's cores."""

import math
from collections.abc import Generator

import numpy as np

from embedgraph.compute import threads
from embedgraph.compute.memory import aligned_zeros, require_memory
from embedgraph.compute.random import stream_key
from embedgraph.compute.threads import Workers
from embedgraph.errors import Setting
from embedgraph.line import grid, walks
from embedgraph.line.backend import Report
from embedgraph.line.cpu.group_kernel import GROUP, Model, make_workspace
from embedgraph.line.cpu.visit_kernel import Stretch, make_batch, run_visits
from embedgraph.line.model import frozen_nodes, initial_rows, make_model, model_bytes
from embedgraph.line.plan import Schedule, TrainingGraph, stretch_samples
from embedgraph.start import Start

# These estimates of memory do not include the matrices.
BYTES_PER_EDGE = 64
BYTES_PER_NODE = 80
MOST_SWEEPS_AT_ONCE = 2**16


class Visitor:
    """Trains one model on the cells that `visits` lists, sweep after sweep.

    Visit v of sweep s has the number `s * len(visits.cells) + v`.
    """

    def __init__(
        self, model: Model, blocks: grid.Blocks, visits: grid.Visits, schedule: Schedule
    ) -> None:
        self.model = model
        self.blocks = blocks
        self.visits = visits
        self.schedule = schedule
        self.order = 1 if model.vertex is model.context else 2
        self.key = stream_key(schedule.settings.seed, self.order)

    def run(self, cells: grid.Cells, numbers: range, workers: Workers) -> np.ndarray:
        """Make the visits in `numbers`, and return the total loss and count of measured samples."""
        settings = self.schedule.settings
        per_sweep = len(self.visits.cells)
        sweeps = range(numbers.start // per_sweep, (numbers.stop - 1) // per_sweep + 1)
        stretch = Stretch(
            key=self.key,
            stop=numbers.stop,
            first_sweep=sweeps.start,
            rates=self.schedule.rates(sweeps),
            groups_per_sweep=self.schedule.samples_per_sweep / GROUP,
            negatives=int(settings.number_negatives),
            negative_weight=float(settings.negative_weight),
            weight_decay=float(settings.weight_decay),
            negatives_from_both=self.order == 1 and len(self.blocks.source_factors) > 0,
        )
        next_visit = np.array([numbers.start])
        # Each counter has a cache line to itself, so that threads do not contend for lines.
        turns_done = aligned_zeros((2 * self.blocks.size, 8), np.int64)
        turns_done[:, 0] = self.visits.turns_before(numbers.start)
        most_negatives = math.ceil(grid.MOST_IMBALANCE * settings.number_negatives) + 1

        def work(_: int) -> np.ndarray:
            losses = np.zeros(2)
            common_arguments = (
                self.model,
                self.blocks,
                cells,
                self.visits,
                stretch,
                next_visit,
                turns_done,
            )
            run_visits(
                *common_arguments,
                make_batch(most_negatives),
                make_workspace(most_negatives, self.model.lanes),
                losses,
            )
            return losses

        return np.sum(list(workers.map(work, range(workers.count))), axis=0)


def visiting_threads(wanted: int | None, blocks: grid.Blocks) -> Workers:
    """Return the threads for the visits: at most one for each core and for each block."""
    # A thread without a core of its own would hold up those that wait for its locks.
    cores = min(threads.usable_cores(), blocks.size)
    return Workers(min(wanted or cores, cores))


class CpuSteps:
    """The `Steps` back end that keeps the matrices in this machine's memory."""

    def __init__(self, graph: TrainingGraph, schedule: Schedule, start: Start | None) -> None:
        self.schedule = schedule
        self.blocks = graph.blocks
        settings = schedule.settings
        require_memory(
            graph.node_count * (model_bytes(settings) + BYTES_PER_NODE)
            + len(graph.edges) * BYTES_PER_EDGE,
            f"training {graph.node_count:,} nodes in {settings.dimension} dimensions",
            "lower the dimension, or spread it over a cluster with ",
            Setting("scheduler"),
        )
        self.walker = None
        self.walks_drawn_at = -1
        if settings.walk_length > 1:
            self.walker = walks.make_walker(graph, settings.directed)
        else:
            self.cells = grid.sort_into_cells(
                graph.blocks, graph.edges, graph.weights, not settings.directed
            )
        self.visitors = []
        nodes = np.arange(graph.node_count, dtype=np.uint32)
        frozen = frozen_nodes(graph.node_count, start)
        with Workers(settings.threads) as workers:
            for part in settings.parts():
                vertex = initial_rows(nodes, part, settings, start, workers)
                context = vertex if part.order == 1 else aligned_zeros(vertex.shape, np.float32)
                model = make_model(part, settings, vertex, context, frozen)
                visits = grid.plan_visits(graph.blocks.size, part.order)
                self.visitors.append(Visitor(model, graph.blocks, visits, schedule))

    def train(self, sweeps: range) -> Generator[Report]:
        schedule = self.schedule
        cell_count = self.blocks.size**2
        per_visit = max(schedule.samples_per_sweep, 1e-9) / cell_count
        with visiting_threads(schedule.settings.threads, self.blocks) as workers:
            visits_at_once = math.ceil(
                workers.count * stretch_samples(schedule.settings) / per_visit
            )
            visits_at_once = min(visits_at_once, MOST_SWEEPS_AT_ONCE * cell_count)
            for walks_drawn_at, same_walks in walks.sweeps_by_walk_draw(schedule, sweeps):
                if self.walker and walks_drawn_at != self.walks_drawn_at:
                    self.walks_drawn_at = walks_drawn_at
                    self.cells = walks.walked_cells(
                        self.walker, self.blocks, schedule, walks_drawn_at, workers
                    )
                numbers = range(same_walks.start * cell_count, same_walks.stop * cell_count)
                for at in range(0, len(numbers), visits_at_once):
                    stretch = numbers[at : at + visits_at_once]
                    losses = [
                        visitor.run(self.cells, stretch, workers) for visitor in self.visitors
                    ]
                    yield Report(len(stretch) * per_visit, *np.sum(losses, axis=0))

    def vertices(self, last: bool) -> np.ndarray:
        parts = self.schedule.settings.parts()
        rows = [
            visitor.model.vertex[:, : part.dimension]
            for visitor, part in zip(self.visitors, parts, strict=True)
        ]
        if last:
            self.visitors.clear()
        return rows[0] if last and len(rows) == 1 else np.hstack(rows)
