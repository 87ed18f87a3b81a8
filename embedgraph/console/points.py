"""Reading the points of a search, and telling the user where a bad one is."""

import contextlib
from collections.abc import Iterator

from embedgraph.errors import EmbedgraphError
from embedgraph.files.formats import TableFormat
from embedgraph.files.points import Points, read_points
from embedgraph.rsfk.metric import RowError


@contextlib.contextmanager
def points_and_queries(
    points_path: str, queries_path: str | None, form: TableFormat
) -> Iterator[tuple[Points, Points | None]]:
    points = read_points(points_path, form, keeps_sparse=True)
    queries = read_points(queries_path, form, keeps_sparse=True) if queries_path else None
    try:
        yield points, queries
    except RowError as error:
        source = queries if error.is_query and queries else points
        raise EmbedgraphError(f"{source.place(error.row)} {error.problem}") from None
