"""Lists of calls."""

from itertools import chain
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from rca.queries.calls import CallPage, Order, Sort, find_calls
from rca.queries.exports import calls_csv
from rca.server.dependencies import ServiceDep
from rca.server.replies import documented, reply
from rca.server.selection import CallsDep, NarrowDep, Offset

router = APIRouter(prefix="/api/v1", tags=["calls"])


@router.get("/calls", responses=documented(CallPage))
def get_calls(
    service: ServiceDep,
    calls: CallsDep,
    narrow: NarrowDep,
    sort: Sort = "time",
    order: Order = "desc",
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> Response:
    """One page of the matching calls, with their verdicts."""
    return reply(find_calls(service.engine, narrow(calls), offset, limit, sort, order))


@router.get(
    "/calls.csv",
    response_class=Response,
    responses={200: {"description": "Success", "content": {"text/csv": {"schema": {"type": "string"}}}}},
)
def get_calls_csv(
    service: ServiceDep, calls: CallsDep, narrow: NarrowDep, sort: Sort = "time", order: Order = "desc"
) -> Response:
    """Every matching call as CSV, with personal data masked and no cell that a spreadsheet would run."""
    chunks = calls_csv(service.engine, narrow(calls), sort, order)
    # Reading the first chunk here lets a failed query still be answered with an error status.
    return StreamingResponse(
        chain([next(chunks)], chunks),
        media_type="text/csv",
        headers={"Content-Disposition": 'attachment; filename="calls.csv"'},
    )
