import gzip
import random

import pytest
from conftest import AWKWARD, shared, write

from embedgraph.errors import EmbedgraphError
from embedgraph.files.edges import read_edges
from embedgraph.files.formats import TableFormat

CLEAN = [("dog", "mammal"), ("cat", "mammal"), ("mammal", "animal")]
TSV = "dog\tmammal\ncat\tmammal\nmammal\tanimal\n"
CSV, SPACED = TSV.replace("\t", ","), TSV.replace("\t", " ")


def pairs(content, **form):
    listed = read_edges(write("g", content), TableFormat(**form), weighted=True)
    names = listed.names.to_pylist()
    return [(names[source], names[target]) for source, target in listed.edges]


@pytest.mark.parametrize(
    "content",
    [
        TSV,
        CSV,
        SPACED,
        TSV.replace("\t", ";"),
        TSV.replace("\t", "   "),
        TSV.replace("\t", ", "),
        TSV.replace("\t", " \t "),
        TSV.replace("\n", "\r\n"),
        TSV.replace("\n", "\r"),
        TSV.replace("\n", "\n\n"),
        TSV.strip(),
        "\ufeff" + TSV,
        CSV.replace("\n", ",,\n") + ",,,\n",
        CSV.replace("\n", ",\n", 1),
        "  " + SPACED.replace("\n", " \n  "),
        '"dog","mammal"\n"cat", "mammal"\nmammal,"animal"\n',
        "Child\tParent\n" + TSV,
        "child_id,parent_id\n" + CSV.replace("cat", "child_id,parent_id\ncat"),
        "parent,child\nmammal,dog\nmammal,cat\nanimal,mammal\n",
        "Id,Source,Target,Note\n1,dog,mammal,x\n2,cat,mammal,\n3,mammal,animal,y\n",
        "node_2,note,node_1\nmammal,x,dog\nmammal,x,cat\nanimal,x,mammal\n",
        "parent,name\nmammal,dog\nmammal,cat\nanimal,mammal\n",
        "My animals\nsource,target\n" + CSV,
        "parent,child,note\nmammal,dog,\nmammal,cat,\nanimal,mammal,\n",
        "My animals,\n,\n" + CSV,
        "My animals\nsource target\n" + SPACED,
        "# two words\n% more\n#source\ttarget\n" + TSV,
        "# comment\n" + SPACED,
        "#parent\tchild\nmammal\tdog\nmammal\tcat\nanimal\tmammal\n",
        "# source target\nsource target\n" + SPACED,
        "0,1\n" + CSV,
        CSV.replace("\n", "\t\n"),
        "\ufeff" + TSV.replace("cat", "\ufeffcat"),
        "sep=;\n" + TSV.replace("\t", ";"),
        gzip.compress(TSV.encode(), mtime=0),
    ],
)
def test_files_as_people_save_them(content):
    assert pairs(content) == CLEAN


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("#tag\tother\nx\ty\n", [("#tag", "other"), ("x", "y")]),
        ("#a #b\n#b #c\n", [("#a", "#b"), ("#b", "#c")]),
        ("child\tparent\nparent\tperson\n", [("child", "parent"), ("parent", "person")]),
        ('"grey" owl\tbird\n5" nail\t"x\n', [('"grey" owl', "bird"), ('5" nail', '"x')]),
        ('" a  b ",c\n"d ""e""",c\n', [(" a  b ", "c"), ('d "e"', "c")]),
        ("My graph\nu v\n1 2\n2 3\n", [("1", "2"), ("2", "3")]),
        ("left,right\n1,2\n2,3\n", [("1", "2"), ("2", "3")]),
        ("1 2\t5\n2 3\t7\n", [("1", "2"), ("2", "3")]),
        ("a\tb\nc\td\ne\t1\nf\tx\n", [("a", "b"), ("c", "d"), ("e", "1"), ("f", "x")]),
        ("% bip unweighted\n1 1\n", [("left:1", "right:1")]),
        ("%MatrixMarket matrix coordinate pattern general\n2 3 1\n2 2\n", [("row:2", "column:2")]),
        ('"from" "to"\n"1" "a" "b"\n"2" "b" "c"\n', [("a", "b"), ("b", "c")]),
        ("a;b;0,5\nb;c;1,5\n", [("a", "b"), ("b", "c")]),
    ],
)
def test_names_stay_names(content, expected):
    assert pairs(content) == expected


@pytest.mark.parametrize("name", ["names-like-values", "names-with-spaces", "long-names"])
def test_awkward_names_come_back_unchanged(name):
    text = (AWKWARD / f"{name}.tsv").read_text()
    assert pairs(text) == [tuple(line.split("\t")) for line in text.splitlines()]


@pytest.mark.parametrize(
    ("content", "weights"),
    [
        ("a;b;1,125\nb;c;2\n", [1.125, 2]),
        ("a;b;1.125\nb;c;2\n", [1.125, 2]),
        ("a\tb\t0,5\nb\tc\t1,200\n", [0.5, 1.2]),
        ("protein1 protein2 combined_score\na b 150\n", [150]),
        ("# weight source target\n2 a b\n", [2]),
    ],
)
def test_weights(content, weights):
    assert read_edges(write("g", content), TableFormat(), weighted=True).weights.tolist() == weights


def test_a_column_that_could_be_the_weight_is_logged(caplog):
    caplog.set_level("INFO")
    pairs("source,target,year\na,b,1999\n")
    assert "columns='1,2,3' takes column 'year' as the weight" in caplog.text


def test_a_spreadsheet_export():
    listed = read_edges(str(AWKWARD / "spreadsheet-export.csv"), TableFormat(), weighted=True)
    assert listed.names.to_pylist()[:3] == ["quillet", "brannock", "fenwit, lesser"]
    assert (len(listed.names), listed.weights.tolist()) == (6, [1, 2, 1, 0.5, 1])


def test_flags_settle_what_the_file_does_not():
    assert pairs("x|b|a\nx|c|a\n", separator="|", columns="3,2") == [("a", "b"), ("a", "c")]
    assert pairs("Boss,Staff\na,b\n", columns="staff,boss") == [("b", "a")]
    assert pairs("Boss,Staff\na,b\n", header=True) == [("a", "b")]
    assert pairs("from,to\n", header=False) == [("from", "to")]
    assert pairs("é\tü\n".encode("utf-16"), encoding="utf-16") == [("é", "ü")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "g: holds no data"),
        ((AWKWARD / "comments-only.txt").read_text(), "g: holds no data"),
        ("source,target\n", "g:1: a header, but no data"),
        ("# a > b\n", "g: holds no data"),
        ((AWKWARD / "short-line.txt").read_text(), "g:4: column 2 is empty"),
        (
            (AWKWARD / "bad-weights.txt").read_text(),
            "g:3: .* is '-2'; write a finite number of at least 0",
        ),
        ((AWKWARD / "bad-weights.txt").read_text().replace("-2", "2"), "g:4: .* is 'nan'"),
        ("a b 1\nb c heavy\nc d -1\n", "g:2: .* is 'heavy'"),
        ("a\nb\n", "g:1: expected 2 columns, found 1"),
        ("lonely\n" + TSV, "g:1: no other line has the names in 'lonely'"),
        (TSV + "\n\ncat animal\n", "g:6: 'cat animal' is not split as the other lines are"),
        ("id,parent\n1,\n2,1\n3,1\n(3 rows)\n", "g:5: .* the last line.*columns='1,2'"),
        ("userId,movieId,rating\n1,1,5\n1,2,3\nTotal,,8\n", "g:4: .* is empty in 'Total,,8'"),
        (TSV * 200 + "a\tb\tc\n", "g:601: .* more columns"),
        ("0\tdog\tmammal\n1\tcat\tmammal\n", r"g:1: .*'0\\tdog\\tmammal'.*columns='2,3'"),
        ("1 5 9\n2 6 9\n3 9 4\n", "g:1: cannot tell"),
        ("a b\t1\nb c\t2\n", "g:1: .*separator="),
        ("a b 0,5\nb c 1,5\n", "g:1: .*separator='space'"),
        ("a;b;1,5\nb;c;1.200\n", "g:2: .* '1.200', which may be a fraction or over a thousand"),
        ("a;b;300\nb;c;1.200\n", "g:2: .* over a thousand"),
        ("a\tb\t300\nb\tc\t1,200\n", "g:2: .* over a thousand"),
        ("a,b,n/a\nc,d,1\ne,f,2\n", "g:1: .* is 'n/a'"),
        ("source,target,weight\na,b,about 2\nc,d,1\ne,f,2\n", "g:2: .* is 'about 2'"),
        (
            "12 11\n" + "".join(f"{n} 0\n" for n in range(1, 12)),
            "g:1: .*header=True or header=False",
        ),
        (b"PK\x03\x04\x14\0", "g: is a zip archive or a workbook"),
        pytest.param(b"a\tb\n" * 10**5 + b"\xe9\tb\n", "g:100001: not utf-8", id="late"),
        ("[Term]\nid: A\nis_a:", "g: has an id or an is_a without a term"),
        ("a b\n# section\nc d\n", "g:2: a comment"),
        ('a,b\n"c,d\ne,f\n', "g:2: a quoted field"),
        ("a\tb\né\tb\n".encode("cp1252"), "g:2: not utf-8 text.*encoding="),
        (TSV.encode("utf-16-le"), "g:1: .*encoding="),
        (gzip.compress(TSV.encode(), mtime=0)[:-9], "damaged gzip"),
        pytest.param("a\tb\n" + "x" * 2**21, "g:2: longer than the limit", id="long"),
        ("%%MatrixMarket matrix coordinate pattern general\n3 3 2\n1 2\n", "g:2: the sizes"),
    ],
)
def test_bad_files_get_their_line_and_cause(content, message):
    with pytest.raises(EmbedgraphError, match=message):
        pairs(content)


@pytest.mark.parametrize(
    ("name", "nodes", "edges"),
    [
        ("blogcatalog.edges.tsv.gz", 10_312, 333_983),
        ("cora.edges.txt", 2708, 5429),
        ("wiki.edges.txt", 2405, 17_981),
        ("phylo_tree.edges", 344, 343),
        ("ca-CSphd.edges", 1025, 1043),
        ("semeval-science.taxo", 452, 465),
        ("semeval-environment.tsv", 261, 261),
        ("twitch-ptbr.edges.csv", 1912, 31_299),
        ("wiki-Vote.txt.gz", 7115, 103_689),
        ("foodweb-baydry.konect", 128, 2137),
        ("chesapeake.mtx", 39, 170),
    ],
)
def test_real_files_load(name, nodes, edges):
    listed = read_edges(str(shared(f"data/{name}")), TableFormat(), weighted=True)
    assert (len(listed.names), len(listed.edges)) == (nodes, edges)
    assert listed.symmetric == name.endswith(".mtx")


def test_nodes_are_numbered_by_first_appearance_over_many_batches():
    rng = random.Random(3)
    pool = ["n" * rng.randrange(40) + str(number) for number in range(90_000)]
    names = rng.choices(pool, k=400_000)
    text = "".join(f"{a}\t{b}\n" for a, b in zip(names[::2], names[1::2], strict=True))
    listed = read_edges(write("g", text), TableFormat())
    found = listed.names.to_pylist()
    assert found == list(dict.fromkeys(names))
    assert [found[node] for node in listed.edges.ravel()] == names
