"""The geodesic and retraction updates of points in the ball, and the pullback from its boundary.

The room of a point p is 1 - |p|^2, which falls to 0 at the boundary.
"""

from typing import NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.constant import Constant, holds_constants
from embedgraph.compute.jit import inline
from embedgraph.compute.simd import Vector, load, maximum, minimum, store
from embedgraph.geometry import BOUNDARY_NORM, LEAST_ROOM
from embedgraph.poincare.rows import SUM_LANES
from embedgraph.poincare.settings import PoincareSettings

PADE_LIMIT = 2.0  # The longest step for which the Padé approximant of tanh is accurate.
# Past this, 1 - tanh(step / 2) is too small for float64 to place the end of the step.
LONGEST_GEODESIC_STEP = 16.0


@holds_constants
class Rule(NamedTuple):
    """The choice between the two update rules, with the limits on a step."""

    max_step: float
    # The Möbius sum's divisor is never less than this in exact arithmetic. It is enforced because
    # another thread may be writing to a row while it is read.
    least_divisor: float
    retraction: Constant  # If true, a step is a straight line in the ball and not a geodesic.
    halvings: Constant  # How many times a step is halved to bring it within PADE_LIMIT.


def make_rule(settings: PoincareSettings) -> Rule:
    """Return the update rule for these settings and the longest step that they can cause."""
    # The probabilities sum to 1, so no step exceeds twice the rate.
    longest = min(float(settings.max_step_size), 2.0 * max(settings.start_lr, settings.end_lr))
    if settings.retraction_updates:
        return Rule(longest, 0.0, Constant(True), Constant(0))
    longest = min(longest, LONGEST_GEODESIC_STEP)
    halvings = Constant(0 if longest <= PADE_LIMIT else 3)
    return Rule(longest, float(1 - np.tanh(longest / 2)) ** 2, Constant(False), halvings)


@inline
def _tanh_of_half(step: Vector, halvings: int) -> tuple[Vector, Vector]:
    """Return the numerator and denominator of tanh(step / 2).

    The Padé approximant is good to 2e-14 up to `PADE_LIMIT`. A longer step is halved first, and the
    result is doubled back with the formula for tanh(2x).
    """
    if halvings:
        step *= 0.5**halvings
    q = step * step
    fourth = q * q  # Estrin's scheme shortens the chains of dependent operations.
    numerator = step * (1 / 2 + q * (1 / 60) + fourth * (1 / 9360 + q * (1 / 7207200)))
    denominator = (
        1.0 + q * (7 / 60) + fourth * (1 / 624 + q * (1 / 205920) + fourth * (1 / 518918400))
    )
    for _ in range(halvings):
        numerator, denominator = (
            2.0 * numerator * denominator,
            numerator * numerator + denominator * denominator,
        )
    return numerator, denominator


@inline
def move(rule: Rule, step: Vector, outward: Vector, room: Vector) -> tuple[Vector, Vector, Vector]:
    """Compute the update that takes a point p a signed distance `step` along a unit heading h.

    Each SIMD lane is a different point. `outward` is the dot product of p and h, and `room` is that
    of p. Returns (grow, along, margin): the new point is p + grow * p + along * h, and `margin` is
    an approximate lower bound on its room.
    """
    step = minimum(maximum(step, -rule.max_step), rule.max_step)
    if rule.retraction:
        along = 0.5 * room * step
        return 0.0 * room, along, minimum(room, room - along * (2.0 * outward + along))
    # The geodesic step is the Möbius sum of p and tanh(step / 2) h.
    numerator, denominator = _tanh_of_half(step, rule.halvings)
    square = numerator * numerator
    product = numerator * denominator
    divisor = denominator * denominator + product * (2.0 * outward) + square * (1.0 - room)
    scale = room / maximum(divisor, rule.least_divisor)
    # A step divides the room by at most exp(step), which is under 8 up to PADE_LIMIT.
    return scale * square, scale * product, room * (0.0 if rule.halvings else 0.125)


@inline
def room_of(points: np.ndarray, node: int, lanes: int) -> float:
    """Return 1 - |p|^2 for a node's row p."""
    squares = simd.splat(0.0, SUM_LANES)
    for column in range(0, points.shape[1], lanes):
        chunk = load(points, (node, column), lanes)
        squares = simd.add_products(squares, chunk, chunk)
    return 1.0 - simd.total(squares)


@inline
def confine_row(points: np.ndarray, node: int, rule: Rule, lanes: int) -> int:
    """Scale a row down in place if its room is under `LEAST_ROOM`.

    Returns 1 if the point had left the ball, and otherwise 0.
    """
    room = room_of(points, node, lanes)
    if room >= LEAST_ROOM:
        return 0
    square = BOUNDARY_NORM**2 if rule.retraction and room <= 0 else 1.0 - 2.0 * LEAST_ROOM
    scale = np.sqrt(square / (1.0 - room))
    for column in range(0, points.shape[1], lanes):
        store(points, (node, column), scale * load(points, (node, column), lanes))
    return int(room <= 0)
