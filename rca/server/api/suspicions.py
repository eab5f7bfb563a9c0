"""The optional judge, and what it suspects."""

from fastapi import APIRouter, Response

from rca.queries.periods import parse_period
from rca.server.api.findings import StrictBody
from rca.server.dependencies import ServiceDep
from rca.server.deployments import DeploymentsDep
from rca.server.replies import Listing, documented, reply
from rca.server.selection import From, Last, To
from rca.storage.state.suspicions import State, Suspicion, listed
from rca.suspicions.asking import Round

router = APIRouter(prefix="/api/v1", tags=["judge"])


class SuspicionBody(StrictBody):
    state: State


@router.post("/judge/run", responses=documented(Round))
def run_judge(
    service: ServiceDep, where: DeploymentsDep, start: From = None, to: To = None, last: Last = None
) -> Response:
    """Ask the judge now about a sample of the range's turns, within what is left of the hour's budget."""
    return reply(service.model_judge.run(where.between(*parse_period(start, to, last))))


@router.get("/suspicions", responses=documented(Listing[Suspicion]))
def get_suspicions(service: ServiceDep, where: DeploymentsDep, state: State | None = None) -> Response:
    """The judge's findings, latest first. Each is a guess until a person confirms it."""
    return reply(Listing(listed(service.state, where, state)))


@router.post("/suspicions/{suspicion_id}", responses=documented(Suspicion))
def post_suspicion(service: ServiceDep, suspicion_id: str, body: SuspicionBody) -> Response:
    """Confirm or dismiss a suspicion, or take either back with `open`."""
    return reply(service.corrector.answer_suspicion(suspicion_id, body.state))
