"""Feedback and corrections, kept apart from spans and applied each time a trace is computed."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import TypeVar

import msgspec
import sqlalchemy as sa

from rca.model.calls import Correction, Feedback
from rca.storage.state.corrections import CORRECTIONS, delete_corrections
from rca.storage.state.database import UtcDateTime, metadata
from rca.storage.state.dirty import mark_dirty
from rca.storage.state.suspicions import SUSPICIONS

Note = TypeVar("Note", Feedback, Correction)

_IDS_A_QUERY = 5000

_FEEDBACK = sa.Table(
    "feedback",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("trace_id", sa.String),
    sa.Column("received", UtcDateTime),
    sa.Column("body", sa.Text),
)
TABLES = {Feedback: _FEEDBACK, Correction: CORRECTIONS}


def add_note(state: sa.Engine, note: Feedback) -> None:
    row = {"trace_id": note.trace_id, "received": datetime.now(UTC), "body": msgspec.json.encode(note).decode()}
    with state.begin() as connection:
        connection.execute(_FEEDBACK.insert(), row)
        mark_dirty(connection, [note.trace_id])


def take_back_note(state: sa.Engine, note: Feedback) -> None:
    """Only the latest copy goes, since the agent may have said the same."""
    same = (_FEEDBACK.c.trace_id == note.trace_id) & (_FEEDBACK.c.body == msgspec.json.encode(note).decode())
    with state.begin() as connection:
        latest = connection.scalar(sa.select(sa.func.max(_FEEDBACK.c.id)).where(same))
        connection.execute(_FEEDBACK.delete().where(_FEEDBACK.c.id == latest))
        mark_dirty(connection, [note.trace_id])


def delete_notes(connection: sa.Connection, trace_ids: Collection[str]) -> None:
    for chunk in _chunks(trace_ids):
        connection.execute(_FEEDBACK.delete().where(_FEEDBACK.c.trace_id.in_(chunk)))
        connection.execute(SUSPICIONS.delete().where(SUSPICIONS.c.trace_id.in_(chunk)))
        delete_corrections(connection, CORRECTIONS.c.trace_id.in_(chunk))


def load_notes(state: sa.Engine, kind: type[Note], trace_ids: Collection[str]) -> dict[str, list[Note]]:
    """Each trace's feedback or corrections, oldest first."""
    table = TABLES[kind]
    notes: dict[str, list[Note]] = {}
    with state.connect() as connection:
        # Binding thousands of ids costs more than this look, and many teams send no feedback at all.
        if connection.execute(sa.select(table.c.id).limit(1)).first() is None:
            return notes
        for chunk in _chunks(trace_ids):
            query = sa.select(table.c.trace_id, table.c.body).where(table.c.trace_id.in_(chunk)).order_by(table.c.id)
            for trace_id, body in connection.execute(query):
                notes.setdefault(trace_id, []).append(msgspec.json.decode(body, type=kind))
    return notes


def _chunks(trace_ids: Collection[str]) -> list[list[str]]:
    ids = list(trace_ids)
    return [ids[start : start + _IDS_A_QUERY] for start in range(0, len(ids), _IDS_A_QUERY)]


def delete_notes_before(connection: sa.Connection, cutoff: datetime) -> None:
    connection.execute(_FEEDBACK.delete().where(_FEEDBACK.c.received < cutoff))
    connection.execute(SUSPICIONS.delete().where(SUSPICIONS.c.time < cutoff))
    delete_corrections(connection, CORRECTIONS.c.received < cutoff)
