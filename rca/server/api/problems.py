"""What to fix first."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from rca.analysis.problems.records import Problem
from rca.server.dependencies import ServiceDep
from rca.server.replies import Listing, documented, reply
from rca.server.selection import CallsDep

router = APIRouter(prefix="/api/v1", tags=["problems"])


@router.get("/problems", responses=documented(Listing[Problem]))
def list_problems(service: ServiceDep, calls: CallsDep, limit: Annotated[int, Query(ge=1, le=1000)] = 200) -> Response:
    """The problems of the range, those with the most unrecovered failures first."""
    return reply(Listing(service.problems.listed(calls, limit)))
