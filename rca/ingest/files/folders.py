"""Finds the files of a folder that are worth opening."""

import os
from collections.abc import Callable
from pathlib import Path

_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson", ".pb", ".binpb", ".bin", ".otlp", ".log", ".txt", ".out", ".gz"})
_NEVER_TRACES = frozenset({".git", ".venv", "node_modules", "__pycache__", "__MACOSX"})


def files_in(folder: Path, warn: Callable[[str], None]) -> list[Path]:
    """The regular files at any depth, in order of name. Links to folders are not followed, since they may loop."""
    found = []
    for parent, folders, names in os.walk(folder, onerror=lambda error: warn(f"{error.filename}: {error.strerror}.")):
        folders[:] = [name for name in folders if name not in _NEVER_TRACES]
        if os.access(parent, os.X_OK):
            found += [path for name in names if (path := Path(parent, name)).is_file()]
    return sorted(found)


def may_hold_traces(path: Path) -> bool:
    """Any suffix counts, because rotation names a file `traces.json.1`."""
    return not path.suffixes or not _SUFFIXES.isdisjoint(suffix.lower() for suffix in path.suffixes)
