"""A webhook signed as Standard Webhooks describes."""

from datetime import UTC, datetime
from typing import Annotated

import msgspec
from msgspec import Meta

from rca.remediation.destinations.base import Destination, Gone, HttpUrl, Missing, Notice, Receipt, Refused, TryLater
from rca.remediation.destinations.http import exchange
from rca.remediation.destinations.text import printable, shorten

# With three bytes a character, these keep the payload under the 20 kB that the standard advises.
BODY_LIMIT = 4_000
LINE_LIMIT = 600
NAME_LIMIT = 256


class Webhook(Destination, tag="webhook", kw_only=True):
    url: HttpUrl
    secret: Annotated[str, Meta(pattern=r"^(whsec_)?([A-Za-z0-9+/]{4}){4,}([A-Za-z0-9+/]{2,3}=*)?$")]

    def create(self, notice: Notice) -> Receipt:
        import standardwebhooks

        now = datetime.now(UTC)
        data = {
            "id": notice.finding_id,
            "episode": notice.episode,
            "detector": notice.detector,
            "state": notice.state,
            "severity": notice.severity,
            "service": notice.service and shorten(printable(notice.service), NAME_LIMIT),
            "environment": notice.environment and shorten(printable(notice.environment), NAME_LIMIT),
            "link": notice.link,
            "subject": shorten(printable(notice.subject), LINE_LIMIT),
            "title": shorten(printable(notice.title), LINE_LIMIT),
            "summary": shorten(printable(notice.summary), LINE_LIMIT),
            "body": shorten(printable(notice.body), BODY_LIMIT),
        }
        kind = "digest.weekly" if notice.event == "digest" else f"finding.{notice.event}"
        payload = msgspec.json.encode({"type": kind, "timestamp": now, "data": data})
        headers = {
            "content-type": "application/json",
            "webhook-id": notice.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": standardwebhooks.Webhook(self.secret).sign(notice.id, now, payload.decode()),
        }
        try:
            exchange("POST", self.url, timeout=self.timeout_seconds, secret=None, content=payload, headers=headers)
        except TryLater as failure:
            # With these the receiver itself says that it failed. After a gateway's 502 or 504, nobody knows.
            failure.may_have_arrived &= failure.status not in (500, 503)
            raise
        except Refused as refusal:
            if isinstance(refusal, Missing) and refusal.status == 410:
                raise Gone("HTTP 410") from None
            # The standard counts everything but 2xx as a failure to retry.
            raise TryLater(str(refusal)) from None
        return Receipt()
