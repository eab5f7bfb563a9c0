"""A folder for input that can never be processed, each piece with its reason."""

import logging
import os
from pathlib import Path

from rca.ingest.otlp.payload import Encoding, Payload

log = logging.getLogger(__name__)


class SetAside:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def add(self, payload: Payload, reason: str) -> None:
        # Named by content, so that a batch that is delivered twice is counted once.
        name = payload.digest()
        path = self.folder / f"{name}.{'json' if payload.encoding is Encoding.JSON else 'pb'}"
        with path.open("wb") as file:
            file.write(payload.body)
            file.flush()
            # Its source is about to forget it, so this becomes the only copy.
            os.fsync(file.fileno())
        self.note(name, reason)

    def note(self, name: str, reason: str) -> None:
        path = self.folder / f"{name}.reason"
        path.write_text(reason + "\n")
        log.error("Set aside (%s): %s", path, reason)

    def count(self) -> int:
        return sum(1 for _ in self.folder.glob("*.reason"))
