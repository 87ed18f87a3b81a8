"""Arrow's CSV parser, called so that its threads hold no Python object once the call has ended.

`pyarrow.csv.read_csv` can return, or raise, while a thread of Arrow's still refers to the input and
to the handler of invalid rows. That thread needs the GIL to release them. If Python has begun to
exit by then, it ends the thread in the middle of a C++ destructor, and the process aborts.
"""

import weakref
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv


def parse_csv(
    data: np.ndarray,
    read_options: Any,
    convert_options: Any,
    invalid_row_handler: Callable[[Any], str] | None = None,
    **parse_options: Any,
) -> Any:
    """Parse an array of bytes into an Arrow table, and wait until Arrow has released the bytes.

    Arrow decodes a row before it calls `invalid_row_handler`, so with one the bytes must be UTF-8.
    """
    # Only Arrow will refer to these wrappers, so each is freed when Arrow is done with it.
    lent: list[Any] = [data.view()]
    if invalid_row_handler:
        lent.append(partial(invalid_row_handler))
    # `put` is written in C, so Arrow's thread cannot lose the GIL again after it has reported.
    released: SimpleQueue[object] = SimpleQueue()
    watches = [weakref.ref(wrapper, released.put) for wrapper in lent]
    try:
        return csv.read_csv(
            pa.BufferReader(pa.py_buffer(lent[0])),
            read_options,
            csv.ParseOptions(invalid_row_handler=lent[1] if lent[1:] else None, **parse_options),
            convert_options,
        )
    finally:
        lent.clear()
        for _ in watches:
            released.get()
