"""What a tool is for, as far as its name says. The same text can be one tool's answer and another's error."""

import re
from functools import lru_cache

from msgspec import Struct


class Purpose(Struct, frozen=True, gc=False):
    runs_code: bool
    looks_up: bool
    """It reports on other things, whose failures are not its own."""
    quotes: bool
    """It returns text that others wrote: logs, files, pages, search hits."""
    reads_logs: bool
    judges: bool
    """It answers whether something exists or is valid, and "no" is an answer."""
    changes: bool
    """It is called for its effect, so its result only says whether it succeeded."""


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_RUNNERS = word_set(
    "bash sh zsh shell terminal powershell cmd command python python3 ipython jupyter repl interpreter exec eval "
    "sql sqlite mysql psql sandbox calculator calculate pytest javascript js stdin"
)
_LOOKUPS = word_set("get list describe status check lookup show view inspect find search read fetch query poll track")
_LOGS = word_set("log logs logging tail grep events errors exceptions stacktrace alerts incidents sentry")
_JUDGES = word_set("exists exist validate validator verify classify diagnose review can is has")
_QUOTERS = word_set(
    "search read cat browse visit page scrape translate summarize summarise answer ask docs wiki wikipedia "
    "retrieve retriever transcribe ocr email emails message messages comment comments ticket issue news"
)
_CHANGES = word_set(
    "send create add update delete remove cancel edit write book post set close move copy rename insert append replace "
    "save upload export submit apply assign transfer pay refund reserve reschedule modify exchange place buy sell "
    "register enable disable merge push deploy install start stop restart kill click fill press select drag switch "
    "publish invite approve reject withdraw deposit attach patch put mkdir login checkout"
)


@lru_cache(maxsize=4096)
def purpose_of(tool: str) -> Purpose:
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])", tool.rpartition("/")[2][:200])}
    looks_up, reads_logs = bool(words & _LOOKUPS), bool(words & _LOGS)
    runs = bool(words & _RUNNERS and not words & {"kill", "close"}) or (
        bool(words & {"code", "script"}) and bool(words & {"run", "execute", "executor", "execution", "evaluate"})
    )
    changes = bool(words & _CHANGES) and not looks_up
    quotes = reads_logs or bool(words & _QUOTERS and not changes)
    return Purpose(runs, looks_up or reads_logs, quotes, reads_logs, bool(words & _JUDGES), changes and not runs)
