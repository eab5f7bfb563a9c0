"""Whether a release, a model or a period made tool use worse."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from rca.analysis.comparison.compare import Comparison
from rca.queries.priorities.comparison import BY_TIME, comparison, sides_of
from rca.server.dependencies import ServiceDep
from rca.server.replies import documented, reply
from rca.server.selection import CallsDep

router = APIRouter(prefix="/api/v1", tags=["failures"])

Value = Annotated[str | None, Query(description="A value of the attribute, or a period written FROM/TO.")]


@router.get("/comparison", responses=documented(Comparison))
def get_comparison(
    service: ServiceDep,
    calls: CallsDep,
    by: Annotated[str, Query(description="`time`, or an attribute such as `service.version`.")] = BY_TIME,
    before: Value = None,
    after: Value = None,
) -> Response:
    """Two values of an attribute within the range, or two periods: by default the range and the equal one before."""
    return reply(comparison(service.engine, *sides_of(calls, by, before, after)))
