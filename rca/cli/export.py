"""`rca export`: training data from a running service."""

from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from rca.cli.problems import ProblemId
from rca.cli.remote import Url, Where, connect, print_result
from rca.model.errors import RcaError
from rca.model.text import counted
from rca.training.files import write_lines

app = typer.Typer(help="Write rewards, triplets and other training data from the service.", no_args_is_help=True)

Start = Annotated[str | None, typer.Option("--from", help="RFC 3339. Default: the first call.", show_default=False)]
End = Annotated[str | None, typer.Option("--to", help="RFC 3339. Default: the last call.", show_default=False)]
Out = Annotated[
    Path | None, typer.Option("--out", "-o", help="The file to write. Default: standard output.", show_default=False)
]
Summary = Annotated[bool, typer.Option("--json", help="With --out, print the summary as JSON. The data always is.")]


def _export(url: str | None, path: str, out: Path | None, as_json: bool, **params: Any) -> None:
    with connect(url) as client:
        count = write_lines(out, client.lines(f"/api/v1/{path}", **params))
    if out:
        print_result({"file": str(out), "lines": count}, as_json, f"Wrote {counted(count, 'line')} to {out}.")


def _add_export(name: str, description: str) -> None:
    @app.command(name, help=description)
    def run(
        start: Start = None,
        end: End = None,
        where: Where = None,
        out: Out = None,
        url: Url = None,
        as_json: Summary = False,
    ) -> None:
        _export(url, f"exports/{name}", out, as_json, from_=start, to=end, where=where)


_add_export("rewards", "One reward a call.")
_add_export("triplets", "Wrong choices of tool, each with the right tool and a reason.")
_add_export("pairs", "Bad arguments, each with the good ones that followed.")


@app.command()
def cases(
    problem_id: ProblemId,
    start: Start = None,
    end: End = None,
    where: Where = None,
    limit: Annotated[int, typer.Option(help="The most cases.")] = 100,
    out: Out = None,
    url: Url = None,
    as_json: Summary = False,
) -> None:
    """A problem's failing calls as regression cases."""
    path = f"problems/{quote(problem_id, safe='')}/cases"
    _export(url, path, out, as_json, from_=start, to=end, where=where, limit=limit)


@app.command()
def examples(
    start: Start = None,
    end: End = None,
    where: Where = None,
    limit: Annotated[int, typer.Option(help="The most queries for one tool.")] = 1000,
    out: Out = None,
    url: Url = None,
    as_json: Summary = False,
) -> None:
    """The queries that each tool is confirmed to serve, for `rca dataset build --solved`."""
    _export(url, "examples", out, as_json, from_=start, to=end, where=where, limit=limit)


@app.command()
def corrections(where: Where = None, out: Out = None, url: Url = None, as_json: Summary = False) -> None:
    """The corrections that cover all calls like theirs, as a rule file."""
    _export(url, "exports/corrections", out, as_json, where=where)


@app.command()
def task_tree(
    intent: Annotated[str, typer.Option(help="The traces' rca.intent. Default: all traces.", show_default=False)] = "",
    start: Start = None,
    end: End = None,
    where: Where = None,
    out: Out = None,
    url: Url = None,
) -> None:
    """Propose a task tree: the sub-tasks of finished traces, their order, and weights from their part in success."""
    proposal = connect(url).get("/api/v1/exports/task-tree", intent=intent, from_=start, to=end, where=where)
    if proposal["yaml"] is None:
        raise RcaError(proposal["summary"])
    write_lines(out, proposal["yaml"].splitlines())
    if out:
        print_result(None, False, proposal["summary"], f"Read {out}, and name it in training.task_trees to adopt it.")


@app.command()
def reviews(where: Where = None, out: Out = None, url: Url = None, as_json: Summary = False) -> None:
    """People's decisions from the review page, for `rca dataset check --reviews`."""
    _export(url, "exports/reviews", out, as_json, where=where)
