"""Works out which stored calls a change of rules can affect, so that no other trace is assembled again.

The first rule that matches decides. A verdict can therefore change only if its own rule changed, or if a rule that was
not tried before it now is and matches. Some facts are not stored, so a condition is weakened to what the stored ones
can tell: it may cover calls that the rule does not match, but never misses one.
"""

import hashlib
import re
from collections.abc import Sequence

import msgspec
import sqlalchemy as sa

from rca.model.rows import CallRow
from rca.storage.sql import Sql, joined, sql
from rca.storage.state import dirty
from rca.storage.state.checkpoints import get_checkpoint, set_checkpoint
from rca.verdicts.facts.record import FACT_NAMES
from rca.verdicts.judge import Judge
from rca.verdicts.rules.condition import Condition
from rca.verdicts.rules.files import Rule

# A verdict overwrites these two, so their stored values are not those that the rules saw.
_STORED = {name for name in FACT_NAMES if name in CallRow.__struct_fields__} - {"error_template", "schema_score"}
WITHOUT_ERROR = {
    **dict.fromkeys(("errored", "error_quotes_argument", "error_names_parameter"), False),
    **dict.fromkeys(("error_sign", "error_types", "error_text", "guessed_layer", "guessed_fault_type"), ""),
    **dict.fromkeys(("error_status", "exit_code"), 0),
    **dict.fromkeys(("missing_value", "given_by", "giving_call"), ""),
}
"""The facts that are not stored, but are known for a call that has no error."""
_PARAMETER = re.compile(r"\{(\w+):String\}")
_CHECKPOINT = "rules"


class _RuleDigest(msgspec.Struct, frozen=True):
    name: str
    matching: str
    verdict: str
    takes_every_error: bool


class _Judging(msgspec.Struct, frozen=True):
    setup: str
    rules: list[_RuleDigest]


class RuleSweeps:
    """`setup` names all that verdicts depend on besides the rules. When it changes, every trace is recomputed."""

    def __init__(self, state: sa.Engine, setup: str) -> None:
        self._state, self._setup = state, setup
        self._rules: Sequence[Rule] | None = None
        self._used: _Judging | None = None

    def use(self, judge: Judge) -> None:
        """Adds the sweep that brings stored verdicts up to the judge's rules.

        Later calls compare with this worker's own last rules, which it may have used during another's sweep.
        """
        if (rules := judge.rules) is self._rules:
            return
        now = _Judging(self._setup, list(map(_digest, rules)))
        earlier = self._used or self._recorded(judge.fingerprint) or now
        with self._state.begin() as connection:
            if earlier.setup != now.setup:
                dirty.add_sweep(connection, dirty.Sweep(None))
            elif earlier != now:
                for condition in _affected(earlier.rules, rules):
                    dirty.add_sweep(connection, dirty.Sweep(None, condition=condition))
            set_checkpoint(connection, _CHECKPOINT, msgspec.json.encode(now).decode())
        self._rules, self._used = rules, now

    def _recorded(self, fingerprint: str) -> _Judging | None:
        """None if there is nothing to compare with, or nothing has changed."""
        text = get_checkpoint(self._state, _CHECKPOINT)
        if text is None or text.startswith("{"):
            return msgspec.json.decode(text, type=_Judging) if text else None
        # Release 0.1.0 recorded its setup with only a fingerprint of the rules in the middle.
        return None if text.replace(f" {fingerprint} ", " ") == self._setup != text else _Judging("", [])


def _digest(rule: Rule) -> _RuleDigest:
    def of(*values: object) -> str:
        return hashlib.blake2b(msgspec.json.encode(values), digest_size=8).hexdigest()

    return _RuleDigest(
        rule.name,
        of(rule.condition.sql, rule.condition.params, rule.sees_all),
        of(rule.outcome, rule.layer, rule.fault_type, rule.gap, rule.basis, rule.evidence or rule.description),
        rule.condition.sql == "(`errored`)",
    )


def _affected(earlier: list[_RuleDigest], rules: Sequence[Rule]) -> list[Sql]:
    """Conditions over stored calls, of which every call whose verdict may change meets one."""
    now = list(map(_digest, rules))
    conditions = []
    if changed := [rule.name for rule in earlier if rule not in now]:
        conditions.append(sql("rule IN $changed", changed=changed))
    places = {(rule.name, rule.matching): place for place, rule in enumerate(earlier)}
    unruled = WITHOUT_ERROR if any(rule.takes_every_error for rule in earlier) else {}
    for place, (rule, digest) in enumerate(zip(rules, now, strict=True)):
        former_place = places.get((rule.name, digest.matching))
        later = {each.name for each in now[place + 1 :]}
        if overtaken := [each.name for each in earlier[:former_place] if each.name in later]:
            may_match = _weakened(rule.condition, {})
            conditions.append(sql("rule IN $overtaken AND $may_match", overtaken=overtaken, may_match=may_match))
        if former_place is None:
            conditions.append(sql("rule = '' AND $may_match", may_match=_weakened(rule.condition, unruled)))
    return conditions


def _weakened(condition: Condition, known: dict[str, object]) -> Sql:
    """The condition with TRUE for each operand of AND and OR that names a fact neither stored nor `known`."""

    def weaken(tokens: list[str]) -> Sql:
        for operator in ("OR", "AND"):
            if len(operands := _split(tokens, operator)) > 1:
                return sql("($all)", all=joined(f" {operator} ", map(weaken, operands)))
        if tokens[0] == "(" and 0 not in _depths(tokens)[:-1]:
            return weaken(tokens[1:-1])
        if any(token[0] == "`" and token.strip("`") not in {*_STORED, *known} for token in tokens):
            return sql("TRUE")
        return sql("($operand)", operand=joined(" ", map(bind, tokens)))

    def bind(token: str) -> Sql:
        if parameter := _PARAMETER.fullmatch(token):
            return sql("$value", value=condition.params[parameter[1]])
        return sql("$value", value=known[token[1:-1]]) if token[0] == "`" and token[1:-1] in known else Sql(token, {})

    return weaken(condition.sql[1:-1].split())


def _depths(tokens: list[str]) -> list[int]:
    depths = [0]
    for token in tokens:
        depths.append(depths[-1] + (token in ("(", "[")) - (token in (")", "]")))
    return depths[1:]


def _split(tokens: list[str], operator: str) -> list[list[str]]:
    operands: list[list[str]] = [[]]
    in_between = False
    for token, depth in zip(tokens, _depths(tokens), strict=True):
        if depth == 0 and token == operator and not in_between:
            operands.append([])
        else:
            operands[-1].append(token)
        if depth == 0 and token in ("BETWEEN", "AND"):
            in_between = token == "BETWEEN"
    return operands
