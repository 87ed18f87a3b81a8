from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import shared, write

from embedgraph.errors import EmbedgraphError
from embedgraph.files.formats import TableFormat
from embedgraph.files.labels import read_labels, read_rated_pairs
from embedgraph.files.neighbors import read_neighbors
from embedgraph.files.points import read_points
from embedgraph.files.vectors import read_vectors

NAMES, VALUES = ["ash", "elm", "fir", "oak"], [[1.5, 2.25], [3, -1], [0.5, 4], [7.25, 1]]
ROWS = "".join(f"{name},{x},{y}\n" for name, (x, y) in zip(NAMES, VALUES, strict=True))
FRAME = pd.DataFrame(VALUES, index=NAMES)


def points(content, **form):
    found = read_points(write("p", content), TableFormat(**form))
    return found.names and found.names.to_pylist(), found.values.tolist()


@pytest.mark.parametrize(
    "content",
    [
        ROWS,
        "name,x,y\n" + ROWS + ",,\n",
        "Trees\n\nname,x,y\n" + ROWS,
        "name,x,y,remarks\n" + ROWS.replace("\n", ",checked\n", 2),
        "name,Na,Mg\n" + ROWS,
        "name,x,index\n" + ROWS,
        FRAME.to_csv(),
        FRAME.to_csv(index_label="id"),
        FRAME.to_csv(sep=";", decimal=","),
        FRAME.to_csv(sep="\t", decimal=","),
        FRAME.set_axis(["x", "y"], axis=1).assign(name=NAMES).to_csv(index=False),
    ],
)
def test_tables_as_people_save_them(content):
    assert points(content) == (NAMES, VALUES)


@pytest.mark.parametrize("name", ["Total", "TOTALS", "Grand total", "sum", "Average", "Mean"])
@pytest.mark.parametrize("numbers", ["12.25,6.25", "1,2", ",6.25"])
def test_a_last_row_named_as_a_summary_is_refused_whatever_it_holds(name, numbers):
    with pytest.raises(
        EmbedgraphError, match=f"p:7: .* named '{name}'.*delete that row, or rename"
    ):
        points(f"name,x,y\n{ROWS},,\n{name},{numbers}\n")


def test_a_summary_is_found_in_whichever_column_holds_the_names():
    with pytest.raises(EmbedgraphError, match="p:3: the last row is named 'Total'"):
        points("x,name\n0.5,ash\n0.5,Total\n")


@pytest.mark.parametrize(
    "content",
    [
        "name,x,y\n" + ROWS + "yew,12.25,6.25\n",
        "name,x,y\n" + ROWS + "Subtotal,12.25,6.25\n",
        "name,x,y\n" + ROWS.replace("ash", "Total") + "yew,12.25,6.25\n",
        ROWS + "Total,12.25,6.25\n",
        FRAME.to_csv(index=False, header=["x", "y"]) + "12.25,6.25\n",
    ],
)
def test_any_other_last_row_is_a_point(content, caplog):
    assert points(content)[1] == [*VALUES, [12.25, 6.25]]
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_a_first_point_that_could_be_a_word2vec_header_is_not_dropped():
    content = "3 1\n5 6\n5 2\n8 4\n"
    with pytest.raises(EmbedgraphError, match=r"p:1: .*header=True or header=False"):
        points(content)
    assert points(content, header=False) == (None, [[3, 1], [5, 6], [5, 2], [8, 4]])
    assert points("2 1\n7 0.5\n9 2\n", header=True) == (["7", "9"], [[0.5], [2]])
    assert points("2 1\nash 0.5\n9 2\n") == (["ash", "9"], [[0.5], [2]])


def test_columns_by_range_and_by_the_headings_that_r_writes():
    assert points(ROWS.replace("\n", ",x\n"), columns="2-3") == (NAMES, VALUES)
    table = '"x" "y"\n"1" 0.5 2\n"2" 3 4\n'
    assert points(table, columns="y") == (["1", "2"], [[2], [4]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("tree,2019,2020\n" + ROWS, "p:1: .*header=True or header=False"),
        (FRAME.to_csv(index=False), "p:1: .*header=True or header=False"),
        ("label,a,b\n7,0,255\n7,3,9\n", "p:2: column 'label' may be no coordinate.*='2-3'"),
        ("x,y,mass\n0.5,1,5 kg\n1.5,2,1 t\n", "p:2: column 'mass' holds text.*columns='1-2'"),
        ("name,x,y\nyew,n/a,n/a\n" + ROWS, "p:2: column 'x' .* is 'n/a'"),
        ("a;1,5;1.200\nb;2,5;3\n", "p:1: .* over a thousand"),
        (b"\x89HDF\r\n\x1a\n", "p: is an HDF5 file"),
    ],
)
def test_doubtful_tables_get_their_line_and_cause(content, message):
    with pytest.raises(EmbedgraphError, match=message):
        points(content)


@pytest.mark.parametrize("path", ["p.fbin", "p.fvecs", "p.npy"])
def test_a_header_that_promises_terabytes_is_refused(path):
    with Path(path).open("wb") as stream:
        if path == "p.npy":
            header = {"descr": "<f4", "fortran_order": False, "shape": (2**31 - 1, 4096)}
            np.lib.format.write_array_header_1_0(stream, header)
        stream.write(np.array([2**31 - 1, 4096, 0], "<u4").tobytes())
    with pytest.raises(EmbedgraphError, match=r"promises|do not match the sizes"):
        read_points(path, TableFormat())


@pytest.mark.parametrize(
    "content",
    [FRAME.to_csv(), FRAME.assign(note="fine", name=NAMES).add_prefix("_").to_csv(index=False)],
)
def test_vectors_saved_by_pandas(content):
    vectors = read_vectors(write("v", content))
    assert (vectors.names.to_pylist(), vectors.values.tolist()) == (NAMES, VALUES)


def test_errors_about_vectors_name_the_real_cause():
    with pytest.raises(EmbedgraphError, match=r"v:1: not utf-8 text; save the file as UTF-8$"):
        read_vectors(write("v", b"caf\xe9 1 2\n"))


def test_any_negative_neighbour_is_an_unfilled_place():
    np.save("n.npy", [[1, -(2**31)]])
    assert read_neighbors("n.npy", None, 2).tolist() == [[1, -1]]


def test_ratings_are_found_by_their_headings():
    path = write("r", "score,word2,word1\n5.5,mammal,dog\n")
    assert read_rated_pairs(path, TableFormat()) == [("dog", "mammal", 5.5)]


@pytest.mark.parametrize(
    ("name", "counts"),
    [("blogcatalog", (10_312, 39, 14_476)), ("cora", (2708, 7, 2708)), ("wiki", (2405, 17, 2405))],
)
def test_real_labels_load(name, counts):
    found = read_labels(str(shared(f"data/{name}.labels.txt")), TableFormat())
    assert (len(found.nodes), len(found.labels), len(found.memberships)) == counts


def test_real_ratings_load():
    path = shared("data/hyperlex-nouns.txt")
    header, *rows = (line.split() for line in path.read_text().splitlines())
    expected = [(*row[:2], float(row[header.index("AVG_SCORE")])) for row in rows]
    assert len(expected) == 2163
    assert read_rated_pairs(str(path), TableFormat()) == expected
