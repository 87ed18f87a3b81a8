"""One step of LINE for a group of samples that share their negatives.

Sharing makes the step two small matrix products, and reads each negative's row once, not GROUP
times. All scores are taken first; the rows then move one after another, so none loses an update
when a node occurs twice.
"""

from typing import NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.constant import Constant, holds_constants
from embedgraph.compute.jit import inline, unsigned
from embedgraph.compute.memory import aligned_zeros, round_up
from embedgraph.compute.simd import Vector, load, prefetch_to_write, store

GROUP = 8
LINE = 16  # float32 values in a cache line.
WIDEST_CHUNK = 64  # Two of these are what the 16 registers of AVX2 can hold.
SATURATION = 7.29  # Where the approximation of the sigmoid reaches 0 and 1.


@holds_constants
class Model(NamedTuple):
    """Rows of float32, padded with zeros to a whole number of chunks."""

    vertex: np.ndarray
    context: np.ndarray  # The same array for the first order.
    width: Constant
    lanes: Constant  # The width of a chunk.
    frozen_vertex: np.ndarray
    frozen_context: np.ndarray
    any_frozen: Constant
    decays: Constant


class Step(NamedTuple):
    rate: float
    negative_weight: float
    weight_decay: float


class Workspace(NamedTuple):
    scores: np.ndarray  # (1 + negatives, GROUP): the targets', then each negative's.
    errors: np.ndarray  # The same shape: rate * weight * (label - sigmoid(score)).
    old_negatives: np.ndarray


def row_shape(dimension: int) -> tuple[Constant, Constant]:
    """The `width` and `lanes` of a `Model`."""
    chunks = -(-dimension // WIDEST_CHUNK)
    lanes = round_up(-(-dimension // chunks), GROUP)
    return Constant(chunks * lanes), Constant(lanes)


def make_workspace(most_negatives: int, lanes: int) -> Workspace:
    shapes = (1 + most_negatives, GROUP), (1 + most_negatives, GROUP), (most_negatives, lanes)
    return Workspace(*(aligned_zeros(shape, np.float32) for shape in shapes))


@inline
def _sigmoid(scores: Vector) -> Vector:
    """By a Padé approximant, within 0.0007. The original's table has steps of 0.003."""
    x = simd.minimum(simd.maximum(scores, -SATURATION), SATURATION)
    q = x * x
    return 0.5 + x * (3780.0 + q * (105.0 + q * 0.25)) / (15120.0 + q * (1680.0 + q * 15.0))


@inline
def _negative_scores(model: Model, sources: np.ndarray, negative: int) -> Vector:
    x, s0 = simd.with_width(model.vertex, model.width), simd.splat(np.float32(0), GROUP)
    s1 = s2 = s3 = s4 = s5 = s6 = s7 = s0
    for at in range(0, model.width, GROUP):
        y = load(simd.with_width(model.context, model.width), (negative, at), GROUP)
        s0 += load(x, (sources[0], at), GROUP) * y
        s1 += load(x, (sources[1], at), GROUP) * y
        s2 += load(x, (sources[2], at), GROUP) * y
        s3 += load(x, (sources[3], at), GROUP) * y
        s4 += load(x, (sources[4], at), GROUP) * y
        s5 += load(x, (sources[5], at), GROUP) * y
        s6 += load(x, (sources[6], at), GROUP) * y
        s7 += load(x, (sources[7], at), GROUP) * y
    return simd.totals((s0, s1, s2, s3, s4, s5, s6, s7))


@inline
def _products(model: Model, source: int, target: int) -> Vector:
    sums = simd.splat(np.float32(0), GROUP)
    for at in range(0, model.width, model.lanes):
        x = load(simd.with_width(model.vertex, model.width), (source, at), model.lanes)
        y = load(simd.with_width(model.context, model.width), (target, at), model.lanes)
        sums = simd.add_products(sums, x, y)
    return sums


@inline
def _target_scores(model: Model, sources: np.ndarray, targets: np.ndarray) -> Vector:
    """Pair by pair: side by side, the sixteen rows' addresses would not fit in registers."""
    return simd.totals(
        (
            _products(model, sources[0], targets[0]),
            _products(model, sources[1], targets[1]),
            _products(model, sources[2], targets[2]),
            _products(model, sources[3], targets[3]),
            _products(model, sources[4], targets[4]),
            _products(model, sources[5], targets[5]),
            _products(model, sources[6], targets[6]),
            _products(model, sources[7], targets[7]),
        )
    )


@inline
def _prefetch_chunk(rows: np.ndarray, node: int, column: int, lanes: int) -> None:
    for offset in range(0, lanes, LINE):
        prefetch_to_write(rows, (node, column + offset))


@inline
def train_group(
    model: Model,
    step: Step,
    sources: np.ndarray,
    targets: np.ndarray,
    negatives: np.ndarray,
    count: int,
    space: Workspace,
) -> None:
    """Train on the first GROUP sources and targets, and the first `count` negatives.

    The rows of the group after these, in the same arrays, are fetched meanwhile.
    """
    vertex, context = (
        simd.with_width(model.vertex, model.width),
        simd.with_width(model.context, model.width),
    )
    lanes, errors = model.lanes, simd.with_width(space.errors, GROUP)
    old_negatives = simd.with_width(space.old_negatives, lanes)
    for k in range(count):
        store(space.scores, 1 + k, _negative_scores(model, sources, negatives[k]))
    store(space.scores, 0, _target_scores(model, sources, targets))
    store(errors, 0, step.rate * (1.0 - _sigmoid(load(space.scores, 0, GROUP))))
    negative_rate = step.rate * step.negative_weight
    for k in range(1, 1 + count):
        store(errors, k, -negative_rate * _sigmoid(load(space.scores, k, GROUP)))

    # Decay shrinks both rows of each pair, by the pair's weight.
    keep_target = keep_negative = keep_source = 1.0
    if model.decays:
        keep_target /= 1.0 + step.weight_decay * step.rate
        keep_negative /= 1.0 + step.weight_decay * negative_rate * GROUP
        keep_source /= 1.0 + step.weight_decay * (step.rate + negative_rate * count)
    for column in range(0, model.width, lanes):
        for k in range(unsigned(count)):
            _prefetch_chunk(context, negatives[unsigned(count) + k], column, lanes)
            moved = load(context, (negatives[k], column), lanes)
            store(old_negatives, k, moved)
            moved *= keep_negative
            for i in range(GROUP):
                moved += errors[k + unsigned(1), i] * load(vertex, (sources[i], column), lanes)
            if not (model.any_frozen and model.frozen_context[negatives[k]]):
                store(context, (negatives[k], column), moved)
        for i in range(GROUP):
            _prefetch_chunk(vertex, sources[GROUP + i], column, lanes)
            _prefetch_chunk(context, targets[GROUP + i], column, lanes)
            x, y = (
                load(vertex, (sources[i], column), lanes),
                load(context, (targets[i], column), lanes),
            )
            if not (model.any_frozen and model.frozen_context[targets[i]]):
                store(context, (targets[i], column), keep_target * y + errors[0, i] * x)
            moved = keep_source * x + errors[0, i] * y
            for k in range(unsigned(count)):
                moved += errors[k + unsigned(1), i] * load(old_negatives, k, lanes)
            if not (model.any_frozen and model.frozen_vertex[sources[i]]):
                store(vertex, (sources[i], column), moved)
