"""The steps under the driver, on a Dask cluster. The rows stay on the workers."""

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
from embedgraph.line.dask import tasks as shares
from embedgraph.line.model import frozen_nodes, model_bytes
from embedgraph.line.plan import Schedule, TrainingGraph, stretch_samples
from embedgraph.start import Start

COPIES_HELD = 3  # A task's input, its output, and the next input on its way.
BYTES_PER_TRAINED_EDGE = 40  # An edge and its alias entry, both mapped, and a task's copies.
BYTES_PER_WALKED_EDGE = 24  # An edge and its two alias entries, mapped.
ROUNDS_AHEAD = 3  # Submitted before the oldest is waited for.
# A lost worker's rows are computed again from the last save, which also ends Dask's history.
SWEEPS_BETWEEN_SAVES = 32
VALUES_PER_COPY = 2**22


class _SharedModel:
    """A future for each share of the vertices, and then for each share of any contexts."""

    def __init__(self, cluster: Cluster, sharing: shares.Sharing) -> None:
        self.cluster, self.sharing = cluster, sharing
        self.saved: list[Stored] = []
        makers = (shares.first_vertices, shares.first_contexts)[: sharing.part.order]
        self._place([partial(make, sharing, at) for make in makers for at in range(sharing.count)])

    def _place(self, makers: list[partial[np.ndarray]]) -> None:
        addresses = sorted(self.cluster.client.nthreads()) or [None]
        count, submit = self.sharing.count, self.cluster.submit
        self.rows = [
            submit(make, on=addresses[at % count % len(addresses)])
            for at, make in enumerate(makers)
        ]

    def submit_round(self, flips: int, sweeps: range, cells: Any, threads: dict[str, int]) -> list:
        """Train each share against the one `flips` away. Returns the futures of the losses."""
        count, submit, addresses = self.sharing.count, self.cluster.submit, sorted(threads) or [""]
        holdings: list[tuple[int, ...]]
        if self.sharing.part.order == 2:
            flips ^= grid.twist_of(count, 2) * (sweeps.start % 2)
            holdings = [(share, count + (share ^ flips)) for share in range(count)]
        else:
            holdings = sorted({tuple(sorted({at, at ^ flips})) for at in range(count)})
        losses = []
        for number, held in enumerate(holdings):
            address, pair = addresses[number % len(addresses)], (held[0], held[-1] % count)
            task = partial(shares.train_shares, self.sharing, pair, sweeps, threads.get(address, 1))
            trained = submit(task, cells, *(self.rows[at] for at in held), on=address)
            for index, at in enumerate(held):
                self.rows[at] = submit(itemgetter(index), trained, on=address)
            losses.append(submit(itemgetter(-1), trained, on=address))
        return losses

    def save(self, last: bool = False) -> list[Stored]:
        """Write the rows to scratch files, and go on from those. Returns the vertices'."""
        wanted = self.rows[: self.sharing.count] if last else self.rows
        writing = [self.cluster.submit(self.cluster.scratch.write, rows) for rows in wanted]
        older, self.saved = self.saved, self.cluster.client.gather(writing)
        if last:  # Nothing more is asked of the cluster, so its loss can no longer cost the rows.
            self.rows = []
        else:
            self._place([partial(Stored.open, saved) for saved in self.saved])
        for saved in older:
            saved.remove()
        return self.saved[: self.sharing.count]


class ClusterSteps:
    def __init__(
        self, graph: TrainingGraph, schedule: Schedule, start: Start | None, cluster: Cluster
    ) -> None:
        self.cluster, self.schedule, self.node_count = cluster, schedule, graph.node_count
        settings, write_fields = schedule.settings, cluster.scratch.write_fields
        workers = max(len(cluster.client.nthreads()), 1)
        self._require_memory(graph, workers)
        self.walker, self.cells, self.first_walked = None, None, -1
        if settings.walk_length > 1:
            self.walker = write_fields(walks.make_walker(graph, settings.directed))
        else:
            both_ways = not settings.directed
            cells = grid.sort_into_cells(graph.blocks, graph.edges, graph.weights, both_ways)
            self.cells = cluster.submit(partial(_same, write_fields(cells)))
        places = np.empty(graph.node_count, np.uint32)
        places[graph.blocks.members] = np.arange(graph.node_count, dtype=np.uint32)
        common = (
            write_fields(graph.blocks),
            cluster.scratch.write(places),
            cluster.scratch.write(frozen_nodes(graph.node_count, start)),
            write_fields(start) if start else None,
        )
        self.models = []
        for part in settings.parts():
            # A first-order task holds two shares of the one matrix.
            wanted = 1 if workers == 1 else workers * (3 - part.order)
            count = min(2 ** (wanted - 1).bit_length(), graph.blocks.size)
            self.models.append(
                _SharedModel(cluster, shares.Sharing(schedule, part, count, *common))
            )

    def _require_memory(self, graph: TrainingGraph, workers: int) -> None:
        settings, nodes = self.schedule.settings, graph.node_count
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
        schedule, at_once = self.schedule, 1
        if all(model.sharing.count == 1 for model in self.models):  # Then no row has to move.
            at_once = math.ceil(
                10 * stretch_samples(schedule.settings) / schedule.samples_per_sweep
            )
        unsaved, pending = 0, deque[tuple[float, list]]()
        for first_walked, alike in walks.sweeps_sharing_walks(schedule, sweeps):
            if self.walker and first_walked != self.first_walked:
                self.first_walked, sharing = first_walked, self.models[0].sharing
                self.cells = self.cluster.submit(
                    partial(shares.draw_walks, sharing, self.walker, first_walked)
                )
            for at in range(0, len(alike), at_once):
                if unsaved == SWEEPS_BETWEEN_SAVES:
                    yield from self._reports(pending, 0)
                    unsaved = 0
                    for model in self.models:
                        model.save()
                pending += self._submit(alike[at : at + at_once])
                unsaved += 1
                yield from self._reports(pending, ROUNDS_AHEAD)
        yield from self._reports(pending, 0)

    def _submit(self, sweeps: range) -> list[tuple[float, list]]:
        """For each round, its part of the samples and the futures of its losses."""
        threads, samples = self.cluster.client.nthreads(), self.schedule.samples_per_sweep
        rounds = [
            model.submit_round(flips, sweeps, self.cells, threads)
            for model in self.models
            for flips in range(model.sharing.count)
        ]
        return [(samples * len(sweeps) / len(rounds), losses) for losses in rounds]

    def _reports(self, pending: deque[tuple[float, list]], left: int) -> Generator[Report]:
        while len(pending) > left:
            samples, losses = pending.popleft()
            yield Report(samples, *np.sum(self.cluster.client.gather(losses), axis=0))

    def vertices(self, last: bool) -> np.ndarray:
        """Mapped from a file that is already deleted, and so goes when they do."""
        shape = self.node_count, self.schedule.settings.dimension
        stored = self.cluster.scratch.zeros(shape, np.float32)
        vertices = stored.open(writable=True)
        stored.remove()
        saves = [model.save(last) for model in self.models]
        for model, saved_shares in zip(self.models, saves, strict=True):
            part, step = model.sharing.part, max(VALUES_PER_COPY // shape[1], 1)
            for share, saved in enumerate(saved_shares):
                nodes, rows = model.sharing.nodes_of(share), saved.open()[:, : part.dimension]
                for at in range(0, len(nodes), step):
                    vertices[nodes[at : at + step], part.columns] = rows[at : at + step]
        if last:
            self.cluster.tidy_workers(release_spare)
        return vertices


def _same(value: Any) -> Any:
    return value
