"""Takes one user out of everything that remediation keeps."""

import re
from typing import Any

from rca.model.spans import MASK
from rca.model.taxonomy import USER
from rca.remediation.database import Database
from rca.remediation.policy.changes import end_change
from rca.remediation.tables import audit_events, differing, findings, policy_changes, tickets
from rca.storage.state import drop_old_pages

_COLUMNS = {
    findings: ("title", "summary", "resolution", "evidence"),
    tickets: ("title", "body"),
    policy_changes: ("summary", "content"),
    audit_events: ("detail",),
}
# Detectors read these back. They hold names and times, which a short user id could match by chance.
_NEVER_PERSONAL = {
    "path",
    "fields",
    "tools",
    "upstream",
    "rivals",
    "kind",
    "side",
    "scope",
    "remaining_scope",
    "layer",
    "fault_type",
    "use",
    "experiment",
}
_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.+Z-]+")
_SHORT_ID_LENGTH = 3
_USER_WORDING = r"""(?:\buser(?:[._ ]?id)?|用户)["']?\s?[:=]?\s?["'`]?"""


def erase_user(database: Database, user_id: str) -> None:
    if not user_id:
        return
    mention = _mention(user_id)
    with database.changing("erasure") as transaction:
        for made in transaction.rows(policy_changes, kind="fallback", state="active"):
            if made.content["where"].get(USER) == user_id:
                end_change(transaction, made)
        for table, names in _COLUMNS.items():
            for row in transaction.rows(table):
                values = {name: _without(getattr(row, name), mention) for name in names}
                # A sample does not say whose it is, so all go. Detectors fill an open ticket again from what is left.
                if suggestion := getattr(row, "suggestion", None):
                    values["suggestion"] = suggestion | {"samples": []}
                if changed := differing(row, values):
                    transaction.change(table, row.id, **changed)
    drop_old_pages(database.state)


def _mention(user_id: str) -> re.Pattern[str]:
    """Group 1 is the text before the id. An id such as 42 is also a count, so it needs wording that names a user."""
    escaped = re.escape(user_id)
    if len(user_id) <= _SHORT_ID_LENGTH or not any(map(str.isalpha, user_id)):
        return re.compile(rf"(\A(?={escaped}\Z)|(?i:{_USER_WORDING})){escaped}(?![\w-]|[.,]\d)", re.ASCII)
    return re.compile(rf"()(?<![\w-]){escaped}(?![\w-])")


def _without(value: Any, mention: re.Pattern[str]) -> Any:
    if isinstance(value, dict):
        return {key: item if key in _NEVER_PERSONAL else _without(item, mention) for key, item in value.items()}
    if isinstance(value, list):
        return [_without(item, mention) for item in value]
    if isinstance(value, str) and not _TIME.fullmatch(value):
        return mention.sub(lambda found: found[1] + MASK, value)
    return value
