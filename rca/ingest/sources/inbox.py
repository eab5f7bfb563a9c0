"""The local inbox: append-only segment files. A request is acknowledged once it is in one, on disk."""

import os
import shutil
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import BinaryIO

from rca.ingest.otlp.payload import Payload
from rca.ingest.sources.protocol import BATCH_BYTES, Batch
from rca.ingest.sources.segments import HEADER, header_of, read_segment
from rca.ingest.sources.set_aside import SetAside
from rca.model.errors import Unavailable

_SMALL_REQUEST_BYTES = 64 << 10
_OVERTAKING_BYTES = 192 << 10
_CROWDED_BYTES = 512 << 10


class Inbox:
    """`on_holding` is called before an empty inbox acknowledges a request, and when it is empty again.

    While much is waiting, small requests go to a segment of their own, so that a flood does not hold up other senders.
    """

    def __init__(
        self,
        folder: Path,
        aside: SetAside,
        max_bytes: int,
        min_free_bytes: int = 0,
        on_append: Callable[[], None] = lambda: None,
        on_holding: Callable[[bool], None] = lambda holding: None,
    ) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder, self._max_bytes, self._min_free_bytes = folder, max_bytes, min_free_bytes
        self._on_append, self._on_holding = on_append, on_holding
        self._aside, self.set_aside = aside, aside.add
        self._lock = threading.Lock()
        self._sizes = {path: path.stat().st_size for path in sorted(folder.glob("*.segment"))}
        self._sealed = deque(self._sizes)
        self._number = max((int(path.stem) for path in self._sizes), default=0)
        self._open: dict[bool, BinaryIO] = {}
        """The segments that are being written, by whether they overtake."""
        self._requests = dict.fromkeys(self._sizes, 1)
        self._waiting: SimpleQueue[tuple[Payload, Future[None]] | None] = SimpleQueue()
        on_holding(bool(self._sizes))
        self._writer = threading.Thread(target=self._write_until_closed, name="inbox", daemon=True)
        self._writer.start()

    def append(self, payload: Payload) -> Future[None]:
        """The future is done once the payload is on disk."""
        written: Future[None] = Future()
        self._waiting.put((payload, written))
        return written

    def take(self, allow_partial: bool) -> Batch | None:
        with self._lock:
            if allow_partial and not self._sealed:
                self._seal()
            return self._batch(self._sealed.popleft()) if self._sealed else None

    def take_overtaking(self) -> Batch | None:
        """The small requests that came while much was waiting. They are few enough to prepare at once."""
        with self._lock:
            if True not in self._open:
                return None
            self._seal([True])
            return self._batch(self._sealed.pop())

    def _batch(self, path: Path) -> Batch:
        return Batch(partial(read_segment, path, self._aside), self._sizes[path], path)

    def release(self, batch: Batch) -> None:
        batch.position.unlink(missing_ok=True)
        with self._lock:
            if self._sizes.keys() <= {batch.position}:
                self._on_holding(False)
            self._sizes.pop(batch.position, None)
            self._requests.pop(batch.position, None)

    def backlog(self) -> int:
        return sum(self._requests.copy().values())

    def size(self) -> int:
        return sum(self._sizes.copy().values())

    def close(self) -> None:
        self._waiting.put(None)
        self._writer.join()
        with self._lock:
            self._seal()

    def _write_until_closed(self) -> None:
        closed = False
        while not closed:
            # Requests that arrived during the last sync share the next one.
            group = [self._waiting.get()]
            while not self._waiting.empty():
                group.append(self._waiting.get())
            closed = None in group
            wanted = [item for item in group if item and item[1].set_running_or_notify_cancel()]
            try:
                with self._lock:
                    self._write([payload for payload, _ in wanted])
            except Exception as error:
                failure = error if isinstance(error, Unavailable) else Unavailable(f"Cannot write the inbox: {error}")
                for _, written in wanted:
                    written.set_exception(failure)
            else:
                for _, written in wanted:
                    written.set_result(None)
            self._on_append()

    def _write(self, payloads: list[Payload]) -> None:
        if not payloads:
            return
        size = sum(len(payload.body) + HEADER.size for payload in payloads)
        if self._sizes and self.size() + size > self._max_bytes:
            raise Unavailable("The inbox is full: spans arrive faster than they are stored, or storage is down.")
        if shutil.disk_usage(self._folder).free < self._min_free_bytes + size:
            raise Unavailable("The disk is nearly full. Free some space; nothing that was accepted is lost.")
        if not self._sizes:
            self._on_holding(True)
        try:
            for payload in payloads:
                overtakes = self._overtakes(payload)
                file = self._open.get(overtakes) or self._begin_segment(overtakes)
                path = Path(file.name)
                self._sizes[path] += len(payload.body) + HEADER.size
                self._requests[path] += 1
                file.write(header_of(payload))
                file.write(payload.body)
                # A segment is read into memory whole, so many large requests at once must not share one.
                if self._sizes[path] >= BATCH_BYTES:
                    self._sync()
                    self._seal([overtakes])
            self._sync()
        except OSError:
            # Nothing may follow a torn record in its segment.
            self._seal()
            raise

    def _overtakes(self, payload: Payload) -> bool:
        if len(payload.body) > _SMALL_REQUEST_BYTES or self.size() < _CROWDED_BYTES:
            return False
        return True not in self._open or self._open[True].tell() < _OVERTAKING_BYTES

    def _sync(self) -> None:
        for file in self._open.values():
            file.flush()
            os.fsync(file.fileno())

    def _begin_segment(self, overtakes: bool) -> BinaryIO:
        self._number += 1
        path = self._folder / f"{self._number:016d}.segment"
        file = self._open[overtakes] = path.open("xb")
        self._sizes[path] = self._requests[path] = 0
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
        return file

    def _seal(self, kinds: Iterable[bool] = (False, True)) -> None:
        for file in filter(None, [self._open.pop(overtakes, None) for overtakes in kinds]):
            # Closing flushes, which fails again if a write just did.
            with suppress(OSError):
                file.close()
            self._sealed.append(Path(file.name))
