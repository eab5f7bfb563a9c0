"""Calls and overviews that leave the service as a file, with personal data masked."""

import csv
import io
from collections.abc import Iterator
from datetime import datetime
from itertools import chain, islice
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from rca.analysis.problems.records import Problem
from rca.masking import mask_personal
from rca.model.rows import MASKED_COLUMNS
from rca.model.time import rfc3339
from rca.queries.calls import JudgedCall, Order, Sort, order_by
from rca.queries.overview import Overview
from rca.queries.silent_failures import SilentFailures
from rca.storage.engine import Engine
from rca.storage.selection import Selection

Record = TypeVar("Record", bound=Struct)

_CSV_COLUMNS = (
    "time", "trace_id", "call_key", "tool", "outcome", "layer", "fault_type", "rule", "duration_ms",
    "user_id", "session_id", "dimensions", "error_type", "error_message", "evidence", "arguments", "basis",
)  # fmt: skip
_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_ROWS_A_CHUNK = 1000
# The most that a cell holds in Excel, less the guarding apostrophe.
_CELL_CHARACTERS = 32_766


def masked_call(call: JudgedCall) -> JudgedCall:
    return _masked(call, *MASKED_COLUMNS.intersection(call.__struct_fields__))


def masked_problem(problem: Problem) -> Problem:
    return _masked(problem, "template", "example")


def masked_overview(overview: Overview) -> Overview:
    cohorts = [_masked(cohort, "where", "alike") for cohort in overview.heatmap.cohorts]
    return replace(
        overview,
        silent_failures=masked_silent_failures(overview.silent_failures),
        heatmap=replace(overview.heatmap, cohorts=cohorts),
        problems=[masked_problem(problem) for problem in overview.problems],
    )


def masked_silent_failures(silent: SilentFailures) -> SilentFailures:
    return replace(silent, model_errors=[_masked(errors, "message") for errors in silent.model_errors])


def _masked(record: Record, *fields: str) -> Record:
    return replace(record, **{name: mask_personal(getattr(record, name)) for name in fields})


def calls_csv(engine: Engine, calls: Selection, sort: Sort = "time", order: Order = "desc") -> Iterator[str]:
    """The calls as chunks of CSV, in which no cell is one that a spreadsheet would run as a formula."""
    rows = (
        [_cell(mask_personal(value) if name in MASKED_COLUMNS else value) for name, value in row.items()]
        for row in engine.stream(*calls.select(*_CSV_COLUMNS, then=order_by(sort, order)))
    )
    lines = chain([_CSV_COLUMNS], rows)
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
