"""Stores spans, and finds a trace's spans and calls again."""

from collections import Counter
from collections.abc import Collection, Sequence

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from rca.model.deployment import Deployment
from rca.model.rows import CallRow
from rca.model.spans import KIND_LOG_RECORD, Span
from rca.model.time import MINUTE_NS
from rca.storage.arrow import TableFile
from rca.storage.engine import Engine
from rca.storage.selection import in_minutes_of
from rca.storage.span_rows import SPAN_SCHEMA, by_trace, spans_of
from rca.storage.sql import Sql, joined, sql
from rca.storage.state.dirty import Sweep

_TRACE_ID = SPAN_SCHEMA.field("trace_id")
_ARRIVALS = pa.schema([pa.field("arrival", pa.int64(), False), _TRACE_ID, pa.field("size", pa.int64(), False)])
_BYTES_A_SPAN = 300
_OF_GIVEN_ARRIVALS = "(arrival, trace_id) IN (SELECT arrival, trace_id FROM given)"


def store_spans(engine: Engine, files: Sequence[TableFile], arrival: int) -> None:
    engine.insert_files("spans", files, arrival=arrival)


def find_arrivals(engine: Engine, trace_ids: Collection[str], other_than: int = 0) -> pa.Table:
    """The `arrival`, `trace_id` and `size` of each batch that brought spans of these traces."""
    if not trace_ids:
        return _ARRIVALS.empty_table()
    found = engine.arrow(
        """SELECT found.arrival AS arrival, given.trace_id AS trace_id, sum(size) AS total FROM given INNER JOIN (
            SELECT trace_hash, arrival, size FROM arrivals
            WHERE trace_hash GLOBAL IN (SELECT cityHash64(trace_id) FROM given) AND arrival != {other_than:Int64}
        ) AS found ON found.trace_hash = cityHash64(given.trace_id) GROUP BY arrival, trace_id""",
        {"other_than": other_than},
        given=pa.table([list(trace_ids)], schema=pa.schema([_TRACE_ID])),
    )
    return found.rename_columns(_ARRIVALS.names).cast(_ARRIVALS)


def read_spans(engine: Engine, arrivals: pa.Table) -> pa.Table:
    """Every stored copy of the spans that `find_arrivals` located, oldest first, with its `arrival`.

    A trace that has only log records so far is left out.
    """
    if not arrivals.num_rows:
        return SPAN_SCHEMA.empty_table()
    stored = engine.arrow(
        f"SELECT arrival, {', '.join(SPAN_SCHEMA.names)} FROM spans WHERE {_OF_GIVEN_ARRIVALS} ORDER BY arrival",
        given=arrivals,
    )
    with_spans = stored["trace_id"].filter(pc.not_equal(stored["kind"], KIND_LOG_RECORD))
    if len(with_spans) == stored.num_rows:
        return stored
    return stored.filter(pc.is_in(stored["trace_id"], with_spans.combine_chunks()))


def stored_bytes(engine: Engine, arrivals: pa.Table) -> dict[str, int]:
    """About how much memory each trace's spans take when they are read."""
    sizes = noted_bytes(arrivals)
    # Earlier releases did not note the size of an arrival.
    if (unmeasured := arrivals.filter(pc.equal(arrivals["size"], 0))).num_rows:
        texts = ("name", "status_message", "attributes", "prompt_attributes", "resource", "events", "links", "cut")
        query = (
            f"SELECT trace_id, sum({_BYTES_A_SPAN} + {' + '.join(f'length({name})' for name in texts)}) AS size "
            f"FROM spans WHERE {_OF_GIVEN_ARRIVALS} GROUP BY trace_id"
        )
        sizes.update(noted_bytes(engine.arrow(query, given=unmeasured)))
    return sizes


def noted_bytes(arrivals: pa.Table) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for trace_id, size in zip(arrivals["trace_id"].to_pylist(), arrivals["size"].to_pylist(), strict=True):
        sizes[trace_id] += size
    return sizes


def stretch_start(engine: Engine, until_ns: int, traces: int) -> int:
    """The start of the minute that lies so many `traces` before `until_ns`, or 0 if there are fewer."""
    found = engine.rows(
        *sql(
            "SELECT toUnixTimestamp(toStartOfMinute(time)) FROM trace_rows "
            "WHERE toStartOfMinute(time) <= toDateTime(least($last * 60, 4294967295), 'UTC') "
            f"ORDER BY toStartOfMinute(time) DESC LIMIT 1 OFFSET {traces:d}",
            last=(until_ns - 1) // MINUTE_NS,
        )
    )
    return int(found[0][0]) // 60 * MINUTE_NS if found else 0


def traces_swept(engine: Engine, sweep: Sweep, tools: list[str], buckets: str) -> list[str]:
    """The traces of these buckets that the sweep covers, if `tools` stand for its own tool. It takes whole minutes."""
    terms = [
        sql(
            "toStartOfMinute(time) BETWEEN toDateTime($first * 60, 'UTC') "
            "AND toDateTime(least($last * 60, 4294967295), 'UTC') AND has($buckets, right(trace_id, 1))",
            first=max(sweep.since_ns, 0) // MINUTE_NS,
            last=(sweep.until_ns - 1) // MINUTE_NS,
            buckets=list(buckets),
        ),
        _at(sweep.reach),
        *(sql("NOT $spared", spared=_at(place)) for place in sweep.spared),
    ]
    of_calls = [sql("tool IN $tools", tools=tools)] if tools else []
    of_calls += [sql("($condition)", condition=sweep.condition)] if sweep.condition else []
    query = sql(
        f"SELECT DISTINCT trace_id FROM {'calls' if of_calls else 'traces'} WHERE $terms",
        terms=joined(" AND ", terms + of_calls),
    )
    return list(engine.arrow(*query)["trace_id"].to_pylist())


def _at(place: Deployment) -> Sql:
    return sql(
        "(($service = '' OR service = $service) AND ($environment = '' OR environment = $environment))",
        service=place.service,
        environment=place.environment,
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
