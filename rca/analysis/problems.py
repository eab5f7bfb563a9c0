"""Failures grouped so that a thousand of them read as a few problems."""

from msgspec import Struct

from rca.storage.engine import Engine
from rca.storage.filters import CallFilter
from rca.verdicts.gaps import GAPS


class Problem(Struct):
    """The failures of one tool that share a rule and an error template."""

    tool: str
    layer: str | None
    fault_type: str | None
    rule: str
    template: str
    failures: int
    users: int
    example: str
    trace_id: str
    call_key: str


class InstrumentationGap(Struct):
    gap: str
    failures: int
    fix: str


def problems(engine: Engine, calls: CallFilter, limit: int = 8) -> list[Problem]:
    condition, params = calls.condition()
    rows = engine.rows(
        f"""SELECT tool, layer, fault_type, rule, error_template, count() AS failures,
                   uniqExactIf(user_id, user_id != ''),
                   argMax([leftUTF8(if(error_message != '', error_message, evidence), 300),
                           toString(trace_id), toString(call_key)], time)
            FROM calls WHERE {condition} AND failed
            GROUP BY tool, layer, fault_type, rule, error_template
            ORDER BY failures DESC, tool, error_template LIMIT {{most:UInt32}}""",
        {**params, "most": limit},
    )
    return [
        Problem(tool, layer or None, fault_type or None, rule, template, failures, users, *latest)
        for tool, layer, fault_type, rule, template, failures, users, latest in rows
    ]


def instrumentation_gaps(engine: Engine, calls: CallFilter) -> list[InstrumentationGap]:
    condition, params = calls.condition()
    rows = engine.rows(
        f"SELECT gap, count() AS failures FROM calls WHERE {condition} AND failed AND gap != ''"
        " GROUP BY gap ORDER BY failures DESC, gap",
        params,
    )
    return [InstrumentationGap(gap, failures, GAPS[gap].english) for gap, failures in rows if gap in GAPS]
