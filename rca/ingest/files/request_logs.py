"""Finds the records of a chat log that are one conversation, because each request repeats the messages before it."""

from collections import OrderedDict

from msgspec import Struct

from rca.assembly.drafts import argument_values
from rca.ingest.files.conversations import Conversation, LoggedMessage

_MOST_UNDER_WAY = 20_000


class UnderWay(Struct):
    trace_id: str
    conversation: Conversation
    tools: str | None
    """The definitions on its root span."""


def marks_of(messages: list[LoggedMessage], owner: object, has_unique_ids: bool) -> dict[int, int]:
    """From the first call on, a hash of what has been said so far, with the number of messages that said it.

    The system prompt may change between requests, and a reply is written in another form once it is history.
    Where the calls' ids tell conversations apart, texts may change too, since agents clear old results to save room.
    """
    marks: dict[int, int] = {}
    mark = hash(owner)
    for count, message in enumerate(messages, 1):
        entry, text = message.entry, message.entry.text.strip()
        said: list[object] = [has_unique_ids or text] if text else []
        said += ((call.call_id, call.tool, argument_values(call.arguments)) for call in entry.calls)
        said += ((result.call_id, has_unique_ids or result.text) for result in entry.results)
        if said and entry.role != "system":
            for part in said:
                mark = hash((mark, part))
            if marks or entry.calls:
                marks[mark] = count
    return marks


class RequestLog:
    """The conversations of one file, whose requests may be listed in any order."""

    def __init__(self) -> None:
        self._by_last_mark: OrderedDict[int, UnderWay] = OrderedDict()
        self._passed: set[int] = set()

    def has_read(self, marks: dict[int, int], has_unique_ids: bool) -> bool:
        """A script may well run the same conversation twice, but only a repeated request has the same random ids."""
        last = next(reversed(marks), None)
        return last in self._passed or (has_unique_ids and last in self._by_last_mark)

    def take_continued(self, marks: dict[int, int]) -> tuple[UnderWay | None, int]:
        """The conversation that these messages go on from, and how many of them it has."""
        for mark in reversed([*marks][:-1]):
            if mark in self._by_last_mark:
                return self._by_last_mark.pop(mark), marks[mark]
        return None, 0

    def note(self, marks: dict[int, int], under_way: UnderWay) -> None:
        if marks:
            *earlier, last = marks
            self._passed.update(earlier)
            self._by_last_mark[last] = under_way
            if len(self._by_last_mark) > _MOST_UNDER_WAY:
                self._by_last_mark.popitem(last=False)
