"""Calls as CSV that is safe to pass on and to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterator
from datetime import datetime
from itertools import chain, islice

from rca.masking import mask_personal
from rca.model.time import rfc3339
from rca.queries.calls import CallSearch, stream_calls
from rca.storage.engine import Engine
from rca.storage.filters import CallFilter

_IDS = ["time", "trace_id", "call_key", "tool", "outcome", "layer", "fault_type", "rule", "duration_ms"]
_TEXTS = ["user_id", "session_id", "dimensions", "error_type", "error_message", "evidence", "arguments"]
_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_ROWS_A_CHUNK = 1000
# The most that a cell holds in Excel, less the guarding apostrophe.
_CELL_CHARACTERS = 32_766


def calls_csv(engine: Engine, calls: CallFilter, search: CallSearch) -> Iterator[str]:
    rows = (
        [_cell(row[name]) for name in _IDS] + [_cell(mask_personal(row[name] or "")) for name in _TEXTS]
        for row in stream_calls(engine, calls, search, _IDS + _TEXTS)
    )
    lines = chain([_IDS + _TEXTS], rows)
    # Without the byte-order mark, Excel reads UTF-8 in the system's code page.
    prefix = "\ufeff"
    while chunk := list(islice(lines, _ROWS_A_CHUNK)):
        text = io.StringIO()
        csv.writer(text, quoting=csv.QUOTE_ALL).writerows(chunk)
        yield prefix + text.getvalue()
        prefix = ""


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return rfc3339(value)
    text = "" if value is None else str(value)[:_CELL_CHARACTERS]
    return f"'{text}" if text.startswith(("\t", "\r")) or text.lstrip().startswith(_FORMULA_STARTS) else text
