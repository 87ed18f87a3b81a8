"""The driver of the hierarchy fit: its iterations and their rate."""

from collections.abc import Callable, Iterator

import numpy as np

from embedgraph.compute.memory import require_memory
from embedgraph.compute.random import stream_key
from embedgraph.compute.threads import Workers, usable_cores
from embedgraph.errors import EmbedgraphError
from embedgraph.geometry import BOUNDARY_NORM, pull_back
from embedgraph.graph.hierarchy import Closure
from embedgraph.poincare.fit import frames, gradient, rivals
from embedgraph.poincare.fit.half_space import to_ball
from embedgraph.poincare.fit.schedule import schedule_for
from embedgraph.poincare.fit.start import first_frames
from embedgraph.poincare.fit.tree import spanning_tree
from embedgraph.poincare.settings import PoincareSettings
from embedgraph.start import Start

FIRST_SEARCHES = 8
BYTES_PER_COORDINATE, BYTES_PER_NODE, BYTES_PER_PAIR = 56, 500, 48
NODES_PER_THREAD = 2000  # With fewer, handing out the work takes longer than doing it.


class HierarchyFit:
    def __init__(
        self, closed: Closure, settings: PoincareSettings, start: Start | None = None
    ) -> None:
        count, pairs = closed.ancestors.node_count, len(closed.ancestors.targets)
        require_memory(
            count * (BYTES_PER_COORDINATE * settings.dimension + BYTES_PER_NODE)
            + pairs * BYTES_PER_PAIR,
            f"fitting {count:,} nodes in {settings.dimension} dimensions",
            "lower the dimension",
        )
        self.settings, self.start, self.mean_ancestors = settings, start, pairs / count
        self.ancestors = closed.ancestors
        self.iterations = settings.iteration_count(count)
        self.schedule = schedule_for(
            count, settings.dimension, start is not None and not start.frozen
        )
        self.tree = spanning_tree(closed)
        self.partners = rivals.make_partners(self.tree, closed.ancestors)
        self.forces = gradient.Forces(*np.zeros((2, len(self.partners.ids)), np.float32))
        self.points, self.frames = first_frames(
            self.tree, settings.dimension, settings.seed, start, self.schedule.on_the_rim
        )

    def vectors(self) -> np.ndarray:
        """The points as they are now, in the ball and off its boundary."""
        points = to_ball(self.points.rows[self.tree.numbers, : self.settings.dimension])
        if not np.isfinite(points).all():
            raise EmbedgraphError("the hierarchy fit diverged; train this graph by SGD instead")
        inside = BOUNDARY_NORM - 1e-12
        pull_back(points, inside, inside)
        if self.start is not None and self.start.frozen:
            points[self.start.nodes] = self.start.points
        return points

    def run(self) -> Iterator[int]:
        """Fit, yielding the number of iterations done after each."""
        count = len(self.tree.parents)
        most = max(count * self.points.width // (12 * NODES_PER_THREAD), 1)
        with Workers(min(self.settings.threads or usable_cores(), most)) as workers:

            def over_nodes(task: Callable[[int, int], object], pieces: int = 4) -> None:
                parts = workers.slices(count - 1, -(-count // (pieces * workers.count)))
                workers.run(lambda part: task(part.start + 1, part.stop + 1), parts)

            for search in range(FIRST_SEARCHES):
                self._find_rivals(over_nodes, 0, search)
            for done in range(1, self.iterations + 1):
                self._find_rivals(over_nodes, done, 0)
                loss = self.schedule.loss(done, self.iterations, self.mean_ancestors)
                self._step(over_nodes, self.schedule.pace(done, self.iterations), loss)
                yield done

    def _find_rivals(self, over_nodes: Callable[..., None], *labels: int) -> None:
        key = stream_key(self.settings.seed, *labels)

        def search(start: int, stop: int) -> None:
            scratch = np.zeros((3, rivals.PROPOSALS), np.uint32), np.zeros((2, rivals.RIVALS))
            rivals.find_rivals(
                self.points, self.partners, self.tree.children, key, start, stop, *scratch
            )

        over_nodes(search)
        over_nodes(lambda start, stop: rivals.take_snapshot(self.partners, start, stop), 1)

    def _step(
        self, over_nodes: Callable[..., None], pace: frames.Pace, loss: gradient.Loss
    ) -> None:
        points, partners, forces = self.points, self.partners, self.forces

        def own(start: int, stop: int) -> None:
            held = np.zeros((3, rivals.RIVALS))
            gradient.own_gradients(points, partners, forces, loss, start, stop, held)

        def collect(start: int, stop: int) -> None:
            gradient.collect_forces(points, partners, forces, start, stop)
            frames.move_points(points, self.frames, pace, start, stop)

        over_nodes(own)
        over_nodes(collect, 1)  # Each piece reads all the partners, so there are few.
        frames.sum_subtrees(points, self.frames)
        over_nodes(
            lambda start, stop: frames.move_frames(points, self.frames, pace, start, stop), 1
        )
        frames.place(points, self.frames)
