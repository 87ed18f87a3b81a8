import csv
import random

import numpy as np
import pandas as pd
import pytest
from conftest import shared, write
from gensim.models import KeyedVectors

from embedgraph.errors import EmbedgraphError
from embedgraph.files.arrow import text_array
from embedgraph.files.formats import VECTOR_FORMATS
from embedgraph.files.output.decimals import exact_decimals, fits_exact_decimals
from embedgraph.files.output.vectors import write_vectors
from embedgraph.files.vectors import read_vectors

PIECES = ["a", "NA", "007", "1e3", "2", "#", "%", '"', "'", ",", ";", "é", "雾", "\xa0", "=", "id"]


def random_vectors(seed, output_format):
    rng = random.Random(seed)
    pieces = PIECES + [" ", "\t"] * ("word2vec" not in output_format)
    names = ["".join(rng.choices(pieces, k=rng.randint(1, 3))) for _ in range(rng.randint(1, 6))]
    names, generator = list(dict.fromkeys(names)), np.random.default_rng(seed)
    shape = len(names), rng.choice([1, 2, 3, 17])
    values = generator.normal(size=shape) * 10.0 ** generator.integers(-30, 30, shape)
    narrow = output_format == "word2vec-binary" or seed % 2
    return names, values.astype(np.float32 if narrow else np.float64)


@pytest.mark.parametrize("output_format", VECTOR_FORMATS)
def test_random_names_and_values_come_back_to_the_bit(output_format):
    for seed in range(200):
        names, values = random_vectors(seed, output_format)
        path = "v.gz" if seed % 3 == 0 else "v"
        write_vectors(path, text_array(names), values, output_format)
        back = read_vectors(path)
        assert back.names.to_pylist() == names, seed
        expected = np.pad(values, ((0, 0), (0, int(output_format == "padded"))))
        np.testing.assert_array_equal(back.values.astype(values.dtype), expected)


@pytest.mark.parametrize("seed", range(0, 20, 2))
def test_other_tools_read_our_files(seed):
    names, values = random_vectors(seed, "csv")
    write_vectors("v.csv", text_array(names), values, "csv")
    options = {"dtype": {0: str}, "keep_default_na": False}
    frame = pd.read_csv("v.csv", sep=" ", header=None, quoting=csv.QUOTE_MINIMAL, **options)
    assert frame.pop(0).tolist() == names
    np.testing.assert_array_equal(frame.to_numpy(float), values)
    write_vectors("v.npy", text_array(names), values, "npy")
    np.testing.assert_array_equal(np.load("v.npy"), values)

    names, values = random_vectors(seed, "word2vec-binary")
    for output_format in ("word2vec", "word2vec-binary"):
        write_vectors("v", text_array(names), values, output_format)
        loaded = KeyedVectors.load_word2vec_format("v", binary="binary" in output_format)
        assert loaded.index_to_key == names
        np.testing.assert_array_equal(loaded.vectors, values)


@pytest.mark.parametrize(
    "name",
    [
        "data/words.w2v.txt",
        "data/words.w2v.bin",
        "data/mammals-poincare.w2v.bin",
        "golden/line_order2.txt",
        "golden/line_order2.bin",
    ],
)
def test_we_read_what_gensim_reads(name):
    path = str(shared(name))
    expected = KeyedVectors.load_word2vec_format(path, binary=name.endswith("bin"))
    vectors = read_vectors(path)
    assert vectors.names.to_pylist() == expected.index_to_key
    np.testing.assert_array_equal(vectors.values.astype(np.float32), expected.vectors)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("3 2\na 1 2\nb 3 4\n", "promises 3 vectors, but 2 follow"),
        (b"99999999999 300\na \x00\x01\x02\x03", "does not hold the 99999999999 vectors"),
        (b"1 1\na \x00\x00\xc0\x7f\n", "the vector of 'a' is not finite"),
        (b"\x93NUMPY\x01\x00\x05\x00{'de'", "damaged .npy header"),
        ("a 1 2\nbig cat 3 4\nc 5 6\n", "v:2: .* more fields"),
        ("a\nb\n", "v:1: expected numbers"),
    ],
)
def test_damaged_files_are_refused(content, message):
    with pytest.raises(EmbedgraphError, match=message):
        read_vectors(write("v", content))


def test_float32_digits_read_back_over_their_whole_range(rng):
    edges = np.r_[10.0 ** np.arange(-12, 8), 2.0 ** np.arange(-43, 26)].astype(np.float32)
    spread = (rng.choice([-1, 1], 200_000) * 10 ** rng.uniform(-13, 8, 200_000)).astype(np.float32)
    values = np.r_[spread, edges, np.nextafter(edges, 0), np.nextafter(edges, np.inf)][:, None]
    assert fits_exact_decimals(values)
    np.testing.assert_array_equal(
        np.array(exact_decimals(values).to_pylist(), np.float32), values[:, 0]
    )
    assert exact_decimals(np.float32([[0.1, -0.0, 100, 0, -2.5]])).to_pylist() == [
        "0.1 -0 100 0 -2.5"
    ]
