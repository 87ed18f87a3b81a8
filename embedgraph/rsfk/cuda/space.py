"""Points on the GPU, as space.cuh reads them."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from embedgraph.compute.cuda import arrays
from embedgraph.compute.cuda.arrays import DeviceArray
from embedgraph.compute.cuda.kernels import Kernels, blocks_for, load_kernels
from embedgraph.compute.memory import round_up
from embedgraph.rsfk.metric import Geometry

FOLDER = Path(__file__).parent
WORD_BYTES = 16
SCRATCH_BYTES = 2**26  # The most that a step takes for a batch of its work.
BYTE_KINDS = {"uint8": 1, "int8": 2}  # As `pad_rows` numbers them.


class DeviceSpace(NamedTuple):
    rows: DeviceArray
    factors: DeviceArray | None  # Of codes: squared lengths. Else what scales a squared distance.

    @property
    def coded(self) -> bool:
        return self.rows.dtype == np.float16

    @property
    def words(self) -> int:
        return self.rows.row_bytes // WORD_BYTES

    def kernels(self, name: str) -> Kernels:
        """The kernels of a file in this folder, compiled for rows like these."""
        return load_kernels(FOLDER / name, VALUE_BYTES=self.rows.dtype.itemsize, WORDS=self.words)

    def named(self, role: str) -> dict[str, Any]:
        """The rows and the factors as a kernel's arguments, whose names begin with `role`."""
        return {role: self.rows, f"{role}_factors": self.factors}

    def take(self, ids: np.ndarray) -> "DeviceSpace":
        rows = arrays.upload(ids, np.uint32)
        factors = None if self.factors is None else self.factors.take(rows)
        return DeviceSpace(self.rows.take(rows), factors)


def float_layout(geometry: Geometry) -> tuple[np.dtype, int]:
    """The type and the width of the points' rows on the GPU."""
    dtype = np.dtype(geometry.precision)
    return dtype, round_up(geometry.sets[0].shape[1], WORD_BYTES // dtype.itemsize)


def float_space(geometry: Geometry, which: int) -> DeviceSpace:
    """One set of points on the GPU. For cosine they are scaled to length 1 on the way."""
    points = geometry.sets[which]
    dtype, width = float_layout(geometry)
    rows = arrays.empty((len(points), width), dtype)
    factors = None if geometry.normalizes else geometry.factors
    space = DeviceSpace(rows, arrays.upload(factors[which], dtype) if factors else None)
    if (points.dtype, points.shape) == (dtype, rows.shape) and not geometry.normalizes:
        rows.set(points)
        return space
    is_bytes = points.dtype.name in BYTE_KINDS and not geometry.normalizes
    step = SCRATCH_BYTES // rows.row_bytes
    for start in range(0, len(points), step):
        part = slice(start, start + step)
        given = arrays.upload(points[part] if is_bytes else geometry.coordinates(which, part))
        space.kernels("codes.cu").pad_rows(
            blocks_for(len(given) * width),
            given=given,
            kind=BYTE_KINDS[points.dtype.name] if is_bytes else 0,
            count=len(given),
            dimension=points.shape[1],
            rows=rows[part],
        )
    return space
