"""What a call is for. The same text can be one tool's answer and another's error."""

import re
from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace


class Purpose(Struct, frozen=True, gc=False):
    runs_code: bool
    """The model wrote what ran. Only this bears on blame; the rest comes from the name, and bears on the outcome."""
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
    "sql sqlite mysql psql sandbox calculator calculate pytest javascript js code script"
)
_CODE_WORDS = word_set("code script command cmd sql python bash shell js javascript")
_RUNNING = word_set("run execute executor execution evaluate local remote tool query cell ast db mcp ide")
_CODE_PARAMETERS = word_set("command commands cmd script sql sql_query statement source_code expression")
_MAYBE_CODE_PARAMETERS = word_set("code function query q input action source expr program chars")
_CODE = re.compile(r"(?i)\s*(?:select|insert into|delete from|with recursive|(?:create|alter|drop) (?:table|or)) ")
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


def purpose_of(tool: str, arguments: Any) -> Purpose:
    purpose, may_run = _by_name(tool)
    if purpose.runs_code:
        return purpose
    # A tool that takes one text may be given it bare.
    for name, value in arguments.items() if isinstance(arguments, dict) else (("query", arguments),):
        if name in _CODE_PARAMETERS or (name in _MAYBE_CODE_PARAMETERS and _is_code(name, value, may_run)):
            return replace(purpose, runs_code=True, changes=False)
    return purpose


def _is_code(name: str, value: object, may_run: bool) -> bool:
    if not isinstance(value, str):
        return False
    # A discount code or a country code is a `code` too.
    if name in ("code", "function"):
        return "(" in value or "\n" in value
    return may_run or bool(_CODE.match(value))


@lru_cache(maxsize=4096)
def _by_name(tool: str) -> tuple[Purpose, bool]:
    """The name settles that code is run only if it says just that, as `run_python` does and `calculate_tax` not."""
    name = re.split(r"/|__", tool[-200:].rstrip("_"))[-1]
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])", name)}
    looks_up, reads_logs = bool(words & _LOOKUPS), bool(words & _LOGS)
    runners = words & _RUNNERS
    says_so = bool(words & {"stdin", "repl", "interpreter"} or (words & {"run", "execute"} and words & _CODE_WORDS))
    runs = says_so or (bool(runners) and words <= _RUNNERS | _RUNNING)
    changes = bool(words & _CHANGES) and not looks_up
    quotes = reads_logs or bool(words & _QUOTERS and not changes)
    purpose = Purpose(runs, looks_up or reads_logs, quotes, reads_logs, bool(words & _JUDGES), changes and not runs)
    return purpose, bool(runners - {"code", "script", "calculate"}) and not quotes
