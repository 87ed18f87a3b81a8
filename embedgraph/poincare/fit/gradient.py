"""The gradient of the fit's loss, in which each ancestor competes with the node's rivals.

Points are in the upper half-space: a row holds the height y in column 0, and then the position z.
Two points have spread = |z - z'|^2 + y^2 + y'^2, and cosh d = spread / (2 y y'). Column 0 of a
gradient is the derivative with respect to log y, which is called the *lift*.

A node's *rivals* are its nearest non-ancestors, and its *partners* are its RIVALS rivals followed
by its ancestors. Node 0 is a virtual root that only pads those lists.

A partner at distance d from the node scores cosh(d)^-s. The loss for one ancestor is log(1 + the
rivals' total score / the ancestor's score), divided by s and weighted. That loss has a bounded
slope, so an ancestor far behind the rivals would catch up slowly, and its weight is *boosted*.

The gradient takes two passes. First, each node computes its own gradient, and records the forces on
its partners. Then each thread collects the forces on its own range of nodes, in an order that does
not depend on the number of threads.
"""

import math
from typing import NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import inline, kernel, unsigned
from embedgraph.compute.simd import Vector, load, store
from embedgraph.poincare.fit.frames import Points, with_column_zero
from embedgraph.poincare.fit.rivals import GROUP, RIVALS, Partners, spreads_and_heights

# Beyond this distance from the origin, a penalty pushes a point inwards. `evaluate` counts a point
# as on the boundary from 12.2.
SOFT_RADIUS = 11.9
BOOST_ONSET = 0.5  # An ancestor is boosted below this share of the nearest rival's nearness.
NEARNESS, INVERSE_SPREAD, HEIGHT = range(3)  # Rows of the scratch table of a node's rivals.


class Loss(NamedTuple):
    """The parameters of the loss for one iteration."""

    squarings: int  # The exponent s of the scores is 2 ** squarings.
    most_boost: float  # The largest factor on the weight of an ancestor far behind the rivals.
    penalty: float  # The greatest slope of the penalty beyond SOFT_RADIUS.
    mean_ancestors: float  # The mean number of ancestors of a node.


class Forces(NamedTuple):
    """The terms of the gradient, as float32 arrays with one value per entry of `Partners.ids`."""

    pulls: np.ndarray  # The pair adds pull * (z - z') to the gradient of either end's position z.
    lifts: np.ndarray  # The pair's derivative with respect to the partner's log y.


@inline
def _nearness(points: Points, node: int, ids: np.ndarray, at: int) -> tuple[Vector, Vector, Vector]:
    """Return the nearness, 1 / spread and height of the GROUP partners from `ids[at]` on.

    Nearness is 1 / cosh d, times a factor that depends only on the node. It is 0 for padding.
    """
    spreads, heights = spreads_and_heights(points, node, ids, at)
    inverse_spreads = 1.0 / spreads
    return (
        simd.where(load(ids, at, GROUP) == 0, 0.0, heights * inverse_spreads),
        inverse_spreads,
        heights,
    )


@inline
def _scores(relative_nearness: Vector, loss: Loss) -> Vector:
    """Raise nearness, given relative to the nearest rival's, to the power s."""
    scores = simd.minimum(simd.maximum(relative_nearness, 1e-4), 1e4)  # Avoids subnormals.
    for _ in range(loss.squarings):
        scores *= scores
    return scores


@inline
def _record_forces(
    forces: Forces, at: int, weights: Vector, inverse_spreads: Vector, heights: Vector
) -> Vector:
    """Write the forces of GROUP partners from index `at`, and return their pulls.

    The forces are `weights` times the gradient of log cosh d.
    """
    pulls = 2.0 * weights * inverse_spreads
    pulls = simd.where(weights * weights < 1e-20, 0.0, pulls)
    store(forces.pulls, at, simd.convert(pulls, np.float32))
    store(forces.lifts, at, simd.convert(pulls * heights * heights - weights, np.float32))
    return pulls


@inline
def _fill_forces(
    points: Points, partners: Partners, forces: Forces, loss: Loss, node: int, scratch: np.ndarray
) -> float:
    """Write the forces on all of one node's partners, and return the sum of their pulls."""
    first = partners.starts[node]
    end = partners.starts[node + 1]
    ids = partners.ids
    for at in range(0, RIVALS, GROUP):
        nearness, inverse_spreads, heights = _nearness(points, node, ids, first + at)
        store(scratch, (NEARNESS, at), nearness)
        store(scratch, (INVERSE_SPREAD, at), inverse_spreads)
        store(scratch, (HEIGHT, at), heights)
    nearest = simd.greatest(load(scratch, NEARNESS, RIVALS)) + 1e-100
    # From here on, the first row of `scratch` holds the rivals' scores.
    store(scratch, NEARNESS, _scores(load(scratch, NEARNESS, RIVALS) * (1 / nearest), loss))
    rivals_score = simd.total(load(scratch, NEARNESS, RIVALS))
    # Mean rank weighs all pairs equally, which is the first term, and MAP all nodes, which is the
    # second. Each term is about 2 for a typical node.
    weight = 2 + 2 * loss.mean_ancestors / max(partners.ancestor_counts[node], 1)
    ancestor_weights = pulls = simd.splat(0.0, GROUP)
    for at in range(first + RIVALS, end, GROUP):
        nearness, inverse_spreads, heights = _nearness(points, node, ids, at)
        boost = simd.minimum(simd.maximum(BOOST_ONSET * nearest / nearness, 1.0), loss.most_boost)
        chance_lost = rivals_score / (_scores(nearness * (1 / nearest), loss) + rivals_score)
        weights = simd.where(nearness > 0, weight * boost * chance_lost, 0.0)
        ancestor_weights += weights
        pulls += _record_forces(forces, at, weights, inverse_spreads, heights)
    for at in range(0, RIVALS, GROUP):
        weights = (
            -simd.total(ancestor_weights) / rivals_score * load(scratch, (NEARNESS, at), GROUP)
        )
        inverse_spreads = load(scratch, (INVERSE_SPREAD, at), GROUP)
        heights = load(scratch, (HEIGHT, at), GROUP)
        pulls += _record_forces(forces, first + at, weights, inverse_spreads, heights)
    return simd.total(pulls)


@kernel
def own_gradients(
    points: Points,
    partners: Partners,
    forces: Forces,
    loss: Loss,
    start: int,
    stop: int,
    scratch: np.ndarray,
) -> None:
    """Start the gradient of the nodes from `start` to `stop` with their own terms of the loss.

    Overwrites their rows of `points.gradient`, which include the boundary penalty, and their
    partners' entries in `forces`. `scratch` is (3, RIVALS), and is overwritten too.
    """
    rows = simd.with_width(points.rows, points.width)
    lanes = points.lanes
    ids = partners.ids
    for node in range(start, stop):
        first = partners.starts[node]
        end = partners.starts[node + 1]
        height = rows[node, 0]
        for at in range(end, min(end + RIVALS, len(ids))):
            simd.prefetch(rows, ids[unsigned(at)])
            simd.prefetch(rows, (ids[unsigned(at)], lanes - 1))
        pulls = _fill_forces(points, partners, forces, loss, node, scratch)
        squares = simd.splat(0.0, GROUP)
        for column in range(0, points.width, lanes):
            x = load(rows, (node, column), lanes)
            squares = simd.add_products(squares, x, x)
        # This is the spread to the ball's origin. Far out, log(spread / height) is the distance.
        spread = 1.0 + simd.total(squares)
        penalty = 0.0
        if spread > height * math.exp(SOFT_RADIUS):
            penalty = loss.penalty * min(math.log(spread / height) - SOFT_RADIUS, 1.0)
        # Each partner also adds -weight here, but the ancestors' and the rivals' weights cancel.
        lift = (pulls + 2 * penalty / spread) * height * height - penalty
        for column in range(0, points.width, lanes):
            x = load(rows, (node, column), lanes)
            slope = 2 * penalty / spread * x
            for at in range(unsigned(first), unsigned(end)):
                slope += forces.pulls[at] * (x - load(rows, (ids[at], column), lanes))
            store(points.gradient, (node, column), with_column_zero(slope, column, lift, lanes))


@kernel
def collect_forces(
    points: Points, partners: Partners, forces: Forces, start: int, stop: int
) -> None:
    """Add to `points.gradient` the forces that act on the nodes from `start` to `stop`.

    Every node's partners are scanned, but only rows in that range are written, so threads with
    different ranges need no locks.
    """
    rows = simd.with_width(points.rows, points.width)
    gradient = simd.with_width(points.gradient, points.width)
    ids = partners.ids
    lanes = points.lanes
    for node in range(1, len(rows)):
        end = partners.starts[node + 1]
        for first in range(partners.starts[node], end, 32):
            # The ids are unsigned, so one comparison tests both ends of the range.
            hits = simd.bits(simd.load_first(ids, first, end - first, 32) - start < stop - start)
            while hits:
                at = unsigned(first + simd.lowest_bit(hits))
                hits &= hits - 1
                other = ids[at]
                pull = forces.pulls[at]
                lift = forces.lifts[at]
                for column in range(0, points.width, lanes):
                    apart = load(rows, (other, column), lanes) - load(rows, (node, column), lanes)
                    force = with_column_zero(pull * apart, column, lift, lanes)
                    store(gradient, (other, column), load(gradient, (other, column), lanes) + force)
