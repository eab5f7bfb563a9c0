"""What the judge was asked, and what it suspects. No verdict is computed from these rows."""

import uuid
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import msgspec
import sqlalchemy as sa

from rca.model.deployment import Deployment
from rca.model.errors import NotFound
from rca.storage.selection import Selection
from rca.storage.state.database import UtcDateTime, metadata

State = Literal["open", "confirmed", "dismissed"]

# A question that raised no suspicion has a row with no `kind`, so that it is counted and not asked again.
SUSPICIONS = sa.Table(
    "suspicions",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    *(sa.Column(name, sa.Text) for name in ("trace_id", "service", "environment", "model", "state")),
    *(sa.Column(name, UtcDateTime) for name in ("time", "asked_at")),
    sa.Column("requests", sa.Integer),
    *(sa.Column(name, sa.Text) for name in ("kind", "call_key", "tool", "expected_tool", "claim")),
)
_REMEMBERED = timedelta(days=7)


class Suspected(msgspec.Struct, kw_only=True):
    kind: Literal["wrong_tool", "false_claim"]
    call_key: str | None = None
    tool: str | None = None
    expected_tool: str | None = None
    claim: str | None = None
    """The untrue words of the answer, masked."""


class Suspicion(Suspected, kw_only=True):
    id: str
    trace_id: str
    time: datetime
    """The trace's."""
    service: str
    environment: str
    model: str
    state: State
    basis: Literal["guess", "person"]


def add_question(state: sa.Engine, found: Suspected | None, **about: Any) -> None:
    now = datetime.now(UTC)
    row = {"id": uuid.uuid4().hex, "asked_at": now, "state": "open", **about, **msgspec.to_builtins(found or {})}
    with state.begin() as connection:
        connection.execute(SUSPICIONS.insert(), row)


def forget_old_questions(state: sa.Engine) -> None:
    old = SUSPICIONS.c.asked_at < datetime.now(UTC) - _REMEMBERED
    with state.begin() as connection:
        connection.execute(SUSPICIONS.delete().where(old, SUSPICIONS.c.kind.is_(None)))


def requests_since(state: sa.Engine, since: datetime) -> int:
    with state.connect() as connection:
        return (
            connection.scalar(sa.select(sa.func.sum(SUSPICIONS.c.requests)).where(SUSPICIONS.c.asked_at > since)) or 0
        )


def traces_asked_about(state: sa.Engine, since: datetime) -> set[str]:
    with state.connect() as connection:
        return set(connection.scalars(sa.select(SUSPICIONS.c.trace_id).where(SUSPICIONS.c.asked_at >= since)))


def listed(state: sa.Engine, where: Selection, wanted: State | None = None) -> list[Suspicion]:
    """Those of the latest traces come first."""
    found = _read(state, SUSPICIONS.c.state == wanted if wanted else sa.true())
    return [one for one in found if where.allows(Deployment(one.service, one.environment).where)]


def of_trace(state: sa.Engine, trace_id: str) -> list[Suspicion]:
    return _read(state, SUSPICIONS.c.trace_id == trace_id)


def find(state: sa.Engine, suspicion_id: str) -> Suspicion:
    if not suspicion_id.isalnum() or not (found := _read(state, SUSPICIONS.c.id == suspicion_id)):
        raise NotFound(f"There is no suspicion {suspicion_id[:80]!r}. GET /api/v1/suspicions lists them.")
    return found[0]


def set_state(state: sa.Engine, suspicion_id: str, new: State) -> None:
    with state.begin() as connection:
        connection.execute(SUSPICIONS.update().where(SUSPICIONS.c.id == suspicion_id).values(state=new))


def reopen(state: sa.Engine, trace_id: str, call_keys: Collection[str]) -> None:
    """A suspicion is a guess again once the correction that confirmed it is gone."""
    of_call = SUSPICIONS.c.trace_id == trace_id, SUSPICIONS.c.call_key.in_(call_keys)
    with state.begin() as connection:
        connection.execute(SUSPICIONS.update().where(*of_call, SUSPICIONS.c.state == "confirmed").values(state="open"))


def _read(state: sa.Engine, condition: sa.ColumnElement[bool]) -> list[Suspicion]:
    basis = sa.case((SUSPICIONS.c.state == "confirmed", "person"), else_="guess").label("basis")
    query = sa.select(SUSPICIONS, basis).where(SUSPICIONS.c.kind.is_not(None), condition)
    with state.connect() as connection:
        rows = connection.execute(query.order_by(SUSPICIONS.c.time.desc(), SUSPICIONS.c.asked_at)).all()
    return msgspec.convert(rows, list[Suspicion], from_attributes=True)
