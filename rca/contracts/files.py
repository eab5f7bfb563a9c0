"""Contracts as people write them: the fields of one, and the files that hold many."""

from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import re2
import yaml
from msgspec import UNSET, Meta, Struct, UnsetType

from rca.contracts.schemas import require_schema
from rca.model.errors import BadInput, TooLarge

MAX_CONTRACT_BYTES = 1 << 20
MAX_FILE_BYTES = 16 << 20
MAX_NAME = 256

_SUFFIXES = (".yaml", ".yml", ".json")
_MAX_VALUES = 500_000
_QUIET = re2.Options()
_QUIET.log_errors = False
_FOREIGN_NAMES = {"inputSchema": "input_schema", "parameters": "input_schema", "outputSchema": "output_schema"}

JsonSchema = dict[str, Any] | bool


class WrittenCheck(Struct, forbid_unknown_fields=True):
    name: Annotated[str, Meta(min_length=1, max_length=MAX_NAME)]
    schema: JsonSchema
    severity: Literal["warn", "fail"] = "warn"


class WrittenContract(Struct, forbid_unknown_fields=True):
    description: str | UnsetType | None = UNSET
    input_schema: JsonSchema | UnsetType | None = UNSET
    output_schema: JsonSchema | UnsetType | None = UNSET
    timeout_ms: Annotated[float, Meta(gt=0, le=1e12)] | UnsetType | None = UNSET
    checks: Annotated[list[WrittenCheck], Meta(max_length=100)] | UnsetType | None = UNSET
    failure_pattern: str | UnsetType | None = UNSET
    success_pattern: str | UnsetType | None = UNSET
    detect_errors: bool | UnsetType | None = UNSET


class FiledContract(Struct, frozen=True):
    tool: str
    fields: dict[str, Any]
    effective_from: datetime | None = None


def checked_fields(tool: str, fields: dict[str, Any]) -> dict[str, Any]:
    """The fields as plain JSON with their defaults, or BadInput that says which is wrong."""
    if not 0 < len(tool) <= MAX_NAME or not tool.isprintable():
        raise BadInput(f"A tool's name must be 1 to {MAX_NAME} printable characters.")
    try:
        encoded = msgspec.json.encode(fields)
        if len(encoded) > MAX_CONTRACT_BYTES:
            raise TooLarge(f"The contract of {tool} is larger than 1 MiB. Shorten its schemas.")
        written = msgspec.json.decode(encoded, type=WrittenContract)
    except (ValueError, TypeError, RecursionError) as error:
        names = ", ".join(WrittenContract.__struct_fields__)
        raise BadInput(f"The contract of {tool} is not valid: {error}. Its fields are {names}.") from error
    checked: dict[str, Any] = msgspec.to_builtins(written)
    for name in ("input_schema", "output_schema"):
        if checked.get(name) is not None:
            require_schema(checked[name], f"The {name} of {tool}")
    for check in checked.get("checks") or ():
        require_schema(check["schema"], f"The check {check['name']} of {tool}", skip_slow_patterns=False)
    for name in ("failure_pattern", "success_pattern"):
        try:
            re2.compile(checked.get(name) or "", _QUIET)
        except re2.error as error:
            reason = error.args[0].decode(errors="replace")
            raise BadInput(f"The {name} of {tool} is not a valid RE2 pattern: {reason}. Correct it.") from error
    return checked


def contract_paths(folder: Path | None) -> list[Path]:
    paths = sorted(folder.iterdir()) if folder is not None and folder.is_dir() else []
    return [path for path in paths if path.suffix in _SUFFIXES and not path.name.startswith(".") and path.is_file()]


def read_contracts(path: Path) -> list[FiledContract]:
    """Read our YAML, an MCP `tools/list` reply, or an OpenAI or Anthropic tools array. All of it is valid, or none."""
    document = _document(path)
    try:
        return [_filed(entry) for entry in _entries(document)]
    except BadInput as error:
        raise type(error)(f"{path}: {error}") from error


def _document(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise TooLarge(f"{path}: a contract file may hold at most 16 MiB. Split it.")
        text = path.read_text(encoding="utf-8-sig")
        document = msgspec.json.decode(text) if path.suffix.lower() == ".json" else yaml.safe_load(text)
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadInput(f"{path}:{line}: not valid YAML: {error.problem}") from error
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise BadInput(f"{path} is not valid UTF-8 JSON or YAML: {error}") from error
    # YAML aliases can make a small file stand for an endless document.
    pending, seen = [document], 0
    while pending:
        node = pending.pop()
        if isinstance(node, dict | list):
            pending.extend(node.values() if isinstance(node, dict) else node)
            if (seen := seen + len(node)) > _MAX_VALUES:
                raise TooLarge(f"{path} holds more than {_MAX_VALUES:,} values. Split it.")
    return document


def _entries(document: Any) -> list[Any]:
    if isinstance(document, dict) and isinstance(document.get("result"), dict):
        document = document["result"]
    if isinstance(document, dict):
        document = document.get("tools", [document] if "name" in document else None)
    if isinstance(document, dict) and all(isinstance(entry, dict) for entry in document.values()):
        return [{"name": name, **entry} for name, entry in document.items()]
    if not isinstance(document, list):
        raise BadInput("No tools found. Give a `tools` list, an MCP tools/list reply or an OpenAI tools array.")
    # A provider's built-in tools, such as {"type": "web_search"}, have no contract.
    return [entry for entry in document if not _is_built_in(entry)]


def _is_built_in(entry: Any) -> bool:
    return isinstance(entry, dict) and entry.get("type", "function") != "function" and "name" not in entry


def _filed(entry: Any) -> FiledContract:
    if isinstance(entry, dict) and isinstance(entry.get("function"), dict):
        entry = {"type": "function", **entry["function"]}
    if not isinstance(entry, dict) or not isinstance(entry.get("name"), str):
        raise BadInput("Every tool needs a `name`.")
    fields = {_FOREIGN_NAMES.get(key, str(key)): value for key, value in entry.items()}
    tool, effective_from = fields.pop("name"), fields.pop("effective_from", None)
    # Other formats have keys that mean nothing here. In ours, an unknown key is a typing mistake.
    if not {*_FOREIGN_NAMES, "type", "cache_control"}.isdisjoint(entry):
        fields = {key: fields[key] for key in WrittenContract.__struct_fields__ if fields.get(key) is not None}
    return FiledContract(tool, checked_fields(tool, fields), _instant(tool, effective_from))


def _instant(tool: str, written: Any) -> datetime | None:
    if written is None:
        return None
    try:
        time = datetime.fromisoformat(written.isoformat() if isinstance(written, date) else written)
    except (ValueError, TypeError) as error:
        raise BadInput(f"The effective_from of {tool} is no time. Write it as 2026-05-01T14:00:00Z.") from error
    return time if time.tzinfo else time.replace(tzinfo=UTC)
