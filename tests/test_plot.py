import gzip
import json
import re
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import matplotlib.image
import numpy as np
import pytest
from conftest import MAMMALS, run, write
from scipy import sparse

from embedgraph.compute.threads import Workers
from embedgraph.geometry import ball_distances
from embedgraph.plot import layout
from embedgraph.plot.geodesics import drawn_inward, geodesic_curves
from embedgraph.plot.marks import PALETTE
from embedgraph.plot.placing import place_names
from embedgraph.plot.repulsion import repulsion, tree_order
from embedgraph.plot.scene import by_labels, by_subtrees, structure_of
from embedgraph.plot.tsne import attraction, neighbor_chances, tsne

GRAPH = "b\ta\nc\ta\nd\tb\nd\ta\n"
VECTORS = "a 0 0\nb 0.5 0\nc -0.4 0.1\nd 0.7 0.3\n"
SVG = "{http://www.w3.org/2000/svg}"


def plot(flags="", vectors=VECTORS, output="p.svg", code=0):
    write("v.csv", vectors)
    return run(f"evaluate plot --vectors v.csv --output {output} {flags}", code=code)


def summary(flags="", **more):
    return json.loads(plot(f"--json {flags}", **more).stdout)


def texts():
    return [element.text for element in ElementTree.parse("p.svg").iter(f"{SVG}text")]


def as_text(values):
    return "".join(f"n{row} {' '.join(map(str, x))}\n" for row, x in enumerate(values.tolist()))


def distance(first, second):
    return ball_distances(*(np.stack([z.real, z.imag], axis=-1) for z in (first, second)))


def disc_points(rng, count):
    return (1 - 10 ** rng.uniform(-3, 0, count)) * np.exp(2j * np.pi * rng.random(count))


def test_curves_follow_geodesics(rng):
    starts, ends = disc_points(rng, 500), disc_points(rng, 500)
    ends[0], ends[1] = -starts[0], 0  # Straight ones.
    curves = geodesic_curves(starts, ends)
    through = distance(starts, curves[:, 3]) + distance(curves[:, 3], ends)
    np.testing.assert_allclose(through, distance(starts, ends), rtol=1e-6)
    # A circle through two points and the inverse of one meets the rim at right angles.
    start, end, inverse = starts[2:], ends[2:], 1 / starts[2:].conj()
    turn = (inverse - start) / (end - start)
    centres = start + (end - start) * (turn - abs(turn) ** 2) / (2j * turn.imag)
    for half in curves[2:, :4], curves[2:, 3:]:
        quarter_way = half @ [27, 27, 9, 1] / 64
        np.testing.assert_allclose(abs(quarter_way - centres), abs(start - centres), atol=3e-4)


def test_drawing_inward_scales_distances_from_the_centre_and_keeps_directions(rng):
    places = disc_points(rng, 50)
    drawn = drawn_inward(places, 0.4)
    np.testing.assert_allclose(distance(drawn, 0 * drawn), 0.4 * distance(places, 0 * places))
    np.testing.assert_allclose(np.angle(drawn), np.angle(places))


@pytest.mark.parametrize("given", ["closed", "direct", "parent first"])
def test_the_direct_edges_are_the_transitive_reduction(given, rng):
    children = np.r_[1:200, rng.integers(1, 200, 30)]
    reach = np.zeros((200, 200), int)
    reach[children, (children * rng.random(len(children)) ** 2).astype(int)] = 1
    for _ in range(8):
        reach = np.minimum(reach + reach @ reach, 1)
    direct = np.argwhere((reach == 1) & (reach @ reach == 0))
    edges = {"closed": np.argwhere(reach), "direct": direct, "parent first": direct[:, ::-1]}[given]
    structure = structure_of(edges.astype(np.uint32), 200)
    assert sorted(structure.edges.tolist()) == direct.tolist()
    assert structure.tree.sizes[0] == 200


def test_the_mammals_are_coloured_by_their_orders():
    names, edges = np.unique(np.loadtxt(MAMMALS, str), return_inverse=True)
    edges = edges.reshape(-1, 2).astype(np.uint32)
    colouring = by_subtrees(structure_of(edges, len(names)).tree, names.__getitem__)
    heads = [name for name, _ in colouring.legend]
    assert heads[:4] == ["carnivore.n.01", "ungulate.n.01", "rodent.n.01", "primate.n.02"]
    group = dict(zip(names, colouring.groups, strict=True))
    assert (group["poodle.n.01"], group["gorilla.n.01"], group["placental.n.01"]) == (0, 3, -1)


def test_a_node_takes_the_rarest_of_its_labels_that_has_a_colour():
    pairs = [(node, label) for label in range(25) for node in range(label, 30)]
    colouring = by_labels(np.array([*pairs, pairs[0], (30, 24)]), 32, str)
    assert colouring.legend[:2] == [("0", 30), ("1", 29)]
    assert colouring.groups.tolist() == [*range(20), *[19] * 10, -1, -1]
    assert colouring.rest == "5 more, or no label"


@pytest.mark.parametrize("spread", [0, 30, 300])
def test_names_never_overlap(spread, rng):
    anchors = spread * disc_points(rng, 80)
    sizes = rng.uniform(10, 90, 80) + 9j
    placed = place_names(anchors, sizes, anchors)
    assert len(placed.names) > {0: 5, 30: 15, 300: 75}[spread]
    for (one, size), (other, other_size) in combinations(
        zip(placed.middles, sizes[placed.names], strict=True), 2
    ):
        apart, reach = one - other, (size + other_size) / 2
        assert abs(apart.real) > reach.real or abs(apart.imag) > reach.imag


@pytest.mark.parametrize("count", [3, 17, 700])
@pytest.mark.parametrize("spread", [1e-3, 3, 40])
def test_the_forces_match_numpy(count, spread, rng):
    places = rng.normal(0, spread, (2, count)).astype(np.float32)
    affinities = sparse.csr_matrix(rng.random((count, count), np.float32).round())
    apart = places[:, :, None].astype(float) - places[:, None]
    q = 1 / (1 + (apart**2).sum(axis=0)) - np.eye(count)
    with Workers(2) as workers:
        pushes = repulsion(places, tree_order(places), workers)
        pulls = attraction(places, affinities, workers)
    for found, expected, error in (
        (pushes, (q**2 * apart).sum(axis=2) / q.sum(), 0.03),
        (pulls, (affinities.toarray() * q * apart).sum(axis=2), 1e-5),
    ):
        assert np.linalg.norm(found - expected) < error * np.linalg.norm(expected)


def test_neighbours_get_the_perplexity_asked_for(rng):
    distances = np.sort(rng.random((40, 90)), axis=1) * 10 ** rng.uniform(-9, 9, (40, 1))
    chances = neighbor_chances(distances, 30)
    np.testing.assert_allclose(np.exp(-(chances * np.log(chances)).sum(axis=1)), 30, rtol=0.01)


def test_tsne_keeps_clusters_and_neighbours(rng):
    from sklearn.manifold import trustworthiness

    classes = np.arange(400) % 4
    points = 6 * rng.normal(size=(4, 20))[classes]
    points += rng.normal(size=(400, 3)) @ rng.normal(size=(3, 20))
    places = tsne(points, "euclidean", seed=1)
    nearest = ((places[:, None] - places) ** 2).sum(axis=2).argsort(axis=1)[:, :5]
    assert (classes[nearest] == classes[:, None]).all()
    assert trustworthiness(points, places) > 0.99


@pytest.mark.parametrize(
    ("output", "start"), [("p.png", b"\x89PNG"), ("P.SVG", b"<?xml"), ("p.pdf", b"%PDF")]
)
def test_each_format_is_written_and_repeats(output, start):
    flags = f"--graph {write('g.tsv', GRAPH)}"
    plot(flags, output=output)
    plot(flags, output=f"{output}.gz")
    picture = Path(output).read_bytes()
    assert picture.startswith(start)
    assert gzip.decompress(Path(f"{output}.gz").read_bytes()) == picture


def test_the_disc_has_an_arc_for_each_direct_edge():
    found = summary(f"--graph {write('g.tsv', GRAPH)}")
    assert found == {"layout": "disc", "nodes": 4, "points": 4, "names": 4, "colours": 1}
    svg = ElementTree.parse("p.svg")
    lines = [
        path.get("d") for path in svg.iter(f"{SVG}path") if "fill: none" in path.get("style", "")
    ]
    assert len(re.findall(r"M [^MC]+C [^MC]+C ", "".join(lines))) == 3


def test_points_lie_where_their_vectors_say_in_their_labels_colours():
    labels = write("l.txt", "a x\nb y\nc x\nstranger z\n")
    result = plot(f"--labels {labels} --names 0 --dpi 72", output="p.png")
    assert "left out 1 nodes" in result.stderr
    pixels = matplotlib.image.imread("p.png")[:, :, :3]

    def colour_at(x, y):  # The disc's radius is 250 points, and the margin 14.
        return pixels[round(264 - 250 * y), round(264 + 250 * x)]

    for place, colour in ((0, 0), PALETTE[0]), ((-0.4, 0.1), PALETTE[0]), ((0.5, 0), PALETTE[1]):
        np.testing.assert_allclose(colour_at(*place), matplotlib.colors.to_rgb(colour), atol=0.1)


@pytest.mark.parametrize("output", ["p.svg", "p.png", "p.pdf"])
def test_names_stay_text(output):
    names = ["$5-$6", r"$\frac{$", "<b>&amp;</b>", "_under", "Москва", "שלום", "東京", "a\x01b"]
    vectors = "".join(f'"{name}" {at} {at * at}\n' for at, name in enumerate(names))
    labels = write("l.tsv", "".join(f"{name}\t{name}\n" for name in names))
    with matplotlib.rc_context({"text.usetex": True}):
        found = summary(f"--labels {labels} --title $x^$", vectors=vectors, output=output)
    assert found["names"] == found["colours"] == len(names)
    if output == "p.svg":
        assert [texts().count(name.replace("\x01", "\ufffd")) for name in names] == [2] * len(names)
        assert "$x^$" in texts()


def test_letters_that_no_font_has_are_reported():
    assert "no installed font has \u0378" in plot(vectors="\u0378 1 2\n", output="p.png").stderr


@pytest.mark.parametrize(
    ("vectors", "caption"),
    [
        ("a 0.5 0 0\nb 0 0.5 0\n", "2 vectors on the Poincaré disc"),  # Padded.
        ("a 0.9999 0\nb 0 0.99\n", "centre scaled by 0.46"),
        ("a 0.5\n", "1 vector on the Poincaré disc"),
        ("a 3 0\nb 1e300 -1e308\n", "at their own coordinates"),
        ("a 1 0\nb 0.6 0.7995\n", "at their own coordinates"),  # Of unit length, roughly.
        ("a 0 0 0.1\nb 0 0.9 0\nc 0.9 0 0\n", "by Poincaré distance"),
        ("a 0 0 0\nb 0 9 0\nc 9 0 1e200\n", "by cosine distance"),
        ("a 1 2 3\nb 1 2 3\na 1 2 3\n", "t-SNE of 2 vectors"),
    ],
)
def test_the_layout_suits_the_vectors(vectors, caption):
    assert summary(vectors=vectors)["names"] == len(set(re.findall("^[a-c]", vectors, re.M)))
    assert any(caption in text for text in texts())


def test_a_subtree_at_the_rim_is_still_on_the_disc():
    vectors = "root 0.1 0\na 0.99995 0\nb 0 0.99999\n"
    found = summary("--graph " + write("g.tsv", "b\ta\n"), vectors=vectors)
    assert (found["layout"], found["points"]) == ("disc", 2)


def test_a_sample_keeps_the_hubs_and_their_edges(rng):
    graph = write("g.tsv", "".join(f"n{node}\tn99\nn99\tn{node}\n" for node in range(99)))
    found = summary(
        f"--graph {graph} --sample-size 9 --names 1", vectors=as_text(rng.normal(size=(100, 4)))
    )
    assert (found["nodes"], found["points"]) == (100, 9)
    assert texts() == ["n99", "t-SNE of 9 of 100 vectors, by cosine distance"]
    assert Path("p.svg").read_text().count("\nL ") >= 8


def test_names_are_spread_over_the_picture():
    places = np.array([0, 0.01, 0.02, 5, 10j])
    assert layout.spread_out(places, np.arange(5), 4).tolist() == [0, 3, 4, 1]


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        ("--output p.jpg", 2, "--output must end in .png, .svg or .pdf"),
        ("--format pdf", 2, "--format is pdf, but the output ends in .svg"),
        ("--output - --json", 2, "--json needs stdout"),
        ("--radial-scale nan", 2, "--radial-scale must be from 0.01 to 1"),
        ("--radial-scale 0.5 --metric euclidean", 2, "only for two-dimensional Poincaré"),
        ("--output v.csv --format svg", 1, "is an input too"),
        ("--output no/p.png", 1, "its folder does not exist"),
        ("--graph other.tsv", 1, "has no vector for 'x'"),
        ("--labels other.tsv", 1, "none of its nodes, such as 'x', is in v.csv"),
    ],
)
def test_bad_requests_leave_the_old_picture(flags, code, message):
    write("other.tsv", "x\ty\n")
    write("p.svg", "old")
    assert message in plot(flags, code=code).stderr
    assert Path("p.svg").read_text() == "old"
    assert Path("v.csv").read_text() == VECTORS


def test_a_picture_on_stdout_stands_alone(capfdbinary):
    assert plot("--format svg", output="-").stdout == ""
    assert capfdbinary.readouterr().out.endswith(b"</svg>\n")
