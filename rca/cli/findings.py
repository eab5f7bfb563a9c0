"""The commands `rca detect`, `rca findings` and `rca tickets`."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import typer

from rca.cli.remote import AsJson, Url, Where, api_path, connect, plain, print_json, print_result
from rca.model.errors import BadInput

findings_app = typer.Typer(help="List findings, or act on one.", invoke_without_command=True)
tickets_app = typer.Typer(help="List tickets, or act on one.", invoke_without_command=True)

FindingId = Annotated[str, typer.Argument(help="The finding's id, from `rca findings`.")]
TicketId = Annotated[str, typer.Argument(help="The ticket's id, from `rca tickets`.")]
Version = Annotated[
    str | None, typer.Option(help="The version that `rca tickets show` printed. Nothing is done if it has changed.")
]
RunId = Annotated[int, typer.Argument(help="The workflow run's number, from `rca findings runs`.")]
StepNumber = Annotated[
    int | None,
    typer.Option(min=1, help="The step's number, from `rca findings runs`. No other step is touched."),
]


_PLACE_COLUMNS = ("service", "environment")
_FINDING_COLUMNS = ("id", "state", "detector", "subject", *_PLACE_COLUMNS, "summary")
_TICKET_COLUMNS = ("id", "state", "kind", "subject", *_PLACE_COLUMNS, "title")
_UNITS = {"m": "minutes", "h": "hours", "d": "days"}


def detect(
    at: Annotated[
        str | None, typer.Option(help="Show what would have fired at this time, such as 2026-05-01T12:00:00Z.")
    ] = None,
    apply: Annotated[bool, typer.Option("--apply", help="With --at: store the findings and run workflows.")] = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Run every detector now, or as of a past time."""
    request = {"now": None if at is None else _time(at).isoformat(), "apply": apply or at is None}
    run = connect(url).post("/api/v1/detectors/run", request)
    _show(run, _FINDING_COLUMNS, f"No detector fires as of {run['now']}.", as_json)
    if not as_json and not run["applied"] and run["items"]:
        print("Nothing was stored. Add --apply to store these findings.")
    for problem in run["problems"]:
        typer.echo(plain(problem), err=True)
    if run["problems"]:
        raise typer.Exit(1)


@findings_app.callback()
def list_findings(
    context: typer.Context,
    state: Annotated[str | None, typer.Option(help="open, acknowledged or resolved.")] = None,
    detector: Annotated[str | None, typer.Option(help="Only this detector's findings.")] = None,
    subject: Annotated[str | None, typer.Option(help="Only this tool's or rule's findings.")] = None,
    where: Where = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    if only_lists(context, url, as_json):
        found = connect(url).get("/api/v1/findings", state=state, detector=detector, subject=subject, where=where)
        _show(found, _FINDING_COLUMNS, "No findings. `rca detect` runs the detectors now.", as_json)


@findings_app.command("show")
def show_finding(finding_id: FindingId, url: Url = None, as_json: AsJson = False) -> None:
    """Show a finding with its audit trail."""
    client = connect(url)
    finding = client.get(api_path("findings", finding_id))
    history = client.get(api_path("findings", finding_id, "history"))["items"]
    if as_json:
        print_json(finding | {"history": history})
        return
    print(plain(f"{finding['title']} ({finding['state']}, {finding['severity']})\n{finding['summary']}\n"))
    _table(history, ("time", "actor", "action", "detail"))


@findings_app.command()
def acknowledge(finding_id: FindingId, url: Url = None, as_json: AsJson = False) -> None:
    """Say that somebody is on it. No more updates are sent, only its end."""
    _act("findings", finding_id, "acknowledge", url, as_json)


@findings_app.command()
def silence(
    finding_id: FindingId,
    duration: Annotated[str, typer.Option("--for", help="Such as 30m, 4h or 7d; 0m lifts the silence.")] = "4h",
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Mute a finding's deliveries for a while."""
    match = re.fullmatch(r"(\d{1,4})([mhd])", duration)
    if match is None:
        raise BadInput(f"{duration!r} is not a duration. Write it like 30m, 4h or 7d.")
    length = timedelta(**{_UNITS[match[2]]: int(match[1])})
    until = (datetime.now(UTC) + length).isoformat(timespec="seconds") if length else None
    _act("findings", finding_id, "silence", url, as_json, {"until": until})


@findings_app.command()
def resolve(
    finding_id: FindingId,
    note: Annotated[str, typer.Option(help="What was done.")] = "",
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Resolve a finding. New evidence reopens it."""
    _act("findings", finding_id, "resolve", url, as_json, {"note": note})


@findings_app.command("reopen")
def reopen_finding(finding_id: FindingId, url: Url = None, as_json: AsJson = False) -> None:
    """Reopen a finding, or take an acknowledgement back."""
    _act("findings", finding_id, "reopen", url, as_json)


@findings_app.command("dry-run")
def dry_run(finding_id: FindingId, url: Url = None, as_json: AsJson = False) -> None:
    """Show what the workflows would do for a finding, without doing it."""
    _show_runs(connect(url).post(api_path("findings", finding_id, "dry-run")), as_json)


@findings_app.command()
def runs(
    state: Annotated[str | None, typer.Option(help="due, awaiting_approval, done, failed or cancelled.")] = None,
    finding: Annotated[str | None, typer.Option(help="Only this finding's runs.")] = None,
    where: Where = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List workflow runs with their steps."""
    _show_runs(connect(url).get("/api/v1/workflow-runs", state=state, finding_id=finding, where=where), as_json)


@findings_app.command()
def approve(run_id: RunId, step: StepNumber = None, url: Url = None, as_json: AsJson = False) -> None:
    """Let the step that awaits approval run."""
    _act("workflow-runs", str(run_id), "approve", url, as_json, {"step": step})


@findings_app.command()
def reject(run_id: RunId, step: StepNumber = None, url: Url = None, as_json: AsJson = False) -> None:
    """Cancel a run that awaits approval."""
    _act("workflow-runs", str(run_id), "reject", url, as_json, {"step": step})


@findings_app.command()
def retry(run_id: RunId, step: StepNumber = None, url: Url = None, as_json: AsJson = False) -> None:
    """Go on with a failed run, from the step that failed."""
    _act("workflow-runs", str(run_id), "retry", url, as_json, {"step": step})


@tickets_app.callback()
def list_tickets(
    context: typer.Context,
    state: Annotated[str | None, typer.Option(help="open, accepted, closed or wont_fix.")] = None,
    kind: Annotated[str | None, typer.Option(help="Such as schema_update_suggestion or incident.")] = None,
    where: Where = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    if only_lists(context, url, as_json):
        found = connect(url).get("/api/v1/tickets", state=state, kind=kind, where=where)
        _show(found, _TICKET_COLUMNS, "No tickets. One is opened for each finding.", as_json)


@tickets_app.command("show")
def show_ticket(ticket_id: TicketId, url: Url = None, as_json: AsJson = False) -> None:
    """Show a ticket. With --json it includes the samples."""
    ticket = connect(url).get(api_path("tickets", ticket_id))
    links = [f"{link['destination']}: {link['url']}" for link in ticket["links"]]
    heading = f"{ticket['title']} ({ticket['state']}, version {ticket['version']})"
    refused = f"Of the latest responses, {ticket['still_refused']} would still fail after accepting."
    print_result(ticket, as_json, heading, *links, *[refused] * bool(ticket["still_refused"]), "", ticket["body"])


@tickets_app.command()
def accept(ticket_id: TicketId, version: Version = None, url: Url = None, as_json: AsJson = False) -> None:
    """Make the proposed schema the tool's contract, and resolve the finding."""
    _act("tickets", ticket_id, "accept", url, as_json, {"version": version})


@tickets_app.command()
def close(
    ticket_id: TicketId,
    wont_fix: Annotated[bool, typer.Option("--wont-fix", help="Do not reopen it on a relapse.")] = False,
    version: Version = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Close a ticket."""
    _act("tickets", ticket_id, "close", url, as_json, {"wont_fix": wont_fix, "version": version})


@tickets_app.command("reopen")
def reopen_ticket(ticket_id: TicketId, url: Url = None, as_json: AsJson = False) -> None:
    """Reopen a ticket and its finding. For an accepted ticket, this also restores the earlier schema."""
    _act("tickets", ticket_id, "reopen", url, as_json)


def only_lists(context: typer.Context, url: str | None, as_json: bool) -> bool:
    """Whether no subcommand follows. One that does inherits `--url` and `--json`, which it would otherwise ignore."""
    if context.invoked_subcommand is not None:
        context.default_map = {context.invoked_subcommand: {"url": url, "as_json": as_json}}
    return context.invoked_subcommand is None


def _time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise BadInput(f"{text!r} is not a time. Write it like 2026-05-01T12:00:00Z.") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _act(collection: str, key: str, action: str, url: str | None, as_json: bool, body: Any = None) -> None:
    changed = connect(url).post(api_path(collection, key, action), body)
    noun = collection.replace("-", " ").removesuffix("s").capitalize()
    silenced = f", and silenced until {changed['silenced_until']}" if changed.get("silenced_until") else ""
    print_result(changed, as_json, f"{noun} {changed['id']} is {changed['state']}{silenced}.")


def _show(listing: dict[str, Any], columns: Sequence[str], when_empty: str, as_json: bool) -> None:
    if as_json:
        print_json(listing)
    elif items := listing["items"]:
        _table(items, [name for name in columns if name not in _PLACE_COLUMNS or _tells_apart(items, name)])
    else:
        print(when_empty)


def _tells_apart(items: list[dict[str, Any]], name: str) -> bool:
    """A title ends with the service or the environment only where there are several, even if one alone has findings."""
    named = any(item[name] and item[name] in item["title"].partition(" (")[2] for item in items)
    return named or len({item[name] for item in items}) > 1


def _show_runs(listing: dict[str, Any], as_json: bool) -> None:
    if not as_json:
        for run in listing["items"]:
            steps = enumerate(run["steps"], 1)
            run["steps"] = "\n".join(f"{n}. {step['name']}: {step['detail'] or step['state']}" for n, step in steps)
    _show(listing, ("id", "state", "workflow", "finding_id", "event", "steps"), "No workflow runs.", as_json)


def _table(items: Iterable[dict[str, Any]], columns: Sequence[str]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    headers = (Column(name.replace("_", " "), overflow="fold", no_wrap=name.endswith("id")) for name in columns)
    table = Table(*headers, box=None, pad_edge=False)
    for item in items:
        table.add_row(*(Text(plain("several" if item[name] is None else str(item[name]))) for name in columns))
    console = Console()
    # Piped output is not wrapped, so that grep finds each item on one line.
    (console if console.is_terminal else Console(width=1000)).print(table)
