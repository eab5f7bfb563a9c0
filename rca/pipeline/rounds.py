"""A thread that repeats a round of work, and remembers why the last one failed."""

import logging
import threading
import time
from collections.abc import Callable

from rca.model.errors import Unavailable

log = logging.getLogger(__name__)

_SHORTEST_ROUND_SECONDS = 0.1
"""Under a trickle of input, this keeps inserts few enough for merges to cost little."""
_POLL_SECONDS = 0.25


class Rounds:
    """`run_round` returns False if it found nothing to do. Then `rest` is called, and the thread waits for `wake`."""

    def __init__(
        self, name: str, run_round: Callable[[], bool], rest: Callable[[], None], wake: threading.Event
    ) -> None:
        self._run_round, self._rest, self.wake = run_round, rest, wake
        self._stopping = threading.Event()
        self.thread = threading.Thread(target=self._run, name=name, daemon=True)
        self.error = ""

    def ask_to_stop(self) -> None:
        self._stopping.set()
        self.wake.set()

    def _run(self) -> None:
        pause = 0.0
        while not self._stopping.is_set():
            self.wake.clear()
            began = time.monotonic()
            try:
                busy = self._run_round()
            except Exception as error:
                self._report(error)
                pause = min(pause * 2 + 0.25, 5.0)
                self._stopping.wait(pause)
                continue
            self.error, pause = "", 0.0
            if busy:
                self._stopping.wait(began + _SHORTEST_ROUND_SECONDS - time.monotonic())
            elif not self._stopping.is_set():
                self._rest()
                self.wake.wait(_POLL_SECONDS)

    def _report(self, error: Exception) -> None:
        message = f"{type(error).__name__}: {error}"[:500]
        if message != self.error and not self._stopping.is_set():
            unexpected = not isinstance(error, Unavailable)
            log.error("The %s thread will try again. %s", self.thread.name, message, exc_info=unexpected)
        self.error = message
