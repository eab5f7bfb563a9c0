"""Tells a text that is an error from one that only mentions errors.

An error announces itself at the start or the end of a result, or is the whole of a short one. What stands in the
middle of a page, a log or a table is content.
"""

import re
from typing import Literal

from msgspec import Struct

from rca.verdicts.results import grammar, programs, wording
from rca.verdicts.results.purpose import Purpose

Sign = Literal["flag", "error_field", "exit_code", "traceback", "diagnostic", "wording", "contract"]

_EDGE = 600
_SHORT = 320
_ADVICE = 800


class ResultError(Struct, gc=False):
    sign: Sign
    message: str
    status: int = 0
    exit_code: int = 0


_DECORATION = re.compile(
    r"(?:#+ result\n|[\s#*>`❌⚠️🚫⛔✗✘!]|(?:observation|(?:tool )?(?:output|result|response)|stdout|stderr):"
    # A tool may put its name first, as in "[search] Failed to...". A log level does not count.
    r"|\[(?![^\]]*(?:err|fail|fatal|exception|warn|info|debug))[a-z][a-z_ -]{1,30}\] )*",
    re.IGNORECASE,
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_QUOTED = re.compile(r"\"[^\"\n]{12,}\"|“[^”\n]+”|「[^」\n]+」")
_SUSPICIOUS = wording.anywhere(grammar.CUES, *wording.COMPLAINTS)
# Advice, or a list of what would have worked, can make a one-sentence complaint any length.
_ADVICE_AFTER_SENTENCE = re.compile(r"[^\n.]{8,160}+\.\s+(?:Available|Valid|Supported|Did you mean|Please|Use)\b")
_CROSSES = ("❌", "🚫", "⛔")
_LOG_OPENINGS = ("ERROR", "FATAL", "panic:", "Exception in thread")
_ABOUT_A_RECORD = re.compile(r"(?:the )?\w+ \S*\d\S* (?:has )?(?:failed|timed out)", re.IGNORECASE)
_ABOUT_THE_RUN = re.compile(r"command|execut|timed|sandbox|container|no such|denied|allowed|argument", re.IGNORECASE)
_ERROR_TITLE = (
    rf"((?:error )?[45]\d\d(?:[ :-]+(?:{wording.HTTP_REASONS})[^<\n]{{0,40}})?|{wording.HTTP_REASONS}|access denied"
    r"|application error|just a moment\.\.\.)"
)
_ERROR_PAGE = re.compile(rf"(?:<(?:title|h1)>|^title:)\s*{_ERROR_TITLE}\s*(?:<|$)", re.IGNORECASE | re.MULTILINE)
_PAGE_OPENINGS = ("<", "Address:", "Title:", "URL:")
_ERROR_ELEMENT = re.compile(r"<error>([^<]{1,400}|\s*<code>.{1,900})</error>\s*$", re.IGNORECASE | re.DOTALL)


def error_in_text(text: str, purpose: Purpose, arguments: str) -> ResultError | None:
    text = without_colours(text).strip()
    edges = text if len(text) <= 2 * _EDGE else f"{text[:_EDGE]}\n{text[-_EDGE:]}"
    decoration = _DECORATION.match(edges)
    lines = edges[decoration.end() if decoration else 0 :].splitlines() or [""]
    first = lines[0]
    acts = not (purpose.looks_up or purpose.quotes or purpose.runs_code)
    if wording.EMPTY.match(first) or (not acts and wording.NOT_ON_PAGE.match(first)):
        return None
    asked = arguments[:_EDGE].lower()
    shows_text = purpose.reads_logs or (programs.only_shows_text(asked) if purpose.runs_code else ".log" in asked)

    code = programs.exit_code(lines, shows_text or purpose.quotes or (purpose.looks_up and not purpose.runs_code))
    if code is None and purpose.runs_code:
        code = programs.exit_code_in_form(lines)
    if code is not None:
        return ResultError("exit_code", programs.complaint_in(text), exit_code=code) if code else None
    if purpose.runs_code and (note := programs.note_of_runner(lines)):
        return ResultError("wording", note)
    announced = wording.ANNOUNCED.match(first)
    if announced and is_empty_result(text, purpose):
        return None
    if announced and not _is_quotation(announced[0], text, lines, purpose, asked, shows_text):
        return ResultError("wording", text)
    if not shows_text and _is_traceback(text, lines, purpose):
        return ResultError("traceback", programs.complaint_in(text))
    if _has_diagnostic(lines, purpose, asked, shows_text):
        return ResultError("diagnostic", text)
    page = first.startswith(_PAGE_OPENINGS) and _ERROR_PAGE.search(edges[:_EDGE])
    if marked := page or (edges.endswith(">") and _ERROR_ELEMENT.search(edges)):
        return ResultError("wording", marked[1])
    # A tool that acts returns no pages, so a longer text from it can still be an error with advice added.
    short = len(text) <= _ADVICE and len(first) <= _SHORT if acts else len(text) <= _SHORT and len(lines) <= 4
    if not (short or purpose.quotes or purpose.runs_code) and (advised := _ADVICE_AFTER_SENTENCE.match(edges)):
        short, first = True, advised[0].replace("\n", " ")
    suspicious = short and (_SUSPICIOUS.search(first) or wording.REFUSAL.match(first))
    if suspicious and _is_complaint(first, purpose, arguments, shows_text, acts):
        return ResultError("wording", text)
    if text.startswith(_CROSSES) and short and len(lines) == 1 and not (shows_text or purpose.judges or purpose.quotes):
        return ResultError("wording", text)
    return None


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text else text


def is_empty_result(message: str, purpose: Purpose) -> bool:
    """Whether an error says only that a search found nothing. An edit that finds no matches was not made."""
    found = wording.NONE_FOUND.fullmatch(message) if len(message) <= _SHORT and not purpose.runs_code else None
    return bool(found and (purpose.looks_up or (found["things"] or "results").lower() == "results"))


def sounds_like_error(message: str) -> bool:
    """A looser test, for a message that comes with a failing status."""
    head = message[:_SHORT]
    if wording.REASSURANCE.search(head) or wording.EMPTY.match(head):
        return False
    opens = wording.ANNOUNCED.match(head) or wording.REFUSAL.match(head)
    return bool(opens or wording.COMPLAINT.search(head) or wording.BLUNT.search(head))


def _is_quotation(opening: str, text: str, lines: list[str], purpose: Purpose, asked: str, shows_text: bool) -> bool:
    """Whether a text that opens like an error is what the call asked for."""
    if wording.REASSURANCE.search(opening.removeprefix("success")):
        return True
    if (len(text) > 12 or purpose.runs_code) and text.lower() in asked:
        return True
    # A search for an error finds pages that start with it.
    if purpose.quotes and len(text) > _SHORT and opening.strip(" :(").lower() in asked:
        return True
    if not shows_text:
        return sum(bool(programs.LOG_LINE.match(line)) for line in lines[:6]) >= 3
    if lines[0].lstrip("[").startswith(_LOG_OPENINGS) or text.lower().startswith(f"stdout:\n{opening.lower()}"):
        return True
    if purpose.runs_code and opening.lower() == "error:" and not _ABOUT_THE_RUN.search(lines[0]):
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


def _is_complaint(line: str, purpose: Purpose, arguments: str, shows_text: bool, acts: bool) -> bool:
    unquoted = _QUOTED.sub("", line)
    refusal = wording.REFUSAL.match(unquoted)
    edits = purpose.runs_code and '"path"' in arguments
    found = refusal or (wording.COMPLAINT_OF_ACTION if acts or edits else wording.COMPLAINT).search(unquoted)
    built = "" if shows_text else grammar.complaint_in_sentence(unquoted, purpose, arguments)
    if not built and (found is None or (found.start() > 60 and shows_text)):
        return False
    if line.startswith(("{", "[", "(")) or programs.LOG_LINE.match(line) or programs.NUMBERED_LINE.match(line):
        return False
    if shows_text and (programs.PROGRAM.match(line) or line.startswith(_LOG_OPENINGS)):
        return False
    if wording.REASSURANCE.search(unquoted) or (purpose.looks_up and _ABOUT_A_RECORD.match(line)):
        return False
    if found is None or (built and not purpose.quotes):
        return built.lower() not in arguments[: 4 * _EDGE].lower() and not (purpose.quotes and len(line) > 160)
    technical = wording.TECHNICAL_COMPLAINT.search(unquoted)
    if purpose.judges and (not technical or found.start() > 30):
        return False
    if (purpose.quotes or (shows_text and purpose.runs_code)) and not refusal and not technical:
        about_the_call = wording.SOFTWARE_SUBJECT.search(unquoted) or _names_an_argument(unquoted, arguments)
        if not about_the_call or (shows_text and purpose.runs_code) or (found.start() > 60 and "/" not in line):
            return False
    # Words that the call itself supplied are an echo, as from a search for "connection refused".
    return found[0].lower() not in arguments[: 4 * _EDGE].lower()


def _names_an_argument(line: str, arguments: str) -> bool:
    """Whether the line repeats an id, a file name or a quoted value of the call."""
    names = re.findall(r"(?<=['\"`])[^'\"`]{2,}(?=['\"`])|[\w-]+[\d._][\w-]+", line)
    return any(name in arguments for name in names)
