"""The parameters of the fit: a frame for each node, and Adam's steps on them.

A frame is a Euclidean ball of positions. It is stored relative to its parent's frame, so one step
moves a whole subtree. Each node has two rows of parameters. `offset` places its frame in its
parent's, and `local` places its point in its own frame:

    radius = parent's radius * exp(offset[0])
    centre = parent's centre + parent's radius * offset[1:]
    y = radius^2 * exp(local[0])
    z = centre + radius * local[1:]

Nodes are numbered as in tree.py, so a parent always comes before its children.
"""

import math
from typing import NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.constant import Constant, holds_constants
from embedgraph.compute.jit import inline, kernel
from embedgraph.compute.simd import Vector, add_products, load, store
from embedgraph.poincare.rows import SUM_LANES

MEAN_RATE = 0.2  # Adam's 1 - beta1.
SQUARE_RATE = 0.02  # Adam's 1 - beta2.
ADAM_EPSILON = 1e-3


@holds_constants
class Points(NamedTuple):
    """The points in the half-space and their gradient, as padded (nodes, width) arrays."""

    rows: np.ndarray
    gradient: np.ndarray  # Column 0 is the derivative with respect to log y, not y.
    width: int
    lanes: Constant  # The width of one chunk of a row.


class Parameter(NamedTuple):
    """A (nodes, width) array of parameters, with Adam's state for it."""

    values: np.ndarray
    first_moments: np.ndarray  # (nodes, width), in float32.
    second_moments: np.ndarray  # (nodes, 2): one for column 0, and one for the other columns.


class Frames(NamedTuple):
    """Every node's frame, and the place of its point within that frame."""

    parents: np.ndarray
    radii: np.ndarray
    offset: Parameter
    local: Parameter
    damping: np.ndarray  # A factor on each frame's rate, because steps add up along a long path.
    frozen: np.ndarray  # A mask of the nodes whose point and frame must not move.


class Pace(NamedTuple):
    """Adam's learning rate and its factor on the second moment, with their bias corrections."""

    rate: float
    square_scale: float


@inline
def with_column_zero(chunk: Vector, column: int, value: float, lanes: int) -> Vector:
    """Return the chunk that begins at `column`, with column 0 of the row replaced by `value`."""
    return simd.where(simd.lane_numbers(np.float64, lanes) + column == 0, value, chunk)


@inline
def _position_dot(points: Points, left: np.ndarray, right: np.ndarray, node: int) -> float:
    """Return the dot product of a node's rows in two arrays, leaving out column 0."""
    sums = simd.splat(0.0, SUM_LANES)
    for column in range(0, points.width, points.lanes):
        chunk = with_column_zero(
            load(left, (node, column), points.lanes), column, 0.0, points.lanes
        )
        sums = add_products(sums, chunk, load(right, (node, column), points.lanes))
    return simd.total(sums)


@inline
def _adam_step(
    points: Points, parameter: Parameter, node: int, radius: float, unit: float, pace: Pace
) -> None:
    """Update a node's row of `parameter` and its moments by one Adam step on `points.gradient`.

    The step in position is measured in units of the frame's `radius`, so that large and small
    frames move alike. `unit` is the length of that radius in the parameter's own units.
    """
    lanes = points.lanes
    second_moments = parameter.second_moments[node]
    slope = points.gradient[node, 0]
    squared_length = radius**2 * _position_dot(points, points.gradient, points.gradient, node)
    second_moments[0] += SQUARE_RATE * (slope * slope - second_moments[0])
    second_moments[1] += SQUARE_RATE * (squared_length - second_moments[1])
    rates = pace.rate / (simd.sqrt(load(second_moments, 0, 2) * pace.square_scale) + ADAM_EPSILON)
    scalar_rate = simd.total(simd.where(simd.lane_numbers(np.float64, 2) == 0, rates, 0.0))
    position_rate = simd.splat((simd.total(rates) - scalar_rate) * unit, lanes)
    for column in range(0, points.width, lanes):
        slopes = with_column_zero(
            radius * load(points.gradient, (node, column), lanes), column, slope, lanes
        )
        mean = simd.convert(load(parameter.first_moments, (node, column), lanes), np.float64)
        mean += MEAN_RATE * (slopes - mean)
        mean = (mean + 1e-10) - 1e-10  # Round tiny means to 0, because subnormal numbers are slow.
        store(parameter.first_moments, (node, column), simd.convert(mean, np.float32))
        step = mean * with_column_zero(position_rate, column, scalar_rate, lanes)
        store(
            parameter.values, (node, column), load(parameter.values, (node, column), lanes) - step
        )


@kernel
def move_points(points: Points, frames: Frames, pace: Pace, start: int, stop: int) -> None:
    """Take an Adam step on `frames.local` for the unfrozen nodes from `start` to `stop`.

    This also overwrites column 0 of their gradient. The derivative with respect to log y becomes
    that with respect to the log of the frame's radius, as `sum_subtrees` needs.
    """
    for node in range(start, stop):
        if not frames.frozen[node]:
            radius = frames.radii[node]
            outward = radius * _position_dot(points, frames.local.values, points.gradient, node)
            _adam_step(points, frames.local, node, radius, 1.0, pace)
            points.gradient[node, 0] = 2 * points.gradient[node, 0] + outward


@kernel
def sum_subtrees(points: Points, frames: Frames) -> None:
    """Sum `points.gradient` up the tree in place, children first.

    Each row then holds the gradient for moving the node's frame with its whole subtree: column 0
    for the log of the radius, and the rest for the centre. Frozen nodes pass nothing up.
    """
    gradient = points.gradient
    lanes = points.lanes
    for node in range(len(gradient) - 1, 0, -1):
        if not frames.frozen[node]:
            parent = frames.parents[node]
            outward = frames.radii[parent] * _position_dot(
                points, frames.offset.values, gradient, node
            )
            for column in range(0, points.width, lanes):
                chunk = with_column_zero(
                    load(gradient, (node, column), lanes),
                    column,
                    gradient[node, 0] + outward,
                    lanes,
                )
                store(gradient, (parent, column), load(gradient, (parent, column), lanes) + chunk)


@kernel
def move_frames(points: Points, frames: Frames, pace: Pace, start: int, stop: int) -> None:
    """Take an Adam step on `frames.offset` for the unfrozen nodes from `start` to `stop`.

    The gradient must already have been through `sum_subtrees`.
    """
    for node in range(start, stop):
        if not frames.frozen[node]:
            radius = frames.radii[node]
            damped = Pace(pace.rate * frames.damping[node], pace.square_scale)
            unit = radius / frames.radii[frames.parents[node]]
            _adam_step(points, frames.offset, node, radius, unit, damped)


@kernel
def place(points: Points, frames: Frames) -> None:
    """Recompute `frames.radii` and `points.rows` from the parameters, for all unfrozen nodes."""
    rows = points.rows
    offset = frames.offset.values
    local = frames.local.values
    lanes = points.lanes
    for node in range(1, len(rows)):
        if not frames.frozen[node]:
            parent = frames.parents[node]
            parent_radius = frames.radii[parent]
            radius = frames.radii[node] = parent_radius * math.exp(offset[node, 0])
            height = radius * radius * math.exp(local[node, 0])
            for column in range(0, points.width, lanes):
                from_parent = load(offset, (node, column), lanes) - load(
                    local, (parent, column), lanes
                )
                moved = parent_radius * from_parent + radius * load(local, (node, column), lanes)
                position = load(rows, (parent, column), lanes) + moved
                store(rows, (node, column), with_column_zero(position, column, height, lanes))
