"""A comparison for a terminal, or as Markdown."""

from collections.abc import Callable, Iterator

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from rca.analysis.comparison.compare import Comparison
from rca.analysis.comparison.statistics import Change
from rca.analysis.comparison.wording import amount, headline, points, rate, reading, tool_label
from rca.cli.remote import plain

Quoting = Callable[[str], str]

# GitHub refuses a comment of over 65,536 characters.
_MOST_TOOLS = 40
_LONGEST_TEXT = 200


def print_tables(comparison: Comparison) -> None:
    console = Console(highlight=False, width=None if Console().is_terminal else 200)
    console.print(Text(headline(comparison, quoted=_one_line), style="bold"))
    for headings, *rows in _tables(comparison, _one_line):
        table = Table(*(Column(text, overflow="fold") for text in headings), box=box.SIMPLE_HEAD, show_edge=False)
        for row in rows:
            table.add_row(*map(Text, row), style="red" if "worse" in row else None)
        console.print("", table)


def print_markdown(comparison: Comparison) -> None:
    print(f"### {headline(comparison, quoted=_code)}")
    for headings, *rows in _tables(comparison, _code):
        print("", *(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows)), sep="\n")
    print("\nEach turn counts once, however often it retried. A reading allows for the number of tools tested.")


def _one_line(text: str) -> str:
    return plain(" ".join(text.split()))[:_LONGEST_TEXT]


def _code(text: str) -> str:
    """Nothing in a code span is a mention or a link, as long as it cannot end the span or its cell."""
    return f"`{_one_line(text).translate(str.maketrans('`|', 'ˋ¦')) or ' '}`"


def _tables(comparison: Comparison, quoted: Quoting) -> Iterator[list[list[str]]]:
    """Each begins with its headings."""
    tools = [["Tool", "Reading", "Failure rate", "Points (95% interval)", "Turns", "Usual ms"]]
    for row in comparison.tools[:_MOST_TOOLS]:
        tools.append([quoted(tool_label(row)), *_rate_cells(row.rate), _counts(row.turns), _pair(row.duration_ms)])
        if row.went("higher") or row.went("lower"):
            tools += [[f"↳ {layer}", *_rate_cells(change), "", ""] for layer, change in row.layers.items()]
    if (more := len(comparison.tools) - _MOST_TOOLS) > 0:
        tools.append([f"{more:,} more (see --json)", *[""] * 5])
    if comparison.made_up_tools.before or comparison.made_up_tools.after:
        tools.append(["Made-up tools", *_rate_cells(comparison.made_up_tools), _counts(comparison.turns), ""])
    yield [*tools, ["All, at an equal mix", *_rate_cells(comparison.rate), _counts(comparison.turns), ""]]
    yield [["Calls a turn", "Tokens a turn"], [_pair(comparison.calls_a_turn), _pair(comparison.tokens_a_turn)]]
    for title, problems in (("New", comparison.new_problems), ("Vanished", comparison.vanished_problems)):
        if problems:
            yield [[f"{title} problem", "Tool", "Verdict", "Turns"]] + [
                [
                    quoted(each.template or "(no message)"),
                    quoted(tool_label(each)),
                    f"{each.layer} / {each.fault_type}" if each.layer else "unattributed",
                    f"{each.turns:,}{' (may be chance)' * each.may_be_chance}",
                ]
                for each in problems
            ]


def _rate_cells(change: Change) -> list[str]:
    return [reading(change), f"{rate(change.before)} → {rate(change.after)}", points(change)]


def _pair(change: Change) -> str:
    mark = {"higher": " ▲", "lower": " ▼"}.get(change.reading, "")
    return f"{amount(change.before)} → {amount(change.after)}{mark}"


def _counts(counts: tuple[int, int]) -> str:
    return f"{counts[0]:,} → {counts[1]:,}"
