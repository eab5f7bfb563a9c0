"""Reads the attributes that no convention has: routing decisions, and feedback sent in the trace."""

from typing import Any

from rca.assembly.content.values import as_list, as_name, as_text
from rca.model.calls import Decision, Trace
from rca.model.spans import Span

CANDIDATES = "rca.routing.candidates"
_LARGEST_FEATURE = 100


def read_decision(span: Span) -> Decision:
    attributes = span.attributes
    return Decision(
        span_id=span.span_id,
        time_ns=span.start_ns,
        candidates=_names(attributes[CANDIDATES]),
        query=as_name(attributes.get("rca.routing.query")),
        report=as_text(attributes.get("rca.routing.report")) or "",
        rules_evaluated=_names(attributes.get("rca.routing.rules_evaluated")),
        rules_fired=_names(attributes.get("rca.routing.rules_fired")),
        blocked=_names(attributes.get("rca.routing.blocked")),
        experiment=as_name(attributes.get("rca.experiment")),
        variant=as_name(attributes.get("rca.variant")),
        risk_features=[
            float(value)
            for value in as_list(attributes.get("rca.routing.risk_features"))
            if type(value) in (int, float) and abs(value) < _LARGEST_FEATURE
        ],
    )


def _names(value: Any) -> list[str]:
    if type(value) is str and not value.startswith("["):
        return [name.strip() for name in value.split(",") if name.strip()]
    return [name for item in as_list(value) if (name := as_name(item))]


def read_feedback(spans: list[Span], trace: Trace) -> None:
    """Where spans disagree, the one that ended last wins."""
    for span in sorted(spans, key=lambda span: span.end_ns):
        success = str(span.attributes.get("rca.task.success")).lower()
        if success in ("true", "false", "1", "0"):
            trace.task_success = success in ("true", "1")
        trace.expected_tool = as_name(span.attributes.get("rca.expected_tool")) or trace.expected_tool
