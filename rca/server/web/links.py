"""Links that carry a page's time range and filters along."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import quote, urlencode

from rca.analysis.heatmap.cells import ScopedCohort
from rca.model.time import rfc3339
from rca.queries.periods import DEFAULT_LENGTH
from rca.storage.selection import Selection


def href(path: str, name: str = "", /, **params: Any) -> str:
    """`name` is appended to the path as one segment. None leaves a parameter out, and `from_` means `from`."""
    pairs = [
        (key.removesuffix("_"), rfc3339(item) if isinstance(item, datetime) else item)
        for key, value in params.items()
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    ]
    return path + quote(name, safe="") + (f"?{urlencode(pairs, safe=':')}" if pairs else "")


def terms(where: Mapping[str, str], where_not: Iterable[tuple[str, str]] = ()) -> list[str]:
    return [f"{name}={value}" for name, value in where.items()] + [f"{name}!={value}" for name, value in where_not]


def _spelled(calls: Selection, **params: Any) -> str:
    """Calls as a query string, to be the value of one parameter."""
    return href("", **params, tool=calls.tool, where=terms(calls.where, calls.where_not)).removeprefix("?")


class Links:
    """Makes the links of the page at `path`. `given` holds its query parameters, and `selected` its calls."""

    def __init__(self, path: str, given: Mapping[str, Any], selected: Selection) -> None:
        self.path = path
        self.selected = selected
        self.params: dict[str, Any] = {**given, "service": None, "environment": None}
        self.params["where"] = terms(selected.where, selected.where_not)
        if given.get("from") or given.get("to"):
            self.params |= {"from": rfc3339(selected.start), "to": rfc3339(selected.end)}

    @property
    def period(self) -> dict[str, str | None]:
        return {key: self.params.get(key) for key in ("from", "to", "last")}

    @property
    def chosen_period(self) -> dict[str, str | None]:
        """The range that the reader chose. Beside `from` and `to`, `last` says that a link fixed them."""
        return {"last": last} if (last := self.params.get("last")) else self.period

    @property
    def pinned(self) -> dict[str, Any]:
        """The parameters that keep to the calls counted now, however many arrive before a link is followed."""
        last = self.params.get("last") or (None if self.params.get("from") else DEFAULT_LENGTH)
        return {"from": self.selected.start, "to": self.selected.end, "last": last, "as_of": self.selected.as_of}

    @property
    def unfiltered(self) -> Selection:
        """The calls of the same range, service and environment, whose values a reader can filter by."""
        return self.selected.of_deployments().between(self.selected.start, self.selected.end)

    def within(self, where: Mapping[str, str]) -> "Links":
        """The links of a row that is about fewer calls than its page."""
        return Links(self.path, self.params, self.selected.narrowed(where=where))

    def here(self, changes: Mapping[str, Any] | None = None, /, **more: Any) -> str:
        """This page with some parameters changed, from its first row."""
        return href(self.path, **{**self.params, "offset": None, **(changes or {}), **more})

    def over(self, start: datetime | None = None, end: datetime | None = None, last: str | None = None) -> str:
        return self.here({"from": start, "to": end, "last": last, "as_of": None})

    def without(self, dimension: str) -> str:
        return self.here(where=[term for term in self.params["where"] if term.partition("=")[0] != dimension])

    def page(self, path: str, name: str = "", /, **params: Any) -> str:
        """Another page, over the same range and attribute values."""
        return href(path, name, **{**self.period, "where": self.params["where"], **params})

    def calls(self, where: Mapping[str, str] | None = None, **params: Any) -> str:
        # A scope depends on which calls are compared, so the list must keep them when it is filtered further.
        among = _spelled(self.selected, from_=self.selected.start, to=self.selected.end, as_of=self.selected.as_of)
        params["among"] = among if params.get("scope") else None
        return self.fixed("/calls", where, incident=self.params.get("incident"), **params)

    def cohort(self, cohorts: Sequence[ScopedCohort], cohort: ScopedCohort, **params: Any) -> str:
        """A cohort's calls, without those that are counted under an earlier one."""
        own = self.selected.narrowed(cohort.tool, cohort.where)
        overlapping = [
            _spelled(Selection(tool=each.tool, where=each.where))
            for each in cohorts[: cohorts.index(cohort)]
            if None in (each.tool, own.tool) or each.tool == own.tool
            if all(own.where.get(name, value) == value for name, value in each.where.items())
        ]
        return self.calls(cohort.where, tool=own.tool, except_=overlapping, **params)

    def fixed(self, path: str, where: Mapping[str, str] | None = None, **params: Any) -> str:
        """The list behind a number."""
        return href(
            path,
            **{
                **self.pinned,
                "tool": self.selected.tool,
                "where": terms({**self.selected.where, **(where or {})}, self.selected.where_not),
                **params,
            },
        )

    def hidden(self, *shown: str) -> list[tuple[str, str]]:
        """The parameters that a form must carry besides those it has fields for."""
        return [
            (key, item)
            for key, value in self.params.items()
            if key not in (*shown, "offset")
            for item in (value if isinstance(value, list) else [value])
            if item is not None
        ]
