"""Drafts constraints from a sample, tests them on every call that succeeded, and patches in those that hold."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import jsonpatch

from rca.analysis.fixes.case import MIN_TRACES, Case, Failure, traces_of
from rca.analysis.fixes.schema import enums, patterns, ranges, required, value_types
from rca.analysis.fixes.schema.constraints import Constraint, Kind, constrained
from rca.analysis.fixes.schema.fields import ABSENT, Field, blames, fields_of, may_be_about_arguments, values_at
from rca.analysis.fixes.schema.history import Given, given_to
from rca.analysis.fixes.wording import fix_of, say
from rca.contracts.schemas import Schema, compiled
from rca.contracts.shapes import field_name
from rca.masking import mask_personal
from rca.model.fixes import Fix, PatchTest, Sentence
from rca.model.text import to_json

KINDS: tuple[Kind, ...] = (required, enums, value_types, ranges, patterns)
MAX_TESTED = 4
MIN_STOPPED = 0.2
MIN_INFERRED = 0.9
"""A difference that no error states must hold for this share of the failures."""


def propose(case: Case) -> Fix | None:
    if not may_be_about_arguments(case) or (current := compiled(to_json(case.input_schema))) is None:
        return None
    failures = [failure for failure in case.failures if failure.arguments is not None]
    if all(_faults(current, failure.arguments) for failure in failures) and (unshared := _unshared(case, failures)):
        return unshared
    chosen, good = _chosen(case, current, failures)
    if good is None:
        return None
    proposed = constrained(case.input_schema, chosen)
    if (patched := compiled(to_json(proposed))) is None:
        return None
    failed = Given([(failure.arguments or {}, 1) for failure in failures])
    if len(failures) != case.problem.failures:
        failed = given_to(case.engine, case.failed, chosen)
    stopped = sum(count for it, count in failed.distinct if _faults(patched, it) - _faults(current, it))
    patch = list(jsonpatch.make_patch(case.input_schema, proposed))
    if stopped < max(1, MIN_STOPPED * failed.readable) or any(mask_personal(text) != text for text in _texts(patch)):
        return None
    test = PatchTest(stopped, failed.readable + failed.unreadable, good.readable, good.unreadable)
    source: Literal["registered", "offered", "none"] = "offered" if case.input_schema else "none"
    source = "registered" if case.registered_schema else source
    schemas = {"input_schema": case.input_schema, "proposed_schema": proposed, "schema_source": source}
    return fix_of(chosen[0].kind.NAME, list(_sentences(chosen, test, source)), patch=patch, test=test, **schemas)


def _chosen(case: Case, current: Schema, failures: list[Failure]) -> tuple[list[Constraint], Given | None]:
    """The constraints that hold and that each stop further failures, and the good calls that they were tested on."""
    drafts = [(draft, _stopped(draft, current, failures)) for draft in _drafts(case, failures)]
    drafts.sort(key=lambda pair: (not pair[0].is_stated, -len(pair[1])))
    chosen: list[Constraint] = []
    good, tests, covered = None, 0, set[int]()
    for draft, stops in drafts:
        fitted = _fitted(draft, case.good_sample) if stops - covered and tests < MAX_TESTED else None
        # Two constraints on one value could each be true and still overwrite each other's keywords.
        if fitted is None or any(it.field is draft.field and it.kind is draft.kind for it in chosen):
            continue
        if not _is_supported(fitted, current, failures) or (chosen and not draft.is_stated):
            continue
        tests += 1
        given = Given(case.good_sample)
        if not case.has_every_success:
            given = given_to(case.engine, case.succeeded, [fitted], skip_passing=True)
        if (fitted := _fitted(fitted, given.distinct)) and _is_supported(fitted, current, failures):
            chosen.append(fitted)
            good, covered = given, covered | _stopped(fitted, current, failures)
    return chosen, good


def _drafts(case: Case, failures: list[Failure]) -> Iterator[Constraint]:
    for field in fields_of(case):
        cases = {(it.message, repr(value)): value for it in failures for value in values_at(it.arguments, field.path)}
        for kind in KINDS:
            demands: dict[str, Any] = {}
            votes: Counter[str] = Counter()
            for (message, _), value in cases.items():
                keywords = None if field.is_masked(value) else kind.stated(message, field, value)
                if keywords and (blames(message, field, value) or _is_only_suspect(field, failures)):
                    demands[key := repr(keywords)] = keywords
                    votes[key] += 1
            if merged := _agreed([(demands[key], count) for key, count in votes.most_common()]):
                yield Constraint(kind, field, merged, is_stated=True)
            # Where the user gave the value, how it differs from others says nothing about the tool.
            if case.problem.layer != "input" and (keywords := kind.inferred(field)):
                yield Constraint(kind, field, keywords, is_stated=False)


def _is_only_suspect(field: Field, failures: list[Failure]) -> bool:
    """An error that names nothing is about a call's only parameter, or else about one whose good values bear it out."""
    return field.given_count >= MIN_TRACES or all(len(it.arguments or ()) == 1 for it in failures)


def _agreed(demands: list[tuple[dict[str, Any], int]]) -> dict[str, Any] | None:
    """A limit or a list that changes from error to error describes the tool's data, not its parameters."""
    merged: dict[str, Any] = {}
    dissent = 0
    for keywords, count in demands:
        if any(merged.get(name, value) != value for name, value in keywords.items()):
            dissent += count
        else:
            merged |= keywords
    for inclusive in ("minimum", "maximum"):
        if merged.get(inclusive) == merged.get(f"exclusive{inclusive.title()}", ABSENT):
            del merged[inclusive]
    return merged if dissent <= (1 - MIN_INFERRED) * sum(count for _, count in demands) else None


def _fitted(constraint: Constraint, good: Sequence[tuple[dict[str, Any], int]]) -> Constraint | None:
    """The constraint, widened if need be, once it accepts all these. A masked value might have been anything."""
    field, rejected = constraint.field, [it for it, _ in good if not constraint.validator.accepts(it)]
    if not rejected:
        return constraint
    values = [value for arguments in rejected for value in values_at(arguments, field.path) if value is not ABSENT]
    if any(map(field.is_masked, values)) or not (keywords := constraint.kind.widened(constraint, values)):
        return None
    wider = Constraint(
        constraint.kind, field, keywords, constraint.is_stated, is_widened=any(it is not None for it in values)
    )
    return wider if all(map(wider.validator.accepts, rejected)) else None


def _is_supported(constraint: Constraint, current: Schema, failures: list[Failure]) -> bool:
    stopped = [failures[index] for index in _stopped(constraint, current, failures)]
    if constraint.is_stated:
        return bool(stopped)
    return traces_of(stopped) >= MIN_TRACES and len(stopped) >= MIN_INFERRED * len(failures)


def _stopped(constraint: Constraint, current: Schema, failures: list[Failure]) -> set[int]:
    """The failures in which it finds a fault that the schema does not find already."""
    return {
        index
        for index, failure in enumerate(failures)
        if (found := _faults(constraint.validator, failure.arguments)) and found - _faults(current, failure.arguments)
    }


def _faults(schema: Schema, arguments: Any) -> set[str]:
    return {violation.pointer for violation in schema.violations(arguments) if violation.kind != "undeclared"}


def _unshared(case: Case, failures: list[Failure]) -> Fix | None:
    """The registered schema rejects these calls, but the model never saw it."""
    offered = compiled(to_json(case.offered_schema)) if case.registered_schema and case.offered_schema else None
    if offered is None or any(_faults(offered, failure.arguments) for failure in failures):
        return None
    text = "Offer the model the registered input schema. It rejects the latest {count} failed calls."
    return fix_of("offered_schema", [say(text, count=len(failures))])


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _sentences(chosen: list[Constraint], test: PatchTest, source: str) -> Iterator[Sentence]:
    for constraint in chosen:
        yield constraint.kind.advice(field_name(constraint.field.path), constraint.keywords)
    if test.good:
        text = "It would have stopped {stopped} of {failed} failed calls and none of {good} good ones."
        yield say(text, stopped=test.stopped, failed=test.failed, good=test.good)
    else:
        text = "It would have stopped {stopped} of {failed} failed calls. There is no good call to test it on."
        yield say(text, stopped=test.stopped, failed=test.failed)
    if test.unreadable:
        yield say("The arguments of {count} more good calls were not recorded whole.", count=test.unreadable)
    if not chosen[0].is_stated:
        yield say("No error states this rule. It follows from how the calls differ, so check it against the tool.")
    elif any(constraint.is_widened for constraint in chosen):
        yield say("It allows more than the error lists, because other values have succeeded.")
    if source == "none":
        yield say("No input schema is recorded, so the patch starts from an empty one. Merge it into the tool's own.")
