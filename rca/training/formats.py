"""Turns triplets and argument pairs into the chat-with-tools rows that TRL and ms-swift read."""

import json
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, get_args

import msgspec
from msgspec import Struct

from rca.model.errors import BadInput
from rca.model.text import json_object
from rca.training.files import read_records
from rca.training.privacy import mask_triplet
from rca.training.records import ArgumentPair, RejectedTool, Task, Tool, Triplet

Trainer = Literal["trl", "swift"]
Ablation = Literal["positives", "negatives", "reasons"]
ABLATIONS: tuple[Ablation, ...] = get_args(Ablation)
NEGATIVES = 2

Row = dict[str, Any]

_NAME_ONLY = "Name the tool to call for this. Do not call it yet."


class _Reply(Struct):
    """The assistant's turn: text, then a call if its arguments are known."""

    text: str
    tool: str = ""
    arguments: dict[str, Any] | str | None = None


def read_lessons(path: Path) -> Iterator[Triplet | ArgumentPair]:
    for number, record in enumerate(read_records(path, dict[str, Any]), 1):
        try:
            yield (
                msgspec.convert(record, ArgumentPair)
                if "chosen" in record
                else mask_triplet(msgspec.convert(record, Triplet))
            )
        except msgspec.ValidationError as error:
            raise BadInput(f"{path}, record {number}: {error}. Give triplets or argument pairs.") from error


def _prompt(task: Task, *, name_only: bool = False) -> list[Row]:
    system = [{"role": "system", "content": task.context}] if task.context else []
    return [*system, {"role": "user", "content": task.description + (f"\n\n{_NAME_ONLY}" if name_only else "")}]


def _messages(reply: _Reply, trainer: Trainer) -> list[Row]:
    if reply.arguments is None:
        return [{"role": "assistant", "content": f"{reply.text}\nUse `{reply.tool}`.".strip()}]
    call = {"name": reply.tool, "arguments": reply.arguments}
    if trainer == "trl":
        return [{"role": "assistant", "content": reply.text, "tool_calls": [{"type": "function", "function": call}]}]
    said = [{"role": "assistant", "content": reply.text}] if reply.text else []
    return [*said, {"role": "tool_call", "content": json.dumps(call, ensure_ascii=False)}]


def _tools(tools: Sequence[Tool], order: str) -> str:
    """The tools as JSON text, which both trainers parse. Arrow would pad objects with each other's keys."""
    listed = [
        {
            "type": "function",
            "function": {
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters or {"type": "object", "properties": {}},
            },
        }
        for tool in tools
        if not isinstance(tool, RejectedTool) or tool.offered
    ]
    random.Random(order).shuffle(listed)
    return json.dumps(listed, ensure_ascii=False)


def closest_negatives(triplet: Triplet) -> list[RejectedTool]:
    return sorted(triplet.rejected_tools, key=lambda tool: -tool.similarity)[:NEGATIVES]


def rejections(negatives: Sequence[RejectedTool], ablation: Ablation) -> str:
    """What the assistant says before it chooses, which is all that the three sets differ in."""
    lines = {
        "positives": [],
        "negatives": [f"Not `{tool.name}`." for tool in negatives],
        "reasons": [f"Not `{tool.name}` ({tool.rejection_category}): {tool.rejection_reason}" for tool in negatives],
    }
    return "\n".join(lines[ablation])


def sft_row(triplet: Triplet, trainer: Trainer, seed: int, ablation: Ablation = "reasons") -> Row:
    """A fine-tuning row with the correct tool and the two closest wrong ones."""
    negatives, correct = closest_negatives(triplet), triplet.correct_tool
    reply = _Reply(rejections(negatives, ablation), correct.name, json_object(correct.arguments))
    return {
        "id": triplet.id,
        "messages": _prompt(triplet.task, name_only=reply.arguments is None) + _messages(reply, trainer),
        "tools": _tools([correct, *negatives], f"{seed}:{triplet.id}"),
    }


def preference_rows(record: Triplet | ArgumentPair, trainer: Trainer, seed: int) -> Iterator[Row]:
    """One row for each rejected tool, or one for a pair of arguments."""
    if isinstance(record, ArgumentPair):
        chosen = _Reply("", record.tool.name, json_object(record.chosen))
        bad = json_object(record.rejected)
        rejected = _Reply("", record.tool.name, record.rejected if bad is None else bad)
        yield _preference(record.id, record.task, _tools([record.tool], ""), chosen, rejected, trainer)
        return
    tools = _tools(record.tools, f"{seed}:{record.id}")
    right = json_object(record.correct_tool.arguments)
    for number, tool in enumerate(record.rejected_tools):
        wrong = None if right is None else json_object(tool.arguments)
        if right is not None and wrong is None:
            wrong = {name: value for name, value in right.items() if name in tool.properties}
        chosen, rejected = _Reply("", record.correct_tool.name, right), _Reply("", tool.name, wrong)
        yield _preference(f"{record.id}-{number}", record.task, tools, chosen, rejected, trainer)


def _preference(key: str, task: Task, tools: str, chosen: _Reply, rejected: _Reply, trainer: Trainer) -> Row:
    prompt = _prompt(task, name_only=chosen.arguments is None)
    good, bad = _messages(chosen, trainer), _messages(rejected, trainer)
    if trainer == "trl":
        return {"id": key, "prompt": prompt, "chosen": good, "rejected": bad, "tools": tools}
    return {
        "id": key,
        "messages": prompt + good,
        "rejected_messages": prompt + bad,
        "tools": tools,
        "rejected_tools": tools,
    }
