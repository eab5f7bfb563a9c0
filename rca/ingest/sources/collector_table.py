"""Follows the table that the OpenTelemetry Collector's ClickHouse exporter writes.

That table records no insertion time, and rows can come late with old timestamps, so no cursor would be safe.
Instead, counts say which days and then which minutes have changed, and a table of ours says which of their
rows were read already.
"""

import json
import re
import time
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import msgspec
import pyarrow as pa
import sqlalchemy as sa

from rca.ingest.otlp.encoding import encode
from rca.ingest.otlp.from_json import KINDS, STATUSES, enum_number
from rca.ingest.otlp.payload import Encoding, Payload
from rca.ingest.sources.protocol import BATCH_BYTES, Batch
from rca.ingest.sources.set_aside import SetAside
from rca.model.errors import BadInput
from rca.model.spans import Event, Link, Span
from rca.storage.engine import Engine, OverLimit, QueryError
from rca.storage.state.checkpoints import get_checkpoint, set_checkpoint

_ROWS_A_BATCH = 10_000
_MAX_BATCH_BYTES = 4 * BATCH_BYTES
_ROWS_A_REQUEST = 100
"""A request is the least that can be set aside."""
_POLL_SECONDS = 1.0
_SDK_ATTRIBUTE_CAP = 128

_MINUTE = "intDiv(toUnixTimestamp64Second(Timestamp), 60)"
_COLUMNS = """
    lower(TraceId) AS trace_id, lower(SpanId) AS span_id, ParentSpanId, toValidUTF8(SpanName) AS name,
    toString(SpanKind) AS kind, toUnixTimestamp64Nano(Timestamp) AS start_ns, toInt64(Duration) AS duration,
    toString(StatusCode) AS status, toValidUTF8(StatusMessage) AS status_message, toValidUTF8(ScopeName) AS scope,
    toValidUTF8(ServiceName) AS service, toValidUTF8(toJSONString(ResourceAttributes)) AS resource,
    toValidUTF8(toJSONString(SpanAttributes)) AS attributes,
    toValidUTF8(toJSONString(arrayMap(
        (name, time, attributes) -> (name, toString(toUnixTimestamp64Nano(time)), attributes),
        Events.Name, Events.Timestamp, Events.Attributes
    ))) AS events,
    toValidUTF8(toJSONString(arrayZip(Links.TraceId, Links.SpanId, Links.Attributes))) AS links
"""
# In Map columns every value is text. These are the attributes whose type matters to a verdict or a count.
_TYPED = re.compile(
    r"rca\.routing\.(candidates|rules_\w+|blocked)|rca\.task\.success|ai\.prompt\.tools"
    r"|.*(finish_reasons|status_code|_tokens|Tokens|token_count\.\w+)"
)
_TypedValue = list[str] | bool | Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
_OBJECTS = ("gen_ai.tool.call.arguments", "gen_ai.tool.call.result")
"""The attributes whose own value may be an object, which a JSON column cannot tell from more parts of a name."""
_HASHES = pa.schema([pa.field("span_hash", pa.uint64(), False)])
_HEX = re.compile(r"([0-9a-fA-F]{2})*")

_Members = tuple[tuple[str, Any], ...]
# Objects are read as pairs, because the attributes `db` and `db.name` come back as two members named `db`.
_decode = json.JSONDecoder(object_pairs_hook=tuple).decode


class OtelTable:
    def __init__(
        self, engine: Engine, state: sa.Engine, table: str, aside: SetAside, leading: Callable[[], bool]
    ) -> None:
        self._engine, self._state, self._leading = engine, state, leading
        self._table, self._checkpoint = table, f"otel_table:{table}"
        self.set_aside = aside.add
        self._day: tuple[str, int] | None = None
        self._unread: list[tuple[int, int]] = []
        self._read: dict[str, dict[int, int]] = {}
        self._in_flight: list[pa.Table] = []
        self._next_poll = 0.0
        self._row_limit = _ROWS_A_BATCH
        try:
            engine.arrow(f"SELECT {_COLUMNS} FROM {table} LIMIT 0")
        except QueryError as error:
            raise BadInput(f"otel_table must name the Collector's traces table, as database.table. {error}") from None

    def take(self, allow_partial: bool) -> Batch | None:
        if not (allow_partial and self._leading()):
            return None
        if self._day is None and time.monotonic() >= self._next_poll:
            self._begin_day()
        while self._day is not None:
            try:
                batch = self._next_rows(self._day[0])
            except OverLimit:
                if self._row_limit == 1:
                    raise
                self._row_limit //= 2
                continue
            if batch:
                self._in_flight.append(batch.position)
                return batch
            if not self._unread:
                # After a restart a finished day is not read again, so none is finished while rows are unstored.
                if not self._in_flight:
                    self._end_day(*self._day)
                self._begin_day(older_than=self._day[0])
        return None

    def release(self, batch: Batch) -> None:
        self._engine.insert("followed", batch.position)
        self._in_flight = [taken for taken in self._in_flight if taken is not batch.position]

    def backlog(self) -> int:
        done = self._days_done()
        return sum(abs(count - done.get(day, 0)) for day, count in self._day_counts())

    def close(self) -> None:
        self._day = None

    def _days_done(self) -> dict[str, int]:
        return msgspec.json.decode(get_checkpoint(self._state, self._checkpoint) or "{}", type=dict[str, int])

    def _day_counts(self) -> list[tuple[Any, ...]]:
        """Newest first. The day is the table's partition key, so this reads no rows."""
        counts = f"SELECT toDate(Timestamp) AS day, count() AS rows FROM {self._table} GROUP BY day"
        return self._engine.rows(f"SELECT toString(day), rows FROM ({counts}) ORDER BY day DESC")

    def _begin_day(self, older_than: str = "9999") -> None:
        """Each pass goes from the newest changed day to the oldest, so a busy today does not starve a backfill."""
        began, done = time.monotonic(), self._days_done()
        changed = ((day, count) for day, count in self._day_counts() if done.get(day) != count and day < older_than)
        self._day = next(changed, None)
        if self._day is not None:
            day = self._day[0]
            read = self._read.setdefault(day, {})
            minutes = self._engine.rows(
                f"SELECT {_MINUTE} AS minute, count() FROM {self._table} WHERE toDate(Timestamp) = {{day:Date}} "
                "GROUP BY minute ORDER BY minute DESC",
                {"day": day},
            )
            self._unread = [(minute, count) for minute, count in minutes if read.get(minute) != count]
        self._next_poll = began + max(_POLL_SECONDS, 10 * (time.monotonic() - began))

    def _end_day(self, day: str, count: int) -> None:
        done = msgspec.json.encode(self._days_done() | {day: count}).decode()
        with self._state.begin() as connection:
            set_checkpoint(connection, self._checkpoint, done)

    def _next_rows(self, day: str) -> Batch | None:
        group: list[tuple[int, int]] = []
        total = 0
        while len(group) < len(self._unread) and total < self._row_limit:
            group.append(self._unread[len(group)])
            total += group[-1][1]
        if not group:
            return None
        rows = self._engine.arrow(
            f"""SELECT {_MINUTE} AS minute, cityHash64(TraceId, SpanId) AS span_hash, {_COLUMNS} FROM {self._table}
            WHERE Timestamp >= toDateTime64({{first:Int64}} * 60, 9)
            AND Timestamp < toDateTime64({{last:Int64}} * 60 + 60, 9)
            AND span_hash GLOBAL NOT IN (
                SELECT span_hash FROM followed WHERE minute BETWEEN {{first:Int64}} AND {{last:Int64}}
                UNION ALL SELECT span_hash FROM given
            ) LIMIT {self._row_limit}""",
            {"first": group[-1][0], "last": group[0][0]},
            given=pa.concat_tables(
                [_HASHES.empty_table(), *(taken.select(_HASHES.names).cast(_HASHES) for taken in self._in_flight)]
            ),
            most_bytes=_MAX_BATCH_BYTES if self._row_limit > 1 else None,
        )
        if rows.num_rows < self._row_limit:
            self._read[day].update(group)
            del self._unread[: len(group)]
        elif rows.nbytes < BATCH_BYTES:
            self._row_limit = min(2 * self._row_limit, _ROWS_A_BATCH)
        if not rows.num_rows:
            return None
        return Batch(partial(_payloads, rows), rows.nbytes, rows.select(["minute", "span_hash"]), admitted=False)


def _payloads(rows: pa.Table) -> list[Payload]:
    return [
        Payload(Encoding.PROTOBUF, encode(map(_span, part.to_pylist()))) for part in rows.to_batches(_ROWS_A_REQUEST)
    ]


def _span(row: dict[str, Any]) -> Span:
    attributes = _typed(_flat(_decode(row["attributes"])))
    start_ns = max(row["start_ns"], 0)
    return Span(
        _hex(row["trace_id"]),
        _hex(row["span_id"]),
        _hex(row["ParentSpanId"]),
        row["name"],
        enum_number(row["kind"], KINDS),
        start_ns,
        start_ns + max(row["duration"], 0),
        enum_number(row["status"], STATUSES),
        row["status_message"],
        attributes,
        {"service.name": row["service"]} | _flat(_decode(row["resource"])),
        row["scope"],
        # The exporter does not keep this count; a span at the cap has probably lost some.
        int(len(attributes) == _SDK_ATTRIBUTE_CAP),
        tuple(Event(name, max(int(ns), 0), _flat(values)) for name, ns, values in _decode(row["events"])),
        tuple(Link(_hex(trace), _hex(span), _flat(values)) for trace, span, values in _decode(row["links"])),
    )


def _flat(members: _Members, prefix: str = "") -> dict[str, Any]:
    """A JSON column turns the dots of a name into nested objects, and this turns them back."""
    attributes: dict[str, Any] = {}
    for name, value in members:
        if isinstance(value, tuple) and prefix + name not in _OBJECTS:
            attributes |= _flat(value, f"{prefix}{name}.")
        else:
            attributes[prefix + name] = _plain(value)
    return attributes


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return {name: _plain(member) for name, member in value}
    return list(map(_plain, value)) if isinstance(value, list) else value


def _hex(text: str) -> str:
    return text if _HEX.fullmatch(text) else ""


def _typed(attributes: dict[str, Any]) -> dict[str, Any]:
    for key in filter(_TYPED.fullmatch, attributes):
        try:
            attributes[key] = msgspec.json.decode(attributes[key], type=_TypedValue)
        except (msgspec.DecodeError, TypeError):
            continue
    return attributes
