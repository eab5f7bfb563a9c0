"""Who first gave the value that a call could not find: the user, the system prompt or an earlier result."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import groupby, islice, takewhile
from typing import Any

from rca.model.calls import Message, MessageCall
from rca.model.text import json_object
from rca.verdicts.facts.record import Facts
from rca.verdicts.results.phrases import PHRASES, anywhere, opening

_MOST_VALUES = 40
_LONGEST_VALUE = 300
_NEAR_CALLS = 50

_MISSING = anywhere("not_found", "not_known")
# The model is there to put the user's words into the form that the tool takes.
_ABOUT_FORM = anywhere("about_form")
_IDENTIFYING_NAME = re.compile(r"(?i:(?:^|_)(?:id|ids|uuid|number|no|code|key|sku|ref)$)|[a-z]I[dD]s?$")
_NAMING_NAME = re.compile(r"path|file|dir|folder|url|uri|name|email|repo|table|city|symbol|ticker", re.IGNORECASE)
_CODE_LIKE = re.compile(r"[\d_/\\@]|\w\.\w|^[A-Z-]{3,}$")
_COMMAND_WORD = re.compile(r"[^\s'\"`;|&<>=]+")
_PATH = re.compile(r"/|\.[A-Za-z]\w{0,4}$")
_AS_EXAMPLE, _AS_PLACE, _OBSERVATION = opening("as_example"), opening("as_place"), opening("observation")
_SECOND_THOUGHT = anywhere("second_thought")
_SPACED = re.sub(rb"\W", b" ", bytes(range(256)))
_STARTS_WHOLE = re.compile(r"(?<![\w@/\\])(?<!\w[.-])(?<!\d[,:])", re.ASCII)
_ENDS_WHOLE = re.compile(r"(?![\w@/\\]|[.-]\w|[,:]\d{2})", re.ASCII)
_EMPTY_RESULTS = (None, "", "[]", "{}", "null")


def note_origins(rows: list[Facts], read_messages: Callable[[], list[Message]]) -> None:
    missing = [(facts, values) for facts in rows if facts.errored and (values := _missing_values(facts))]
    if not missing:
        return
    sought = {word for _, values in missing for _, value in values for word in _words(value)}
    history = _History(read_messages(), rows, sought)
    for facts, values in missing:
        near = rows[max(facts.position - _NEAR_CALLS, 0) : facts.position + _NEAR_CALLS]
        origins = [history.origin(name, value, facts) for name, value in values]
        # If the model made up any one of the values, that may be the one that is missing.
        if None in origins:
            facts.given_by = "unknown" if facts.session_id and not history.is_whole else ""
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
    quoted = [(name, value, before) for name, value in values if (before := _lead_up(value, message)) is not None]
    if quoted:
        # In "No column total in sales.csv", the file is where the tool looked.
        return [(name, value) for name, value, before in quoted if not _AS_PLACE.search(before)]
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


def _lead_up(value: str, text: str) -> str | None:
    """The words before the value, where it stands whole and not as part of a longer word, id, number or path."""
    if not _CODE_LIKE.search(value):
        value, text = value.lower(), text.lower()
    at = -1
    while (at := text.find(value, at + 1)) >= 0:
        # The sign is part of `#W123`, but only punctuation in `#123`.
        is_signed = text[at - 1 : at] == "#" and not value.isdigit()
        if not is_signed and _STARTS_WHOLE.match(text, at) and _ENDS_WHOLE.match(text, at + len(value)):
            return text[max(at - 60, 0) : at]
    return None


def _is_meant(name: str, value: str, text: str, role: str) -> bool:
    """Whether the text gives the value as such a parameter, and does not just happen to hold it."""
    if (before := _lead_up(value, text)) is None:
        return False
    if role == "system" and _AS_EXAMPLE.search(before):
        return False
    if value.isdigit() and len(value) < 5:
        # "Order 18" gives an order, and "18 eggs" does not.
        labels = "|".join(filter(None, (re.escape(_noun(name)), PHRASES["number_label"].removeprefix("(?i)"))))
        return bool(re.search(rf"(?i)(?:{labels})\W{{0,4}}(?:is |是)?$", before))
    if _CODE_LIKE.search(value):
        return len(value) > 2
    # A name is no id, and instructions or results hold almost any word somewhere.
    is_long = len(value) > (2 if value.isascii() else 1)
    return is_long and role in ("user", "assistant") and not _IDENTIFYING_NAME.search(name)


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


def _texts(message: Message) -> list[str]:
    return [message.text, *(call.arguments or "" for call in message.tool_calls)]


def _words(text: str) -> list[str]:
    """Its ASCII words in lower case, and each other character. A pattern would take ten times as long."""
    text = text.lower()
    words = text.encode("ascii", "replace").translate(_SPACED).decode().split()
    return words if text.isascii() else words + [char for char in set(text) if not char.isascii()]


class _Conversation:
    """Messages indexed by the `sought` words, so that a value is looked for only in those that may hold it."""

    def __init__(self, messages: list[Message], sought: set[str]) -> None:
        self.messages = messages
        self.from_user = [at for at, message in enumerate(messages) if message.role == "user"]
        self._places: dict[str, list[int]] = defaultdict(list)
        self._firsts: dict[tuple[str, str], int] = {}
        for at, message in enumerate(messages):
            for word in sought.intersection(_words(" ".join(_texts(message)))):
                self._places[word].append(at)

    def first(self, name: str, value: str) -> int:
        """The place of the first message that gives the value, or the end. A later one only repeats it."""
        if (name, value) not in self._firsts:
            held = ((at, self.messages[at]) for at in self._holding(value))
            meant = (at for at, one in held if any(_is_meant(name, value, text, one.role) for text in _texts(one)))
            self._firsts[name, value] = next(meant, len(self.messages))
        return self._firsts[name, value]

    def origin(self, name: str, value: str, end: int) -> Message | None:
        """The first message before `end` with the value, unless that is the model's own or no longer holds."""
        first = self.first(name, value)
        if first >= end or (message := self.messages[first]).role == "assistant":
            return None
        is_void = message.role == "user" and (_OBSERVATION.match(message.text) or self._is_replaced(value, first, end))
        return None if is_void else message

    def _holding(self, value: str) -> list[int]:
        return min((self._places.get(word, []) for word in _words(value)), key=len, default=[])

    def _is_replaced(self, value: str, first: int, end: int) -> bool:
        """Whether the user has since given another of the same form, as a correction or after this one was tried."""
        last = self.from_user[bisect_left(self.from_user, end) - 1]
        answer = self.messages[last].text
        if last == first or value in answer or not any(map(str.isdigit, value)):
            return False
        between = (self.messages[at] for at in takewhile(lambda at: at < last, self._holding(value)) if at > first)
        tried = (value in (call.arguments or "") for message in between for call in message.tool_calls)
        return _form(value) in _form(answer[:5000]) and (any(tried) or bool(_SECOND_THOUGHT.search(answer[:5000])))


class _History:
    def __init__(self, messages: list[Message], rows: list[Facts], sought: set[str]) -> None:
        self._recorded, self._rows, self._sought = _Conversation(messages, sought), rows, sought
        # A span's own reply comes last among its messages, after all that the model was told.
        self._ends = {one.span_id: at + 1 for at, one in enumerate(messages) if one.role != "assistant"}
        # Unless the requests show that they carry the history, an earlier trace of the session may hold more of it.
        opening = messages[: self._ends.get(messages[0].span_id, 0)] if messages else []
        self.is_whole = any(one.with_history for one in messages) or any(one.role == "assistant" for one in opening)

    def origin(self, name: str, value: str, facts: Facts) -> Message | None:
        end = self._ends.get(facts.model_span_id, 0)
        if bisect_left(self._recorded.from_user, end) or self._recorded.first(name, value) < end:
            return self._recorded.origin(name, value, end)
        implied, ends = self._implied
        return implied.origin(name, value, ends[facts.position])

    @cached_property
    def _implied(self) -> tuple[_Conversation, dict[int, int]]:
        """What the calls alone show of the conversation, and how much of it came before each."""
        messages, ends, query = [], {}, ""
        for _, turn in groupby(self._rows, lambda facts: facts.turn):
            calls = list(turn)
            for one in calls:
                if one.query != query:
                    query = one.query
                    messages.append(Message("user", query, ""))
                ends[one.position] = len(messages)
            asked = [MessageCall(one.call_id, one.tool, one.arguments) for one in calls]
            messages.append(Message("assistant", "", "", asked))
            messages += (
                Message("tool", one.result or "", "", [], one.call_id or one.call_key, one.tool) for one in calls
            )
        return _Conversation(messages, self._sought), ends
