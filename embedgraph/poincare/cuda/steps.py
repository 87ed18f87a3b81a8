"""The GPU back end of SGD, which sums the moves of a batch of edges and then applies them.

A hub is a node that a batch updates very often. See sgd.cu for how hubs are treated.
"""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from embedgraph.compute.cuda import arrays
from embedgraph.compute.cuda.gpu import open_gpu
from embedgraph.compute.cuda.kernels import (
    BLOCK,
    USUAL_SHARED_BYTES,
    WARP,
    blocks_for,
    load_kernels,
)
from embedgraph.compute.random import stream_key
from embedgraph.geometry import BOUNDARY_NORM, LEAST_ROOM
from embedgraph.poincare.backend import Report
from embedgraph.poincare.moves import make_rule
from embedgraph.poincare.negatives import WANTED, Sampler
from embedgraph.poincare.settings import PoincareSettings

SOURCE = Path(__file__).with_name("sgd.cu")
# A batch has this many edges per node. Larger batches compute their moves from staler points, and
# smaller ones need more launches.
EDGES_PER_NODE = 1.0
COORDINATES_PER_REPORT = 4e9  # This many take about a tenth of a second.
BLOCKS_PER_PROCESSOR = 20  # This makes whole waves, whether four or five blocks fit at once.
MOST_HUBS = 256
HUB_COPIES = 32  # Rows of sums for each hub.
LEAST_HUB_UPDATES = 64  # A hub expects at least this many updates per batch.
# These estimates of memory include neither the points nor their sums.
BYTES_PER_EDGE = 12
BYTES_PER_NODE = 37


def macros(dimension: int) -> dict[str, int]:
    """Return the macros that sgd.cu is compiled with for this dimension."""
    return {"TEAM": 4 if dimension <= 20 else 8, "HUB_COPIES": HUB_COPIES}


class CudaSteps:
    """The `Steps` back end that keeps the points and the graph on the GPU."""

    def __init__(
        self, edges: np.ndarray, points: np.ndarray, frozen: np.ndarray, settings: PoincareSettings
    ) -> None:
        self.gpu = open_gpu()
        node_count, width = points.shape
        # A row of sums has one more column, for the total length of its moves, and is padded to
        # whole 32-byte memory sectors.
        sums_shape = node_count + MOST_HUBS * HUB_COPIES, settings.dimension // 4 * 4 + 4
        self.gpu.require_memory(
            node_count * (8 * width + BYTES_PER_NODE)
            + 8 * math.prod(sums_shape)
            + len(edges) * BYTES_PER_EDGE,
            f"training {node_count:,} nodes in {settings.dimension} dimensions",
            "lower the dimension",
        )
        self.kernels = load_kernels(SOURCE, **macros(settings.dimension))
        self.host_points = points
        self.degrees = np.bincount(edges.ravel(), minlength=node_count)
        self.edges = arrays.upload(edges, np.uint32)
        self.rows = arrays.upload(points)
        self.frozen = arrays.upload(frozen)
        self.sums = arrays.zeros(sums_shape, np.float64)
        self.totals = arrays.zeros((3,), np.float64)

    def begin_pass(self, number: int, settings: PoincareSettings, sampler: Sampler) -> None:
        self.pass_number = number
        self.settings = settings
        self.edges_per_report = COORDINATES_PER_REPORT / (
            (settings.number_negatives + 2) * (settings.dimension + 8)
        )
        batch_size = min(EDGES_PER_NODE * len(self.rows), self.edges_per_report)
        self.batches = math.ceil(len(self.edges) / max(batch_size, 1))
        self.sampler: dict[str, object] = {}  # Frees the last pass's arrays first.
        self.sampler = {
            "starts": arrays.upload(sampler.graph.starts, np.int64),
            "targets": arrays.upload(sampler.graph.targets),
            "wanted_counts": arrays.upload(sampler.records[:, WANTED]),
            "table": None if sampler.uniform else arrays.upload(sampler.table),
            "lightest_first": arrays.upload(sampler.lightest_first),
            "cumulative": arrays.upload(sampler.cumulative),
            "drawable_count": len(sampler.lightest_first),
        }
        self.hub_numbers = arrays.upload(self._hub_numbers(sampler))

    def _hub_numbers(self, sampler: Sampler) -> np.ndarray:
        """Return each node's index among the hubs, or -1 if it is not a hub."""
        shares = np.diff(sampler.cumulative, prepend=0) / sampler.cumulative[-1]
        updates = self.degrees.astype(np.float64)
        updates[sampler.lightest_first] += shares * self.settings.number_negatives * len(self.edges)
        busy = np.flatnonzero(updates >= LEAST_HUB_UPDATES * self.batches)
        hubs = busy[np.argsort(-updates[busy])[:MOST_HUBS]]
        numbers = np.full(len(updates), -1, np.int32)
        numbers[hubs] = np.arange(len(hubs))
        return numbers

    def train(self, epoch: int) -> Iterator[Report]:
        key = stream_key(self.settings.seed, self.pass_number, epoch)
        unreported = 0
        for batch in range(self.batches):
            # A batch takes every n-th edge, which spreads out a node's edges in a sorted file.
            edges = range(batch, len(self.edges), self.batches)
            # The batch uses the mean of the rates that the CPU would use in this part of the epoch.
            middle = (batch + 0.5) / self.batches + 0.5 / len(self.edges)
            self._train_batch(edges, key, self.settings.learning_rate(epoch + middle))
            unreported += len(edges)
            if unreported >= self.edges_per_report / 2 or batch == self.batches - 1:
                objective, updates, pullbacks = self.totals.get()
                self.totals.clear()
                yield Report(unreported, objective, int(updates), int(pullbacks))
                unreported = 0

    def _train_batch(self, edges: range, key: np.uint64, rate: float) -> None:
        """Launch the kernel that sums the moves of `edges`, and then the one that applies them."""
        settings = self.settings
        rule = make_rule(self.settings)
        common_arguments = {
            "points": self.rows,
            "node_count": len(self.rows),
            "dimension": settings.dimension,
            "width": self.rows.shape[1],
            "sums": self.sums,
            "sums_width": self.sums.shape[1],
            "hub_numbers": self.hub_numbers,
            "least_room": LEAST_ROOM,
            "rate": rate,
            "totals": self.totals,
        }
        slots = settings.number_negatives + 1
        warps = BLOCK // WARP if 4 * slots * BLOCK // WARP <= USUAL_SHARED_BYTES // 2 else 1
        self.kernels.sum_moves(
            min(blocks_for(len(edges), warps), BLOCKS_PER_PROCESSOR * self.gpu.processors),
            warps * WARP,
            4 * slots * warps,
            edges=self.edges,
            first_edge=edges.start,
            edge_count=edges.stop,
            edge_stride=edges.step,
            key=key,
            slots=slots,
            **self.sampler,
            **common_arguments,
        )
        self.kernels.move_points(
            blocks_for(len(self.rows) * macros(settings.dimension)["TEAM"]),
            frozen=self.frozen,
            max_step=rule.max_step,
            retraction=rule.retraction,
            boundary_norm=BOUNDARY_NORM,
            **common_arguments,
        )

    def points(self) -> np.ndarray:
        return self.rows.get(self.host_points)
