"""`rsfk-knn` beside pynndescent and faiss: time against recall."""

import gzip
import math
import os
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from scripts.benchmarks.harness import heading, last_json, measure, ratio, row

DEBIAN_FASHION = "/usr/share/datasets/fashion-mnist"
PUBLISHED_EXAMPLE = """
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from embedgraph import RSFK
points = np.random.default_rng(0).random((1_000_000, 100))
RSFK(random_state=0).find_nearest_neighbors(points, 32, verbose=1, n_trees=50)
"""


def images(part: str = "train") -> np.ndarray:
    folder = Path(os.environ.get("EMBEDGRAPH_FASHION_MNIST", DEBIAN_FASHION))
    raw = gzip.decompress((folder / f"{part}-images-idx3-ubyte.gz").read_bytes())
    return np.frombuffer(raw, np.uint8, offset=16).reshape(-1, 28, 28)


def patches(count: int, part: str = "train") -> np.ndarray:
    """Windows of 10 x 10 from distinct places in the images, in a random order."""
    windows = np.lib.stride_tricks.sliding_window_view(images(part), (10, 10), axis=(1, 2))
    chosen = np.random.default_rng(1).choice(math.prod(windows.shape[:3]), count, replace=False)
    return windows[np.unravel_index(chosen, windows.shape[:3])].reshape(-1, 100).astype(np.float32)


def documents(count: int, width: int) -> Any:
    """TF-IDF rows of 100 words each. Half follow Zipf's law, and half one of 500 topics."""
    rng = np.random.default_rng(1)
    chances = 1 / np.arange(1, width + 1)
    words = rng.choice(width, (count, 100), p=chances / chances.sum())
    words[:, 50:] = (words[:, 50:] + 97 * rng.integers(500, size=(count, 1))) % width
    ends = np.repeat(np.arange(count), 100), words.ravel()
    counts = sparse.csr_matrix((np.ones(words.size, np.float32), ends), (count, width))
    return TfidfTransformer().fit_transform(counts)


def embeddings() -> list[Path]:
    """The matrices of real embeddings, with rows of length 1, in EMBEDGRAPH_EMBEDDINGS."""
    if "EMBEDGRAPH_EMBEDDINGS" not in os.environ:
        print("(EMBEDGRAPH_EMBEDDINGS is not set, so real embeddings are left out.)")
        return []
    return sorted(Path(os.environ["EMBEDGRAPH_EMBEDDINGS"]).glob("*.npy"), reverse=True)


def write_data() -> None:
    np.save("fashion", images().reshape(-1, 784).astype(np.float32))
    np.save("patches", million := patches(10**6))
    np.save("tenth", million[: 10**5])
    np.save("queries", patches(10**4, "t10k"))
    rng = np.random.default_rng(1)
    np.save("uniform", rng.random((10**5, 100), np.float32))
    np.save("uniform-3", rng.random((2 * 10**6, 3), np.float32))
    spread = rng.normal(size=(2 * 10**6, 3)) * rng.lognormal(size=(2 * 10**6, 1))
    centres = 100 * rng.random((200, 3))[rng.integers(200, size=len(spread))]
    np.save("clustered-3", (centres + spread).astype(np.float32))
    sparse.save_npz("tf-idf", documents(10**5, 50_000), compressed=False)


def search(*words: object) -> dict[str, float]:
    return last_json(measure(sys.executable, "-m", "scripts.benchmarks.rsfk_peers", *words))


def peers() -> None:
    write_data()
    title = "Each peer, then ours asked for the peer's recall"
    heading(title, "Points", "K", "Peer", "Seconds", "Recall", "Our seconds", "Our recall", "Ratio")
    rows: list[tuple[Any, ...]] = [
        *((str(path), 16, ("pynndescent",)) for path in embeddings()),
        ("fashion.npy", 15, ("pynndescent", "hnsw", "ivf")),
        ("patches.npy", 32, ("pynndescent",)),
        ("uniform.npy", 32, ("pynndescent", "exact")),
        ("uniform-3.npy", 16, ("cKDTree",)),
        ("clustered-3.npy", 16, ("cKDTree",)),
        ("tf-idf.npz", 16, ("pynndescent",)),
        ("patches.npy", 10, ("ivf", "hnsw", "hnsw-512"), "queries.npy"),
    ]
    for path, neighbors, programs, *queries in rows:
        for program in programs:
            theirs = search(program, path, neighbors, 1, *queries)
            wanted = min(math.ceil(1000 * theirs["recall"]) / 1000, 1)
            found = search("ours", path, neighbors, wanted, *queries)
            row(
                Path(path).stem + ", 10,000 queries" * len(queries),
                neighbors,
                program,
                *theirs.values(),
                *found.values(),
                ratio(theirs["seconds"], found["seconds"]),
            )


def commands() -> None:
    write_data()
    heading("Whole commands, with defaults", "Run", "Seconds", "Peak MB", "Logged recall")
    command = "rsfk-knn", "-output-neighbors", "ids.npy", "-output-distances", "d.npy", "-points"
    sixteen = "-number-neighbors", 16
    for name, words in [
        ("100,000 patches, first run", (*command, "tenth.npy")),
        ("100,000 patches", (*command, "tenth.npy")),
        ("1 M patches", (*command, "patches.npy")),
        *((f"{path.stem}, K = 16", (*command, path, *sixteen)) for path in embeddings()),
        ("tf-idf, K = 16", (*command, "tf-idf.npz", *sixteen)),
        ("the published 1 M x 100 example", (sys.executable, "-c", PUBLISHED_EXAMPLE)),
    ]:
        if words[0] == sys.executable:
            measure(
                *words[:2], PUBLISHED_EXAMPLE.replace("1_000_000", "9000"), NUMBA_CACHE_DIR="cache"
            )
        elif "first run" not in name:
            measure(*words, NUMBA_CACHE_DIR="cache")  # Other points may need other kernels.
        finished = measure(*words, NUMBA_CACHE_DIR="cache")
        row(
            name,
            finished.seconds,
            finished.peak_mb,
            re.findall(r"Recall ([\d.]+)", finished.output)[0],
        )
