"""`rca problems` and `rca digest`."""

import json
from typing import Annotated, Any

import typer

from rca.cli.findings import only_lists
from rca.cli.remote import AsJson, Url, Where, api_path, connect, print_result
from rca.cli.views import End, Last, Start, Tool
from rca.model.text import counted

app = typer.Typer(help="List what to fix first, or act on one problem.", invoke_without_command=True)

ProblemId = Annotated[str, typer.Argument(help="The problem's id, from `rca problems`.")]


@app.callback()
def list_problems(
    context: typer.Context,
    start: Start = None,
    end: End = None,
    last: Last = None,
    tool: Tool = None,
    where: Where = None,
    state: Annotated[str | None, typer.Option(help="open (default), returned, fixed, ignored or all.")] = None,
    limit: Annotated[int, typer.Option(help="The most problems to list.")] = 20,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    if only_lists(context, url, as_json):
        selection = {"from_": start, "to": end, "last": last, "tool": tool, "where": where}
        found = connect(url).get("/api/v1/problems", **selection, state=state, limit=limit)
        lines = ranked_lines(found["items"]) or ["No problems in this range. Widen it with --last 30d or --from."]
        print_result(found, as_json, *lines)


@app.command()
def show(
    problem_id: ProblemId,
    start: Start = None,
    end: End = None,
    last: Last = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Show a problem with its cost, its latest error and its fix."""
    problem = connect(url).get(api_path("problems", problem_id), from_=start, to=end, last=last)
    seen = f"First seen {problem['first_seen'][:19]}Z, last seen {problem['last_seen'][:19]}Z"
    latest = f"Latest, in trace {problem['trace_id']}: {problem['example']}"
    print_result(
        problem,
        as_json,
        *_lines(problem, with_id=True, with_place=True),
        seen,
        latest,
        *_fix_details(problem["fix"] or {}),
    )


@app.command()
def ticket(
    problem_id: ProblemId,
    start: Start = None,
    end: End = None,
    last: Last = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Make a ticket of a problem's fix, and send it to the destinations."""
    made = connect(url).post(api_path("problems", problem_id, "ticket"), from_=start, to=end, last=last)
    print_result(made, as_json, f"Ticket {made['id']} is {made['state']}: {made['title']}")


def _fix_details(fix: dict[str, Any]) -> list[str]:
    lines = [f"{tool['name']}: {tool['description'] or '(no description recorded)'}" for tool in fix.get("tools", ())]
    return lines + ([f"JSON Patch: {json.dumps(fix['patch'], ensure_ascii=False)}"] if fix.get("patch") else [])


def _add_mark(name: str, state: str, description: str) -> None:
    @app.command(name, help=description)
    def mark(problem_id: ProblemId, url: Url = None, as_json: AsJson = False) -> None:
        marked = connect(url).put(api_path("problems", problem_id, "state"), {"state": state})
        print_result(marked, as_json, f"Problem {marked['id']} is {marked['state']}.")


_add_mark("fixed", "fixed", "Say that a problem's fix is deployed. It is reported if it returns.")
_add_mark("ignore", "ignored", "Leave a problem out of lists, digests and `new_problem` findings.")
_add_mark("reopen", "open", "Take back `fixed` or `ignore`.")


def digest(
    destination: Annotated[str | None, typer.Argument(help="Show what this destination would get.")] = None,
    end: Annotated[str | None, typer.Option("--to", help="The week's end, in RFC 3339. Default: now.")] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Show the weekly digest without sending it."""
    preview = connect(url).get("/api/v1/digest", destination=destination, to=end)
    print_result(preview, as_json, preview["title"], "", preview["body"])


def ranked_lines(problems: list[dict[str, Any]], with_id: bool = True) -> list[str]:
    lines, with_place = [], len({(each["service"], each["environment"]) for each in problems}) > 1
    for number, problem in enumerate(problems, 1):
        title, *rest = _lines(problem, with_id, with_place)
        lines += [f"{number:>2}. {title}", *(f"    {line}" for line in rest)]
    return lines


def _lines(problem: dict[str, Any], with_id: bool, with_place: bool) -> list[str]:
    verdict = "/".join(filter(None, (problem["layer"], problem["fault_type"]))) or "unattributed"
    notes = [
        with_id and problem["id"],
        with_place and " ".join(filter(None, (problem["service"], problem["environment"]))),
        verdict + " (a guess)" * (2 * problem["guessed"] > problem["failures"]),
        problem["state"] != "open" and problem["state"],
        problem["trend"],
        problem["release"] and f"came with release {problem['release']}",
    ]
    counts = {"user": problem["users"], "failed task": problem["failed_tasks"], "token": problem["wasted_tokens"]}
    cost = [
        f"{problem['unrecovered']:,} of {problem['failures']:,} unrecovered",
        *(counted(count, noun) for noun, count in counts.items() if count),
        problem["wasted_seconds"] >= 1 and f"{problem['wasted_seconds']:,.0f} s",
        (problem["wasted_usd"] or 0) >= 0.005 and f"${problem['wasted_usd']:,.2f}",
    ]
    name = " ".join((problem["template"] or problem["example"] or "no message").split())
    lines = [
        f"{problem['tool'] or '(unnamed)'}: {name}",
        *(", ".join(str(part) for part in each if part) for each in (notes, cost)),
    ]
    return lines + ([f"Fix: {problem['fix']['summary']}"] if problem["fix"] else [])
