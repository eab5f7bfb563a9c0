"""Saving, listing and taking back corrections. One that covers all calls like its own is a lesson."""

import uuid
from collections.abc import Collection
from datetime import UTC, datetime

import msgspec
import sqlalchemy as sa

from rca.model.calls import CORRECTED, TAUGHT, Correction, Lessons, Likeness
from rca.model.deployment import SERVICE, Deployment
from rca.storage.selection import Selection
from rca.storage.sql import sql
from rca.storage.state.checkpoints import get_checkpoint, set_checkpoint
from rca.storage.state.database import UtcDateTime, metadata
from rca.storage.state.dirty import Sweep, add_sweep, mark_dirty

CORRECTIONS = sa.Table(
    "corrections",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("trace_id", sa.String),
    sa.Column("received", UtcDateTime),
    sa.Column("body", sa.Text),
)
_LESSONS_CHANGED = "lessons"


class SavedCorrection(msgspec.Struct):
    row_id: int
    saved_at: datetime
    correction: Correction


def saved_corrections(state: sa.Engine, trace_id: str | None = None) -> list[SavedCorrection]:
    """Each call's latest correction, newest first."""
    with state.connect() as connection:
        found = _read(connection, sa.true() if trace_id is None else CORRECTIONS.c.trace_id == trace_id)
    latest: dict[tuple[str, str], SavedCorrection] = {}
    for saved in found:
        latest.setdefault((saved.correction.trace_id, saved.correction.call_key), saved)
    return list(latest.values())


def replace_correction(state: sa.Engine, trace_id: str, call_keys: Collection[str], new: Correction | None) -> bool:
    """`call_keys` are all the keys that the call has had. True if it had a correction."""
    with state.begin() as connection:
        own = _read(connection, CORRECTIONS.c.trace_id == trace_id)
        replaced = [saved.row_id for saved in own if saved.correction.call_key in call_keys]
        delete_corrections(connection, CORRECTIONS.c.id.in_(replaced))
        if new is not None:
            row = {"trace_id": trace_id, "received": datetime.now(UTC), "body": msgspec.json.encode(new).decode()}
            connection.execute(CORRECTIONS.insert(), row)
            if new.like is not None:
                _lessons_changed(connection, Sweep(new.like.tool, condition=calls_like(new.like).condition()))
        if replaced or new:
            mark_dirty(connection, [trace_id])
    return bool(replaced)


def delete_corrections(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> None:
    """The calls that they covered are judged again."""
    taught = {(like.service, like.tool) for saved in _read(connection, condition) if (like := saved.correction.like)}
    connection.execute(CORRECTIONS.delete().where(condition))
    for service, tool in sorted(taught):
        covered = sql("rule = $taught", taught=TAUGHT)
        _lessons_changed(connection, Sweep(tool, reach=Deployment(service), condition=covered))


def calls_like(like: Likeness) -> Selection:
    """The stored calls that a lesson covers."""
    calls = Selection(tool=like.tool, where={SERVICE: like.service})
    calls = calls.only("rule != $own AND (expected_tool = '' OR expected_tool = tool)", own=CORRECTED)
    if like.pattern:
        return calls.only("result IS NOT NULL AND match(assumeNotNull(result), $pattern)", pattern=like.pattern)
    return calls.only("error_template = $template", template=like.template)


def _lessons_changed(connection: sa.Connection, sweep: Sweep) -> None:
    set_checkpoint(connection, _LESSONS_CHANGED, uuid.uuid4().hex)
    add_sweep(connection, sweep)


def _read(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> list[SavedCorrection]:
    rows = connection.execute(sa.select(CORRECTIONS).where(condition).order_by(CORRECTIONS.c.id.desc()))
    return [SavedCorrection(row.id, row.received, msgspec.json.decode(row.body, type=Correction)) for row in rows]


class KeptLessons:
    """Every batch needs the lessons, so they are read again only when some process has changed them."""

    def __init__(self, state: sa.Engine) -> None:
        self._state = state
        self._kept: tuple[str | None, Lessons] = None, {}

    def read(self) -> Lessons:
        if (change := get_checkpoint(self._state, _LESSONS_CHANGED)) != self._kept[0]:
            lessons: dict[str, list[Correction]] = {}
            for saved in saved_corrections(self._state):
                if saved.correction.like is not None:
                    lessons.setdefault(saved.correction.like.tool, []).append(saved.correction)
            self._kept = change, lessons
        return self._kept[1]
