"""The driver of the hierarchy fit, which alternates searches for rivals with gradient steps."""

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
from embedgraph.poincare.fit.start import initial_frames
from embedgraph.poincare.fit.tree import spanning_tree
from embedgraph.poincare.settings import PoincareSettings
from embedgraph.start import Start

FIRST_SEARCHES = 8  # Searches for rivals before the first step, since the lists start empty.
BYTES_PER_COORDINATE = 56
BYTES_PER_NODE = 500
BYTES_PER_PAIR = 48
NODES_PER_THREAD = 2000  # With fewer, handing out the work takes longer than doing it.


class HierarchyFit:
    """Fits points so that each node is nearer to its ancestors than to any other node."""

    def __init__(
        self, closed: Closure, settings: PoincareSettings, start: Start | None = None
    ) -> None:
        count = closed.ancestors.node_count
        pairs = len(closed.ancestors.targets)
        require_memory(
            count * (BYTES_PER_COORDINATE * settings.dimension + BYTES_PER_NODE)
            + pairs * BYTES_PER_PAIR,
            f"fitting {count:,} nodes in {settings.dimension} dimensions",
            "lower the dimension",
        )
        self.settings = settings
        self.start = start
        self.mean_ancestors = pairs / count
        self.ancestors = closed.ancestors
        self.iterations = settings.iteration_count(count)
        self.schedule = schedule_for(
            count, settings.dimension, start is not None and not start.frozen
        )
        self.tree = spanning_tree(closed)
        self.partners = rivals.make_partners(self.tree, closed.ancestors)
        self.forces = gradient.Forces(*np.zeros((2, len(self.partners.ids)), np.float32))
        self.points, self.frames = initial_frames(
            self.tree, settings.dimension, settings.seed, start, self.schedule.fixed_arcs
        )

    def vectors(self) -> np.ndarray:
        """Return the current points in the ball, pulled back from its boundary if necessary."""
        points = to_ball(self.points.rows[self.tree.numbers, : self.settings.dimension])
        if not np.isfinite(points).all():
            raise EmbedgraphError("the hierarchy fit diverged; train this graph by SGD instead")
        inside = BOUNDARY_NORM - 1e-12
        pull_back(points, inside, inside)
        if self.start is not None and self.start.frozen:
            points[self.start.nodes] = self.start.points
        return points

    def run(self) -> Iterator[int]:
        """Run the fit, yielding the number of iterations done after each one."""
        count = len(self.tree.parents)
        most_threads = max(count * self.points.width // (12 * NODES_PER_THREAD), 1)
        with Workers(min(self.settings.threads or usable_cores(), most_threads)) as workers:

            def over_nodes(task: Callable[[int, int], object], pieces: int = 4) -> None:
                # Each thread gets about `pieces` ranges. Node 0, the virtual root, is skipped.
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
        """Improve every node's rivals once. `labels` select the random stream."""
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
        """Compute the gradient, take a step of Adam on the frames, and recompute the points."""
        points = self.points
        partners = self.partners
        forces = self.forces

        def own_gradients(start: int, stop: int) -> None:
            scratch = np.zeros((3, rivals.RIVALS))
            gradient.own_gradients(points, partners, forces, loss, start, stop, scratch)

        def collect(start: int, stop: int) -> None:
            gradient.collect_forces(points, partners, forces, start, stop)
            frames.move_points(points, self.frames, pace, start, stop)

        over_nodes(own_gradients)
        over_nodes(collect, 1)  # Each range scans all partners, so use one range per thread.
        frames.sum_subtrees(points, self.frames)
        over_nodes(
            lambda start, stop: frames.move_frames(points, self.frames, pace, start, stop), 1
        )
        frames.place(points, self.frames)
