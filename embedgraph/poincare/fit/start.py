"""The first frames: balls nested in their parents', sized by their subtrees.

Seen from a deep node, another is near when |z - z'|^2 / y' is small. With nested balls and
y = radius^2, every node therefore starts with its ancestors about nearest.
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

SHELL = 0.52  # Children sit this far out in their parent's ball.
LEAST_LOG_RADIUS = -6.0  # About where the boundary is. Long paths share out what is left of it.
DEPTH_SLACK = 2.0  # Times its even share of that which one level may take.
UNDAMPED_PATH = 20  # Frames on a longer path from root to leaf take shorter steps.
RIM = 0.95 * np.pi  # Either way from the bottom. The top is the half-plane's infinity.


def first_frames(
    tree: Tree, dimension: int, seed: int, start: Start | None, on_the_rim: bool
) -> tuple[Points, Frames]:
    (width, lanes), count = row_shape(dimension), len(tree.parents)

    def parameter() -> Parameter:
        values, means = (aligned_zeros((count, width), dtype) for dtype in (np.float64, np.float32))
        return Parameter(values, means, np.zeros((count, 2)))

    rows, gradient = (aligned_zeros((count, width), np.float64) for _ in range(2))
    points, damping = (
        Points(rows, gradient, width, lanes),
        UNDAMPED_PATH / np.maximum(tree.depths + tree.heights, UNDAMPED_PATH),
    )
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
    _fit_depth(tree.parents, tree.heights, known, points.rows, frames.offset.values, frames.radii)
    if on_the_rim:
        frames.damping[:] = 0
        if start is None:
            _share_out_the_rim(tree, frames)
    frames.frozen[:] = known & (start is not None and start.frozen)
    place(points, frames)
    return points, frames


def _nest(tree: Tree, offset: np.ndarray, rng: np.random.Generator) -> None:
    children, across = tree.children.targets, offset.shape[1] - 1
    parents = tree.parents[children]
    weights = tree.sizes[children] ** (1.0 if across == 1 else 0.5)
    shares = weights / np.bincount(parents, weights)[parents]
    running = np.cumsum(shares)
    middles = running - shares / 2 - np.r_[0, running][tree.children.starts[parents]]
    if across == 1:  # Balls are intervals, side by side.
        offset[children, 1], radii = 2 * middles - 1, 0.8 * shares
    else:
        if across == 2:  # Random directions would collide on a circle.
            angles = 2 * np.pi * (middles + rng.random(len(offset))[parents])
            directions = np.column_stack([np.cos(angles), np.sin(angles)])
        else:
            directions = rng.standard_normal((len(children), across))
        offset[children, 1:] = directions * (SHELL / row_norms(directions))[:, None]
        radii = np.minimum(1 - SHELL, (1.5 if across == 2 else 0.5) * shares ** (1 / (across - 1)))
    offset[children, 0] = np.log(radii)
    if tree.children.degrees()[0] == 1:  # A single root is the origin.
        offset[1] = 0


def _share_out_the_rim(tree: Tree, frames: Frames) -> None:
    """Each subtree gets an arc by its size, and its top sits about as far in as the arc is long."""
    count, parents = len(tree.parents) - 1, tree.parents
    half_widths = RIM * tree.sizes / count
    angles = RIM * (2 * (np.arange(count + 1) - 1) / count - 1) + half_widths
    positions = np.r_[0.0, np.tan(angles[1:] / 2)]
    stretch = (1 + positions**2) / 2  # Of the half-plane's edge against the rim.
    radii = np.r_[1.0, (half_widths * stretch)[1:]]
    heights = stretch * np.maximum(tree.sizes / count, 2 * np.exp(-SOFT_RADIUS))
    frames.offset.values[:, 0] = np.log(radii / radii[parents])
    frames.offset.values[:, 1] = (positions - positions[parents]) / radii[parents]
    frames.own.values[1:, 0] = np.log(heights / radii**2)[1:]


@kernel
def _fit_depth(
    parents: np.ndarray,
    heights: np.ndarray,
    known: np.ndarray,
    rows: np.ndarray,
    offset: np.ndarray,
    radii: np.ndarray,
) -> None:
    """Give known points the frames that hold them in place; keep the rest off the boundary."""
    for node in range(1, len(parents)):
        parent = parents[node]
        if known[node]:
            offset[node, 0] = np.log(np.sqrt(rows[node, 0]) / radii[parent])
        else:
            left = min(LEAST_LOG_RADIUS - np.log(radii[parent]), -0.01)
            offset[node, 0] = max(
                offset[node, 0], min(DEPTH_SLACK / (1 + heights[node]), 1.0) * left
            )
        radii[node] = radii[parent] * np.exp(offset[node, 0])
        for axis in range(1, rows.shape[1]):
            if known[node]:
                offset[node, axis] = (rows[node, axis] - rows[parent, axis]) / radii[parent]
            else:
                offset[node, axis] *= min(2 * (1 - radii[node] / radii[parent]), 1.0)
                rows[node, axis] = rows[parent, axis] + radii[parent] * offset[node, axis]
