"""GitHub and Gitea issues, whose APIs have the same shape."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Annotated, Any, ClassVar

import httpx
from msgspec import Meta, Struct

from rca.remediation.destinations.base import Destination, HttpUrl, Notice, Receipt, Token, TryLater
from rca.remediation.destinations.http import exchange, parsed
from rca.remediation.destinations.text import fenced, headline

# GitHub allows 256 and Gitea 255.
TITLE_LIMIT = 255
BODY_LIMIT = 65_536
PAGE_SIZE = 50
MAXIMUM_PAGES = 200
CLOCK_SKEW = timedelta(hours=1)

_WONT_FIX = re.compile(r"won.?t.?(fix|do)", re.I)


class _Label(Struct):
    name: str
    id: int = 0


class _Issue(Struct):
    number: int
    state: str = "open"
    html_url: str = ""
    body: str | None = None
    state_reason: str | None = None
    labels: list[_Label] | None = None

    @property
    def wont_fix(self) -> bool:
        return self.state == "closed" and (
            self.state_reason == "not_planned" or any(_WONT_FIX.search(label.name) for label in self.labels or [])
        )


class GitHub(Destination, tag="github", kw_only=True):
    repository: Annotated[str, Meta(pattern=r"^[\w.-]+/[\w.-]+$")]
    token: Token
    url: HttpUrl = "https://api.github.com"
    labels: tuple[str, ...] = ()

    SETTLE_SECONDS: ClassVar[float] = 15
    API_ROOT: ClassVar[str] = ""

    def create(self, notice: Notice) -> Receipt:
        issue = parsed(self._call("POST", "issues", json=_content(notice) | {"labels": self._labels()}), _Issue)
        return Receipt(str(issue.number), issue.html_url)

    def find(self, notice: Notice, since: datetime) -> Receipt | None:
        # The list is read, and not the search index, which lags.
        changed_since = (since - CLOCK_SKEW).strftime("%Y-%m-%dT%H:%M:%SZ")
        for page in self._pages("issues", state="all", since=changed_since):
            for issue in parsed(page, list[_Issue]):
                if (issue.body or "").startswith(_first_line(notice)):
                    return Receipt(str(issue.number), issue.html_url)
        return None

    def update(self, receipt: Receipt, notice: Notice) -> str:
        path = f"issues/{receipt.reference}"
        issue = parsed(self._call("GET", path), _Issue)
        if issue.wont_fix:
            return f"left issue {issue.number} closed as won't-fix"
        if notice.event == "updated":
            change, verb = {}, "updated"
        elif notice.event == "resolved":
            change, verb = {"state": "closed"} if issue.state == "open" else {}, "closed"
        else:
            change, verb = {"state": "open"} if issue.state == "closed" else {}, "reopened"
        # An edit can be repeated safely; a comment cannot.
        self._call("PATCH", path, json=_content(notice) | change)
        return f"{verb} issue {issue.number}"

    def _labels(self) -> list[Any]:
        return list(self.labels)

    def _pages(self, path: str, **query: str) -> Iterator[httpx.Response]:
        for page in range(1, MAXIMUM_PAGES + 1):
            reply = self._call("GET", path, params={"page": page, "per_page": PAGE_SIZE, "limit": PAGE_SIZE, **query})
            yield reply
            if "next" not in reply.links:
                return
        raise TryLater(f"the list of {path} has more than {MAXIMUM_PAGES} pages")

    def _call(self, method: str, path: str, **request: Any) -> httpx.Response:
        return exchange(
            method,
            f"{self.url.rstrip('/').removesuffix(self.API_ROOT)}{self.API_ROOT}/repos/{self.repository}/{path}",
            timeout=self.timeout_seconds,
            secret=self.token,
            # A transferred issue and a renamed repository answer with a redirect.
            follow_moves=True,
            headers={"Authorization": f"Bearer {self.token}", "Accept": "application/json"},
            **request,
        )


class Gitea(GitHub, tag="gitea", kw_only=True):
    url: HttpUrl

    API_ROOT: ClassVar[str] = "/api/v1"

    def _labels(self) -> list[Any]:
        """Gitea takes labels by id."""
        if not self.labels:
            return []
        known = (label for page in self._pages("labels") for label in parsed(page, list[_Label]))
        return [label.id for label in known if label.name in self.labels]


def _first_line(notice: Notice) -> str:
    # Labels are dropped silently without push access, so the marker goes in the body, above any text from traces.
    return f"{'Digest' if notice.event == 'digest' else 'Finding'} `{notice.marker}`"


def _content(notice: Notice) -> dict[str, Any]:
    state = "" if notice.event == "digest" else f" is {notice.state}"
    head = f"{_first_line(notice)}{state}. [Open it]({notice.link})"
    return {
        "title": headline(notice.title, TITLE_LIMIT),
        "body": f"{head}\n\n{fenced(notice.body, BODY_LIMIT - len(head) - 20)}",
    }
