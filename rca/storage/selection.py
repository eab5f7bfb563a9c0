"""Which calls are meant. Every query over the derived views is built here, so a filter is added in one place."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from rca.model.deployment import ENVIRONMENT, SERVICE, Deployment, service_name
from rca.model.taxonomy import USER, Basis, FaultType, Layer, Outcome
from rca.model.time import END_OF_TIME, EPOCH, MINUTE_NS, nanoseconds
from rca.storage.measures import ATTRIBUTED, CONTESTED, PROBLEM_ID, RATED, RECOVERED, REPEATED, Measure
from rca.storage.rollups import tables
from rca.storage.sql import Sql, joined, sql

View = Literal["calls", "counts", "traces", "decisions", "definitions"]
"""In `counts`, a row stands for `weight` calls, so they are counted with `sum(weight)`."""
Table = Literal["call_rows", "trace_rows", "decision_rows", "definition_rows"]
"""The table under a view. It is far quicker to read, but it still holds replaced rows and tombstones."""

BY_DEPLOYMENT = ("service", "environment")
"""The keys to group any view by, in the order of `Deployment`'s fields."""

EXPERIMENT, VARIANT = "rca.experiment", "rca.variant"
RELEASE = "service.version"

_COLUMNS = {
    USER: "user_id",
    SERVICE: "service",
    ENVIRONMENT: "environment",
    EXPERIMENT: "experiment",
    VARIANT: "variant",
}
# An error is copied as the pages show it: after its type and on one line, or as its template.
_ERROR_TEXTS = (
    "error_message",
    "concat(error_type, ': ', replaceRegexpAll(error_message, '[[:space:]]+', ' '))",
    "error_template",
    "upstream_host",
)
_contains = "positionCaseInsensitiveUTF8({}, $value) > 0".format
_IS_STATUS = "upstream_status = nullIf(toInt64OrZero(replaceRegexpOne($value, '(?i)^(http|status)[ :=]*', '')), 0)"
_IS_VERDICT = "rule = $value OR startsWith(evidence, $value)"
_IS_DIMENSION = r"""position(dimensions, concat(':"', replaceRegexpAll($value, '["\\\\]', '\\\\\\0'), '"')) > 0"""
IN_ERROR = " OR ".join([*map(_contains, _ERROR_TEXTS), f"ifNull({_IS_STATUS}, 0)", _IS_VERDICT])
"""The condition for `$value` being in a call's error or its upstream's host, or naming that status or its verdict."""
# For each field that is a plain filter, the condition that it adds when it is not None.
_FILTERS = {
    "tool": "tool = $value",
    "outcome": "outcome = $value",
    "fault_type": "fault_type = $value",
    "basis": "basis = $value",
    "rule": "rule = $value",
    "template": "error_template = $value",
    "problem": f"failed AND {PROBLEM_ID} = $value",
    "gap": "gap = $value",
    "session": "session_id = $value",
    "experiment": "experiment = $value",
    "candidate": f"{CONTESTED} AND has(candidates, $value)",
    "slower_than_ms": "duration_ms >= $value",
    "text": " OR ".join([IN_ERROR, _IS_DIMENSION, *map(_contains, ("tool", "query", "ifNull(arguments, '')"))]),
}


class Selection(Struct, frozen=True):
    """The calls in `[start, end)` that pass every filter that is set. `Selection()` is all calls."""

    start: datetime = EPOCH
    end: datetime = END_OF_TIME
    tool: str | None = None
    where: dict[str, str] = {}
    """The values that attributes of the user or the deployment must have."""
    where_not: tuple[tuple[str, str], ...] = ()
    """Pairs of an attribute and a value that it must not have."""
    tools: tuple[str, ...] = ()
    """If any are given, only their calls are selected."""
    outcome: Outcome | None = None
    layer: Layer | Literal["unattributed"] | None = None
    fault_type: FaultType | None = None
    basis: Basis | None = None
    recovered: bool = False
    repeated: bool = False
    rule: str | None = None
    template: str | None = None
    problem: str | None = None
    """A problem's id."""
    gap: str | None = None
    session: str | None = None
    experiment: str | None = None
    candidate: str | None = None
    """A tool that was one of several candidates."""
    slower_than_ms: float | None = None
    text: str | None = None
    """Text in the tool's name, the error, the upstream, the query or the arguments, in any case."""
    as_of: datetime | None = None
    """Only the calls and traces that were stored before this time. Calls arrive late, so `end` cannot say that."""
    conditions: tuple[Sql, ...] = ()
    """Conditions that only one reader needs, added by `only`."""

    # These two filter nothing. They say how a heatmap or an explanation measures the selected calls.
    baseline_range: tuple[datetime, datetime] | None = None
    slow_ms: float | None = None
    """If set, the bad calls are those slower than this, in place of those that failed."""

    # These two change no answer. They say how it can be read more quickly.
    builds: dict[range, str] = {}
    """For each day and week whose roll-ups are right, which build holds them. `rolled_up` sets it."""
    users_apart: tuple[str, ...] | None = None
    """If set, `counts` may put other users' calls under the user '', and a group's weight may add up to 0."""

    def between(self, start: datetime, end: datetime) -> "Selection":
        return replace(self, start=start, end=end)

    def narrowed(self, tool: str | None = None, where: Mapping[str, str] | None = None) -> "Selection":
        return replace(self, tool=tool or self.tool, where={**self.where, **(where or {})})

    def within(self, deployment: Deployment) -> "Selection":
        return self.narrowed(where=deployment.where)

    @property
    def has_where(self) -> bool:
        return bool(self.where or self.where_not)

    def of_deployments(self) -> "Selection":
        """Only the terms on the service and the environment, which every view and list can apply."""
        return Selection(
            where={name: value for name, value in self.where.items() if name in (SERVICE, ENVIRONMENT)},
            where_not=tuple(term for term in self.where_not if term[0] in (SERVICE, ENVIRONMENT)),
        )

    def of_model_errors(self) -> "Selection":
        """For the view `traces`: those that ended in a model error. None belongs to a tool or to an experiment."""
        if self.tool or self.tools or not {EXPERIMENT, VARIANT}.isdisjoint(self.where):
            return Selection().only("0")
        where_not = tuple(term for term in self.where_not if term[0] not in (EXPERIMENT, VARIANT))
        traces = Selection(self.start, self.end, where=self.where, where_not=where_not, as_of=self.as_of)
        return traces.only("model_error != ''")

    def other_attributes(self) -> set[str]:
        """The attributes in `where` and `where_not` that are neither the service nor the environment."""
        return {*self.where, *(name for name, _ in self.where_not)} - {SERVICE, ENVIRONMENT}

    def allows(self, attributes: Mapping[str, str]) -> bool:
        """Whether something with these attributes, and no others, meets `where` and `where_not`."""

        def has(name: str, value: str) -> bool:
            return _as_stored(name, attributes.get(name, "")) == _as_stored(name, value)

        return all(has(*term) for term in self.where.items()) and not any(has(*term) for term in self.where_not)

    def narrowing(self, place: Deployment) -> Deployment | None:
        """What `where` leaves of a place in which an empty name stands for any, or None if it leaves nothing."""
        unwanted = {(name, _as_stored(name, value)) for name, value in self.where_not}
        names = []
        for name, own in place.where.items():
            value = _as_stored(name, self.where.get(name, own))
            if own not in ("", value) or ((value or name in self.where) and (name, value) in unwanted):
                return None
            names.append(value)
        return Deployment(*names)

    def only(self, condition: str | Sql, /, **values: Any) -> "Selection":
        """The calls among these that meet a condition, whose `$name`s are filled from `values`."""
        return replace(self, conditions=(*self.conditions, sql(condition, **values)))

    def baseline(self) -> "Selection":
        """The same kind of calls in `baseline_range`, which by default is the equal period just before."""
        length = min(self.end - self.start, max(self.start, EPOCH) - EPOCH)
        return self.between(*self.baseline_range or (self.start - length, self.start))

    @property
    def bad(self) -> Sql:
        """The condition for a call that counts against a rate: it failed or, with `slow_ms`, it was slow."""
        if self.slow_ms is None:
            return sql("failed")
        return sql(f"({RATED} AND ifNull(duration_ms > $slow_ms, 0))", slow_ms=self.slow_ms)

    def condition(self) -> Sql:
        terms = [sql("($term)", term=term) for term in self._terms()]
        return joined(" AND ", terms) if terms else sql("1")

    def select(
        self,
        *columns: str | Sql,
        by: Sequence[str | Sql] = (),
        then: str = "",
        view: View | Table = "calls",
        **values: Any,
    ) -> Sql:
        """A query for `columns`, usually measures. With `by` it has a row for each group, whose keys come first.

        `then` holds any HAVING, ORDER BY and LIMIT clauses, and `values` fill the `$name`s of all the texts.
        A view other than `calls` takes only the filters whose columns it has.
        """
        keys = [sql(key, **values) for key in by]
        named = (f"{each} AS {each.name.lower()}" if isinstance(each, Measure) else each for each in columns)
        wanted, ending = joined(", ", [*keys, *(sql(column, **values) for column in named)]), sql(then, **values)
        return sql(
            f"SELECT $wanted FROM $source WHERE $condition {'GROUP BY $keys' if by else ''} $ending",
            wanted=wanted,
            source=self._source(view, wanted, ending),
            condition=self.condition(),
            keys=joined(", ", keys),
            ending=ending,
        )

    def _source(self, view: View | Table, *pieces: Sql) -> Sql:
        """The view or, for the whole days that have one, the smallest roll-up with all the columns that are named."""
        if view not in ("calls", "counts"):
            is_pinned = view == "traces" and self.as_of is not None
            return sql("(SELECT * FROM traces WHERE $stored)" if is_pinned else view, stored=self._stored_by_then())
        filtered = tables.columns_in(self.between(EPOCH, END_OF_TIME).condition())
        columns, builds = filtered | tables.columns_in(*pieces), tables.covering(self.builds, self.start, self.end)
        fitting = [tables.FAILURES] if self._only_failures() else []
        fitting += [tables.BY_TOOL, tables.BY_USER] if view == "counts" else []
        rollup = next((each for each in fitting if builds and columns.issubset(each.columns)), None)
        calls = tables.current_calls(columns, self._stored_by_then())
        if rollup is None:
            return calls
        if rollup is tables.BY_USER and self.users_apart is not None and "user_id" not in filtered:
            rolled = tables.rows_of_users(self.users_apart, builds, columns)
        else:
            rolled = tables.rolled_rows(rollup, builds, columns)
        rest = tables.other_rows(calls, builds, self.start, self.end, columns)
        return sql("($rolled UNION ALL $rest)", rolled=rolled, rest=rest)

    def _stored_by_then(self) -> Sql:
        return sql("first_version < $as_of", as_of=nanoseconds(self.as_of)) if self.as_of else sql("1")

    def _only_failures(self) -> bool:
        conditions = (each.text for each in self.conditions if "OR" not in each.text.upper().split())
        return self.outcome == "failed" or any(text.partition(" AND ")[0] == "failed" for text in conditions)

    def _terms(self) -> Iterator[Sql]:
        if self.start > EPOCH:
            yield sql("time >= $start", start=self.start)
        if self.end < END_OF_TIME:
            yield sql("time < $end", end=self.end)
        for name, condition in _FILTERS.items():
            if (value := getattr(self, name)) is not None:
                yield sql(condition, value=value)
        for name, value in self.where.items():
            yield sql("$attribute = $value", attribute=attribute(name), value=_as_stored(name, value))
        for name, value in self.where_not:
            yield sql("$attribute != $value", attribute=attribute(name), value=_as_stored(name, value))
        if self.tools:
            yield sql("tool IN $tools", tools=self.tools)
        if self.layer == "unattributed":
            yield sql(f"failed AND NOT {ATTRIBUTED}")
        elif self.layer:
            yield sql("layer = $layer", layer=self.layer)
        if self.recovered:
            yield sql(RECOVERED)
        if self.repeated:
            yield sql(REPEATED)
        yield from self.conditions


def attribute(name: str) -> Sql:
    """A call's value of one attribute of the user or the deployment, or '' if it has none."""
    return sql(_COLUMNS.get(name, "JSONExtractString(dimensions, $name)"), name=name)


def _as_stored(name: str, value: str) -> str:
    return service_name(value) if name == SERVICE else value


def in_minutes_of(times_ns: Iterable[int]) -> Sql:
    """The condition for rows in the same minutes as these times. Rows are sorted by minute, so no others are read."""
    minutes = sorted({time_ns // MINUTE_NS * 60 for time_ns in times_ns})
    return Sql("toStartOfMinute(time) IN {minutes:Array(DateTime('UTC'))}", {"minutes": minutes})
