"""What scikit-learn, pandas and SciPy users expect of every class."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import estimator_checks

import embedgraph
from embedgraph import LINE, RSFK, FirstOrderLINE, PoincareEmbedding, RSFKTransformer
from embedgraph.api.graphs import as_graph

TREE = np.array([(child, (child - 1) // 3) for child in range(1, 40)])
GRAPH_ESTIMATORS = [LINE(dimension=8, epochs=20), PoincareEmbedding(dimension=10, iterations=5)]


@pytest.mark.parametrize("estimator", GRAPH_ESTIMATORS, ids=type)
@pytest.mark.parametrize(
    "check",
    [  # The others fit on a matrix of features, which is no graph.
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_valid_tag_types",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_do_not_raise_errors_in_init_or_set_params",
    ],
)
def test_the_graph_estimators_pass_the_checks_that_apply(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, clone(estimator))


@pytest.mark.parametrize("estimator", GRAPH_ESTIMATORS, ids=type)
def test_a_graph_is_an_array_a_matrix_or_a_frame(estimator):
    parameters, expected = estimator.get_params(), clone(estimator).fit_transform(TREE)
    matrix = sparse.csr_array((np.ones(len(TREE)), TREE.T), shape=(40, 40))
    model = pickle.loads(pickle.dumps(clone(estimator).fit(matrix)))
    np.testing.assert_array_equal(model.embedding_, expected)
    assert model.get_params() == parameters
    named = [(f"n{child}", f"n{parent}") for child, parent in TREE]
    by_name = clone(estimator).fit_transform(named)
    np.testing.assert_array_equal(model.fit_transform(pd.DataFrame(named)), by_name)
    assert model.nodes_[:3].tolist() == ["n1", "n0", "n2"]


@pytest.mark.parametrize("estimator", GRAPH_ESTIMATORS, ids=type)
@pytest.mark.parametrize("make", [np.random.RandomState, np.random.default_rng])
def test_a_generator_serves_as_the_random_state(estimator, make):
    first, again, other = (
        clone(estimator).set_params(random_state=make(seed)).fit_transform(TREE)
        for seed in (1, 1, 2)
    )
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize("dtype", [object, "str", "category"])
def test_frames_keep_their_names_and_refuse_gaps(dtype):
    frame = pd.DataFrame([["007", "NA"], ["x", "007"]], dtype=dtype).assign(weight=[1, 2.5])
    graph = as_graph(frame)
    assert (graph.names.tolist(), graph.edges.tolist()) == (["007", "NA", "x"], [[0, 1], [2, 0]])
    assert graph.weights.tolist() == [1, 2.5]
    frame = pd.DataFrame([["a", "b"], [None, "c"]], dtype=dtype)
    for table in frame, frame.to_numpy():
        with pytest.raises(ValueError, match="edge 1 has no source"):
            as_graph(table)


def test_the_first_order_class_takes_frames_and_matrices():
    model = pickle.loads(pickle.dumps(FirstOrderLINE(8, 20, verbose=False)))
    for graph in pd.DataFrame(TREE), sparse.coo_array((np.ones(39), TREE.T), shape=(40, 40)):
        np.testing.assert_array_equal(model.fit_transform(graph), model.fit_transform(TREE))


@pytest.mark.parametrize(
    "form", [sparse.csr_array, sparse.coo_matrix, lambda rows: pd.DataFrame(rows).convert_dtypes()]
)
def test_points_are_an_array_a_matrix_or_a_frame(form, rng):
    points = rng.random((60, 5)) * (rng.random((60, 5)) < 0.7)
    search = pickle.loads(pickle.dumps(RSFK())).find_nearest_neighbors
    np.testing.assert_array_equal(search(form(points), 4), search(points, 4))
    model = pickle.loads(pickle.dumps(RSFKTransformer().fit(form(points))))
    expected = RSFKTransformer().fit(points).transform(points[:9])
    np.testing.assert_array_equal(model.transform(form(points[:9])).toarray(), expected.toarray())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FirstOrderLINE(embedding_size=0), "embedding_size must be from 1"),
        (lambda: FirstOrderLINE(learning_rate=-1), "learning_rate must be from 0"),
        (lambda: RSFK().find_nearest_neighbors(TREE, 0), "num_nearest_neighbors must be"),
        (lambda: RSFKTransformer(n_neighbors=39).fit_transform(TREE), "n_neighbors .* 1 to 38,"),
        (lambda: LINE(dimension=8.5).fit(TREE), "dimension must be a whole number"),
        (lambda: LINE(dimension="8").fit(TREE), "dimension must be a whole number"),
        (lambda: LINE(start_lr="0.1").fit(TREE), "start_lr must be a number"),
        (lambda: LINE(directed="no").fit(TREE), "directed must be True or False"),
        (lambda: LINE().fit(TREE, freeze=True), "needs `initial`"),
        (lambda: LINE().fit(TREE, initial={1: [1], 2: [1, 2]}), "must be 100 finite numbers"),
        (lambda: LINE().fit([["a", "b"], [np.nan, "b"]]), "edge 1 has no source"),
        (lambda: LINE().fit(np.array([["a", "b", "c"]])), "must hold numbers"),
        (lambda: LINE().fit(pd.DataFrame([[1, 2**24 + 1]], dtype="f4")), "may have merged"),
        (lambda: LINE().fit(np.array([[1, 2049]], "f2")), "may have merged"),
        (lambda: embedgraph.io.read_edges("edges.csv", header="no"), "header must be True or"),
        (lambda: embedgraph.io.read_edges("edges.csv", columns=[2, 1]), "columns must be text"),
    ],
)
def test_a_mistake_is_named_in_the_callers_own_terms(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_whole_float_serves_as_a_count_and_a_series_as_a_mapping():
    start = {1: np.ones(8)}
    plain = LINE(dimension=8, epochs=10).fit_transform(TREE, initial=start)
    loose = LINE(dimension=8.0, epochs=1e1).fit_transform(TREE, initial=pd.Series(start))
    assert np.array_equal(plain, loose)
