"""`rca compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from rca.cli.files.reading import judged_files, report_problems
from rca.cli.remote import AsJson, Url, Where, connect, print_json
from rca.cli.serving import Rules
from rca.model.errors import BadInput, RcaError

if TYPE_CHECKING:
    from rca.analysis.comparison.sides import Side


def compare(
    before: Annotated[str, typer.Argument(help="A file or a folder; with --by, a value or a period.")],
    after: Annotated[str, typer.Argument(help="The same for the side that may have got worse.")],
    as_json: AsJson = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown for a pull request.")] = False,
    rules: Rules = None,
    by: Annotated[
        str | None,
        typer.Option(help="Ask the service, by an attribute such as service.version, or by `time` for two FROM/TO."),
    ] = None,
    last: Annotated[str | None, typer.Option(help="With --by ATTRIBUTE, the range: 15m, 24h (default), 7d.")] = None,
    where: Where = None,
    url: Url = None,
) -> None:
    """Say whether tool use got worse. The exit code is 1 for a regression, and 2 for bad input or no calls."""
    from rca.analysis.comparison.compare import Comparison
    from rca.analysis.comparison.compare import compare as compare_sides
    from rca.cli.files.comparison_tables import print_markdown, print_tables
    from rca.masking import mask_personal
    from rca.queries.periods import DEFAULT_LENGTH

    if as_json and markdown:
        raise BadInput("Give either --json or --markdown.")
    if rules if by else last or where or url:
        raise BadInput("--last, --where and --url only go with --by, and --rules only with files.")
    if by == "time" and last:
        raise BadInput("--last does not go with --by time, since BEFORE and AFTER are the periods.")
    try:
        if by:
            reply = connect(url).get("/api/v1/comparison", by=by, before=before, after=after, last=last, where=where)
            result = msgspec.convert(reply, Comparison)
        else:
            result = compare_sides(_side(Path(before), rules), _side(Path(after), rules))
    except RcaError as error:
        # The exit code of other errors would read as a regression.
        raise BadInput(str(error)) from None
    for name, turns in zip((before, after), result.turns, strict=True):
        if not turns and by not in (None, "time"):
            length = last or DEFAULT_LENGTH
            raise BadInput(f"No tool call of the last {length} has {by}={name}. Check the value, or widen --last.")
        if not turns:
            raise BadInput(f"{name}: No tool call was found, so there is nothing to compare.")
    for problem in result.new_problems + result.vanished_problems:
        problem.template = mask_personal(problem.template)
    (print_json if as_json else print_markdown if markdown else print_tables)(result)
    raise typer.Exit(1 if result.verdict == "regression" else 0)


def _side(path: Path, rules: Path | None) -> "Side":
    from rca.analysis.comparison.sides import read_side
    from rca.storage.selection import Selection

    with judged_files([path], rules) as service:
        try:
            report_problems(service.status())
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from None
        return read_side(service.engine, Selection())
