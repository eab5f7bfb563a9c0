"""The data folder: private to its owner, and used by one process at a time."""

import fcntl
import shutil
import tarfile
import uuid
from pathlib import Path
from typing import Self

from rca.model.errors import BadInput, Conflict, RcaError

_BALLAST_BYTES = 32 << 20
_NOT_BACKED_UP = {"lock", "scratch", "ballast", "identity", "lost+found"}

MARKER = "toolrca.marker"
# A folder that holds only such files may still be taken. None of our own entries may have these names.
_NEIGHBOURS = {"lost+found", "rules", "config", "log", "logs", "stdout", "stderr"}
_NEIGHBOUR_SUFFIXES = {".log", ".out", ".err", ".pid", ".txt", ".yaml", ".yml", ".json", ".env"}


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.scratch = path / "scratch"
        if not set("{}*?").isdisjoint(str(path.resolve())):
            raise BadInput(
                f"ClickHouse would read {path.resolve()} as a pattern. Give a --data without {{, }}, * or ?."
            )
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            _claim(path)
            path.chmod(0o700)
            self._lock = (path / "lock").open("a")
        except OSError as error:
            raise RcaError(
                f"Cannot use {path} as the data folder: {error.strerror}. Give another with --data."
            ) from None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise Conflict(f"Another toolrca is using {path}. Stop it, or give another folder with --data.") from None
        # A kill leaves the files of unfinished inserts behind.
        shutil.rmtree(self.scratch, ignore_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.close()

    def identity(self) -> str:
        """An id that lasts across restarts, so that a restarted process has its leases back at once."""
        file = self.path / "identity"
        if not file.exists() or not file.stat().st_size:
            file.write_text(uuid.uuid4().hex)
        return file.read_text()

    def keep_ballast(self) -> None:
        """Keeps a file to remove when the disk fills, since the engine needs free space even to start or delete."""
        ballast, free = self.path / "ballast", shutil.disk_usage(self.path).free
        if free < _BALLAST_BYTES // 4:
            ballast.unlink(missing_ok=True)
        elif free > 8 * _BALLAST_BYTES and not ballast.exists():
            ballast.write_bytes(bytes(_BALLAST_BYTES))


def _claim(path: Path) -> None:
    """We delete and overwrite entries by name, so a folder with somebody else's files is never taken."""
    entries = sorted(path.iterdir())
    if path / MARKER in entries:
        return
    for entry in entries:
        is_hidden = entry.name.startswith(".") and entry.name != ".git"
        if not (is_hidden or entry.name in _NEIGHBOURS or entry.suffix in _NEIGHBOUR_SUFFIXES):
            raise Conflict(
                f"{path} is not a toolrca data folder: it holds {entry.name} and no {MARKER}. "
                "Give a new or empty folder with --data."
            )
    (path / MARKER).touch()


def back_up(data: Path, archive: Path) -> None:
    if not (data / "engine").is_dir():
        raise BadInput(f"{data} holds no embedded store. Give the service's folder with --data.")
    if archive.resolve().is_relative_to(data.resolve()):
        raise BadInput("The backup must be written outside the data folder.")
    with DataFolder(data):
        try:
            archive.touch(mode=0o600, exist_ok=False)
            with tarfile.open(archive, "w") as tar:
                for entry in sorted(data.iterdir()):
                    if entry.name not in _NOT_BACKED_UP:
                        tar.add(entry, entry.name)
        except OSError as error:
            raise RcaError(f"Cannot write {archive}: {error.strerror}.") from None


def restore(archive: Path, data: Path) -> None:
    if data.is_dir() and any(entry.name not in {"lock", MARKER, "lost+found"} for entry in data.iterdir()):
        raise Conflict(f"{data} is not empty. Restore into a new folder.")
    try:
        with tarfile.open(archive) as tar:
            if "engine" not in tar.getnames():
                raise BadInput(f"{archive} is not a toolrca backup.")
            with DataFolder(data):
                tar.extractall(data, filter="data")
    except (OSError, tarfile.TarError) as error:
        raise BadInput(f"Cannot restore {archive}: {str(error).splitlines()[0].rstrip(':')}.") from None
