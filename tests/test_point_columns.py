"""Which columns of a table are coordinates, names and labels."""

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, run, write
from sklearn import datasets

from embedgraph.errors import EmbedgraphError, Setting
from embedgraph.files import point_tables
from embedgraph.files.formats import TableFormat
from embedgraph.files.labels import read_labels
from embedgraph.files.points import read_points
from embedgraph.files.tables.numeric_rows import split_numbers
from embedgraph.files.tables.typed import TypedTable
from embedgraph.files.vectors import read_vectors

MISREAD = ROOT / "tests" / "misread"


def points(content, **form):
    found = read_points(write("p", content), TableFormat(**form))
    return found.names and found.names.to_pylist(), found.values.tolist()


def offers(read, content):
    """Return each setting that the refusal of a file names, as keywords."""
    with pytest.raises(EmbedgraphError) as caught:
        read(content)
    parts = caught.value.message.parts
    return [{part.name: part.value} for part in parts if isinstance(part, Setting)]


@pytest.mark.parametrize(
    ("name", "shape", "nearest"),
    [
        ("counts.mtx", (4, 5), [2, 3, 0, 1]),
        ("index-and-id.csv", (4, 2), [1, 0, 3, 2]),
        ("cluster-column.csv", (4, 2), [1, 0, 3, 2]),
        ("label-with-digit.csv", (4, 2), [1, 0, 3, 2]),
        ("name-tab-vector.txt", (4, 2), [1, 0, 3, 2]),
        ("bracketed-vectors.csv", (3, 2), [1, 0, 1]),
    ],
)
def test_files_that_were_misread(name, shape, nearest, caplog):
    caplog.set_level("INFO")
    values = read_points(str(MISREAD / name), TableFormat()).values
    distances = np.linalg.norm(values[:, None] - values, axis=2)
    assert (values.shape, distances.argsort()[:, 1].tolist()) == (shape, nearest)
    assert sum("coordinates" in line or "as a point" in line for line in caplog.messages) == 1


def test_an_id_is_preferred_to_row_numbers():
    content = (MISREAD / "index-and-id.csv").read_text()
    assert points(content)[0] == ["501", "17", "502", "18"]
    assert points(content, row_names=True) == (["0", "1", "2", "3"], points(content)[1])


def test_cleoras_output_is_named():
    path = MISREAD / "cleora-output.txt"
    told = run("rsfk-knn -output-neighbors n -points", path, code=1).stderr
    assert ":1: promises 2 numbers after each name, but the rows hold 3" in told
    assert "-header 1 with -columns 3-4" in told
    names, values = points(path.read_text(), header=True, columns="3-4")
    assert (names[0], values[0]) == ("alvorn", [0.1, 0.2])
    with pytest.raises(EmbedgraphError, match="Cleora"):
        read_vectors(str(path))


def test_no_row_names_overrules_word2vec():
    assert points("2 1\n0 0\n5 5\n", row_names=False) == (None, [[2, 1], [0, 0], [5, 5]])


@pytest.mark.parametrize("heading", [None, "k", "cluster", "cell_id", "leiden", "Unnamed: 0"])
@pytest.mark.parametrize("place", [0, 2, 5])
@pytest.mark.parametrize("kind", ["index", "filtered", "id", "cluster", "float cluster"])
@pytest.mark.parametrize("beside", ["fractions", "counts"])
def test_an_id_or_a_cluster_is_never_silently_a_coordinate(heading, place, kind, beside, rng):
    values = rng.normal(size=(200, 5)) if beside == "fractions" else rng.poisson(20, (200, 5))
    extra = {
        "index": np.arange(200),
        "filtered": np.sort(rng.choice(900, 200, replace=False)),
        "id": rng.choice(10**7, 200, replace=False),
        "cluster": rng.integers(0, 4, 200),
        "float cluster": rng.integers(0, 4, 200).astype(float),
    }[kind]
    frame = pd.DataFrame(values).add_prefix("x")
    frame.insert(place, heading or "", extra)
    content = frame.to_csv(index=False, header=heading is not None)
    try:
        assert points(content)[1] == values.tolist()
    except EmbedgraphError:
        without, kept = offers(points, content)
        assert points(content, **without)[1] == values.tolist()
        assert points(content, **kept)[1] == frame.to_numpy().tolist()


@pytest.mark.parametrize("header", [False, True])
def test_whole_numbered_measurements_are_read(header, rng):
    sparse = rng.poisson(rng.exponential(0.3, 300), (120, 300))
    for values in [
        datasets.load_digits().data,
        datasets.load_digits().data / 16,
        datasets.load_wine().data,
        sparse,
        np.log1p(sparse),
        rng.poisson(rng.lognormal(4, 2, 400), (30, 400)),
        rng.integers(0, 2, (300, 9)),
        rng.integers(1, 6, (300, 9)),
        rng.integers(0, 256, (40, 3)),
        rng.integers(0, 10**6, (50, 2)),
    ]:
        content = pd.DataFrame(values).add_prefix("x").to_csv(index=False, header=header)
        assert points(content) == (None, values.tolist())


def test_a_label_after_pixels_and_an_index_before_a_grid_are_noticed():
    digits = datasets.load_digits(as_frame=True).frame.to_csv(index=False, header=False)
    assert offers(points, digits) == [{"columns": "1-64"}, {"columns": "1-65"}]
    grid = pd.DataFrame(np.ndindex(10, 10))
    assert points(grid.to_csv(header=False, index=False))[1] == grid.to_numpy().tolist()
    assert offers(points, grid.to_csv(header=False)) == [{"row_names": True}, {"row_names": False}]


@pytest.mark.parametrize("separator", [" ", "\t"])
def test_the_row_numbers_of_a_filtered_frame_from_r(separator):
    content = '"s1" "s2"\n"3" 5 1\n"7" 2 3\n"9" 1 2\n'.replace(" ", separator)
    assert points(content) == (["3", "7", "9"], [[5, 1], [2, 3], [1, 2]])


def test_a_missing_number_does_not_make_a_column_names():
    content = "12,0.5\n7,1.5\nn/a,2.5\n31,3.5\n"
    assert offers(points, content) == [{"row_names": True}]
    assert points(content, row_names=True)[0] == ["12", "7", "n/a", "31"]


@pytest.mark.parametrize("separator", [",", "\t", ";"])
@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("cell", [np.ndarray.tolist, np.array, lambda row: tuple(row.tolist())])
def test_a_column_of_vectors(separator, header, cell, rng):
    values = rng.normal(size=(5, 30)).round(4)  # numpy breaks so long a row into lines.
    frame = pd.DataFrame({"text": list("abcde"), "embedding": list(map(cell, values))})
    content = frame.to_csv(sep=separator, header=header, index=False)
    assert points(content) == (list("abcde"), values.tolist())
    assert read_vectors("p").values.tolist() == values.tolist()


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("[0.5, 1]\n[2, 3.5]\n", None),
        ("a [0.5 1]\nb [2 3.5]\n", ["a", "b"]),
        ("a,[0.5, 1]\nb,[2, 3.5]\n", ["a", "b"]),
        ("name\tvector\na\t0.5,1\nb\t2,3.5\n", ["a", "b"]),
        ('embedding,label\n"[0.5, 1]",7\n"[2, 3.5]",7\n', None),
        ('a 0.5 1\n"(0, 1)" 2 3.5\n', ["a", "(0, 1)"]),
        ('"[0, 0]" 0.5 1\n"[0, 1]" 2 3.5\n', ["[0, 0]", "[0, 1]"]),
    ],
)
def test_brackets_in_other_places(content, names):
    assert points(content) == (names, [[0.5, 1], [2, 3.5]])


@pytest.mark.parametrize(
    ("second", "message"),
    [("[1 2 3]", "p:3: .* 3 numbers here and 2"), ("[1 ...]", "p:3: .*cut"), ("[1 nan]", "finite")],
)
def test_bad_vectors_get_their_line(second, message):
    with pytest.raises(EmbedgraphError, match=message):
        points(f"id,v\na,[0.5 1]\nb,{second}\n")


@pytest.mark.parametrize("separator", [",", "\t", " "])
@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("last", ["", "\n", "1|2|n/a|4\n", "1|2||4\n", "1|2|inf|4\n", "a|b|c|d\n"])
def test_numbers_parsed_directly_agree_with_text(separator, header, index, last, rng, monkeypatch):
    frame = pd.DataFrame(rng.normal(size=(1500, 3)) * 10.0 ** rng.integers(-9, 9, (1500, 3)))
    frame = frame.set_axis(list("abc"), axis=1).assign(d=rng.integers(20, 90, 1500))
    content = frame.to_csv(sep=separator, header=header, index=index, index_label="id")
    content += last.replace("|", separator)

    def outcome():
        try:
            found = read_points(write("p", content), TableFormat())
        except EmbedgraphError as error:
            return str(error)
        return found.names, found.values.tolist(), list(found.lines)

    expected = outcome()
    monkeypatch.setattr(point_tables, "LEAST_BYTES_PARSED_DIRECTLY", 0)
    assert outcome() == expected
    if not last:
        assert expected[1] == frame.to_numpy().tolist()
        assert isinstance(point_tables.table_of_points("p", content.encode(), None), TypedTable)


def labels(content, **form):
    found = read_labels(write("labels", content), TableFormat(**form))
    return found.nodes.to_pylist(), found.labels.to_pylist()


LABEL_ROWS = "7,ash,tree\n8,elm,tree\n9,rye,grass\n10,oat,grass\n"


@pytest.mark.parametrize("header", ["id,name,type", "id,page_name,page_type", "id,title,genre"])
def test_names_are_not_labels(header):
    assert labels(f"{header}\n{LABEL_ROWS}") == (["7", "8", "9", "10"], ["tree", "grass"])


def test_without_a_header_the_labels_are_asked_for():
    first, everything = offers(labels, LABEL_ROWS)
    assert labels(LABEL_ROWS, **first)[1] == ["tree", "grass"]
    assert len(labels(LABEL_ROWS, **everything)[1]) == 6


@pytest.mark.parametrize("header", [",node,label", ",gene,kind"])
def test_an_index_is_not_a_label(header):
    assert labels(f"{header}\n{LABEL_ROWS}") == (["ash", "elm", "rye", "oat"], ["tree", "grass"])


def test_converted_numbers_are_pythons_to_the_bit(rng):
    values = rng.normal(size=20_000) * 10.0 ** rng.integers(-300, 300, 20_000)
    values[::2] = rng.normal(size=10_000)
    fields = [f"{x:{form}}" for form in ("", ".18e", ".6f", ".19g", ".22E") for x in values]
    fields += [f"{2**53 + step}{end}" for step in range(9) for end in ("", ".001", "0e-1")]
    fields += [f"{2.0**power:.{digits}e}" for power in range(-900, 900) for digits in (15, 18)]
    fields += ["-0", "-0.0", "0e999", "+1", ".5", "5.", "5e-324", "007", "9" * 19, "9" * 20]
    fields += ["9" * 20 + ".", "9" * 19 + ".9", "0." + "9" * 20, "0.000" + "9" * 19]
    rows = np.frombuffer("".join(f"a,{field}\n" for field in fields).encode(), np.uint8)
    numbers, _ = split_numbers(rows, ",", False, np.array([False, True]))
    assert numbers.tobytes() == np.array(list(map(float, fields))).tobytes()


@pytest.mark.parametrize("field", ["", "-", ".", "1e", "1e+", "1.2.3", "1x", "1e999", "nan", "1,2"])
def test_anything_else_is_left_to_the_parser_of_text(field):
    rows = np.frombuffer(f"a,1\nb,{field}\n".encode(), np.uint8)
    assert split_numbers(rows, ",", False, np.array([False, True])) is None


def test_a_column_that_outweighs_a_numbered_series_is_asked_about(rng):
    frame = pd.DataFrame(rng.normal(size=(30, 20))).add_prefix("emb_")
    frame.insert(0, "gc_content", 100 * rng.random(30))
    frame.to_csv("p.csv", index=False)
    with pytest.raises(EmbedgraphError, match=r"'gc_content'.*columns='2-21'"):
        read_points("p.csv", TableFormat())
