"""Slack, Feishu, e-mail and whatever else Apprise can reach."""

import logging
import re
import sys
from typing import Any
from urllib.parse import unquote

from rca.masking import mask_credentials
from rca.remediation.destinations.base import Destination, Notice, Receipt, Refused, TryLater
from rca.remediation.destinations.text import headline, inert, printable, shorten

# Slack has the tightest limits: 150 characters in a header and 3,000 in a section.
TITLE_LIMIT = 150
BODY_LIMIT = 2_500
CAUSE_LIMIT = 200

# Apprise logs addresses and payloads, urllib3 logs its requests' paths, and those hold the secrets.
logging.getLogger("apprise").disabled = True
logging.getLogger("urllib3.connectionpool").disabled = True


class _Complaints(logging.Handler):
    """Apprise says only whether a message was sent. Why it was not is in its warnings, which this collects."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.texts: list[str] = []
        self.unanswered = False

    def emit(self, record: logging.LogRecord) -> None:
        self.texts.append(record.getMessage())
        # A plug-in warns while it handles the error, which is therefore still at hand.
        error = sys.exc_info()[1]
        while error is not None:
            self.unanswered |= isinstance(error, TimeoutError | ConnectionResetError)
            error = error.__context__

    def quoted(self, url: str) -> str:
        """Any part of the address after its scheme may be a secret."""
        text, parts = " ".join(self.texts), re.split(r"[/:@?&=,#]", url.partition("://")[2])
        for part in sorted({*parts, *map(unquote, parts)} - {""}, key=len, reverse=True):
            text = re.sub(re.escape(part) if len(part) > 3 else rf"\b{re.escape(part)}\b", "…", text)
        return shorten(printable(mask_credentials(text)), CAUSE_LIMIT)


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
        service.logger, complaints = logging.Logger(__name__), _Complaints()
        service.logger.addHandler(complaints)
        sender = apprise.Apprise(service)
        tones = {"resolved": apprise.NotifyType.SUCCESS, "digest": apprise.NotifyType.INFO}
        sent = sender.notify(
            title=chat_title(notice),
            body=chat_body(notice),
            body_format=apprise.NotifyFormat.TEXT,
            notify_type=tones.get(notice.event, apprise.NotifyType.WARNING),
        )
        if not sent:
            cause = "no answer" if complaints.unanswered else complaints.quoted(self.url) or "check its url"
            message = f"{service.service_name} did not take the message: {cause}"
            raise TryLater(message, may_have_arrived=complaints.unanswered)
        return Receipt()


def chat_title(notice: Notice) -> str:
    return headline(f"{notice.event.capitalize()}: {notice.title}", TITLE_LIMIT)


def chat_body(notice: Notice) -> str:
    return f"{shorten(inert(notice.body), BODY_LIMIT)}\n\n{notice.link}"
