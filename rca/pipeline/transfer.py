"""Values on their way between processes.

They go through files: a pipe would hand over megabytes in small pieces, each waiting its turn for the busy parent's
interpreter.
"""

import os
import pickle
import tempfile
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from rca.storage.arrow import TableFile, from_bytes, to_bytes


class _Packer(pickle.Pickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.table_files: list[TableFile] = []

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, TableFile):
            self.table_files.append(value)
        # Left to itself, a table is pickled a buffer at a time in Python, which is five times slower.
        return (from_bytes, (to_bytes(value),)) if isinstance(value, pa.Table) else NotImplemented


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


def unpack(parcel: Path) -> Any:
    with parcel.open("rb") as file:
        parcel.unlink()
        return pickle.load(file)
