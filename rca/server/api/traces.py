"""Look-ups: a trace, a session, or whatever a text names."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from rca.model.time import EPOCH, rfc3339
from rca.queries.lookups.search import Hit, search
from rca.queries.lookups.sessions import Session, find_session
from rca.queries.lookups.traces import JudgedTrace, find_trace
from rca.queries.periods import parse_period
from rca.server.dependencies import ServiceDep
from rca.server.replies import Listing, documented, reply
from rca.server.selection import AttributesDep, From, Last, To

router = APIRouter(prefix="/api/v1", tags=["traces"])


@router.get("/traces/{trace_id}", responses=documented(JudgedTrace))
def get_trace(service: ServiceDep, trace_id: str) -> Response:
    """A trace's spans, and its calls in the order the model made them. The id may be a `traceparent`."""
    return reply(find_trace(service.engine, trace_id))


@router.get("/sessions/{session_id:path}", responses=documented(Session))
def get_session(
    service: ServiceDep, session_id: str, where: AttributesDep, start: From = None, to: To = None, last: Last = None
) -> Response:
    """A session's traces, oldest first. Without a range, those of all time."""
    calls = where.between(*parse_period(start or (None if last else rfc3339(EPOCH)), to, last))
    return reply(find_session(service.engine, session_id, calls))


@router.get("/search", responses=documented(Listing[Hit]))
def get_search(
    service: ServiceDep,
    q: Annotated[str, Query(max_length=2000)],
    where: AttributesDep,
    start: From = None,
    to: To = None,
    last: Last = None,
) -> Response:
    """The trace, session, user or tool that `q` names, else the calls that contain it."""
    return reply(Listing(search(service.engine, q, where.between(*parse_period(start, to, last)))))
