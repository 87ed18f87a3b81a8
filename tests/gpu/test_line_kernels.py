"""LINE's CUDA kernel, checked against numpy on the same random draws."""

import numpy as np
import pytest
from scipy.special import expit, log_expit

from embedgraph.compute.jit import kernel
from embedgraph.compute.random import random_bits
from embedgraph.compute.threads import Workers
from embedgraph.graph.alias import alias_table, draw_one
from embedgraph.line import walks
from embedgraph.line.cuda import steps as cuda_steps
from embedgraph.line.plan import make_schedule, training_graph
from embedgraph.line.settings import LineSettings
from embedgraph.start import Start

pytestmark = pytest.mark.usefixtures("both_ways")


@kernel
def fill_draws(table, key, into):
    """Overwrite `into` with the first draws from an alias table in the random stream `key`."""
    for number in range(len(into)):
        into[number] = draw_one(table, 0, len(table), random_bits(key, number))


def draws(weights, key, count):
    """Return the `count` indices that the GPU draws by weight from the random stream `key`."""
    into = np.empty(count, np.int64)
    fill_draws(alias_table(weights), key, into)
    return into


def drawn_pairs(graph, settings, key, count):
    """Return the first `count` training pairs that the GPU should draw."""
    if settings.walk_length > 1:
        walker = walks.make_walker(graph, settings.directed)
        return walks.walk_pairs(walker, count, settings.walk_length, key, Workers(1))
    weights = np.ones(len(graph.edges)) if graph.weights is None else graph.weights
    pairs = graph.edges[draws(weights, key, count)]
    flipped = (draws(np.ones(2), ~key, count) == 1) & (not settings.directed)
    return np.where(flipped[:, None], pairs[:, ::-1], pairs)


def reference_changes(vertex, context, pairs, negatives, rates, settings):
    """Return both matrices' changes and the mean loss, if no group sees another's updates."""
    changes = np.zeros((2, *vertex.shape))
    losses = []
    weight = settings.negative_weight
    decay = settings.weight_decay
    for (sources, targets), negative_nodes, rate in zip(pairs.mT, negatives, rates, strict=True):
        x = vertex[sources]
        y = context[targets]
        z = context[negative_nodes]
        pulls = rate * expit(-(x * y).sum(axis=1))
        pushes = rate * weight * expit(z @ x.T)
        losses += [*-log_expit((x * y).sum(axis=1)) - weight * log_expit(-z @ x.T).sum(axis=0)]

        def shrinkage(pairs_weight, rate=rate):
            return 1 - 1 / (1 + decay * rate * pairs_weight)

        source_changes = pulls[:, None] * y - pushes.T @ z - shrinkage(1 + weight * len(z)) * x
        np.add.at(changes[0], sources, source_changes)
        np.add.at(changes[1], targets, pulls[:, None] * x - shrinkage(1) * y)
        np.add.at(changes[1], negative_nodes, -pushes @ x - shrinkage(weight * len(x)) * z)
    return changes, np.mean(losses)


def check_against_numpy(rng, *, nodes=300, samples=203, weighted=False, frozen=(), **options):
    """Train on the GPU, and compare the changes to the rows and the loss with the reference.

    The GPU trains the groups in any order, so the learning rate is set too low for that to matter.
    """
    rates = {"start_lr": 4e-4, "end_lr": 1e-4}
    usual = {"samples": samples / 1e6, "negative_weight": 1.5, "weight_decay": 0.3} | rates
    settings = LineSettings(
        **usual | {"distribution_power": 0.75, "scaled_scores": False} | options
    )
    edges = (nodes * rng.random((2 * nodes, 2)) ** 1.3).astype(np.uint32)
    weights = rng.choice([0.5, 1.0, 8.0], len(edges)) if weighted else None
    graph = training_graph(edges, weights, nodes, settings)
    schedule = make_schedule(graph, settings)
    frozen = np.array(frozen, int)
    start = Start(frozen, np.zeros((len(frozen), settings.dimension)), frozen=True)
    steps = cuda_steps.CudaSteps(graph, schedule, start)

    (model,) = steps.models
    order = int(settings.order)
    matrices = model.arguments["vertex"], model.arguments["context"]
    for matrix in matrices:
        values = rng.normal(size=matrix.shape) / settings.dimension**0.25
        matrix.set(values * (np.arange(matrix.shape[1]) < settings.dimension))
    before = np.array([matrix.get() for matrix in matrices], np.float64)
    reports = [*steps.train(range(1)), *steps.train(range(1, schedule.sweeps))]

    size = model.team.group
    groups = -(-samples // size)
    pairs = drawn_pairs(graph, settings, model.arguments["pair_key"], groups * size)
    count = settings.number_negatives
    negatives = draws(graph.noise, model.arguments["negative_key"], groups * count)
    sweeps = (size * np.arange(groups) + 0.5) // schedule.samples_per_sweep
    rates = schedule.rates(range(schedule.sweeps))[sweeps.astype(int)]
    drawn = pairs.reshape(groups, size, 2), negatives.reshape(groups, count)
    expected, loss = reference_changes(*before, *drawn, rates, settings)
    if order == 1:
        expected[:] = expected.sum(axis=0)
    expected[: 3 - order, frozen] = 0

    changes = np.array([matrix.get() for matrix in matrices]) - before
    errors, lengths = (np.linalg.norm(rows, axis=2) for rows in (changes - expected, expected))
    assert (errors <= 0.03 * lengths + 0.002 * lengths.max() * (lengths > 0)).all()
    assert not changes[..., settings.dimension :].any()
    reported_samples, loss_sum, loss_count = np.sum(reports, axis=0)
    assert (reported_samples, loss_count) == (samples, groups * size)
    assert loss_sum / loss_count == pytest.approx(loss, rel=0.005)


@pytest.mark.parametrize("dimension", [3, 33, 100, 128, 300, 2049])
@pytest.mark.parametrize(("order", "negatives"), [("1", 0), ("1", 1), ("2", 5)])
def test_groups_match_numpy(dimension, order, negatives, rng):
    check_against_numpy(rng, dimension=dimension, order=order, number_negatives=negatives)


@pytest.mark.parametrize("dimension", [3, 100])
def test_more_negatives_than_lanes(dimension, rng):
    check_against_numpy(rng, dimension=dimension, order="2", number_negatives=35, samples=40)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("walk_length", [1, 3])
def test_weights_directions_and_walks_match_the_cpus_draws(weighted, directed, walk_length, rng):
    options = {"weighted": weighted, "directed": directed, "walk_length": walk_length}
    check_against_numpy(rng, dimension=8, order="2", **options)


@pytest.mark.parametrize("order", ["1", "2"])
def test_frozen_rows_do_not_move(order, rng):
    check_against_numpy(rng, dimension=8, order=order, frozen=range(0, 300, 3))


def test_short_launches_skip_and_repeat_no_group(rng, monkeypatch):
    monkeypatch.setattr(cuda_steps, "ROWS_PER_TEAM", 1)
    monkeypatch.setattr(cuda_steps, "MOST_SWEEPS_AT_ONCE", 2)
    check_against_numpy(rng, dimension=8, order="2", nodes=100)


def test_a_hub_limits_the_samples_in_flight():
    def at_once(edges):
        settings = LineSettings(dimension=8)
        graph = training_graph(edges.astype(np.uint32), None, 2001, settings)
        return cuda_steps.CudaSteps(graph, make_schedule(graph, settings), None).samples_at_once

    leaves = np.arange(1, 2001)
    star, path = (np.column_stack([leaves, ends]) for ends in (0 * leaves, leaves - 1))
    assert at_once(star) < 100 < at_once(path) < 2001
