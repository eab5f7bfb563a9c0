"""Gives each call its verdict: the first rule whose condition holds."""

import hashlib
import logging
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rca.model.errors import BadInput
from rca.model.rows import CallRow
from rca.storage.arrow import to_table
from rca.storage.engine import Engine, QueryError
from rca.verdicts.facts.record import Facts
from rca.verdicts.recovery import find_recovery
from rca.verdicts.rules.files import Rule, rule_paths
from rca.verdicts.rules.folder import RuleFolder

_MAX_REMEMBERED = 20_000
_FEW_PATTERN_CHARACTERS = 3000
_MAX_QUOTED = 240
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_INDEX = re.compile(r"/[^/]*\d[^/]*")
_ORIGINS = {
    "user": "The user gave {missing_value}, and the model passed it on unchanged.",
    "prompt": "The system prompt gave {missing_value}, and the model passed it on unchanged.",
    "result": "The model took {missing_value} from the result of the earlier call {giving_call}.",
    "unknown": "The model may have made the value up, or been given it in an earlier turn, which this trace omits.",
}
_ERROR_FACTS = (
    "error_type", "error_message", "error_template", "error_sign", "offending_field", "guessed_layer",
    "guessed_fault_type", "missing_value", "given_by", "giving_call",
)  # fmt: skip

log = logging.getLogger(__name__)

Changes = dict[str, dict[int, Any]]
"""New values, by column and row."""


class Judge:
    def __init__(self, engine: Engine, folder: Path | Callable[[], list[Path]] | None = None) -> None:
        """`folder` holds the user's rule files, or is a function that lists them."""
        self._engine = engine
        self._folder = RuleFolder(folder if callable(folder) else lambda: rule_paths(folder), self._try_rule)
        self._lock = threading.Lock()
        self._disabled: dict[str, str] = {}
        self._remembered: dict[bytes, Rule | None] = {}
        self._folder.refresh()
        self.rules = self._folder.rules
        self.fingerprint = _fingerprint(self.rules)

    @property
    def problems(self) -> list[str]:
        return [*self._folder.refusals, *self._disabled.values()]

    def reload(self) -> bool:
        """True if verdicts may now differ. A refused file changes nothing, and is listed in `problems`."""
        with self._lock:
            if not self._folder.refresh():
                return False
            for refusal in self._folder.refusals:
                log.warning("Rule file refused: %s", refusal)
            self.rules, earlier = self._folder.rules, self.fingerprint
            self.fingerprint = _fingerprint(self.rules)
            if self.fingerprint == earlier:
                return False
            self._disabled, self._remembered = {}, {}
            return True

    def judge(self, facts: pa.Table) -> pa.Table:
        """`facts` holds whole traces. The reply has the columns of `CallRow`, in the same order of rows."""
        with self._lock:
            matches = self._matches(facts)
        calls = _changed(facts.select(CallRow.__struct_fields__), _verdicts(facts, matches))
        if pc.any(pc.equal(calls["outcome"], "failed")).as_py():
            calls = _changed(calls, find_recovery(calls))
        return calls

    def _matches(self, facts: pa.Table) -> dict[int, Rule]:
        while True:
            rules = [rule for rule in self.rules if rule.name not in self._disabled]
            try:
                return self._match_suspects(facts, rules) | self._match_others(facts, rules)
            except QueryError:
                if not self._disable_throwing(facts, rules):
                    raise

    def _match_suspects(self, facts: pa.Table, rules: list[Rule]) -> dict[int, Rule]:
        """Tries the first rules alone: they decide most calls, and a query with few patterns is planned faster."""
        sizes = accumulate(sum(map(len, rule.condition.params.values())) for rule in rules)
        few = sum(size <= _FEW_PATTERN_CHARACTERS for size in sizes)
        rows = _rows_where(pc.and_not(facts["suspect"], facts["corrected"]))
        matches = self._match_remembering(facts, rows, rules[:few])
        return matches | self._match_remembering(facts, [row for row in rows if row not in matches], rules[few:])

    def _match_remembering(self, facts: pa.Table, rows: list[int], rules: list[Rule]) -> dict[int, Rule]:
        """Failures repeat, so the engine is asked only about combinations of facts that are new."""
        if not rows or not rules:
            return {}
        given = facts.select(_named_by(rules)).take(rows)
        keys = [
            hashlib.blake2b(msgspec.msgpack.encode((rules[0].name, values)), digest_size=16).digest()
            for values in zip(*(column.to_pylist() for column in given.columns), strict=True)
        ]
        if len(self._remembered) > _MAX_REMEMBERED:
            self._remembered = {}
        new = {key: index for index, key in enumerate(keys) if key not in self._remembered}
        if new:
            found = self._first_matches(given.take(list(new.values())), rules)
            self._remembered |= {key: found.get(index) for index, key in enumerate(new)}
        return {row: rule for row, key in zip(rows, keys, strict=True) if (rule := self._remembered[key])}

    def _match_others(self, facts: pa.Table, rules: list[Rule]) -> dict[int, Rule]:
        rules = [rule for rule in rules if rule.sees_all]
        rows = _rows_where(pc.invert(pc.or_(facts["suspect"], facts["corrected"]))) if rules else []
        if not rows:
            return {}
        found = self._first_matches(facts.select(_named_by(rules)).take(rows), rules)
        return {rows[index]: rule for index, rule in found.items()}

    def _first_matches(self, given: pa.Table, rules: Sequence[Rule]) -> dict[int, Rule]:
        branches = ", ".join(f"{rule.condition.sql}, {number}" for number, rule in enumerate(rules))
        reply = self._engine.arrow(
            f"SELECT row_index, multiIf({branches}, -1) AS rule_index FROM given",
            {name: value for rule in rules for name, value in rule.condition.params.items()},
            given.append_column("row_index", pa.array(np.arange(given.num_rows))),
        )
        reply = reply.filter(pc.greater_equal(reply["rule_index"], 0))
        pairs = zip(reply["row_index"].to_pylist(), reply["rule_index"].to_pylist(), strict=True)
        return {row: rules[number] for row, number in pairs}

    def _disable_throwing(self, facts: pa.Table, rules: list[Rule]) -> bool:
        before = len(self._disabled)
        for rule in rules:
            seen = facts if rule.sees_all else facts.filter(facts["suspect"])
            try:
                self._first_matches(seen.select(_named_by([rule])), [rule])
            except QueryError as error:
                self._disabled[rule.name] = (
                    f"{rule.source}: {rule.name} is disabled until a rule changes: {_why(error)}"
                )
                log.warning("%s", self._disabled[rule.name])
        self._remembered = {}
        return len(self._disabled) > before

    def _try_rule(self, rule: Rule) -> None:
        try:
            self._first_matches(to_table([], Facts).select(_named_by([rule])), [rule])
        except QueryError as error:
            raise BadInput(f"{rule.source}: the condition of {rule.name} cannot run: {_why(error)}") from error


def _why(error: QueryError) -> str:
    """The engine's reason, without the query that it goes on to quote."""
    reason = str(error).rpartition("DB::Exception: ")[2]
    if reason.startswith("Syntax error"):
        return "it is not a complete expression"
    if reason.startswith("Arguments of function multiIf"):
        return "it is not true or false"
    return re.split(r"[:.]? (?:In scope|while executing|Expected one of)|\n|\(version ", reason)[0][:_MAX_QUOTED]


def _fingerprint(rules: list[Rule]) -> str:
    deciding = [
        (rule.name, rule.condition.sql, rule.condition.params, rule.sees_all, _verdict_of(rule), _evidence_of(rule))
        for rule in rules
    ]
    return hashlib.blake2b(msgspec.json.encode(deciding), digest_size=8).hexdigest()


def _named_by(rules: Sequence[Rule]) -> list[str]:
    return sorted({"suspect"}.union(*(rule.condition.facts for rule in rules)))


def _rows_where(mask: pa.ChunkedArray) -> list[int]:
    return list(pc.indices_nonzero(mask.combine_chunks()).to_pylist())


def _verdict_of(rule: Rule) -> dict[str, str]:
    return {name: getattr(rule, name) or "" for name in ("outcome", "layer", "fault_type", "gap", "basis")}


def _evidence_of(rule: Rule) -> str:
    return rule.evidence or rule.description.replace("{", "{{").replace("}", "}}") or f"The rule {rule.name} matched."


def _verdicts(facts: pa.Table, matches: Mapping[int, Rule]) -> Changes:
    if not matches:
        return {}
    used = {rule.name: rule for rule in matches.values()}
    wanted = {name for rule in used.values() for name in _PLACEHOLDER.findall(rule.evidence)} & {*facts.column_names}
    rows = facts.select(sorted({*wanted, *_ERROR_FACTS})).take(list(matches)).to_pylist()
    changes: Changes = {}
    for (index, rule), row in zip(matches.items(), rows, strict=True):
        verdict: dict[str, Any] = {"rule": rule.name, **_verdict_of(rule)}
        verdict["evidence"] = _evidence_of(rule).format_map(_Quoted(row))
        if rule.takes_guess:
            verdict["layer"], verdict["fault_type"] = row["guessed_layer"], row["guessed_fault_type"]
        if row["given_by"] and rule.shipped and (verdict["layer"], verdict["fault_type"]) == ("llm", "parameter_error"):
            verdict["layer"] = "input" if row["given_by"] in ("user", "prompt") else "llm"
            verdict["basis"] = "guess" if row["given_by"] == "unknown" else verdict["basis"]
            # The rule's own sentence would blame the model, but a guess must still show what it rests on.
            origin = _ORIGINS[row["given_by"]].format_map(_Quoted(row))
            cause = verdict["evidence"] if rule.takes_guess else f"The error was: {_Quoted(row)['error_message']}"
            verdict["evidence"] = f"{origin} {cause}"
        # A verdict is no surer than the failure itself, and one that names no cause says only that it failed.
        unsure = row["error_sign"] == "guess" or (row["error_sign"] == "wording" and rule.gap)
        if unsure and rule.outcome == "failed" and rule.basis != "person" and "errored" in rule.condition.facts:
            verdict["basis"] = row["error_sign"]
        if rule.outcome == "interrupted":
            verdict["schema_score"] = None
        elif rule.outcome == "failed" and not row["error_template"]:
            # A failure with no error text is grouped by its rule and its field.
            verdict["error_template"] = (
                f"{rule.name.replace('_', ' ')} {_INDEX.sub('/*', row['offending_field'])}".strip()
            )
        for column, value in verdict.items():
            changes.setdefault(column, {})[index] = value
    return changes


class _Quoted:
    """A call's facts as they read in a sentence."""

    def __init__(self, row: dict[str, Any]) -> None:
        self._row = row

    def __getitem__(self, name: str) -> str:
        value = self._row[name]
        if name == "error_message" and (kind := self._row["error_type"].rpartition(".")[2]) not in value:
            value = f"{kind}: {value}" if value else kind
        if isinstance(value, list):
            value = ", ".join(value)
        elif isinstance(value, float):
            value = f"{value:g}"
        text = " ".join(str(value)[: 2 * _MAX_QUOTED].split()) if value is not None else ""
        return text[:_MAX_QUOTED] + "…" if len(text) > _MAX_QUOTED else text or "(not recorded)"


def _changed(table: pa.Table, changes: Changes) -> pa.Table:
    for name, values in changes.items():
        if values:
            rows = sorted(values)
            mask = np.zeros(table.num_rows, dtype=bool)
            mask[rows] = True
            field = table.field(name)
            replacements = pa.array([values[row] for row in rows], field.type)
            column = pc.replace_with_mask(table[name].combine_chunks(), pa.array(mask), replacements)
            table = table.set_column(table.schema.get_field_index(name), field, column)
    return table
