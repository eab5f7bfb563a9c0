"""Finds the possible changes in a tool's responses from counts alone, so that a healthy tool costs no more."""

from collections.abc import Iterator

from msgspec import Struct

from rca.contracts.declared_schema import DeclaredSchema
from rca.contracts.shapes import ANY_KEY, ITEMS, UNKNOWN, escape, segments_of, unescape
from rca.detectors.schema_drift.evidence import DriftThresholds
from rca.detectors.schema_drift.responses import ResponseHistory

MIN_DATA_KEYS = 8
MAX_DATA_KEY_SHARE = 0.3
_NUMBERS = ("integer", "number")


class Suspect(Struct, frozen=True):
    """A possible change of one field, which the order of the responses has yet to confirm."""

    kind: str
    """`added`, `removed` or `type_changed`."""
    path: str
    observed: tuple[str, ...] = ()
    expected: tuple[str, ...] = ()
    declared: bool = False
    """Whether it contradicts a declared schema, in which case no earlier responses are needed to compare with."""

    @property
    def identity(self) -> tuple[str, str, tuple[str, ...]]:
        if self.kind != "type_changed":
            return self.kind, self.path, ()
        return self.kind, self.path, tuple({"number" if name in _NUMBERS else name for name in self.observed})

    @property
    def scope(self) -> str:
        """The shape line that a response needs to count for or against the change. An empty array does neither."""
        return f"{self.path}:" if self.kind == "type_changed" else f"{parent_of(self.path)}:object"

    @property
    def lines(self) -> tuple[str, ...]:
        """The shape lines that a changed response has or, for a removed field, lacks."""
        if self.kind == "type_changed":
            return tuple(f"{self.path}:{name}" for name in self.observed)
        return (f"{self.path}:",)

    @property
    def usual(self) -> tuple[str, ...]:
        """The shape lines that responses had before the change."""
        if self.kind == "type_changed":
            # A field that was only ever null has no known type to change from.
            return tuple(f"{self.path}:{name}" for name in self.expected if name != "null")
        return (self.scope,)


def parent_of(path: str) -> str:
    return path.rpartition("/")[0]


def is_within(path: str, outer: str) -> bool:
    return path == outer or path.startswith(outer + "/")


def types_by_path(history: ResponseHistory) -> dict[str, list[str]]:
    types: dict[str, list[str]] = {}
    for line in sorted(history.tallies):
        path, _, name = line.rpartition(":")
        names = types.setdefault(path, [])
        if name not in ("", UNKNOWN):
            names.append(name)
    return types


def breaks(schema: DeclaredSchema, suspect: Suspect) -> bool | None:
    """Whether the change contradicts the schema, or None if the schema does not describe that path."""
    if suspect.kind == "type_changed":
        allowed = schema.types(suspect.path)
        return None if allowed is None else not allowed.issuperset(suspect.observed)
    parent, _, segment = suspect.path.rpartition("/")
    if "object" not in (schema.types(parent) or {"object"}):
        return False
    declares = schema.declares(suspect.path)
    if unescape(segment) in schema.required(parent):
        return suspect.kind == "removed"
    return None if declares is None else suspect.kind == "added" and not declares


def find_suspects(history: ResponseHistory, schema: DeclaredSchema, limits: DriftThresholds) -> Iterator[Suspect]:
    types = types_by_path(history)
    keyed = keyed_by_data(history, types)
    least = min(limits.consecutive, limits.partial_responses)
    for suspect in _possibilities(history, schema, types):
        shown = sum(map(history.total, suspect.lines))
        if (history.total(suspect.scope) - shown if suspect.kind == "removed" else shown) < least:
            continue
        if any(is_within(suspect.path, ignored) for ignored in limits.ignore):
            continue
        broken = breaks(schema, suspect)
        if broken:
            expected = schema.types(suspect.path) or frozenset()
            names = tuple(sorted(expected - {"integer"} if "number" in expected else expected))
            yield Suspect(suspect.kind, suspect.path, suspect.observed, names, declared=True)
        elif (
            broken is None
            and _departs_from_history(history, suspect)
            and not any(is_within(parent_of(suspect.path), outer) for outer in keyed)
        ):
            yield suspect


def keyed_by_data(history: ResponseHistory, types: dict[str, list[str]]) -> list[str]:
    """The paths of objects whose keys are data, such as cities: they have many keys, and each key is rare."""
    counts: dict[str, list[int]] = {}
    for path in filter(None, types):
        counts.setdefault(parent_of(path), []).append(history.total(f"{path}:"))
    return [
        parent
        for parent, of_keys in counts.items()
        if len(of_keys) >= MIN_DATA_KEYS
        and max(of_keys) < (objects := history.total(f"{parent}:object"))
        and sum(of_keys) < MAX_DATA_KEY_SHARE * objects * len(of_keys)
    ]


def _possibilities(history: ResponseHistory, schema: DeclaredSchema, types: dict[str, list[str]]) -> Iterator[Suspect]:
    for path, names in types.items():
        if path and path.rpartition("/")[2] not in (ITEMS, ANY_KEY):
            yield Suspect("added", path, observed=tuple(names))
            if not _hides_among_data_keys(path, types):
                yield Suspect("removed", path, expected=tuple(names))
        # JSON has one kind of number: only a schema can make 1.5 a change from 1.
        one_kind = schema.types(path) is None
        kinds = {tuple(n for n in names if n == name or (one_kind and {n, name} == {*_NUMBERS})) for name in names}
        for observed in sorted(kinds):
            yield Suspect("type_changed", path, observed, tuple(name for name in names if name not in observed))
        if "object" in names:
            never_seen = {f"{path}/{escape(name)}" for name in schema.required(path)} - types.keys()
            yield from (
                Suspect("removed", field) for field in sorted(never_seen) if not _hides_among_data_keys(field, types)
            )


def _hides_among_data_keys(path: str, types: dict[str, list[str]]) -> bool:
    parent, _, segment = path.rpartition("/")
    return f"{parent}/{ANY_KEY}" in types and segments_of((unescape(segment),)) == [ANY_KEY]


def _departs_from_history(history: ResponseHistory, suspect: Suspect) -> bool:
    """Whether the change shows only in recent responses, and began later than the tool's first response."""
    first_ns = min((history.tallies[line].first_ns for line in suspect.lines if line in history.tallies), default=0)
    usual_ns = [history.tallies[line].first_ns for line in suspect.usual if line in history.tallies]
    if suspect.kind != "removed":
        return bool(usual_ns) and min(usual_ns) < first_ns and not any(map(history.earlier, suspect.lines))
    present, could_be = history.earlier(suspect.lines[0]), history.earlier(suspect.scope)
    if not usual_ns or first_ns <= usual_ns[0]:
        return present == could_be
    # A field that came later is part of the baseline once it has been in every response of a whole day.
    whole_days = [day for day in could_be if present and day > min(present)]
    return bool(whole_days) and all(present.get(day) == could_be[day] for day in whole_days)
