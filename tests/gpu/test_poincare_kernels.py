"""SGD's CUDA kernels, checked against the original's formulas on the hyperboloid."""

from collections import Counter
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from test_poincare_kernels import EPOCH_CASES, reference_epoch, reference_move, reference_pulls

from embedgraph.compute.cuda import arrays
from embedgraph.compute.cuda.kernels import load_kernels
from embedgraph.graph.adjacency import adjacency
from embedgraph.poincare import negatives
from embedgraph.poincare.cuda import steps as cuda_steps
from embedgraph.poincare.run import sgd_trainer
from embedgraph.poincare.settings import PoincareSettings
from embedgraph.start import Start

pytestmark = pytest.mark.usefixtures("both_ways")


@pytest.mark.parametrize(("dimension", "nodes", "options"), [*EPOCH_CASES, (21, 75, {})])
def test_batches_of_one_edge_match_the_hyperboloid_formulas(dimension, nodes, options, monkeypatch):
    monkeypatch.setattr(cuda_steps, "EDGES_PER_NODE", 0)
    edges = np.array([[0, 1], [2, 1], [0, 3], [4, 5], [1, 3]], np.uint32)
    chosen = {"start_lr": 1.5, "end_lr": 0.5, "init_std_dev": dimension**-0.5} | options
    settings = {"dimension": dimension, "epochs": 1, "number_negatives": nodes} | chosen
    trainer = sgd_trainer(edges, nodes, PoincareSettings(**settings, device="cuda"))
    expected = reference_epoch(trainer.vectors(), edges, trainer.settings)
    (epoch,) = trainer.run()
    np.testing.assert_allclose(trainer.vectors(), expected, atol=1e-11, rtol=0)
    (on_cpu,) = sgd_trainer(edges, nodes, PoincareSettings(**settings)).run()
    assert (epoch.updates, epoch.pullbacks) == (on_cpu.updates, on_cpu.pullbacks)
    assert epoch.mean_objective == pytest.approx(on_cpu.mean_objective)


def reference_batch(points, edges, listed, rate, settings):
    """Return the points after one batch of `edges`, out of all the `listed` ones.

    Each point takes the sum of the original's steps, divided by their total length if that is over
    1.
    """
    sums = np.zeros((len(points), points.shape[1] + 1))
    travel = np.zeros(len(points))
    for u, v in edges:
        nodes, steps, pulls, source_move = reference_pulls(points, listed, u, v, rate)
        sums[nodes] += pulls
        sums[u] += source_move
        travel[nodes] += abs(steps)
        travel[u] += abs(steps[0])
    damped = sums / np.maximum(travel, 1)[:, None]
    return np.array([reference_move(*pair, settings) for pair in zip(points, damped, strict=True)])


@pytest.mark.parametrize("retraction", [False, True])
@pytest.mark.parametrize(("dimension", "most_hubs"), [(5, 0), (8, 7), (33, 256)])
def test_a_batch_sums_its_moves(dimension, most_hubs, retraction, rng, monkeypatch):
    monkeypatch.setattr(cuda_steps, "MOST_HUBS", most_hubs)
    monkeypatch.setattr(cuda_steps, "LEAST_HUB_UPDATES", 1)
    monkeypatch.setattr(cuda_steps, "EDGES_PER_NODE", 4)
    edges = np.column_stack([rng.integers(4, 41, 301), rng.integers(4, size=301)]).astype(np.uint32)
    options = {"start_lr": 0.5, "end_lr": 0.1, "retraction_updates": retraction, "device": "cuda"}
    settings = PoincareSettings(dimension=dimension, epochs=1, number_negatives=99, **options)
    start = Start(np.array([1, 9]), rng.uniform(-0.1, 0.1, (2, dimension)), frozen=True)
    trainer = sgd_trainer(edges, 41, settings, start)
    expected = trainer.vectors().copy()
    for batch, rate in enumerate(settings.learning_rate(np.array([0.25, 0.75]) + 0.5 / 301)):
        expected = reference_batch(expected, edges[batch::2], edges, rate, settings)
        expected[start.nodes] = start.points
    list(trainer.run())
    assert (trainer.steps.hub_numbers.get() >= 0).sum() == min(most_hubs, 41)
    np.testing.assert_allclose(trainer.vectors(), expected, atol=1e-11, rtol=0)
    np.testing.assert_array_equal(trainer.vectors()[start.nodes], start.points)


def test_equal_points_stay_where_they_are():
    start = Start(np.arange(3), np.full((3, 2), 0.3))
    settings = PoincareSettings(dimension=2, device="cuda")
    trainer = sgd_trainer(np.array([[0, 1]], np.uint32), 3, settings, start)
    assert [round(epoch.mean_objective, 9) for epoch in trainer.run()] == [0.25] * 5
    np.testing.assert_array_equal(trainer.vectors(), start.points)


def test_the_most_negatives_fit_in_shared_memory():
    settings = PoincareSettings(dimension=2, epochs=1, number_negatives=10_000, device="cuda")
    (epoch,) = sgd_trainer(np.array([[0, 1], [2, 1]], np.uint32), 300, settings).run()
    assert epoch.updates == 2 * 300


def drawn_for_node_0(targets, weights, wanted, times):
    """Return `times` rows of the GPU's negatives for node 0, which has edges to `targets`."""
    graph = adjacency(np.array([[0, target] for target in targets], np.uint32), len(weights))
    sampler = negatives.make_sampler(graph, np.array(weights, float), wanted)
    drawn = arrays.empty((times, sampler.records[0, negatives.WANTED]), np.uint32)
    load_kernels(Path(__file__).with_name("negatives.cu")).draw_many(
        times,
        32,
        targets=arrays.upload(graph.targets),
        target_count=len(graph.targets),
        table=None if sampler.uniform else arrays.upload(sampler.table),
        node_count=len(weights),
        lightest_first=arrays.upload(sampler.lightest_first),
        cumulative=arrays.upload(sampler.cumulative),
        drawable_count=len(sampler.cumulative),
        wanted=drawn.shape[1],
        drawn=drawn,
    )
    return drawn.get()


@pytest.mark.parametrize("targets", [1, 70])
@pytest.mark.parametrize("target_weight", [0.01, 1e30])  # The latter defeats plain rejection.
def test_negatives_are_drawn_by_weight_without_replacement(targets, target_weight):
    free = {targets + 1: 1.0, targets + 2: 2.0, targets + 3: 5.0, targets + 4: 0.0}
    weights = [3.0] + [target_weight] * targets + list(free.values())
    drawn = drawn_for_node_0(range(1, targets + 1), weights, 2, times=10_000)
    counts = Counter(map(tuple, drawn.tolist()))
    expected = {(a, b): free[a] / 8 * free[b] / (8 - free[a]) for a, b in permutations(free, 2)}
    assert all(expected.get(pair) for pair in counts)
    for pair, share in expected.items():
        assert counts[pair] / len(drawn) == pytest.approx(share, abs=0.02)


def test_uniform_negatives_are_distinct_and_even():
    drawn = drawn_for_node_0([1], [1] * 100, 49, times=2000)
    counts = np.bincount(drawn.ravel())
    assert (np.diff(np.sort(drawn)) > 0).all()
    assert not counts[:2].any()
    np.testing.assert_allclose(counts[2:], 1000, rtol=0.1)


def test_a_source_uses_the_negatives_that_exist():
    assert (np.sort(drawn_for_node_0([1], [1, 1, 1e-200, 0, 1], 9, times=20)) == [2, 4]).all()
