"""Finds a reason in the definitions why a distractor cannot do a task.

Similar tools are often interchangeable, so each test looks for a difference that rules the distractor out, and gives
no reason when in doubt.
"""

import json
import re
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from rca.training.records import Category, Tool
from rca.training.words import (
    content_words,
    definition_words,
    purpose,
    quote,
    schema_text,
    split_words,
    stem,
    stem_set,
    summary,
)


class Contrast(Struct):
    task: str
    """The request with its context."""
    arguments: dict[str, Any] | None
    correct: Tool
    distractor: Tool
    offered_together: bool
    """The corpus offered both tools and chose the correct one, which is evidence against the other."""


Reason = tuple[Category, str]

_ACTIONS = {
    "looks something up": stem_set(
        "get find search list retrieve fetch lookup look browse discover explore view show read return count"
    ),
    "creates or commits something": stem_set(
        "create add book buy purchase reserve schedule register upload insert place submit"
    ),
    "changes something that exists": stem_set("update modify edit rename enable disable"),
    "removes or cancels something": stem_set("delete remove cancel revoke"),
    "starts playback": stem_set("play stream"),
}
_VERBS = frozenset[str]().union(*_ACTIONS.values()) | stem_set("check query make run execute request manage")
_LOOKUP, _CREATE, _CHANGE, _REMOVE, _PLAY = _ACTIONS

# Parameters whose names differ but which carry the same kind of value.
_KINDS = {
    "identifier": stem_set("id uuid guid identifier token key password secret"),
    "date": stem_set("date day days when timestamp timespan time from to start end since until year duration length"),
    "place": stem_set("city location area where place address country region origin destination state latitude"),
    "amount": stem_set("number num count amount quantity size limit page"),
    "name": stem_set("name title track artist album nickname"),
}
_FREE_TEXT = stem_set("query q keyword prompt question text command statement term filter message content input")
_DATE_IN_TEXT = re.compile(
    r"\d|\b(today|tomorrow|tonight|yesterday|now|current\w*|next|last|this|past|week\w*|month\w*|year\w*|\w*days?"
    r"|noon|midnight|morning|afternoon|evening|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)",
    re.IGNORECASE,
)
_NUMBER_IN_TEXT = re.compile(
    r"\d|\b(one|two|three|four|five|six|seven|eight|nine|ten|single|couple|pair|both|dozen|a (ticket|seat|room))\b",
    re.IGNORECASE,
)
_IDENTIFIER_IN_TEXT = re.compile(
    r"\d|['\"`]\w[^'\"`]*['\"`]|\w_\w|\b(u?uid|ids?|identifier|token|key|password)\b", re.I
)
_DEPRECATED = re.compile(r"^\W*(deprecated|obsolete|legacy)\b|\bis (now )?(deprecated|obsolete)\b", re.IGNORECASE)
_RESTRICTED = re.compile(
    r"\b(admin\w*|root|staff|superuser)s? only\b|\bonly (for |by |available to )?(admin|staff|superuser)\w*"
    r"|\brequires? (an? )?(admin\w*|root|elevated|superuser)\b",
    re.IGNORECASE,
)


def find_reason(contrast: Contrast) -> Reason | None:
    if not contrast.distractor.description or not contrast.correct.description:
        return None
    return next(filter(None, (test(contrast) for test in _TESTS)), None)


def _deprecated(contrast: Contrast) -> Reason | None:
    tool = contrast.distractor
    if not _DEPRECATED.search(tool.description) or _DEPRECATED.search(contrast.correct.description):
        return None
    return "version", (
        f"`{tool.name}` is marked as deprecated in its definition ({quote(tool.description)}), "
        f"whereas `{contrast.correct.name}` is not."
    )


def _restricted(contrast: Contrast) -> Reason | None:
    tool = contrast.distractor
    if not _RESTRICTED.search(tool.description) or _RESTRICTED.search(contrast.correct.description):
        return None
    if re.search(r"\b(admin|root|staff|superuser)", contrast.task, re.IGNORECASE):
        return None
    return "permission", (
        f"`{tool.name}` requires special rights ({quote(tool.description)}), and nothing in the task grants them."
    )


def _kinds(parameter: str) -> set[str]:
    words = stem_set(parameter)
    return {kind for kind, names in _KINDS.items() if words & names}


def _missing_input(contrast: Contrast) -> Reason | None:
    """Find an input that the tool needs and the task lacks. It knows identifiers, dates and counts in English."""
    tool = contrast.distractor
    if len(re.findall(r"[^\x00-\x7f\W]", contrast.task)) > 2:
        return None
    needed_anyway = set[str]().union(*map(_kinds, [*contrast.correct.required, *(contrast.arguments or ())]))
    for name in tool.required:
        schema, words = tool.properties.get(name, {}), stem_set(name)
        if "default" in schema or "enum" in schema or _kinds(name) & needed_anyway:
            continue
        if words & _KINDS["identifier"]:
            absent = not _IDENTIFIER_IN_TEXT.search(contrast.task)
        elif words & stem_set("date time"):
            absent = not _DATE_IN_TEXT.search(contrast.task)
        else:
            absent = bool(words & stem_set("number num quantity")) and not _NUMBER_IN_TEXT.search(contrast.task)
        if absent:
            meaning = f" ({purpose(Tool(name, str(schema['description'])))})" if schema.get("description") else ""
            return "precondition", (
                f"`{tool.name}` requires `{name}`{meaning}, which the task does not give; "
                f"`{contrast.correct.name}` can be called without it."
            )
    return None


def _action(tool: Tool) -> str | None:
    """What the tool does, if its name and the opening of its description do not contradict each other."""
    opening = [word for word in split_words(tool.description)[:6] if word not in ("this", "function", "tool", "it")]
    found = set()
    for words in (split_words(tool.name.rsplit(".", 1)[-1]), opening[:1]):
        actions = (action for word in words for action, verbs in _ACTIONS.items() if stem(word) in verbs)
        found.add(next(actions, None))
    found.discard(None)
    return found.pop() if len(found) == 1 else None


def _other_action(contrast: Contrast) -> Reason | None:
    tool, correct = contrast.distractor, contrast.correct
    does, needed = _action(tool), _action(correct)
    if does is None or needed is None or does == needed:
        return None
    # A tool that "adds or updates" does both, and playing a song by a search phrase also finds it.
    if stem_set(purpose(tool)) & _ACTIONS[needed] - stem_set("list show return count place schedule view"):
        return None
    if {does, needed} in ({_CREATE, _CHANGE}, {_LOOKUP, _PLAY}) and not contrast.offered_together:
        return None
    return "semantic", (
        f"`{tool.name}` {does} ({purpose(tool)}), whereas this step needs a tool that {needed}, "
        f"as `{correct.name}` does ({purpose(correct)})."
    )


def _subjects(tool: Tool) -> list[str]:
    """The words of a tool's name that its description repeats, other than verbs."""
    described = content_words(tool.description) - _VERBS
    return list({stem(word): word for word in split_words(tool.name) if stem(word) in described}.values())


def _other_resource(contrast: Contrast) -> Reason | None:
    tool, correct = contrast.distractor, contrast.correct
    theirs, ours = _subjects(tool), _subjects(correct)
    if not theirs or not ours or definition_words(tool) & set(map(stem, ours)):
        return None
    if (definition_words(correct) | content_words(contrast.task)) & set(map(stem, theirs)):
        return None
    if not content_words(contrast.task) & set(map(stem, ours)):
        return None
    return "resource", (
        f"`{tool.name}` works on {' '.join(theirs)} ({purpose(tool)}), whereas the task is about {' '.join(ours)}, "
        "which its definition does not mention."
    )


def _stated(contrast: Contrast) -> dict[str, str | int | float]:
    """The right call's arguments whose values the request itself spells out."""
    return {
        name: value
        for name, value in (contrast.arguments or {}).items()
        if isinstance(value, str | int | float)
        and not isinstance(value, bool)
        and str(value).strip()
        and re.search(rf"(?<!\w){re.escape(str(value).split(',')[0])}(?!\w)", contrast.task, re.IGNORECASE)
    }


def _has_counterpart(name: str, value: object, contrast: Contrast) -> bool:
    tool, correct = contrast.distractor, contrast.correct
    if content_words(name) & definition_words(tool) or any(_kinds(name) & _kinds(other) for other in tool.properties):
        return True
    if content_words(str(value)) & content_words(schema_text(tool.properties)):
        return True
    shared_topic = content_words(correct.name) & content_words(summary(tool))
    meaning = content_words(purpose(Tool(name, str(correct.properties.get(name, {}).get("description", "")))))
    distinctive = meaning - shared_topic - _VERBS - content_words("name filter result first last full")
    return not distinctive or bool(distinctive & content_words(schema_text(tool.properties)))


def _unexpressed_constraint(contrast: Contrast) -> Reason | None:
    tool = contrast.distractor
    if any(stem_set(name) & _FREE_TEXT or schema.get("type") == "object" for name, schema in tool.properties.items()):
        return None
    for name, value in _stated(contrast).items():
        # An identifier may only say who is asking, which another tool need not be told.
        incidental = stem_set(name) & (_FREE_TEXT | _KINDS["identifier"])
        if name in tool.properties or incidental or _has_counterpart(name, value, contrast):
            continue
        takes = "only " + ", ".join(f"`{other}`" for other in tool.properties) if tool.properties else "no arguments"
        return "parameter", (
            f"The task sets `{name}` to {json.dumps(value, ensure_ascii=False)}, but `{tool.name}` "
            f"({purpose(tool)}) has no parameter for that: it takes {takes}."
        )
    return None


def _unmentioned_need(contrast: Contrast) -> Reason | None:
    tool, correct = contrast.distractor, contrast.correct
    if not contrast.offered_together:
        return None
    asked, covered = content_words(contrast.task), definition_words(tool)
    needs = [word for word in _subjects(correct) if stem(word) in asked and stem(word) not in covered]
    if not needs:
        return None
    return "semantic", (
        f'`{tool.name}` is defined as {purpose(tool)} and says nothing of "{needs[0]}", which the task asks for '
        f"and `{correct.name}` covers ({purpose(correct)})."
    )


_TESTS: tuple[Callable[[Contrast], Reason | None], ...] = (
    _deprecated,
    _restricted,
    _other_resource,
    _missing_input,
    _other_action,
    _unexpressed_constraint,
    _unmentioned_need,
)
