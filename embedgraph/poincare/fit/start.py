"""The initial frames of the fit: balls nested in their parents', and sized by their subtrees.

Seen from a deep node, another node is near when |z - z'|^2 / y' is small. With nested balls and
y = radius^2, every node therefore starts with its ancestors roughly nearest to it.
"""

import numpy as np

from embedgraph.compute.jit import kernel
from embedgraph.compute.memory import aligned_zeros
from embedgraph.geometry import row_norms
from embedgraph.poincare.fit.frames import Frames, Parameter, Points, place
from embedgraph.poincare.fit.gradient import SOFT_RADIUS
from embedgraph.poincare.fit.half_space import from_ball
from embedgraph.poincare.fit.tree import Tree
from embedgraph.poincare.rows import row_shape
from embedgraph.start import Start

CHILD_DISTANCE = 0.52  # The distance from a parent's centre to a child's, in parent radii.
# A frame with this log radius puts its point about at the boundary, so the frames on a path from
# root to leaf must not shrink further.
LEAST_LOG_RADIUS = -6.0
# One level may use up to this multiple of an even share of the remaining log radius.
DEPTH_SLACK = 2.0
UNDAMPED_PATH = 20  # Frames on a longer path from root to leaf take shorter steps.
# The arcs cover this angle on either side of the bottom of the boundary circle. They avoid the top,
# which is the half-plane's point at infinity.
HALF_ARC = 0.95 * np.pi


def initial_frames(
    tree: Tree, dimension: int, seed: int, start: Start | None, fixed_arcs: bool
) -> tuple[Points, Frames]:
    """Return the initial points and frames. Nodes in `start` begin at their given points."""
    width, lanes = row_shape(dimension)
    count = len(tree.parents)

    def parameter() -> Parameter:
        values, means = (aligned_zeros((count, width), dtype) for dtype in (np.float64, np.float32))
        return Parameter(values, means, np.zeros((count, 2)))

    rows, gradient = (aligned_zeros((count, width), np.float64) for _ in range(2))
    points = Points(rows, gradient, width, lanes)
    damping = UNDAMPED_PATH / np.maximum(tree.depths + tree.levels_below, UNDAMPED_PATH)
    frames = Frames(
        tree.parents, np.ones(count), parameter(), parameter(), damping, np.zeros(count, bool)
    )
    points.rows[0, 0] = 1.0
    offset = frames.offset.values[:, :dimension]
    _nest(tree, offset, np.random.default_rng(seed))
    known = np.zeros(count, bool)
    if start is not None:
        known[nodes := tree.numbers[start.nodes]] = True
        points.rows[nodes, :dimension] = from_ball(start.points)
    _adjust_frames(
        tree.parents, tree.levels_below, known, points.rows, frames.offset.values, frames.radii
    )
    if fixed_arcs:
        frames.damping[:] = 0
        if start is None:
            _assign_arcs(tree, frames)
    frames.frozen[:] = known & (start is not None and start.frozen)
    place(points, frames)
    return points, frames


def _nest(tree: Tree, offset: np.ndarray, rng: np.random.Generator) -> None:
    """Overwrite the (nodes, dimension) `offset` so that each frame lies inside its parent's.

    A child with a larger subtree gets a larger frame.
    """
    children = tree.children.targets
    position_axes = offset.shape[1] - 1
    parents = tree.parents[children]
    weights = tree.sizes[children] ** (1.0 if position_axes == 1 else 0.5)
    shares = weights / np.bincount(parents, weights)[parents]
    running = np.cumsum(shares)
    middles = running - shares / 2 - np.r_[0, running][tree.children.starts[parents]]
    if position_axes == 1:  # On a line, the balls are intervals that lie side by side.
        offset[children, 1] = 2 * middles - 1
        radii = 0.8 * shares
    else:
        if position_axes == 2:  # Random directions would collide on a circle.
            angles = 2 * np.pi * (middles + rng.random(len(offset))[parents])
            directions = np.column_stack([np.cos(angles), np.sin(angles)])
        else:
            directions = rng.standard_normal((len(children), position_axes))
        offset[children, 1:] = directions * (CHILD_DISTANCE / row_norms(directions))[:, None]
        radii = np.minimum(
            1 - CHILD_DISTANCE,
            (1.5 if position_axes == 2 else 0.5) * shares ** (1 / (position_axes - 1)),
        )
    offset[children, 0] = np.log(radii)
    if tree.children.degrees()[0] == 1:  # A single root is placed at the origin of the ball.
        offset[1] = 0


def _assign_arcs(tree: Tree, frames: Frames) -> None:
    """Overwrite the frames so that each subtree has an arc of the circle, in proportion to size.

    A subtree's root is placed about as far inside the boundary as its arc is long.
    """
    count = len(tree.parents) - 1
    parents = tree.parents
    half_widths = HALF_ARC * tree.sizes / count
    angles = HALF_ARC * (2 * (np.arange(count + 1) - 1) / count - 1) + half_widths
    positions = np.r_[0.0, np.tan(angles[1:] / 2)]
    stretch = (1 + positions**2) / 2  # Length along the half-plane's edge per unit of angle.
    radii = np.r_[1.0, (half_widths * stretch)[1:]]
    heights = stretch * np.maximum(tree.sizes / count, 2 * np.exp(-SOFT_RADIUS))
    frames.offset.values[:, 0] = np.log(radii / radii[parents])
    frames.offset.values[:, 1] = (positions - positions[parents]) / radii[parents]
    frames.local.values[1:, 0] = np.log(heights / radii**2)[1:]


@kernel
def _adjust_frames(
    parents: np.ndarray,
    levels_below: np.ndarray,
    known: np.ndarray,
    rows: np.ndarray,
    offset: np.ndarray,
    radii: np.ndarray,
) -> None:
    """Fit frames to the `known` points, and keep the other points away from the boundary.

    A known node gets the frame that puts its point where `rows` already has it. Any other frame is
    enlarged if the levels below it would otherwise reach the boundary, and is moved inwards to fit
    in its parent's. Updates the (nodes, width) `offset` and the (nodes,) `radii` in place, and
    writes the positions of the other nodes into the (nodes, width) `rows`.
    """
    for node in range(1, len(parents)):
        parent = parents[node]
        if known[node]:
            offset[node, 0] = np.log(np.sqrt(rows[node, 0]) / radii[parent])
        else:
            remaining = min(LEAST_LOG_RADIUS - np.log(radii[parent]), -0.01)
            offset[node, 0] = max(
                offset[node, 0], min(DEPTH_SLACK / (1 + levels_below[node]), 1.0) * remaining
            )
        radii[node] = radii[parent] * np.exp(offset[node, 0])
        for axis in range(1, rows.shape[1]):
            if known[node]:
                offset[node, axis] = (rows[node, axis] - rows[parent, axis]) / radii[parent]
            else:
                offset[node, axis] *= min(2 * (1 - radii[node] / radii[parent]), 1.0)
                rows[node, axis] = rows[parent, axis] + radii[parent] * offset[node, axis]
