"""A week in a few lines: what got worse or better, with the release, and what to fix first."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec import Struct

from rca.analysis.comparison.compare import Comparison
from rca.analysis.comparison.wording import rate, tool_label
from rca.analysis.problems.records import Problem
from rca.masking import mask_personal
from rca.model.deployment import Deployment
from rca.model.text import counted
from rca.queries.priorities.comparison import comparison
from rca.queries.priorities.problems import Problems
from rca.queries.silent_failures import silent_failures
from rca.remediation.destinations.text import shorten
from rca.storage.engine import Engine
from rca.storage.measures import Measure
from rca.storage.selection import BY_DEPLOYMENT, RELEASE, Selection, attribute

WEEK = timedelta(days=7)

_MOST_LINES = 3
_MOST_PROBLEMS = 50
_ERROR_LIMIT, _FIX_LIMIT = 100, 240


class Digest(Struct):
    """Its texts are masked."""

    start: datetime
    end: datetime
    calls: int
    title: str
    body: str


def weekly_digest(engine: Engine, problems: Problems, deployments: Sequence[Deployment], end: datetime) -> Digest:
    week = Selection(end - WEEK, end).only(
        "arrayExists((s, e) -> service = s AND environment = e, $services, $environments)",
        services=[each.service for each in deployments],
        environments=[each.environment for each in deployments],
    )
    title = f"Tool calls in the week to {end:%Y-%m-%d}"
    [(calls, failures)] = engine.rows(*week.select(Measure.CALLS, Measure.FAILURES))
    if not calls:
        return Digest(week.start, end, 0, title, "There were no tool calls, so nothing is sent.")
    changes, found = comparison(engine, week.baseline(), week), problems.listed(week, _MOST_PROBLEMS)
    releases, several = _releases(engine, week), len(deployments) > 1
    notable = [each for each in found if each.state == "returned" or each.trend == "new"]
    sections = {
        "Fix first": [_advice(each, several) for each in found[:_MOST_LINES]],
        "Worse": _moved(changes, "higher", releases, found),
        "Better": _moved(changes, "lower", releases, []),
        "New or returned": [_described(each, several) for each in notable if each not in found[:_MOST_LINES]],
        "Without a failed call": _silent(engine, week, several),
    }
    lines = [f"{failures:,} of {calls:,} calls failed ({rate(failures / calls)})."]
    if not changes.turns[0]:
        lines.append("The week before had no calls to compare with.")
    elif not (sections["Worse"] or sections["Better"]):
        lines.append("No tool is clearly worse or better than in the week before.")
    for name, rows in sections.items():
        more = [f"and {len(rows) - _MOST_LINES} more"] if len(rows) > _MOST_LINES else []
        lines += ["", f"{name}:", *(f"- {row}" for row in rows[:_MOST_LINES] + more)] if rows else []
    return Digest(week.start, end, calls, title, mask_personal("\n".join(lines)))


def _releases(engine: Engine, week: Selection) -> dict[tuple[Deployment, str], str]:
    """For each tool whose service changed its version, the last version of each week."""
    query = week.between(week.baseline().start, week.end).select(
        "argMaxIf($release, time, time < $start) AS before",
        "argMaxIf($release, time, time >= $start) AS after",
        by=[*BY_DEPLOYMENT, "tool"],
        then="HAVING after NOT IN ('', before)",
        release=attribute(RELEASE),
        start=week.start,
    )
    return {
        (Deployment(service, environment), tool): f"{before} to {after}" if before else after
        for service, environment, tool, before, after in engine.rows(*query)
    }


def _moved(
    changes: Comparison, reading: str, releases: dict[tuple[Deployment, str], str], problems: list[Problem]
) -> list[str]:
    lines = []
    for row in changes.tools:
        if row.went(reading):
            here = Selection(where=row.where).allows
            layers = ((f" in the {name} layer", each) for name, each in row.layers.items() if each.reading == reading)
            part, change = ("", row.rate) if row.rate.reading == reading else next(layers)
            own = [each for each in problems if each.tool == row.tool and here(each.deployment.where)]
            causes = [f"came with release {each.release}" for each in own if each.release and each.trend == "new"]
            steps = [f"release {step}" for (at, tool), step in releases.items() if tool == row.tool and here(at.where)]
            note = "".join(f" ({each})" for each in (causes + steps)[:1])
            since = "is new, and fails at" if change.before is None else f"from {rate(change.before)} to"
            lines.append(f"{_line(tool_label(row))}{part} {since} {rate(change.after)}{note}")
    for name, change in (("Made-up tools", changes.made_up_tools), ("All tools", changes.rate)):
        if change.reading == reading and not (lines and change is changes.rate):
            lines.append(f"{name} from {rate(change.before)} to {rate(change.after)}")
    return lines


def _silent(engine: Engine, week: Selection, with_place: bool) -> list[str]:
    found = silent_failures(engine, week)
    lines = [(each.turns, f"the model's provider failed ({each.kind})") for each in found.model_errors]
    for each in found.repeats:
        place = f" ({Deployment(each.service, each.environment).label})" if with_place else ""
        lines.append((each.traces, f"{_line(each.tool + place)} was called in a loop that gained nothing"))
    return [f"In {counted(turns, 'turn')}, {what}" for turns, what in sorted(lines, reverse=True)]


def _described(problem: Problem, with_place: bool) -> str:
    notes = [
        problem.deployment.label if with_place else None,
        f"{problem.unrecovered:,} of {problem.failures:,} unrecovered",
        "returned after being marked as fixed" if problem.state == "returned" else problem.trend,
        problem.release and f"came with release {problem.release}",
    ]
    error = _line(problem.template or problem.example or "no message")
    return f"{_line(problem.tool)}: {error} ({_line('; '.join(filter(None, notes)), _FIX_LIMIT)})"


def _advice(problem: Problem, with_place: bool) -> str:
    return _described(problem, with_place) + (f"\n  {_line(problem.fix.summary, _FIX_LIMIT)}" if problem.fix else "")


def _line(text: str, limit: int = _ERROR_LIMIT) -> str:
    """Masking comes before the cut, which could leave half of an address that is no longer known as one."""
    return shorten(" ".join(mask_personal(text).split()), limit)
