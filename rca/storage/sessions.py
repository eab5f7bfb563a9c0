"""Stores what traces leave for the other traces of their sessions, and finds it again."""

from collections.abc import Collection, Sequence

import msgspec
import pyarrow as pa

from rca.model.sessions import LooseEndRow
from rca.model.time import MINUTE_NS
from rca.storage.arrow import to_table
from rca.storage.engine import Engine


class Success(msgspec.Struct, gc=False):
    session_id: str
    dimensions: str
    tool: str
    time_ns: int
    trace_id: str
    call_key: str


_LISTED = ", ".join(LooseEndRow.__struct_fields__[:-1])
_IN_MINUTES = "toStartOfMinute(time) BETWEEN toDateTime({first:UInt32}, 'UTC') AND toDateTime({last:UInt32}, 'UTC')"
_GIVEN = "GLOBAL IN (SELECT id FROM given)"


def store_loose_ends(engine: Engine, rows: Sequence[LooseEndRow]) -> None:
    if rows:
        engine.insert("loose_ends", to_table(rows, LooseEndRow))


def loose_ends_of_sessions(engine: Engine, session_ids: Collection[str]) -> list[LooseEndRow]:
    return _latest(engine, f"session_id {_GIVEN}", session_ids)


def loose_ends_of_traces(engine: Engine, trace_ids: Collection[str]) -> list[LooseEndRow]:
    return _latest(engine, f"trace_id {_GIVEN}", trace_ids)


def _latest(engine: Engine, condition: str, ids: Collection[str]) -> list[LooseEndRow]:
    if not ids:
        return []
    # FINAL would merge whole ranges of the table to find these few rows.
    found = engine.arrow(f"SELECT {_LISTED} FROM loose_ends WHERE {condition}", given=pa.table({"id": list(ids)}))
    rows = sorted(msgspec.convert(found.to_pylist(), list[LooseEndRow], strict=False), key=lambda row: row.version)
    return list({(row.session_id, row.trace_id): row for row in rows}.values())


def load_ends(engine: Engine, rows: Collection[LooseEndRow]) -> dict[str, str]:
    """The `ends` of these rows, by trace id."""
    if not rows:
        return {}
    found = engine.arrow(
        "SELECT trace_id, argMax(ends, version) AS latest FROM loose_ends "
        "WHERE (session_id, trace_id) GLOBAL IN (SELECT session_id, trace_id FROM given) GROUP BY trace_id",
        given=pa.table({"session_id": [row.session_id for row in rows], "trace_id": [row.trace_id for row in rows]}),
    )
    return dict(zip(found["trace_id"].to_pylist(), found["latest"].to_pylist(), strict=True))


def linked_traces(engine: Engine, trace_ids: Collection[str]) -> list[str]:
    """The other traces whose calls may hold something that these recorded."""
    sessions = {row.session_id for row in loose_ends_of_traces(engine, trace_ids)}
    return list({row.trace_id for row in loose_ends_of_sessions(engine, sessions) if row.linked} - set(trace_ids))


def find_successes(engine: Engine, session_ids: Collection[str], start_ns: int, end_ns: int) -> list[Success]:
    """The successful calls of these sessions, in whole minutes from one time to the other."""
    found = engine.arrow(
        f"SELECT {', '.join(Success.__struct_fields__)} FROM calls WHERE {_IN_MINUTES} "
        f"AND outcome = 'ok' AND session_id {_GIVEN}",
        _minutes(start_ns, end_ns),
        given=pa.table({"id": list(session_ids)}),
    )
    return msgspec.convert(found.to_pylist(), list[Success])


def traces_resumed_by(engine: Engine, session_id: str, trace_id: str, reach: int) -> list[str]:
    """The traces with calls that this one answered. They are among the `reach` before it that have open calls."""
    rows = loose_ends_of_sessions(engine, [session_id])
    now = next((row.time_ns for row in rows if row.trace_id == trace_id), 0)
    times = sorted(row.time_ns for row in rows if row.awaits and row.linked and row.time_ns <= now)[-reach:]
    if not times:
        return []
    found = engine.rows(
        f"SELECT trace_id FROM calls WHERE {_IN_MINUTES} AND answered_in = {{id:String}} "
        "GROUP BY trace_id ORDER BY min(time)",
        {**_minutes(times[0], now), "id": trace_id},
    )
    return [earlier for (earlier,) in found]


def _minutes(start_ns: int, end_ns: int) -> dict[str, int]:
    return {"first": start_ns // MINUTE_NS * 60, "last": min(end_ns // MINUTE_NS * 60, 2**32 - 1)}
