"""An explanation as one sentence of plain text. A clause appears only when the data supports it."""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta, tzinfo
from functools import partial

from rca.analysis.changes import Change
from rca.analysis.explanation import Explanation
from rca.analysis.translation import catalogue, translate
from rca.model.deployment import ENVIRONMENT, SERVICE, Deployment
from rca.model.taxonomy import CUSTOM_DIMENSION_PREFIX, USER

# One verdict names the failures when it has this share of them.
SOLE_FAULT_SHARE = 0.9
# Below this many calls a percentage alone claims more than is known.
FEW_CALLS = 100
MOST_NAMED_TOOLS = 3

FAULTS = {
    "external/timeout": ("time out upstream", "upstream timeouts"),
    "external/unavailable": ("find their upstream unavailable", "an unavailable upstream"),
    "external/schema_mismatch": ("get an unreadable upstream reply", "unreadable upstream replies"),
    "input/parameter_error": ("get a bad value from the user or the prompt", "bad values from the user or the prompt"),
    "llm/parameter_error": ("get bad arguments from the model", "bad arguments from the model"),
    "llm/semantic_mismatch": ("are the model's wrong choice", "wrong choices by the model"),
    "routing/semantic_mismatch": ("are misrouted", "routing faults"),
    "tool/business_logic": ("fail in the tool's own logic", "the tool's own logic"),
    "timeout": ("time out", "timeouts"),
    "unavailable": ("find the tool unavailable", "an unavailable tool"),
    "schema_mismatch": ("break their schema", "schema mismatches"),
    "parameter_error": ("have bad arguments", "bad arguments"),
    "semantic_mismatch": ("go to the wrong tool", "wrong tools"),
    "business_logic": ("fail on business logic", "business logic"),
}
"""By `layer/fault_type`, or else by `fault_type`: what the calls do, and what such failures are called."""
CHANGES = {
    "service.version": "version {value}",
    "rca.tool.version": "tool version {value}",
    "rca.prompt.version": "prompt version {value}",
    "gen_ai.request.model": "the switch to model {value}",
    "contract": "contract version {value}",
    "policy": "policy version {value}",
}
ATTRIBUTES = {
    "user.id": ("user", "user {user}"),
    "user.segment": ("segment", "{segment} users"),
    "service.name": ("service", "of service {service}"),
    "gen_ai.agent.name": ("agent", "of agent {agent}"),
    "cloud.region": ("region", "in {region}"),
    "deployment.environment.name": ("environment", "in {environment}"),
    "service.version": ("version", "on version {version}"),
    "rca.tool.version": ("tool_version", "on tool version {tool_version}"),
    "rca.prompt.version": ("prompt_version", "on prompt version {prompt_version}"),
    "gen_ai.request.model": ("model", "on model {model}"),
    "rca.intent": ("intent", "with intent {intent}"),
}
"""For each attribute, its slot in `COHORT` and the phrase that fills it."""
COHORT = (
    "{users} {user} {segment} {service} {agent} {region} {environment} "
    "{version} {tool_version} {prompt_version} {model} {intent} {others}"
)
"""The order in which the phrases are said, which a translation may change."""

# Chinese puts a space beside Latin text, and none between its own characters.
_SPACE_WITHIN_CHINESE = re.compile(r"(?<=[\u3000-\u9fff]) (?=[\u3000-\u9fff])")


def sentence(explanation: Explanation, language: str = "en", zone: tzinfo = UTC, all_users: int = 0) -> str:
    """`all_users` is a count of affected users that is shown beside the sentence, which then accounts for it."""
    say = partial(translate, language)
    clauses = [_what(explanation, language, zone)]
    if explanation.failures:
        clauses.append(_who(explanation, language, all_users))
        if explanation.cohort and explanation.cohort.alike:
            clauses.append(
                say("this equally fits {cohort}", cohort=describe_cohort(explanation.cohort.alike, language))
            )
        clauses.append(_novelty(explanation, say))
        if changes := dict.fromkeys(describe_change(change, language) for change in explanation.changes):
            clauses.append(say("it coincides with {changes}", changes=say(" and ").join(changes)))
    return _tidy(say("; ").join(filter(None, clauses)) + say("."), language)


def describe_cohort(where: Mapping[str, str], language: str = "en") -> str:
    say = partial(translate, language)
    if not where:
        return say("everyone")
    phrases = dict.fromkeys((slot for slot, _ in ATTRIBUTES.values()), "")
    others = []
    for name, value in where.items():
        if name in ATTRIBUTES:
            slot, phrase = ATTRIBUTES[name]
            phrases[slot] = say(phrase, **{slot: "VIP" if (slot, value) == ("segment", "vip") else value})
        else:
            others.append(say("with {name} {value}", name=name.removeprefix(CUSTOM_DIMENSION_PREFIX), value=value))
    users = "" if phrases["user"] or phrases["segment"] else say("users")
    return _tidy(say(COHORT, users=users, others=" ".join(others), **phrases), language)


def describe_change(change: Change, language: str = "en") -> str:
    return translate(language, CHANGES.get(change.kind, "{kind} {value}"), kind=change.kind, value=change.value)


def percentage(rate: float) -> str:
    """Never rounded to 0% or 100% unless it is that."""
    if 0 < rate < 0.0001:
        return "<0.01%"
    if 0.999 < rate < 1:
        return ">99.9%"
    digits = 2 if rate < 0.001 else 1 if rate < 0.1 or rate > 0.99 else 0
    return f"{round(100 * rate, digits):g}%"


def nearest_minute(time: datetime) -> datetime:
    """An onset found at 14:01:58 began at 14:02."""
    return (time + timedelta(seconds=30)).replace(second=0, microsecond=0)


def _tidy(text: str, language: str) -> str:
    """Make the text one line, since values from traces may hold line breaks, and fix the spacing of a translation."""
    text = " ".join(text.split())
    return _SPACE_WITHIN_CHINESE.sub("", text) if catalogue(language) else text


def _calls(explanation: Explanation, language: str) -> str:
    say, within = partial(translate, language), explanation.within
    tools = [explanation.tool] if explanation.tool else explanation.tools
    named = 0 < len(tools) <= MOST_NAMED_TOOLS
    unnamed = say("calls to {count} tools", count=len(tools)) if tools else say("tool calls")
    calls = say("{tool} calls", tool=say(" and ").join(tools)) if named else unnamed
    calls = calls.removesuffix("s") if explanation.calls == 1 and calls.endswith(" calls") else calls
    if within.keys() - {SERVICE, ENVIRONMENT}:
        return say("{calls} by {cohort}", calls=calls, cohort=describe_cohort(within, language))
    return say("{calls} in {deployment}", calls=calls, deployment=Deployment.of(within).label) if within else calls


def _is_about_one_fault(explanation: Explanation) -> bool:
    """Whether to count only the main fault: it has nearly all the failures, or it rose beside commoner ones."""
    share = explanation.fault_failures / explanation.failures
    return explanation.slow_ms is None and (share >= SOLE_FAULT_SHARE or 0 < share <= 0.5)


def _what(explanation: Explanation, language: str, zone: tzinfo) -> str:
    say, calls = partial(translate, language), _calls(explanation, language)
    count, ms = f"{explanation.calls:,}", f"{explanation.slow_ms or 0:,.0f}"
    if not explanation.calls:
        return say("There are no {calls} in this range", calls=calls)
    if not explanation.failures and explanation.slow_ms is None:
        return say("No failures in {count} {calls}", count=count, calls=calls)
    if not explanation.failures:
        return say("Nothing slower than {ms} ms in {count} {calls}", count=count, calls=calls, ms=ms)

    verb, failures, usual, mostly = say("fail"), explanation.failures, explanation.baseline, ""
    if explanation.slow_ms is not None:
        verb = say("take over {ms} ms", ms=ms)
    elif explanation.fault_type:
        action, name = FAULTS.get(f"{explanation.layer}/{explanation.fault_type}", FAULTS[explanation.fault_type])
        if _is_about_one_fault(explanation):
            verb, failures, usual = say(action), explanation.fault_failures, explanation.fault_baseline
        else:
            mostly = say(", mostly from {fault}", fault=say(name))
    values = {"rate": percentage(failures / explanation.calls), "calls": calls, "verb": verb}
    if explanation.calls < FEW_CALLS:
        main = say("{failures} of {count} {calls} ({rate}) {verb}", failures=failures, count=count, **values)
    else:
        main = say("{rate} of {calls} {verb}", **values)
    usually = "" if usual is None else say(" (usually {rate})", rate=percentage(usual))
    return _when(explanation, say, zone) + main + usually + mostly


def _when(explanation: Explanation, say: Callable[..., str], zone: tzinfo) -> str:
    onset = explanation.onset
    if onset is None:
        return ""
    last_day = (explanation.heatmap.end - timedelta(microseconds=1)).astimezone(zone).date()

    def clock(moment: datetime, dated: bool) -> str:
        local = nearest_minute(moment).astimezone(zone)
        return local.strftime("%Y-%m-%d %H:%M" if dated else "%H:%M")

    local = onset.time.astimezone(zone)
    start = clock(onset.time, dated=local.date() != last_day)
    if onset.ended is None:
        return say("Since {start}, ", start=f"{start} {local.tzname()}")
    end = clock(onset.ended, dated=onset.ended.astimezone(zone).date() != local.date())
    return say("From {start} to {end}, ", start=start, end=f"{end} {local.tzname()}")


def _who(explanation: Explanation, language: str, all_users: int) -> str:
    say, cohort = partial(translate, language), explanation.cohort
    where = {name: value for name, value in explanation.where.items() if name not in explanation.within}
    users = explanation.fault_users if _is_about_one_fault(explanation) else explanation.users
    users = cohort.users if cohort and where else users
    people = say("{count} people", count=f"{users:,}") if users > 1 else say("1 person")
    in_all = say(" ({count} in all)" if where else " ({count} counting other failures)", count=f"{all_users:,}")
    in_all *= all_users > users
    if cohort is None or not where:
        return say("{people} affected", people=people) + in_all if users and USER not in explanation.where else ""
    majority = 2 * cohort.failures > explanation.failures
    who = say(
        "only {cohort}" if explanation.exclusive else "mostly {cohort}" if majority else "above all {cohort}",
        cohort=describe_cohort(where, language),
    )
    if cohort.tool and cohort.tool != explanation.tool:
        who += say(" ({rate} of their {tool} calls)", rate=percentage(cohort.rate), tool=cohort.tool)
    else:
        who += say(" ({rate} of their calls)", rate=percentage(cohort.rate))
    return who + say(", ") + people + in_all if users and USER not in where else who


def _novelty(explanation: Explanation, say: Callable[..., str]) -> str:
    cohort = explanation.cohort
    if cohort is None or cohort.new is None:
        return ""
    if cohort.new:
        # An onset has said so already.
        return "" if explanation.onset else say("this is new")
    rate = percentage(cohort.baseline or 0)
    if explanation.onset or explanation.above_baseline:
        return say("they already stood out before ({rate})", rate=rate)
    return say("this is not new ({rate} in the period before)", rate=rate)
