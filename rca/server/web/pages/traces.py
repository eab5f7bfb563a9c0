"""One trace, and one session."""

from fastapi import APIRouter, Request, Response

from rca.model.time import END_OF_TIME, EPOCH
from rca.queries.corrections import correction_forms, tool_choices
from rca.queries.lookups.sessions import adjacent_turns, find_session
from rca.queries.lookups.stages import staged_calls, unused_routings
from rca.queries.lookups.traces import read_trace
from rca.queries.periods import DEFAULT_LENGTH
from rca.server.dependencies import ServiceDep
from rca.server.selection import Offset
from rca.server.web.links import Links
from rca.server.web.page import LinksDep, page
from rca.storage.state.suspicions import of_trace

router = APIRouter(include_in_schema=False)

_CALLS_A_PAGE = 20
_MESSAGES_A_PAGE = 100
_MOST_SPAN_ROWS = 5000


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
    shown = trace.calls[first_call : first_call + _CALLS_A_PAGE]
    ending = trace.model_error.span_id if trace.model_error and not (failed or call) else None
    span_id = span or ending or (chosen and (chosen.span_id or chosen.model_span_id))
    span_index = next((index for index, each in enumerate(trace.spans) if each.span_id == span_id), 0)
    return page(
        request,
        "trace.html",
        trace=trace,
        is_pending=reading.is_pending,
        turns=adjacent_turns(service.engine, trace.session_id, trace.trace_id) if trace.session_id else (None, None),
        failed=failed,
        chosen=chosen,
        staged=staged_calls(reading, shown, service.contracts.book()),
        forms=correction_forms(service.engine, service.state, service.contracts, reading, shown),
        tools=tool_choices(service.engine, service.contracts, reading),
        suspicions=of_trace(service.state, trace.trace_id),
        unused_routings=unused_routings(reading, _CALLS_A_PAGE),
        calls_window=(first_call, _CALLS_A_PAGE),
        span=trace.spans[span_index],
        spans_window=(span_index // _MOST_SPAN_ROWS * _MOST_SPAN_ROWS, _MOST_SPAN_ROWS),
        messages=reading.messages,
        messages_window=(messages, _MESSAGES_A_PAGE),
    )


@router.get("/sessions/{session_id:path}")
def session_page(request: Request, service: ServiceDep, links: LinksDep, session_id: str) -> Response:
    is_whole = not any(links.period.values())
    calls = links.selected.between(EPOCH, END_OF_TIME) if is_whole else links.selected
    session = find_session(service.engine, session_id, calls)
    if is_whole and session.traces:
        start, end = session.traces[0].time, max(trace.end for trace in session.traces)
        links = Links(links.path, {"from": start, "last": DEFAULT_LENGTH}, calls.between(start, end))
    return page(request, "session.html", links=links, session=session, is_whole=is_whole)
