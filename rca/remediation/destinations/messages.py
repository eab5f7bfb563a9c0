"""Slack, Feishu, e-mail and whatever else Apprise can reach."""

import logging
import re
from typing import Any

from rca.remediation.destinations.base import Destination, Notice, Receipt, Refused, TryLater
from rca.remediation.destinations.text import headline, inert, shorten

# Slack has the tightest limits: 150 characters in a header and 3,000 in a section.
TITLE_LIMIT = 150
BODY_LIMIT = 2_500

# Apprise logs addresses and payloads, urllib3 logs its requests' paths, and those hold the secrets.
logging.getLogger("apprise").disabled = True
logging.getLogger("urllib3.connectionpool").disabled = True


class Messages(Destination, tag="apprise", kw_only=True):
    url: str

    def __post_init__(self) -> None:
        # Only the form is checked here: loading Apprise's plug-ins would slow the start.
        if not re.match(r"\w+://.", self.url):
            raise ValueError("`url` must be an Apprise address, such as slack://, feishu:// or mailtos://")

    def create(self, notice: Notice) -> Receipt:
        import apprise

        service: Any = apprise.Apprise.instantiate(self.url)
        if service is None:
            raise Refused(
                "Apprise does not understand the destination's url; see docs/reference/workflows.md for its forms"
            )
        service.socket_connect_timeout = service.socket_read_timeout = self.timeout_seconds
        sender = apprise.Apprise(service)
        sent = sender.notify(
            title=headline(f"{notice.event.capitalize()}: {notice.title}", TITLE_LIMIT),
            body=f"{shorten(inert(notice.body), BODY_LIMIT)}\n\n{notice.link}",
            body_format=apprise.NotifyFormat.TEXT,
            notify_type=apprise.NotifyType.SUCCESS if notice.event == "resolved" else apprise.NotifyType.WARNING,
        )
        if not sent:
            raise TryLater(f"{service.service_name} did not take the message; check the destination's url")
        return Receipt()
