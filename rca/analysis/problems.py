"""Failures grouped so that a thousand of them read as a few problems."""

from msgspec import Struct

from rca.model.deployment import Deployment
from rca.storage.engine import Engine
from rca.storage.measures import Measure
from rca.storage.selection import BY_DEPLOYMENT, Selection
from rca.verdicts.gaps import GAPS


class Problem(Struct):
    """The failures of one tool in one deployment that share a rule and an error template."""

    tool: str
    deployment: Deployment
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


def problems(engine: Engine, calls: Selection, limit: int = 8) -> list[Problem]:
    query = calls.only("failed").select(
        Measure.CALLS,
        Measure.USERS,
        "argMax([leftUTF8(if(error_message != '', error_message, evidence), 300), trace_id, call_key], time)",
        by=["tool", "layer", "fault_type", "rule", "error_template", *BY_DEPLOYMENT],
        then="ORDER BY calls DESC, tool, error_template, service, environment LIMIT $limit",
        limit=limit,
    )
    return [
        Problem(tool, Deployment(*place), layer or None, fault_type or None, rule, template, failures, users, *latest)
        for tool, layer, fault_type, rule, template, *place, failures, users, latest in engine.rows(*query)
    ]


def instrumentation_gaps(engine: Engine, calls: Selection) -> list[InstrumentationGap]:
    query = calls.only("failed AND gap != ''").select(Measure.CALLS, by=["gap"], then="ORDER BY calls DESC, gap")
    return [InstrumentationGap(gap, count, GAPS[gap]) for gap, count in engine.rows(*query) if gap in GAPS]
