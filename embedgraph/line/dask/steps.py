"""The cluster back end of LINE, in which the matrices stay on the Dask workers.

Each matrix is cut into partitions, as tasks.py describes. A sweep is a series of rounds, and each
round pairs up the partitions in a different way and trains the cells between each pair.
"""

import math
from collections import deque
from collections.abc import Generator
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from embedgraph.compute.cluster import Cluster
from embedgraph.compute.memory import require_memory
from embedgraph.compute.recycling import release_spare
from embedgraph.compute.scratch import Stored
from embedgraph.line import grid, walks
from embedgraph.line.backend import Report
from embedgraph.line.cpu.steps import BYTES_PER_EDGE, BYTES_PER_NODE
from embedgraph.line.dask import tasks
from embedgraph.line.model import frozen_nodes, model_bytes
from embedgraph.line.plan import Schedule, TrainingGraph, stretch_samples
from embedgraph.start import Start

COPIES_HELD = 3  # A worker holds a task's input, its output, and the next task's input.
BYTES_PER_TRAINED_EDGE = 40  # For the memory-mapped edge and alias entry, and a task's copies.
BYTES_PER_WALKED_EDGE = 24  # For the memory-mapped edge and its two alias entries.
ROUNDS_AHEAD = 3  # This many rounds may be pending before the driver waits for the oldest.
# A lost worker's rows are recomputed from the last save. Saving also lets Dask forget old tasks.
SWEEPS_BETWEEN_SAVES = 32
VALUES_PER_COPY = 2**22


class _PartitionedModel:
    """The matrices of one order, held by the workers.

    `rows` has a future for each vertex partition, followed in second order by one for each context
    partition.
    """

    def __init__(self, cluster: Cluster, partitioning: tasks.Partitioning) -> None:
        self.cluster = cluster
        self.partitioning = partitioning
        self.saved: list[Stored] = []
        makers = (tasks.initial_vertices, tasks.initial_contexts)[: partitioning.part.order]
        self._place(
            [partial(make, partitioning, at) for make in makers for at in range(partitioning.count)]
        )

    def _place(self, makers: list[partial[np.ndarray]]) -> None:
        """Spread over the workers the tasks that make each partition, and keep their futures."""
        addresses = sorted(self.cluster.client.nthreads()) or [None]
        count = self.partitioning.count
        submit = self.cluster.submit
        self.rows = [
            submit(make, on=addresses[at % count % len(addresses)])
            for at, make in enumerate(makers)
        ]

    def submit_round(self, mask: int, sweeps: range, cells: Any, threads: dict[str, int]) -> list:
        """Submit tasks that train each partition p with partition p ^ `mask`.

        `threads` maps each worker's address to its number of threads. Returns the futures of the
        tasks' losses.
        """
        count = self.partitioning.count
        submit = self.cluster.submit
        addresses = sorted(threads) or [""]
        task_inputs: list[tuple[int, ...]]  # For each task, its indices into `self.rows`.
        if self.partitioning.part.order == 2:
            mask ^= grid.odd_sweep_mask(count, 2) * (sweeps.start % 2)
            task_inputs = [(partition, count + (partition ^ mask)) for partition in range(count)]
        else:
            task_inputs = sorted({tuple(sorted({at, at ^ mask})) for at in range(count)})
        losses = []
        for number, held in enumerate(task_inputs):
            address = addresses[number % len(addresses)]
            pair = (held[0], held[-1] % count)
            task = partial(
                tasks.train_partitions, self.partitioning, pair, sweeps, threads.get(address, 1)
            )
            trained = submit(task, cells, *(self.rows[at] for at in held), on=address)
            for index, at in enumerate(held):
                self.rows[at] = submit(itemgetter(index), trained, on=address)
            losses.append(submit(itemgetter(-1), trained, on=address))
        return losses

    def save(self, last: bool = False) -> list[Stored]:
        """Write the rows to scratch files, and return the files of the vertex partitions.

        Unless this is the `last` save, the workers reload the rows and continue from the files.
        """
        wanted = self.rows[: self.partitioning.count] if last else self.rows
        writing = [self.cluster.submit(self.cluster.scratch.write, rows) for rows in wanted]
        older = self.saved
        self.saved = self.cluster.client.gather(writing)
        if last:  # The rows are now on disk, so losing the cluster can no longer lose them.
            self.rows = []
        else:
            self._place([partial(Stored.open, saved) for saved in self.saved])
        for saved in older:
            saved.remove()
        return self.saved[: self.partitioning.count]


class ClusterSteps:
    """The `Steps` back end that spreads the matrices over the workers of a Dask cluster."""

    def __init__(
        self, graph: TrainingGraph, schedule: Schedule, start: Start | None, cluster: Cluster
    ) -> None:
        self.cluster = cluster
        self.schedule = schedule
        self.node_count = graph.node_count
        settings = schedule.settings
        write_fields = cluster.scratch.write_fields
        workers = max(len(cluster.client.nthreads()), 1)
        self._require_memory(graph, workers)
        self.walker = None
        self.cells = None
        self.walks_drawn_at = -1
        if settings.walk_length > 1:
            self.walker = write_fields(walks.make_walker(graph, settings.directed))
        else:
            both_ways = not settings.directed
            cells = grid.sort_into_cells(graph.blocks, graph.edges, graph.weights, both_ways)
            self.cells = cluster.submit(partial(_identity, write_fields(cells)))
        positions = np.empty(graph.node_count, np.uint32)
        positions[graph.blocks.members] = np.arange(graph.node_count, dtype=np.uint32)
        common = (
            write_fields(graph.blocks),
            cluster.scratch.write(positions),
            cluster.scratch.write(frozen_nodes(graph.node_count, start)),
            write_fields(start) if start else None,
        )
        self.models = []
        for part in settings.parts():
            # A first-order task holds two partitions of one matrix, so it needs two per worker.
            wanted = 1 if workers == 1 else workers * (3 - part.order)
            count = min(2 ** (wanted - 1).bit_length(), graph.blocks.size)
            self.models.append(
                _PartitionedModel(cluster, tasks.Partitioning(schedule, part, count, *common))
            )

    def _require_memory(self, graph: TrainingGraph, workers: int) -> None:
        """Refuse a job that would not fit in the memory of this machine or of the workers."""
        settings = self.schedule.settings
        nodes = graph.node_count
        require_memory(
            nodes * BYTES_PER_NODE + len(graph.edges) * BYTES_PER_EDGE,
            f"sorting {len(graph.edges):,} edges for the workers",
            "run this command on a larger machine",
        )
        busy = min(workers, graph.blocks.size)
        rows_bytes = COPIES_HELD * nodes * model_bytes(settings) / busy
        # Dask counts the pages of the edge files that a task has mapped as the worker's own.
        edges = len(graph.edges) * (1 if settings.directed else 2)
        if settings.walk_length > 1:  # One worker draws the walks, over the whole graph.
            edge_bytes = float(edges * BYTES_PER_WALKED_EDGE)
        else:
            edge_bytes = edges * BYTES_PER_TRAINED_EDGE / busy**2
        self.cluster.require_memory(
            lambda _: rows_bytes + edge_bytes,
            busy,
            f"training {nodes:,} nodes in {settings.dimension} dimensions",
            "add workers, or lower the dimension",
        )

    def train(self, sweeps: range) -> Generator[Report]:
        schedule = self.schedule
        at_once = 1
        # With one partition no rows move between workers, so a task can run many sweeps.
        if all(model.partitioning.count == 1 for model in self.models):
            at_once = math.ceil(
                10 * stretch_samples(schedule.settings) / schedule.samples_per_sweep
            )
        unsaved = 0
        pending = deque[tuple[float, list]]()
        for walks_drawn_at, same_walks in walks.sweeps_by_walk_draw(schedule, sweeps):
            if self.walker and walks_drawn_at != self.walks_drawn_at:
                self.walks_drawn_at = walks_drawn_at
                partitioning = self.models[0].partitioning
                self.cells = self.cluster.submit(
                    partial(tasks.draw_walks, partitioning, self.walker, walks_drawn_at)
                )
            for at in range(0, len(same_walks), at_once):
                if unsaved == SWEEPS_BETWEEN_SAVES:
                    yield from self._reports(pending, 0)
                    unsaved = 0
                    for model in self.models:
                        model.save()
                pending += self._submit(same_walks[at : at + at_once])
                unsaved += 1
                yield from self._reports(pending, ROUNDS_AHEAD)
        yield from self._reports(pending, 0)

    def _submit(self, sweeps: range) -> list[tuple[float, list]]:
        """Submit the rounds of `sweeps`, and return each one's sample count and loss futures."""
        threads = self.cluster.client.nthreads()
        samples = self.schedule.samples_per_sweep
        rounds = [
            model.submit_round(mask, sweeps, self.cells, threads)
            for model in self.models
            for mask in range(model.partitioning.count)
        ]
        return [(samples * len(sweeps) / len(rounds), losses) for losses in rounds]

    def _reports(self, pending: deque[tuple[float, list]], keep_pending: int) -> Generator[Report]:
        """Wait for the oldest rounds and report them, until only `keep_pending` are left."""
        while len(pending) > keep_pending:
            samples, losses = pending.popleft()
            yield Report(samples, *np.sum(self.cluster.client.gather(losses), axis=0))

    def vertices(self, last: bool) -> np.ndarray:
        """Gather the vertex rows into a memory-mapped (nodes, dimension) array.

        The array's file is already deleted, so its disk space is freed along with the array.
        """
        shape = self.node_count, self.schedule.settings.dimension
        stored = self.cluster.scratch.zeros(shape, np.float32)
        vertices = stored.open(writable=True)
        stored.remove()
        saves = [model.save(last) for model in self.models]
        for model, saved_partitions in zip(self.models, saves, strict=True):
            part = model.partitioning.part
            step = max(VALUES_PER_COPY // shape[1], 1)
            for partition, saved in enumerate(saved_partitions):
                nodes = model.partitioning.nodes_of(partition)
                rows = saved.open()[:, : part.dimension]
                for at in range(0, len(nodes), step):
                    vertices[nodes[at : at + step], part.columns] = rows[at : at + step]
        if last:
            self.cluster.tidy_workers(release_spare)
        return vertices


def _identity(value: Any) -> Any:
    """Return the argument. Submitting this task turns a value into a future."""
    return value
