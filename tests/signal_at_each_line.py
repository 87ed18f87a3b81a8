"""Write two outputs again and again, sending a signal one line of code later each time.

Prints what each attempt left behind.
"""

import concurrent.futures.thread  # noqa: F401  Once, not in each child.
import itertools
import os
import signal
import sys
import threading
from pathlib import Path

from embedgraph.console.signals import ending
from embedgraph.files.output.streams import open_output, outputs_together

NEW = b"new" * 10_000
STATES = {b"old": "old", NEW: "new"}


def write_until_signal(number, lines):
    passed = itertools.count()

    def trace(frame, event, _):
        is_ours = frame.f_code.co_filename.endswith(("streams.py", "partials.py"))
        if is_ours and event == "line" and next(passed) == lines:
            os.kill(os.getpid(), number)
        return trace if is_ours else None

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with ending.on_signals():
        threading.settrace(trace)
        sys.settrace(trace)
        with outputs_together():
            for path in "ab":
                with open_output(path) as stream:
                    stream.write(NEW)


for lines in itertools.count():
    for path in Path().iterdir():
        path.unlink()
    for name in "ab":
        Path(name).write_bytes(b"old")
    if not (child := os.fork()):
        try:
            write_until_signal(int(sys.argv[1]), lines)
        except SystemExit as stop:
            os._exit(stop.code)
        os._exit(0)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, 130, -signal.SIGKILL)
    found = [STATES[Path(name).read_bytes()] if Path(name).exists() else "missing" for name in "ab"]
    print(*found, *["litter"] * any(Path().glob(".*")), flush=True)
    if code == 0:
        break
