"""Ending at once on Ctrl-C, SIGTERM or a hang-up, whatever the process is doing.

Python acts on a signal only between its own steps, and some libraries swallow the exception. So the
main thread gets a moment to unwind, and then another thread cleans up and ends the process.
"""

import contextlib
import os
import shutil
import signal
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import FrameType

from embedgraph.files.output.partials import abandoning

STOPPING_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


@dataclass
class Ending:
    """What a signal does. A run that has more to undo than its outputs says so here."""

    seconds_to_unwind: float = 0.3
    folders_to_remove: list[str] = field(default_factory=list)
    _received: int = 0
    _is_announced: bool = False

    def _unwind(self, number: int, _frame: FrameType | None) -> None:
        if not self._received:  # A second Ctrl-C must not cut the cleaning short.
            self._received = number
            sys.unraisablehook = lambda _: None
            raise SystemExit(128 + number)

    def _announce(self, number: int) -> None:
        if number == signal.SIGINT and not self._is_announced:
            self._is_announced = True
            with contextlib.suppress(OSError):
                os.write(2, b"Interrupted.\n")

    def _watch(self, wakeups: int) -> None:
        with os.fdopen(wakeups, "rb", buffering=0) as stream:
            numbers = (byte[0] for byte in iter(lambda: stream.read(1), b""))
            if number := next((number for number in numbers if number in STOPPING_SIGNALS), 0):
                self._end(number)

    def _end(self, number: int) -> None:
        time.sleep(self.seconds_to_unwind)
        for folder in self.folders_to_remove:
            shutil.rmtree(folder, ignore_errors=True)
        with abandoning():
            self._announce(number)
            os._exit(128 + number)

    @contextlib.contextmanager
    def on_signals(self) -> Iterator[None]:
        """Within this block, a stopping signal ends the process."""
        wakeups, waker = os.pipe()
        os.set_blocking(waker, False)
        handlers = {number: signal.getsignal(number) for number in STOPPING_SIGNALS}
        old_waker = signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        threading.Thread(target=self._watch, args=[wakeups], daemon=True).start()
        try:
            for number, handler in handlers.items():
                if handler is not signal.SIG_IGN:  # As under nohup.
                    signal.signal(number, self._unwind)
            yield
        finally:
            if self._received:  # The exception may have become another, as it does in an import.
                with abandoning():
                    self._announce(self._received)
                sys.exit(128 + self._received)
            for number, handler in handlers.items():
                signal.signal(number, handler)
            signal.set_wakeup_fd(old_waker)
            os.close(waker)


ending = Ending()
