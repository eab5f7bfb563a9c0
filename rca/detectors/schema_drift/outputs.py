"""Drift in what a tool returns, with the schema that would accept it."""

import copy
from typing import Any

import jsonpatch
from msgspec import Struct

from rca.contracts.shapes import ANY_KEY, ITEMS, unescape
from rca.detectors.protocol import Window, from_rfc3339, to_rfc3339
from rca.detectors.schema_drift.declared_schema import DeclaredSchema, Schema, declared_schema
from rca.detectors.schema_drift.proposal import type_keyword, widen, widen_at
from rca.detectors.schema_drift.responses import Recent, ResponseHistory, load_samples
from rca.detectors.schema_drift.suspects import (
    Suspect,
    breaks,
    find_suspects,
    is_within,
    keyed_by_data,
    parent_of,
    types_by_path,
)
from rca.detectors.schema_drift.triggers import Drift, Sightings, find_drift, is_over, sightings_of
from rca.model.findings import Report, SchemaSuggestion
from rca.model.time import END_OF_TIME_NS, time_of

MAX_SUSPECTS = 300


class _Change(Struct, frozen=True):
    suspect: Suspect
    drift: Drift
    responses: int
    share: float
    last_seen_ns: int


class OutputCheck:
    """One tool's responses, checked in two steps: counts name the suspects, and the order of responses judges them."""

    def __init__(
        self, window: Window, history: ResponseHistory, offered_schema: str, held: list[dict[str, Any]]
    ) -> None:
        """`held` are the changes of the tool's open finding. They stand until reverted or declared, however old."""
        self._window, self._offered_schema, self.history = window, offered_schema, history
        self._limits = limits = window.thresholds.of_tool(history.tool).schema_drift
        self._schema, self._latest = self._schema_at(window.now_ns), self._schema_at(END_OF_TIME_NS)
        known = [_read_change(change) for change in held]
        self._held = {suspect.identity: drift for suspect, drift in known}
        suspects = {suspect.identity: suspect for suspect, _ in known if breaks(self._schema, suspect) is not False}
        suspects |= {suspect.identity: suspect for suspect in find_suspects(history, self._schema, limits)}
        # The latest contract counts too: an accepted suggestion settles the matter, whatever time the run is for.
        self._suspects = [
            suspect
            for suspect in suspects.values()
            if limits.enabled
            and breaks(self._latest, suspect) is not False
            and not any(is_within(suspect.path, path) for path in limits.ignore)
        ][:MAX_SUSPECTS]
        self.marks = {mark for suspect in self._suspects for mark in (suspect.scope, *suspect.marks, *suspect.usual)}

    def report(self, recent: Recent) -> Report | None:
        changes = [change for suspect in self._suspects if (change := self._judge(suspect, recent))]
        if not changes:
            return None
        changes.sort(key=lambda change: (change.suspect.kind == "added", change.suspect.path, change.suspect.observed))
        samples = load_samples(self._window, self.history.tool, recent, self._limits.samples)
        suggestion = _suggest(self.history, self._latest.root, changes, samples)
        return _report(self.history, changes, suggestion, bool(self._schema.root))

    def _judge(self, suspect: Suspect, recent: Recent) -> _Change | None:
        sightings, now_ns = sightings_of(suspect, recent), self._window.now_ns
        if suspect.identity in self._held:
            drift = None if is_over(sightings, self._limits, now_ns) else self._held[suspect.identity]
        else:
            drift = find_drift(suspect, sightings, self.history, self._limits, now_ns)
        if drift is None:
            return None
        change = _measure(suspect, drift, sightings)
        return None if breaks(self._schema_at(change.last_seen_ns), suspect) is False else change

    def _schema_at(self, time_ns: int) -> DeclaredSchema:
        contract = self._window.contracts.at(self.history.tool, time_ns)
        schema = declared_schema(contract.output_schema or self._offered_schema)
        # These describe FastMCP's wrapper, or a string, whereas spans record the JSON inside either.
        describes_wrapper = schema.root.get("x-fastmcp-wrap-result") or schema.types("") == frozenset({"string"})
        return declared_schema("") if describes_wrapper else schema


def field_name(path: str) -> str:
    """`/items/[]/price` as people write it: `items[].price`."""
    segments = [segment if segment == ITEMS else f".{unescape(segment)}" for segment in path.split("/")[1:]]
    return "".join(segments).removeprefix(".") or "(the whole value)"


def list_some(phrases: list[str]) -> str:
    return ", ".join(phrases[:3]) + (f" and {len(phrases) - 3} more" if len(phrases) > 3 else "")


def _read_change(held: dict[str, Any]) -> tuple[Suspect, Drift]:
    suspect = Suspect(held["kind"], held["path"], tuple(held["observed"]), tuple(held["expected"]))
    return suspect, Drift(held["trigger"], from_rfc3339(held["first_seen"]))


def _measure(suspect: Suspect, drift: Drift, sightings: Sightings) -> _Change:
    since = sightings.times >= drift.first_seen_ns
    times = sightings.times[since & sightings.shown]
    share = len(times) / max(int(since.sum()), 1)
    return _Change(suspect, drift, len(times), share, int(times.max(initial=drift.first_seen_ns)))


def _suggest(
    history: ResponseHistory, declared: Schema, changes: list[_Change], samples: list[Any]
) -> SchemaSuggestion:
    suspects = [change.suspect for change in changes]
    current = declared or _learn(history, suspects)
    proposed = widen(current, samples)
    # In a small roll-out the latest samples may happen to lack the change.
    for suspect in suspects:
        if breaks(DeclaredSchema(proposed), suspect) is not False:
            widen_at(proposed, suspect.path, None if suspect.kind == "removed" else suspect.observed)
    # With no declared schema the patch first lays down the learned one, so that it applies to the empty schema too.
    steps = [*jsonpatch.make_patch(declared, current), *jsonpatch.make_patch(current, proposed)]
    return SchemaSuggestion(samples, proposed, copy.deepcopy(steps), current)


def _learn(history: ResponseHistory, suspects: list[Suspect]) -> Schema:
    """The schema of the tool's whole history, less the changes."""
    types = types_by_path(history)
    keyed = keyed_by_data(history, types)
    added = [suspect.path for suspect in suspects if suspect.kind == "added"]
    removed = {suspect.path for suspect in suspects if suspect.kind == "removed"}
    new_marks = {mark for suspect in suspects if suspect.kind == "type_changed" for mark in suspect.marks}
    nodes: dict[str, Schema] = {}
    for path in sorted(types, key=lambda path: path.split("/")):
        parent, segment = parent_of(path), path.rpartition("/")[2]
        holder = "array" if segment == ITEMS else "object"
        if path and (parent not in nodes or parent in keyed or path in added or f"{parent}:{holder}" in new_marks):
            continue
        names = {name for name in types[path] if f"{path}:{name}" not in new_marks}
        node = nodes[path] = {"type": type_keyword(names)} if names - {"null"} else {}
        if segment in (ITEMS, ANY_KEY):
            nodes[parent]["items" if segment == ITEMS else "additionalProperties"] = node
        elif path:
            nodes[parent].setdefault("properties", {})[unescape(segment)] = node
            if path in removed or history.total(f"{path}:") == history.total(f"{parent}:object"):
                nodes[parent].setdefault("required", []).append(unescape(segment))
    for path, node in nodes.items():
        if path in keyed:
            node["additionalProperties"] = {"description": "Keyed by data, not by field names"}
        elif "properties" in node:
            # Beside named fields, a schema for the data keys would take in every future field as well.
            node.pop("additionalProperties", None)
    return nodes[""]


def _report(history: ResponseHistory, changes: list[_Change], suggestion: SchemaSuggestion, declared: bool) -> Report:
    first_seen_ns = min(change.drift.first_seen_ns for change in changes)
    breaking = any(change.suspect.kind != "added" for change in changes)
    whole = [change.suspect.path for change in changes if change.suspect.kind != "type_changed"]
    inner = [path for path in types_by_path(history) if any(is_within(path, outer) for outer in whole)]
    paths = dict.fromkeys([change.suspect.path for change in changes] + inner)
    what = list_some([_phrase(change.suspect) for change in changes])
    return Report(
        detector="schema_drift",
        fingerprint=f"schema_drift:output:{history.tool}",
        subject=history.tool,
        title=f"The responses of {history.tool} changed: {what}",
        summary=(
            f"Since {time_of(first_seen_ns):%Y-%m-%d %H:%M} UTC, the responses of {history.tool} differ from its "
            f"{'declared schema' if declared else 'earlier ones'}: {what}, "
            f"which is {'a breaking' if breaking else 'a compatible'} change."
        ),
        first_seen=time_of(first_seen_ns),
        last_seen=time_of(max(change.last_seen_ns for change in changes)),
        evidence={
            "side": "output",
            "baseline": "declared" if declared else "learned",
            "first_seen": to_rfc3339(first_seen_ns),
            "breaking": breaking,
            "fields": [field_name(path) for path in paths if not path.endswith((ITEMS, ANY_KEY)) or path not in inner],
            "changes": [_write_change(change) for change in changes],
        },
        suggestion=suggestion,
    )


def _write_change(change: _Change) -> dict[str, Any]:
    suspect = change.suspect
    return {
        "kind": suspect.kind,
        "path": suspect.path,
        "field": field_name(suspect.path),
        "breaking": suspect.kind != "added",
        "expected": list(suspect.expected),
        "observed": list(suspect.observed),
        "trigger": change.drift.trigger,
        "responses": change.responses,
        "share": round(change.share, 4),
        "first_seen": to_rfc3339(change.drift.first_seen_ns),
        "last_seen": to_rfc3339(change.last_seen_ns),
    }


def _phrase(suspect: Suspect) -> str:
    if suspect.kind == "type_changed":
        return f"{field_name(suspect.path)} went from {' or '.join(suspect.expected)} to {suspect.observed[-1]}"
    return f"{field_name(suspect.path)} {'is new' if suspect.kind == 'added' else 'is gone'}"
