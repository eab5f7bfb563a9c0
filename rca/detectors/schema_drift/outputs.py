"""Drift in what a tool returns, with the schema that would accept it."""

from rca.contracts.declared_schema import DeclaredSchema, Schema, declared_schema
from rca.contracts.shapes import ANY_KEY, ITEMS, field_name, unescape
from rca.detectors.protocol import Window
from rca.detectors.schema_drift.arguments import ArgumentCheck
from rca.detectors.schema_drift.evidence import (
    NAME,
    DriftThresholds,
    OutputDrift,
    OutputFieldChange,
    phrases,
    title_of,
)
from rca.detectors.schema_drift.proposal import KEYED_BY_DATA, allowing, patch_to, type_keyword, with_any_number
from rca.detectors.schema_drift.responses import RecentResponses, ResponseHistory
from rca.detectors.schema_drift.samples import load_samples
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
from rca.model.text import json_object
from rca.model.time import END_OF_TIME_NS, nanoseconds, time_of

MAX_SUSPECTS = 300
MIN_RESPONSES_AGAINST_ONE = 10


class OutputCheck:
    """Checks one tool in two steps: counts give the possible changes, and `report` confirms them from the order."""

    def __init__(
        self,
        window: Window[DriftThresholds],
        history: ResponseHistory,
        offered_schema: str,
        reported: list[OutputFieldChange],
    ) -> None:
        """The changes of the tool's open finding, `reported`, last until they are reverted or a schema allows them."""
        self._window, self._offered_schema, self.history = window, offered_schema, history
        self._arguments = ArgumentCheck(window, history)
        self._limits = limits = window.thresholds.of(history.tool)
        self._schema, self._latest = self._schema_at(window.now_ns), self._schema_at(END_OF_TIME_NS)
        known = {_suspect(change): Drift(change.trigger, nanoseconds(change.first_seen)) for change in reported}
        self._reported = {suspect.identity: drift for suspect, drift in known.items()}
        suspects = {suspect.identity: suspect for suspect in known if breaks(self._schema, suspect) is not False}
        suspects |= {suspect.identity: suspect for suspect in find_suspects(history, self._schema, limits)}
        # The latest contract counts too, so that a run for a past time does not report a change accepted since.
        self._suspects = [
            suspect
            for suspect in suspects.values()
            if limits.enabled
            and breaks(self._latest, suspect) is not False
            and not any(is_within(suspect.path, path) for path in limits.ignore)
        ][:MAX_SUSPECTS]
        self.lines = {line for suspect in self._suspects for line in (suspect.scope, *suspect.lines, *suspect.usual)}

    def report(self, recent: RecentResponses) -> Report | None:
        changes = [change for suspect in self._suspects if (change := self._judge(suspect, recent))]
        if not changes:
            return None
        changes.sort(key=lambda change: (change.kind == "added", change.path, change.observed))
        return _report(self.history, changes, self._suggest(changes, recent), bool(self._schema.root))

    def _suggest(self, changes: list[OutputFieldChange], recent: RecentResponses) -> SchemaSuggestion:
        history, declared = self.history, self._latest.root
        current = declared or _learn(history, [_suspect(change) for change in changes])
        proposed = allowing(current, changes, _learn(history, [], promises=False))
        samples = load_samples(self._window, history.tool, recent, self._limits.samples, proposed)
        return SchemaSuggestion(
            samples=samples.values,
            proposed_schema=proposed,
            patch=patch_to(proposed, current, bool(declared)),
            current_schema=current,
            sample_traces=samples.traces,
            still_refused=samples.refused,
            registered_schema=json_object(self._window.contract_at(history.tool, END_OF_TIME_NS).output_schema),
        )

    def _judge(self, suspect: Suspect, recent: RecentResponses) -> OutputFieldChange | None:
        sightings, now_ns = sightings_of(suspect, recent), self._window.now_ns
        if suspect.identity in self._reported:
            drift = None if is_over(sightings, self._limits, now_ns) else self._reported[suspect.identity]
        else:
            drift = find_drift(suspect, sightings, self.history, self._limits, now_ns)
        if drift is None:
            return None
        change = _measure(suspect, drift, sightings)
        is_settled = suspect.declared or suspect.identity in self._reported
        if not is_settled and self._arguments.explains(suspect, drift.first_seen_ns, change.responses):
            return None
        return None if breaks(self._schema_at(nanoseconds(change.last_seen)), suspect) is False else change

    def _schema_at(self, time_ns: int) -> DeclaredSchema:
        contract = self._window.contract_at(self.history.tool, time_ns)
        schema = declared_schema(contract.output_schema or self._offered_schema)
        # These describe FastMCP's wrapper, or a string, whereas spans record the JSON inside either.
        describes_wrapper = schema.root.get("x-fastmcp-wrap-result") or schema.types("") == frozenset({"string"})
        return declared_schema("") if describes_wrapper else schema


def _suspect(change: OutputFieldChange) -> Suspect:
    return Suspect(change.kind, change.path, change.observed, change.expected)


def _measure(suspect: Suspect, drift: Drift, sightings: Sightings) -> OutputFieldChange:
    since = sightings.times >= drift.first_seen_ns
    times = sightings.times[since & sightings.shown]
    return OutputFieldChange(
        kind=suspect.kind,
        path=suspect.path,
        field=field_name(suspect.path),
        breaking=suspect.kind != "added",
        expected=suspect.expected,
        observed=suspect.observed,
        trigger=drift.trigger,
        responses=len(times),
        share=round(len(times) / max(int(since.sum()), 1), 4),
        first_seen=time_of(drift.first_seen_ns),
        last_seen=time_of(times.max(initial=drift.first_seen_ns)),
    )


def _learn(history: ResponseHistory, suspects: list[Suspect], promises: bool = True) -> Schema:
    """The schema of the tool's whole history, less the changes.

    Without `promises` it is for describing new fields: it requires nothing, and omits a type that one response had.
    """
    types = types_by_path(history)
    keyed = keyed_by_data(history, types)
    added = [suspect.path for suspect in suspects if suspect.kind == "added"]
    removed = {suspect.path for suspect in suspects if suspect.kind == "removed"}
    new_lines = {line for suspect in suspects if suspect.kind == "type_changed" for line in suspect.lines}
    nodes: dict[str, Schema] = {}
    for path in sorted(types, key=lambda path: path.split("/")):
        parent, segment = parent_of(path), path.rpartition("/")[2]
        holder = "array" if segment == ITEMS else "object"
        if path and (parent not in nodes or parent in keyed or path in added or f"{parent}:{holder}" in new_lines):
            continue
        names = {name for name in types[path] if f"{path}:{name}" not in new_lines}
        if not promises and history.total(f"{path}:") >= MIN_RESPONSES_AGAINST_ONE:
            names = {name for name in names if name == "null" or history.total(f"{path}:{name}") > 1}
        node = nodes[path] = {"type": type_keyword(names)} if names - {"null"} else {}
        if segment in (ITEMS, ANY_KEY):
            nodes[parent]["items" if segment == ITEMS else "additionalProperties"] = node
        elif path:
            nodes[parent].setdefault("properties", {})[unescape(segment)] = node
            if path in removed or (promises and history.total(f"{path}:") == history.total(f"{parent}:object")):
                nodes[parent].setdefault("required", []).append(unescape(segment))
    for path, node in nodes.items():
        if path in keyed:
            node["additionalProperties"] = dict(KEYED_BY_DATA)
        elif "properties" in node:
            # Beside named fields, a schema for the data keys would take in every future field as well.
            node.pop("additionalProperties", None)
    return dict(with_any_number(nodes[""]))


def _report(
    history: ResponseHistory, changes: list[OutputFieldChange], suggestion: SchemaSuggestion, declared: bool
) -> Report:
    first_seen = min(change.first_seen for change in changes)
    breaking = any(change.breaking for change in changes)
    whole = [change.path for change in changes if change.kind != "type_changed"]
    inner = [path for path in types_by_path(history) if any(is_within(path, outer) for outer in whole)]
    paths = dict.fromkeys([change.path for change in changes] + inner)
    fields = [field_name(path) for path in paths if not path.endswith((ITEMS, ANY_KEY)) or path not in inner]
    what = phrases(changes)
    return Report(
        detector=NAME,
        fingerprint=f"{NAME}:output:{history.tool}",
        subject=history.tool,
        title=title_of(history.tool, changes),
        summary=(
            f"Since {first_seen:%Y-%m-%d %H:%M} UTC, the responses of {history.tool} differ from its "
            f"{'declared schema' if declared else 'earlier ones'}: {what}, "
            f"which is {'a breaking' if breaking else 'a compatible'} change."
        ),
        first_seen=first_seen,
        last_seen=max(change.last_seen for change in changes),
        evidence=OutputDrift(first_seen, breaking, fields, changes, "declared" if declared else "learned"),
        suggestion=suggestion,
    )
