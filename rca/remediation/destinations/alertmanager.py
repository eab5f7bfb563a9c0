"""Alerts in Prometheus Alertmanager, through API v2."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, ClassVar

import httpx
from msgspec import Meta, Struct, field

from rca.remediation.destinations.base import Destination, HttpUrl, Notice, Receipt, Token
from rca.remediation.destinations.http import exchange, parsed
from rca.remediation.destinations.messages import BODY_LIMIT, TITLE_LIMIT
from rca.remediation.destinations.text import headline, inert, shorten

ALERT_NAME = "ToolrcaFinding"
DIGEST_NAME = "ToolrcaDigest"
AUTHOR = "toolrca"
LABEL_LIMIT = 256
# An alert that is not repeated ends by itself after this long, which a restart or an upgrade should not reach.
LIFETIME = timedelta(hours=1)
# An end is dated back, because Alertmanager ignores one that is still ahead by its own clock.
CLOCK_SKEW = timedelta(minutes=1)


class _Matcher(Struct):
    name: str
    value: str


class _SilenceStatus(Struct):
    state: str


class _AlertSilence(Struct, rename="camel"):
    id: str
    created_by: str
    ends_at: datetime
    matchers: list[_Matcher]
    status: _SilenceStatus


class Alertmanager(Destination, tag="alertmanager", kw_only=True):
    url: HttpUrl
    token: Token | None = None
    labels: dict[Annotated[str, Meta(pattern=r"^[a-zA-Z_][a-zA-Z0-9_]*\Z")], str] = field(default_factory=dict)

    PAGES: ClassVar[bool] = True
    # Alertmanager keeps alerts only in memory, and expects to hear of each one again and again.
    REPEAT_SECONDS: ClassVar[float] = 30

    def create(self, notice: Notice) -> Receipt:
        self._call("POST", "alerts", json=[self._alert(notice)])
        if notice.state == "resolved" and notice.silenced_until:
            self._copy_silences([notice])
        return Receipt()

    def repeat(self, notices: list[Notice]) -> None:
        self._call("POST", "alerts", json=[self._alert(notice) for notice in notices])
        self._copy_silences(notices)

    def _alert(self, notice: Notice) -> dict[str, Any]:
        now = datetime.now(UTC)
        return {
            "labels": self._labels(notice),
            # These end up in chat messages and mail, by templates that quote nothing.
            "annotations": {
                "summary": headline(notice.title, TITLE_LIMIT),
                "description": shorten(inert(notice.body), BODY_LIMIT),
                "state": notice.state,
            },
            "startsAt": min(notice.opened_at, now - CLOCK_SKEW).isoformat(),
            "endsAt": (now - CLOCK_SKEW if notice.state == "resolved" else now + LIFETIME).isoformat(),
            "generatorURL": notice.link,
        }

    def _labels(self, notice: Notice) -> dict[str, str]:
        own = {name: headline(value, LABEL_LIMIT) for name, value in notice.labels.items()}
        name = DIGEST_NAME if notice.event == "digest" else ALERT_NAME
        # The finding's id always stays, or two findings could become one alert.
        labels = {"alertname": name} | own | self.labels | {"finding": notice.finding_id}
        return {label: value for label, value in labels.items() if value}

    def _copy_silences(self, notices: list[Notice]) -> None:
        """A silenced finding's alert still fires, so only a silence there keeps Alertmanager from reminding people."""
        copies: dict[frozenset[tuple[str, str]], list[_AlertSilence]] = {}
        for silence in parsed(self._call("GET", "silences"), list[_AlertSilence]):
            if silence.created_by == AUTHOR and silence.status.state != "expired":
                matched = frozenset((matcher.name, matcher.value) for matcher in silence.matchers)
                copies.setdefault(matched, []).append(silence)
        now = datetime.now(UTC)
        for notice in notices:
            labels = self._labels(notice)
            until = None if notice.state == "resolved" else notice.silenced_until
            existing = copies.get(frozenset(labels.items()), [])
            # Alertmanager rounds times to milliseconds.
            wrong = [copy for copy in existing if not until or abs(copy.ends_at - until) > timedelta(seconds=1)]
            if until and until > now and wrong == existing:
                wanted = {
                    "matchers": [{"name": name, "value": value, "isRegex": False} for name, value in labels.items()],
                    "startsAt": (now - CLOCK_SKEW).isoformat(),
                    "endsAt": until.isoformat(),
                    "createdBy": AUTHOR,
                    "comment": f"The finding is silenced at {notice.link}",
                }
                self._call("POST", "silences", json=wanted)
            for copy in wrong:
                self._call("DELETE", f"silence/{copy.id}")

    def _call(self, method: str, path: str, **request: Any) -> httpx.Response:
        return exchange(
            method,
            f"{self.url.rstrip('/')}/api/v2/{path}",
            timeout=self.timeout_seconds,
            secret=self.token or httpx.URL(self.url).password,
            headers={"Authorization": f"Bearer {self.token}"} if self.token else {},
            **request,
        )
