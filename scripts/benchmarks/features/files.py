"""The rows that call a reader or a writer. Each function gives our call and the peer's."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import io, sparse

from embedgraph.files import neighbors
from embedgraph.files.arrow import text_array
from embedgraph.files.edges import read_edges
from embedgraph.files.formats import VECTOR_FORMATS, TableFormat
from embedgraph.files.labels import read_labels
from embedgraph.files.output.vectors import write_vectors
from embedgraph.files.points import read_points
from embedgraph.files.vectors import names_path, read_vectors
from scripts.benchmarks.features import inputs
from scripts.benchmarks.features.classes import Calls

BARE: dict[str, Any] = {"sep": " ", "header": None}


def _synced(write: Callable[[str], object], path: str) -> Callable[[], None]:
    """Our writers wait for the disk, so the peers do too."""

    def call() -> None:
        write(path)
        with Path(path).open("rb") as stream:
            os.fsync(stream.fileno())

    return call


def _numbered_by_pandas(path: str, **options: Any) -> object:
    return pd.factorize(pd.read_csv(path, **options).iloc[:, :2].to_numpy().ravel())


def edges(name: str, **options: Any) -> Calls:
    ours = partial(read_edges, inputs.need(name), TableFormat(), weighted=True)
    return ours, partial(_numbered_by_pandas, name, **options)


def matrix_market() -> Calls:
    return edges("net.mtx")[0], partial(io.mmread, "net.mtx")


def ontology() -> Calls:
    import obonet

    return edges("tree.obo")[0], partial(obonet.read_obo, "tree.obo")


def labels() -> Calls:
    path = inputs.need("labels-1000000.txt")

    def theirs() -> object:
        return [pd.factorize(column) for _, column in pd.read_csv(path, **BARE).items()]

    return partial(read_labels, path, TableFormat()), theirs


def _embedding() -> tuple[list[str], np.ndarray]:
    values = inputs.clusters(64, 30_000)
    return inputs.names(np.arange(len(values))).tolist(), values


def vectors_out(form: str) -> Calls:
    from gensim.models import KeyedVectors

    names, values = _embedding()
    keyed = KeyedVectors(values.shape[1])
    keyed.add_vectors(names, values)

    def theirs(path: str) -> None:
        if form == "npy":
            np.save(path, values)
            Path(names_path(path)).write_text("\n".join(names))
        elif form == "parquet":
            pd.DataFrame({"name": names, "vector": list(values)}).to_parquet(path)
        elif form.startswith("word2vec"):
            keyed.save_word2vec_format(path, binary=form != "word2vec")
        else:
            pd.DataFrame(values, names).to_csv(path, **BARE)

    ours = partial(write_vectors, f"ours.{form}", text_array(names), values, form)
    return ours, _synced(theirs, f"theirs.{form}")


def vectors_in(form: str) -> Calls:
    from gensim.models import KeyedVectors

    vectors_out(form)[0]()
    path = f"ours.{form}"

    def theirs() -> object:
        if form == "npy":
            return np.load(path), Path(names_path(path)).read_text().splitlines()
        if form == "parquet":
            return np.stack(pd.read_parquet(path)["vector"].tolist())
        if form.startswith("word2vec"):
            return KeyedVectors.load_word2vec_format(path, binary=form != "word2vec")
        return pd.read_csv(path, index_col=0, **BARE).to_numpy()

    return partial(read_vectors, path), theirs


def _write_vecs(values: np.ndarray, path: str) -> None:
    np.insert(values.view(np.int32), 0, values.shape[1], axis=1).tofile(path)


def points_in(ending: str) -> Calls:
    values, path = inputs.clusters(64, 30_000 if ending == "csv" else 400_000), f"read.{ending}"
    count, width = values.shape
    theirs: Callable[[], np.ndarray]
    if ending == "csv":
        pd.DataFrame(values).add_prefix("x").to_csv(path, index=False)
        theirs = lambda: pd.read_csv(path, engine="pyarrow").to_numpy()  # noqa: E731
    elif ending == "npy":
        np.save(path, values)
        theirs = partial(np.load, path)
    elif ending == "fvecs":
        _write_vecs(values, path)
        theirs = lambda: np.fromfile(path, "<f4").reshape(count, -1)[:, 1:]  # noqa: E731
    else:
        Path(path).write_bytes(np.array([count, width], "<u4").tobytes() + values.tobytes())
        theirs = lambda: np.fromfile(path, "<f4", offset=8).reshape(count, -1)  # noqa: E731
    # Ours maps binary files, so both sides are made to touch every value.
    return lambda: read_points(path, TableFormat()).values.max(), lambda: theirs().max()


def neighbors_out(ending: str) -> Calls:
    ids = np.load(inputs.need("ids-3.npy"))
    ids = ids if ending in ("npy", "ivecs", "npz") else ids[:100_000]
    count, width = ids.shape
    path, distances = f"ours.{ending}", np.sqrt(ids, dtype=np.float32)
    ours: Callable[[], object] = partial(neighbors.write_matrix, path, ids)
    if ending == "npz":
        ours = partial(neighbors.write_sparse_graph, path, ids, distances, count)
    elif ending == "tsv":
        names = text_array(map(str, range(ids.max() + 1)))
        ours = partial(neighbors.write_edge_list, path, ids, names, names)
    parts = distances.ravel(), ids.ravel(), np.arange(0, ids.size + 1, width)
    pairs = {"source": np.arange(count).repeat(width), "target": ids.ravel()}
    writers: dict[str, Callable[[str], object]] = {
        "npy": lambda path: np.save(path, ids),
        "ivecs": partial(_write_vecs, ids),
        "txt": lambda path: pd.DataFrame(ids).to_csv(path, index=False, **BARE),
        "npz": lambda path: sparse.save_npz(path, sparse.csr_matrix(parts), compressed=False),
        "tsv": lambda path: pd.DataFrame(pairs).to_csv(path, sep="\t", header=False, index=False),
    }
    return ours, _synced(writers[ending], f"theirs.{ending}")


def neighbors_in() -> Calls:
    neighbors_out("txt")[0]()
    count = len(np.load("ids-3.npy"))
    ours = partial(neighbors.read_neighbors, "ours.txt", None, count)
    return ours, lambda: pd.read_csv("ours.txt", **BARE).to_numpy()


def _rows() -> dict[str, tuple[str, Callable[[], Calls]]]:
    rows: dict[str, tuple[str, Callable[[], Calls]]] = {
        "read-edges-tsv": ("pandas", partial(edges, "net.tsv", sep="\t", header=None)),
        "read-edges-gz": ("pandas", partial(edges, "net.tsv.gz", sep="\t", header=None)),
        "read-edges-csv": ("pandas", partial(edges, "net.csv")),
        "read-edges-weights": ("pandas", partial(edges, "weights-to-99.txt", **BARE)),
        "read-edges-konect": ("pandas", partial(edges, "net.konect", comment="%", **BARE)),
        "read-edges-mtx": ("SciPy", matrix_market),
        "read-edges-obo": ("obonet", ontology),
        "read-labels": ("pandas", labels),
        "read-neighbors-txt": ("pandas", neighbors_in),
    }
    for ending in "csv", "npy", "fvecs", "fbin":
        peer = "pandas" if ending == "csv" else "numpy"
        rows[f"read-points-{ending}"] = peer, partial(points_in, ending)
    for action, calls in ("read", vectors_in), ("write", vectors_out):
        for form in VECTOR_FORMATS:
            peer = "gensim" if "word2vec" in form else "numpy" if form == "npy" else "pandas"
            rows[f"{action}-vectors-{form}"] = peer, partial(calls, form)
    peers = {"npy": "numpy", "ivecs": "numpy", "txt": "pandas", "npz": "SciPy", "tsv": "pandas"}
    for ending, peer in peers.items():
        rows[f"write-neighbors-{ending}"] = peer, partial(neighbors_out, ending)
    return rows


FILES = _rows()
