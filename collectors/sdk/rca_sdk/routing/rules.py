"""Routing rules: CEL conditions in a YAML file that is read again when it changes."""

import logging
import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, tzinfo
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

import cel
import yaml
from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator
from pydantic_core import to_jsonable_python

from rca_sdk.errors import SetupError
from rca_sdk.routing.decision import RuleResult
from rca_sdk.tools import Tool

VARIABLES = ("query", "context", "user", "tool", "risk", "now", "today", "hour", "weekday")
FUNCTIONS = ("in_season", "lower")
_CEL_TYPES = ("bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint")
_CEL_FUNCTIONS = (
    *_CEL_TYPES,
    *("contains", "duration", "dyn", "endsWith", "matches", "size", "startsWith", "timestamp"),
    *("getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear", "getFullYear", "getMonth"),
    *("getHours", "getMinutes", "getSeconds", "getMilliseconds"),
)
_MACRO_VARIABLE = re.compile(r"\.\s*(?:all|exists|exists_one|map|filter)\s*\(\s*(\w+)")
_SEASON_LITERALS = re.compile(r"""in_season\(\s*['"]([^'"]*)['"]\s*,\s*['"]([^'"]*)['"]""")
_CONSTANTS = dict.fromkeys(("true", "yes", "on"), "true") | dict.fromkeys(("false", "no", "off"), "false")
_USER = {"id": "user.id", "session": "session.id", "segment": "user.segment", "intent": "rca.intent"}

logger = logging.getLogger("rca_sdk")


class _RuleEntry(BaseModel, extra="forbid"):
    name: Annotated[str, Field(min_length=1)]
    tools: list[str] = ["*"]
    when: str = "true"
    action: Literal["block", "down_weight", "widen"]
    weight: Annotated[float, Field(gt=0, lt=1)] | None = None
    top_k: Annotated[int, Field(ge=1)] | None = None
    reason: str = ""
    on_error: Literal["pass", "act"] = "pass"

    @field_validator("tools", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("when", mode="before")
    @classmethod
    def _yaml_boolean(cls, value: Any) -> Any:
        return _CONSTANTS.get(str(value).lower(), value)

    @model_validator(mode="after")
    def _fits_action(self) -> Self:
        if (self.action == "down_weight") != (self.weight is not None):
            raise ValueError("give `weight` with the action down_weight, and only with it")
        if (self.action == "widen") != (self.top_k is not None):
            raise ValueError("give `top_k` with the action widen, and only with it")
        return self


class _FileEntry(BaseModel, extra="forbid"):
    timezone: ZoneInfo | None = None
    rules: list[_RuleEntry]


class _StrictLoader(yaml.SafeLoader):
    """Refuses what YAML would silently read as another condition."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        # The fields convert text themselves, so `NO`, `2026-05-01` and `1.10` stay as they were written.
        tag: str = super().resolve(kind, value, implicit)
        return self.DEFAULT_SCALAR_TAG if tag.endswith(("bool", "int", "float", "timestamp")) else tag

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        if repeated := next((key for key in keys if keys.count(key) > 1), None):
            raise yaml.MarkedYAMLError(problem=f"the key {repeated!r} is repeated", problem_mark=node.start_mark)
        return super().construct_mapping(node, deep)

    def compose_scalar_node(self, anchor: Any) -> Any:
        # In `when: ! expression`, the "!" is a tag, and the condition would lose its negation.
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if event.tag and event.tag.startswith("!"):
            raise yaml.MarkedYAMLError(problem="a value starts with !", problem_mark=event.start_mark)
        return super().compose_scalar_node(anchor)


class Rule:
    def __init__(self, entry: _RuleEntry) -> None:
        self.name = entry.name
        self.reason = entry.reason or entry.when
        self._entry = entry
        self._program = cel.compile(entry.when)
        _check_names(entry.when, self._program)
        self.reads_tool = "tool" in self._program.variables()
        self._passed = RuleResult(self.name, "passed", f"not true: {entry.when}")

    def covers(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self._entry.tools)

    def evaluate(self, variables: cel.Context) -> RuleResult:
        try:
            holds = self._program.execute(variables)
            if not isinstance(holds, bool):
                raise TypeError(f"the condition gave {holds!r}, not true or false")
        except Exception as error:
            cause = f"no field {error}; test for it with has()" if isinstance(error, KeyError) else str(error)
            if self._entry.on_error == "act":
                return self._act(f"{self.reason} (assumed, since the condition failed: {cause})")
            return RuleResult(self.name, "error", cause)
        return self._act(self.reason) if holds else self._passed

    def _act(self, reason: str) -> RuleResult:
        if self._entry.top_k:
            return RuleResult(self.name, "widened", reason, top_k=self._entry.top_k)
        weight = self._entry.weight
        return RuleResult(self.name, "weighted", reason, weight) if weight else RuleResult(self.name, "blocked", reason)


@dataclass(frozen=True)
class RuleSet:
    rules: list[Rule]
    timezone: tzinfo


class RuleFile:
    """A bad file is an error at the start. Later it leaves the last good rules in force, and sets `problem`."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._lock = threading.Lock()
        self._stamp = self._read_stamp()
        self._rules = read_rules(self._path)
        self.problem = ""

    def current(self) -> RuleSet:
        with self._lock:
            if (stamp := self._read_stamp()) != self._stamp:
                self._stamp = stamp
                try:
                    self._rules, self.problem = read_rules(self._path), ""
                except SetupError as error:
                    self.problem = f"{error} The last good rules stay in force."
                    logger.warning("%s", self.problem)
            return self._rules

    def _read_stamp(self) -> tuple[int, ...]:
        try:
            status = self._path.stat()
        except OSError:
            return ()
        return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


class Evaluation:
    """The rules' results for one query. A condition that does not read `tool` runs once."""

    def __init__(
        self,
        rules: RuleSet,
        query: str,
        context: Mapping[str, Any],
        attributes: Mapping[str, str],
        now: datetime,
        started: datetime,
    ) -> None:
        self.rules = rules.rules
        self._now, self._started = now, started
        self._shared: dict[str, RuleResult] = {}
        local = now.astimezone(rules.timezone)
        self._variables = cel.Context(
            {
                "query": query,
                "user": {name: attributes.get(attribute, "") for name, attribute in _USER.items()},
                "now": now,
                "today": local.date().isoformat(),
                "hour": local.hour,
                "weekday": local.isoweekday(),
            },
            {"in_season": lambda first, last: in_season(local.date(), first, last), "lower": str.lower},
        )
        self._bind("context", dict(context))

    def of(self, tool: Tool, risk: float) -> list[RuleResult]:
        self._variables.add_variable("risk", risk)
        rules = [rule for rule in self.rules if rule.covers(tool.name)]
        if any(rule.reads_tool for rule in rules):
            self._bind("tool", self._describe(tool))
        for rule in rules:
            if not rule.reads_tool and rule.name not in self._shared:
                self._shared[rule.name] = rule.evaluate(self._variables)
        return [self._shared.get(rule.name) or rule.evaluate(self._variables) for rule in rules]

    def _bind(self, name: str, fields: dict[str, Any]) -> None:
        try:
            self._variables.add_variable(name, fields)
        except (ValueError, TypeError):
            # One object that CEL has no type for must not cost the rules the other fields.
            self._variables.add_variable(name, {str(key): _plain(value) for key, value in fields.items()})

    def _describe(self, tool: Tool) -> dict[str, Any]:
        last_success = tool.last_success and tool.last_success.astimezone(UTC)
        return {
            "name": tool.name,
            "description": tool.description,
            "version": tool.version,
            "metadata": tool.metadata,
            "input_schema": tool.input_schema,
            "output_schema": tool.output_schema or {},
            "parameters": list(tool.input_schema.get("properties", ())),
            "required": tool.input_schema.get("required", []),
            "last_success": last_success,
            "days_since_success": (self._now - (last_success or self._started)).total_seconds() / 86_400,
        }


def read_rules(path: Path) -> RuleSet:
    try:
        with path.open("rb") as stream:
            document = yaml.load(stream, _StrictLoader)
    except OSError as error:
        raise SetupError(f"Cannot read the routing rules in {path}: {error.strerror}.") from error
    except (yaml.YAMLError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise SetupError(f"{path} is not valid YAML: {cause}. Put a condition that starts with ! in quotes.") from error
    if not isinstance(document, dict):
        raise SetupError(f"{path} must have the key `rules`. Write `rules: []` for none.")
    try:
        entry = _FileEntry.model_validate(document)
    except ValidationError as error:
        problems = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise SetupError(f"{path}: {problems}.") from error
    rules: dict[str, Rule] = {}
    for rule in entry.rules:
        if rule.name in rules:
            raise SetupError(f"{path}: two rules are named {rule.name!r}. Rename one.")
        try:
            rules[rule.name] = Rule(rule)
        except ValueError as error:
            raise SetupError(f"{path}: rule {rule.name!r}: {error}.") from error
    return RuleSet(list(rules.values()), entry.timezone or UTC)


def in_season(day: date, first: str, last: str) -> bool:
    """Both ends are "MM-DD" and are included. A season that ends before it starts spans the new year."""
    start, end, today = _month_day(first), _month_day(last), (day.month, day.day)
    return start <= today <= end if start <= end else today >= start or today <= end


def _month_day(text: str) -> tuple[int, int]:
    try:
        day = date.fromisoformat(f"2000-{text}")  # A leap year, so that 02-29 is a day.
    except ValueError:
        raise ValueError(f"{text!r} is not a day of the form MM-DD") from None
    return day.month, day.day


def _check_names(condition: str, program: cel.Program) -> None:
    """CEL would find a misspelt name only when a query reaches it."""
    known = {*VARIABLES, *_CEL_TYPES, *_MACRO_VARIABLE.findall(condition)}
    for name in program.variables():
        if name not in known:
            raise ValueError(f"unknown name {name!r}; conditions can read {', '.join(VARIABLES)}")
    for name in program.functions():
        if name[0].isalpha() and name not in (*FUNCTIONS, *_CEL_FUNCTIONS):
            raise ValueError(f"unknown function {name!r}; use CEL's standard ones, or {' or '.join(FUNCTIONS)}")
    for season in _SEASON_LITERALS.findall(condition):
        for end in season:
            _month_day(end)


def _plain(value: Any) -> Any:
    try:
        cel.Context({"value": value})
    except (ValueError, TypeError):
        try:
            return to_jsonable_python(value, fallback=str)
        except ValueError:
            return None
    return None if callable(value) else value
