"""`rca rules`: check and list attribution rules, on local files."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from rca.cli.remote import AsJson, plain, print_json, print_result
from rca.model.errors import BadInput

if TYPE_CHECKING:
    from rca.verdicts.judge import Judge

app = typer.Typer(no_args_is_help=True, help="Check and list attribution rules.", rich_markup_mode=None)

Paths = Annotated[
    list[Path] | None,
    typer.Argument(
        help="Your rule folder, or rule files. Default: RCA_RULES, else only the shipped rules.", show_default=False
    ),
]


@app.command()
def check(paths: Paths = None, as_json: AsJson = False) -> None:
    """Read the rules and contracts, and run every rule's examples. Exits with 1 if anything is wrong."""
    from rca.contracts.files import contract_paths, read_contracts
    from rca.verdicts.rules.examples import check_examples

    given = _given(paths)
    with _judge(given) as judge:
        report = check_examples(judge)
    for path in (path for folder in given for path in contract_paths(folder / "contracts")):
        try:
            read_contracts(path)
        except BadInput as error:
            report.problems.append(str(error))
    notes = [f"Note: {name} has no examples, so nothing shows that it works." for name in report.untested]
    totals = f"Rules: {report.rules}. Examples: {report.examples}. Problems: {len(report.problems)}."
    print_result(report, as_json, *report.problems, *notes, totals)
    if report.problems:
        raise typer.Exit(1)


@app.command("list")
def list_rules(paths: Paths = None, as_json: AsJson = False) -> None:
    """Print the rules in the order in which they apply."""
    from rca.verdicts.rules.files import summary_of

    with _judge(_given(paths)) as judge:
        rules, problems = [summary_of(rule) for rule in judge.rules], judge.problems
    if as_json:
        print_json({"items": rules, "problems": problems})
        return
    width = max((len(rule.name) for rule in rules), default=0)
    for rule in rules:
        verdict = f"{rule.layer} / {rule.fault_type}" if rule.layer else rule.outcome
        typer.echo(plain(f"{rule.name:{width}}  {verdict:27}  {rule.description}"))
    for problem in problems:
        typer.echo(plain(problem), err=True)


def _given(paths: list[Path] | None) -> list[Path]:
    given = paths or [Path(folder) for folder in [os.environ.get("RCA_RULES")] if folder]
    for path in given:
        if not path.exists():
            raise BadInput(f"{path} does not exist. Give a rule folder or a rule file.")
    return given


@contextmanager
def _judge(paths: list[Path]) -> Iterator["Judge"]:
    from rca.storage.engine import open_embedded
    from rca.verdicts.judge import Judge
    from rca.verdicts.rules.files import rule_paths

    files = [file for path in paths for file in (rule_paths(path) if path.is_dir() else [path])]
    with TemporaryDirectory() as folder, closing(open_embedded(Path(folder))) as engine:
        yield Judge(engine, lambda: files)
