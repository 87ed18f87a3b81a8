import numpy as np
import pytest
from conftest import MAMMALS, shared

from embedgraph.compute import simd
from embedgraph.compute.jit import kernel
from embedgraph.compute.random import LANES
from embedgraph.files.edges import read_edges
from embedgraph.files.formats import TableFormat
from embedgraph.graph import alias
from embedgraph.graph.adjacency import adjacency
from embedgraph.graph.hierarchy import ClosureTooLargeError, CycleError, closure
from embedgraph.graph.recognition import as_hierarchy


@pytest.mark.parametrize("seed", range(5))
def test_closure_matches_matrix_powers(seed):
    rng = np.random.default_rng(seed)
    order = rng.permutation(40)
    linked = np.triu(rng.random((40, 40)) < 0.08, 1)[order][:, order]
    reach = np.linalg.matrix_power(linked + np.eye(40), 40) * (1 - np.eye(40)) > 0
    closed = closure(adjacency(np.argwhere(linked).astype(np.uint32), 40))
    assert sorted(closed.ancestors.edges().tolist()) == np.argwhere(reach).tolist()
    assert closed.direct_pairs == (reach & ~(reach @ reach)).sum()


def test_a_cycle_is_found_behind_a_tail():
    with pytest.raises(CycleError) as caught:
        closure(adjacency(np.array([[0, 1], [1, 2], [2, 3], [3, 1]], np.uint32), 4))
    assert caught.value.nodes == [1, 2, 3]


def test_a_huge_closure_is_refused_before_it_is_built():
    chain = np.column_stack([np.arange(1, 10**6), np.arange(10**6 - 1)]).astype(np.uint32)
    with pytest.raises(ClosureTooLargeError, match="499,999,500,000 pairs"):
        closure(adjacency(chain, 10**6))


@pytest.mark.parametrize(
    ("name", "columns", "expected"),
    [
        (None, None, True),
        ("phylo_tree.edges", "2,1", True),
        ("ca-CSphd.edges", None, False),  # Its pairs are sorted, and it has 643 roots.
        ("labelled/dblp.edges.tsv.gz", None, False),
        ("semeval-science.taxo", "2,3", True),
        ("semeval-environment.tsv", None, True),
        ("blogcatalog.edges.tsv.gz", None, False),
        ("twitch-ptbr.edges.csv", None, False),
        ("chesapeake.mtx", None, False),
    ],
)
def test_taxonomies_are_hierarchies_and_sorted_friendships_are_not(name, columns, expected):
    listed = read_edges(
        str(shared(f"data/{name}") if name else MAMMALS), TableFormat(columns=columns)
    )
    assert (as_hierarchy(listed.edges, len(listed.names), listed.name) is not None) == expected


@pytest.mark.parametrize("seed", range(5))
def test_an_alias_table_holds_each_weight(seed):
    rng = np.random.default_rng(seed)
    weights = rng.pareto(0.7, 300) * (rng.random(300) < 0.8)
    table = alias.alias_table(weights)
    kept = (table >> np.uint64(32)) / 2**32
    shares = kept + np.bincount(table.astype(np.uint32), 1 - kept, 300)
    np.testing.assert_allclose(shares / 300, weights / weights.sum(), atol=1e-9)
    assert not shares[weights == 0].any()


@kernel
def draw_slots(table, into):
    for at in range(0, len(into), LANES):
        simd.store(into, at, alias.draw(table, np.uint64(12345), at))


def test_alias_draws_follow_the_weights_and_are_independent():
    weights, drawn = np.array([1.0, 0, 7, 2, 10]), np.zeros(2**20, np.uint32)
    draw_slots(alias.alias_table(weights), drawn)
    for lag in (1, 2, 16):
        pairs = np.bincount(5 * drawn[lag:] + drawn[:-lag], minlength=25) / len(drawn)
        np.testing.assert_allclose(pairs, np.outer(weights, weights).ravel() / 400, atol=0.002)
