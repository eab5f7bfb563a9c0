"""How the pages write words, numbers and times, in one language and time zone."""

import re
from contextlib import suppress
from datetime import datetime, tzinfo
from typing import Any

from markupsafe import Markup, escape

from rca.analysis.sentence import percentage
from rca.analysis.translation import catalogue, template, translate_stored
from rca.model.time import time_of

LABELS = {
    "llm": "Model",
    "tool": "Tool",
    "ok": "OK",
    "single_user": "One user",
    "segment": "A segment",
    "global": "Everyone",
    "wont_fix": "Won't fix",
    "schema_update_suggestion": "Schema update",
    "service.name": "Service",
    "deployment.environment.name": "Environment",
    "gen_ai.request.model": "Model name",
    "user.segment": "User segment",
    "cloud.region": "Region",
    "service.version": "Service version",
    "rca.intent": "Intent",
    "rca.prompt.version": "Prompt version",
    "rca.tool.version": "Tool version",
    "rca.variant": "Experiment arm",
    "user.id": "User",
    "q": "Text",
    "as_of": "Stored by",
    "slower_than_ms": "Slower than (ms)",
    "http": "HTTP",
    "p50": "p50",
    "p95": "p95",
    "p99": "p99",
}
"""The names that do not read well with their underscores made spaces."""

# The times that we write into stored text, which are always in UTC.
_STORED_TIME = re.compile(r"\b(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)(?:\.\d+)?(?:Z|\+00:00| UTC)")


def english_label(name: str) -> str:
    return LABELS.get(name) or (name if "." in name else name.replace("_", " ").capitalize())


class Wording:
    def __init__(self, language: str, zone: tzinfo) -> None:
        self.language = language
        self.zone = zone
        self._texts = catalogue(language)

    def translate(self, english: str, /, **values: Any) -> Markup:
        """Translate a text and fill in its values, which are escaped unless they are markup already."""
        return escape(template(self.language, english, values)).format(**values)

    def counted(self, count: int, noun: str) -> str:
        plural = f"{{count}} {noun}s"
        return self._texts.get(plural, f"{{count}} {noun}" if count == 1 else plural).format(count=number(count))

    def label(self, name: str | None) -> str:
        english = english_label(name or "unattributed")
        return self._texts.get(english, english)

    def stored(self, text: str) -> str:
        return translate_stored(self.language, text)

    def dated(self, text: str) -> str:
        """A stored text with its times in the reader's zone. They keep their seconds, since pages round some times."""

        def local(match: re.Match[str]) -> str:
            with suppress(ValueError, OverflowError):
                return self.moment(f"{match[1]}Z")
            return match[0]

        return _STORED_TIME.sub(local, text)

    def ticket_text(self, body: str) -> str:
        """A ticket's lines are sentences, items of a list, or labels with their values."""
        lines = []
        for line in body.split("\n"):
            label, colon, value = line.partition(":")
            if line.startswith("- "):
                lines.append(f"- {self.stored(line[2:])}")
            elif colon and label in self._texts:
                lines.append(f"{self._texts[label]}: {self.stored(value.lstrip())}")
            else:
                lines.append(self.stored(line))
        return "\n".join(lines)

    def moment(self, time: datetime | int | str | None, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
        if time is None:
            return "–"
        if isinstance(time, int):
            time = time_of(time)
        elif isinstance(time, str):
            time = datetime.fromisoformat(time)
        return time.astimezone(self.zone).strftime(pattern)

    def minute(self, time: datetime | int | str | None) -> str:
        return self.moment(time, "%Y-%m-%d %H:%M")


def number(value: float | None) -> str:
    return "–" if value is None else f"{value:,.0f}"


def percent(share: float | None) -> str:
    return "–" if share is None else percentage(share)


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.01 else "< $0.01"


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return "–"
    if milliseconds < 999.5:
        return f"{milliseconds:.1f} ms" if 0 < milliseconds < 9.95 else f"{milliseconds:.0f} ms"
    if milliseconds < 120_000:
        return f"{milliseconds / 1000:.1f} s"
    return f"{milliseconds / 60_000:.0f} min" if milliseconds < 7_200_000 else f"{milliseconds / 3_600_000:,.1f} h"
