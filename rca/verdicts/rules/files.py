"""Rule files: their format, and reading them with the line of every mistake."""

import re
from pathlib import Path
from string import Formatter
from typing import Annotated, Any, Literal

import msgspec
import re2
from msgspec import Meta, Struct
from msgspec.structs import astuple

from rca.model.errors import BadInput
from rca.model.taxonomy import BASES, FAULT_TYPES, LAYERS, Basis, FaultType, Layer
from rca.shipped import RULES
from rca.verdicts.facts.record import FACT_NAMES
from rca.verdicts.gaps import GAPS
from rca.verdicts.results.phrases import PHRASES
from rca.verdicts.rules.condition import Condition, compile_condition, suggestion
from rca.yaml_files import YamlFile, read_yaml

SHIPPED = RULES / "attribution"
MAX_FILE_BYTES = 1 << 20

_OTHER_FILES = ("detectors", "workflows")
_CHOICES: dict[str | int, tuple[str, ...]] = {"layer": LAYERS, "fault_type": FAULT_TYPES, "basis": BASES}
_WORDED_FACTS = frozenset(("error_message", "error_text", "error_template", "result", "query"))
_QUIET = re2.Options()
_QUIET.log_errors = False

Patterns = dict[str, str | list[str]]


class Example(Struct, forbid_unknown_fields=True):
    """A call to try the rules on. `facts` overrides what is extracted from the rest."""

    tool: str = "lookup"
    arguments: Any = None
    result: Any = None
    error: str | None = None
    error_type: str = ""
    upstream: list[int | str] = []
    input_schema: dict[str, Any] | None = None
    output_schema: dict[str, Any] | None = None
    facts: dict[str, Any] = {}


class _WrittenRule(Struct, forbid_unknown_fields=True):
    name: Annotated[str, Meta(pattern=r"^[\w.-]{1,80}$")]
    when: str
    description: str = ""
    outcome: Literal["failed", "ok", "interrupted"] = "failed"
    layer: Layer | None = None
    fault_type: FaultType | None = None
    gap: str = ""
    basis: Basis | None = None
    evidence: str = ""
    patterns: Patterns = {}
    examples: list[Example] = []
    counterexamples: list[Example] = []


class _WrittenFile(Struct, forbid_unknown_fields=True):
    rules: list[_WrittenRule] = []
    patterns: Patterns = {}
    sees: Literal["all", "suspect"] = "all"
    basis: Basis | None = None
    disable: list[str] = []


class Rule(_WrittenRule, kw_only=True):
    """A rule as it was written, with its place and its compiled condition."""

    source: str
    """File and line."""
    shipped: bool
    sees_all: bool
    condition: Condition

    @property
    def takes_guess(self) -> bool:
        """Its layer and fault type are those that were guessed for the call."""
        return self.outcome == "failed" and not (self.layer or self.gap)


class RuleSummary(Struct):
    name: str
    description: str
    when: str
    outcome: str
    layer: str | None
    fault_type: str | None
    basis: str | None
    source: str


def summary_of(rule: Rule) -> RuleSummary:
    when, source = " ".join(rule.when.split()), "shipped" if rule.shipped else rule.source
    return RuleSummary(rule.name, rule.description, when, rule.outcome, rule.layer, rule.fault_type, rule.basis, source)


class RuleFile(Struct, frozen=True):
    rules: list[Rule]
    disable: list[str]
    disable_line: int


def rule_paths(folder: Path | None) -> list[Path]:
    """The attribution rule files of a folder, in the order in which they apply."""
    if folder is None or not folder.is_dir():
        return []
    return sorted(
        path
        for path in folder.iterdir()
        if path.suffix in (".yaml", ".yml") and path.stem not in _OTHER_FILES and not path.name.startswith(".")
    )


def in_order(own: list[RuleFile], shipped: list[RuleFile]) -> list[Rule]:
    """A user's rules come first, except that one named like a shipped rule takes that rule's place."""
    added = {rule.name: rule for file in own for rule in file.rules}
    base = [added.pop(rule.name, rule) for file in shipped for rule in file.rules]
    disabled = {name for file in own for name in file.disable}
    return [rule for rule in (*added.values(), *base) if rule.name not in disabled]


def read_rules(path: Path) -> RuleFile:
    """Raises BadInput that starts with `file:line`."""
    file = read_yaml(path, MAX_FILE_BYTES, switches=("facts.*",))
    return _Reader(path, file).read(file.content or {})


class _Reader:
    def __init__(self, path: Path, file: YamlFile) -> None:
        self._path, self._line = path, file.line_of

    def read(self, document: Any) -> RuleFile:
        try:
            written = msgspec.convert(document, _WrittenFile)
        except msgspec.ValidationError as error:
            problem, _, location = str(error).partition(" - at ")
            steps = [int(step) if step.isdigit() else step for step in re.findall(r"\w+", location)]
            unknown = re.findall(r"unknown field `(.*)`", problem)
            where = f" in `{steps[-1]}`" if steps and isinstance(steps[-1], str) else ""
            choices = _CHOICES.get(steps[-1]) if steps else None
            mend = f"write one of {', '.join(choices)}" if choices else "docs/reference/rules.md gives the format"
            raise self._refusal(f"{problem}{where}; {mend}", *steps, *unknown) from error
        shared = PHRASES | self._patterns(written.patterns)
        rules: dict[str, Rule] = {}
        for index, rule in enumerate(written.rules):
            if rule.name in rules:
                raise self._refusal(f"the name {rule.name} is used twice; rename one", "rules", index, "name")
            rule.basis = rule.basis or written.basis
            rules[rule.name] = self._rule(rule, index, shared, written.sees == "all")
        return RuleFile(list(rules.values()), written.disable, self._line("disable"))

    def _rule(self, rule: _WrittenRule, index: int, shared: dict[str, str], sees_all: bool) -> Rule:
        at = ("rules", index)
        if rule.outcome != "failed" and (rule.layer or rule.fault_type or rule.gap):
            raise self._refusal("only the outcome `failed` has a layer, a fault_type or a gap", *at, "outcome")
        takes_guess = rule.basis == "guess" and not (rule.layer or rule.fault_type or rule.gap)
        if rule.outcome == "failed" and not takes_guess and not (rule.layer and rule.fault_type and not rule.gap):
            if rule.layer or rule.fault_type or not rule.gap:
                raise self._refusal("give `layer` and `fault_type`, or else a `gap` to leave it unattributed", *at)
            if rule.gap not in GAPS:
                raise self._refusal(f"{rule.gap} is not a gap{suggestion(rule.gap, GAPS)}", *at, "gap")
        patterns = shared | self._patterns(rule.patterns, *at)
        try:
            condition = compile_condition(rule.when, patterns, "p_" + rule.name.encode().hex())
        except ValueError as error:
            raise self._refusal(str(error), *at, "when") from error
        try:
            _require_facts(rule.evidence)
        except ValueError as error:
            raise self._refusal(f"in `evidence`, {error}", *at, "evidence") from error
        rule.basis = rule.basis or ("wording" if condition.facts & _WORDED_FACTS else "structure")
        rule.description, rule.evidence = rule.description.strip(), rule.evidence.strip()
        source, shipped = f"{self._path}:{self._line(*at)}", self._path.parent == SHIPPED
        return Rule(*astuple(rule), source=source, shipped=shipped, sees_all=sees_all, condition=condition)

    def _patterns(self, written: Patterns, *at: str | int) -> dict[str, str]:
        patterns = {}
        for name, pattern in written.items():
            if name in FACT_NAMES:
                raise self._refusal(f"the pattern {name} has the name of a fact; rename it", *at, "patterns", name)
            alternatives = [pattern] if isinstance(pattern, str) else pattern
            patterns[name] = f"(?i)(?:{'|'.join(alternatives)})"
            try:
                re2.compile(patterns[name], _QUIET)
            except re2.error as error:
                reason = error.args[0].decode(errors="replace")
                raise self._refusal(f"the pattern {name} is not valid RE2: {reason}", *at, "patterns", name) from error
        return patterns

    def _refusal(self, problem: str, *steps: str | int) -> BadInput:
        return BadInput(f"{self._path}:{self._line(*steps)}: {problem}")


def _require_facts(evidence: str) -> None:
    for _, name, spec, conversion in Formatter().parse(evidence):
        if name is not None and name not in FACT_NAMES:
            raise ValueError(f"{{{name}}} is not a fact{suggestion(name, FACT_NAMES)}")
        if spec or conversion:
            raise ValueError(f"write {{{name}}} with no format")
