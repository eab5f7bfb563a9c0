"""Alerts in PagerDuty, through the Events API v2."""

from typing import Any, ClassVar, Literal

from rca.remediation.destinations.base import Destination, HttpUrl, Notice, Receipt, Token
from rca.remediation.destinations.http import exchange
from rca.remediation.destinations.text import headline, inert, shorten

SUMMARY_LIMIT = 1024
FIELD_LIMIT = 255
# A whole event may be 512 kB.
DETAILS_LIMIT = 20_000
_CHANGE_FIELDS = ("summary", "source", "custom_details")


class PagerDuty(Destination, tag="pagerduty", kw_only=True):
    routing_key: Token
    url: HttpUrl = "https://events.pagerduty.com"
    severity: Literal["critical", "error", "warning", "info"] | None = None

    PAGES: ClassVar[bool] = True

    def create(self, notice: Notice) -> Receipt:
        """Each event can be repeated safely, since PagerDuty keeps one open alert for a `dedup_key`."""
        if notice.event == "digest":
            # A change event shows on the service's timeline and calls nobody.
            payload = {name: value for name, value in self._payload(notice).items() if name in _CHANGE_FIELDS}
            self._post("change/enqueue", payload=payload, links=[{"href": notice.link}])
        elif notice.event == "resolved":
            self._send("resolve", notice)
        elif notice.event != "acknowledged":
            self._send("trigger", notice, payload=self._payload(notice), client="toolrca", client_url=notice.link)
        # Somebody may have taken the finding on before its beginning got here.
        if notice.state == "acknowledged":
            self._send("acknowledge", notice)
        return Receipt()

    def _payload(self, notice: Notice) -> dict[str, Any]:
        labels = {name: headline(value, FIELD_LIMIT) for name, value in notice.labels.items()}
        return {
            "summary": headline(notice.title, SUMMARY_LIMIT),
            "source": labels.get("service", "toolrca"),
            "severity": self.severity or labels.get("severity", "error"),
            "component": headline(notice.subject, FIELD_LIMIT),
            "class": notice.detector,
            "custom_details": labels | {"details": shorten(inert(notice.body), DETAILS_LIMIT)},
        }

    def _send(self, action: str, notice: Notice, **more: Any) -> None:
        self._post("enqueue", event_action=action, dedup_key=notice.marker, **more)

    def _post(self, path: str, **fields: Any) -> None:
        event = {"routing_key": self.routing_key, **fields}
        address = f"{self.url.rstrip('/').removesuffix('/v2/enqueue')}/v2/{path}"
        exchange("POST", address, timeout=self.timeout_seconds, secret=self.routing_key, json=event)
