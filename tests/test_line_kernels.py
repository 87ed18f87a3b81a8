"""LINE's CPU kernels, checked against numpy and against the distributions they should draw."""

from collections import Counter

import numpy as np
import pytest

from embedgraph.compute import threads
from embedgraph.compute.constant import Constant
from embedgraph.compute.jit import kernel
from embedgraph.compute.threads import Workers
from embedgraph.graph.graph import Graph
from embedgraph.line import grid, walks
from embedgraph.line.cpu import group_kernel, visit_kernel
from embedgraph.line.cpu.group_kernel import GROUP, Model, Step
from embedgraph.line.plan import training_graph
from embedgraph.line.run import make_trainer
from embedgraph.line.settings import LineSettings


@kernel
def train_group(model, step, sources, targets, negatives, count, workspace):
    """Wrap the inline function in a kernel, so that Python can call it."""
    group_kernel.train_group(model, step, sources, targets, negatives, count, workspace)


def reference_group(vertex, context, step, sources, targets, negatives):
    """Apply one group's SGD step to `vertex` and `context` in place, in plain numpy."""

    def sigmoid(scores):
        return 1 / (1 + np.exp(-scores))

    rate = step.rate
    negative_rate = step.rate * step.negative_weight
    decay = step.weight_decay
    pulls = rate * (1 - sigmoid((vertex[sources] * context[targets]).sum(axis=1)))
    pushes = -negative_rate * sigmoid(context[negatives] @ vertex[sources].T)
    old = np.zeros((len(negatives), vertex.shape[1]))
    for k, node in enumerate(negatives):
        old[k] = context[node]
        context[node] = old[k] / (1 + decay * negative_rate * GROUP) + pushes[k] @ vertex[sources]
    for i, (u, v) in enumerate(zip(sources, targets, strict=True)):
        x = vertex[u].copy()
        y = context[v].copy()
        context[v] = y / (1 + decay * rate) + pulls[i] * x
        shrunk = x / (1 + decay * (rate + negative_rate * len(negatives)))
        vertex[u] = shrunk + pulls[i] * y + pushes[:, i] @ old


@pytest.mark.parametrize("dimension", [3, 100, 128, 300])
@pytest.mark.parametrize(("order", "count"), [(1, 0), (1, 1), (2, 5), (2, 19)])
def test_a_group_matches_numpy(dimension, order, count, rng):
    width, lanes = group_kernel.row_shape(dimension)
    rows = np.zeros((2, 12, width), np.float32)
    rows[..., :dimension] = rng.normal(size=(2, 12, dimension)) / dimension**0.25
    expected = rows.astype(np.float64)
    none_frozen = np.zeros(12, bool)
    sources, targets, negatives = rng.integers(12, size=(3, 64)).astype(np.uint32)
    step = Step(0.1, 2.0, 0.03)
    model = Model(
        rows[0],
        rows[order - 1],
        width,
        lanes,
        none_frozen,
        none_frozen,
        Constant(False),
        Constant(True),
    )
    workspace = group_kernel.make_workspace(count + 1, lanes)
    train_group(model, step, sources, targets, negatives, count, workspace)
    drawn = sources[:GROUP], targets[:GROUP], negatives[:count]
    reference_group(expected[0], expected[order - 1], step, *drawn)
    np.testing.assert_allclose(rows, expected, atol=3e-4)
    assert not rows[..., dimension:].any()


@kernel
def draw(blocks, cells, cell, from_both, key, samples, batch):
    """Fill `batch` with a cell's samples and their negatives, and return the negatives' count."""
    mixture = visit_kernel.mixture_of(blocks, cell, from_both)
    negatives = round(samples * mixture.factor)
    visit_kernel.draw_samples(cells, cell, key, 0, samples, batch)
    visit_kernel.draw_negatives(blocks, mixture, ~key, 0, negatives, batch)
    return negatives


def skewed_graph(rng, nodes=400, edges=40_000):
    """Return random weighted edges in which the low-numbered nodes have the highest degrees."""
    pairs = (nodes * rng.random((edges, 2)) ** 2).astype(np.uint32)
    return pairs, rng.choice([0.5, 1.0, 8.0], edges)


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize("from_both", [True, False])
def test_edges_are_drawn_by_weight_and_negatives_by_degree(directed, weighted, from_both, rng):
    edges, weights = skewed_graph(rng)
    weights = weights if weighted else np.ones(len(edges))
    settings = LineSettings(dimension=8, distribution_power=0.75, directed=directed)
    trainer = make_trainer(Graph(np.arange(400), edges, weights), settings)
    blocks = trainer.steps.blocks
    cells = trainer.steps.cells
    total = 4_000_000
    assert blocks.size > 1
    pair_counts = np.zeros((400, 400))
    negative_counts = np.zeros(400)
    for cell, share in enumerate(cells.shares):
        samples = round(share * total)
        batch = visit_kernel.Batch(*np.zeros((3, 2 * samples + 16), np.uint32))
        key = rng.integers(2**63, dtype=np.uint64)
        negatives = draw(blocks, cells, cell, from_both, key, samples, batch)
        np.add.at(pair_counts, (batch.sources[:samples], batch.targets[:samples]), 1)
        negative_counts += np.bincount(batch.negatives[:negatives], minlength=400)

    matrix = np.zeros((400, 400))
    np.add.at(matrix, tuple(edges.T), weights)
    noise = (matrix + matrix.T).sum(axis=1) ** 0.75
    for counts, wanted in (
        (pair_counts, matrix if directed else matrix + matrix.T),
        (negative_counts, noise),
    ):
        expected = total * wanted[wanted > 0] / wanted.sum()
        assert not counts[wanted == 0].any()
        # This is chi-squared per degree of freedom, which is about 1 for a correct sampler.
        assert np.mean((counts[wanted > 0] - expected) ** 2 / expected) < 1.25


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("count", [1, 2, 8])
def test_a_sweep_visits_each_cell_once_in_rounds_without_conflict(order, count):
    visits = grid.plan_visits(count, order)
    assert sorted(visits.cells) == list(range(count * count))
    at_once = max(count * order // 2, 1)
    for locks in visits.locks.reshape(-1, at_once, 2):
        held = [lock for pair in locks for lock in set(pair)]
        assert len(held) == len(set(held))


def test_walks_end_where_the_weights_lead():
    edges = np.array([[0, 1], [1, 2], [1, 3], [2, 0]], np.uint32)  # Node 3 is a dead end.
    graph = training_graph(edges, np.array([4.0, 1, 3, 2]), 4, LineSettings())
    walker = walks.make_walker(graph, directed=True)
    with Workers(3) as workers:
        pairs = walks.walk_pairs(walker, 200_000, 2, np.uint64(9), workers)
    frequencies = {
        pair: count / 10_000 for pair, count in Counter(map(tuple, pairs.tolist())).items()
    }
    # Counts are in units of 10,000 walks. Two-step walks that begin 1 -> 3 also end at 3.
    one_step = {(0, 1): 4, (1, 2): 1, (1, 3): 3 + 3, (2, 0): 2}
    assert frequencies == pytest.approx(
        one_step | {(0, 2): 1, (0, 3): 3, (1, 0): 1, (2, 1): 2}, abs=0.08
    )


@pytest.mark.parametrize("options", [{"order": "1"}, {"order": "2"}, {"walk_length": 3}])
def test_threads_do_not_change_the_bytes(options, rng, monkeypatch):
    monkeypatch.setattr(threads, "usable_cores", lambda: 7)
    edges, weights = skewed_graph(rng, 2000, 140_000)
    results = set()
    for count in (1, 2, 7):
        settings = LineSettings.of(preset="cpp", dimension=8, samples=3, threads=count, **options)
        trainer = make_trainer(Graph(np.arange(2000), edges, weights), settings)
        assert trainer.steps.blocks.size == 8
        trainer.train()
        results.add(trainer.vectors().tobytes())
    assert len(results) == 1


def test_the_rate_schedules():
    assert LineSettings().learning_rate(10, 0.5) == pytest.approx(0.01 * 0.999**10)
    assert LineSettings(preset="cpp").with_preset(9, 9).learning_rate(10, 1.0) == pytest.approx(
        0.025e-4
    )
    assert LineSettings.of(end_lr=0.03).learning_rate(10, 0.5) == pytest.approx(0.02)
