"""Notices edits to the files in the user's rules folder, so that they apply without a restart."""

import logging
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from rca.model.errors import BadInput

log = logging.getLogger(__name__)

Value = TypeVar("Value")


class FileWatcher:
    def __init__(self) -> None:
        self._stamps: dict[Path, tuple[int, ...]] = {}

    def changed(self, paths: Iterable[Path]) -> set[Path]:
        """The files that were added, edited or removed since the last call."""
        stamps: dict[Path, tuple[int, ...]] = {}
        for path in paths:
            stamps[path] = ()
            with suppress(OSError):
                status = path.stat()
                stamps[path] = (status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)
        earlier, self._stamps = self._stamps, stamps
        return {path for path, _ in stamps.items() ^ earlier.items()}


class WatchedFile(Generic[Value]):
    """What `load` makes of an optional file, which it is given as None while there is none.

    A bad file at the start raises BadInput, since running without the user's choices could do harm.
    After a bad edit the last good value stays in force, and `problems` says why.
    """

    def __init__(self, path: Path | None, load: Callable[[Path | None], Value]) -> None:
        self._paths, self._load = [path] if path else [], load
        self._watcher, self._lock = FileWatcher(), threading.Lock()
        self._watcher.changed(self._paths)
        self._value = self._read()
        self._problems: list[str] = []

    def current(self) -> Value:
        with self._lock:
            if self._watcher.changed(self._paths):
                try:
                    self._value, self._problems = self._read(), []
                except BadInput as error:
                    log.warning("%s", error)
                    self._problems = [f"{error} (its earlier content stays in force)"]
            return self._value

    @property
    def problems(self) -> list[str]:
        self.current()
        return self._problems

    def _read(self) -> Value:
        return self._load(next((path for path in self._paths if path.exists()), None))
