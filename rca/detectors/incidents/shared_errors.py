"""Tells whether one error has broken out in several tools, as when they share a database or a credential."""

import hashlib
import re
from collections import Counter
from datetime import datetime, timedelta
from typing import Any

from rca.detectors.protocol import Window
from rca.model.deployment import Deployment
from rca.storage.measures import RATED
from rca.storage.selection import BY_DEPLOYMENT
from rca.storage.sql import sql

FEWEST_TOOLS = 3
USUAL_SINCE = timedelta(days=1)
LEAST_LIFT = 10
"""An error has broken out in a tool when its share of the calls is this many times what it was."""
LEAST_SHARE = 0.04


def without_tool(template: str, tool: str) -> str:
    """Frameworks put the tool's name in its errors, which would make one error look like many."""
    return re.sub(rf"(?<![\w-]){re.escape(tool)}(?![\w-])", "<tool>", template) if tool else template


def error_key(error: str) -> str:
    """Stands for an error in a fingerprint, which is never masked and so must hold no text from traces."""
    return hashlib.sha256(error.encode()).hexdigest()[:16]


class ErrorSpread:
    """Keep one for a run. It looks at the tools that are not yet incidents too, so that the first waits for none."""

    def __init__(self, window: Window[Any]) -> None:
        self._window = window
        self._shared: set[tuple[str, bool]] = set()
        self._read: set[datetime] = set()

    def is_shared(self, error: str, deployment: Deployment, onset: datetime) -> bool:
        key, minute = (error, deployment.is_production), onset.replace(second=0, microsecond=0)
        if key not in self._shared and minute not in self._read:
            self._read.add(minute)
            self._shared |= {found for found, tools in self._outbreaks(minute).items() if len(tools) >= FEWEST_TOOLS}
        return key in self._shared

    def _outbreaks(self, onset: datetime) -> dict[tuple[str, bool], set[str]]:
        """The tools in which each error has broken out, in production and outside it."""
        query = self._window.since(onset - USUAL_SINCE).only(RATED)
        rows = self._window.engine.rows(
            *query.select(
                "countIf(time < $onset), countIf(time >= $onset)",
                by=[*BY_DEPLOYMENT, "tool", sql("if(failed, error_template, '')")],
                onset=onset,
            )
        )
        calls_before: Counter[tuple[str, ...]] = Counter()
        calls_since: Counter[tuple[str, ...]] = Counter()
        for row in rows:
            calls_before[tuple(row[:3])] += row[4]
            calls_since[tuple(row[:3])] += row[5]
        outbreaks: dict[tuple[str, bool], set[str]] = {}
        for service, environment, tool, template, before, since in rows:
            place = service, environment, tool
            usual = before / max(calls_before[place], 1)
            if template and since and since / calls_since[place] >= max(LEAST_SHARE, min(LEAST_LIFT * usual, 1)):
                key = without_tool(template, tool), Deployment(service, environment).is_production
                outbreaks.setdefault(key, set()).add(tool)
        return outbreaks
