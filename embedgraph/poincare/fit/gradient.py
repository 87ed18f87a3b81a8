"""The loss: each ancestor competes in a softmax with the node's rivals.

Each node first works out its own gradient and the forces on its partners. Then each thread collects
the forces on its own nodes, in one order whatever the threads.
"""

import math
from typing import NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import inline, kernel, unsigned
from embedgraph.compute.simd import Vector, load, store
from embedgraph.poincare.fit.frames import Points, with_first
from embedgraph.poincare.fit.rivals import GROUP, RIVALS, Partners, spreads_and_heights

SOFT_RADIUS = 11.9  # From here a penalty pushes in. `evaluate` sees the boundary at 12.2.
BOOST_ONSET = 0.5
NEARNESS, OVER_SPREAD, HEIGHT = range(3)  # Rows of the scratch table of a node's rivals.


class Loss(NamedTuple):
    squarings: int  # A point's score is cosh(d) ** -(2 ** squarings).
    most_boost: float  # An ancestor far behind the rivals weighs up to this much more.
    penalty: float
    mean_ancestors: float


class Forces(NamedTuple):
    """float32, for each partner: its share of the node's gradient, and its own for log y."""

    pulls: np.ndarray
    lifts: np.ndarray


@inline
def _nearness(points: Points, node: int, ids: np.ndarray, at: int) -> tuple[Vector, Vector, Vector]:
    """1 / cosh d up to a factor, or 0 for padding; then 1 / spread, and the heights."""
    spreads, heights = spreads_and_heights(points, node, ids, at)
    over_spreads = 1.0 / spreads
    return simd.where(load(ids, at, GROUP) == 0, 0.0, heights * over_spreads), over_spreads, heights


@inline
def _scores(relative_nearness: Vector, loss: Loss) -> Vector:
    scores = simd.minimum(simd.maximum(relative_nearness, 1e-4), 1e4)  # Clear of subnormals.
    for _ in range(loss.squarings):
        scores *= scores
    return scores


@inline
def _note(
    forces: Forces, at: int, weights: Vector, over_spreads: Vector, heights: Vector
) -> Vector:
    """Record `weights` times the gradient of log cosh d. Returns the pulls."""
    pulls = 2.0 * weights * over_spreads
    pulls = simd.where(weights * weights < 1e-20, 0.0, pulls)
    store(forces.pulls, at, simd.convert(pulls, np.float32))
    store(forces.lifts, at, simd.convert(pulls * heights * heights - weights, np.float32))
    return pulls


@inline
def _fill_forces(
    points: Points, partners: Partners, forces: Forces, loss: Loss, node: int, held: np.ndarray
) -> float:
    """Returns the sum of the node's pulls."""
    first, end, ids = partners.starts[node], partners.starts[node + 1], partners.ids
    for at in range(0, RIVALS, GROUP):
        nearness, over_spreads, heights = _nearness(points, node, ids, first + at)
        store(held, (NEARNESS, at), nearness)
        store(held, (OVER_SPREAD, at), over_spreads)
        store(held, (HEIGHT, at), heights)
    nearest = simd.greatest(load(held, NEARNESS, RIVALS)) + 1e-100
    store(held, NEARNESS, _scores(load(held, NEARNESS, RIVALS) * (1 / nearest), loss))
    rivalry = simd.total(load(held, NEARNESS, RIVALS))
    # Mean rank counts pairs and MAP counts nodes, so the weight is half of each.
    weight = 2 + 2 * loss.mean_ancestors / max(partners.ancestor_counts[node], 1)
    losing = pulls = simd.splat(0.0, GROUP)
    for at in range(first + RIVALS, end, GROUP):
        nearness, over_spreads, heights = _nearness(points, node, ids, at)
        boost = simd.minimum(simd.maximum(BOOST_ONSET * nearest / nearness, 1.0), loss.most_boost)
        chance_lost = rivalry / (_scores(nearness * (1 / nearest), loss) + rivalry)
        weights = simd.where(nearness > 0, weight * boost * chance_lost, 0.0)
        losing += weights
        pulls += _note(forces, at, weights, over_spreads, heights)
    for at in range(0, RIVALS, GROUP):
        weights = -simd.total(losing) / rivalry * load(held, (NEARNESS, at), GROUP)
        over_spreads, heights = (
            load(held, (OVER_SPREAD, at), GROUP),
            load(held, (HEIGHT, at), GROUP),
        )
        pulls += _note(forces, first + at, weights, over_spreads, heights)
    return simd.total(pulls)


@kernel
def own_gradients(
    points: Points,
    partners: Partners,
    forces: Forces,
    loss: Loss,
    start: int,
    stop: int,
    held: np.ndarray,
) -> None:
    """`held` is (3, RIVALS) of scratch."""
    rows, lanes, ids = simd.with_width(points.rows, points.width), points.lanes, partners.ids
    for node in range(start, stop):
        first, end, height = partners.starts[node], partners.starts[node + 1], rows[node, 0]
        for at in range(end, min(end + RIVALS, len(ids))):
            simd.prefetch(rows, ids[unsigned(at)])
            simd.prefetch(rows, (ids[unsigned(at)], lanes - 1))
        pulls = _fill_forces(points, partners, forces, loss, node, held)
        squares = simd.splat(0.0, GROUP)
        for column in range(0, points.width, lanes):
            x = load(rows, (node, column), lanes)
            squares = simd.add_products(squares, x, x)
        spread, penalty = 1.0 + simd.total(squares), 0.0  # From the origin.
        if spread > height * math.exp(SOFT_RADIUS):
            penalty = loss.penalty * min(math.log(spread / height) - SOFT_RADIUS, 1.0)
        # The weights of the ancestors and the rivals cancel.
        lift = (pulls + 2 * penalty / spread) * height * height - penalty
        for column in range(0, points.width, lanes):
            x = load(rows, (node, column), lanes)
            slope = 2 * penalty / spread * x
            for at in range(unsigned(first), unsigned(end)):
                slope += forces.pulls[at] * (x - load(rows, (ids[at], column), lanes))
            store(points.gradient, (node, column), with_first(slope, column, lift, lanes))


@kernel
def collect_forces(
    points: Points, partners: Partners, forces: Forces, start: int, stop: int
) -> None:
    """Add the forces that fall on the nodes from `start` to `stop`."""
    rows, gradient = (
        simd.with_width(points.rows, points.width),
        simd.with_width(points.gradient, points.width),
    )
    ids, lanes = partners.ids, points.lanes
    for node in range(1, len(rows)):
        end = partners.starts[node + 1]
        for first in range(partners.starts[node], end, 32):
            hits = simd.bits(simd.load_first(ids, first, end - first, 32) - start < stop - start)
            while hits:
                at = unsigned(first + simd.lowest_bit(hits))
                hits &= hits - 1
                other, pull, lift = ids[at], forces.pulls[at], forces.lifts[at]
                for column in range(0, points.width, lanes):
                    apart = load(rows, (other, column), lanes) - load(rows, (node, column), lanes)
                    force = with_first(pull * apart, column, lift, lanes)
                    store(gradient, (other, column), load(gradient, (other, column), lanes) + force)
