"""What went wrong though no call failed."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from rca.model.taxonomy import ModelErrorKind
from rca.queries.silent_failures import EndedTurns, SilentFailures, ended_turns, silent_failures
from rca.server.dependencies import ServiceDep
from rca.server.replies import documented, reply
from rca.server.selection import CallsDep, Offset

router = APIRouter(prefix="/api/v1", tags=["failures"])


@router.get("/silent-failures", responses=documented(SilentFailures))
def get_silent_failures(service: ServiceDep, calls: CallsDep) -> Response:
    """Repeats that gained nothing, by tool, and turns that ended in a model error, by kind."""
    return reply(silent_failures(service.engine, calls))


@router.get("/model-errors", responses=documented(EndedTurns))
def get_model_errors(
    service: ServiceDep,
    calls: CallsDep,
    kind: ModelErrorKind | None = None,
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> Response:
    """The turns that ended because the model gave no reply, latest first."""
    return reply(ended_turns(service.engine, calls, kind, offset, limit))
