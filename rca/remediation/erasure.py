"""Takes what deleted traces said, and an erased user's id, out of everything that remediation keeps."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Any

import msgspec
from msgspec import Struct, inspect

from rca.detectors.registry import read_evidence
from rca.model.findings import Evidence
from rca.model.spans import MASK
from rca.model.taxonomy import USER
from rca.remediation.database import Database, Transaction
from rca.remediation.policy.changes import end_change
from rca.remediation.tables import (
    Row,
    audit_events,
    deliveries,
    differing,
    findings,
    policy_changes,
    routing_rules,
    tickets,
    workflow_runs,
)

_SHORT_ID_LENGTH = 3
_USER_WORDING = r"""(?:\buser(?:[._ ]?id)?|用户)["']?\s?[:=]?\s?["'`]?"""
_ANY = inspect.AnyType()


def drop_quotes(database: Database, still_stored: Callable[[set[str]], set[str]]) -> None:
    """Drops the samples and the quotes of traces that are gone. A quote is a record in evidence with a `trace_id`.

    What goes follows from what is stored now, so a second try finishes what a first one began.
    """
    with database.changing() as transaction:
        cited = {trace_id for row in transaction.rows(findings) for trace_id in _quoted(_evidence(row))}
        for table in (findings, tickets):
            for row in transaction.rows(table):
                cited.update((row.suggestion or {}).get("sample_traces", ()))
    # The engine is asked between the transactions, because all of remediation waits for each.
    gone = cited - still_stored(cited) if cited else set()
    with database.changing() as transaction:
        for row in transaction.rows(findings):
            if not gone.isdisjoint(_quoted(evidence := _evidence(row))):
                transaction.change(findings, row.id, evidence=_stored(_without_quotes(evidence, gone)))
        for table in (findings, tickets):
            for row in transaction.rows(table):
                if row.suggestion and (left := _without_samples(row.suggestion, gone)) != row.suggestion:
                    transaction.change(table, row.id, suggestion=left)


def _evidence(finding: Row) -> Evidence:
    return read_evidence(finding.detector, finding.evidence)


def _stored(evidence: Evidence) -> Any:
    return msgspec.json.decode(msgspec.json.encode(evidence))


def _quoted(value: object) -> Iterator[str]:
    if isinstance(value, Struct):
        if trace_id := getattr(value, "trace_id", ""):
            yield trace_id
        value = msgspec.structs.astuple(value)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _quoted(item)


def _without_quotes(value: Any, gone: set[str]) -> Any:
    def stays(item: object) -> bool:
        return getattr(item, "trace_id", "") not in gone

    if isinstance(value, Struct):
        fields = {name: _without_quotes(item, gone) for name, item in msgspec.structs.asdict(value).items()}
        return msgspec.structs.replace(value, **fields) if stays(value) else None
    if isinstance(value, dict):
        return {key: _without_quotes(item, gone) for key, item in value.items() if stays(item)}
    if isinstance(value, list | tuple):
        return [_without_quotes(item, gone) for item in value if stays(item)]
    return value


def _without_samples(suggestion: dict[str, Any], gone: set[str]) -> dict[str, Any]:
    """Samples that were stored without their traces could be anyone's, so they all go."""
    kept = [trace_id not in gone for trace_id in suggestion.get("sample_traces", ())]
    return suggestion | {name: list(compress(suggestion.get(name, ()), kept)) for name in ("samples", "sample_traces")}


def mask_user(database: Database, user_id: str) -> None:
    with database.changing("erasure") as transaction:
        for made in transaction.rows(policy_changes, kind="fallback", state="active"):
            if made.content["where"].get(USER) == user_id:
                end_change(transaction, made)
        _mask_rows(transaction, user_id)


def _mask_rows(transaction: Transaction, user_id: str) -> None:
    def write(table: Any, row: Row, values: dict[str, Any]) -> None:
        if changed := differing(row, values):
            transaction.change(table, tuple(getattr(row, key.name) for key in table.primary_key), **changed)

    masks = {}
    for row in transaction.rows(findings):
        evidence = _evidence(row)
        masks[row.id] = mask = _Mask.of(user_id, [*evidence.subjects(row.subject), *evidence.rival_tools()])
        values = mask.columns(row, "title", "summary", "resolution", "suggestion")
        write(findings, row, values | {"evidence": _stored(mask.apply(evidence))})
    unnamed = _Mask.of(user_id, ())
    for table, names in (
        (tickets, ("title", "body", "suggestion", "changes")),
        (audit_events, ("detail",)),
        (deliveries, ("labels",)),
    ):
        for row in transaction.rows(table):
            write(table, row, masks.get(row.finding_id, unnamed).columns(row, *names))
    for row in transaction.rows(workflow_runs):
        mask = masks.get(row.finding_id, unnamed)
        write(workflow_runs, row, {"steps": [step | {"detail": mask.text(step["detail"])} for step in row.steps]})
    for row in transaction.rows(policy_changes):
        mask = _Mask.of(user_id, [row.tool, row.content.get("use")])
        write(policy_changes, row, mask.columns(row, "summary", "content"))
    for row in transaction.rows(routing_rules):
        write(routing_rules, row, unnamed.columns(row, "note"))


@dataclass(frozen=True)
class _Mask:
    user_id: str
    mention: re.Pattern[str]
    """Group 1 is the text before the id."""
    is_distinctive: bool

    @classmethod
    def of(cls, user_id: str, tools: Collection[str]) -> "_Mask":
        """An id such as 42 is also a count, and one can be a tool's name. Those need wording that names a user."""
        escaped = re.escape(user_id)
        if len(user_id) > _SHORT_ID_LENGTH and any(map(str.isalpha, user_id)) and user_id not in tools:
            # Only ASCII letters continue a word, because Chinese puts no space beside an id.
            return cls(user_id, re.compile(rf"()(?<![\w-]){escaped}(?![\w-])", re.ASCII), True)
        whole = "" if user_id in tools else rf"\A(?={escaped}\Z)|"
        return cls(user_id, re.compile(rf"({whole}(?i:{_USER_WORDING})){escaped}(?![\w-]|[.,]\d)", re.ASCII), False)

    def text(self, text: str) -> str:
        return self.mention.sub(lambda found: found[1] + MASK, text)

    def columns(self, row: Row, *names: str) -> dict[str, Any]:
        return {name: self.apply(getattr(row, name)) for name in names}

    def apply(self, value: Any, kind: inspect.Type = _ANY) -> Any:
        """Masks all text, except where a record's type allows only fixed words, so that it can still be read."""
        if isinstance(value, Struct):
            record = inspect.type_info(type(value))
            assert isinstance(record, inspect.StructType)
            fields = {field.name: self.apply(getattr(value, field.name), field.type) for field in record.fields}
            return msgspec.structs.replace(value, **fields)
        if isinstance(value, dict):
            kind = getattr(kind, "value_type", kind)
            return {
                self._key(key): MASK if (key, item) == (USER, self.user_id) else self.apply(item, kind)
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.apply(item, getattr(kind, "item_type", kind)) for item in value]
        fixed = (inspect.LiteralType, inspect.EnumType)
        if isinstance(value, str) and not any(isinstance(one, fixed) for one in getattr(kind, "types", [kind])):
            return self.text(value)
        return value

    def _key(self, key: Any) -> Any:
        """Results can be keyed by user. An id that is a plain word is more likely to be one of our own keys."""
        is_id = isinstance(key, str) and self.is_distinctive and not self.user_id.replace("_", "").isalpha()
        return self.text(key) if is_id else key
