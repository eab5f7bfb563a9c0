"""Puts a choice between tools to a model, and reads its answer."""

import json
import re
from collections.abc import Sequence
from string import ascii_uppercase

from rca.chat import json_in
from rca.training.records import Task, Tool

CATEGORY_GUIDE = (
    "Its category is one of: resource (the tool works on something else), permission (it needs rights that the task "
    "lacks), version (it is outdated), semantic (it does another job), parameter (its parameters cannot express the "
    "task), precondition (it needs something that is not there yet)."
)


def describe_task(task: Task) -> str:
    return (f"Context: {task.context}\n\n" if task.context else "") + f"Task: {task.description}"


def describe_tool(tool: Tool) -> str:
    definition = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return json.dumps(definition, ensure_ascii=False)


def choice_prompt(task: Task, options: Sequence[Tool], *, with_reasons: bool = False) -> str:
    listed = "\n".join(f"{ascii_uppercase[index]}. {describe_tool(tool)}" for index, tool in enumerate(options))
    form = 'Reply with JSON only: {"answer": "<letter>"}'
    if with_reasons:
        form = (
            f"Give a one-sentence reason for rejecting each of the others. {CATEGORY_GUIDE}\nReply with JSON only: "
            '{"answer": "<letter>", "reasons": {"<letter>": {"category": "...", "reason": "..."}}}'
        )
    return f"{describe_task(task)}\n\nTools:\n{listed}\n\nWhich tool should be called? {form}"


def option_named(label: str, options: Sequence[Tool]) -> Tool | None:
    """The option with this name or letter."""
    label = label.strip()
    letters = dict(zip(ascii_uppercase, options, strict=False))
    return next((tool for tool in options if tool.name == label), None) or letters.get(label.strip("().").upper())


def read_choice(reply: str, options: Sequence[Tool]) -> Tool | None:
    """The option that a model's reply chooses, or None unless it chooses exactly one."""
    text = reply.rsplit("</think>", 1)[-1].strip()
    if "Tools:\nA. " in text:
        # A weak model repeats the question, and its list of options is no answer.
        return None
    # The pattern also reads an answer whose JSON was cut off by the token limit.
    quoted = re.search(r'"answer"\s*:\s*"([^"]+)"', text)
    text = str(json_in(text).get("answer") or (quoted[1] if quoted else text))
    if tool := option_named(text, options):
        return tool
    letters = set(re.findall(r"(?:^\(?|[Aa]nswer(?: is|:)\W*)([A-Z])(?=[.):*]|\s*$)", text, re.MULTILINE))
    if len(letters) == 1:
        return option_named(letters.pop(), options)
    if used := re.search(r"\bUse `([^`]+)`", text):
        return option_named(used[1], options)
    named = [tool for tool in options if re.search(rf"(?<![\w.]){re.escape(tool.name)}(?!\.?\w)", text)]
    return named[0] if len(named) == 1 else None
