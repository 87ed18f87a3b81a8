"""Where each vector goes in a picture. A "place" is a position in it, as a complex number."""

from collections.abc import Callable

import numpy as np

from embedgraph.geometry import ROUNDED_NORM, row_norms, unit_rows
from embedgraph.plot.geodesics import hyperbolic_radii

CROWDED_NORM = 0.99
# A crowded disc is scaled so that the share DEEP_SHARE of the nodes lies within DEEP_NORM.
DEEP_SHARE = 0.9
DEEP_NORM = 0.975


def likely_metric(values: np.ndarray) -> str:
    """Guess the metric by which the vectors should be compared.

    Vectors in the unit ball are taken for Poincaré points, unless they all have unit length.
    """
    with np.errstate(over="ignore"):
        norms = row_norms(values)
    are_unit = norms.any() and np.allclose(norms[norms > 0], 1, rtol=0, atol=ROUNDED_NORM - 1)
    if norms.max() <= ROUNDED_NORM and not are_unit:
        return "poincare"
    return "cosine" if values.shape[1] > 2 else "euclidean"


def kind_for(values: np.ndarray, metric: str) -> str:
    """Choose the layout for the vectors: "t-SNE", "disc" or "plane"."""
    if values.shape[1] > 2:
        return "t-SNE"
    return "disc" if metric == "poincare" else "plane"


def as_places(values: np.ndarray) -> np.ndarray:
    """Convert rows of one or two coordinates to complex numbers."""
    return values @ [1, 1j][: values.shape[1]] + 0j


def legible_scale(places: np.ndarray) -> float:
    """Return a factor for hyperbolic distances from the centre that moves points off the rim.

    Trained points mostly lie within a pixel of the rim. If these do not crowd it, the factor is 1.
    """
    if np.median(np.abs(places)) < CROWDED_NORM:
        return 1.0
    deep = np.quantile(hyperbolic_radii(places), DEEP_SHARE)
    return round(float(2 * np.arctanh(DEEP_NORM) / deep), 2)


def sample_of(prominence: np.ndarray, size: int, kept: int, seed: int) -> np.ndarray:
    """Return a sorted random sample of `size` nodes that includes the `kept` most prominent."""
    keys = np.random.default_rng(seed).random(len(prominence))
    keys[np.argsort(-prominence, kind="stable")[:kept]] = -1
    return np.sort(np.argsort(keys, kind="stable")[:size])


def by_tsne(
    values: np.ndarray,
    metric: str,
    seed: int,
    threads: int | None,
    progress: Callable[[int], object],
) -> np.ndarray:
    """Lay out the vectors by t-SNE, giving equal vectors the same place."""
    from embedgraph.plot.tsne import tsne  # Late: the disc needs neither the search nor SciPy.

    values = values.astype(np.float64)
    if metric == "cosine":  # The distance between unit rows grows with their angle.
        values = unit_rows(values)
        metric = "euclidean"
    elif metric == "euclidean":  # So that no square overflows.
        values = values / (np.abs(values).max() or 1)
    # t-SNE would push equal vectors apart, and hide that they are equal.
    rows = np.ascontiguousarray(values).view(f"V{values[0].nbytes}").ravel()
    _, distinct, copies = np.unique(rows, return_index=True, return_inverse=True)
    if len(distinct) == 1:
        return np.zeros(len(values), complex)
    return as_places(tsne(values[distinct], metric, seed, threads, progress))[copies]


def spread_out(places: np.ndarray, order: np.ndarray, most: int) -> np.ndarray:
    """Choose up to `most` nodes in `order`, preferring those far from earlier choices."""
    near = max(np.ptp(places.real), np.ptp(places.imag)) / (2 * np.sqrt(most + 1))
    chosen: list[int] = []
    left = order[: 200 * most]
    while len(left) and len(chosen) < most:
        chosen.append(left[0])
        left = left[np.abs(places[left] - places[left[0]]) > near]
    return np.r_[chosen, order[~np.isin(order, chosen)]][:most].astype(int)
