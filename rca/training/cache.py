"""Keeps embeddings and model replies on disk, so that an interrupted run resumes where it stopped."""

import os
import sqlite3
from pathlib import Path

from rca.model.errors import BadInput


class Cache:
    def __init__(self, folder: Path | None = None) -> None:
        folder = folder or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "toolrca"
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._database = sqlite3.connect(folder / "dataset.sqlite", isolation_level=None, timeout=30)
            self._database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB NOT NULL)"
            )
        except (OSError, sqlite3.Error) as error:
            raise BadInput(f"The cache in {folder} cannot be opened ({error}). Choose another with --cache.") from error

    def get(self, key: str) -> bytes | None:
        row = self._database.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchone()
        return None if row is None else bytes(row[0])

    def put(self, key: str, value: bytes) -> None:
        self._database.execute("INSERT OR REPLACE INTO entries VALUES (?, ?)", (key, value))

    def close(self) -> None:
        self._database.close()
