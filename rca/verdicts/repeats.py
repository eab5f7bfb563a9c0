"""Calls that gain nothing: the same call with the same result or the same error, again and again."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

import msgspec

from rca.model.calls import Call
from rca.model.text import json_object
from rca.verdicts.facts.record import Facts
from rca.verdicts.results.purpose import purpose_of

LOOP_LENGTH = 3

# Each use of such a tool moves something on, though its arguments and its result stay the same.
_STEP = re.compile(r"(?<![a-z])(?:scroll|swipe|wait|sleep|next|step|advance|key|tap|increment|play)(?![a-z])")
_ACKNOWLEDGEMENT = re.compile(r"\W*(?:(?:status|result|ok|okay|done|success|successful|true)\W*)+", re.I)
_CHANGES_BY_ITSELF = re.compile(
    r'"(?:took|elapsed|duration|latency|(?:response|query|search)_?time|request_?id|timestamp)\w{0,8}":\s*'
    r'(?:"[^"]{0,80}"|[\d.e+-]+)|^(?:Wall time|Chunk ID): .*',
    re.I | re.M,
)
_encode_sorted = msgspec.json.Encoder(order="sorted").encode

Streak = list[Facts]


def note_repeats(rows: Sequence[Facts], calls: Sequence[Call]) -> None:
    """Sets `repeat_of` on all but the first call of each loop. A person's correction of a call takes the mark off."""
    if len(rows) < LOOP_LENGTH:
        return
    keys = [(facts.tool, _in_one_form(facts.arguments)) for facts in rows]
    if max(Counter(keys).values()) < LOOP_LENGTH:
        return
    for first, *repeats in _loops(rows, calls, keys):
        for facts in repeats:
            if not facts.corrected:
                facts.repeat_of = first.call_key


def _loops(rows: Sequence[Facts], calls: Sequence[Call], keys: Sequence[object]) -> Iterator[Streak]:
    # Only the streaks since a call's result last changed are kept: the earlier ones were polling.
    latest: dict[object, tuple[str, list[Streak]]] = {}
    seen: set[object] = set()
    last_change = -1
    for facts, call, key in zip(rows, calls, keys, strict=True):
        succeeded, acts = facts.outcome == "ok" and not facts.suspect, _acts(facts)
        # Whatever is not known to be a look-up may have changed something, unless it was all done before.
        if (acts and succeeded) or (key not in seen and not _only_reads(facts)):
            last_change = facts.position
        seen.add(key)
        is_recorded = facts.arguments is not None and call.arguments_exact and not facts.result_cut
        # The user may ask again, and another agent has not seen the result.
        asked = key, facts.query, facts.dimensions
        if succeeded:
            # The retries paid off.
            latest.pop((asked, "failed"), None)
        if is_recorded and facts.errored and facts.approval not in ("pending", "denied"):
            loop, result = (asked, "failed"), facts.error_template
        elif is_recorded and succeeded and not acts and facts.result is not None:
            loop, result = (asked, "ok"), _CHANGES_BY_ITSELF.sub("", facts.result)
        else:
            continue
        before, streaks = latest.get(loop, (None, []))
        if before != result:
            latest[loop] = result, [[facts]]
        elif streaks[-1][-1].position < last_change:
            streaks.append([facts])
        else:
            streaks[-1].append(facts)
    return (streak for _, streaks in latest.values() for streak in streaks if len(streak) >= LOOP_LENGTH)


def _in_one_form(arguments: str | None) -> object:
    parsed = json_object(arguments)
    return arguments if parsed is None else _encode_sorted(parsed)


def _only_reads(facts: Facts) -> bool:
    purpose = purpose_of(facts.tool, {})
    return (purpose.looks_up or purpose.quotes or purpose.judges) and not facts.runs_code


def _acts(facts: Facts) -> bool:
    """The call is made for its effect, which an unchanged result says nothing about."""
    if purpose_of(facts.tool, {}).changes or _is_step(facts.tool):
        return True
    return not _only_reads(facts) and (
        not facts.result or (len(facts.result) < 40 and _ACKNOWLEDGEMENT.fullmatch(facts.result) is not None)
    )


@lru_cache(maxsize=4096)
def _is_step(tool: str) -> bool:
    return _STEP.search(re.sub("(?<=[a-z])(?=[A-Z])", "_", tool).lower()) is not None
