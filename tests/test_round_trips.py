"""Random names and values through the writers and readers, and random damage to their files."""

import random
import re
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT

from embedgraph.files import neighbors
from embedgraph.files.arrow import text_array
from embedgraph.files.edges import read_edges
from embedgraph.files.formats import CPP_TEXT_FORMAT, TableFormat
from embedgraph.files.labels import read_labels
from embedgraph.files.output.edges import write_edges
from embedgraph.files.output.streams import open_output
from embedgraph.files.output.vectors import write_vectors
from embedgraph.files.points import read_points
from embedgraph.files.tables.spacing import StrayQuoteError, tidy_rows
from embedgraph.files.vectors import read_vectors

PIECES = [*"a012#%\"',; \té雾\xa0=\ufeff", "NA", "007", "1e3", "-1", "id", "source", "target", "to"]


def random_names(rng, pieces=PIECES):
    count, longest = rng.randint(1, 8), rng.choice([1, 3])
    names = ("".join(rng.choices(pieces, k=rng.randint(1, longest))) for _ in range(count))
    return list(dict.fromkeys(names))


def test_edges():
    for seed in range(300):
        rng, generator = random.Random(seed), np.random.default_rng(seed)
        names = random_names(rng)
        edges = generator.integers(0, len(names), (rng.randint(1, 6), 2))
        weights = rng.choice([None, generator.random(len(edges)), np.arange(len(edges)) * 1.0])
        with open_output("g") as stream:
            write_edges(stream, edges, text_array(names), text_array(names), weights, seed % 2 == 1)
        back = read_edges("g", TableFormat(), weighted=True)
        found = np.array(back.names.to_pylist(), object)[back.edges]
        assert found.tolist() == np.array(names, object)[edges].tolist(), seed
        np.testing.assert_array_equal(back.weights, weights)
        assert back.symmetric == (seed % 2 == 1)


def test_neighbours_and_partitions():
    for seed in range(150):
        rng, generator = random.Random(seed), np.random.default_rng(seed)
        texts = random_names(rng)
        names, count = text_array(texts) if seed % 4 else None, len(texts)
        ids = generator.integers(0, count, (count, rng.randint(1, 4)), np.int32)
        path = rng.choice(["n", "n", "n.gz", "n.npy", "n.ivecs"])
        neighbors.write_matrix(path, ids, names)
        np.testing.assert_array_equal(neighbors.read_neighbors(path, names, count), ids)
        if names:
            neighbors.write_partition("leaves", ids[:, 0], names)
            back = read_labels("leaves", TableFormat(header=False, separator="space"))
            assert back.nodes.to_pylist() == texts, seed
            leaves = [back.labels[label].as_py() for _, label in back.memberships]
            assert leaves == list(map(str, ids[:, 0]))


@pytest.mark.parametrize("path", ["d", "d.npy", "d.fvecs.gz"])
def test_distances(path, rng):
    for scale in range(-40, 40, 4):
        values = (rng.random((5, 3)) * 10.0**scale).astype(np.float32)
        neighbors.write_matrix(path, values)
        back = read_points(path, TableFormat(row_names=False if path == "d" else None))
        np.testing.assert_array_equal(back.values.astype(np.float32), values)


def test_six_decimals(rng):
    for seed in range(50):
        pieces = [piece for piece in PIECES if piece not in " \t\ufeff"]
        names = random_names(random.Random(seed), pieces)
        values = rng.normal(size=(len(names), 3)).astype(np.float32)
        write_vectors("v", text_array(names), values, CPP_TEXT_FORMAT)
        back = read_vectors("v")
        assert back.names.to_pylist() == names
        assert back.values.tolist() == [[float(f"{x:f}") for x in row] for row in values.tolist()]


def tidied(line, separator, quoting):
    """The reference for one line. None stands for a stray quote."""
    blanks, ends = " \t".replace(separator, "") + " ", separator + "\t" * (separator == " ")
    plain = f'(?![{blanks}]*")[^{ends}]*?' if quoting else f"[^{ends}]*?"
    field = f'"(?:[^"]|"")*"|{plain}' if quoting else plain
    gap = "[ \t]++" if separator == " " else f"[{blanks}]*+{separator}[{blanks}]*+"
    fields, rest = [], line.strip(" \t" if separator != "\t" else " ")
    while match := re.match(f"({field})({gap}|$)", rest):
        fields.append(match[1])
        if not match[2]:
            return separator.join(fields)
        rest = rest[match.end() :]
    return None


@pytest.mark.parametrize("quoting", [False, True])
@pytest.mark.parametrize("separator", " \t,")
def test_tidying_matches_a_regular_expression(separator, quoting):
    rng = random.Random(1)
    for _ in range(3000):
        line = "".join(rng.choices('aa \t,"', k=rng.randrange(9)))
        try:
            found = tidy_rows(f"{line}\n".encode(), 0, separator, quoting).tobytes().decode()[:-1]
        except StrayQuoteError:
            found = None
        assert found == tidied(line, separator, quoting), repr(line)


@pytest.mark.skipif(sys.platform != "linux", reason="the fuzzer watches its memory in /proc")
def test_mutated_files_end_in_a_result_or_our_own_error(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    command = [sys.executable, "-m", "scripts.fuzz", "--inputs", "1000", "--seed", "1"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    read, refused = map(int, re.findall(r"\d+", result.stdout)[:2])
    assert min(read, refused) > 100
