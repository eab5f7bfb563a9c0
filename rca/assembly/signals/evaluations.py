"""Reads GenAI evaluation events as feedback."""

import math
from collections.abc import Sequence
from typing import Any

from rca.model.calls import Feedback, Trace
from rca.model.spans import EVALUATION_EVENT, Span

_SUCCESS_OF_LABEL = {
    **dict.fromkeys(("pass", "passed", "correct", "success", "succeeded", "thumbs_up"), True),
    **dict.fromkeys(("fail", "failed", "incorrect", "failure", "thumbs_down"), False),
}
"""Labels such as `true` and `yes` are left out, since an evaluator may be asking whether an answer is toxic."""


def read_evaluations(spans: Sequence[Span], trace: Trace) -> list[Feedback]:
    """The latest score is the task's, or on a tool's span that call's. The task succeeded if no evaluator fails it."""
    found = [
        (event.time_ns, span.span_id, event.attributes)
        for span in spans
        if span.events
        for event in span.events
        if event.name == EVALUATION_EVENT and not event.attributes.get("error.type")
    ]
    if not found:
        return []
    call_keys = {call.span_id: call.call_key for call in trace.calls}
    feedback, passed = [], {}
    for _, span_id, attributes in sorted(found, key=lambda one: one[:2]):
        call_key, score = call_keys.get(span_id), _score(attributes.get("gen_ai.evaluation.score.value"))
        feedback.append(Feedback(trace.trace_id, call_key=call_key, score=score))
        label = str(attributes.get("gen_ai.evaluation.score.label")).strip().lower()
        if call_key is None and label in _SUCCESS_OF_LABEL:
            passed[str(attributes.get("gen_ai.evaluation.name"))] = _SUCCESS_OF_LABEL[label]
    if passed and trace.task_success is None:
        feedback.append(Feedback(trace.trace_id, task_success=all(passed.values())))
    return feedback


def _score(value: Any) -> float | None:
    try:
        score = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return score if math.isfinite(score) else None
