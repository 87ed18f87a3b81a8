"""Each metric as a squared Euclidean distance, in a precision that can hold all of them."""

import math
import sys
from typing import NamedTuple

import numpy as np

from embedgraph.compute import simd
from embedgraph.compute.jit import kernel
from embedgraph.compute.threads import Workers
from embedgraph.errors import EmbedgraphError, Message
from embedgraph.geometry import (
    farthest_outside_ball,
    with_some_room,
)
from embedgraph.limits import EXACT_INTEGERS, MAX_DIMENSION, MAX_NODES

KEPT_TYPES = (np.float32, np.float64, np.uint8, np.int8)
# If all values but 0 lie between these, no squared distance overflows or underflows a float32.
FLOAT32_MAGNITUDES = 1e-11, 1e17
# Points whose greatest value lies outside these are rescaled, so that float64 holds the squares.
FLOAT64_PEAKS = 1e-50, 1e150
WIDEST_RANGE = 1e200  # Of the greatest value over a typical one. No scale serves a wider range.
VALUES_PER_BLOCK = 2**21
SAMPLE_ROWS = 256
NOT_FINITE = "is not finite; mend it or remove it"


class RowError(EmbedgraphError):
    """A point that cannot be searched. Commands report it by its line or name."""

    def __init__(self, is_query: bool, row: int, problem: str) -> None:
        super().__init__(is_query, row, problem)
        self.is_query = is_query
        self.row = row
        self.problem = problem

    @property
    def message(self) -> Message:
        rows = "queries" if self.is_query else "points"
        return Message(f"row {self.row} of the {rows} {self.problem}")


def refuse_rows(is_bad: np.ndarray, is_query: bool, problem: str) -> None:
    """Name the first bad row, and count the others, so that one visit to the file mends all."""
    if count := int(is_bad.sum()):
        others = f", and {count - 1:,} more like it" * (count > 1)
        raise RowError(is_query, int(is_bad.argmax()), problem + others)


def without_direction(metric: str) -> str:
    kind = "is all zeros" if metric == "cosine" else "has one value throughout"
    return f"{kind}, so it has no direction for {metric}; remove it"


class Geometry(NamedTuple):
    """`sets` has the base points, then the queries if there are any. They are never written to.

    `factors` has a number for each point. For cosine it scales the point to length 1. For poincare
    it scales each of the point's squared distances. The other metrics have none.
    """

    metric: str
    sets: list[np.ndarray]
    precision: type  # The type in which differences are squared and summed.
    factors: list[np.ndarray] | None = None
    unit: float = 1.0  # The length of 1 in `sets`, in the caller's units.

    @property
    def normalizes(self) -> bool:
        return self.metric == "cosine"

    @property
    def can_be_coded(self) -> bool:
        """Whether a small change to a point makes an equally small one to its distances."""
        return self.metric != "poincare"

    @property
    def multiple(self) -> float:
        """The constant by which `distances` multiplies last."""
        multiples = {"poincare": 2.0, "euclidean": self.unit, "cosine": 0.5}
        return multiples.get(self.metric, min(self.unit * self.unit, sys.float_info.max))

    def row_scales(self, which: int) -> np.ndarray:
        """What each point of a set is multiplied by before use. Empty if nothing is."""
        return self.factors[which] if self.factors and self.normalizes else np.empty(0)

    def coordinates(self, which: int, rows: slice) -> np.ndarray:
        """Some points of a set as their differences are taken, in `precision`."""
        if self.normalizes:
            return self.sets[which][rows] * self.row_scales(which)[rows, None]
        return self.sets[which][rows].astype(self.precision, copy=False)

    def distances(self, scaled_squares: np.ndarray) -> np.ndarray:
        if self.metric == "poincare":
            # The usual acosh(1 + 2t) would round to zero for close points.
            return self.multiple * np.arcsinh(np.sqrt(scaled_squares))
        if self.metric == "euclidean":
            return self.multiple * np.sqrt(scaled_squares)
        return self.multiple * scaled_squares


def make_geometry(
    points: np.ndarray, queries: np.ndarray | None, metric: str, workers: Workers
) -> Geometry:
    """Check the points and any queries, and copy them only where that cannot be avoided."""
    sets = _as_one_type([points] if queries is None else [points, queries], metric)
    magnitudes = [_checked_magnitudes(rows, bool(at), workers) for at, rows in enumerate(sets)]
    if metric == "cosine":
        scales = [_inverse_lengths(rows, bool(at), workers) for at, rows in enumerate(sets)]
        return Geometry(metric, sets, np.float64, scales)
    if metric == "poincare":
        sets = [_inside_ball(rows, bool(at)) for at, rows in enumerate(sets)]
        factors = [1 / (1 - np.einsum("ij,ij->i", rows, rows)) for rows in sets]
        return Geometry(metric, sets, np.float64, factors)
    least = min(low for low, _ in magnitudes)
    peak = max(high for _, high in magnitudes)
    if sets[0].dtype != np.float64:
        fits = FLOAT32_MAGNITUDES[0] <= least and peak <= FLOAT32_MAGNITUDES[1]
        return Geometry(metric, sets, np.float32 if fits else np.float64)
    if not peak or FLOAT64_PEAKS[0] <= peak <= FLOAT64_PEAKS[1]:
        return Geometry(metric, sets, np.float64)
    _check_range(sets, peak)
    unit = 2.0 ** math.ceil(math.log2(peak / FLOAT64_PEAKS[1] if peak > 1 else peak))
    return Geometry(metric, [_read_only(rows / unit) for rows in sets], np.float64, unit=unit)


def check_shapes(sets: list[np.ndarray], widest: int = MAX_DIMENSION) -> None:
    for rows in sets:
        if rows.ndim != 2 or not all(rows.shape) or rows.dtype.kind not in "fiub":
            raise EmbedgraphError(
                f"points must be a matrix of real numbers, not {rows.dtype} of shape {rows.shape}"
            )
        if rows.shape[0] > MAX_NODES or rows.shape[1] > widest:
            raise EmbedgraphError(
                f"the shape {rows.shape} is past the limit of {MAX_NODES:,} points of "
                f"{widest} numbers"
            )
    if sets[0].shape[1] != sets[-1].shape[1]:
        raise EmbedgraphError(
            f"the queries have {sets[-1].shape[1]} columns, but the points have {sets[0].shape[1]}"
        )


def stored_type(sets: list[np.ndarray], metric: str) -> np.dtype:
    """The one type in which the kernels read all the sets."""
    dtype = np.result_type(*sets)
    if metric != "poincare" and dtype in KEPT_TYPES:
        return dtype
    if metric == "poincare" or dtype.itemsize >= 8:
        return np.dtype(np.float64)
    return np.promote_types(dtype, np.float32)


def sample_of(rows: np.ndarray) -> slice:
    """Some hundreds of evenly spaced rows."""
    return slice(None, None, max(len(rows) // SAMPLE_ROWS, 1))


def centre_of(geometry: Geometry) -> tuple[np.ndarray, bool]:
    """The mean of a sample, and whether the sample is all whole numbers. If so it is rounded."""
    sample = geometry.coordinates(0, sample_of(geometry.sets[0])).astype(np.float64)
    is_whole = bool((sample == np.rint(sample)).all())
    return np.rint(sample.mean(axis=0)) if is_whole else sample.mean(axis=0), is_whole


def is_long_integer(dtype: np.dtype) -> bool:
    return dtype.kind in "iu" and dtype.itemsize == 8


def offsets_from(centre: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`rows - centre`. 64-bit integers, such as times, are rounded only after the subtraction."""
    if not is_long_integer(rows.dtype):
        return rows - centre
    high, low = np.divmod(centre, 2.0**32)
    offsets = np.empty(rows.shape)
    step = max(VALUES_PER_BLOCK // 16 // rows.shape[1], 1)
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        offsets[start : start + step] = ((block >> 32) - high) * 2.0**32 + (
            (block & 2**32 - 1) - low
        )
    return offsets


def _as_one_type(sets: list[np.ndarray], metric: str) -> list[np.ndarray]:
    check_shapes(sets)
    dtype = stored_type(sets, metric)
    if metric in ("euclidean", "sqeuclidean") and any(map(_would_be_rounded, sets)):
        centre = np.rint(np.median(sets[0][sample_of(sets[0])], axis=0)).astype(np.float64)
        sets = [offsets_from(centre, rows) for rows in sets]
    return [_read_only(np.require(rows, dtype, ["C", "A", "E"])) for rows in sets]


def _would_be_rounded(rows: np.ndarray) -> bool:
    return is_long_integer(rows.dtype) and max(-int(rows.min()), int(rows.max())) > EXACT_INTEGERS


def _read_only(rows: np.ndarray) -> np.ndarray:
    """A read-only view. numba would compile each kernel again for a writable array."""
    view = rows.view()
    view.flags.writeable = False
    return view


def _blocks(rows: np.ndarray, workers: Workers) -> list[slice]:
    return workers.slices(len(rows), VALUES_PER_BLOCK // rows.shape[1])


def _checked_magnitudes(rows: np.ndarray, is_query: bool, workers: Workers) -> tuple[float, float]:
    """The least absolute value other than 0, and the greatest. All values must be finite."""
    if rows.dtype.kind != "f":
        return 1.0, 255.0
    parts = _blocks(rows, workers)
    found = list(workers.map(lambda part: _magnitudes(rows[part].ravel()), parts))
    if not all(peak < np.inf for _, peak in found):
        is_finite = np.concatenate([np.isfinite(rows[part]).all(axis=1) for part in parts])
        refuse_rows(~is_finite, is_query, NOT_FINITE)
    return min(least for least, _ in found), max(peak for _, peak in found)


@kernel
def _magnitudes(values: np.ndarray) -> tuple[float, float]:
    """The least absolute value other than 0, and the greatest: NaN unless all are finite."""
    largest = poison = simd.splat(values.dtype.type(0), 16)
    negated_least = simd.splat(values.dtype.type(-np.inf), 16)
    for at in range(0, len(values), 16):
        some = simd.load_first(values, at, len(values) - at, 16)
        sizes = simd.maximum(some, 0 - some)
        largest = simd.maximum(largest, sizes)
        negated_least = simd.where(sizes > 0, simd.maximum(negated_least, 0 - sizes), negated_least)
        poison += some - some
    return -simd.greatest(negated_least), simd.greatest(largest) + simd.total(poison)


def _check_range(sets: list[np.ndarray], peak: float) -> None:
    sizes = np.abs(sets[0][sample_of(sets[0])]).max(axis=1)
    typical = np.quantile(sizes[sizes > 0], 0.5, method="lower") if sizes.any() else peak
    if peak / WIDEST_RANGE <= typical:
        return
    for which, rows in enumerate(sets):
        peaks = np.maximum(rows.max(axis=1), -rows.min(axis=1))
        if peaks.max() == peak:
            raise RowError(
                bool(which),
                int(peaks.argmax()),
                f"has a value of size {peak:.3g}, over {WIDEST_RANGE:.0e} times the usual; "
                "if it stands for a missing value, replace it or remove the row",
            )


def _inverse_lengths(rows: np.ndarray, is_query: bool, workers: Workers) -> np.ndarray:
    inverses = np.empty(len(rows))
    workers.run(lambda part: _invert_lengths(rows[part], inverses[part]), _blocks(rows, workers))
    refuse_rows(~(inverses < np.inf), is_query, without_direction("cosine"))
    return inverses


@kernel
def _invert_lengths(rows: np.ndarray, inverses: np.ndarray) -> None:
    """Fill `inverses` with 1 over the length of each row.

    Each row is divided by its greatest value first, so that no square overflows.
    """
    width = rows.shape[1]
    for row in range(len(rows)):
        largest = squares = simd.splat(0.0, 8)
        for at in range(0, width, 8):
            some = simd.convert(simd.load_first(rows, (row, at), width - at, 8), np.float64)
            largest = simd.maximum(largest, simd.maximum(some, 0 - some))
        shrink = 1 / simd.greatest(largest)
        for at in range(0, width, 8):
            some = simd.convert(simd.load_first(rows, (row, at), width - at, 8), np.float64)
            squares += (some * shrink) * (some * shrink)
        inverses[row] = shrink / math.sqrt(simd.total(squares))


def _inside_ball(rows: np.ndarray, is_query: bool) -> np.ndarray:
    if outside := farthest_outside_ball(rows):
        row, norm = outside
        problem = f"has norm {norm:.4g}, so it is not in the Poincaré ball; use another metric"
        raise RowError(is_query, row, problem)
    return _read_only(with_some_room(rows))
