"""SGD's CPU kernels, checked against the original's formulas on the hyperboloid."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest

from embedgraph.compute.jit import kernel
from embedgraph.geometry import row_norms
from embedgraph.graph.adjacency import adjacency
from embedgraph.poincare import negatives
from embedgraph.poincare.driver import scatter_around_origin
from embedgraph.poincare.run import sgd_trainer
from embedgraph.poincare.settings import PoincareSettings
from embedgraph.start import Start


def minkowski(x, y):
    return x[:-1] @ y[:-1] - x[-1] * y[-1]


def to_hyperboloid(p):
    return np.r_[2 * p, 1 + p @ p] / (1 - p @ p)


def reference_move(p, raw, settings):
    """Return the point `p` of the ball after a step along the ambient vector `raw`.

    The vector is first projected onto the hyperboloid's tangent space.
    """
    x = to_hyperboloid(p)
    tangent = raw + minkowski(x, raw) * x
    length = np.sqrt(max(minkowski(tangent, tangent), 0))
    if length < 1e-10:
        return p
    step = min(length, settings.max_step_size)
    if settings.retraction_updates:
        h = step * tangent / length
        p = p + (h[:-1] - x[:-1] * h[-1] / (1 + x[-1])) / (1 + x[-1])
        return p if p @ p < 1 else p * (1 - 1e-5) / np.linalg.norm(p)
    x = np.cosh(step) * x + np.sinh(step) * tangent / length
    return x[:-1] / (1 + np.sqrt(1 + x[:-1] @ x[:-1]))


def reference_pulls(points, edges, u, v, rate):
    """Compute the moves for edge (u, v) on the hyperboloid, using every possible negative.

    Returns the candidates, their signed steps, their unprojected moves, and the source's
    unprojected move.
    """
    nodes = [v, *sorted(set(range(len(points))) - {u, *edges[edges[:, 0] == u, 1]})]
    x = to_hyperboloid(points[u])
    ys = np.array([to_hyperboloid(points[n]) for n in nodes])
    cosh = np.array([-minkowski(x, y) for y in ys])
    sinh = np.sqrt(cosh**2 - 1)
    near = 1 / (cosh + sinh)
    steps = rate * ((np.arange(len(ys)) == 0) - near / near.sum())
    return nodes, steps, np.outer(steps / sinh, x), steps / sinh @ ys


def reference_epoch(points, edges, settings):
    """Return the points after one epoch of the original's SGD, computed in extended precision."""
    points = points.astype(np.longdouble)
    for done, (u, v) in enumerate(edges, 1):
        rate = settings.learning_rate(done / len(edges))
        nodes, _, pulls, source_move = reference_pulls(points, edges, u, v, rate)
        for node, pull in zip([*nodes, u], [*pulls, source_move], strict=True):
            points[node] = reference_move(points[node], pull, settings)
    return points.astype(np.float64)


EPOCH_CASES = [
    (1, 6, {}),
    (3, 6, {"max_step_size": 0.25}),
    (10, 22, {}),
    (10, 22, {"retraction_updates": True}),
    (2, 6, {"retraction_updates": True, "start_lr": 2, "end_lr": 2}),
    (2, 6, {"start_lr": 4, "end_lr": 3, "max_step_size": 5}),
    (37, 6, {}),
]


@pytest.mark.parametrize(("dimension", "nodes", "options"), EPOCH_CASES)
def test_an_epoch_matches_the_hyperboloid_formulas(dimension, nodes, options, rng):
    edges = np.array([[0, 1], [2, 1], [0, 3], [4, 5], [1, 3]], np.uint32)
    chosen = {"start_lr": 1.5, "end_lr": 0.5, "init_std_dev": dimension**-0.5} | options
    settings = PoincareSettings(dimension=dimension, epochs=1, number_negatives=nodes, **chosen)
    trainer = sgd_trainer(edges, nodes, settings)
    expected = reference_epoch(trainer.vectors(), edges, settings)
    (epoch,) = trainer.run()
    np.testing.assert_allclose(trainer.vectors(), expected, atol=1e-11, rtol=0)
    assert bool(epoch.pullbacks) == (options.get("start_lr") == 2)


def test_equal_points_stay_where_they_are():
    start = Start(np.arange(3), np.full((3, 2), 0.3))
    trainer = sgd_trainer(np.array([[0, 1]], np.uint32), 3, PoincareSettings(dimension=2), start)
    assert [round(epoch.mean_objective, 9) for epoch in trainer.run()] == [0.25] * 5
    np.testing.assert_array_equal(trainer.vectors(), start.points)


def test_the_start_is_sigma_root_d_from_the_origin():
    points = np.empty((2000, 100))
    scatter_around_origin(points, 0.1, 1)
    assert 2 * np.arctanh(row_norms(points)).mean() == pytest.approx(1.0, abs=0.01)


@kernel
def draw_many(sampler, draws, source, into):
    """Overwrite each row of `into` with a separate draw of negatives for `source`."""
    drawn = 0
    for row in range(len(into)):
        stamp = np.uint16(row + 1)
        drawn = negatives.draw_negatives(sampler, draws, drawn, source, stamp, into[row])


def drawn_for_node_0(targets, weights, wanted, times=40_000):
    """Return `times` rows of negatives for node 0, which has edges to `targets`."""
    graph = adjacency(np.array([[0, target] for target in targets], np.uint32), len(weights))
    sampler = negatives.make_sampler(graph, np.array(weights, float), wanted)
    into = np.zeros((times, wanted + 1 + negatives.DRAW_BATCH), np.uint32)
    draw_many(sampler, negatives.make_draws(np.uint64(5), len(weights)), np.uint32(0), into)
    return into[:, 1 : 1 + sampler.records[0, negatives.WANTED]]


# Up to 13 targets fit in the record. The 14th is marked separately, and 200 are searched.
@pytest.mark.parametrize("targets", [1, 13, 14, 200])
@pytest.mark.parametrize("target_weight", [0.01, 1e30])  # The latter defeats plain rejection.
def test_negatives_are_drawn_by_weight_without_replacement(targets, target_weight):
    free = {targets + 1: 1.0, targets + 2: 2.0, targets + 3: 5.0, targets + 4: 0.0}
    weights = [3.0] + [target_weight] * targets + list(free.values())
    drawn = drawn_for_node_0(range(1, targets + 1), weights, 2)
    counts = Counter(map(tuple, drawn.tolist()))
    expected = {(a, b): free[a] / 8 * free[b] / (8 - free[a]) for a, b in permutations(free, 2)}
    assert all(expected.get(pair) for pair in counts)
    for pair, share in expected.items():
        assert counts[pair] / len(drawn) == pytest.approx(share, abs=0.01)


def test_power_zero_is_uniform():
    counts = np.bincount(drawn_for_node_0([1], [1] * 50, 5).ravel())
    assert not counts[:2].any()
    np.testing.assert_allclose(counts[2:], 40_000 * 5 / 48, rtol=0.06)


def test_a_source_uses_the_negatives_that_exist():
    drawn = drawn_for_node_0([1], [1, 1, 1e-200, 0, 1], 9, times=20)
    assert (np.sort(drawn) == [2, 4]).all()


def test_weights_count_lines_and_add_the_smoothing():
    edges = np.array([[0, 1], [0, 1], [2, 1], [1, 2]], np.uint32)
    assert negatives.node_weights(edges, 3, 2, 1) * 16 == pytest.approx([1, 16, 4])
    assert negatives.node_weights(edges, 3, 1, 0) * 3 == pytest.approx([0, 3, 1])
    assert negatives.node_weights(edges, 3, 0, 0) == pytest.approx([1, 1, 1])
