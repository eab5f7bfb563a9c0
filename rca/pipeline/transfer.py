"""Passes values between processes through temporary files.

A pipe would deliver megabytes in small pieces, each of which waits for the busy parent's interpreter lock. A process
that is killed halfway through a long write would also leave the pool waiting for the rest.
"""

import os
import pickle
import tempfile
from pathlib import Path
from typing import IO, Any

from rca.storage.arrow import TableFile


class _Packer(pickle.Pickler):
    """Notes each table file in the value, which the receiving process takes over."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.table_files: list[TableFile] = []

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, TableFile):
            self.table_files.append(value)
        return NotImplemented


def pack(value: object) -> Path:
    """If it fails, as on a full disk, it leaves no file behind."""
    handle, name = tempfile.mkstemp()
    try:
        with os.fdopen(handle, "wb") as file:
            packer = _Packer(file)
            packer.dump(value)
    except BaseException:
        Path(name).unlink()
        raise
    for table_file in packer.table_files:
        table_file.hand_over()
    return Path(name)


def unpack(path: Path) -> Any:
    with path.open("rb") as file:
        path.unlink()
        return pickle.load(file)
