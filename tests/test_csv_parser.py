"""A thread of Arrow's that holds a Python object while Python exits aborts the process."""

import contextlib
import weakref

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv

from embedgraph.files.tables.csv_parser import parse_csv


@pytest.mark.parametrize("second_line", [b"1,2\n", b"1,2,3\n", b"1,x\n"])
def test_arrow_holds_no_python_object_once_the_parser_is_done(second_line):
    text = b"1,2\n" + second_line + b"1,2\n" * 2000
    read_options = csv.ReadOptions(column_names=["a", "b"], block_size=1000)
    convert_options = csv.ConvertOptions(default_column_type=pa.int32())
    for _ in range(300):  # Whether Arrow's threads finish last is a matter of chance.
        data = np.frombuffer(text, np.uint8).copy()

        def handler(row):
            return "error"

        watches = [weakref.ref(data), weakref.ref(handler)]
        with contextlib.suppress(pa.ArrowInvalid):
            assert len(parse_csv(data, read_options, convert_options, handler)) == 2002
        del data, handler
        assert [watch() is None for watch in watches] == [True, True]
