"""An explanation as one sentence of plain text. A clause appears only when the data supports it."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta, tzinfo

from rca.analysis.changes import Change
from rca.analysis.explanation import Explanation
from rca.analysis.sentence_wording import ENGLISH, SentenceWording, wording_of
from rca.model.taxonomy import CUSTOM_DIMENSION_PREFIX, USER

# One verdict names the failures when it has this share of them.
SOLE_FAULT_SHARE = 0.9
# Below this many calls a percentage alone claims more than is known.
FEW_CALLS = 100
MOST_NAMED_TOOLS = 3

# Chinese puts a space beside Latin text, and none between its own characters.
_SPACE_WITHIN_CHINESE = re.compile(r"(?<=[\u3000-\u9fff]) (?=[\u3000-\u9fff])")


def sentence(explanation: Explanation, language: str = "en", zone: tzinfo = UTC) -> str:
    words = wording_of(language)
    clauses = [_what(explanation, words, zone)]
    if explanation.failures:
        clauses += [_who(explanation, language), _with_what(explanation, language)]
    return _tidy(words.semicolon.join(filter(None, clauses)) + words.stop, words)


def describe_cohort(where: Mapping[str, str], language: str = "en") -> str:
    words = wording_of(language)
    if not where:
        return words.everyone
    known = [
        form.format(value="VIP" if (name, where[name]) == ("user.segment", "vip") else where[name])
        for name, form in words.attributes.items()
        if name in where
    ]
    others = [
        words.other_attribute.format(name=name.removeprefix(CUSTOM_DIMENSION_PREFIX), value=value)
        for name, value in where.items()
        if name not in words.attributes
    ]
    noun = [] if USER in where or "user.segment" in where else [words.anyone]
    return _tidy(" ".join(noun + known + others if words is ENGLISH else others + known + noun), words)


def describe_change(change: Change, language: str = "en") -> str:
    form = wording_of(language).changes.get(change.kind, "{kind} {value}")
    return form.format(kind=change.kind, value=change.value)


def percentage(rate: float) -> str:
    """Never rounded to 0% or 100% unless it is that."""
    if 0 < rate < 0.0001:
        return "<0.01%"
    if 0.999 < rate < 1:
        return ">99.9%"
    digits = 2 if rate < 0.001 else 1 if rate < 0.1 or rate > 0.99 else 0
    return f"{round(100 * rate, digits):g}%"


def _tidy(text: str, words: SentenceWording) -> str:
    """Values from traces may hold line breaks."""
    text = " ".join(text.split())
    return text if words is ENGLISH else _SPACE_WITHIN_CHINESE.sub("", text)


def _what(explanation: Explanation, words: SentenceWording, zone: tzinfo) -> str:
    tools = [explanation.tool] if explanation.tool else explanation.tools
    named = 0 < len(tools) <= MOST_NAMED_TOOLS
    calls = words.calls_of_tool.format(tool=words.conjunction.join(tools)) if named else words.calls_of_all
    count, ms = f"{explanation.calls:,}", f"{explanation.slow_ms or 0:,.0f}"
    if not explanation.calls:
        return words.no_calls.format(calls=calls)
    if not explanation.failures:
        form = words.no_failures if explanation.slow_ms is None else words.none_slow
        return form.format(count=count, calls=calls, ms=ms)

    verb, failures, usual, mostly = words.fail, explanation.failures, explanation.baseline, ""
    if explanation.slow_ms is not None:
        verb = words.slow.format(ms=ms)
    elif explanation.fault_type:
        key = f"{explanation.layer}/{explanation.fault_type}"
        action, name = words.faults.get(key, words.faults[explanation.fault_type])
        if explanation.fault_failures >= SOLE_FAULT_SHARE * failures:
            verb, failures, usual = action, explanation.fault_failures, explanation.fault_baseline
        else:
            mostly = words.mostly_fault.format(fault=name)
    form = words.counted if explanation.calls < FEW_CALLS else words.main
    rate = percentage(failures / explanation.calls)
    main = form.format(rate=rate, calls=calls, verb=verb, failures=failures, count=count)
    usually = "" if usual is None else words.usually.format(rate=percentage(usual))
    return _when(explanation, words, zone) + main + usually + mostly


def _when(explanation: Explanation, words: SentenceWording, zone: tzinfo) -> str:
    onset = explanation.onset
    if onset is None:
        return ""
    last_day = (explanation.heatmap.end - timedelta(microseconds=1)).astimezone(zone).date()

    def clock(moment: datetime, dated: bool) -> str:
        # To the nearest minute: an onset found at 14:01:58 began at 14:02.
        local = (moment + timedelta(seconds=30)).astimezone(zone)
        return local.strftime("%Y-%m-%d %H:%M" if dated else "%H:%M")

    local = onset.time.astimezone(zone)
    start = clock(onset.time, dated=local.date() != last_day)
    if onset.ended is None:
        return words.since.format(start=f"{start} {local.tzname()}")
    end = clock(onset.ended, dated=onset.ended.astimezone(zone).date() != local.date())
    return words.between.format(start=start, end=f"{end} {local.tzname()}")


def _who(explanation: Explanation, language: str) -> str:
    words, cohort = wording_of(language), explanation.cohort
    users = cohort.users if cohort else explanation.users
    people = words.people[users > 1].format(count=f"{users:,}")
    if cohort is None:
        return words.affected.format(people=people) if users else ""
    majority = 2 * cohort.failures > explanation.failures
    form = words.only if explanation.exclusive else words.mostly if majority else words.worst
    share = words.cohort_of_tool if cohort.tool and cohort.tool != explanation.tool else words.cohort_rate
    who = form.format(cohort=describe_cohort(cohort.where, language))
    who += share.format(rate=percentage(cohort.rate), tool=cohort.tool)
    return who + words.comma + people if users and USER not in cohort.where else who


def _with_what(explanation: Explanation, language: str) -> str:
    words = wording_of(language)
    changes = dict.fromkeys(describe_change(change, language) for change in explanation.changes)
    return words.coincides.format(changes=words.conjunction.join(changes)) if changes else ""
