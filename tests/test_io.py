import re
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, offered_keywords, run, write

from embedgraph import io
from embedgraph.errors import EmbedgraphError, Setting

FLAG = re.compile(r"(?<![\w-])--?[a-z]")
COUNTED_EDGES = "12 11\n" + "".join(f"{node} 0\n" for node in range(1, 12))
# A reader, a file that it refuses, and the keywords that its error offers, in order.
DOUBTFUL_FILES = [
    (io.read_edges, "1 5 9\n2 6 9\n3 9 4\n", "columns='2,3' columns='1,2,3' columns='1,3'"),
    (io.read_edges, "a\tb\nb\tc\nc\td\te\n", "columns='1,2'"),
    (io.read_edges, "a b\t1\nb c\t2\n", "separator='space' columns='1,2'"),
    (io.read_edges, "source,target\n", "header=False"),
    (io.read_edges, COUNTED_EDGES, "header=True header=False"),
    (io.read_points, "3 1\n5 6\n5 2\n8 4\n", "header=True header=False"),
    (io.read_points, "tree,2019,2020\nash,0.5,1.5\n", "header=True header=False"),
    (io.read_points, "1,5\n2,9\n3,4\n", "row_names=True row_names=False"),
    (io.read_points, "label,a,b\n7,0,255\n7,3,9\n", "columns='2-3' columns='1-3'"),
    (io.read_points, "a,1,x,2\nb,2,y,3\n", "columns='2,4'"),
]


def refusal(function, *arguments, **keywords):
    """Return the error that the call raises, after checking that it spells no flag."""
    with pytest.raises(EmbedgraphError) as caught:
        function(*arguments, **keywords)
    assert not FLAG.search(str(caught.value))
    return caught.value


def test_the_example_in_the_manual_runs():
    write("edges.csv", "from,to,weight\nsea lion,007,2\n007,NA,0.5\n")
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/files.md").read_text(), re.S)
    exec(example, {})
    names, values = io.read_vectors(Path("vectors.csv"))
    assert (names, values.shape) == (["sea lion", "007", "NA"], (3, 8))


def test_a_symmetric_file_gives_both_ways():
    text = "%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n2 1 0.5\n1 1 3\n"
    names, rows = io.read_edges(Path(write("g", text)))
    assert (names, rows.tolist()) == (["2", "1"], [[0, 1, 0.5], [1, 1, 3], [1, 0, 0.5]])


def test_points_take_the_table_settings_as_keywords():
    names, values = io.read_points(write("p", "a|1|2\nb|3|4\n"), separator="|", columns="3")
    assert (names, values.tolist()) == (["a", "b"], [[2], [4]])


@pytest.mark.parametrize(
    ("path", "names", "value", "output_format", "message"),
    [
        ("v", ["a\nb"], 1, "csv", "one line of text"),
        ("v", ["a", "b"], 1, "csv", "2 names need a row each"),
        ("v", ["a"], np.nan, "csv", "must be finite"),
        ("v", ["a b"], 1, "word2vec", "cannot hold the space"),
        ("v", ["\ufeffa"], 1, "npy", "cannot hold the byte-order mark"),
        ("v", ["a"], 1, "json", "must be one of"),
        ("v.npy", ["a"], 1, "csv", "must be npy"),
    ],
)
def test_what_could_not_be_read_back_is_not_written(path, names, value, output_format, message):
    with pytest.raises(ValueError, match=message):
        io.write_vectors(path, names, [[value]], output_format)
    assert not any(Path().iterdir())


@pytest.mark.parametrize(("read", "content", "expected"), DOUBTFUL_FILES)
def test_each_keyword_that_an_error_offers_reads_the_file(read, content, expected):
    offered = offered_keywords(refusal(read, write("f", content)))
    assert offered == offered_keywords(expected)
    for keywords in offered:
        assert read("f", **keywords)[1].size


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_the_encodings_that_an_error_offers_are_real(encoding):
    path = write("g", "caf\xe9\tbar\n".encode(encoding))
    assert {"encoding": encoding} in offered_keywords(refusal(io.read_edges, path))
    assert io.read_edges(path, encoding=encoding)[0] == ["caf\xe9", "bar"]


def test_the_output_format_that_an_error_offers_holds_the_names():
    (keywords,) = offered_keywords(refusal(io.write_vectors, "v", ["a b"], [[1]], "word2vec"))
    io.write_vectors("v", ["a b"], [[1]], **keywords)
    assert io.read_vectors("v")[0] == ["a b"]


@pytest.mark.parametrize(
    ("read", "content", "keywords", "ending"),
    [
        (io.read_edges, "a|b\n", {}, "or give separator='|'"),
        (io.read_edges, "a,b\n", {"columns": "1,3"}, "give columns a number from 1 to 2"),
        (io.read_edges, "a,b\n", {"columns": "1,1"}, "as in columns='2,1' or columns='3-10'"),
        (
            io.read_points,
            "1 2\na 1 2\n",
            {"columns": "2"},
            "row_names do not apply; leave them out",
        ),
    ],
)
def test_other_errors_name_keywords_too(read, content, keywords, ending):
    assert str(refusal(read, write("f", content), **keywords)).endswith(ending)


@pytest.mark.parametrize(
    "content", ["name,value\n", b"caf\xe9 1\n", b"a\0 1\n", "a|1\n", "a 1 x\n"]
)
def test_errors_about_vectors_name_no_setting_because_the_reader_has_none(content):
    error = refusal(io.read_vectors, write("v", content))
    assert not any(isinstance(part, Setting) for part in error.message.parts)


@pytest.mark.parametrize(
    ("read", "content", "expected"),
    [
        (io.read_edges, "source,target,year\na,b,1999\n", "header=False columns='1,2,3'"),
        (io.read_points, "7,0.5\n9,1.5\n", "row_names=False"),
        (io.read_vectors, "name,x\na,0.5\n", ""),
    ],
)
def test_log_lines_offer_only_keywords_that_the_reader_has(read, content, expected, caplog):
    caplog.set_level("INFO")
    read(write("f", content))
    logged = "\n".join(caplog.messages)
    assert "took" in logged
    assert not FLAG.search(logged)
    assert offered_keywords(logged) == offered_keywords(expected)


@pytest.mark.parametrize(
    ("command", "content", "advice"),
    [
        ("line -output v -graph", COUNTED_EDGES, "give -header 1 or -header 0"),
        ("line -output v -graph", "a b\t1\nb c\t2\n", "give -separator space, or -columns 1,2"),
        ("rsfk-knn -output-neighbors n -points", "1,5\n2,9\n3,4\n", "-row-names 1 or -row-names 0"),
        ("evaluate --vectors v --graph", "source,target\n", "give --header 0"),
        ("evaluate --vectors v --graph", "from,to\na,b\n", "(--header 0 reads it as data)"),
    ],
)
def test_commands_spell_the_same_advice_as_their_own_flags(command, content, advice):
    assert advice in run(command, write("f", content), code=1).stderr
