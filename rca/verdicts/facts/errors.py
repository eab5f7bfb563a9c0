"""The facts about a call's error and its upstream requests."""

import re
from functools import lru_cache
from itertools import islice
from typing import Any

from rca.model.calls import Call, Error, UpstreamRequest
from rca.model.spans import CUT
from rca.verdicts.facts.record import Facts
from rca.verdicts.facts.templates import VALUE, code_names, template_of
from rca.verdicts.results.arguments import MAX_VALUES, values_of, without
from rca.verdicts.results.phrases import anywhere
from rca.verdicts.results.programs import command_in, complaint_in, reason_in
from rca.verdicts.results.statuses import status_in
from rca.verdicts.results.text import ResultError, without_colours
from rca.verdicts.text_model.features import words_of
from rca.verdicts.text_model.model import Guess, shipped_model

MAX_MESSAGE = 1000
_MAX_READ = 20_000
_LONG_VALUE = 120

# Frameworks raise these around whatever really happened.
_WRAPPER_TYPE = re.compile(
    r"(?i)(?:tool_?(?:retry|execution|call)?_?(?:error|exception)|exception|error|error_result|_other|-?\d+)$"
)
_EXCEPTION_LINE = re.compile(
    r"^[ |]*(?:Caused by: |Error: )?((?:\w+\.)*[A-Z]\w*(?:Error|Exception|Timeout|Interrupt|Expired))(?:[:(] ?(.*)|$)",
    re.MULTILINE,
)
_PYTHON_FRAMES = re.compile(r"Traceback \(most recent call last\):?\n+(?:[ \t].*\n|\n)*")
_NOISE = re.compile(
    r"^[ \t]+at \S.*$|^[ \t]+File \".*(?:\n {4}.*)*|^[ \t]*For (?:more|further) information.*$"
    r"|^(?:During handling of the above|The above exception was).*$|, input_value=.*$"
    # A tag around the message hides where it starts and ends.
    r"|\A<\w*error>|</\w*error>\s*\Z"
    # Advice that frameworks add to every error, and the tool's description, whose words would mislead the rules.
    r"|^ ?Please fix your mistakes\.$|^You provided an incorrect input to the tool\.$"
    r"|^ ?(?:As a reminder, this tool's description|Tool .{1,80} accepts these inputs)(?s:.*)",
    re.MULTILINE,
)
# The tool's name would mislead the rules too, as in `get_quota`.
_WRAPPER_OPENING = re.compile(r"^(?:Error: )?(?:Error (?:executing|calling) tool '?[\w./-]+'?: )+(?=\S)", re.MULTILINE)
_CODE_WORD = re.compile(r"\b(?![A-Z]+_ERROR\b)[A-Z]+(?:_[A-Z]+)+\b|^(?![a-z]+_error$)[a-z]+(?:_[a-z]+)+$")
_DEMANDS = "must|should|cannot|needs|requires|expects|has to|parameter|argument"
_URL = re.compile(r"\bhttps?://[^\s'\"<>]*[^\s'\"<>:,.)]")
# A path such as `src/timeout.py` would mislead the rules, so all but its extension is replaced.
_PATH = re.compile(r"(?<![\w.~@/\\-])[\w.~@/\\-]*[/\\][\w.-]+(?=\.[a-z]{1,5}\b)", re.ASCII)
_NO_DETAILS = anywhere("no_details", "one_word")


def note_error(facts: Facts, call: Call, returned: ResultError | None, arguments: Any) -> None:
    """Fill the error facts of a call that has a flagged error, an error in its result, or both."""
    errors = list(reversed(call.errors))
    if returned is not None:
        errors.append(Error(message=returned.message))
        facts.exit_code = returned.exit_code
    elif not any(error.message for error in errors) and call.result:
        errors.append(Error(message=call.result))
    if call.feedback and returned is None:
        errors.append(Error(message=call.feedback))

    values = values_of(arguments)
    # An error may repeat the model's whole program, which must go before the rest is read.
    long_values, values = [v for v in values if len(v) > _LONG_VALUE], [v for v in values if len(v) <= _LONG_VALUE]
    said = [_shortened(error.message, long_values) for error in errors]
    if facts.exit_code or (facts.runs_code and any(text.startswith("Exit code") for text in said)):
        command, silence = command_in(arguments), f"Exit code {facts.exit_code}" if facts.exit_code else ""
        said = [text and (complaint_in(text, command) or silence) for text in said]
    read = [_read(error.type, text, error.stacktrace[-_MAX_READ:]) for error, text in zip(errors, said, strict=True)]
    types = list(dict.fromkeys(name for _, names, _ in read for name in names))
    message = next((message for message, _, _ in read if message), "")
    text = "\n".join(dict.fromkeys(line for _, _, lines in read for line in lines))[: 3 * MAX_MESSAGE]
    unquoted = without(values, text)

    facts.errored = True
    facts.error_sign = "flag" if call.errors or returned is None else returned.sign
    facts.error_type = next((name for name in types if not _WRAPPER_TYPE.match(name.rpartition(".")[2])), "") or (
        types[0] if types else ""
    )
    facts.error_types = " ".join(types)
    facts.error_message = message if len(message) <= MAX_MESSAGE else message[:MAX_MESSAGE] + CUT
    facts.error_quotes_argument = VALUE in unquoted
    facts.error_text = _with_codes_spelled(_without_addresses(_WRAPPER_OPENING.sub("Error: ", unquoted)))
    facts.error_names_parameter = _names_parameter(arguments, facts.error_text[:MAX_MESSAGE])
    facts.error_status = (returned.status if returned else 0) or status_in(text, types)
    # The names in code that the model wrote change from call to call, as its values do.
    kept = frozenset() if facts.runs_code else code_names(facts.error_type, facts.error_message, values)
    if facts.runs_code or facts.exit_code:
        reason = reason_in(without(values, message, plain_words=True), arguments)[:MAX_MESSAGE]
    else:
        reason = without(values, facts.error_message, plain_words=True)
    facts.error_template = template_of(facts.error_type, reason, kept)
    if guess := _guess(facts.error_text, facts.runs_code, facts.exit_code):
        facts.guessed_layer, facts.guessed_fault_type = guess.layer, guess.fault_type
        facts.guess_confidence, facts.guess_words = guess.confidence, guess.words


@lru_cache(maxsize=512)
def _guess(text: str, runs_code: bool, exit_code: int) -> Guess | None:
    return None if _NO_DETAILS.search(text) else shipped_model().cause(words_of(text), runs_code, exit_code)


def _names_parameter(arguments: Any, text: str) -> bool:
    """Whether the error names a parameter. A plain word must be quoted or used as a name, as in "query must"."""
    for name in islice(arguments, MAX_VALUES) if isinstance(arguments, dict) else ():
        if not isinstance(name, str) or len(name) < 2 or name.lower() not in text.lower():
            continue
        word = re.escape(name)
        if name.isalpha() and name.islower():
            word = rf"(?<=['\"`]){word}(?=['\"`])|(?:parameter|argument|field) {word}|{word}(?: (?:{_DEMANDS})|=)"
        if re.search(rf"(?i)(?<![\w/.])(?:{word})(?!\w)", text):
            return True
    return False


def _without_addresses(text: str) -> str:
    return _PATH.sub("<path>", _URL.sub("<url>", text)) if "/" in text or "\\" in text else text


def _with_codes_spelled(text: str) -> str:
    """Add `OUT_OF_STOCK` as "out of stock", so that the rules for sentences read codes too."""
    codes = dict.fromkeys(_CODE_WORD.findall(text)[:5]) if "_" in text else ()
    return "\n".join((text, *(code.replace("_", " ").lower() for code in codes)))


def _shortened(text: str, long_values: list[str]) -> str:
    if len(text) > _MAX_READ:
        text = f"{text[: _MAX_READ // 2]}\n{text[-_MAX_READ // 2 :]}"
    text = without_colours(text)
    for value in long_values:
        text = text.replace(value, VALUE)
    return text


@lru_cache(maxsize=512)
def _read(error_type: str, message: str, stacktrace: str) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
    """An error's message without stack frames, the exception types that it names, and the lines for rules to read."""
    said = _NOISE.sub("", _PYTHON_FRAMES.sub("\n", message))
    said = "\n".join(line.rstrip() for line in said.splitlines() if line.strip()).strip()
    raised = [*_EXCEPTION_LINE.finditer(said), *_EXCEPTION_LINE.finditer(stacktrace)]
    types = tuple(filter(None, (error_type[:200], *(found[1] for found in raised[:10]))))
    body = said if len(said) <= 2 * MAX_MESSAGE else f"{said[:MAX_MESSAGE]}\n{said[-MAX_MESSAGE:]}"
    lines = (body, *(found[0].strip()[:MAX_MESSAGE] for found in raised[:10] if found[0] not in body), error_type[:200])
    return said, types, tuple(filter(None, lines))


def note_upstream(facts: Facts, requests: tuple[UpstreamRequest, ...]) -> None:
    """Describe the request that best explains the call: the latest failure that no retry made good, else the last."""
    chosen, state = requests[-1], "answered"
    answered: set[tuple[str, str]] = set()
    for request in reversed(requests):
        if request.status_code < 400 and request.error is None:
            answered.add((request.host, request.target))
        elif (request.host, request.target) not in answered:
            moved_on = any(later.start_ns >= request.end_ns for later in requests[-1:] if later is not request)
            # A 404 that the tool went on from was a probe, such as a cache miss.
            if not (moved_on and request.status_code == 404):
                chosen, state = request, "bypassed" if moved_on else "failed"
                break
    facts.upstream_state = state
    facts.upstream_host = chosen.host
    facts.upstream_status = chosen.status_code
    if chosen.error is not None:
        facts.upstream_error = ": ".join(filter(None, (chosen.error.type, chosen.error.message)))[:MAX_MESSAGE]
