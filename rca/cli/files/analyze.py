"""`rca analyze`."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from rca.cli.files.reading import FILES_HELP, judged_files, report_problems
from rca.cli.problems import ranked_lines
from rca.cli.remote import AsJson, plain, print_json
from rca.cli.serving import Rules
from rca.model.errors import BadInput, RcaError

if TYPE_CHECKING:
    from rca.runtime.service import Service
    from rca.storage.engine import Engine
    from rca.storage.selection import Selection

_PRINTED_PROBLEMS, _LISTED_PROBLEMS = 5, 50
_LISTED = ("trace_id", "call_key", "tool", "outcome", "layer", "fault_type", "basis", "rule", "evidence", "repeat_of")


def analyze(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help=FILES_HELP)],
    as_json: AsJson = False,
    html: Annotated[Path | None, typer.Option(metavar="OUT", help="Also write a self-contained report.")] = None,
    rules: Rules = None,
    list_calls: Annotated[
        bool, typer.Option("--calls", help="List each call's verdict instead, a line each; with --json as JSON Lines.")
    ] = False,
    fail_above: Annotated[
        str | None, typer.Option(metavar="RATE", help="Exit with 1 if more of the calls failed, such as 5% or 0.05.")
    ] = None,
) -> None:
    """Attribute the tool calls in files, with no server and nothing kept."""
    from rca.analysis.heatmap.cells import heatmap
    from rca.cli.views_heatmap import print_heatmap
    from rca.queries.exports import masked_silent_failures
    from rca.queries.silent_failures import silent_failures

    highest = None if fail_above is None else _rate(fail_above)
    with judged_files(files, rules) as service:
        status, calls = service.status(), _all_calls(service.engine)
        reply = msgspec.json.decode(msgspec.json.encode(heatmap(service.engine, calls)))
        reply["silent_failures"] = msgspec.to_builtins(masked_silent_failures(silent_failures(service.engine, calls)))
        reply["problems"] = (
            [] if list_calls else _problems(service, calls, _LISTED_PROBLEMS if as_json else _PRINTED_PROBLEMS)
        )
        if html:
            _write_report(service, calls, html)
        if list_calls:
            _list_calls(service.engine, calls, as_json)
        else:
            (print_json if as_json else print_heatmap)(reply)
            if reply["problems"] and not as_json:
                typer.echo(plain("\n".join(["", "What to fix first", *ranked_lines(reply["problems"], with_id=False)])))
    report_problems(status, bool(reply["silent_failures"]["model_errors"]))
    if highest is not None and not reply["calls"]:
        raise BadInput("No tool call was found, so there is no failure rate to check.")
    if highest is not None and reply["rate"] > highest:
        raise RcaError(f"{reply['rate']:.2%} of the calls failed, which is above {highest:.2%}.")


def _rate(text: str) -> float:
    try:
        rate = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        rate = -1
    if not 0 <= rate < 1:
        raise BadInput(f"--fail-above is {text!r}. Give a rate below 100%, such as 5% or 0.05.")
    return rate


def _all_calls(engine: "Engine") -> "Selection":
    from rca.queries.facets import first_and_last
    from rca.storage.selection import Selection

    first, last = (at.replace(microsecond=0) for at in first_and_last(engine, Selection()) or [datetime.now(UTC)] * 2)
    return Selection(first, last + timedelta(seconds=1))


def _problems(service: "Service", calls: "Selection", limit: int) -> list[dict[str, Any]]:
    from rca.queries.exports import masked_problem

    return list(msgspec.to_builtins([masked_problem(problem) for problem in service.problems.listed(calls, limit)]))


def _write_report(service: "Service", calls: "Selection", path: Path) -> None:
    from rca.server.web.report import render

    try:
        path.write_text(render(service.engine, service.problems, calls), encoding="utf-8")
    except OSError as error:
        raise RcaError(f"Cannot write {path}: {error.strerror}.") from None
    typer.echo(f"Report written to {path}", err=True)


def _list_calls(engine: "Engine", calls: "Selection", as_json: bool) -> None:
    from rca.masking import mask_personal
    from rca.queries.calls import order_by

    for row in engine.stream(*calls.select(*_LISTED, then=order_by("time", "asc"))):
        row["evidence"] = " ".join(mask_personal(row["evidence"]).split())
        if as_json:
            print_json({name: value or None for name, value in row.items()}, indent=None)
        else:
            typer.echo(plain("\t".join(" ".join(value.split()) or "-" for value in row.values())))
