"""What to fix first."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from msgspec.structs import replace

from rca.analysis.problems.records import Problem, Shown
from rca.model.time import time_of
from rca.queries.periods import parse_period
from rca.queries.priorities.digest import Digest
from rca.queries.priorities.regression_cases import RegressionCase, regression_cases
from rca.server.api.exports import PeriodDep, lines_of, stream
from rca.server.api.findings import StrictBody
from rca.server.dependencies import ServiceDep
from rca.server.replies import Listing, documented, reply
from rca.server.selection import CallsDep, To

router = APIRouter(prefix="/api/v1", tags=["problems"])


class Marking(StrictBody):
    state: Literal["fixed", "ignored", "open"]


@router.get("/problems", responses=documented(Listing[Problem]))
def list_problems(
    service: ServiceDep, calls: CallsDep, state: Shown = "open", limit: Annotated[int, Query(ge=1, le=1000)] = 200
) -> Response:
    """The problems of the range, those with the most unrecovered failures first."""
    return reply(Listing(service.problems.listed(calls, limit, state)))


@router.get("/problems/{problem_id}", responses=documented(Problem))
def get_problem(service: ServiceDep, calls: CallsDep, problem_id: str) -> Response:
    """One problem as it was in the range, or else on its last day."""
    return reply(service.problems.one(problem_id, calls))


@router.put("/problems/{problem_id}/state", responses=documented(Problem))
def mark_problem(service: ServiceDep, calls: CallsDep, problem_id: str, body: Marking) -> Response:
    """Mark a problem as fixed or ignored. `open` takes that back."""
    service.problems.mark(problem_id, body.state)
    return reply(service.problems.one(problem_id, calls))


@router.get("/problems/{problem_id}/cases", **lines_of(RegressionCase))
def export_cases(
    service: ServiceDep, period: PeriodDep, problem_id: str, limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> Response:
    """Its newest distinct failing calls as regression cases, with personal data masked."""
    seen = service.problems.seen(problem_id)
    failures = replace(period, problem=problem_id).only("time >= $first", first=time_of(seen.first_ns))
    return stream(regression_cases(service.engine, failures, limit))


@router.get("/digest", responses=documented(Digest))
def preview_digest(service: ServiceDep, destination: str | None = None, to: To = None) -> Response:
    """What a destination's digest would say of the week that ends at `to`. Nothing is sent."""
    return reply(service.digest_writer.preview(destination, parse_period(None, to, "7d")[1]))
