"""One trace, the correction of a verdict, and one session."""

import time
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from rca.model.calls import Correction
from rca.model.taxonomy import FaultType, Layer, Outcome
from rca.queries.periods import parse_period
from rca.queries.sessions import SESSION_LENGTH, find_session
from rca.queries.stages import staged_calls, unused_routings
from rca.queries.traces import find_trace, read_trace
from rca.server.dependencies import ServiceDep
from rca.server.selection import Offset
from rca.server.web.links import Links
from rca.server.web.page import LinksDep, link_from, page, redirect
from rca.storage.engine import Engine

router = APIRouter(include_in_schema=False)

_CALLS_A_PAGE = 20
_MESSAGES_A_PAGE = 100
_MOST_SPAN_ROWS = 5000
_RECOMPUTE_SECONDS = 3.0


@router.get("/traces/{trace_id}")
def trace_page(
    request: Request, service: ServiceDep, trace_id: str, span: str = "", call: str = "", messages: Offset = 0
) -> Response:
    reading = read_trace(service.engine, trace_id)
    trace = reading.trace
    failed = [each for each in trace.calls if each.failed]
    chosen = next((each for each in trace.calls if each.call_key == call), None)
    chosen = chosen or next(iter(failed or trace.calls), None)
    first_call = trace.calls.index(chosen) // _CALLS_A_PAGE * _CALLS_A_PAGE if chosen else 0
    span_id = span or (chosen and (chosen.span_id or chosen.model_span_id))
    span_index = next((index for index, each in enumerate(trace.spans) if each.span_id == span_id), 0)
    return page(
        request,
        "trace.html",
        trace=trace,
        failed=failed,
        chosen=chosen,
        staged=staged_calls(reading, trace.calls[first_call : first_call + _CALLS_A_PAGE], service.contracts.book()),
        unused_routings=unused_routings(reading, _CALLS_A_PAGE),
        calls_window=(first_call, _CALLS_A_PAGE),
        span=trace.spans[span_index],
        spans_window=(span_index // _MOST_SPAN_ROWS * _MOST_SPAN_ROWS, _MOST_SPAN_ROWS),
        messages=reading.messages,
        messages_window=(messages, _MESSAGES_A_PAGE),
    )


@router.post("/traces/{trace_id}/corrections")
def correct_verdict(
    request: Request,
    service: ServiceDep,
    trace_id: str,
    call_key: Annotated[str, Form()],
    outcome: Annotated[Outcome, Form()],
    layer: Annotated[Layer | None, Form()] = None,
    fault_type: Annotated[FaultType | None, Form()] = None,
    expected_tool: Annotated[str | None, Form(max_length=1000)] = None,
    note: Annotated[str, Form(max_length=2000)] = "",
) -> Response:
    if outcome != "failed":
        layer = fault_type = None
    correction = Correction(trace_id, call_key, outcome, layer, fault_type, expected_tool, note)
    trace_id = service.correct(correction)
    _await_verdict(service.engine, correction)
    return redirect(link_from(request, "/traces/", trace_id, call=call_key) + "#call")


@router.get("/sessions/{session_id:path}")
def session_page(request: Request, service: ServiceDep, links: LinksDep, session_id: str) -> Response:
    if not {"from", "to", "last"} & links.params.keys():
        week = links.selected.between(*parse_period(None, None, SESSION_LENGTH))
        links = Links(links.path, {"last": SESSION_LENGTH}, week)
    session = find_session(service.engine, session_id, links.selected)
    return page(request, "session.html", links=links, session=session)


def _await_verdict(engine: Engine, correction: Correction) -> None:
    """Give the worker a moment, so that the page that follows does not show the old verdict."""
    wanted = (correction.call_key, True, correction.outcome, correction.layer, correction.fault_type)
    deadline = time.monotonic() + _RECOMPUTE_SECONDS
    while time.monotonic() < deadline:
        time.sleep(0.1)
        calls = find_trace(engine, correction.trace_id).calls
        if wanted in ((call.call_key, call.corrected, call.outcome, call.layer, call.fault_type) for call in calls):
            return
