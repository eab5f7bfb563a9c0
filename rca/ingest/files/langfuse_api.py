"""Pulls observations and scores from Langfuse's public API, a page at a time, from where the last pull stopped."""

import time
from collections.abc import Callable, Collection, Iterator
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import quote

import httpx
import msgspec
from msgspec import Struct

from rca.assembly.content.values import parse
from rca.ingest.files.langfuse import KEPT_BY_LANGFUSE, feedback_of, score_time_ns, span_of, spans_of
from rca.model.calls import Feedback
from rca.model.errors import BadInput, NotFound, RcaError, Unavailable
from rca.model.spans import Span
from rca.model.time import rfc3339

OVERLAP = timedelta(hours=1)
"""Langfuse lists by start time and stores minutes late, so a pull reads the end of the last one's range again."""

_PAGE_SIZE = 100
_ATTEMPTS = 6
_LONGEST_WAIT_SECONDS = 120
_FIELDS = "core,basic,io,metadata,model,usage,prompt,trace_context"


class Position(Struct):
    """How far a pull has got in its range of time. The range is fixed, so new data does not shift the pages."""

    start: datetime
    end: datetime
    cursor: str | None = None
    """Leads to the next page of observations."""
    trace_page: int | None = None
    """The next page of traces, on a server too old to list observations by cursor."""
    has_spans: bool = False
    has_scores: bool = False

    def resumed(self, now: datetime) -> "Position":
        return Position(max(self.end - OVERLAP, self.start), now) if self.has_scores else self


class _Meta(Struct, rename="camel"):
    cursor: str | None = None
    total_pages: int = 0


class _Page(Struct):
    data: list[dict[str, Any]]
    meta: _Meta


class LangfuseApi:
    def __init__(self, url: str, public_key: str, secret_key: str, sleep: Callable[[float], None] = time.sleep) -> None:
        self.url, self._sleep = url.rstrip("/"), sleep
        self.unused_scores: set[str] = set()
        """The names of the scores that gave no feedback."""
        try:
            self._http = httpx.Client(base_url=f"{self.url}/api/public", auth=(public_key, secret_key), timeout=120)
        except httpx.InvalidURL as error:
            raise BadInput(f"{url!r} is not a URL ({error}).") from None
        if self._http.base_url.scheme not in ("http", "https"):
            raise BadInput(f"{url!r} is not Langfuse's URL. Write it like https://cloud.langfuse.com.")

    def spans(self, position: Position) -> Iterator[list[Span]]:
        """Each page's spans. `position` is already past them, so save it only once they are stored."""
        while not position.has_spans:
            if position.trace_page is not None:
                yield self._page_of_traces(position, position.trace_page)
                continue
            try:
                page = self._page(
                    "/v2/observations",
                    fields=_FIELDS,
                    expandMetadata=",".join(KEPT_BY_LANGFUSE),
                    fromStartTime=rfc3339(position.start),
                    toStartTime=rfc3339(position.end),
                    cursor=position.cursor,
                )
            except NotFound:
                position.trace_page = 1
                continue
            spans = [span_of(observation, {}) for observation in page.data]
            position.cursor, position.has_spans = page.meta.cursor, not page.meta.cursor
            yield spans

    def feedback(self, position: Position, outcome_names: Collection[str]) -> list[Feedback]:
        """The feedback in the range's scores, oldest first, since later feedback outranks earlier."""
        found = []
        for score in self._scores(fromTimestamp=rfc3339(position.start), toTimestamp=rfc3339(position.end)):
            if given := feedback_of(score, outcome_names):
                found.append((score_time_ns(score), given))
            else:
                self.unused_scores.add(str(score.get("name")))
        return [given for _, given in sorted(found, key=lambda pair: pair[0])]

    def _page_of_traces(self, position: Position, number: int) -> list[Span]:
        times = {"fromTimestamp": rfc3339(position.start), "toTimestamp": rfc3339(position.end)}
        page, spans = self._page("/traces", page=number, orderBy="timestamp.asc", **times), []
        for listed in page.data:
            try:
                spans += spans_of(self._get(f"/traces/{quote(str(listed.get('id')), safe='')}", dict[str, Any], {}))
            except NotFound:
                continue  # It was deleted after it was listed.
        position.trace_page, position.has_spans = number + 1, number >= page.meta.total_pages
        return spans

    def _scores(self, **times: str) -> Iterator[dict[str, Any]]:
        try:
            page = self._page("/v3/scores", fields="subject", **times)
        except NotFound:
            number = pages = 1
            while number <= pages:
                page = self._page("/v2/scores", page=number, **times)
                yield from page.data
                number, pages = number + 1, page.meta.total_pages
            return
        yield from page.data
        while page.meta.cursor:
            page = self._page("/v3/scores", fields="subject", cursor=page.meta.cursor, **times)
            yield from page.data

    def _page(self, path: str, **params: str | int | None) -> _Page:
        given = {name: value for name, value in params.items() if value is not None}
        page: _Page = self._get(path, _Page, given | {"limit": _PAGE_SIZE})
        if page.meta.cursor and page.meta.cursor == given.get("cursor"):
            raise RcaError(f"Langfuse at {self.url} gives the same page of {path} again and again.")
        return page

    def _get(self, path: str, kind: Any, params: dict[str, str | int]) -> Any:
        response = self._patient_get(path, params)
        if response.status_code in (401, 403):
            raise BadInput(f"Langfuse at {self.url} refused the keys. Check them, and that the URL is their region's.")
        if not response.is_success:
            problem = NotFound if response.status_code == 404 else RcaError
            raise problem(f"{self.url}/api/public{path} answered {response.status_code}: {response.text[:200]}")
        try:
            return msgspec.convert(parse(response.text), kind)
        except msgspec.ValidationError as error:
            raise RcaError(f"{self.url}/api/public{path} did not answer as Langfuse does: {error}.") from None

    def _patient_get(self, path: str, params: dict[str, str | int]) -> httpx.Response:
        for attempt in range(_ATTEMPTS):
            asked = ""
            try:
                response = self._http.get(path, params=params)
                if response.status_code != 429 and not response.is_server_error:
                    return response
                problem, asked = f"it answered {response.status_code}", response.headers.get("Retry-After", "")
            except httpx.RequestError as error:
                problem = str(error) or type(error).__name__
            if attempt < _ATTEMPTS - 1:
                self._sleep(min(int(asked) if asked.isdecimal() else 2**attempt / 2, _LONGEST_WAIT_SECONDS))
        raise Unavailable(f"Cannot read from Langfuse at {self.url}: {problem}. Run the command again to resume.")
