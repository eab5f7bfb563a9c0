"""Tells a text that is an error from one that only mentions errors.

An error announces itself at the start or the end of a result, or is the whole of a short one. What stands in the
middle of a page, a log or a table is content. Where neither form nor phrase decides, the text model does.
"""

import re
from typing import Any, Literal

from msgspec import Struct

from rca.verdicts.results import programs
from rca.verdicts.results.arguments import values_of, without
from rca.verdicts.results.phrases import anywhere, opening
from rca.verdicts.results.purpose import Purpose
from rca.verdicts.results.statuses import HTTP_REASONS, STATUS_LINE
from rca.verdicts.text_model.features import kind_of, words_of
from rca.verdicts.text_model.model import shipped_model

Sign = Literal["flag", "error_field", "exit_code", "traceback", "diagnostic", "wording", "guess", "contract"]

# The chance of failure that the model must give, with a known phrase or a failed request on its side, and alone.
_CHANCES = 0.3, 0.85
# A tool that returns what others wrote, or what a program printed, can return any sentence.
_CHANCES_FOR_ANY_TEXT = 0.5, 0.93
_PLAINLY_GOOD = 0.1
_EDGE = 600
_LEAD = 140
_SHORT = 320
_LONG = 1200


class ResultError(Struct, gc=False):
    sign: Sign
    message: str
    status: int = 0
    exit_code: int = 0


class Asked(Struct, gc=False):
    """What is known of the call whose result is read."""

    purpose: Purpose
    arguments: Any
    text: str
    """The arguments as they were recorded."""
    upstream_failed: bool = False


_DECORATION = re.compile(
    r"(?:#+ result\n|[\s#*>`❌⚠️🚫⛔✗✘!]|(?:observation|(?:tool )?(?:output|result|response)|stdout|stderr):"
    # A tool may put its name first, as in "[search] Failed to...". A log level does not count.
    r"|\[(?![^\]]*(?:err|fail|fatal|exception|warn|info|debug))[a-z][a-z_ -]{1,30}\] )*",
    re.IGNORECASE,
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_ERROR_OPENING = opening("error_opening")
_NO_ERROR = opening("no_error")
_NONE_FOUND = opening("none_found")
_BOT_CHECK = anywhere("bot_check")
_TECHNICAL = (
    "unknown_tool", "not_permitted", "edit_mismatch", "bad_arguments", "sql_mistake", "own_timeout", "network_timeout",
    "broken_connection", "outage", "rate_limit", "bad_credentials", "broken_runtime", "unreadable_json", "crash",
    "retired", "time_ran_out",
)  # fmt: skip
_ORDINARY = ("missing_setup", "not_found", "wrong_value", "wrong_sum", "did_not_work")
_BREAKDOWN = anywhere(*_TECHNICAL)
_REJECTION = anywhere(*_TECHNICAL, *_ORDINARY)
_REFUSAL = anywhere(*_TECHNICAL, *_ORDINARY, "business_rule")
_CROSSES = ("❌", "🚫", "⛔")
_LOG_OPENINGS = ("ERROR", "FATAL", "panic:", "Exception in thread")
_ABOUT_THE_RUN = re.compile(r"command|execut|timed|sandbox|container|no such|denied|allowed|argument", re.IGNORECASE)
_ERROR_TITLE = rf"((?:error )?[45]\d\d(?:[ :-]+(?:{HTTP_REASONS})[^<\n]{{0,40}})?|{HTTP_REASONS}|access denied)"
_ERROR_PAGE = re.compile(rf"(?:<(?:title|h1)>|^title:)\s*{_ERROR_TITLE}\s*(?:<|$)", re.IGNORECASE | re.MULTILINE)
_TITLE = re.compile(r"(?:<title[^<>]*>|^title:)([^<\n]{1,100})", re.IGNORECASE | re.MULTILINE)
_PAGE_OPENINGS = ("<", "Address:", "Title:", "URL:", "Contents of ")
_ERROR_ELEMENT = re.compile(r"<error>([^<]{1,400}|\s*<code>.{1,900})</error>\s*$", re.IGNORECASE | re.DOTALL)


def error_in_text(text: str, asked: Asked) -> ResultError | None:
    purpose = asked.purpose
    text = without_colours(text).strip()
    edges = text if len(text) <= 2 * _EDGE else f"{text[:_EDGE]}\n{text[-_EDGE:]}"
    decoration = _DECORATION.match(edges)
    lines = edges[decoration.end() if decoration else 0 :].splitlines() or [""]
    first = lines[0]
    if not text or _NO_ERROR.match(first):
        return None
    request = (programs.command_in(asked.arguments) if purpose.runs_code else asked.text)[:_EDGE].lower()
    shows_text = purpose.reads_logs or (programs.only_shows_text(request) if purpose.runs_code else ".log" in request)

    code = programs.exit_code(lines, shows_text or purpose.quotes or (purpose.looks_up and not purpose.runs_code))
    if code is None and purpose.runs_code:
        code = programs.exit_code_in_form(lines)
    if code is not None:
        return ResultError("exit_code", programs.complaint_in(text, request), exit_code=code) if code else None
    if purpose.runs_code and (note := programs.note_of_runner(lines)):
        return ResultError("wording", note)
    announced = _ERROR_OPENING.match(first) or STATUS_LINE.match(first)
    if announced and is_empty_result(text, purpose):
        return None
    if announced and not _is_quotation(announced[0], text, lines, purpose, request, shows_text):
        return ResultError("wording", text)
    if not shows_text and _is_traceback(text, lines, purpose):
        return ResultError("traceback", programs.complaint_in(text, request))
    if _has_diagnostic(lines, purpose, request, shows_text):
        return ResultError("diagnostic", text)
    if first.startswith(_PAGE_OPENINGS) and (said := _refusal_in_page(text)):
        return ResultError("wording", said)
    browses = not shows_text and (purpose.quotes or "://" in request)
    if browses and len(text) <= _EDGE and (check := _BOT_CHECK.search(text)) and check[0].lower() not in request:
        return ResultError("wording", text)
    if edges.endswith(">") and (element := _ERROR_ELEMENT.search(edges)):
        return ResultError("wording", element[1])
    if text.startswith(_CROSSES) and len(lines) == 1 and not (shows_text or purpose.judges or purpose.quotes):
        return ResultError("wording", text)
    is_content = (
        announced
        or (shows_text and (purpose.runs_code or len(lines) > 1))
        or first.startswith(("{", "[", "Usage: ", "usage: "))
    )
    if is_content or programs.LOG_LINE.match(first) or programs.NUMBERED_LINE.match(first):
        return None
    return _by_model(text, first, asked)


def _by_model(text: str, first: str, asked: Asked) -> ResultError | None:
    purpose = asked.purpose
    any_text = purpose.quotes or purpose.runs_code
    # Advice, or a list of what would have worked, can make a complaint any length, but it comes first.
    sentence = first[:_LEAD].partition(". ")[0]
    # A tool that changes things may go on to say how it coped. One that only looks has nothing to add but advice.
    is_advised = purpose.looks_up and sentence != text and _has_phrase(sentence, purpose)
    lead = sentence if len(text) > _LEAD or is_advised else text
    may_guess = len(text) <= _SHORT and text.count("\n") < 3 and not (purpose.judges or purpose.reads_logs)
    excused = asked.upstream_failed and len(text) <= _LONG
    if (any_text and len(text) > _LONG) or not (may_guess or excused or _has_phrase(lead, purpose)):
        return None
    # Most results are plainly good, and are spared the search for the call's own values.
    if failure_chance(lead, purpose) < _PLAINLY_GOOD:
        return None
    said = without(values_of(asked.arguments), lead)
    chance = failure_chance(said, purpose)
    with_phrase, alone = _CHANCES_FOR_ANY_TEXT if any_text else _CHANCES
    if chance < with_phrase or is_empty_result(text, purpose):
        return None
    if _has_phrase(said, purpose):
        return ResultError("wording", text)
    return ResultError("guess", text) if excused or (may_guess and chance >= alone) else None


def _has_phrase(text: str, purpose: Purpose) -> bool:
    """To a tool that checks things "does not exist" is an answer, as "sold out" is to one that looks them up."""
    phrases = _BREAKDOWN if purpose.judges else _REFUSAL if purpose.changes else _REJECTION
    # RE2 takes bytes several times faster than text.
    return phrases.search(text.encode(errors="replace")) is not None


def failure_chance(text: str, purpose: Purpose) -> float:
    return shipped_model().failure_chance(words_of(text), kind_of(purpose))


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text else text


def is_empty_result(message: str, purpose: Purpose) -> bool:
    """Whether an error says only that a search found nothing. An edit that finds no matches was not made."""
    found = _NONE_FOUND.match(message) if len(message) <= _SHORT and not purpose.runs_code else None
    return bool(found and (not purpose.changes or (found[1] or "results").lower() == "results"))


def _refusal_in_page(page: str) -> str:
    """What an error page or a check for robots says. An article may speak of either, but not in its title."""
    if found := _ERROR_PAGE.search(page, 0, _EDGE):
        return found[1]
    title = _TITLE.search(page, 0, 4 * _EDGE)
    check = (title and _BOT_CHECK.match(title[1].strip())) or (len(page) <= _LONG and _BOT_CHECK.search(page))
    return str(check[0]) if check else ""


def _is_quotation(label: str, text: str, lines: list[str], purpose: Purpose, asked: str, shows_text: bool) -> bool:
    """Whether a text that opens like an error is what the call asked for."""
    if (len(text) > 12 or purpose.runs_code) and text.lower() in asked:
        return True
    # A search for an error finds pages that start with it.
    if purpose.quotes and len(text) > _SHORT and label.strip(" :(").lower() in asked:
        return True
    if not shows_text:
        return sum(bool(programs.LOG_LINE.match(line)) for line in lines[:6]) >= 3
    if lines[0].lstrip("[").startswith(_LOG_OPENINGS) or text.lower().startswith(f"stdout:\n{label.lower()}"):
        return True
    if purpose.runs_code and label.lower() == "error:" and not _ABOUT_THE_RUN.search(lines[0]):
        return True
    return len(lines) > 1 and bool(programs.TRACEBACK.search("\n".join(lines)) or programs.LOG_LINE.match(lines[1]))


def _is_traceback(text: str, lines: list[str], purpose: Purpose) -> bool:
    if programs.TRACEBACK.match(lines[0]):
        return True
    if len(lines) == 1 or purpose.quotes:
        return False
    if not purpose.runs_code and (purpose.looks_up or programs.LOG_LINE.match(lines[0])):
        return False
    return programs.ends_in_exception(text, lines, purpose.runs_code)


def _has_diagnostic(lines: list[str], purpose: Purpose, asked: str, shows_text: bool) -> bool:
    if purpose.runs_code and not purpose.reads_logs:
        return programs.has_diagnostic(lines, asked, shows_text)
    first = lines[0]
    quoted = purpose.quotes or shows_text
    if first.startswith(("Usage: ", "usage: ")):
        own = not quoted or asked.startswith(first[7:].partition(" ")[0] or "?")
        return own and len(lines) <= 4 and any(bracket in first for bracket in "<[") and "help" not in asked
    program = programs.PROGRAM.match(first)
    return bool(program and programs.is_diagnostic(first) and (not quoted or programs.was_run(program[1], asked)))
