"""People's verdicts, which outrank the rules'."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field, StrictBool

from rca.model.calls import Correction
from rca.model.taxonomy import FaultType, Layer, Outcome
from rca.queries.corrections import ListedCorrection, Reach, corrections_within, find_reach, list_corrections
from rca.server.api.feedback import Name, Recorded
from rca.server.api.findings import StrictBody
from rca.server.dependencies import ServiceDep
from rca.server.deployments import DeploymentsDep
from rca.server.replies import Listing, documented, reply
from rca.verdicts.teaching.rule_file import rule_file

router = APIRouter(prefix="/api/v1", tags=["feedback"])

Key = Annotated[str, Query(max_length=1000)]


class CorrectionBody(StrictBody):
    trace_id: Name
    call_key: Name
    outcome: Outcome
    layer: Layer | None = None
    fault_type: FaultType | None = None
    expected_tool: Name | None = None
    note: str = Field("", max_length=2000)
    all_like_it: StrictBool = Field(
        False, description="Also cover the tool's past and future calls whose error or result has the same template."
    )


@router.post("/corrections", responses=documented(Recorded))
def post_correction(service: ServiceDep, body: CorrectionBody) -> Response:
    """Replace a call's verdict with a person's. It outranks every rule and counts in the heatmap."""
    correction = Correction(**body.model_dump(exclude={"all_like_it"}))
    return reply(Recorded(service.corrector.save(correction, body.all_like_it)))


@router.delete("/corrections", responses=documented(Recorded))
def delete_correction(service: ServiceDep, trace_id: Key, call_key: Key) -> Response:
    """Take a correction back. The rules judge its call again, and all the calls that it covered."""
    return reply(Recorded(service.corrector.take_back(trace_id, call_key)))


@router.get("/corrections", responses=documented(Listing[ListedCorrection]))
def get_corrections(service: ServiceDep, where: DeploymentsDep) -> Response:
    """Every correction in force, newest first, with the verdict that it replaced."""
    return reply(Listing(list_corrections(service.state, where)))


@router.get("/traces/{trace_id}/reach", responses=documented(Reach))
def get_reach(service: ServiceDep, trace_id: str, call_key: Key) -> Response:
    """How many other stored calls a correction of this one would cover with `all_like_it`."""
    return reply(find_reach(service.engine, trace_id, call_key))


@router.get(
    "/exports/corrections",
    response_class=Response,
    responses={200: {"description": "A rule file", "content": {"application/yaml": {"schema": {"type": "object"}}}}},
)
def export_corrections(service: ServiceDep, where: DeploymentsDep) -> Response:
    """The corrections that cover all calls like theirs, as a rule file."""
    corrections = [saved.correction for saved in corrections_within(service.state, where)]
    return Response(rule_file(corrections), media_type="application/yaml")
