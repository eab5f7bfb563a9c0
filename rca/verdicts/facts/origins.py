"""Who first gave the value that a call could not find: the user, the system prompt or an earlier result."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from rca.model.calls import Message, MessageCall
from rca.model.text import json_object
from rca.verdicts.facts.record import Facts
from rca.verdicts.results.phrases import anywhere

_MOST_VALUES = 40
_LONGEST_VALUE = 300
# These bound the work for one failure, however long its trace.
_NEAR_CALLS = 50
_OPENING_MESSAGES, _LATEST_MESSAGES = 10, 500

_MISSING = anywhere("not_found", "not_known")
# The model is there to put the user's words into the form that the tool takes.
_ABOUT_FORM = anywhere("about_form")
_IDENTIFYING_NAME = re.compile(r"(?i:(?:^|_)(?:id|ids|uuid|number|no|code|key|sku|ref)$)|[a-z]I[dD]s?$")
_NAMING_NAME = re.compile(r"path|file|dir|folder|url|uri|name|email|repo|table|city|symbol|ticker", re.IGNORECASE)
_CODE_LIKE = re.compile(r"[\d_/\\@]|\w\.\w|^[A-Z-]{3,}$")
_COMMAND_WORD = re.compile(r"[^\s'\"`;|&<>=]+")
_PATH = re.compile(r"/|\.[A-Za-z]\w{0,4}$")
_AS_EXAMPLE = re.compile(
    r"(?i)(?:e\.g\.|example|instance|such as|looks? like|format|例如|比如|如[:： ])[^.\n。]{0,30}$"
)
# Agents that call tools through plain text feed the results back as the user's messages.
_OBSERVATION = re.compile(r"(?i)\s*(?:observation|<tool_res|tool (?:result|output)|execution result|exitcode)")
_EMPTY_RESULTS = (None, "", "[]", "{}", "null")


def note_origins(rows: list[Facts], read_messages: Callable[[], list[Message]]) -> None:
    history = None
    for facts in rows:
        if not (facts.errored and (values := _missing_values(facts))):
            continue
        near = rows[max(facts.position - _NEAR_CALLS, 0) : facts.position + _NEAR_CALLS]
        history = history or _History(read_messages)
        said = history.before(facts)
        if not any(message.role == "user" for message in said):
            said += _as_messages(near, facts)
        origins = [_origin(name, value, said) for name, value in values]
        # If the model made up any one of the values, that may be the one that is missing.
        if None in origins:
            continue
        found = [(origin, value) for origin, (_, value) in zip(origins, values, strict=True) if origin]
        origin, value = max(found, key=lambda pair: pair[0].role == "tool")
        if origin.role == "tool":
            facts.given_by = "result"
            facts.giving_call = " ".join(filter(None, (origin.tool, origin.call_id and f"({origin.call_id})")))
        elif any(_used_well(other, facts, value) for other in near):
            continue
        else:
            facts.given_by = "user" if origin.role == "user" else "prompt"
        facts.missing_value = value


def _missing_values(facts: Facts) -> list[tuple[str, str]]:
    """The arguments, by name, of which the error says that one does not exist."""
    message = facts.error_message
    is_missing = {facts.error_status, facts.upstream_status} & {404, 410} or _MISSING.search(facts.error_text)
    if not is_missing or facts.arguments_state in ("invalid", "malformed") or _ABOUT_FORM.search(facts.error_text):
        return []
    values = list(islice(_values("", json_object(facts.arguments) or facts.arguments), _MOST_VALUES))
    if facts.runs_code:
        return _missing_paths(" ".join(value[: 10 * _LONGEST_VALUE] for _, value in values), message)
    values = [(name, value) for name, value in values if len(value) <= _LONGEST_VALUE]
    quoted = [(name, value, found) for name, value in values if (found := _mention(value, message))]
    if quoted:
        # In "No column total in sales.csv", the file is where the tool looked.
        return [(name, value) for name, value, found in quoted if not _is_place(message[: found.start()])]
    if len(values) == 1:
        return values
    keys = [(name, value) for name, value in values if _IDENTIFYING_NAME.search(name) or _NAMING_NAME.search(name)]
    named = [(name, value) for name, value in values if _noun(name) and _noun(name) in message.lower()]
    return named or keys


def _missing_paths(code: str, message: str) -> list[tuple[str, str]]:
    words = dict.fromkeys(_COMMAND_WORD.findall(code))
    lines = "\n".join(filter(_MISSING.search, message.splitlines()))
    paths = [word for word in words if _PATH.search(word) and re.search(rf"{re.escape(word)}['\":]", lines)]
    # A relative path means another file once the model has changed folder.
    return [] if "cd" in words and not all(path[0] in "/~" for path in paths) else [("path", path) for path in paths]


def _is_place(before: str) -> bool:
    return bool(re.search(r"(?i)\b(?:in|within|under|from) (?:the )?(?:\w+:? )?\W?$", before[-40:]))


def _noun(name: str) -> str:
    """`order` for `order_id` or `orderId`."""
    return re.split(r"[_\W]|(?<=[a-z])(?=[A-Z])", name)[0].lower() if len(name) > 2 else ""


def _values(name: str, value: Any, depth: int = 0) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else ((name, item) for item in value)
        for key, item in islice(items, _MOST_VALUES if depth < 4 else 0):
            yield from _values(key, item, depth + 1)
    elif isinstance(value, str | int) and not isinstance(value, bool) and str(value).strip():
        yield name, str(value)


def _mention(value: str, text: str) -> re.Match[str] | None:
    """The value as a whole, and not as part of a longer word, id, number or path."""
    is_word = not _CODE_LIKE.search(value)
    if (value.lower() not in text.lower()) if is_word else (value not in text):
        return None
    # The sign is part of `#W123`, but only punctuation in `#123`.
    opening = r"(?<![\w@/\\])" if value.isdigit() else r"(?<![\w@#/\\])"
    whole = rf"{opening}(?<!\w[.-])(?<!\d[,:]){re.escape(value)}(?![\w@/\\]|[.-]\w|[,:]\d{{2}})"
    return re.search(whole, text, re.ASCII | (re.IGNORECASE if is_word else 0))


def _origin(name: str, value: str, said: Sequence[Message]) -> Message | None:
    """The first message with the value, unless that is the model's own. A later one only repeats it."""
    for index, message in enumerate(said):
        if message.role == "assistant":
            texts = (message.text, *(call.arguments or "" for call in message.tool_calls))
            if any(_is_meant(name, value, text, "assistant") for text in texts):
                return None
        elif _is_meant(name, value, message.text, message.role):
            if message.role == "user" and (_OBSERVATION.match(message.text) or _is_replaced(value, said[index + 1 :])):
                return None
            return message
    return None


def _is_meant(name: str, value: str, text: str, role: str) -> bool:
    """Whether the text gives the value as such a parameter, and does not just happen to hold it."""
    if (found := _mention(value, text)) is None:
        return False
    before = text[max(found.start() - 60, 0) : found.start()]
    if role == "system" and _AS_EXAMPLE.search(before):
        return False
    if value.isdigit() and len(value) < 5:
        # "Order 18" gives an order, and "18 eggs" does not.
        labels = "|".join(filter(None, (re.escape(_noun(name)), r"\bid|\bnumber|\bno\.|#|号|订单")))
        return bool(re.search(rf"(?i)(?:{labels})\W{{0,4}}(?:is |是)?$", before))
    if _CODE_LIKE.search(value):
        return len(value) > 2
    # A name is no id, and instructions or results hold almost any word somewhere.
    is_long = len(value) > (2 if value.isascii() else 1)
    return is_long and role in ("user", "assistant") and not _IDENTIFYING_NAME.search(name)


def _is_replaced(value: str, later: Sequence[Message]) -> bool:
    """Whether the value was tried, and the user has since given another of the same form in its place."""
    tried = (any(value in (call.arguments or "") for call in message.tool_calls) for message in later)
    first = next((index for index, is_tried in enumerate(tried) if is_tried), len(later))
    answers = [message.text for message in later[first:] if message.role == "user"] if _has_digit(value) else []
    return bool(answers) and value not in answers[-1] and _form(value) in _form(answers[-1][:5000])


def _has_digit(value: str) -> bool:
    return any(map(str.isdigit, value))


def _form(text: str) -> str:
    return re.sub(r"\d", "0", text)


def _used_well(other: Facts, failed: Facts, value: str) -> bool:
    """A value that works in a similar call does exist: the model gave it to the wrong tool or parameter."""
    if other.suspect or other.result in _EMPTY_RESULTS or value not in (other.arguments or ""):
        return False
    is_similar = _noun(other.tool) == _noun(failed.tool) or other.position < failed.position
    is_another = (other.tool, other.arguments) != (failed.tool, failed.arguments)
    used = (name for name, own in _values("", json_object(other.arguments)) if own == value)
    return is_similar and is_another and any(map(_IDENTIFYING_NAME.search, used))


def _as_messages(near: list[Facts], facts: Facts) -> Iterator[Message]:
    """What the calls alone show of the conversation, for traces that record no messages."""
    query = ""
    for other in near:
        if other.query != query and other.position <= facts.position:
            query = other.query
            yield Message("user", query, "")
        if other.turn < facts.turn and other.position < facts.position:
            yield Message("assistant", "", "", [MessageCall(other.call_id, other.tool, other.arguments)])
            yield Message("tool", other.result or "", "", [], other.call_id or other.call_key, other.tool)


class _History:
    def __init__(self, read_messages: Callable[[], list[Message]]) -> None:
        self._messages = read_messages()
        # A span's own reply comes last among its messages, after all that the model was told.
        self._ends = {one.span_id: at + 1 for at, one in enumerate(self._messages) if one.role != "assistant"}

    def before(self, facts: Facts) -> list[Message]:
        end = self._ends.get(facts.model_span_id, 0)
        latest = max(end - _LATEST_MESSAGES, 0)
        return self._messages[: min(latest, _OPENING_MESSAGES)] + self._messages[latest:end]
