import inspect
import json
import pickle
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import AWKWARD, run, shared, write
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import f1_score

from embedgraph import LINE, FirstOrderLINE
from embedgraph.files.arrow import text_array
from embedgraph.files.formats import CPP_TEXT_FORMAT, TableFormat
from embedgraph.files.labels import read_labels
from embedgraph.files.output.vectors import write_vectors
from embedgraph.files.vectors import read_vectors
from embedgraph.geometry import to_unit_length
from embedgraph.metrics.classification import f1_scores

CLIQUES = np.array([*combinations(range(8), 2), *combinations(range(8, 16), 2), (7, 8)])
CLIQUES_TEXT = "".join(f"{a} {b}\n" for a, b in CLIQUES)


def train(flags="", text=CLIQUES_TEXT, code=0):
    write("g.txt", text)
    source = "" if "-train" in flags else "-graph g.txt"
    return run(f"line {source} -output v -dimension 8 {flags}", code=code)


def vectors():
    return read_vectors("v").values


def assert_cliques_are_apart(rows):
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    cosines = (unit @ unit.T)[np.ix_(*[[*range(7), *range(9, 16)]] * 2)]  # Without the bridge.
    assert min(cosines[:7, :7].min(), cosines[7:, 7:].min()) > cosines[:7, 7:].max()


CLIQUE_FLAGS = [
    "",
    "-order both",
    "-preset quality",
    "-train g.txt -directed 0 -samples 0.02",
    "-train g.txt -directed 0 -samples 0.02 -order 1 -negative 1",
    "-walk-length 2 -weight-decay 0.01 -negative-weight 2",
]


@pytest.mark.parametrize("flags", CLIQUE_FLAGS)
def test_two_cliques_come_apart(flags):
    train(flags)
    assert_cliques_are_apart(vectors())


def test_the_documented_cpp_command_gives_files_that_gensim_loads():
    from gensim.models import KeyedVectors  # Here, so that the GPU's tests need no gensim.

    write("net.txt", "".join(f"n{a} n{b} 1\nn{b} n{a} 1\n" for a, b in CLIQUES))
    flags = "-size 200 -order 2 -negative 5 -samples 0.1 -rho 0.025 -threads 20"
    loaded = []
    for binary in (0, 1):
        result = run(f"line -train net.txt -output vec.txt -binary {binary} {flags}")
        loaded.append(KeyedVectors.load_word2vec_format("vec.txt", binary=binary))
    assert (
        "Number of edges: 114\nNumber of vertices: 16\nOrder: 2\nSamples: 0.1M\n" in result.stderr
    )
    assert loaded[0].index_to_key == loaded[1].index_to_key == [f"n{n}" for n in range(16)]
    np.testing.assert_allclose(loaded[0].vectors, loaded[1].vectors, atol=6e-7)


def test_we_write_the_cpp_programs_bytes():
    golden = read_vectors(str(shared("golden/line_order2.bin")))
    for output_format, name in (CPP_TEXT_FORMAT, "txt"), ("word2vec-binary", "bin"):
        write_vectors("v", golden.names, golden.values, output_format)
        assert Path("v").read_bytes() == shared(f"golden/line_order2.{name}").read_bytes()


def test_six_decimals_are_printfs(rng):
    values = (rng.normal(size=5000) * 10.0 ** rng.integers(-8, 5, 5000)).astype(np.float32)
    values[:5] = 0.0, -0.0, 0.9999999, 1 / 128, 3 / 128  # The last two are ties.
    write_vectors("v", text_array(["a"]), values[None], CPP_TEXT_FORMAT)
    assert (
        Path("v").read_text() == "1 5000\na " + "".join(f"{v:f} " for v in values.tolist()) + "\n"
    )


def test_two_columns_blank_lines_and_comments_mean_weight_one():
    train("-train g.txt -samples 0.01", CLIQUES_TEXT.replace("\n", " 1\n"))
    expected = Path("v").read_bytes()
    train("-train g.txt -samples 0.01", "# my graph\n" + CLIQUES_TEXT.replace("\n", "\n\n"))
    assert Path("v").read_bytes() == expected


@pytest.mark.parametrize(
    "flags", ["-order 1", "-order 2", "-order both -normalize 1 -walk-length 2"]
)
@pytest.mark.parametrize("directed", [0, 1])
@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        ("a b\n", 2),
        ("a a\n", 1),
        pytest.param("".join(f"leaf{n} hub\n" for n in range(20_000)), 20_001, id="star"),
        *(
            pytest.param((AWKWARD / name).read_text(), nodes, id=name)
            for name, nodes in [
                ("sinks-and-heavy-weights.txt", 7),
                ("no-negatives.tsv", 3),
                ("cycle-loop-repeat.tsv", 8),
                ("long-names.tsv", 6),
            ]
        ),
    ],
)
def test_every_node_of_an_odd_graph_gets_a_finite_row(text, nodes, directed, flags):
    train(f"-train g.txt -samples 0.2 -directed {directed} {flags}", text)
    assert vectors().shape == (nodes, 8)


@pytest.mark.parametrize(
    ("flags", "text", "notice"),
    [
        ("-train g.txt", CLIQUES_TEXT, "1 of 16 nodes have no edge from them"),
        ("-samples 0.001", CLIQUES_TEXT, "too few to learn"),
        ("", "a b 1\nb c 0\nc a 2\n", "dropped 1 edges of weight 0"),
        ("", "a b\na b\nc c\n", "1 lines repeat an earlier edge"),
        ("-verbose 1", CLIQUES_TEXT, "100.0%  loss: "),
    ],
)
def test_notices(flags, text, notice):
    assert notice in train(flags, text).stderr


@pytest.mark.parametrize(
    ("flags", "text", "code", "message"),
    [
        ("-train g.txt -rho 50 -order 1", CLIQUES_TEXT, 1, "diverged"),
        ("", "a b 1\nb c -1\n", 1, "g.txt:2"),
        ("", "a b 0\n", 1, "no edge with a weight above 0"),
        ("", "", 1, "no data"),
        ("-output missing/v", CLIQUES_TEXT, 1, "folder does not exist"),
        ("-output /dev/full", CLIQUES_TEXT, 1, "cannot be written"),
        ("-train g.txt", "big cat\tanimal\n", 1, "cannot hold the space"),
        ("-threads 0", CLIQUES_TEXT, 2, "-threads"),
        ("-negativ 5", CLIQUES_TEXT, 2, "'-negative'"),
        ("-order 3", CLIQUES_TEXT, 2, "-order"),
        ("-epochs 1 -samples 1", CLIQUES_TEXT, 2, "alternatives"),
        ("-train g.txt -graph g.txt", CLIQUES_TEXT, 2, "only one"),
    ],
)
def test_refusals_leave_no_output(flags, text, code, message):
    assert message in train(flags, text, code).stderr
    assert [path.name for path in Path().iterdir()] == ["g.txt"]


def test_the_seed_decides_and_checkpoints_change_nothing():
    outputs = []
    for flags in "-seed 4", "-seed 4 -checkpoint-interval 5", "-seed 5":
        train(f"-epochs 10 {flags}")
        outputs.append(Path("v").read_bytes())
    assert outputs[0] == outputs[1] != outputs[2]
    saved = sorted(Path().glob("v-*"))
    assert [path.name for path in saved] == [f"v-after-{n:06d}-epochs" for n in (0, 5, 10)]
    assert saved[0].read_bytes() != saved[1].read_bytes() != saved[2].read_bytes() == outputs[0]


@pytest.mark.parametrize("flags", ["-order 1", "-order 2", "-order both"])
def test_new_nodes_join_frozen_ones(flags):
    train(flags)
    old = vectors()
    train(
        f"{flags} -input-vectors v -freeze-input-vectors 1", CLIQUES_TEXT + "new 1\nnew 2\nnew 3\n"
    )
    np.testing.assert_array_equal(vectors()[:16], old)
    assert (old[:7] @ vectors()[16]).mean() > (old[9:] @ vectors()[16]).mean()


def test_a_warm_start_begins_where_the_input_ends():
    train()
    old = vectors()
    train("-input-vectors v -epochs 1")
    assert 0 < np.abs(vectors() - old).max() < 0.5
    assert "dimension 8, but -dimension is 4" in train("-input-vectors v -size 4", code=1).stderr


def test_unit_lengths():
    train("-order both -dimension 7")
    for half in np.hsplit(vectors(), [3]):
        np.testing.assert_allclose(np.linalg.norm(half, axis=1), 1, rtol=1e-6)
    rows = np.array([[0, 0], [3, 4]], np.float32)
    to_unit_length(rows)
    np.testing.assert_allclose(rows, [[0, 0], [0.6, 0.8]])


def test_the_class_has_the_originals_signature():
    parameters = inspect.signature(FirstOrderLINE).parameters.values()
    parameters = [parameter for parameter in parameters if parameter.kind != parameter.KEYWORD_ONLY]
    assert [(parameter.name, parameter.default) for parameter in parameters] == [
        ("embedding_size", 100),
        ("number_of_epochs", 2000),
        ("learning_rate", 0.01),
        ("learning_rate_decay", 0.999),
        ("random_state", 123675),
        ("verbose", True),
    ]


def test_the_class_is_the_command_and_can_be_silent(capfd):
    rows = FirstOrderLINE(8, verbose=False).fit_transform(CLIQUES)
    assert capfd.readouterr() == ("", "")
    train()
    np.testing.assert_array_equal(rows, vectors().astype(np.float32))
    padded = FirstOrderLINE(number_of_epochs=0).fit_transform(CLIQUES, number_of_nodes=200)
    assert (padded.shape, padded.dtype) == ((200, 100), np.float32)
    assert 0.99 < np.abs(padded).max() <= 1


@pytest.mark.parametrize("edges", [[[0, 5]], [[-1, 2]], [[0.5, 1]], [0, 1], np.empty((0, 2))])
def test_the_class_refuses_bad_edges(edges):
    with pytest.raises(ValueError, match="must"):
        FirstOrderLINE().fit_transform(edges, number_of_nodes=5)


def test_the_estimator_takes_arrays_frames_and_sparse_matrices():
    model = clone(LINE(dimension=8, random_state=3))
    expected = model.fit_transform(CLIQUES)
    assert_cliques_are_apart(expected)
    matrix = sparse.coo_array((np.full(len(CLIQUES), 2.0), CLIQUES.T), shape=(16, 16))
    np.testing.assert_array_equal(model.fit_transform(matrix), expected)
    model = pickle.loads(pickle.dumps(model.fit(pd.DataFrame(CLIQUES + 100))))
    np.testing.assert_array_equal(model.embedding_, expected)
    assert model.nodes_.tolist() == list(range(100, 116))
    assert (model.fit_transform(CLIQUES, initial={3: np.ones(8)}, freeze=True)[3] == 1).all()


def test_f1_matches_scikit_learn(rng):
    truth, guessed = rng.random((2, 50, 6)) < 0.3
    expected = [f1_score(truth, guessed, average=kind) for kind in ("micro", "macro")]
    assert f1_scores(truth, guessed) == pytest.approx(expected)


@pytest.mark.parametrize("layout", ["{0} {1} {2}\n", "{0},{1}\n{0},{2}\n"])
def test_classify_finds_planted_labels_and_not_shuffled_ones(layout, rng):
    labels = np.column_stack([rng.integers(3, size=300), rng.integers(3, 5, size=300)])
    write("labels", "".join(layout.format(f"n{n}", *pair) for n, pair in enumerate(labels)))
    names, planted = text_array(f"n{n}" for n in range(300)), np.eye(5)[labels].sum(axis=1)
    found = []
    for rows in planted, rng.permutation(planted):
        write_vectors("v", names, rows, "csv")
        found.append(json.loads(run("evaluate classify --vectors v --labels labels --json").stdout))
    assert (found[0]["micro_f1"], found[0]["macro_f1"], found[0]["labels"]) == (1, 1, 5)
    assert found[1]["micro_f1"] == pytest.approx(0.5, abs=0.06)  # By naming the two commonest.
    assert found[1]["micro_f1_std"] > 0


def test_the_quality_preset_on_cora():
    run("line -preset quality -dimension 128 -output v -graph", shared("data/cora.edges.txt"))
    result = run("evaluate classify --json --vectors v --labels", shared("data/cora.labels.txt"))
    assert json.loads(result.stdout)["micro_f1"] > 0.8


@pytest.mark.parametrize(
    "text",
    ["a x\nb y z\n", "label,node\nx,a\ny,b\nz,b\n", "node,label,remarks\na,x,new\nb,y,\nb,z,old\n"],
)
def test_label_files_are_read_by_their_headings(text):
    found = read_labels(write("labels", text), TableFormat())
    assert (found.nodes.to_pylist(), found.labels.to_pylist()) == (["a", "b"], ["x", "y", "z"])
    assert found.memberships.tolist() == [[0, 0], [1, 1], [1, 2]]


def test_first_order_on_blogcatalog_keeps_up_with_the_cpp_program():
    flags = "-directed 0 -order 1 -size 128 -samples 50 -binary 1 -output v"
    run(f"line {flags} -train", shared("data/blogcatalog.edges.tsv.gz"))
    command = "evaluate classify --json --splits 2 --vectors v --labels"
    found = json.loads(run(command, shared("data/blogcatalog.labels.txt")).stdout)
    # Seeds give 0.372 to 0.382; with negatives from one block, 0.360.
    assert found["micro_f1"] > 0.368
