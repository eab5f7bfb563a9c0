"""Reads tasks and their tools from files in the BFCL and ToolBench formats."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from rca.model.errors import BadInput
from rca.training.files import read_records
from rca.training.records import Task, Tool

_JSON_TYPES = {
    **dict.fromkeys(("dict", "object", "hashmap", "map"), "object"),
    **dict.fromkeys(("float", "double", "number"), "number"),
    **dict.fromkeys(("int", "integer", "long", "short", "byte"), "integer"),
    **dict.fromkeys(("array", "list", "tuple", "arraylist"), "array"),
    **dict.fromkeys(("bool", "boolean"), "boolean"),
    **dict.fromkeys(("str", "string", "char", "enum", "date (yyyy-mm-dd)"), "string"),
    "null": "null",
}


class CorpusTask(Struct):
    id: str
    task: Task
    tools: list[Tool]
    """The tools offered with the task."""
    solvers: list[str]
    """The tools that the corpus gives as the answer."""
    arguments: dict[str, Any] | None = None
    """The right call's arguments, if there is one call and they are known."""


class _ChatMessage(Struct):
    role: str
    content: str = ""


class _Function(Struct):
    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None


class _BfclTask(Struct):
    id: str | int
    question: list[list[_ChatMessage] | _ChatMessage] | str
    function: list[_Function] | _Function
    ground_truth: list[dict[str, dict[str, Any]]] | None = None


class _BfclAnswer(Struct):
    id: str | int
    ground_truth: list[dict[str, dict[str, Any]]]


class _Parameter(Struct):
    name: str
    type: str = "string"
    description: str | None = None


class _Api(Struct):
    tool_name: str
    api_name: str
    api_description: str | None = None
    required_parameters: list[_Parameter] = []
    optional_parameters: list[_Parameter] = []


class _ToolBenchTask(Struct):
    query: str
    api_list: list[_Api]
    query_id: str | int | None = None
    relevant: list[tuple[str, str]] = field(default_factory=list, name="relevant APIs")


def read_corpus(path: Path, answers: Path | None = None) -> Iterator[CorpusTask]:
    """Read tasks, recognising each record's format by its fields. BFCL keeps its answers in a second file."""
    truths = {str(one.id): one.ground_truth for one in read_records(answers, _BfclAnswer)} if answers else {}
    for number, record in enumerate(read_records(path, dict[str, Any]), 1):
        try:
            if "api_list" in record:
                yield _from_toolbench(msgspec.convert(record, _ToolBenchTask), number)
                continue
            task = msgspec.convert(record, _BfclTask)
        except msgspec.ValidationError as error:
            raise BadInput(
                f"{path}, record {number}: {error}. A BFCL task has id, question and function; "
                "a ToolBench task has query, api_list and relevant APIs."
            ) from error
        if answers is None and task.ground_truth is None:
            raise BadInput(f"{path}, record {number} has no ground_truth. Give BFCL's answer file with --answers.")
        yield _from_bfcl(task, truths.get(str(task.id)) or task.ground_truth or [])


def _from_bfcl(record: _BfclTask, truth: list[dict[str, dict[str, Any]]]) -> CorpusTask:
    turns = [_ChatMessage("user", record.question)] if isinstance(record.question, str) else record.question
    messages = [message for turn in turns for message in (turn if isinstance(turn, list) else [turn])]
    last = next((message for message in reversed(messages) if message.role == "user"), _ChatMessage("user"))
    context = "\n".join(
        one.content if one.role == "system" else f"{one.role}: {one.content}" for one in messages if one is not last
    )
    functions = record.function if isinstance(record.function, list) else [record.function]
    calls = [(name, arguments) for call in truth for name, arguments in call.items()]
    solvers = list(dict.fromkeys(name for name, _ in calls))
    tools = [Tool(tool.name, tool.description or "", _json_schema(tool.parameters or {})) for tool in functions]
    arguments = None
    if len(calls) == 1:
        correct = next((tool for tool in tools if tool.name == solvers[0]), Tool(""))
        arguments = _first_choices(calls[0][1], correct.required)
    return CorpusTask(str(record.id), Task(last.content.strip(), context.strip()), tools, solvers, arguments)


def _first_choices(allowed: dict[str, Any], required: list[str]) -> dict[str, Any]:
    """BFCL lists each argument's acceptable values; an empty string among them means that it may be left out."""
    arguments = {}
    for name, values in allowed.items():
        choices = values if isinstance(values, list) else [values]
        given = [value for value in choices if value != ""]
        if given and (len(given) == len(choices) or name in required):
            arguments[name] = _chosen(given[0])
    return arguments


def _chosen(value: Any) -> Any:
    if isinstance(value, list):
        return [_chosen(item) for item in value]
    return _first_choices(value, []) if isinstance(value, dict) else value


def _json_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Replace the corpus's own type names, such as `dict` and `float`, with JSON Schema's. Others allow any type."""
    result = dict(schema)
    if isinstance(kind := result.get("type"), str):
        if known := _JSON_TYPES.get(kind.strip().lower()):
            result["type"] = known
        else:
            del result["type"]
    if isinstance(items := result.get("items"), dict):
        result["items"] = _json_schema(items)
    if isinstance(properties := result.get("properties"), dict):
        result["properties"] = {
            name: _json_schema(inner) if isinstance(inner, dict) else inner for name, inner in properties.items()
        }
    return result


def _from_toolbench(record: _ToolBenchTask, number: int) -> CorpusTask:
    tools = []
    for api in record.api_list:
        properties = {
            parameter.name: _json_schema({"type": parameter.type, "description": parameter.description or ""})
            for parameter in api.required_parameters + api.optional_parameters
        }
        schema = {"type": "object", "properties": properties, "required": [one.name for one in api.required_parameters]}
        tools.append(Tool(_api_name(api.tool_name, api.api_name), (api.api_description or "").strip(), schema))
    solvers = list(dict.fromkeys(_api_name(*pair) for pair in record.relevant))
    return CorpusTask(str(number if record.query_id is None else record.query_id), Task(record.query), tools, solvers)


def _api_name(tool: str, api: str) -> str:
    return re.sub(r"[\W_]+", "_", f"{api} for {tool}").strip("_").lower()
