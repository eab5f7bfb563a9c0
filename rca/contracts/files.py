"""Contracts as people write them: the fields of one, and the files that hold many."""

from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import re2
from msgspec import UNSET, Meta, Struct, UnsetType

from rca.contracts.schemas import require_schema
from rca.model.deployment import Deployment, checked_deployment
from rca.model.errors import BadInput, TooLarge
from rca.spelling import near_miss
from rca.yaml_files import read_yaml

MAX_CONTRACT_BYTES = 1 << 20
MAX_FILE_BYTES = 16 << 20
MAX_NAME = 256

_SUFFIXES = (".yaml", ".yml", ".json")
_QUIET = re2.Options()
_QUIET.log_errors = False
_FOREIGN_NAMES = {"inputSchema": "input_schema", "parameters": "input_schema", "outputSchema": "output_schema"}
_SHORT_FORMS = {"min": "minimum", "max": "maximum"}
_PLACE = ("service", "environment")
_SWITCHES = (
    *("detect_errors", "additionalProperties", "unevaluatedProperties", "additionalItems", "uniqueItems"),
    *("deprecated", "nullable", "readOnly", "writeOnly"),
)

_HOLD_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_HOLD_SCHEMAS = (
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "propertyNames"),
    *("additionalProperties", "unevaluatedProperties", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
)
_KEYWORDS = (
    *(*_HOLD_NAMED_SCHEMAS, *_HOLD_SCHEMAS, "$ref", "type", "enum", "const", "pattern", "format", "required"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"),
    *("minItems", "maxItems", "uniqueItems", "minContains", "maxContains", "minProperties", "maxProperties"),
    *("dependentRequired", "dependencies"),
)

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


_FIELDS = (*WrittenContract.__struct_fields__, "name", "effective_from", *_PLACE, *_FOREIGN_NAMES)


class FiledContract(Struct, frozen=True):
    tool: str
    fields: dict[str, Any]
    effective_from: datetime | None = None
    deployment: Deployment = Deployment()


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
        whose, record = ("A check's", WrittenCheck) if "$.checks[" in str(error) else ("Its", WrittenContract)
        names = ", ".join(record.__struct_fields__)
        raise BadInput(f"The contract of {tool} is not valid: {error}. {whose} fields are {names}.") from error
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
    """Read our YAML, an MCP `tools/list` reply, or an OpenAI or Anthropic tools array. One mistake refuses it all."""
    document = _document(path)
    try:
        shared = document if isinstance(document, dict) and "tools" in document else {}
        place = {key: shared.get(key, UNSET) for key in _PLACE}
        contracts = [_filed(entry, place) for entry in _entries(document)]
        # JSON Schema skips a keyword that it does not know. Programs write the JSON files, with keywords of their own.
        if path.suffix.lower() != ".json":
            _refuse_near_misses(shared, _PLACE, "The file")
            for contract in contracts:
                keys = {key for schema in _schemas(contract.fields) for key in _keywords_in(schema)}
                own = (key for key in sorted(keys) if not key.startswith("x-"))
                _refuse_near_misses(own, _KEYWORDS, f"A schema of {contract.tool}")
        return contracts
    except BadInput as error:
        raise type(error)(f"{path}: {error}") from error


def _document(path: Path) -> Any:
    if path.suffix.lower() != ".json":
        return read_yaml(path, MAX_FILE_BYTES, _SWITCHES).content
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise TooLarge(f"{path}: a contract file may hold at most 16 MiB. Split it.")
        return msgspec.json.decode(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not valid UTF-8 JSON: {error}") from error


def _refuse_near_misses(keys: Iterable[str], known: Collection[str], holder: str) -> None:
    for key in keys:
        if key not in known and (meant := near_miss(_SHORT_FORMS.get(key, key), known)):
            raise BadInput(f"{holder} has the unknown key `{key}`; did you mean `{meant}`?")


def _schemas(fields: dict[str, Any]) -> list[Any]:
    checks = fields.get("checks") or ()
    return [fields.get("input_schema"), fields.get("output_schema"), *(check["schema"] for check in checks)]


def _keywords_in(schema: Any) -> Iterator[str]:
    """The keys of a schema and of those inside it, without the names of properties or the keys of sample values."""
    if isinstance(schema, list):
        for inner in schema:
            yield from _keywords_in(inner)
    elif isinstance(schema, dict):
        for key, value in schema.items():
            yield key
            if key in _HOLD_NAMED_SCHEMAS and isinstance(value, dict):
                yield from _keywords_in(list(value.values()))
            elif key in _HOLD_SCHEMAS:
                yield from _keywords_in(value)


def _entries(document: Any) -> list[Any]:
    if isinstance(document, dict) and isinstance(document.get("result"), dict):
        document = document["result"]
    if isinstance(document, dict):
        # A saved request or reply has other keys beside its tools, but a contract's field is misplaced there.
        misplaced = [key for key in document if key in _FIELDS and key not in ("name", "description", *_PLACE)]
        if misplaced and "tools" in document:
            raise BadInput(f"`{misplaced[0]}` stands beside `tools`. Indent it under its tool.")
        document = document.get("tools", [document] if "name" in document else None)
    if isinstance(document, dict) and all(isinstance(entry, dict) for entry in document.values()):
        return [{"name": name, **entry} for name, entry in document.items()]
    if not isinstance(document, list):
        raise BadInput("No tools found. Give a `tools` list, an MCP tools/list reply or an OpenAI tools array.")
    # A provider's built-in tools, such as {"type": "web_search"}, have no contract.
    return [entry for entry in document if not _is_built_in(entry)]


def _is_built_in(entry: Any) -> bool:
    return isinstance(entry, dict) and entry.get("type", "function") != "function" and "name" not in entry


def _filed(entry: Any, place: dict[str, Any]) -> FiledContract:
    if isinstance(entry, dict) and isinstance(entry.get("function"), dict):
        entry = {"type": "function", **entry, **entry["function"]}
    if not isinstance(entry, dict) or not isinstance(entry.get("name"), str):
        raise BadInput("Every tool needs a `name`.")
    _refuse_near_misses(entry, _FIELDS, f"The contract of {entry['name']}")
    fields = {_FOREIGN_NAMES.get(key, str(key)): value for key, value in entry.items()}
    tool, effective_from = fields.pop("name"), fields.pop("effective_from", None)
    names = [fields.pop(key, shared) for key, shared in place.items()]
    if not all(name is UNSET or (isinstance(name, str) and name) for name in names):
        raise BadInput(f"The service and environment of {tool} must each be one name, or be left out. Quote a number.")
    deployment = checked_deployment(*(name or "" for name in names))
    # Other formats have keys that mean nothing here. In ours, an unknown key is a typing mistake.
    if not {*_FOREIGN_NAMES, "type", "cache_control"}.isdisjoint(entry):
        fields = {key: fields[key] for key in WrittenContract.__struct_fields__ if fields.get(key) is not None}
    return FiledContract(tool, checked_fields(tool, fields), _instant(tool, effective_from), deployment)


def _instant(tool: str, written: Any) -> datetime | None:
    if written is None:
        return None
    try:
        time = datetime.fromisoformat(written)
    except (ValueError, TypeError) as error:
        raise BadInput(f"The effective_from of {tool} is no time. Write it as 2026-05-01T14:00:00Z.") from error
    return time if time.tzinfo else time.replace(tzinfo=UTC)
