"""The `rca` command, and the one place where errors become exit codes."""

import sys
from typing import Annotated, Any

import typer

import rca
from rca.cli import dataset, export, findings, operations, problems, rules, serving, tools, views
from rca.cli.files import analyze, compare, importing, record
from rca.cli.remote import plain
from rca.model.errors import BadInput, RcaError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

_COMMANDS: list[Any] = [
    serving.serve,
    serving.demo,
    analyze.analyze,
    importing.import_,
    record.record,
    compare.compare,
    views.trace,
    views.heatmap,
    findings.detect,
    problems.digest,
    serving.mcp,
    operations.status,
    operations.erase,
    operations.backup,
    operations.restore,
]
for _command in _COMMANDS:
    app.command(_command.__name__.rstrip("_"))(_command)
app.add_typer(problems.app, name="problems")
app.add_typer(findings.findings_app, name="findings")
app.add_typer(findings.tickets_app, name="tickets")
app.add_typer(tools.app, name="tools")
app.add_typer(rules.app, name="rules")
app.add_typer(export.app, name="export")
app.add_typer(dataset.app, name="dataset")


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"toolrca {rca.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Which tool calls of your agents fail, whose fault it is, who is affected and what changed."""


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="rca")
    except RcaError as error:
        typer.echo(f"Error: {plain(str(error))}", err=True)
        sys.exit(2 if isinstance(error, BadInput) else 1)
