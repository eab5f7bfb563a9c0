"""Reads Langfuse's traces, observations and scores, as its pages export them and its API returns them."""

import re
from collections.abc import Collection
from typing import Any, ClassVar

from rca.assembly.content.values import as_list, as_name, as_object, first, parse
from rca.ingest.files.attributes import storable
from rca.ingest.files.conversations import digest_of
from rca.model.calls import Feedback
from rca.model.errors import BadInput
from rca.model.spans import STATUS_ERROR, STATUS_UNSET, Span
from rca.model.text import text_of
from rca.model.time import recorded_ns

KEPT_BY_LANGFUSE = ("attributes", "resourceAttributes", "scope", "tools")
"""The keys of an observation's metadata under which Langfuse keeps parts of the original span."""

_SHORTENED_LENGTH = 200
_OUTCOME_SCORES = frozenset(
    {
        "tasksuccess",
        "success",
        "taskcompleted",
        "resolved",
        "correct",
        "correctness",
        "userfeedback",
        "thumbs",
        "thumbsup",
    }
)
_OUTCOMES = {
    **dict.fromkeys(("1", "true", "yes", "pass", "success", "correct", "good", "positive", "up"), True),
    **dict.fromkeys(("0", "-1", "false", "no", "fail", "failure", "incorrect", "bad", "negative", "down"), False),
}


class LangfuseExport:
    DESCRIPTION: ClassVar[str] = "Langfuse exports"

    def __init__(self) -> None:
        self.is_appended_to = False

    def recognises(self, record: Any) -> bool:
        if not isinstance(record, dict):
            return False
        if isinstance(page := record.get("data"), list) and "meta" in record:
            return bool(page) and self.recognises(page[0])
        listed = record.get("observations")
        has_observations = isinstance(listed, list) and (any(map(_is_observation, listed)) or "trace" in record)
        return has_observations or _is_observation(record) or record.keys() >= {"id", "bookmarked", "release"}

    def read(self, record: Any) -> list[Span]:
        if "meta" in record and isinstance(record.get("data"), list):
            return [span for item in record["data"] for span in self.read(as_object(item))]
        if _is_observation(record):
            return [span_of(record, {})]
        trace = as_object(record.get("trace")) or record
        spans = spans_of(record)
        scores = [as_object(score) for score in as_list(record.get("scores") or trace.get("scores"))]
        for score in sorted(scores, key=score_time_ns):
            if spans and (given := feedback_of({"traceId": trace.get("id")} | score)):
                said = {"rca.task.success": given.task_success, "rca.expected_tool": given.expected_tool}
                spans[0].attributes |= storable(said)
        return spans

    def finish(self) -> list[Span]:
        return []


def _is_observation(value: Any) -> bool:
    if not isinstance(value, dict) or not value.keys() >= {"id", "type"}:
        return False
    return value.keys() >= {"startTime", "traceId"} or value.keys() >= {"start_time", "trace_id"}


def spans_of(record: dict[str, Any]) -> list[Span]:
    """The spans of a trace that is given with its observations."""
    observations = record.get("observations")
    if not isinstance(observations, list) or not all(isinstance(one, dict) for one in observations):
        raise BadInput(
            "This Langfuse trace comes without its observations, which hold the calls. "
            "Export the observations, or download the trace from its own page."
        )
    return [span_of(observation, as_object(record.get("trace")) or record) for observation in observations]


def span_of(observation: dict[str, Any], trace: dict[str, Any]) -> Span:
    """Restores the span that Langfuse received, so that the dialect of whatever recorded it applies."""
    # Exports to blob storage write the same fields in snake case.
    fields = {re.sub("_(.)", lambda match: match[1].upper(), name): value for name, value in observation.items()}
    trace_id, start_ns = (
        as_name(trace.get("id") or fields.get("traceId")),
        recorded_ns(fields.get("startTime"), "startTime"),
    )
    if not (trace_id and as_name(fields.get("id")) and start_ns):
        raise BadInput("A Langfuse observation lacks its `id`, `traceId` or `startTime`.")
    metadata = as_object(_decoded(fields.get("metadata")))
    original = _kept(metadata, "attributes")
    failed = as_name(fields.get("level")).upper() == "ERROR"
    return Span(
        trace_id=_hex_id(trace_id, 32),
        span_id=_hex_id(as_name(fields["id"]), 16),
        parent_span_id=_hex_id(parent, 16) if (parent := as_name(fields.get("parentObservationId"))) else "",
        name=as_name(fields.get("name")),
        start_ns=start_ns,
        end_ns=recorded_ns(fields.get("endTime"), "endTime") or start_ns,
        status=STATUS_ERROR if failed else STATUS_UNSET,
        status_message=as_name(fields.get("statusMessage")) if failed else "",
        attributes=_vercel_content(original, fields, metadata) | original | _attributes(fields, metadata, trace),
        resource=_kept(metadata, "resourceAttributes"),
        scope=as_name(_kept(metadata, "scope").get("name")),
    )


def _attributes(fields: dict[str, Any], metadata: dict[str, Any], trace: dict[str, Any]) -> dict[str, Any]:
    kind, output = as_name(fields.get("type")).lower(), _decoded(fields.get("output"))
    if kind == "span" and as_object(output).get("type") == "tool" and "tool_call_id" in as_object(output):
        # LangChain's tools were plain spans until Langfuse had a type for them.
        kind = "tool"
    environment = fields.get("environment") or trace.get("environment")
    own = {
        "langfuse.observation.type": kind,
        "langfuse.observation.input": text_of(_decoded(fields.get("input"))) or None,
        "langfuse.observation.output": text_of(output) or None,
        "langfuse.observation.model.name": first(fields, "model", "providedModelName") or None,
        "langfuse.observation.usage_details": fields.get("usageDetails") or fields.get("usage") or None,
        "langfuse.observation.cost_details": fields.get("costDetails") or None,
        "langfuse.observation.prompt.version": fields.get("promptVersion"),
        "langfuse.environment": None if environment == "default" else environment,
        "langfuse.user.id": fields.get("userId") or trace.get("userId") or None,
        "langfuse.session.id": fields.get("sessionId") or trace.get("sessionId") or None,
        "langfuse.release": fields.get("release") or trace.get("release") or None,
    }
    for holder, values in (("trace", as_object(_decoded(trace.get("metadata")))), ("observation", metadata)):
        for key, value in values.items():
            if key.partition(".")[0] not in KEPT_BY_LANGFUSE:
                own[f"langfuse.{holder}.metadata.{key}"] = value
    return storable(own)


def _vercel_content(original: dict[str, Any], fields: dict[str, Any], metadata: dict[str, Any]) -> dict[str, Any]:
    """Langfuse moves the AI SDK's calls and tools out of the attributes, in a form that only that dialect reads."""
    if not as_name(original.get("ai.operationId")).endswith((".doGenerate", ".doStream")):
        return {}
    output = parse(_decoded(fields.get("output")))
    calls = as_list(output) or as_list(as_object(output).get("tool_calls"))
    return storable(
        {"ai.response.toolCalls": text_of(calls) if calls else None, "ai.prompt.tools": metadata.get("tools")}
    )


def _kept(metadata: dict[str, Any], key: str) -> dict[str, Any]:
    """One part of the original span, nested or flattened. A value that the API shortened would be misread."""
    flattened = {
        name.removeprefix(f"{key}."): value
        for name, value in metadata.items()
        if name.startswith(f"{key}.") and not (isinstance(value, str) and len(value) == _SHORTENED_LENGTH)
    }
    return storable(as_object(metadata.get(key)) | flattened)


def _decoded(value: Any) -> Any:
    """Exports write some values as JSON once more."""
    return inner if isinstance(value, str) and value.startswith('"') and (inner := parse(value)) is not None else value


def _hex_id(name: str, length: int) -> str:
    """Keeps OpenTelemetry's ids, so that a span which was also sent directly counts once. Older SDKs took any text."""
    digits = name.lower().replace("-", "")
    is_usable = re.fullmatch(f"[0-9a-f]{{{length}}}", digits) and int(digits, 16)
    return digits if is_usable else digest_of(name).hex()[:length]


def score_time_ns(score: dict[str, Any]) -> int:
    return recorded_ns(score.get("timestamp"), "timestamp") or 0


def feedback_of(score: dict[str, Any], outcome_names: Collection[str] = ()) -> Feedback | None:
    """What a score says of its trace. Only the name tells an outcome from, say, toxicity, where 1 is bad."""
    subject, name = as_object(score.get("subject")), as_name(score.get("name"))
    trace_id = as_name(subject.get("id") if subject.get("kind") == "trace" else (subject or score).get("traceId"))
    value = (
        score.get("stringValue")
        if score.get("dataType") == "CATEGORICAL" and "stringValue" in score
        else score.get("value")
    )
    plain_name = re.sub(r"[\W_]", "", name).lower()
    if not trace_id:
        return None
    feedback = Feedback(_hex_id(trace_id, 32))
    if plain_name == "expectedtool" and isinstance(value, str) and value:
        feedback.expected_tool = value
    elif name in outcome_names if outcome_names else plain_name in _OUTCOME_SCORES:
        feedback.task_success = _OUTCOMES.get(str(value).lower().removesuffix(".0"))
        feedback.score = float(value) if isinstance(value, int | float) else None
    return None if feedback == Feedback(feedback.trace_id) else feedback
