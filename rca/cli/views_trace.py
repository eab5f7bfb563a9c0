"""One trace in a terminal."""

from collections.abc import Iterator
from typing import Any

from rich.console import Console
from rich.text import Text

from rca.cli.remote import plain
from rca.model.text import counted

_OUTCOME_STYLES = {"ok": "green", "failed": "bold red", "interrupted": "yellow", "unknown": "dim"}
_DEEPEST = 20
_LONGEST = 300


def print_trace(reply: dict[str, Any]) -> None:
    calls = reply["calls"]
    failures = sum(call["failed"] for call in calls)
    who = [f"{name} {_line(reply[f'{name}_id'])}" for name in ("user", "session") if reply[f"{name}_id"]]
    lines = [
        Text(f"Trace {reply['trace_id']}: {failures:,} of {counted(len(calls), 'call')} failed", "bold"),
        Text(", ".join([reply["start_time"], f"{reply['duration_ms']:,.0f} ms", *who]), "dim"),
        Text(),
        *_tree(reply["spans"]),
    ]
    if error := reply["model_error"]:
        ending = f"The turn ended with no reply from the model ({error['kind']}): {_line(error['message'])}"
        lines.insert(1, Text(ending, "bold red"))
    answers = {key: group["answer"] for group in reply["unrecovered"] for key in group["call_keys"]}
    for earlier in reply["resumes"]:
        lines += [Text(), Text(f"It answers calls that are listed in trace {earlier}.")]
    for number, call in enumerate(calls, 1):
        lines += [Text(), *_call(number, call)]
        if answer := answers.get(call["call_key"]):
            lines.append(Text.assemble(("   Never made good. The user was told: ", "yellow"), _line(answer)))
    console = Console(highlight=False, soft_wrap=True)
    for line in lines:
        console.print(line)


def _tree(spans: list[dict[str, Any]]) -> Iterator[Text]:
    for span, guide in zip(spans, _guides([min(span["depth"], _DEEPEST) for span in spans]), strict=True):
        tokens = span["input_tokens"] + span["output_tokens"]
        notes = [
            span["kind"] if span["kind"] != "other" else "",
            f"{span['duration_ms']:,.0f} ms",
            counted(tokens, "token") if tokens else "",
            "orphan" if span["orphan"] else "",
        ]
        name = (f"✗ {_line(span['name'])}", "red") if span["failed"] else (_line(span["name"]), "")
        yield Text.assemble((guide, "dim"), name, (f"  {', '.join(filter(None, notes))}", "dim"))


def _guides(depths: list[int]) -> list[str]:
    """The tree's lines to the left of each row, worked out from the last row up."""
    guides = []
    continued: set[int] = set()
    for depth in reversed(depths):
        rails = "".join("│  " if level in continued else "   " for level in range(1, depth))
        guides.append(rails + ("├─ " if depth in continued else "└─ ") if depth else "")
        continued = {level for level in continued if level < depth} | {depth}
    return guides[::-1]


def _call(number: int, call: dict[str, Any]) -> Iterator[Text]:
    verdict = call["outcome"]
    if call["failed"]:
        verdict += f": {call['layer']} / {call['fault_type']}" if call["layer"] else ": unattributed"
    elif call["repeat_of"]:
        verdict += ", but a repeat that gained nothing"
    name = _line(call["tool"]) or "(unnamed)"
    yield Text.assemble(f"{number}. ", (name, "bold"), "  ", (verdict, _OUTCOME_STYLES[call["outcome"]]))
    if call["answered_in"]:
        yield Text.assemble((f"   {'answered':<10}", "dim"), f"in trace {call['answered_in']}")
    for field in ("approval", "rule", "basis", "evidence", "arguments", "result"):
        if call[field]:
            yield Text.assemble((f"   {field:<10}", "dim"), _line(call[field]))
    for warning in call["warnings"]:
        yield Text.assemble((f"   {'warning':<10}", "yellow"), _line(warning))


def _line(text: str) -> str:
    return plain(" ".join(text[:_LONGEST].split())) + ("…" if len(text) > _LONGEST else "")
