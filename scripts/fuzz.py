"""Feed mutated files to every reader. Each must end in a sound result or in our own error.

    NUMBA_BOUNDSCHECK=1 python -m scripts.fuzz --inputs 100000

Inputs that fail are kept in the current folder.
"""

import bz2
import gzip
import io
import logging
import lzma
import random
import re
import resource
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import pyarrow as pa
from pyarrow import parquet
from scipy import sparse

from embedgraph.errors import EmbedgraphError
from embedgraph.files.edges import read_edges
from embedgraph.files.formats import TableFormat
from embedgraph.files.labels import read_labels, read_rated_pairs
from embedgraph.files.neighbors import read_neighbors
from embedgraph.files.points import read_points
from embedgraph.files.vectors import read_vectors

MOST_CPU_SECONDS = 2  # For one input.
MOST_RESIDENT_BYTES = 2**30
MOST_MAPPED_BYTES = 2**34  # Threads reserve far more than they use.
PIECES = [
    *(bytes([byte]) for byte in b"\t\n\r ,;\"'#%-+.0159e\0\xff\xc3"),
    *(b'""', b"\n\n", b"\r\n", b"nan", b"inf", b"1e999", b"1,200", b"1.200", b"NA", b"Total"),
    *(b"4294967296", b"9" * 30, b"\xff\xff\xff\x7f", b"source", b"id", b"label", b"sep=;\n"),
    *(b"% bip\n", b"# from to\n", b",0,1\n", b"2 2\n", b"[Term]\n", b"is_a: "),
    *(text.encode() for text in ("\ufeff", "\xa0", "e\u0301", "雾", "\u0663", "\u2028", "²")),
]
FORMS = [
    *(TableFormat(header=header) for header in (False, True)),
    *(TableFormat(columns=columns) for columns in ("2,1", "1-3", "source,target", "x,2")),
    *(TableFormat(separator=separator) for separator in ("tab", "space", ",", ";", "|", "^")),
    *(TableFormat(encoding=encoding) for encoding in ("cp1252", "utf-16", "utf-7")),
    *(TableFormat(bipartite=bipartite) for bipartite in (False, True)),
    *(TableFormat(row_names=row_names) for row_names in (False, True)),
]


def check_edges(path: str, form: TableFormat) -> None:
    listed = read_edges(path, form, weighted=True)
    names = listed.names.to_pylist()
    assert all(names)
    assert len(set(names)) == len(names) > listed.edges.max()
    if listed.weights is not None:
        assert len(listed.weights) == len(listed.edges)
        assert 0 <= listed.weights.min() <= listed.weights.max() < np.inf


def check_labels(path: str, form: TableFormat) -> None:
    found = read_labels(path, form)
    assert (found.memberships.max(axis=0) + 1).tolist() == [len(found.nodes), len(found.labels)]


def check_pairs(path: str, form: TableFormat) -> None:
    assert all(a and b and np.isfinite(rating) for a, b, rating in read_rated_pairs(path, form))


def check_points(path: str, form: TableFormat) -> None:
    points = read_points(path, form)
    assert points.values.ndim == 2
    assert points.values.size
    assert points.names is None or len(points.names.to_pylist()) == len(points.values)
    assert points.place(len(points.values) - 1)


def check_vectors(path: str, _form: TableFormat) -> None:
    vectors = read_vectors(path)
    assert len(vectors.names.to_pylist()) == len(vectors.values)
    assert vectors.values.size
    assert np.isfinite(vectors.values).all()


def check_neighbors(path: str, _form: TableFormat) -> None:
    ids = read_neighbors(path, None, 4)
    assert -1 <= ids.min() <= ids.max() < 4


class Sample(NamedTuple):
    check: Callable[[str, TableFormat], None]
    name: str
    data: bytes


def npy_bytes(values: np.ndarray) -> bytes:
    stream = io.BytesIO()
    np.save(stream, values)
    return stream.getvalue()


def parquet_bytes(**columns: list) -> bytes:
    stream = io.BytesIO()
    parquet.write_table(pa.table(columns), stream, compression=None, store_schema=False)
    return stream.getvalue()


def npz_bytes(values: np.ndarray) -> bytes:
    stream = io.BytesIO()
    sparse.save_npz(stream, sparse.csr_array(values), compressed=False)
    return stream.getvalue()


def samples() -> list[Sample]:
    ids, floats = np.array([[0, 1], [1, 3], [2, 0]], "<i4"), np.linspace(-1, 1, 6, dtype="<f4")
    matrix, sizes = floats.reshape(3, 2), np.array([3, 2], "<u4").tobytes()
    edges = [
        "dog\tmammal\nsea lion\tmammal\nmammal\tanimal\n",
        '\ufeffTitle,,\r\n\r\nSource,Target,Weight\r\n"a, b",c,1.5\r\nc,"d ""e""",2\r\n',
        "# a graph\n# from to\n1  2\n 2 3\n3 1 \n",
        "from;to;weight\na;b;0,5\nb;c;12\n",
        "%%MatrixMarket matrix coordinate real symmetric\n% c\n3 3 2\n2 1 0.5\n3 1 4\n",
        "% sym posweighted\n% 3 3 3\n1 2 1 99\n2 3 2 100\n",
        "format-version: 1.2\n\n[Term]\nid: A\nis_a: B ! b\n\n[Term]\nid: B\n"
        "relationship: part_of C\n",
        "id,name,parent_id\n1,r,NULL\n2,a,1.0\n3,b,1.0\n4,c,2.0\n",
        ",userId,movieId,rating,timestamp\n0,1,1,4.5,964982703\n1,1,2,3,964981247\n",
        "a\tpp\tb\nb\tpp\tc\nd\nc\tpd\ta\n",
        "1 - A\n2 - A > B\n3 - A > B > C, D\n",
        "1::11::5::900000000\n1::12::3::900000100\n",
        "a b {'weight': 3}\nb c {}\n",
        '*Vertices 3\n1 "a"\n2 "b c"\n*Arcs\n1 2 0.5\n*Edges\n2 3\n',
        'graph [ node [ id 0 label "a" ] node [ id 1 ] edge [ source 0 target 1 value 2 ] ]\n',
        '<graphml><graph edgedefault="directed"><edge source="a" target="b"/></graph></graphml>',
    ]
    vectors = [
        b'a 0.5 -1e-3\n"b c" 2 3\n7 0 0.25\n',
        b"3 2\na 0.5 1 \nb 2 3 \nc 0 0.25 \n",
        b"3 2\n" + b"".join(b"w%d %s\n" % (n, row.tobytes()) for n, row in enumerate(matrix)),
        npy_bytes(matrix),
    ]
    points = [
        b"name,x,y\na,1.5,2\nb,3,4.25\nc,4.5,6.25\n",
        b",0,1\n0,0.5,1\n1,2,3.5\n",
        b"1,5;2\n3;4,25\n5;6\n",
        b'"x" "y"\n"1" 0.5 2\n"2" 3 4\n',
        b'id,embedding\na,"[0.1, 0.2]"\nb,"[0.15, 2]"\n',
        b"PC1,PC2,cluster\n0.1,0.2,0\n0.15,0.2,7\n0.9,0.9,0\n0.8,0.9,7\n",
        b"%%MatrixMarket matrix coordinate integer general\n2 3 2\n1 1 3\n2 3 1\n",
        npy_bytes(np.asfortranarray(matrix.astype(">f8"))),
        parquet_bytes(name=["a", "b"], vector=[[0.5, 1], [2, 3]]),
        *(compress(vectors[0]) for compress in (bz2.compress, lzma.compress)),
    ]
    return [
        *(Sample(check_edges, "edges", text.encode()) for text in edges),
        Sample(check_edges, "edges", parquet_bytes(source=[1, 2], target=[2, 3], weight=[2, 1])),
        Sample(check_edges, "edges.npz", npz_bytes(np.triu(np.ones((3, 3))))),
        Sample(check_edges, "edges.adjlist", b"1 2 3\n2 3\n4\n"),
        Sample(check_labels, "labels", b"id,title,genre\n7,a,t\n8,b,t\n9,c,g\n1,d,g\n"),
        Sample(check_labels, "labels", b"1 a b\n2 a\n3 c a b\n"),
        Sample(check_labels, "labels", b"label,node,note\nx,a,\ny,b,fine\n"),
        Sample(
            check_pairs, "pairs", b"WORD1 WORD2 POS SCORE\ndog pet N 5.5 1 2\ncat dog N 0.1 3\n"
        ),
        *(Sample(check_vectors, "vectors", data) for data in vectors),
        *(Sample(check_points, "points", data) for data in points + vectors[:3]),
        Sample(check_points, "p.fbin", sizes + matrix.tobytes()),
        Sample(check_points, "p.fvecs", np.insert(matrix.view("<i4"), 0, 2, axis=1).tobytes()),
        Sample(check_neighbors, "ids", b"0 1\n1 -1\n2 3\n"),
        Sample(check_neighbors, "ids.npy", npy_bytes(ids)),
        Sample(check_neighbors, "ids.ivecs", np.insert(ids, 0, 2, axis=1).tobytes()),
    ]


def mutated(data: bytes, donor: bytes, rng: random.Random) -> bytes:
    start = rng.randint(0, len(data))
    stop = start + rng.choice([0, 1, 1, 2, 8])
    lines = data.splitlines(keepends=True)
    changes: list[Callable[[], bytes]] = [
        lambda: data[:start] + rng.choice(PIECES) + data[stop:],
        lambda: data[:start] + rng.choice(PIECES) * rng.choice([2, 3, 200, 3000]) + data[stop:],
        lambda: data[:start] + rng.randbytes(len(data[start:stop])) + data[stop:],
        lambda: data[:start] + data[stop:],
        lambda: data[:start],
        lambda: data[:start] + donor[rng.randint(0, len(donor)) :],
        lambda: data.replace(data[start : start + 1] or b"\n", rng.choice([b"", *PIECES])),
        lambda: b"".join(rng.choices(lines, k=rng.choice([1, 2, 5, 120]))) if lines else data,
        lambda: rng.choice(PIECES) + data,
    ]
    return rng.choices(changes, [6, 1, 2, 2, 1, 1, 3, 2, 1])[0]()[: 2**16]


def next_input(pool: list[Sample], rng: random.Random) -> tuple[Sample, TableFormat]:
    sample = rng.choice(pool)
    data = sample.data
    for _ in range(rng.choice([1, 1, 2, 3, 6])):
        data = mutated(data, rng.choice(pool).data, rng)
    if rng.random() < 0.04:
        data = gzip.compress(data, mtime=0)
        data = mutated(data, data, rng) if rng.random() < 0.5 else data
    return sample._replace(data=data), rng.choice(FORMS) if rng.random() < 0.3 else TableFormat()


def _time_out(*_: Any) -> None:
    raise SystemError(f"took over {MOST_CPU_SECONDS} s")


def outcome(sample: Sample, form: TableFormat, folder: Path) -> str:
    (path := folder / sample.name).write_bytes(sample.data)
    signal.setitimer(signal.ITIMER_PROF, MOST_CPU_SECONDS)
    try:
        sample.check(str(path), form)
    except EmbedgraphError:
        return "refused"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "read"


def peak_bytes() -> int:
    """Not `ru_maxrss`, which starts at the size of whatever process started this one."""
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


@click.command()
@click.option("--inputs", default=100_000, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(inputs: int, seed: int) -> None:
    """Feed mutated files to every reader."""
    resource.setrlimit(resource.RLIMIT_AS, (MOST_MAPPED_BYTES, MOST_MAPPED_BYTES))
    signal.signal(signal.SIGPROF, _time_out)
    logging.disable()
    pool, rng, counts = samples(), random.Random(seed), Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        for check, name, data in pool:  # Each must be sound, and compiling is not timed.
            Path(folder, name).write_bytes(data)
            check(str(Path(folder, name)), TableFormat(row_names=b'"x"' in data or None))
        warnings.simplefilter("error")  # The user would see them.
        for number in range(inputs):
            sample, form = next_input(pool, rng)
            try:
                counts[outcome(sample, form, Path(folder))] += 1
            except Exception:
                counts["failed"] += 1
                Path(kept := f"find-{seed}-{number}-{sample.name}").write_bytes(sample.data)
                print(kept, form, traceback.format_exc(limit=-3), sep="\n")
            if peak_bytes() > MOST_RESIDENT_BYTES:
                sys.exit(f"input {number} took the memory to {peak_bytes():,} bytes")
    print(
        f"{counts['read']} read, {counts['refused']} refused, {counts['failed']} failed; "
        f"{time.process_time():.0f} s of CPU, at most {peak_bytes() / 2**20:.0f} MiB"
    )
    sys.exit(counts["failed"] > 0)


if __name__ == "__main__":
    main()
