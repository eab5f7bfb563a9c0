"""Stores spans, and finds a trace's spans and calls again."""

from collections.abc import Collection, Sequence

import msgspec
import pyarrow as pa

from rca.model.rows import CallRow
from rca.model.spans import Span
from rca.storage.arrow import TableFile
from rca.storage.engine import Engine
from rca.storage.selection import in_minutes_of
from rca.storage.span_rows import SPAN_SCHEMA, by_trace, spans_of
from rca.storage.sql import sql

_TRACE_ID = SPAN_SCHEMA.field("trace_id")
_OF_GIVEN_ARRIVALS = "(arrival, trace_id) IN (SELECT arrival, trace_id FROM given)"


def store_spans(engine: Engine, files: Sequence[TableFile], arrival: int) -> None:
    engine.insert_files("spans", files, arrival=arrival)


def find_arrivals(engine: Engine, trace_ids: Collection[str], other_than: int = 0) -> pa.Table:
    """The (arrival, trace_id) of each batch that brought spans of these traces."""
    found = engine.arrow(
        """SELECT DISTINCT found.arrival AS arrival, given.trace_id AS trace_id FROM given INNER JOIN (
            SELECT trace_hash, arrival FROM arrivals
            WHERE trace_hash GLOBAL IN (SELECT cityHash64(trace_id) FROM given) AND arrival != {other_than:Int64}
        ) AS found ON found.trace_hash = cityHash64(given.trace_id)""",
        {"other_than": other_than},
        given=pa.table([list(trace_ids)], schema=pa.schema([_TRACE_ID])),
    )
    return found.cast(pa.schema([pa.field("arrival", pa.int64(), False), _TRACE_ID]))


def read_spans(engine: Engine, arrivals: pa.Table) -> pa.Table:
    """Every stored copy of the spans that `find_arrivals` located, oldest first, with its `arrival`."""
    if not arrivals.num_rows:
        return SPAN_SCHEMA.empty_table()
    return engine.arrow(
        f"SELECT arrival, {', '.join(SPAN_SCHEMA.names)} FROM spans WHERE {_OF_GIVEN_ARRIVALS} ORDER BY arrival",
        given=arrivals,
    )


def still_stored(engine: Engine, arrivals: pa.Table) -> set[str]:
    found = engine.arrow(f"SELECT DISTINCT trace_id FROM spans WHERE {_OF_GIVEN_ARRIVALS}", given=arrivals)
    return set(found["trace_id"].to_pylist())


def load_spans(engine: Engine, trace_id: str) -> list[Span]:
    """A trace's spans by start time; empty if it is unknown."""
    table = engine.arrow(
        f"""SELECT {", ".join(SPAN_SCHEMA.names)} FROM spans
        WHERE trace_id = {{trace_id:String}} AND arrival GLOBAL IN (
            SELECT arrival FROM arrivals WHERE trace_hash = cityHash64({{trace_id:String}})
        ) ORDER BY arrival""",
        {"trace_id": trace_id},
    )
    spans = by_trace(spans_of(table)).get(trace_id, [])
    return sorted(spans, key=lambda span: (span.start_ns, span.span_id))


def load_calls(engine: Engine, spans: Sequence[Span]) -> list[CallRow]:
    """The calls of the trace that has these spans, in the order the model made them."""
    if not spans:
        return []
    query = sql(
        # Planning a query on the view would take a third of the time.
        "SELECT * EXCEPT (time, version, deleted), toUnixTimestamp64Nano(time) AS time_ns FROM call_rows FINAL "
        "WHERE $minutes AND trace_id = $trace_id AND deleted = 0 ORDER BY position",
        minutes=in_minutes_of(time_ns for span in spans for time_ns in (span.start_ns, span.end_ns)),
        trace_id=spans[0].trace_id,
    )
    return msgspec.convert(engine.arrow(*query).to_pylist(), list[CallRow], strict=False)
