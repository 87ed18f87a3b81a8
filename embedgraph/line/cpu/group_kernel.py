"""One SGD step of LINE for a group of samples that all use the same negatives.

With common negatives, the step is two small matrix products, and each negative's row is read once
instead of GROUP times. All scores are computed first. The rows are then updated one after another,
so no update is lost when a node occurs twice.

A row is processed in chunks, each of which is one SIMD vector of `lanes` values.
"""

from typing import NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.constant import Constant, holds_constants
from embedgraph.compute.jit import inline, unsigned
from embedgraph.compute.memory import aligned_zeros, round_up
from embedgraph.compute.simd import Vector, load, prefetch_to_write, store

GROUP = 8  # Samples in a group. One vector of that many lanes holds a score for each.
CACHE_LINE_VALUES = 16  # float32 values in a cache line.
WIDEST_CHUNK = 64  # Two chunks of this width fill the 16 registers of AVX2.
SATURATION = 7.29  # At ± this score, the approximate sigmoid reaches 1 and 0.


@holds_constants
class Model(NamedTuple):
    """The (nodes, width) float32 matrices for LINE's first- or second-order proximity.

    Rows are zero-padded to whole chunks. The compiler knows the value of each `Constant`.
    """

    vertex: np.ndarray
    context: np.ndarray  # In first order, this is the same array as `vertex`.
    width: Constant
    lanes: Constant  # The width of a chunk.
    frozen_vertex: np.ndarray  # A mask of the vertex rows that must not move.
    frozen_context: np.ndarray
    any_frozen: Constant  # If false, the tests for frozen rows are compiled out.
    decays: Constant  # If false, weight decay is compiled out.


class Step(NamedTuple):
    """The learning rate and the loss's coefficients for one SGD step."""

    rate: float
    negative_weight: float
    weight_decay: float


class Workspace(NamedTuple):
    """One thread's scratch arrays for `train_group`."""

    scores: np.ndarray  # (1 + negatives, GROUP): a row for the targets, then one per negative.
    errors: np.ndarray  # The same shape: rate * weight * (label - sigmoid(score)).
    old_negatives: np.ndarray  # (negatives, lanes): one chunk of each negative, before its update.


def row_shape(dimension: int) -> tuple[Constant, Constant]:
    """Return the padded `width` of a row of this dimension, and the `lanes` in each chunk."""
    chunks = -(-dimension // WIDEST_CHUNK)
    lanes = round_up(-(-dimension // chunks), GROUP)
    return Constant(chunks * lanes), Constant(lanes)


def make_workspace(most_negatives: int, lanes: int) -> Workspace:
    shapes = (1 + most_negatives, GROUP), (1 + most_negatives, GROUP), (most_negatives, lanes)
    return Workspace(*(aligned_zeros(shape, np.float32) for shape in shapes))


@inline
def _sigmoid(scores: Vector) -> Vector:
    """Approximate the sigmoid within 0.0007, by a Padé approximant.

    For comparison, the lookup table of the original C++ program has steps of 0.003.
    """
    x = simd.minimum(simd.maximum(scores, -SATURATION), SATURATION)
    q = x * x
    return 0.5 + x * (3780.0 + q * (105.0 + q * 0.25)) / (15120.0 + q * (1680.0 + q * 15.0))


@inline
def _negative_scores(model: Model, sources: np.ndarray, negative: int) -> Vector:
    """Return the dot products of one negative's context row with the first GROUP sources."""
    x = simd.with_width(model.vertex, model.width)
    s0 = simd.splat(np.float32(0), GROUP)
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
def _partial_dot(model: Model, source: int, target: int) -> Vector:
    """Return GROUP partial sums, whose total is the dot product of a source and a target."""
    sums = simd.splat(np.float32(0), GROUP)
    for at in range(0, model.width, model.lanes):
        x = load(simd.with_width(model.vertex, model.width), (source, at), model.lanes)
        y = load(simd.with_width(model.context, model.width), (target, at), model.lanes)
        sums = simd.add_products(sums, x, y)
    return sums


@inline
def _target_scores(model: Model, sources: np.ndarray, targets: np.ndarray) -> Vector:
    """Return the dot product of each of the first GROUP sources with its own target.

    The pairs are taken one at a time, because sixteen row addresses would not fit in registers.
    """
    return simd.totals(
        (
            _partial_dot(model, sources[0], targets[0]),
            _partial_dot(model, sources[1], targets[1]),
            _partial_dot(model, sources[2], targets[2]),
            _partial_dot(model, sources[3], targets[3]),
            _partial_dot(model, sources[4], targets[4]),
            _partial_dot(model, sources[5], targets[5]),
            _partial_dot(model, sources[6], targets[6]),
            _partial_dot(model, sources[7], targets[7]),
        )
    )


@inline
def _prefetch_chunk(rows: np.ndarray, node: int, column: int, lanes: int) -> None:
    """Prefetch, for writing, the `lanes` values of a node's row that begin at `column`."""
    for offset in range(0, lanes, CACHE_LINE_VALUES):
        prefetch_to_write(rows, (node, column + offset))


@inline
def train_group(
    model: Model,
    step: Step,
    sources: np.ndarray,
    targets: np.ndarray,
    negatives: np.ndarray,
    count: int,
    workspace: Workspace,
) -> None:
    """Take one SGD step on the first GROUP sources and targets, and the first `count` negatives.

    `sources`, `targets` and `negatives` are 1-D arrays of node numbers. The step updates those
    nodes' rows in `model`, unless they are frozen, and overwrites `workspace`. The scores from
    before the step are left in `workspace.scores`.

    The next group's rows are prefetched along the way. Its pairs must follow at
    `[GROUP:2 * GROUP]`, and its negatives at `[count:2 * count]`.
    """
    vertex = simd.with_width(model.vertex, model.width)
    context = simd.with_width(model.context, model.width)
    lanes = model.lanes
    errors = simd.with_width(workspace.errors, GROUP)
    old_negatives = simd.with_width(workspace.old_negatives, lanes)
    for k in range(count):
        store(workspace.scores, 1 + k, _negative_scores(model, sources, negatives[k]))
    store(workspace.scores, 0, _target_scores(model, sources, targets))
    store(errors, 0, step.rate * (1.0 - _sigmoid(load(workspace.scores, 0, GROUP))))
    negative_rate = step.rate * step.negative_weight
    for k in range(1, 1 + count):
        store(errors, k, -negative_rate * _sigmoid(load(workspace.scores, k, GROUP)))

    # Each pair that a row is in decays it by that pair's rate. A negative is in GROUP pairs, and a
    # source in one true pair and `count` negative ones. Dividing, unlike subtracting, cannot
    # overshoot zero.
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
            x = load(vertex, (sources[i], column), lanes)
            y = load(context, (targets[i], column), lanes)
            if not (model.any_frozen and model.frozen_context[targets[i]]):
                store(context, (targets[i], column), keep_target * y + errors[0, i] * x)
            moved = keep_source * x + errors[0, i] * y
            for k in range(unsigned(count)):
                moved += errors[k + unsigned(1), i] * load(old_negatives, k, lanes)
            if not (model.any_frozen and model.frozen_vertex[sources[i]]):
                store(vertex, (sources[i], column), moved)
