"""Remediation's tables, and how values go into and come out of their rows."""

import hashlib
from typing import Any, TypeVar

import msgspec
import sqlalchemy as sa

from rca.storage.state.database import UtcDateTime, metadata

Row = sa.Row[Any]
Record = TypeVar("Record")

_SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")

remediation_lock = sa.Table("remediation_lock", metadata, sa.Column("id", sa.Integer, primary_key=True))

findings = sa.Table(
    "findings",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("fingerprint", sa.JSON, nullable=False),
    sa.Column("detector", sa.Text, nullable=False),
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False, index=True),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("summary", sa.Text, nullable=False),
    sa.Column("evidence", sa.JSON, nullable=False),
    sa.Column("suggestion", sa.JSON),
    sa.Column("first_seen", UtcDateTime, nullable=False),
    sa.Column("opened_at", UtcDateTime, nullable=False),
    sa.Column("last_seen", UtcDateTime, nullable=False),
    # The latest `now` for which detectors judged it.
    sa.Column("as_of", UtcDateTime, nullable=False),
    sa.Column("episode", sa.Integer, nullable=False),
    # `revision` counts the changes that were worth a notice. `extent` is a digest of what was affected at the last one.
    sa.Column("revision", sa.Integer, nullable=False),
    sa.Column("revised_at", UtcDateTime, nullable=False),
    sa.Column("extent", sa.Text, nullable=False),
    sa.Column("resolved_at", UtcDateTime),
    sa.Column("resolution", sa.Text, nullable=False),
    sa.Column("no_relapse_until", UtcDateTime),
    sa.Column("silenced_until", UtcDateTime),
    # Every deployment that this episode has covered. The next two are null where these differ in them.
    sa.Column("deployments", sa.JSON(none_as_null=True)),
    sa.Column("service", sa.Text),
    sa.Column("environment", sa.Text),
    sa.Column("severity", sa.Text, nullable=False, server_default="warning"),
)

tickets = sa.Table(
    "tickets",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("finding_id", sa.Text, nullable=False),
    sa.Column("number", sa.Integer, nullable=False, server_default="1"),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("suggestion", sa.JSON),
    sa.Column("changes", sa.JSON, nullable=False, server_default="[]"),
    sa.Column("breaking", sa.Boolean),
    # True once a breaking change has joined those that it was opened with.
    sa.Column("gained_breaking_change", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("first_seen", UtcDateTime, nullable=False),
    sa.Column("opened_at", UtcDateTime, nullable=False),
    sa.Column("updated_at", UtcDateTime, nullable=False),
    sa.UniqueConstraint("finding_id", "number", name="tickets_finding_id_number_key"),
)

audit_events = sa.Table(
    "audit_events",
    metadata,
    sa.Column("id", _SERIAL, primary_key=True),
    sa.Column("time", UtcDateTime, nullable=False),
    sa.Column("finding_id", sa.Text, nullable=False, index=True),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("detail", sa.Text, nullable=False),
)

workflow_runs = sa.Table(
    "workflow_runs",
    metadata,
    sa.Column("id", _SERIAL, primary_key=True),
    sa.Column("workflow", sa.Text, nullable=False),
    sa.Column("finding_id", sa.Text, nullable=False, index=True),
    sa.Column("episode", sa.Integer, nullable=False),
    sa.Column("event", sa.Text, nullable=False),
    sa.Column("subjects", sa.JSON, nullable=False),
    # Those whose policy the run may change. Null in a run that began before workflows had `where`.
    sa.Column("deployments", sa.JSON),
    sa.Column("state", sa.Text, nullable=False, index=True, default="due"),
    sa.Column("dry_run", sa.Boolean, nullable=False, default=False),
    # True for a delivery that was put off until a silence ends.
    sa.Column("held", sa.Boolean, nullable=False, default=False),
    # The steps as they were defined when the run began, and how far each has come.
    sa.Column("plan", sa.JSON, nullable=False),
    sa.Column("steps", sa.JSON, nullable=False),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("due_at", UtcDateTime, nullable=False),
    sqlite_autoincrement=True,
)

deliveries = sa.Table(
    "deliveries",
    metadata,
    sa.Column("finding_id", sa.Text, primary_key=True),
    sa.Column("destination", sa.Text, primary_key=True),
    sa.Column("reference", sa.Text, nullable=False, default=""),
    sa.Column("url", sa.Text, nullable=False, default=""),
    # The version of the finding that the destination last received. Episode 0 means that it has received none.
    sa.Column("episode", sa.Integer, nullable=False, default=0),
    sa.Column("revision", sa.Integer, nullable=False, default=0),
    sa.Column("ended", sa.Boolean, nullable=False, default=False),
    # When a create was sent that may have arrived, though its reply has not been seen.
    sa.Column("unanswered_since", UtcDateTime),
    # The workflow run that is delivering there. Other runs wait for it.
    sa.Column("claimed_by", sa.BigInteger),
    # The finding's labels when its beginning was sent there.
    sa.Column("labels", sa.JSON),
)

disabled_destinations = sa.Table(
    "disabled_destinations",
    metadata,
    sa.Column("destination", sa.Text, primary_key=True),
    sa.Column("settings_digest", sa.Text, primary_key=True),
)

policy_changes = sa.Table(
    "policy_changes",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("tool", sa.Text, nullable=False),
    sa.Column("summary", sa.Text, nullable=False),
    sa.Column("content", sa.JSON, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("finding_id", sa.Text, nullable=False),
    sa.Column("made_at", UtcDateTime, nullable=False),
    sa.Column("until", UtcDateTime),
    sa.Column("ended_at", UtcDateTime),
    # Both are null for a change that counts for everyone. An experiment's are those of the change with its id.
    sa.Column("service", sa.Text),
    sa.Column("environment", sa.Text),
)

experiments = sa.Table(
    "experiments",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("share", sa.Double, nullable=False),
    sa.Column("weights", sa.JSON, nullable=False),
    sa.Column("tools", sa.JSON, nullable=False),
    sa.Column("finding_id", sa.Text, nullable=False),
    sa.Column("started_at", UtcDateTime, nullable=False),
    sa.Column("expires_at", UtcDateTime, nullable=False),
    sa.Column("ended_at", UtcDateTime),
    sa.Column("reading", sa.JSON),
)

digests = sa.Table(
    "digests",
    metadata,
    sa.Column("destination", sa.Text, primary_key=True),
    sa.Column("week_end", UtcDateTime, nullable=False),
    # `sent`, `unsent`, or `in_doubt` while it is being sent and after a try that had no answer.
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("tried_at", UtcDateTime, nullable=False),
    sa.Column("error", sa.Text, nullable=False),
)

routing_rules = sa.Table(
    "routing_rules",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("service", sa.Text, primary_key=True),
    sa.Column("environment", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False, default=""),
    sa.Column("description", sa.Text, nullable=False, default=""),
    sa.Column("registered_at", UtcDateTime),
    sa.Column("ruling", sa.Text, nullable=False, default=""),
    sa.Column("ruled_at", UtcDateTime),
    sa.Column("snoozed_until", UtcDateTime),
    sa.Column("note", sa.Text, nullable=False, default=""),
)


def differing(row: Row, values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if getattr(row, name) != value}


def matching(table: sa.Table, **values: str | None) -> list[sa.ColumnElement[bool]]:
    """A condition for each value that is given."""
    return [table.c[name] == storable(value) for name, value in values.items() if value is not None]


def as_record(row: Row, record_type: type[Record], **more: Any) -> Record:
    return msgspec.convert({str(name): value for name, value in row._asdict().items()} | more, record_type)


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:16]


def storable(text: str) -> str:
    """PostgreSQL refuses the null character in text."""
    return text.replace("\0", "\ufffd")
