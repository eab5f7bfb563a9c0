"""The heatmap in a terminal."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rca.cli.remote import plain
from rca.model.taxonomy import FAULT_TYPES, LAYERS, SCOPES
from rca.model.text import counted

_HEAT = ("black on #fdeae6", "black on #fbcfc6", "black on #f5a394", "bold white on #cf4a3c", "bold white on #a8261f")
_MOST_TOOLS = 10


def print_heatmap(reply: dict[str, Any]) -> None:
    console = Console(highlight=False)
    console.print(Text(_headline(reply), style="bold"))
    for line in _silent_failures(**reply.get("silent_failures", {})):
        console.print(Text(plain(line)))
    if not reply["failures"]:
        return
    console.print("", _grid(reply["cells"]), "")
    scopes = {scope: sum(cell["count"] for cell in reply["cells"] if cell["scope"] == scope) for scope in SCOPES}
    console.print("Scope: " + ", ".join(f"{scope} {count:,}" for scope, count in scopes.items()))
    if reply["unattributed"]:
        console.print(f"Unattributed for lack of evidence: {reply['unattributed']:,}")
    if guessed := [cell for cell in reply["cells"] if cell["guessed"]]:
        console.print("Guessed: " + _guesses(guessed))
    if reply["cohorts"]:
        console.print("", _rates("cohort", [(_cohort_name(cohort), cohort) for cohort in reply["cohorts"]]))
    tools = [(tool["tool"] or "(unnamed)", tool) for tool in reply["tools"]]
    console.print("", _rates("tool", tools[:_MOST_TOOLS]))
    if len(tools) > _MOST_TOOLS:
        console.print(f"{len(tools) - _MOST_TOOLS:,} more with failures; --json lists them all.", style="dim")


def _headline(reply: dict[str, Any]) -> str:
    if not reply["calls"]:
        return "No tool calls."
    counts = f"{counted(reply['calls'], 'call')}, {reply['failures']:,} failed"
    if reply["baseline"] is None:
        return f"{counts} ({reply['rate']:.1%})."
    comparison = "up from" if reply["above_baseline"] else "against"
    return f"{counts} ({reply['rate']:.1%}, {comparison} {reply['baseline']:.1%} in the period before)."


def _silent_failures(repeats: Sequence[Any] = (), model_errors: Sequence[Any] = ()) -> Iterator[str]:
    for errors in model_errors:
        turns, message = errors["turns"], " ".join(errors["message"].split())[:160]
        yield f"{counted(turns, 'turn')} ended with no reply from the model ({errors['kind']}): {message}"
    if repeats:
        counts = Counter[str]()
        for each in repeats:
            counts[each["tool"]] += each["calls"]
        tools = ", ".join(f"{tool} {count:,}" for tool, count in counts.most_common(_MOST_TOOLS))
        yield f"Repeats of the same call that gained nothing: {tools}"


def _grid(cells: list[dict[str, Any]]) -> Table:
    counts: Counter[tuple[str, str]] = Counter()
    for cell in cells:
        counts[cell["layer"], cell["fault_type"]] += cell["count"]
    largest = max(counts.values(), default=0)
    table = Table(box=box.SIMPLE_HEAD, padding=0, show_edge=False)
    table.add_column(no_wrap=True, min_width=8)
    for kind in FAULT_TYPES:
        table.add_column(kind.replace("_", "\n"), justify="center", width=max(10, *map(len, kind.split("_"))))
    for layer in LAYERS:
        table.add_row(Text(layer, style="bold"), *(_cell(counts[layer, kind], largest) for kind in FAULT_TYPES))
    return table


def _guesses(cells: list[dict[str, Any]]) -> str:
    counts: Counter[str] = Counter()
    for cell in cells:
        counts[f"{cell['layer']}/{cell['fault_type']}"] += cell["guessed"]
    return ", ".join(f"{name} {count:,}" for name, count in counts.most_common())


def _cell(count: int, largest: int) -> Text:
    if not count:
        return Text("·", style="dim")
    return Text(f"{count:,}", style=_HEAT[math.ceil(len(_HEAT) * (count / largest) ** 0.7) - 1])


def _cohort_name(cohort: dict[str, Any]) -> str:
    name = _terms(cohort["where"]) + (f" in {cohort['tool']}" if cohort["tool"] else "")
    notes = [] if cohort["new"] is None else ["new" if cohort["new"] else "not new"]
    notes += [f"others {cohort['others_rate']:.1%}"] if cohort["others_rate"] is not None else []
    notes += [f"equally {_terms(cohort['alike'])}"] if cohort["alike"] else []
    return f"{name} ({'; '.join(notes)})" if notes else name


def _terms(where: dict[str, str]) -> str:
    return ", ".join(f"{attribute}={value}" for attribute, value in where.items())


def _rates(title: str, rows: list[tuple[str, dict[str, Any]]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column(title, overflow="fold")
    for heading in ("calls", "failed", "rate", "baseline"):
        table.add_column(heading, justify="right", no_wrap=True)
    for name, row in rows:
        baseline = "-" if row["baseline"] is None else f"{row['baseline']:.1%}"
        table.add_row(Text(plain(name)), f"{row['calls']:,}", f"{row['failures']:,}", f"{row['rate']:.1%}", baseline)
    return table
