"""Child processes for large batches. They start when there is such work and stop when there is none."""

import gc
import multiprocessing
import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

from rca.model.errors import Unavailable
from rca.pipeline.imports import refuse_pandas
from rca.pipeline.transfer import pack, unpack

Result = TypeVar("Result")

_WORTH_A_PROCESS = 256 << 10
_WORTH_STARTING_ONE = 3 << 20
_IDLE_SECONDS = 20
_ENVIRONMENT = {
    # Otherwise glibc gives each batch's memory back, and the next batch pays for every page again.
    "MALLOC_TRIM_THRESHOLD_": 128 << 20,
    "MALLOC_MMAP_THRESHOLD_": 32 << 20,
    # NumPy would start threads that spin while they wait for matrix work.
    "OPENBLAS_NUM_THREADS": 1,
}
HUNG_SECONDS = 300.0


class Processes:
    """Safe to share between threads."""

    def __init__(self, count: int | None) -> None:
        self.count = min(os.cpu_count() or 1, 8) if count is None else count
        self._pool: ProcessPoolExecutor | None = None
        self._last_used = 0.0
        self._lock = threading.RLock()
        self._unfinished: set[Future[Path]] = set()
        self._stopped = False

    def submit(self, size: int, work: Callable[[], Result], isolated: bool = False) -> Future[Result]:
        """Any failure, also one to hand the work over, is reported through the future.

        Work on few bytes is done at once in this thread, unless it could crash the service and so must be `isolated`.
        """
        result: Future[Result] = Future()
        try:
            self._refuse_if_stopped()
            if self.count and (isolated or size >= (_WORTH_A_PROCESS if self._pool else _WORTH_STARTING_ONE)):
                self._send(work).add_done_callback(partial(_receive, result))
            else:
                result.set_result(work())
        except Exception as error:
            result.set_exception(error)
        return result

    def result(self, work: Future[Result]) -> Result:
        """Waits for submitted work. If it hangs, the processes are killed and TimeoutError is raised."""
        try:
            return work.result(HUNG_SECONDS)
        except TimeoutError:
            self.close()
            raise
        finally:
            self._refuse_if_stopped()

    def stop(self) -> None:
        """Ends all work at once and for good. Whoever waits for some gets Unavailable, so no input is blamed."""
        self._stopped = True
        self.close()

    def _refuse_if_stopped(self) -> None:
        if self._stopped:
            raise Unavailable("The service is stopping.")

    def _send(self, work: Callable[[], object]) -> Future[Path]:
        self._last_used = time.monotonic()
        path = pack(work)
        try:
            with self._lock:
                self._refuse_if_stopped()
                try:
                    sent = self._open_pool().submit(_run, path)
                except BrokenExecutor:
                    self.close()
                    sent = self._open_pool().submit(_run, path)
                self._unfinished.add(sent)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        # The file of work that never began may hold input that is not yet masked.
        sent.add_done_callback(lambda _: path.unlink(missing_ok=True))
        sent.add_done_callback(self._unfinished.discard)
        return sent

    def _open_pool(self) -> ProcessPoolExecutor:
        if self._pool is None:
            for name, value in _ENVIRONMENT.items():
                os.environ.setdefault(name, str(value))
            # Forking would copy the embedded engine's threads in whatever state they are.
            spawn = multiprocessing.get_context("spawn")
            self._pool = ProcessPoolExecutor(self.count, spawn, _begin, (tempfile.gettempdir(),))
        return self._pool

    def close_if_idle(self) -> None:
        with self._lock:
            if not self._unfinished and time.monotonic() - self._last_used > _IDLE_SECONDS:
                self.close()

    def close(self) -> None:
        with self._lock:
            if self._pool:
                # Killing loses nothing, because their input is still stored, and it also ends one that hangs.
                # The pool has no public list of its processes before Python 3.14.
                for process in list(self._pool._processes.values()):
                    process.kill()
                self._pool.shutdown(cancel_futures=True)
                self._pool = None


def _receive(result: Future[Result], sent: Future[Path]) -> None:
    try:
        result.set_result(unpack(sent.result()))
    except Exception as error:
        result.set_exception(error)


def _run(path: Path) -> Path:
    return pack(unpack(path)())


def _begin(scratch: str) -> None:
    tempfile.tempdir = scratch
    refuse_pandas()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Acknowledgements and queries come before catching up.
    os.nice(10)
    # A batch makes many objects and hardly any cycles.
    gc.set_threshold(200_000)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
