"""Matrix products inside our own threads."""

import functools
from contextlib import AbstractContextManager

from threadpoolctl import ThreadpoolController


@functools.cache
def _controller() -> ThreadpoolController:
    """Finding the loaded libraries takes milliseconds. NumPy's is among them from the start."""
    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    """Keep BLAS from starting threads of its own, so that `-threads` holds and results repeat."""
    return _controller().limit(limits=1, user_api="blas")
