"""Half-precision codes for the tensor cores, with bounds on what they and the cores get wrong."""

import math
from typing import NamedTuple

import numpy as np

from embedgraph.compute.cuda import arrays
from embedgraph.compute.cuda.gpu import open_gpu
from embedgraph.compute.memory import round_up
from embedgraph.rsfk.cuda.space import DeviceSpace
from embedgraph.rsfk.lists import int_distances_of
from embedgraph.rsfk.metric import Geometry, centre_of

TILE = 16  # Codes that a tensor core multiplies at once.
LARGEST_CODE = 2.0**15
BLOCKS_PER_PROCESSOR = 16
ROUNDING = 2.0**-23  # Of a float32 that is cut off, as tensor cores do, and not rounded.


class HalfCoding(NamedTuple):
    spaces: list[DeviceSpace]
    scale: float
    error: float  # The farthest that a code is from its point, in the units of the points.
    slack: float  # The most that a computed squared distance between codes is off.

    def least_distances(self, entries: np.ndarray) -> np.ndarray:
        squares = int_distances_of(entries).astype(np.int32).view(np.float32).astype(np.float64)
        return np.sqrt(np.maximum(squares - self.slack, 0)) / self.scale - 2 * self.error


def encode(floats: list[DeviceSpace], geometry: Geometry) -> HalfCoding:
    """Code the base points and any queries alike. `geometry` has them on the host."""
    kernels = floats[0].kernels("codes.cu")
    width = floats[0].rows.shape[1]
    blocks = BLOCKS_PER_PROCESSOR * open_gpu().processors
    code_width = round_up(width, TILE)
    padded_centre = np.pad(centre_of(geometry)[0], (0, width - geometry.sets[0].shape[1]))
    centre = arrays.upload(padded_centre, floats[0].rows.dtype)

    extent = arrays.zeros((1,), np.uint32)
    for rows, _ in floats:
        kernels.measure_extent(blocks, rows=rows, count=len(rows), centre=centre, largest=extent)
    leading_bits = int(extent.get()[0])
    largest = float(np.int64(leading_bits + 1 << 32).view(np.float64)) if leading_bits else 0.0
    # A power of two scales without rounding, and so keeps bytes exact.
    scale = 2.0 ** math.floor(math.log2(LARGEST_CODE / largest)) if largest else 1.0

    figures = arrays.zeros((2,), np.float32)
    spaces = []
    for rows, _ in floats:
        codes = arrays.empty((len(rows), code_width), np.float16)
        lengths = arrays.empty((len(rows),), np.float32)
        kernels.encode(
            blocks,
            rows=rows,
            count=len(rows),
            centre=centre,
            scale=scale,
            codes=codes,
            code_width=code_width,
            lengths=lengths,
            figures=figures,
        )
        spaces.append(DeviceSpace(codes, lengths))
    squared_error, longest_square = map(float, figures.get())
    error = math.sqrt(squared_error) * 1.001 + 2 * ROUNDING * math.sqrt(longest_square)
    # Each of the products may lose a last place of the largest sum, and they count twice.
    slack = 3 * (code_width + TILE) * ROUNDING * longest_square
    return HalfCoding(spaces, scale, error / scale, slack)
