"""A short stand-in for wide points: their first principal components.

Searching the sketch for longer lists, and ranking those on the points, is far less work when the
components hold most of what tells neighbours apart. The driver checks that on its sample.
"""

import numpy as np

from embedgraph.compute.blas import one_blas_thread
from embedgraph.compute.threads import Workers
from embedgraph.rsfk.cpu.codes import Coding, encode
from embedgraph.rsfk.metric import Geometry

NARROWEST = 256
SHRINKAGE, MOST_COMPONENTS = 4, 384
FITTED_POINTS = 2048
POWER_ITERATIONS = 2
LEAST_VARIANCE_KEPT = 0.85
ROUNDING = 1.0  # A generous bound on what the projection rounds away, in steps of the codes.
BLOCK_ROWS = 512  # Fixed, so that rounding does not depend on the threads.


def _orthonormal(axes: np.ndarray) -> np.ndarray:
    """Orthonormal columns with the same span. Dependent columns shrink to nothing.

    Cholesky's method is several times quicker than QR here.
    """
    gram = axes.T.astype(np.float64) @ axes
    factor = np.linalg.cholesky(gram + 1e-12 * np.trace(gram) * np.eye(len(gram)))
    return (axes @ np.linalg.inv(factor).T).astype(np.float32)


def _sketch_width(count: int, dimension: int) -> int:
    """The components that a sketch of such points would have. 0 if they get none."""
    if dimension < NARROWEST or count < 4 * FITTED_POINTS:
        return 0
    return min(dimension // SHRINKAGE // 16 * 16, MOST_COMPONENTS)


def sketch(coding: Coding, seed: int, workers: Workers) -> Coding | None:
    """The codes of the sketch, or None if it would keep too little.

    It is made from the points' codes, which cannot overflow. A projection lengthens no distance,
    so the result still bounds distances from below.
    """
    if not (components := _sketch_width(*coding.geometry.sets[0].shape)):
        return None
    sets = [space.rows.view(np.int16) for space in coding.spaces]
    base = sets[0]
    rng = np.random.default_rng(seed)
    sample = base[rng.choice(len(base), FITTED_POINTS, replace=False)]
    centred = sample - sample.mean(axis=0, dtype=np.float32)
    if not (largest := np.abs(centred).max()):
        return None
    centred /= largest
    with one_blas_thread():
        axes = rng.standard_normal((base.shape[1], components), np.float32)
        for _ in range(POWER_ITERATIONS):
            axes = _orthonormal(centred.T @ (centred @ axes))
        if np.square(centred @ axes).sum() < LEAST_VARIANCE_KEPT * np.square(centred).sum():
            return None

        def project(points: np.ndarray) -> np.ndarray:
            short = np.empty((len(points), components), np.float32)

            def fill(start: int) -> None:
                rows = slice(start, start + BLOCK_ROWS)
                np.matmul(points[rows].astype(np.float32), axes, out=short[rows])

            workers.run(fill, range(0, len(points), BLOCK_ROWS))
            short.flags.writeable = False
            return short

        geometry = Geometry("euclidean", list(map(project, sets)), np.float32)
    short = encode(geometry, workers)
    error = coding.error + (short.error + ROUNDING) / coding.scale
    return short._replace(error=error, unit=1 / coding.scale)
