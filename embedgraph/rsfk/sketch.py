"""A short stand-in for wide points: their first principal components.

Searching the sketch for longer lists, and ranking those on the points, is far less work when the
components hold most of what tells neighbours apart. The driver checks that on its sample.
"""

import numpy as np
from threadpoolctl import threadpool_limits

from embedgraph.compute.threads import Workers

NARROWEST = 256
SHRINKAGE, MOST_COMPONENTS = 4, 384
FITTED_POINTS = 2048
POWER_ITERATIONS = 2
LEAST_VARIANCE_KEPT = 0.85
BLOCK_ROWS = 512  # Fixed, so that rounding does not depend on the threads.


def _orthonormal(axes: np.ndarray) -> np.ndarray:
    """By Cholesky, which is several times quicker than QR. Needless axes shrink to nothing."""
    gram = axes.T.astype(np.float64) @ axes
    factor = np.linalg.cholesky(gram + 1e-12 * np.trace(gram) * np.eye(len(gram)))
    return (axes @ np.linalg.inv(factor).T).astype(np.float32)


def sketch(sets: list[np.ndarray], seed: int, workers: Workers) -> list[np.ndarray] | None:
    """The sketch of each set, or None if it would keep too little."""
    base, rng = sets[0], np.random.default_rng(seed)
    if base.shape[1] < NARROWEST or len(base) < 4 * FITTED_POINTS:
        return None
    sample = base[rng.choice(len(base), FITTED_POINTS, replace=False)]
    centre = sample.mean(axis=0, dtype=np.result_type(base, np.float32))
    centred = (sample - centre).astype(np.float32)
    if not (largest := np.abs(centred).max()):
        return None
    centred /= largest
    components = min(base.shape[1] // SHRINKAGE // 16 * 16, MOST_COMPONENTS)
    with threadpool_limits(1, "blas"):
        axes = rng.standard_normal((base.shape[1], components), np.float32)
        for _ in range(POWER_ITERATIONS):
            axes = _orthonormal(centred.T @ (centred @ axes))
        if np.square(centred @ axes).sum() < LEAST_VARIANCE_KEPT * np.square(centred).sum():
            return None

        def project(points: np.ndarray) -> np.ndarray:
            short = np.empty((len(points), components), np.float32)

            def fill(start: int) -> None:
                rows = slice(start, start + BLOCK_ROWS)
                np.matmul(
                    (points[rows] - centre).astype(np.float32, copy=False), axes, out=short[rows]
                )

            workers.run(fill, range(0, len(points), BLOCK_ROWS))
            short.flags.writeable = False
            return short

        return [project(points) for points in sets]
