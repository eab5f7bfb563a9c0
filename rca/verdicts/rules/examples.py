"""Runs the examples that rules carry, through the same extraction and the same judge as real calls."""

import msgspec

from rca.contracts.book import ContractBook
from rca.model.calls import Call, Error, ToolDefinition, Trace, UpstreamRequest
from rca.model.text import text_of
from rca.storage.arrow import to_table
from rca.verdicts.facts.extraction import extract
from rca.verdicts.facts.record import FACT_NAMES, Facts
from rca.verdicts.judge import Judge
from rca.verdicts.rules.condition import suggestion
from rca.verdicts.rules.files import Example, Rule


class ExampleReport(msgspec.Struct):
    rules: int
    examples: int
    problems: list[str]
    untested: list[str]
    """The rules that carry no example."""


def check_examples(judge: Judge) -> ExampleReport:
    """An example must be decided by its own rule, so one that an earlier rule takes is a problem too."""
    problems = []
    cases: list[tuple[Rule, str, bool]] = []
    rows: list[Facts] = []
    for rule in judge.rules:
        for kind, examples in (("example", rule.examples), ("counterexample", rule.counterexamples)):
            for number, example in enumerate(examples, 1):
                label = f"{rule.source}: {kind} {number} of {rule.name}"
                try:
                    rows.append(_facts_of(example, str(len(rows))))
                except (ValueError, TypeError, RecursionError) as error:
                    problems.append(f"{label}: {error}")
                else:
                    cases.append((rule, label, kind == "example"))
    decided = judge.judge(to_table(rows, Facts))["rule"].to_pylist()
    own = {rule.name for rule in judge.rules if not rule.shipped}
    for (rule, label, expected), name in zip(cases, decided, strict=True):
        # A user's rule is meant to take calls from the shipped ones.
        if (name == rule.name) != expected and not (rule.shipped and name in own):
            problems.append(f"{label} is decided by {name or 'no rule'}")
    untested = [rule.name for rule in judge.rules if not rule.examples]
    return ExampleReport(len(judge.rules), len(cases), [*judge.problems, *problems], untested)


def _facts_of(example: Example, trace_id: str) -> Facts:
    flagged = example.error is not None or example.error_type
    schemas = text_of(example.input_schema) or "", text_of(example.output_schema) or ""
    call = Call(
        "example",
        example.tool,
        0,
        arguments=text_of(example.arguments),
        result=text_of(example.result),
        ended=True,
        errors=(Error(example.error_type, example.error or ""),) if flagged else (),
        upstream=tuple(_request(order, answer) for order, answer in enumerate(example.upstream)),
        definition=ToolDefinition(example.tool, "", *schemas),
    )
    (facts,) = extract(Trace(trace_id, [call]), ContractBook())
    if not example.facts:
        return facts
    for name in example.facts:
        if name not in FACT_NAMES:
            raise ValueError(f"{name} is not a fact{suggestion(name, FACT_NAMES)}")
    return msgspec.convert(msgspec.structs.asdict(facts) | {"suspect": True} | example.facts, Facts)


def _request(order: int, answer: int | str) -> UpstreamRequest:
    status, error = (answer, None) if isinstance(answer, int) else (0, Error(message=answer))
    return UpstreamRequest("", "api.example.com", status, error, "https://api.example.com/", order, order + 1)
