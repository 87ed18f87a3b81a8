"""The two update rules, for a vector of points at once, and the way back from the boundary."""

from typing import NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.constant import Constant, holds_constants
from embedgraph.compute.jit import inline
from embedgraph.compute.simd import Vector, load, maximum, minimum, store
from embedgraph.geometry import BOUNDARY_NORM, LEAST_ROOM
from embedgraph.poincare.rows import SUM_LANES
from embedgraph.poincare.settings import PoincareSettings

PADE_REACH = 2.0
# Past this, 1 - tanh(step / 2) is too small for float64 to place the end of the step.
LONGEST_GEODESIC_STEP = 16.0


@holds_constants
class Rule(NamedTuple):
    max_step: float
    least_divisor: float  # The Möbius sum's true bound, which a torn read could break.
    retraction: Constant
    halvings: Constant  # Times that a step is halved to bring it within PADE_REACH.


def make_rule(settings: PoincareSettings) -> Rule:
    # The probabilities sum to 1, so no step exceeds twice the rate.
    longest = min(float(settings.max_step_size), 2.0 * max(settings.start_lr, settings.end_lr))
    if settings.retraction_updates:
        return Rule(longest, 0.0, Constant(True), Constant(0))
    longest = min(longest, LONGEST_GEODESIC_STEP)
    halvings = Constant(0 if longest <= PADE_REACH else 3)
    return Rule(longest, float(1 - np.tanh(longest / 2)) ** 2, Constant(False), halvings)


@inline
def _tanh_of_half(step: Vector, halvings: int) -> tuple[Vector, Vector]:
    """tanh(step / 2) as a fraction, by a Padé approximant good to 2e-14 within its reach."""
    if halvings:
        step *= 0.5**halvings
    q = step * step
    fourth = q * q  # Estrin's scheme: these chains are bound by latency.
    over = step * (1 / 2 + q * (1 / 60) + fourth * (1 / 9360 + q * (1 / 7207200)))
    under = 1.0 + q * (7 / 60) + fourth * (1 / 624 + q * (1 / 205920) + fourth * (1 / 518918400))
    for _ in range(halvings):
        over, under = 2.0 * over * under, over * over + under * under
    return over, under


@inline
def move(rule: Rule, step: Vector, outward: Vector, room: Vector) -> tuple[Vector, Vector, Vector]:
    """Take a point p a signed `step` along a unit heading h, where `outward` is p . h.

    Returns (grow, along, margin), for the new point p + grow p + along h. The new point's room is
    at least about `margin`.
    """
    step = minimum(maximum(step, -rule.max_step), rule.max_step)
    if rule.retraction:
        along = 0.5 * room * step
        return 0.0 * room, along, minimum(room, room - along * (2.0 * outward + along))
    over, under = _tanh_of_half(step, rule.halvings)  # The Möbius sum of p and tanh(step / 2) h.
    square, product = over * over, over * under
    divisor = under * under + product * (2.0 * outward) + square * (1.0 - room)
    scale = room / maximum(divisor, rule.least_divisor)
    # A step divides the room by at most exp(step), which is under 8 within the Padé reach.
    return scale * square, scale * product, room * (0.0 if rule.halvings else 0.125)


@inline
def room_of(points: np.ndarray, node: int, lanes: int) -> float:
    squares = simd.splat(0.0, SUM_LANES)
    for column in range(0, points.shape[1], lanes):
        chunk = load(points, (node, column), lanes)
        squares = simd.add_products(squares, chunk, chunk)
    return 1.0 - simd.total(squares)


@inline
def confine_row(points: np.ndarray, node: int, rule: Rule, lanes: int) -> int:
    """Put a row back inside the ball if need be. Returns 1 if it had left."""
    room = room_of(points, node, lanes)
    if room >= LEAST_ROOM:
        return 0
    square = BOUNDARY_NORM**2 if rule.retraction and room <= 0 else 1.0 - 2.0 * LEAST_ROOM
    scale = np.sqrt(square / (1.0 - room))
    for column in range(0, points.shape[1], lanes):
        store(points, (node, column), scale * load(points, (node, column), lanes))
    return int(room <= 0)
