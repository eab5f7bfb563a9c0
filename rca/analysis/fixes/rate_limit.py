"""Calls that come faster than the upstream allows."""

import re
from collections import Counter
from statistics import median_low

from rca.analysis.fixes.case import MIN_TRACES, Case, traces_of
from rca.analysis.fixes.retry import cured_by_retries
from rca.analysis.fixes.wording import fix_of, say
from rca.model.fixes import Fix, Sentence

MAX_MINUTES = 20_000
MIN_RATE = 5
USUALLY = 0.9

_LIMITED = re.compile(r"(?i)(?<![\w.-])429(?![\w-])|rate[ _-]?limit|too many requests|throttl|限流|过于频繁")
_USED_UP = re.compile(r"(?i)insufficient[ _]quota|billing|credit|monthly|daily|per (?:day|month)")
_STATED_RATE = re.compile(
    r"(?i)\b\d[\d,]* ?(?:requests?|calls?|reqs?)? ?(?:per |an? |/)(?:second|minute|hour|sec|min|s)\b"
)
_STATED_WAIT = re.compile(
    r"(?i)(?:retry[ _-]after|try again in|retry in)\W{1,3}(\d{1,4}(?:\.\d+)?) ?(?:s|secs?|seconds?)?(?! ?[\w:-])"
)


def propose(case: Case) -> Fix | None:
    # Slowing down does nothing for an allowance that is used up.
    limited = [it for it in case.failures if it.status == 429 or _LIMITED.search(it.message)]
    limited = [it for it in limited if not _USED_UP.search(it.message)]
    if case.problem.layer == "llm" or traces_of(limited) < MIN_TRACES or 2 * len(limited) < len(case.failures):
        return None
    text = "Make {tool} wait and retry when it meets the rate limit. The limit refused {failures} calls."
    sentences = [say(text, failures=case.problem.failures, tool=case.problem.tool)]
    rates = Counter(found[0] for it in limited if (found := _STATED_RATE.search(it.message)))
    if rates:
        sentences.append(say("Keep it to {rate}, the limit that the error states.", rate=rates.most_common(1)[0][0]))
    elif pace := _pace(case):
        sentences.append(pace)
    if waits := [float(found[1]) for it in limited if (found := _STATED_WAIT.search(it.message))]:
        sentences.append(say("The errors ask for a wait of up to {wait} s.", wait=f"{max(waits):g}"))
    return fix_of("rate_limit", [*sentences, *filter(None, [cured_by_retries(case)])])


def _pace(case: Case) -> Sentence | None:
    """The calls that got through in the minutes with refusals, if it is the busy minutes that have them."""
    query = case.meanwhile.select(
        "count(), countIf($own)",
        by=["toStartOfMinute(time) AS minute"],
        then=f"ORDER BY minute DESC LIMIT {MAX_MINUTES}",
        own=case.failed.condition(),
    )
    minutes = [(calls, refused) for _, calls, refused in case.engine.rows(*query)]
    rate = median_low([calls - refused for calls, refused in minutes if refused] or [0])
    in_busy = sum(refused for calls, refused in minutes if calls > rate)
    got_past = sum(calls - refused > 1.2 * rate for calls, refused in minutes)
    total, limited = sum(refused for _, refused in minutes), sum(refused > 0 for _, refused in minutes)
    if rate < MIN_RATE or in_busy < USUALLY * total or got_past > (1 - USUALLY) * limited:
        return None
    text = "Keep it to {rate} calls a minute: {count} of {total} refusals came in minutes that had more."
    return say(text, rate=rate, count=in_busy, total=total)
