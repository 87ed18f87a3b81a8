"""The true neighbours by SciPy in float64, against which the search's tests check it."""

import numpy as np
from scipy.spatial.distance import cdist

TIE = 1 + 2e-6  # Distances within this ratio may stand in for one another.


def true_distances(queries, points, metric):
    if points.dtype.kind in "iu" and points.itemsize == 8 and metric != "cosine":
        # Python's integers subtract exactly, where float64 would round first.
        origin = np.sort(points, axis=0)[len(points) // 2].astype(object)
        queries, points = (rows.astype(object) - origin for rows in (queries, points))
    queries, points = queries.astype(np.float64), points.astype(np.float64)
    if metric == "cosine":  # SciPy's own subtracts from 1, which loses small angles.
        queries, points = (
            rows / np.linalg.norm(rows, axis=1)[:, None] for rows in (queries, points)
        )
        squares = cdist(queries, points, "sqeuclidean")
        return np.where(squares > 1e-30, squares / 2, 0)
    if metric == "poincare":
        rooms = np.outer(*(1 - (rows**2).sum(axis=1) for rows in (queries, points)))
        return 2 * np.arcsinh(cdist(queries, points) / np.sqrt(rooms))
    return cdist(queries, points, metric)


class Truth:
    """Checks searches of one input on some of its rows. A point is not its own neighbour."""

    def __init__(self, points, rows, queries=None, metric="euclidean"):
        self.rows, self.has_queries = rows, queries is not None
        self.exact = true_distances((points if queries is None else queries)[rows], points, metric)
        self.tie = TIE**2 if metric in ("sqeuclidean", "cosine") else TIE
        # Scaling a row to length 1 rounds it, which shows in the very smallest angles.
        self.rounding = 1e-25 if metric == "cosine" else 1e-37

    def recalls(self, found):
        """Check the lists' form and distances, and return each row's recall."""
        assert (found.ids.dtype, found.distances.dtype) == (np.int32, np.float32)
        assert found.ids.min() >= 0
        assert (np.diff(np.sort(found.ids)) > 0).all()
        assert (found.distances[:, 1:] >= found.distances[:, :-1]).all()
        listed = np.take_along_axis(self.exact, found.ids[self.rows].astype(int), axis=1)
        with np.errstate(over="ignore"):
            expected = listed.astype(np.float32)
        np.testing.assert_allclose(
            found.distances[self.rows], expected, rtol=2e-5, atol=self.rounding
        )
        return self.recalls_of(found.ids)

    def recalls_of(self, ids):
        """Each row's recall from its ids alone. A list of just the point itself has recall 1."""
        ids = ids[self.rows].astype(int)
        is_other = self.has_queries | (ids != self.rows[:, None])
        others = is_other.sum(axis=1)
        assert (others == others[0]).all()
        if not others[0]:
            return np.ones(len(ids))
        last = others[0] - self.has_queries  # Without queries, the point itself comes first.
        radius = np.partition(self.exact, last)[:, [last]]
        is_near = np.take_along_axis(self.exact, ids, axis=1) <= radius * self.tie + self.rounding
        return (is_near & is_other).sum(axis=1) / others


def checked_recall(found, points, queries=None, metric="euclidean", step=1):
    """Check every `step`-th row's form and distances, and return their mean recall."""
    rows = np.arange(0, len(found.ids), step)
    return Truth(points, rows, queries, metric).recalls(found).mean()
