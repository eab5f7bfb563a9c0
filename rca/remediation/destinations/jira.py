"""Jira Cloud issues, through REST v3."""

import re
from datetime import datetime
from typing import Annotated, Any, ClassVar

import httpx
from msgspec import Meta, Struct, field

from rca.remediation.destinations.base import Destination, HttpUrl, Notice, Receipt, Refused, Token
from rca.remediation.destinations.http import exchange, parsed
from rca.remediation.destinations.text import headline, printable, shorten

SUMMARY_LIMIT = 255
# Jira's 32,767 counts the document as JSON, where escapes can double the text.
TEXT_LIMIT = 15_000

_WONT_FIX = re.compile(r"won.?t|declined", re.I)


class _Named(Struct):
    key: str = ""
    name: str = ""


class _JiraStatus(Struct, rename="camel"):
    status_category: _Named = field(default_factory=_Named)


class _Fields(Struct):
    status: _JiraStatus
    resolution: _Named | None = None


class _JiraIssue(Struct):
    fields: _Fields


class _Key(Struct):
    key: str


class _Found(Struct):
    issues: list[_Key]


class _Transition(Struct):
    id: str
    name: str
    to: _JiraStatus


class _Transitions(Struct):
    transitions: list[_Transition]


class Jira(Destination, tag="jira", kw_only=True):
    url: HttpUrl
    user: str
    token: Token
    project: Annotated[str, Meta(pattern=r"^\w+$")]
    issue_type: str = "Task"
    labels: tuple[str, ...] = ()
    api_url: HttpUrl | None = None
    """A scoped token works only at Atlassian's gateway, while links must still go to the site at `url`."""

    # Jira's search lags its writes.
    SETTLE_SECONDS: ClassVar[float] = 300

    def __post_init__(self) -> None:
        if "/ex/jira/" in self.url:
            raise ValueError("`url` must be your site, for links; give the api.atlassian.com address as `api_url`")

    def create(self, notice: Notice) -> Receipt:
        fields = _content(notice) | {
            "project": {"key": self.project},
            "issuetype": {"name": self.issue_type},
            "labels": [*self.labels, notice.marker],
        }
        return self._receipt(parsed(self._call("POST", "issue", json={"fields": fields}), _Key))

    def find(self, notice: Notice, since: datetime) -> Receipt | None:
        query = {"jql": f'project = "{self.project}" AND labels = "{notice.marker}"', "fields": ["key", "summary"]}
        found = parsed(self._call("POST", "search/jql", json=query), _Found).issues
        return self._receipt(found[0]) if found else None

    def update(self, receipt: Receipt, notice: Notice) -> str:
        key = receipt.reference
        fields = parsed(self._call("GET", f"issue/{key}", params={"fields": "status,resolution"}), _JiraIssue).fields
        closed = fields.status.status_category.key == "done"
        if closed and fields.resolution and _WONT_FIX.search(fields.resolution.name):
            return f"left {key} closed as won't-fix"
        if closed and notice.event in ("updated", "resolved"):
            return f"{key} is already closed"
        # A closed issue is often not editable, so it is edited while it is open.
        if closed:
            self._move(key, ("new", "indeterminate"))
        self._call("PUT", f"issue/{key}", json={"fields": _content(notice)})
        if notice.event == "resolved":
            self._move(key, ("done",))
            return f"closed {key}"
        return f"reopened {key}" if closed else f"updated {key}"

    def _move(self, key: str, categories: tuple[str, ...]) -> None:
        path = f"issue/{key}/transitions"
        offered = parsed(self._call("GET", path), _Transitions).transitions
        for category in categories:
            for transition in offered:
                if transition.to.status_category.key == category and not _WONT_FIX.search(transition.name):
                    self._call("POST", path, json={"transition": {"id": transition.id}})
                    return
        raise Refused(f"{key} has no transition to the status category {categories[0]!r}; move it by hand")

    def _receipt(self, issue: _Key) -> Receipt:
        return Receipt(issue.key, f"{self.url.rstrip('/')}/browse/{issue.key}")

    def _call(self, method: str, path: str, **request: Any) -> httpx.Response:
        return exchange(
            method,
            f"{(self.api_url or self.url).rstrip('/')}/rest/api/3/{path}",
            timeout=self.timeout_seconds,
            secret=self.token,
            check=_check_sign_in,
            auth=(self.user, self.token),
            **request,
        )


def _check_sign_in(reply: httpx.Response) -> None:
    """Jira treats a bad token as nobody's: a search then finds nothing, and an issue seems to be deleted."""
    reason = reply.headers.get("x-seraph-loginreason", "")
    if reply.status_code == 401 or "AUTHENTICATED_FAILED" in reason or "AUTHENTICATION_DENIED" in reason:
        raise Refused(
            "Jira did not accept the user and token. The token may have expired; a scoped one needs `api_url` and the "
            "scopes read:jira-work and write:jira-work"
        )


def _content(notice: Notice) -> dict[str, Any]:
    link = {"type": "text", "text": "Open it", "marks": [{"type": "link", "attrs": {"href": notice.link}}]}
    head = [{"type": "text", "text": f"Finding {notice.marker} is {notice.state}. "}, link]
    quoted = {"type": "text", "text": shorten(printable(notice.body), TEXT_LIMIT)}
    return {
        "summary": headline(notice.title, SUMMARY_LIMIT),
        "description": {
            "type": "doc",
            "version": 1,
            "content": [{"type": "paragraph", "content": head}, {"type": "codeBlock", "content": [quoted]}],
        },
    }
