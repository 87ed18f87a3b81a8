"""Where each vector goes in a picture. Places are complex numbers."""

from collections.abc import Callable

import numpy as np

from embedgraph.geometry import ROUNDED_NORM, row_norms, unit_rows
from embedgraph.plot.geodesics import hyperbolic_radii

CROWDED_NORM = 0.99
DEEP_SHARE, DEEP_NORM = 0.9, 0.975  # This share of the nodes is drawn within this norm.


def likely_metric(values: np.ndarray) -> str:
    """Vectors that lie in the unit ball, and are not just of unit length, are Poincaré points."""
    with np.errstate(over="ignore"):
        norms = row_norms(values)
    are_unit = norms.any() and np.allclose(norms[norms > 0], 1, rtol=0, atol=ROUNDED_NORM - 1)
    if norms.max() <= ROUNDED_NORM and not are_unit:
        return "poincare"
    return "cosine" if values.shape[1] > 2 else "euclidean"


def kind_for(values: np.ndarray, metric: str) -> str:
    if values.shape[1] > 2:
        return "t-SNE"
    return "disc" if metric == "poincare" else "plane"


def as_places(values: np.ndarray) -> np.ndarray:
    return values @ [1, 1j][: values.shape[1]] + 0j


def legible_scale(places: np.ndarray) -> float:
    """Trained points mostly lie within a pixel of the rim. This scale brings them into view."""
    if np.median(np.abs(places)) < CROWDED_NORM:
        return 1.0
    deep = np.quantile(hyperbolic_radii(places), DEEP_SHARE)
    return round(float(2 * np.arctanh(DEEP_NORM) / deep), 2)


def sample_of(prominence: np.ndarray, size: int, kept: int, seed: int) -> np.ndarray:
    """Some nodes at random, in order, with the `kept` most prominent among them."""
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
    from embedgraph.plot.tsne import tsne  # Late: the disc needs neither the search nor SciPy.

    values = values.astype(np.float64)
    if metric == "cosine":  # Between unit rows, distance goes as the angle.
        values, metric = unit_rows(values), "euclidean"
    elif metric == "euclidean":  # So that no square overflows.
        values = values / (np.abs(values).max() or 1)
    # t-SNE would push equal vectors apart, and hide that they are equal.
    rows = np.ascontiguousarray(values).view(f"V{values[0].nbytes}").ravel()
    _, distinct, copies = np.unique(rows, return_index=True, return_inverse=True)
    if len(distinct) == 1:
        return np.zeros(len(values), complex)
    return as_places(tsne(values[distinct], metric, seed, threads, progress))[copies]


def spread_out(places: np.ndarray, order: np.ndarray, most: int) -> np.ndarray:
    """The first nodes of an order, but those that keep a distance from earlier ones come first."""
    near = max(np.ptp(places.real), np.ptp(places.imag)) / (2 * np.sqrt(most + 1))
    chosen: list[int] = []
    left = order[: 200 * most]
    while len(left) and len(chosen) < most:
        chosen.append(left[0])
        left = left[np.abs(places[left] - places[left[0]]) > near]
    return np.r_[chosen, order[~np.isin(order, chosen)]][:most].astype(int)
