"""Reads and writes the JSON Lines files of a data set."""

import gzip
import itertools
import sys
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from rca.model.errors import BadInput
from rca.model.text import to_json

Record = TypeVar("Record")


def read_records(path: Path, kind: type[Record]) -> Iterator[Record]:
    """One record a line, or one JSON array of them; gzip if the name ends in `.gz`."""
    opener = gzip.open if path.suffix == ".gz" else open
    decoder = msgspec.json.Decoder(kind)
    location = str(path)
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
            first = next(lines, None)
            if first is None:
                return
            if first[1].lstrip().startswith("["):
                items = msgspec.json.decode(first[1] + file.read(), type=list[msgspec.Raw])
                for number, item in enumerate(items, 1):
                    location = f"{path}, item {number}"
                    yield decoder.decode(item)
                return
            for number, line in itertools.chain([first], lines):
                location = f"{path}, line {number}"
                yield decoder.decode(line)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"{location}: {error}. Give one JSON record a line, or one array of records.") from error
    except UnicodeError as error:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(f"{path} cannot be read ({error}). Check the path and the file.") from error


def write_lines(path: Path | None, lines: Iterable[str]) -> int:
    """Write to a file, or to standard output if there is none. A run that fails leaves the file as it was."""
    count = 0
    if path is None:
        for line in lines:
            sys.stdout.buffer.write(f"{line}\n".encode())
            count += 1
        return count
    # A device or a pipe cannot be replaced by renaming.
    partial = path if path.exists() and not path.is_file() else path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with (gzip.open if path.suffix == ".gz" else open)(partial, "wt", encoding="utf-8", newline="\n") as file:
                for line in lines:
                    file.write(line + "\n")
                    count += 1
            partial.replace(path)
        finally:
            if partial != path:
                partial.unlink(missing_ok=True)
    except OSError as error:
        raise BadInput(f"{path} cannot be written ({error}). Choose another path.") from error
    return count


def write_records(path: Path | None, records: Iterable[object]) -> int:
    return write_lines(path, map(to_json, records))
